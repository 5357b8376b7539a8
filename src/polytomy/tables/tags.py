"""A target with any number of labels in a row: one column of tags, or a 0/1 column for each."""

import ast
import json
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import compress, product
from typing import Any

import numpy as np
import pandas as pd

from polytomy._types import Array
from polytomy.tables import cells
from polytomy.tables.labels import likely_joint, spellings_of
from polytomy.tables.notes import note
from polytomy.tables.table import Table

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"""{_QUOTED}|[^\s,'"\[\](){{}}][^,\[\](){{}}]*""")
_ITEMS = rf"(?>\s*(?:{_ITEM.pattern})\s*,?)*+\s*"
_WRITTEN_LIST = re.compile(rf"\[({_ITEMS})\]|c?\(({_ITEMS})\)|\{{({_ITEMS})\}}")  # c(...) is R's
_ANGLED_LIST = re.compile(r"(?:<[^<>]+>)+")  # Stack Exchange's
_HAS_QUOTES = re.compile(r"""c?[\[({]\s*['"]""")
_EMPTY_LISTS = "set()", "character(0)"
_MARKS = dict.fromkeys(("1", "true", "yes", "y", "t", "x"), 1)
_MARKS |= dict.fromkeys(("0", "-1", "false", "no", "n", "f"), 0)


def holds_tags(column: pd.Series, no_label: Collection[str], decimal: str | None) -> bool:
    """Whether some row surely has several labels. Text that only may be several is an error.

    >>> holds_tags(pd.Series(["['a', 'b']", "[]", "?"]), ["?"], None)
    True
    >>> holds_tags(pd.Series(["Curie, Marie", "Bohr, Niels"]), [], None)
    False
    """
    values = pd.factorize(column)[1]
    if any(isinstance(value, tuple) for value in values):
        return any(len(_distinct(value)) > 1 for value in values if isinstance(value, tuple))
    texts = [*filter(None, (cells.text_of(value, no_label) for value in values))]
    lists = {text: items for text in texts if (items := _written_items(text)) is not None}
    if several := [text for text, items in lists.items() if len(items) > 1]:
        # Pairs in brackets may as well be ranges or places.
        are_lists = len({*map(len, lists.values())}) > 1 or any(map(_HAS_QUOTES.match, lists))
        if are_lists and len(lists) == len(texts):
            return True
        raise _ambiguity(column, several[0], ",", next((t for t in texts if t not in lists), ""))
    if decimal == "," and _are_decimals(texts):
        return False
    if joint := likely_joint(texts):
        raise _ambiguity(column, next(text for text in texts if joint in text), joint)
    if joined := [text for text in texts if re.search("[,;|]", text) and cells.is_word(text)]:
        note(f"a label such as {joined[0][:60]!r} is one class; --tag-sep splits it into tags")
    return False


def _are_decimals(texts: Sequence[str]) -> bool:
    """Rather than pairs of numbered tags, whose second parts are other tags.

    >>> _are_decimals(["1", "1,5", "4,5", "5"]), _are_decimals(["1", "1,2", "1,7", "2", "2,7", "7"])
    (True, False)
    """
    seconds = {text.partition(",")[2] for text in texts} - {""}
    tags = {text.partition(",")[0] for text in texts}
    are_pairs = len(seconds & tags) > max(1, 2 * len(seconds) / 3)
    return all(map(cells.readings, texts)) and not are_pairs


def _ambiguity(column: pd.Series, text: str, joint: str, other: str = "") -> ValueError:
    where = cells.locate(column, cells.as_text(column, ()).tolist().index(text))
    return ValueError(
        f"{where} may be several tags or one label{f', as {other[:60]!r} is no list' * bool(other)}"
        f"; give --tag-sep {'space' if joint == ' ' else repr(joint)} to split such cells, or "
        "--single-label to make each a class"
    )


def tags_of(
    table: Table,
    targets: pd.DataFrame,
    no_label: Collection[str],
    separator: str,
    classes: Sequence[str] = (),
) -> Array:
    """A tuple of tags for each row, or None for a row that is marked as not labelled."""
    if targets.shape[1] > 1:
        return _from_columns(targets, no_label)
    codes, values = pd.factorize(targets.iloc[:, 0])
    texts = {cells.text_of(value, no_label) for value in values if isinstance(value, str)} - {""}
    are_lists, known = None not in map(_written_items, texts), set(classes)

    def read(cell: Any) -> tuple[str, ...] | None:
        if isinstance(cell, tuple):
            return _distinct(cell)
        if (text := cells.spell(cell)) in no_label:
            return None
        items = _written_items(text) if are_lists or _HAS_QUOTES.match(text) else None
        if text in known or items is None:
            items = text.split(separator) if separator and text not in known else [text]
        return _distinct(items)

    lists = [*map(read, values), read(None)]
    spelled = spellings_of(table, (tag for tags in lists for tag in tags or ()), classes)
    lists = [tags and _distinct(map(spelled.get, tags, tags)) for tags in lists]
    return np.fromiter(lists, object)[codes]  # a null has code -1


def joined_tags(suspects: Iterable[str], tags: Collection[str]) -> tuple[str, str] | None:
    """A text that is other tags with some separator between them, and that separator."""
    for text, joint in product(suspects, ",;|\n\t"):
        if joint in text and all(part.strip() in tags for part in text.split(joint)):
            return text, joint
    return None


def _from_columns(targets: pd.DataFrame, no_label: Collection[str]) -> Array:
    def read(cell: Any) -> float:
        text = cells.spell(cell)
        mark = cells.spell(cells.readings(text).get(".", text.casefold()))
        return np.nan if text in no_label else _MARKS.get(mark, np.inf)

    marks = np.column_stack([cells.per_cell(c, read, np.float16) for _, c in targets.items()])
    for row, place in np.argwhere(np.isinf(marks))[:1]:
        column = targets.iloc[:, place]
        advice = "" if cells.spell(column.iloc[row]) else ", or give --no-label '' to skip the row"
        raise ValueError(
            f"{cells.locate(column, row)} is neither 0 nor 1, as each of several target columns "
            f"must be; write one of them{advice}"
        )
    names = list(targets)
    lists = np.fromiter((tuple(compress(names, row.tolist())) for row in marks), object)
    lists[np.isnan(marks).any(axis=1)] = None
    return lists


def _written_items(text: str) -> list[str] | None:
    r"""The items of a list as programs print one.

    >>> _written_items("['it\\'s' 'b']"), _written_items("[3d, c++]"), _written_items("[1 2]")
    (["it's", 'b'], ['3d', 'c++'], ['1', '2'])
    """
    if _ANGLED_LIST.fullmatch(text):
        return text[1:-1].split("><")
    if not (match := _WRITTEN_LIST.fullmatch(text)):
        return [] if text in _EMPTY_LISTS else None
    if re.fullmatch(r"[\d\s]*", inner := "".join(match.groups(""))):  # NumPy writes no commas
        return inner.split()
    return [_unquoted(item) if item[0] in "'\"" else item for item in _ITEM.findall(inner)]


def _unquoted(item: str) -> str:
    for parse in (json.loads, ast.literal_eval) if "\\" in item else ():
        with suppress(ValueError, SyntaxError):
            return str(parse(item))
    return item[1:-1]


def _distinct(tags: Iterable[Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(cells.spell, tags))))
