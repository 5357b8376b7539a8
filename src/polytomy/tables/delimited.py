"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from itertools import chain, islice, takewhile, tee
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from polytomy._checks import counted
from polytomy._csv import ONE_COLUMN, SPACES, find_separator
from polytomy.tables.cells import decimal_mark, readings
from polytomy.tables.headers import Record, find_header, usual_width
from polytomy.tables.names import fold
from polytomy.tables.notes import note
from polytomy.tables.table import ReadOptions, Table
from polytomy.tables.text import BATCH_CHARACTERS, open_text

_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", SPACES: "spaces"}
_LONGEST_CELL, _CELLS_FOR_DECIMAL = 16 << 20, 20_000
_STRAY_QUOTE = "line {} opens a quote that isn't closed; correct it, or give --no-quotes"
_TEXT_DTYPE = {pa.string(): pd.ArrowDtype(pa.string())}


def open_delimited(path: Path, head: list[str], options: ReadOptions) -> Table:
    """Open a file, given its first lines after those that `options` skips."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    line = (options.skip or 0) + 1
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0]):  # a line for Excel
        head, line = head[1:], line + 1
        options = replace(options, separator=options.separator or declared[1])
    comments = [text[2:] for text in takewhile(lambda text: text.startswith("# "), head)]
    options = _with_dialect(head := comments + head[len(comments) :], options)
    # Faults in the rows are left for the real reading to report.
    records = [r._replace(cells=[*map(str.strip, r.cells)]) for r in _records(head, options, line)]
    width = usual_width(records := [record for record in records if any(record.cells)])
    # A comment as wide as the table stays, as NumPy writes its header so.
    records = [r for r in records if r.line >= line + len(comments) or len(r.cells) == width]
    columns, has_header, first_line = find_header(records, options)
    for record in takewhile(lambda record: record.line < first_line, records):
        _check_quotes(record, options, width)
    data = [record for record in records if record.line >= first_line]
    decimal, mark = options.decimal or _find_decimal(data, options), str(options.separator)
    name = "one column" if mark == ONE_COLUMN else _NAMES.get(mark, repr(mark))
    return Table(
        f"text with {name}" + (" and decimal commas" if decimal == "," else ""),
        columns,
        partial(_batches, path, replace(options, decimal=decimal), columns, first_line),
        has_header,
        decimal,
        ends_blank=not any(record.cells[-1] for record in data),
    )


def _with_dialect(head: list[str], options: ReadOptions) -> ReadOptions:
    """The options with a separator, and with `quotes` if the first lines settle that."""
    text, names = "".join(head), map(fold, options.known_names)
    is_one_name = fold(text.lstrip().partition("\n")[0].strip(' "')) in names
    try:
        separator = options.separator or (ONE_COLUMN if is_one_name else find_separator(text))
    except ValueError as error:
        raise ValueError(f"{error}; give --sep") from error
    mark = re.escape(separator.replace(ONE_COLUMN, ","))
    opening, quotes = rf'(?m)(^|{mark})"[^"\n{mark}]', options.quotes
    if quotes is None and re.search(rf'{opening}*{mark}[^"\n]*"({mark}|$)', text):
        quotes = True  # they enclose a separator
    odd = re.search(rf'{opening}+(?<!\\)" *[^\s"{mark}]', text)
    if odd and quotes is None and separator != SPACES:
        raise ValueError(f"{odd[0]!r} has text after a quote; give --quotes or --no-quotes")
    return replace(options, separator=separator, quotes=quotes)


def _find_decimal(records: Sequence[Record], options: ReadOptions) -> str | None:
    cells = list(islice(chain.from_iterable(row.cells for row in records), _CELLS_FOR_DECIMAL))
    # Where semicolons are usual, so is 1.234 for 1234.
    if (mark := decimal_mark(cells)) is None and options.separator == ";":
        for cell in (cell for cell in cells if "." in cell and len({*readings(cell).values()}) > 1):
            fix = "give --decimal . or --decimal ,"
            raise ValueError(f"the point in {cell!r} may mark decimals or thousands; {fix}")
    return mark


def _split(lines: Iterable[str], options: ReadOptions, strict: bool = False) -> Iterator[list[str]]:
    if (mark := str(options.separator)) == SPACES:
        lines = (text.replace("\t", " ").strip() + "\n" for text in lines)
    quoting: Any = csv.QUOTE_NONE if options.quotes is False else csv.QUOTE_MINIMAL
    return csv.reader(lines, delimiter=mark, quoting=quoting, skipinitialspace=True, strict=strict)


def _records(lines: Iterable[str], options: ReadOptions, line: int) -> Iterator[Record]:
    """Split lines into cells, taking no more lines than each record needs."""
    lines, taken = tee(lines)
    reader: Any = _split(lines, options)
    start = line
    try:
        for cells in reader:
            yield Record(line, cells, list(islice(taken, start + reader.line_num - line)))
            line = start + reader.line_num
    except csv.Error as error:  # the cell is too long
        raise ValueError(_STRAY_QUOTE.format(line)) from error


def _check_quotes(record: Record, options: ReadOptions, width: int) -> None:
    """A quote mark that is only text must not swallow rows."""
    if len(record.lines) == 1 and not any("\n" in cell for cell in record.cells[-1:]):
        return
    try:
        next(_split(record.lines, options, strict=True))
    except csv.Error as error:
        raise ValueError(_STRAY_QUOTE.format(record.line)) from error
    rows = _split(filter(str.strip, record.lines), replace(options, quotes=False))
    fit = [len(cells) == width for cells in rows]
    if options.quotes is None and len(fit) > 1 and sum(fit) >= 0.8 * len(fit):
        raise ValueError(
            f"the quote in line {record.line} may open a cell of {len(record.lines)} lines, or "
            "those may be rows; give --quotes or --no-quotes"
        )


def _batches(
    path: Path, options: ReadOptions, columns: Sequence[str], line: int, *numbers: str
) -> Iterator[pd.DataFrame]:
    padding: list[pd.DataFrame] = []
    with open_text(path, options.encoding, skip=line - 1) as file:
        while text := file.read(BATCH_CHARACTERS) + file.readline():
            end = line + text.count("\n") + (not text.endswith("\n"))
            cells = _split_regular(text, options, columns, numbers)
            index = pd.RangeIndex(line, end)
            if cells is None or len(cells) != len(index):
                records = _records(chain(io.StringIO(text), file), options, line)
                cells, index, end = _gather(records, end, options, columns)
            (frame, n_rows), line = _frame(cells, index), end
            if n_rows:  # so the empty rows before were rows of missing values
                yield from padding
                yield frame.iloc[:n_rows]
                padding.clear()
            if n_rows < len(frame):
                padding.append(frame.iloc[n_rows:])
    if padding and len(columns) > 1:
        note(f"skipped {counted(sum(map(len, padding)), 'row')} of only separators at the end")


def _split_regular(
    text: str, options: ReadOptions, names: Sequence[str], numbers: Sequence[str]
) -> pa.Table | None:
    """Split in compiled code, if every line is one whole row; that is nearly always.

    `numbers` are parsed by the code that `read_numbers` tries first, or else stay text for it.
    """
    mark, data = options.separator, text.encode()
    if mark in (SPACES, ONE_COLUMN) or ('"' in text and f'{mark} "' in text):
        return None
    # Threads share out blocks of lines, which must not be cut inside quotes.
    size, quote = len(data) if '"' in text else None, options.quotes is not False and '"'
    reading = pyarrow.csv.ReadOptions(column_names=names, block_size=size)
    parsing = pyarrow.csv.ParseOptions(delimiter=mark, quote_char=quote)
    last_line = text[text.rfind("\n", 0, -1) + 1 :]
    for parsed in dict.fromkeys((numbers, ())):
        types = dict.fromkeys(names, pa.string()) | dict.fromkeys(parsed, pa.float64())
        converting = pyarrow.csv.ConvertOptions(column_types=types, null_values=[""])
        converting.decimal_point = options.decimal or "."
        with suppress(pa.ArrowInvalid, csv.Error):
            next(_split([last_line], options, strict=True))  # Arrow accepts a quote left open
            return pyarrow.csv.read_csv(pa.BufferReader(data), reading, parsing, converting)
    return None


def _gather(
    records: Iterator[Record], end: int, options: ReadOptions, names: Sequence[str]
) -> tuple[pa.Table, pd.Index, int]:
    """The rows that start before line `end`, their line numbers, and the line to go on with."""
    rows, width = {}, len(names)
    for record in records:
        _check_quotes(record, options, width)
        row = record.cells or [""]  # in a single column, a blank line is a missing value
        if len(row) >= width and not any(map(str.strip, row[width:])):
            rows[record.line] = row[:width]
        elif any(map(str.strip, record.cells)):
            hint = "--no-quotes" if '"' in record.lines[0] else "--skip"
            raise ValueError(
                f"line {record.line} has {counted(len(record.cells), 'cell')} where the table has "
                f"{width}: {' | '.join(record.cells)[:60]!r}; correct it, or check --sep and {hint}"
            )
        if (following := record.line + len(record.lines)) >= end:
            break
    cells = list(chain.from_iterable(rows.values()))
    columns = [pa.array(cells[position::width], pa.string()) for position in range(width)]
    return pa.table(columns, names=names), pd.Index(rows), following


def _frame(cells: pa.Table, index: pd.Index) -> tuple[pd.DataFrame, int]:
    """The trimmed cells, and the number of rows up to the last that has a value."""
    columns = [pc.utf8_trim_whitespace(c) if c.type == pa.string() else c for c in cells]
    frame = pa.table(columns, cells.column_names).to_pandas(types_mapper=_TEXT_DTYPE.get)
    frame.index = index.rename("line")
    filled = [pc.not_equal(c, "") if c.type == pa.string() else c.is_valid() for c in columns]
    return frame, reduce(pc.or_, filled).to_numpy().nonzero()[0].max(initial=-1) + 1
