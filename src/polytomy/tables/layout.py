"""Where the table starts among the first rows of a text file or a sheet, and what heads it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from polytomy.tables.cells import NO_NUMBER, readings
from polytomy.tables.names import USUAL_TARGETS, column_names, fold
from polytomy.tables.notes import counted, note
from polytomy.tables.table import ReadOptions

_LONGEST_PREAMBLE = 50
_ROWS_FOR_TYPES = 20


class Record(NamedTuple):
    """The cells of one row, which spans several lines if a quoted cell does."""

    line: int
    last_line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    columns: tuple[str, ...]
    has_header: bool
    first_line: int  # of the data


def find_layout(records: Sequence[Record], options: ReadOptions) -> Layout:
    """Find the header, or the first row of data, among records that are not blank."""
    if not records:
        raise ValueError("the file has no rows")
    width = usual_width(records)[0]
    start = 0 if options.skip is not None else _first_full_row(records, options)
    has_header = _is_header(records[start:], options) if options.header is None else options.header
    if not has_header and options.skip is None:
        start = next(i for i, row in enumerate(records) if i == start or _may_be_data(row, width))
    if start:
        note(
            f"skipped {counted(start, 'row')} above the table, from "
            f"{_shown(records[0])}; --skip sets the number of lines"
        )
    first = records[start]
    if not has_header:
        return Layout(column_names([""] * width), False, first.line)
    names = column_names(_full_header(records[start:]))
    if start + 1 < len(records) and _is_subheader(records[start + 1 :]):
        first = records[start + 1]
        note(f"skipped {_shown(first)}, which looks like a second header row")
    return Layout(names, True, first.last_line + 1)


def usual_width(records: Sequence[Record]) -> tuple[int, float]:
    """The most common number of cells, the larger on a tie, and the share of rows that have it."""
    counts = Counter(len(record.cells) for record in records)
    width = max(counts, key=lambda width: (counts[width], width), default=0)
    return width, counts[width] / max(len(records), 1)


def _shown(record: Record) -> str:
    return repr(" ".join(filter(None, record.cells))[:40])


def _filled(record: Record) -> int:
    return len(record.cells) - record.cells.count("")


def _first_full_row(records: Sequence[Record], options: ReadOptions) -> int:
    """Titles, export details and group names fill fewer cells than a header does."""
    top = records[:_LONGEST_PREAMBLE]
    known = set(map(fold, options.known_names))
    for position, record in enumerate(top):
        if len(known.intersection(map(fold, record.cells))) > max(len(known) / 2, 1):
            return position
    used = sorted(map(_filled, records))[len(records) * 3 // 4]
    start = next((i for i in range(len(top)) if _is_full(records[i : i + 2], used)), 0)
    names, below = records[start].cells, records[start + 1 :]
    if _has_words_over_numbers(below) and not any(map(readings, below[0].cells)):
        # The next row could be the header too.
        is_grouping = len(set(names)) < len(names) or _filled(below[0]) > _filled(records[start])
        return start + 1 if is_grouping else start
    return start


def _is_full(pair: Sequence[Record], used: int) -> bool:
    """Whether a row, given with the next, fills enough of the columns that are in use."""
    row, following = pair[0], pair[-1]
    if used == 3 and _filled(row) == 2:  # two names, if a column of row names has none
        return _filled(following) == 3 and any(map(readings, following.cells))
    return _filled(row) >= 0.75 * used


def _may_be_data(record: Record, width: int) -> bool:
    is_title = width > 2 and not any(record.cells[1:]) and not readings(record.cells[0])
    return len(record.cells) == width and not is_title


def _is_header(records: Sequence[Record], options: ReadOptions) -> bool:
    first = _full_header(records)
    if _has_words_over_numbers(records):
        return True
    words = {i: cell for i, cell in enumerate(first) if _is_word(cell)}
    below = [record.cells for record in records[1:] if record.cells != first]
    if any(row[i : i + 1] == [cell] for row in below for i, cell in words.items()):
        return False  # a name doesn't come back as a value
    known = set(map(fold, (*options.known_names, *USUAL_TARGETS)))
    if known.intersection(map(fold, words.values())):
        return True
    numbers = [cell for cell in first if readings(cell)]
    if numbers:  # pandas numbers the columns that have no names
        return len(numbers) > 2 and numbers == [str(i) for i in range(len(numbers))]
    return options.header_likely


def _is_subheader(records: Sequence[Record]) -> bool:
    """Whether the row below the header is a rule, or holds units."""
    first = records[0].cells
    if len(first) > 1 and all(set(cell) <= set("-=") for cell in first):
        return True
    # One word among the numbers is more likely a slip, which must be reported.
    return not any(map(readings, first)) and sum(map(_is_word, _tops_of_numbers(records))) > 1


def _has_words_over_numbers(records: Sequence[Record]) -> bool:
    """Whether the first row has words, rather than numbers, in the columns of numbers."""
    tops = _tops_of_numbers(records)
    words, numbers = sum(map(_is_word, tops)), sum(bool(readings(top)) for top in tops)
    return words > 0 and words >= numbers


def _tops_of_numbers(records: Sequence[Record]) -> list[str]:
    """The first row's cells in the columns that have numbers below it."""
    if len(records) < 2:
        return []
    first = _full_header(records)
    body = [row.cells for row in records[1 : _ROWS_FOR_TYPES + 1] if len(row.cells) == len(first)]
    return [top for top, *cells in zip(first, *body, strict=True) if _are_numbers(cells)]


def _is_word(cell: str) -> bool:
    return cell not in NO_NUMBER and not readings(cell)


def _are_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell not in NO_NUMBER]
    return sum(map(_is_word, filled)) < 0.2 * len(filled)


def _full_header(records: Sequence[Record]) -> list[str]:
    """The first row, with the empty name that R leaves out above its row names."""
    first, body = records[0].cells, records[1:]
    width, share = usual_width(body)
    if width != len(first) + 1 or share < 0.9:
        return first
    return ["", *first] if any(any(row.cells[width - 1 :]) for row in body) else [*first, ""]
