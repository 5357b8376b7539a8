"""A target's cells as one label in each row, and the signs that they hold several."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from polytomy._types import Array
from polytomy.tables import cells
from polytomy.tables.table import Table

_JOINTS = "|;,\n\t +/"


def labels_of(
    table: Table, column: pd.Series, no_label: Collection[str], spellings: Sequence[str] = ()
) -> Array:
    """Each row's one label as typed, or ""."""
    codes, texts = pd.factorize(cells.as_text(column, no_label))
    spelled = spellings_of(table, texts, spellings)
    return np.array([spelled.get(text, text) for text in texts], object)[codes]


def spellings_of(table: Table, labels: Iterable[str], known: Sequence[str]) -> dict[str, str]:
    """LIBSVM's labels are numbers, so each value is spelled as in `known` or as it first comes."""
    if table.format != "LIBSVM" or not (new := dict.fromkeys(labels)).keys() - set(known):
        return {}
    first: dict[float | str, str] = {}
    spelled = {
        text: first.setdefault(cells.readings(text).get(".", text), text)
        for text in map(str, (*known, *new))
    }
    return spelled | {text: text for text in known}


def class_sizes(labels: Array) -> pd.Series:
    """The number of rows with each label or tag."""
    return pd.Series(labels, dtype=object).explode().value_counts(sort=False)


def in_natural_order(labels: Iterable[str]) -> list[str]:
    """Labels in order of value if all are numbers, and otherwise of their text.

    >>> in_natural_order(["10", "9", "-1"])
    ['-1', '9', '10']
    """
    values = {label: list(cells.readings(label).values())[:1] for label in sorted(labels)}
    return sorted(values, key=values.__getitem__) if all(values.values()) else list(values)


def likely_joint(texts: Sequence[str]) -> str | None:
    """The character that joins parts which recur in other combinations.

    >>> likely_joint(["a|b", "b", "c | a"]), likely_joint(["Curie, Marie", "Bohr, Niels"])
    ('|', None)
    """
    return next((joint for joint in _JOINTS if _parts_recur(texts, joint)), None)


def _parts_recur(texts: Sequence[str], joint: str) -> bool:
    """Whether most of the parts that cells join are in other cells too."""
    lists = [{*map(str.strip, text.split(joint))} - {""} for text in set(texts)]
    counts = Counter(part for parts in lists for part in parts)
    joined = {part for parts in lists if len(parts) > 1 for part in parts}
    # Names such as "very good" share words too, but don't far outnumber them.
    is_names = len(lists) <= 2 * len(counts) or len({*map(len, lists)} - {0}) < 2
    if joint in " +/" and is_names and not joined.issubset(texts):
        return False
    recur = [counts[part] > 1 for parts in lists if len(parts) > 1 for part in parts]
    return sum(recur) > len(recur) / 2
