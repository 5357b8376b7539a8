"""Where the table starts among the first rows of a text file or a sheet, and what heads it."""

from collections import Counter
from collections.abc import Sequence
from statistics import multimode
from typing import NamedTuple

import numpy as np

from polytomy._checks import counted
from polytomy.tables.cells import NO_NUMBER, is_word, readings
from polytomy.tables.names import USUAL_TARGETS, column_names, fold
from polytomy.tables.notes import note
from polytomy.tables.table import ReadOptions

_LONGEST_PREAMBLE, _ROWS_FOR_TYPES, _ROWS_TO_JUDGE = 50, 20, 10


class Record(NamedTuple):
    """The cells of one row, which spans several lines if a quoted cell does."""

    line: int
    cells: list[str]
    lines: Sequence[str] = ("",)


def find_header(
    records: Sequence[Record], options: ReadOptions
) -> tuple[tuple[str, ...], bool, int]:
    """The columns, whether a header names them, and the first line of data. No record is blank."""
    if not records:
        raise ValueError("the file has no rows")
    width = usual_width(records)
    start = 0 if options.skip is not None else _first_full_row(records, options)
    verdict = _is_header(records[start:], options)
    if options.skip is None and False in (verdict, options.header):
        top = next(i for i, row in enumerate(records) if i == start or not _is_title(row, width))
        if (earlier := _is_header(records[top:], options)) or not options.header:
            start, verdict = top, earlier
    if (has_header := verdict if options.header is None else options.header) is None:
        where = f"line {records[start].line}, {_shown(records[start])},"
        hint = "--header or --no-header" if width > 1 else "--sep, --header or --no-header"
        raise ValueError(f"{where} may be a header or a row; give {hint}")
    if start:
        skipped = f"{counted(start, 'row')} above the table, from {_shown(records[0])}"
        note(f"skipped {skipped}; --skip sets the number of lines")
    first, below = records[start], records[start + 1 :]
    if not has_header:
        return column_names([""] * width), False, first.line
    is_rule = width > 1 and below and not "".join(below[0].cells).strip("-=")
    # One word among the numbers is more likely a slip, which must be reported, than a unit.
    if is_rule or _n_headings(below) > 1:
        first = below[0]
        note(f"skipped {_shown(first)}, which looks like a second header row")
    return column_names(_full_header(records[start:])), True, first.line + len(first.lines)


def usual_width(records: Sequence[Record]) -> int:
    """The most common number of cells, the larger on a tie."""
    return max(multimode(len(record.cells) for record in records), default=0)


def _shown(record: Record) -> str:
    return repr(" ".join(filter(None, record.cells))[:40])


def _filled(record: Record) -> int:
    """The first cell always counts, as a column of row names has no name."""
    return len(record.cells) - record.cells[1:].count("")


def _is_named(cells: Sequence[str], options: ReadOptions) -> bool:
    known = set(map(fold, options.known_names))
    return len(known.intersection(map(fold, cells))) > max(len(known) / 2, 1)


def _first_full_row(records: Sequence[Record], options: ReadOptions) -> int:
    """Titles, export details and group names fill fewer cells than a header does."""
    top = records[:_LONGEST_PREAMBLE]
    used = sorted(map(_filled, records))[len(records) * 3 // 4]
    if named := [i for i, row in enumerate(top) if _is_named(row.cells, options)]:
        return named[0]
    start = next((i for i, row in enumerate(top) if _filled(row) >= 0.75 * used), 0)
    first, *below = records[start:]
    names = [*filter(None, first.cells)]
    is_groups = len({*names}) < len(names) or (below and _filled(below[0]) > _filled(first))
    return start + bool(is_groups and _n_headings(below))


def _is_title(record: Record, width: int) -> bool:
    is_alone = width > min(len(record.cells), 2) and not any(record.cells[1:])
    return is_alone and not readings(record.cells[0])


def _is_header(records: Sequence[Record], options: ReadOptions) -> bool | None:
    """Whether the first row is unlike the others, or None if the signs disagree or are lacking."""
    first = _full_header(records)
    body = [row.cells for row in records[1:] if len(row.cells) == len(first) and row.cells != first]
    # A name doesn't come back as a value.
    new = {top: cells for top, *cells in zip(first, *body, strict=True) if top not in cells}
    words, numbers = [*filter(is_word, first)], [*filter(readings, first)]
    known = set(map(fold, (*options.known_names, *USUAL_TARGETS)))
    # Names that are numbers may be the model's own, or those that pandas gives.
    is_listed = _is_named(first, options) or numbers == [*map(str, range(max(len(numbers), 3)))]
    if any(fold(top) in known if is_word(top) else is_listed for top in new if top):
        return True
    is_long = len(body) >= _ROWS_TO_JUDGE
    is_axis = (is_long and numbers == ["0", "1"]) or _is_axis(first, body)
    is_once = is_long and all(row.cells != first for row in records[1:])
    names = [
        t for t in words if t in new and (_are_numbers(new[t]) or (is_once and _recur(new[t])))
    ]
    values = [t for t in words if t not in new or (t not in names and len(t.split()) > 5)]
    values += [] if is_axis or is_listed else numbers
    if len(names) > len(values) or (values and not names):
        return bool(names)
    return None if names or is_long or is_listed or is_axis else options.header_likely


def _is_axis(first: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether a row's numbers are in order like wavelengths or years, and that is no accident."""
    rows = ([min(n.values()) for n in map(readings, row) if n] for row in (first, *body))
    if not _is_ordered(own := next(rows)) or len(body) < 3:
        return False
    below = [row for row in rows if len(row) == len(own)]
    is_apart = all(not min(c) <= top <= max(c) for top, *c in zip(own, *below, strict=True) if c)
    signs = is_apart, np.allclose(np.diff(own, 2), 0), not any(map(_is_ordered, below))
    return all(signs[:2]) if len(body) < _ROWS_TO_JUDGE else any(signs)


def _is_ordered(values: list[float]) -> bool:
    return len(values) > 2 and sorted(set(values)) in (values, values[::-1])


def _recur(cells: Sequence[str]) -> bool:
    return [*Counter(cells).values()].count(1) <= len(cells) / 50


def _are_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells[:_ROWS_FOR_TYPES] if cell not in NO_NUMBER]
    return sum(map(is_word, filled)) < 0.2 * len(filled)


def _n_headings(records: Sequence[Record]) -> int:
    """How many words the first row has above columns of numbers, if it has no number itself."""
    if not records or any(map(readings, first := _full_header(records))):
        return 0
    body = [row.cells for row in records[1 : _ROWS_FOR_TYPES + 1] if len(row.cells) == len(first)]
    words = [(top, cells) for top, *cells in zip(first, *body, strict=True) if is_word(top)]
    is_row = any(top in cells for top, cells in words)
    return 0 if is_row else sum(_are_numbers(cells) for _, cells in words)


def _full_header(records: Sequence[Record]) -> list[str]:
    """The first row, with the empty name that R leaves out above its row names."""
    first, body = records[0].cells, records[1:]
    longer = [row.cells[-1] for row in body if len(row.cells) == len(first) + 1]
    if len(longer) < 0.9 * len(body) or not body:
        return first
    return ["", *first] if any(longer) else [*first, ""]
