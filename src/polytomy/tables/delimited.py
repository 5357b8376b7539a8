"""CSV and its relatives."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from polytomy.tables.cells import decimal_mark, readings
from polytomy.tables.layout import Layout, Record, find_layout, usual_width
from polytomy.tables.names import fold
from polytomy.tables.notes import counted, note
from polytomy.tables.table import ReadOptions, Table
from polytomy.tables.text import BATCH_CHARACTERS, open_text

_SPACES, _NONE = " ", "\x1f"
# In order of preference: a file with semicolons may have as many decimal commas in each row.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", _SPACES: "spaces"}
_LONGEST_CELL = 16 << 20
_CELLS_FOR_DECIMAL = 20_000


def open_delimited(path: Path, encoding: str, head: list[str], options: ReadOptions) -> Table:
    """Open a file, given its first lines after those that `options` skips."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    first_line, separator = (options.skip or 0) + 1, options.separator
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0]):  # a line for Excel
        head, first_line, separator = head[1:], first_line + 1, separator or declared[1]
    separator = separator or _find_separator(head, options)
    records = _sample(head, separator, first_line)
    layout = find_layout(records, options)
    data = [record for record in records if record.line >= layout.first_line]
    decimal = options.decimal or _find_decimal(data, separator)
    name = "one column" if separator == _NONE else _SEPARATORS.get(separator, repr(separator))
    return Table(
        f"text with {name}" + (" and decimal commas" if decimal == "," else ""),
        layout.columns,
        partial(_batches, path, encoding, separator, layout),
        layout.has_header,
        decimal,
        ends_blank=not any(record.cells[-1] for record in data),
    )


def _find_separator(head: list[str], options: ReadOptions) -> str:
    """The separator that gives the most rows the same number of cells.

    `csv.Sniffer` gives up on a title above the table, on blank rows and on runs of spaces.
    """
    if fold(head[0].strip().strip('"')) in map(fold, options.known_names):
        return _NONE
    text = "".join(head)
    fits = {mark: _fit(_sample(head, mark, 1), mark) for mark in _SEPARATORS if mark in text}
    best = max(fits, key=fits.__getitem__, default=_NONE)
    return best if fits.get(best, 0) > 0 else _NONE


def _fit(records: Sequence[Record], separator: str) -> float:
    """The share of rows that split into the usual number of cells, or 0 if too few do."""
    split = [record for record in records if len(record.cells) > 1]
    share = usual_width(split)[1] * (len(split) / max(len(records), 1))
    if separator != _SPACES:
        return share if share > 0.3 else 0
    # Spaces also come between words, and after other separators.
    padding = sum(row.cells[0].endswith(tuple(_SEPARATORS)) for row in records)
    return share - 0.01 if share > 0.7 and padding < len(records) / 2 else 0


def _find_decimal(records: Sequence[Record], separator: str) -> str | None:
    cells = list(islice(chain.from_iterable(row.cells for row in records), _CELLS_FOR_DECIMAL))
    mark = decimal_mark(cells)
    if mark is None and separator == ";":  # where semicolons are usual, so is 1.234 for 1234
        for cell in cells:
            if "." in cell and len(set(readings(cell).values())) == 2:
                raise ValueError(
                    f"the point in {cell!r} may mark decimals or thousands; "
                    "give --decimal . or --decimal ,"
                )
    return mark


def _sample(head: list[str], separator: str, first_line: int) -> list[Record]:
    """The rows that aren't blank. Faults are left for the real reading to report."""
    records = _records(head, separator, first_line, check_quotes=False)
    stripped = (row._replace(cells=[cell.strip() for cell in row.cells]) for row in records)
    return [record for record in stripped if any(record.cells)]


def _records(
    lines: Iterable[str], separator: str, line: int, *, check_quotes: bool = True
) -> Iterator[Record]:
    """Split lines into cells, taking no more lines than each record needs."""
    taken: list[str] = []

    def take() -> Iterator[str]:
        for text in lines:
            taken.append(text.replace("\t", " ").strip() + "\n" if separator == _SPACES else text)
            yield taken[-1]

    split = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    try:
        for cells in split(take()):
            if check_quotes and (len(taken) > 1 or taken[0].count('"') % 2):
                next(split(taken, strict=True))  # a stray quote must not swallow rows
            yield Record(line, line + len(taken) - 1, cells)
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        raise ValueError(f"line {line} opens a quote that is not closed properly") from error


def _batches(path: Path, encoding: str, separator: str, layout: Layout) -> Iterator[pd.DataFrame]:
    line, n_empty = layout.first_line, 0
    with open_text(path, encoding, skip=line - 1) as file:
        while lines := file.readlines(BATCH_CHARACTERS):
            last_line = line + len(lines) - 1
            cells = _split_regular(lines, separator, layout.columns)
            if cells is not None:
                numbers = pd.RangeIndex(line, last_line + 1)
            else:
                records = _records(chain(lines, file), separator, line)
                cells, numbers, last_line = _gather(records, last_line, layout.columns)
            frame, line = _filled_rows(cells, numbers), last_line + 1
            n_empty += len(cells) - len(frame)
            if len(frame):
                yield frame
    if n_empty:
        note(f"skipped {counted(n_empty, 'row')} of nothing but separators")


def _split_regular(lines: list[str], separator: str, names: Sequence[str]) -> pa.Table | None:
    """Split in compiled code, if every line is one whole row; that is nearly always."""
    text = "".join(lines)
    if separator in (_SPACES, _NONE) or lines[-1].count('"') % 2 or f'{separator} "' in text:
        return None
    with suppress(pa.ArrowInvalid):
        data = text.encode()
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(data), use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        return cells if len(cells) == len(lines) else None
    return None


def _gather(
    records: Iterator[Record], until: int, names: Sequence[str]
) -> tuple[pa.Table, pd.Index, int]:
    """The cells up to a line, each row's line number, and the last line that was read."""
    rows, numbers, width = [], [], len(names)
    for record in records:
        if len(record.cells) == width:
            rows.append(record.cells)
            numbers.append(record.line)
        elif any(map(str.strip, record.cells)):
            rows.append(_without_trailing_separators(record, width))
            numbers.append(record.line)
        if record.last_line >= until:
            break
    cells = list(chain.from_iterable(rows))
    columns = [pa.array(cells[position::width], pa.string()) for position in range(width)]
    return pa.table(columns, names=names), pd.Index(numbers), record.last_line


def _without_trailing_separators(record: Record, width: int) -> list[str]:
    if len(record.cells) > width and not any(map(str.strip, record.cells[width:])):
        return record.cells[:width]
    raise ValueError(
        f"line {record.line} has {counted(len(record.cells), 'cell')} where the table has "
        f"{width}: {' | '.join(record.cells)[:60]!r}; correct or remove it, or check --sep"
    )


def _filled_rows(cells: pa.Table, numbers: pd.Index) -> pd.DataFrame:
    trimmed = pa.table([pc.utf8_trim_whitespace(column) for column in cells], cells.column_names)
    frame = trimmed.to_pandas(types_mapper=pd.ArrowDtype).set_axis(numbers.rename("line"))
    if trimmed.num_columns == 1 or not (frame.iloc[:, 0] == "").any():
        return frame
    return frame[(frame != "").any(axis=1).to_numpy(bool)]
