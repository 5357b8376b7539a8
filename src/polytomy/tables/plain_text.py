"""Plain lines of text, as new data for a model whose only feature is text."""

import re
from dataclasses import replace
from pathlib import Path

from polytomy._csv import ONE_COLUMN
from polytomy.tables.delimited import open_delimited
from polytomy.tables.names import fold
from polytomy.tables.table import ReadOptions, Table

_ROWS_FOR_HEADER = 10
_QUOTED_LINES = re.compile(r'(?m)^"(?:[^"\n]|"")*+\n(?:[^"]|"")*+"$')


def is_plain_text(lines: list[str], options: ReadOptions) -> bool:
    """Whether the lines show neither the model's column names, nor its classes, nor tabs."""
    rows = [re.split(r'[\t,;|]|" "', line.rstrip("\n")) for line in lines]
    cells = [{fold(cell.strip('" ')) for cell in row} for row in rows]
    split = [row_cells for row, row_cells in zip(rows, cells, strict=True) if len(row) > 1]
    names, classes = set(map(fold, options.known_names)), set(map(fold, options.text_classes))
    has_names = options.header is not False and names & cells[0].union(*split[:_ROWS_FOR_HEADER])
    has_classes = sum(bool(row & classes) for row in split) > len(rows) / 2
    if options.header or has_names or has_classes or all("\t" in line for line in lines):
        return False
    if all(any(cell[:1].strip() for cell in row[1:]) for row in rows):  # prose has a space there
        raise ValueError("these lines may be cells or plain texts; give --sep CHAR or --sep none")
    return True


def _check(lines: list[str], options: ReadOptions) -> None:
    """Stop if the lines may as well be one column of a table, under a header or in quotes."""
    n_words, *others = (len(line.split()) for line in lines)
    is_short = n_words <= 3 and len(others) >= _ROWS_FOR_HEADER and n_words < min(others)
    is_name = n_words == 1 and lines[0].isascii() and max(others, default=0) > 1
    if options.header is None and (is_name or is_short):
        first = lines[0].strip()[:40]
        raise ValueError(f"{first!r} may be a header or a text; give --header or --no-header")
    if options.quotes is None and len(_QUOTED_LINES.findall("".join(lines))) > 1:
        raise ValueError(
            "quotes may join several lines into one text; give --quotes or --no-quotes"
        )


def open_plain_text(path: Path, head: list[str], options: ReadOptions) -> Table:
    _check(list(filter(str.strip, head)), options)
    options = replace(options, separator=ONE_COLUMN, header=False, quotes=bool(options.quotes))
    return open_delimited(path, head, options)
