"""Spreadsheet workbooks."""

from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
import python_calamine as calamine

from polytomy._checks import listing
from polytomy.tables.cells import decimal_mark, spell
from polytomy.tables.compression import open_bytes
from polytomy.tables.headers import Record, find_header
from polytomy.tables.names import match_names
from polytomy.tables.notes import note
from polytomy.tables.table import ReadOptions, Table

_HEAD_ROWS = 1000


def open_workbook(path: Path, options: ReadOptions) -> Table:
    sheet = _read_sheet(path, options.sheet)
    rows = {
        # Python holds True and 1 to be the same value, so truth values become text.
        number: [str(cell).upper() if isinstance(cell, bool) else cell for cell in row]
        for number, row in enumerate(_unmerged(sheet), (sheet.start or (0, 0))[0] + 1)
        if number > (options.skip or 0)
    }
    filled = [number for number, row in rows.items() if any(map(spell, row))]
    head = [Record(number, list(map(spell, rows[number]))) for number in filled[:_HEAD_ROWS]]
    columns, has_header, first = find_header(head, options)
    numbers = range(first, filled[-1] + 1)
    frame = pd.DataFrame([rows[n] for n in numbers], numbers, columns, dtype=object)
    decimal = options.decimal or decimal_mark(cell for row in head for cell in rows[row.line])
    name, frames = f"sheet {sheet.name!r}", [frame] if numbers else []
    return Table(name, columns, lambda *_: iter(frames), has_header, decimal)


def _read_sheet(path: Path, wanted: str | None) -> Any:
    """The named sheet, or else the largest that isn't hidden."""
    try:
        with open_bytes(path) as file:
            book = calamine.load_workbook(file)
        names, shown = book.sheet_names, calamine.SheetVisibleEnum.Visible
        visible = [i for i, sheet in enumerate(book.sheets_metadata) if sheet.visible == shown]
        places = visible if wanted is None else match_names([wanted], names).values()
        sheets = [book.get_sheet_by_index(place, load_merged_cells=True) for place in places]
    except calamine.CalamineError as error:
        raise ValueError(f"this is not a workbook that can be read ({error})") from error
    if not sheets:
        raise ValueError(f"there is no sheet {wanted!r}, only {listing(names)}")
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if len(filled := [sheet.name for sheet in sheets if sheet.height]) > 1:
        note(f"read {sheet.name!r}, the largest of {listing(filled)}; --sheet picks another")
    return sheet


def _unmerged(sheet: Any) -> list[list[Any]]:
    """The rows, with a merged cell's value in all that it covers, unless it's a title for all."""
    rows, (row_0, column_0) = sheet.to_python(), sheet.start or (0, 0)
    with suppress(calamine.MergedCellsNotSupported):
        for (top, left), (bottom, right) in sheet.merged_cell_ranges:
            down = range(top - row_0, min(bottom - row_0 + 1, sheet.height))
            across = range(left - column_0, min(right - column_0 + 1, sheet.width))
            if min(down.start, across.start) >= 0 and len(across) < sheet.width:
                for i, j in product(down, across):
                    rows[i][j] = rows[down.start][across.start]
    return rows
