"""Codebooks in CSV files: a header of column names, then one line per class, label first."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from os import PathLike
from typing import IO, Any

import numpy as np

from polytomy._csv import SPACES, find_separator, is_formula
from polytomy._types import Array

File = str | PathLike[str] | IO[str]

_ENTRY = re.compile(r"\s*([+\-\u2212]?)([01])(\.0*)?([eE][+-]?0+)?\s*")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_CORNERS = ("", "class", "label")


def write_csv(file: File, matrix: Array, labels: Array | None, names: Sequence[str]) -> None:
    first_cells = [""] * len(matrix) if labels is None else labels.tolist()
    with _opened(file, "w", "utf-8") as stream:
        writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerow(["class", *map(_defused, names)])
        for label, signs in zip(first_cells, matrix, strict=True):
            writer.writerow([_defused(label), *signs.tolist()])


def read_csv(file: File, encoding: str) -> tuple[Array, list[Any] | None, list[str] | None]:
    """The matrix, and the labels and column names where the file has them."""
    with _opened(file, "r", encoding) as stream:
        rows = _cells(stream.read())
    header = rows.pop(0) if rows and _is_header(rows[0]) else None
    if not rows:
        raise ValueError("The codebook file has no classes.")
    first_cells = [row[0] for row in rows]
    skip = int(_are_labels(first_cells, header[0] if header else None))
    matrix = np.array([_signs(row, skip) for row in rows], dtype=np.int8)
    names = None if header is None else [_restored(name).strip() for name in header[skip:]]
    return matrix, _labels(first_cells) if skip else None, names


def _opened(file: File, mode: str, encoding: str) -> AbstractContextManager[IO[str]]:
    if isinstance(file, str | PathLike):
        return open(file, mode, encoding=encoding, newline="")
    return nullcontext(file)


def _cells(text: str) -> list[list[str]]:
    """The table, without the blank lines and trailing blank cells that spreadsheets leave."""
    try:
        separator = find_separator(text)
        if separator == SPACES:
            text = text.replace("\t", SPACES)
        padding = rf'("[^"]*")|(?<! ) +(?={re.escape(separator)})'
        lines = io.StringIO(re.sub(padding, r"\1", text), newline="")
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except (ValueError, csv.Error) as error:
        raise ValueError(f"The codebook file is not a CSV table ({error}).") from error
    for row in rows:
        while row and not row[-1].strip():
            row.pop()
    rows = [row for row in rows if row]
    width = max(map(len, rows), default=0)
    for row in rows:
        if len(row) < width:
            raise ValueError(
                f"The codebook's line that starts with {row[0]!r:.40} has {len(row)} cells, but "
                f"another has {width}. Write 0 where a class is left out."
            )
    return rows


def _is_header(row: list[str]) -> bool:
    is_numbered = row[0].lower() in _CORNERS and row[1:] == ["0", "1"][: len(row) - 1]
    return is_numbered or not all(_ENTRY.fullmatch(cell) for cell in row[1:] if cell.strip())


def _are_labels(cells: list[str], heading: str | None) -> bool:
    """Whether the first column names the classes, which may themselves be called -1, 0 and 1."""
    if not all(map(_ENTRY.fullmatch, cells)):
        return True
    if heading is None or heading == "0" or " vs " in heading:
        return False
    return len(set(cells)) == len(cells)


def _signs(row: list[str], skip: int) -> list[int]:
    signs = {}
    for cell in dict.fromkeys(row[skip:]):
        entry = _ENTRY.fullmatch(cell)
        if entry is None:
            raise ValueError(
                f"A codebook holds only +1, -1 and 0, but the line that starts with {row[0]!r:.40} "
                f"has {cell!r:.40} in cell {row.index(cell, skip) + 1}."
            )
        signs[cell] = int(entry[2]) if entry[1] in "+" else -int(entry[2])
    return [signs[cell] for cell in row[skip:]]


def _labels(cells: list[str]) -> list[Any] | None:
    """Integers only where that changes nothing, so that 007, 1.10 and NA stay as typed."""
    if not any(cells):
        return None
    if all(map(_INTEGER.fullmatch, cells)):
        return [int(cell) for cell in cells]
    return [_restored(cell) for cell in cells]


def _defused(value: Any) -> Any:
    if isinstance(value, int | float):
        return value
    # Text that already has such apostrophes gets one more, so that reading can take one away.
    return f"'{value}" if is_formula(str(value).lstrip("'")) else str(value)


def _restored(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and is_formula(cell.lstrip("'")) else cell
