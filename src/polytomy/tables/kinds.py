"""What kind of values a column holds."""

import re

import numpy as np
import pandas as pd

from polytomy._types import Array
from polytomy.tables import cells
from polytomy.tables.features import UNSPACED
from polytomy.tables.notes import note

# Columns of these kinds are left out: they tell nothing, or nothing that holds for new rows.
USELESS = {
    "empty": "no values",
    "lists": "a cell there holds several values",
    "row names": "it holds the rows' names (--kind COL=number or COL=category keeps it)",
    "row number": "it looks like a row number (--kind COL=number keeps it)",
    "identifier": "it looks like an identifier (--kind COL=number or COL=category keeps it)",
}

_SAMPLE = 2000
_FEW_VALUES = 10
_ROWS_TO_JUDGE = 20  # fewer rows are often all distinct, or in order, by chance
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"\d{4}[-/]\d\d?[-/]\d|\d\d?([-/.])\d\d?\1\d{4}|(\d\d?/\d\d?/|\d\d\.\d\d\.)\d\d(?!\S)"
    rf"|(\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?,? )\d\d"
)
_DAYS = ["%d/%m/", "%d.%m.", "%d-%m-", "%m/%d/", "%m-%d-", "%d-%b-"]
_DAYS += ["%d %b ", "%b %d ", "%b %d, ", "%d %B ", "%B %d ", "%B %d, "]
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M%p", " %I:%M:%S %p")
_DATE_FORMATS = [day + year + time for day in _DAYS for year in ("%Y", "%y") for time in _TIMES]
_DATE_FORMATS += ["%Y-%m-%d" + time for time in _TIMES[3:]]
_IDENTIFIER_NAME = re.compile(r"((?<![A-Za-z])(?i:id)|[a-z]I[Dd])$")
_INDEX_NAME = re.compile(r"(?<![A-Za-z])(?i:index)$")  # may be a measure, such as a price index
_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s?[^\d\s.,][^\s]{0,7}(?<!\d)")


def find_kind(column: pd.Series, decimal: str | None = None, given: str | None = None) -> str:
    """One of "number", "date", "category", "text" or a kind in `USELESS`.

    A `given` kind stands, except that "words" only rules numbers out.

    >>> find_kind(pd.Series(["1,5", "?", "2"]), ","), find_kind(pd.Series(["red", "blue", "red"]))
    ('number', 'category')
    """
    if given:
        return _kind_of_words(column) if given == "words" else given
    if column.dtype == object and any(isinstance(cell, tuple) for cell in column):
        return "lists"
    if pd.api.types.is_bool_dtype(column.dtype):
        return "category"
    # A sample first saves trying every cell of a long column of words as a number.
    samples = [column.sample(_SAMPLE, random_state=0)] if len(column) > _SAMPLE else []
    for part in (*samples, column):
        if not _holds_numbers(part, numbers := cells.read_numbers(part, decimal)):
            return _kind_of_words(column)
    return _kind_of_numbers(numbers, str(column.name))


def find_date_format(column: pd.Series) -> str:
    """The one way to read a column of dates."""
    odd = column[np.isinf(cells.read_days(column, cells.ISO_DATES))].drop_duplicates()
    tried = [way for way in _DATE_FORMATS if np.isfinite(cells.read_days(odd[:3], way)).any()]
    n_unread = {way: np.isinf(cells.read_days(odd, way)).sum() for way in tried}
    if sum(n == 0 and "%m" in way for way, n in n_unread.items()) > 1:
        raise ValueError(
            f"{cells.locate(odd, 0)} may have the day or the month first; "
            "write dates like 2024-01-31, or --drop the column"
        )
    return min(n_unread, key=n_unread.__getitem__, default=cells.ISO_DATES)


def _holds_numbers(column: pd.Series, numbers: Array) -> bool:
    """Whether any other cells are slips, to be reported, rather than categories such as "5+"."""
    unread = cells.as_text(column[np.isinf(numbers)])
    words = [text for text in unread if not cells.readings(text)]
    if len(words) > 0.2 * np.count_nonzero(~np.isnan(numbers)):
        return False
    return len(words) == len(set(words)) or len(np.unique(numbers)) > _FEW_VALUES


def _kind_of_numbers(numbers: Array, name: str) -> str:
    if np.isnan(numbers).all():
        return "empty"
    if len(numbers) < _ROWS_TO_JUDGE or not np.isfinite(numbers).all() or np.any(numbers % 1):
        return "number"
    steps = np.diff(numbers)
    if numbers[0] in (0, 1) and np.all(steps > 0) and np.mean(steps == 1) >= 0.9:
        return "row number"
    if not _nearly_all_differ(numbers):
        return "number"
    if _IDENTIFIER_NAME.search(name):
        return "identifier"
    is_like_codes = np.all(steps > 0) or numbers.min() >= 100_000 or np.ptp(numbers) < len(numbers)
    if is_like_codes or _INDEX_NAME.search(name):
        note(f"{name!r} looks like an identifier; if it is one, --drop it")
    return "number"


def _kind_of_words(column: pd.Series) -> str:
    texts = cells.as_text(column)
    texts = texts[texts != ""]
    distinct = pd.unique(texts)
    if not len(sample := distinct[:_SAMPLE]):
        return "empty"
    if np.mean([bool(_DATE.match(text)) and len(text) < 36 for text in sample]) > 0.8:
        return "date"
    measures = [_WITH_UNIT.fullmatch(text) or cells.readings(text) for text in sample]
    if len(sample) > _FEW_VALUES and np.mean(list(map(bool, measures))) > 0.5:
        row = int(np.isinf(cells.read_numbers(column)).argmax())
        note(f"{cells.locate(column, row)} isn't a plain number, so neither is its column")
    n_words = np.mean([len(_WORD.findall(text)) for text in sample])
    if n_words >= 3 and (len(distinct) > min(100, len(texts) / 2) or n_words >= 6):
        return "text"
    if len(texts) >= _ROWS_TO_JUDGE and _nearly_all_differ(texts):
        return "text" if n_words >= 1.5 else "identifier"
    return "category"


def _nearly_all_differ(values: Array) -> bool:
    return len(pd.unique(values)) >= 0.9 * len(values)
