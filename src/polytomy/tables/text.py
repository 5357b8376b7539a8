"""Opening a text file, and reading it in batches of lines."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import chardet
import pandas as pd

from polytomy.tables.compression import open_bytes
from polytomy.tables.notes import note
from polytomy.tables.table import ReadOptions

BATCH_CHARACTERS = 4 << 20
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")
_SAMPLE_BYTES = 16 << 20


def find_encoding(path: Path) -> str:
    with open_bytes(path) as file:
        name = chardet.detect(
            file.read(_SAMPLE_BYTES), max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS
        )["encoding"]
    if name is None:
        raise ValueError("this format is unknown; save it as CSV or, if text, give its --encoding")
    if name == "Windows-1252":  # nearly any bytes pass for it
        note("took the text for Windows-1252; if its letters look wrong, give its --encoding")
    return "utf-8" if name == "ascii" else name  # other letters may come after the sample


@contextmanager
def open_text(path: Path, encoding: str | None, skip: int | None = 0) -> Iterator[TextIO]:
    """The text after the first `skip` lines."""
    try:
        with open_bytes(path) as raw, io.TextIOWrapper(raw, encoding) as file:
            next(islice(file, skip or 0, skip or 0), None)
            yield file
    except UnicodeError as error:
        raise ValueError(f"not all of the file is {encoding} text; give its --encoding") from error


def line_batches(
    path: Path, options: ReadOptions, columns: Sequence[str], split: Callable[[str], Any]
) -> Iterator[pd.DataFrame]:
    """Frames of the rows that `split` makes of the lines. It gives None for a line without one."""
    number = options.skip or 0
    with open_text(path, options.encoding, options.skip) as file:
        while lines := file.readlines(BATCH_CHARACTERS):
            rows = {}
            for line in lines:
                number += 1
                try:
                    if line.strip() and (row := split(line)) is not None:
                        rows[number] = row
                except ValueError as error:
                    raise ValueError(f"line {number} {error}") from error
            if rows:
                yield pd.DataFrame([*rows.values()], pd.Index(rows, name="line"), columns, object)
