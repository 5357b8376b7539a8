"""Blocks of predictions as CSV or JSON."""

import json
from collections.abc import Iterable, Sequence
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from polytomy._csv import is_formula
from polytomy._types import Array
from polytomy.cli.messages import printable
from polytomy.tables.notes import note

Block = Sequence[Array]  # columns of floats, or of strings, tuples of tags and None


def write_csv(
    file: IO[bytes], names: Sequence[str], blocks: Iterable[Block], tag_separator: str | None
) -> None:
    """The header waits for the first block, so that an early error leaves no output.

    Without a separator, tags are written as a JSON list.
    """
    header = (",".join(_cell(name, file.isatty()) for name in names) + "\n").encode()
    for columns in blocks:
        cells = (_cells(column, tag_separator, file.isatty()) for column in columns)
        rows = pc.binary_join_element_wise(*cells, ",")
        rows = pc.if_else(pc.equal(rows, ""), '""', rows)  # readers skip a blank line
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n")[0]
        file.writelines([header, text.as_buffer(), b"\n"])
        header = b""
    file.write(header)


def write_json(file: IO[bytes], names: Sequence[str], blocks: Iterable[Block]) -> None:
    """One array, with an object for each row."""
    opening = "[\n"
    for columns in blocks:
        rows = zip(*(column.tolist() for column in columns), strict=True)
        objects = (json.dumps(dict(zip(names, row, strict=True))) for row in rows)
        file.write((opening + ",\n".join(objects)).encode())
        opening = ",\n"
    file.write(b"[]\n" if opening == "[\n" else b"\n]\n")


def _cells(column: Array, tag_separator: str | None, for_terminal: bool) -> Any:
    if column.dtype.kind == "f":
        return pa.array(np.ascontiguousarray(column)).cast(pa.string())
    codes, values = pd.factorize(column)
    texts = [_joined(v, tag_separator) if isinstance(v, tuple) else v for v in values]
    written = [*(_cell(text, for_terminal) for text in texts), ""]  # None has code -1
    return pa.array(written, pa.string()).take(codes % len(written))


def _joined(tags: tuple[str, ...], separator: str | None) -> str:
    return separator.join(tags) if separator else json.dumps(tags, ensure_ascii=False)


def _cell(text: str, for_terminal: bool) -> str:
    """
    >>> print(*(_cell(text, False) for text in ["007", "-1.5", 'a "b", c']))
    007 -1.5 "a ""b"", c"
    """
    if is_formula(text):
        note("cells that a spreadsheet would run as formulas got a leading '; --json is verbatim")
        text = "'" + text
    if for_terminal:
        text = printable(text)
    # Some spreadsheets split at semicolons or tabs, which must not uncover a formula.
    needs_quotes = any(mark in text for mark in ',"\n\r;\t')
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text
