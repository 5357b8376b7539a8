"""A target's cells as labels: one in each row, or several."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from polytomy._types import Array
from polytomy.tables import cells
from polytomy.tables.table import Table

_JOINTS = "|;, +/"
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|(\d+)|([^\W\d][^,\])}]*)""")
_ITEMS = rf"(?>\s*(?:{_ITEM.pattern})\s*,?)*+"
_WRITTEN_LIST = re.compile(rf"\[{_ITEMS}\]|c?\({_ITEMS}\)|\{{{_ITEMS}\}}")  # c(...) is R's


def label_lists(
    column: pd.Series, no_label: Collection[str], decimal: str | None = None
) -> Array | None:
    """A tuple of labels for each row, or None unless some row has several.

    A cell has several if it is a list, or if it joins parts that recur in other combinations.

    >>> label_lists(pd.Series(["a|b", "b", "?", "c | a"]), ["?"]).tolist()
    [('a', 'b'), ('b',), (), ('c', 'a')]
    >>> label_lists(pd.Series(["Curie, Marie", "Bohr, Niels"]), [])
    """
    codes, values = pd.factorize(column)
    texts = [cells.text_of(value, no_label) for value in values]
    if any(isinstance(value, tuple) for value in values):
        ways = [[v if isinstance(v, tuple) else [v] for v in values]]
    elif decimal == "," and all(map(cells.readings, filter(None, texts))):
        return None
    else:
        ways = [[text.split(j) for text in texts] for j in _JOINTS if _parts_recur(texts, j)]
        ways.insert(0, list(map(_items, texts)))
    for way in ways:
        lists = [_distinct(cells.text_of(part, no_label) for part in parts) for parts in way]
        if any(len(labels) > 1 for labels in lists):
            return np.fromiter([*lists, ()], object)[codes]  # a null has code -1
    return None


def refuse_several(column: pd.Series, no_label: Collection[str], decimal: str | None) -> None:
    if (lists := label_lists(column, no_label, decimal)) is not None:
        row = next(row for row, labels in enumerate(lists) if len(labels) > 1)
        raise ValueError(
            f"{cells.locate(column, row)} is several labels, of {len(set().union(*lists)):,} in "
            "all, and the command can't learn a multilabel target; --single-label makes each "
            "combination a class"
        )


def labels_of(
    table: Table, column: pd.Series, no_label: Collection[str], spellings: Sequence[str] = ()
) -> Array:
    """Each row's one label as typed, or "".

    LIBSVM's labels are numbers, so each value is spelled as in `spellings` or as it first comes.
    """
    labels = cells.as_text(column, no_label)
    if table.format != "LIBSVM":
        return labels
    codes, texts = pd.factorize(labels)
    first: dict[float | str, str] = {}
    spelled = {
        text: first.setdefault(cells.readings(text).get(".", text), text)
        for text in map(str, (*spellings, *texts))
    }
    return np.array([text if text in spellings else spelled[text] for text in texts], object)[codes]


def _items(text: str) -> list[str]:
    """The items of a list as programs print one, or else the whole text."""
    if not _WRITTEN_LIST.fullmatch(text):
        return [text]
    return [*map("".join, _ITEM.findall(text.removeprefix("c")[1:-1]))]


def _distinct(labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, labels)))


def _parts_recur(texts: Sequence[str], joint: str) -> bool:
    """Whether most of the parts that cells join are in other cells too."""
    lists = [_distinct(map(str.strip, text.split(joint))) for text in set(texts)]
    counts = Counter(part for parts in lists for part in parts)
    joined = {part for parts in lists if len(parts) > 1 for part in parts}
    # Names such as "very good" share words too, but don't far outnumber them.
    is_names = len(lists) <= 2 * len(counts) or len({*map(len, lists)} - {0}) < 2
    if joint in " +/" and is_names and not joined.issubset(texts):
        return False
    recur = [counts[part] > 1 for parts in lists if len(parts) > 1 for part in parts]
    return sum(recur) > len(recur) / 2
