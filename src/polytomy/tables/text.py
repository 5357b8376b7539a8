"""Opening a text file, compressed or not."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

import charset_normalizer
import pyarrow as pa

from polytomy.tables.notes import note

BATCH_CHARACTERS = 4 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_BYTES = 16 << 20


def find_encoding(path: Path) -> str:
    with _open_bytes(path) as file:
        sample = file.read(_SAMPLE_BYTES)
        if rest := file.readline(_SAMPLE_BYTES):  # end on a whole character
            sample = (sample + rest)[: (len(sample) + len(rest)) // 2 * 2]
    # Judging one character turns off the test for odd-looking text, which takes a lone UTF-8 "€"
    # for Windows-1252. The whole sample must still decode.
    match = charset_normalizer.from_bytes(
        sample,
        steps=1,
        chunk_size=1,
        threshold=100,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise ValueError("this is not UTF-8, UTF-16 or Windows-1252 text; give its --encoding")
    if match.encoding == "cp1252":  # nearly any bytes pass for it
        note("took the text for Windows-1252; if its letters look wrong, give its --encoding")
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding


@contextmanager
def open_text(path: Path, encoding: str, skip: int = 0) -> Iterator[TextIO]:
    """The text after the first `skip` lines."""
    try:
        with io.TextIOWrapper(_open_bytes(path), encoding) as file:
            for _ in islice(file, skip):
                pass
            yield file
    except UnicodeError as error:
        raise ValueError(f"not all of the file is {encoding} text; give its --encoding") from error


def _open_bytes(path: Path) -> io.BufferedReader:
    return io.BufferedReader(pa.input_stream(path, compression="detect"))
