"""What a cell means: text, a number, a date or nothing."""

import datetime as dt
import math
import re
import unicodedata
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from polytomy._types import Array

# Without a label a row is lost, so fewer spellings count there: "None" or "-" may be a class.
NO_LABEL = ("?", "NA", "N/A", "n/a", "NaN", "NULL", "#N/A")
_SHEET_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
MISSING = frozenset(("", *NO_LABEL, *_SHEET_ERRORS, "nan", "null", "<NA>", "\\N"))
NO_NUMBER = MISSING | {"-", "--", ".", "na", "None", "none", "\N{EN DASH}", "\N{EM DASH}"}

ISO_DATES = "ISO8601"
LARGEST = 1e150  # its square is still finite

_NUMBER = r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
_SPELLINGS = {
    mark: re.compile(_NUMBER.format(mark=mark, group=group) + r"(?:[eE][+-]?\d+)?")
    for mark, group in (".,", ",.")
}
_DECORATIONS = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"} | dict.fromkeys("$€£¥")
)
_ACCOUNTANTS_MINUS = re.compile(r"^\((.+)\)$|^(.+)-$")


def spell(value: Any) -> str:
    """A cell as a person would type it, so that every file format gives the same text.

    >>> spell(" 007 "), spell(3.0), spell(None)
    ('007', '3', '')
    """
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).strip().strip("\0")
    if isinstance(value, bytes):
        return spell(value.decode(errors="backslashreplace"))
    if isinstance(value, tuple):
        return ",".join(map(spell, value))
    if pd.isna(value):
        return ""
    if isinstance(value, Decimal):
        return re.sub(r"\.0*$|(\.\d*?)0+$", r"\1", f"{value:f}")
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, dt.datetime) and value.time() == dt.time() and not value.tzinfo:
        return str(value.date())
    return str(value)


def text_of(cell: Any, missing: Container[str] = MISSING) -> str:
    """A cell's text, or "" if its value is missing."""
    text = spell(cell)
    return "" if text in missing else text


def per_cell(column: pd.Series, convert: Callable[[Any], Any], dtype: Any) -> Array:
    """Convert a column, with one call for each distinct value."""
    codes, values = pd.factorize(column)
    # As a Python float, the float32 0.1 would be spelled 0.10000000149.
    is_narrow = values.dtype.kind == "f" and values.dtype.itemsize < 8
    converted = [*map(convert, values.to_numpy() if is_narrow else values.tolist()), convert(None)]
    return np.array(converted, dtype=dtype)[codes]  # a null has code -1


def as_text(column: pd.Series, missing: Container[str] = MISSING) -> Array:
    """A column as strings, with "" where a value is missing."""
    return per_cell(column, lambda cell: text_of(cell, missing), object)


def readings(text: str) -> dict[str, float]:
    """The number that a text stands for, under each decimal mark that can explain it.

    >>> readings("1,234"), readings("1.234,5"), readings("(12.5%)"), readings("12 kg")
    ({'.': 1234.0, ',': 1.234}, {',': 1234.5}, {'.': -0.125}, {})
    """
    text = unicodedata.normalize("NFKC", text).translate(_DECORATIONS).strip()
    text = _ACCOUNTANTS_MINUS.sub(r"-\1\2", text) if text.endswith((")", "-")) else text
    text, divisor = (text[:-1].rstrip(), 100) if text.endswith("%") else (text, 1)
    return {
        mark: float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", ".")) / divisor
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(text)
    }


def is_word(text: str) -> bool:
    return text not in NO_NUMBER and not readings(text)


def decimal_mark(cells: Iterable[Any]) -> str | None:
    """The decimal mark that some cells need, unless others need the other one."""
    marked = {cell for cell in cells if isinstance(cell, str) and ("," in cell or "." in cell)}
    needed = {mark for found in map(readings, marked) if len(found) == 1 for mark in found}
    return needed.pop() if len(needed) == 1 else None


def read_numbers(column: pd.Series, decimal: str | None = None) -> Array:
    """A column as floats: NaN where a value is missing, infinity where it is no number."""
    if pd.api.types.is_numeric_dtype(column.dtype):
        return column.to_numpy(np.float64, na_value=np.nan)
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.type is str:
        with suppress(ValueError):
            return _read_plain_numbers(column, decimal)
    return per_cell(column, lambda cell: _read_number(cell, decimal), np.float64)


def as_numbers(column: pd.Series, decimal: str | None = None) -> Array:
    """A column as floats with NaN for missing values, or an error naming the first bad cell."""
    numbers = read_numbers(column, decimal)
    if (bad := np.abs(numbers) > LARGEST).any():
        found = readings(spell(column.iloc[row := int(bad.argmax())]))
        if not found or max(map(abs, found.values())) > LARGEST:
            why = "is too large" if found else "is not a finite number"
        elif decimal is None:
            why = f"may be {found['.']:g} or {found[',']:g}; give --decimal . or --decimal ,"
        else:
            why = f"is not a number with {decimal!r} as its decimal mark"
        raise ValueError(f"{locate(column, row)} {why}")
    return numbers


def read_days(column: pd.Series, date_format: str) -> Array:
    """Days since 1970: NaN where a date is missing, infinity where it is no date."""
    texts = as_text(column, NO_NUMBER)
    days = np.where(texts == "", np.nan, np.inf)
    for attempt in dict.fromkeys((date_format, ISO_DATES)):  # date cells are spelled the ISO way
        unread = np.isinf(days)
        dates = pd.to_datetime(texts[unread], format=attempt, errors="coerce", utc=True)
        seconds = dates.tz_localize(None).to_numpy("datetime64[s]").astype(np.int64)
        days[unread] = np.where(dates.isna(), np.inf, seconds / 86_400)
    return days


def as_days(column: pd.Series, date_format: str) -> Array:
    """Days since 1970 with NaN for missing dates, or an error naming the first bad cell."""
    days = read_days(column, date_format)
    if (bad := np.isinf(days)).any():
        raise ValueError(f"{locate(column, int(bad.argmax()))} is not a date such as 2024-01-31")
    return days


def locate(column: pd.Series, row: int) -> str:
    """The start of a message about one cell. A file's rows are indexed by their line numbers."""
    unit = "line" if column.index.name == "line" else "row"
    return f"{unit} {column.index[row]}, column {column.name!r}: {spell(column.iloc[row])[:60]!r}"


def _read_plain_numbers(column: pd.Series, decimal: str | None) -> Array:
    """The usual case, in Arrow's compiled code. Anything unusual is a ValueError."""
    if decimal == ",":
        column = column.str.replace(".", " ", regex=False).str.replace(",", ".", regex=False)
    numbers = column.mask(column.isin(NO_NUMBER)).astype("float64[pyarrow]")
    return numbers.to_numpy(np.float64, na_value=np.nan)


def _read_number(cell: Any, decimal: str | None) -> float:
    if isinstance(cell, int | float):
        return cell
    if isinstance(cell, dt.timedelta):
        return cell.total_seconds()
    if (text := spell(cell)) in NO_NUMBER:
        return math.nan
    found = readings(text)
    if decimal is None and "," in text:  # "1,234" could be either; "1.234" is taken at face value
        return found.popitem()[1] if len(found) == 1 else math.inf
    return found.get(decimal or ".", math.inf)
