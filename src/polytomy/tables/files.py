"""Opening a data file of any supported format."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import python_calamine

from polytomy._checks import listing
from polytomy.tables.cells import decimal_mark, spell
from polytomy.tables.delimited import open_delimited
from polytomy.tables.layout import Record, find_layout
from polytomy.tables.libsvm import is_libsvm, open_libsvm
from polytomy.tables.names import column_names, match_names
from polytomy.tables.notes import note
from polytomy.tables.table import ReadOptions, Table
from polytomy.tables.text import find_encoding, open_text

EXAMPLES = ("digits", "iris")
_HEAD_LINES, _HEAD_CHARACTERS = 1000, 1 << 20
_BATCH_CELLS, _BATCH_ROWS = 1 << 20, 1 << 15


def open_table(path: str | Path, options: ReadOptions | None = None) -> Table:
    """Open delimited text, a LIBSVM file, Parquet or a workbook, going by its content.

    The names in `EXAMPLES` stand for scikit-learn's data sets, unless such a file exists.

    >>> open_table("iris").read().shape
    (150, 5)
    """
    if path in EXAMPLES and not Path(path).is_file():
        return _open_example(str(path))
    path, options = Path(path), options or ReadOptions()
    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"PAR1":
        return _open_parquet(path, options)
    if signature in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
        return _open_workbook(path, options)
    return _open_text(path, options)


def _open_example(name: str) -> Table:
    from sklearn import datasets

    example = getattr(datasets, f"load_{name}")(as_frame=True)
    frame = example.data.assign(target=example.target_names[example.target])
    frame.index += 1
    return Table("example data", tuple(frame), lambda: iter([frame]), target="target")


def _open_text(path: Path, options: ReadOptions) -> Table:
    encoding, skip = options.encoding or find_encoding(path), options.skip or 0
    with open_text(path, encoding, skip) as file:
        head = (file.readlines(_HEAD_CHARACTERS) + list(islice(file, 20)))[:_HEAD_LINES]
    if not any(map(str.strip, head)):
        raise ValueError("the file has no rows")
    if head[0].count("\0") > len(head[0]) / 4:
        raise ValueError("this is not text in a usual encoding; if it is text, give its --encoding")
    if head[0].startswith(("{", "[{", "[\n", "<?xml")):
        raise ValueError("this is not delimited text, Parquet, a workbook or a LIBSVM file")
    if options.separator is None and is_libsvm(head):
        return open_libsvm(path, encoding, skip)
    return open_delimited(path, encoding, head, options)


def _open_parquet(path: Path, options: ReadOptions) -> Table:
    try:
        schema = pyarrow.parquet.read_schema(path)
    except pa.ArrowInvalid as error:
        raise ValueError("this Parquet file is damaged or cut off") from error
    if nested := [field.name for field in schema if pa.types.is_nested(field.type)]:
        note(f"left out {listing(nested)}: a cell there holds several values")
    stored = [name for name in schema.names if name not in (*nested, "__index_level_0__")]
    batches = partial(_parquet_batches, path, stored)
    return Table("Parquet", column_names(stored), batches, decimal=options.decimal)


def _parquet_batches(path: Path, stored: list[str]) -> Iterator[pd.DataFrame]:
    row, size = 1, min(_BATCH_ROWS, _BATCH_CELLS // max(len(stored), 1) + 1)
    with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
        for batch in file.iter_batches(size, columns=stored):
            plain = [
                column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
                for column in batch.columns
            ]
            frame = pa.table(plain, column_names(stored)).to_pandas(types_mapper=pd.ArrowDtype)
            yield frame.set_axis(range(row, row + len(frame)))
            row += len(frame)


def _open_workbook(path: Path, options: ReadOptions) -> Table:
    name, sheet = _read_sheet(path, options.sheet)
    numbered = enumerate(sheet.to_python(), (sheet.start or (0, 0))[0] + 1)
    rows = {
        # Python holds True and 1 to be the same value, so truth values become text.
        number: [str(cell).upper() if isinstance(cell, bool) else cell for cell in row]
        for number, row in numbered
        if number > (options.skip or 0) and any(map(spell, row))
    }
    head = list(islice(rows.items(), _HEAD_LINES))
    layout = find_layout([Record(n, n, list(map(spell, row))) for n, row in head], options)
    numbers = [number for number in rows if number >= layout.first_line]
    frame = pd.DataFrame([rows[n] for n in numbers], numbers, layout.columns, dtype=object)
    return Table(
        f"sheet {name!r}",
        layout.columns,
        lambda: iter([frame] if numbers else []),
        layout.has_header,
        options.decimal or decimal_mark(chain.from_iterable(row for _, row in head)),
    )


def _read_sheet(path: Path, wanted: str | None) -> tuple[str, Any]:
    """The named sheet, or else the largest."""
    try:
        with path.open("rb") as file:
            book = python_calamine.load_workbook(file)
        names = book.sheet_names
        places = range(len(names)) if wanted is None else match_names([wanted], names).values()
        chosen = [names[place] for place in places]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in chosen}
    except python_calamine.CalamineError as error:
        raise ValueError(f"this is not a workbook that can be read ({error})") from error
    if not sheets:
        raise ValueError(f"there is no sheet {wanted!r}, only {listing(names)}")
    name = max(sheets, key=lambda name: sheets[name].height * sheets[name].width)
    if sum(sheet.height > 0 for sheet in sheets.values()) > 1:
        note(f"read {name!r}, the largest of the sheets {listing(names)}; --sheet picks another")
    return name, sheets[name]
