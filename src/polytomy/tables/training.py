"""From an opened file to labelled rows that a model can learn from."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.tables import cells
from polytomy.tables.kinds import USELESS, find_date_layout, find_kind
from polytomy.tables.names import USUAL_TARGETS, find_column, fold, unnamed
from polytomy.tables.notes import counted, note
from polytomy.tables.schema import Schema
from polytomy.tables.table import Table


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The labelled rows of a table: its features, with numbers parsed, and labels as typed."""

    schema: Schema
    features: pd.DataFrame
    labels: Array
    n_unlabelled: int

    @property
    def classes(self) -> list[str]:
        return in_natural_order(pd.unique(self.labels))


def training_set(
    table: Table,
    target: str | None = None,
    *,
    drop: Sequence[str] = (),
    kinds: Mapping[str, str] | None = None,
    no_label: Sequence[str] = cells.NO_LABEL,
) -> TrainingSet:
    """Read a table for training. Columns are given by name or by position from 1.

    >>> from polytomy.tables.files import open_table
    >>> data = training_set(open_table("iris"), drop=["1"])
    >>> data.features.shape, data.classes
    ((150, 3), ['setosa', 'versicolor', 'virginica'])
    """
    frame = _without_margins(table.read())
    if table.has_header:
        _check_one_header(frame)
    columns = tuple(frame)
    target = find_column(target, columns) if target else table.target or _likely_target(columns)
    dropped = {find_column(name, columns) for name in drop}
    given = {find_column(name, columns): kind for name, kind in (kinds or {}).items()}
    if target in dropped:
        raise ValueError(f"{target!r} is the target, so it can't be dropped")
    # Under any other first column a footnote has no label, and is left out for that.
    frame = _without_totals(_without_footnotes(frame) if target == columns[0] else frame)
    labels = cells.as_text(frame[target], no_label)
    labelled = labels != ""
    _check_labels(labels[labelled], target)
    candidates = frame.loc[labelled, [name for name in columns if name not in {target, *dropped}]]
    found = _find_kinds(candidates, {**table.kinds, **given}, table.decimal)
    dates = {name: find_date_layout(candidates[name]) for name in found if found[name] == "date"}
    schema = Schema(columns, table.has_header, target, found, dates, tuple(dict.fromkeys(no_label)))
    positions = {name: position for position, name in enumerate(candidates)}
    features = schema.features(candidates, positions, table.decimal)
    return TrainingSet(schema, features, labels[labelled], int(np.count_nonzero(~labelled)))


def in_natural_order(labels: Iterable[str]) -> list[str]:
    """Labels in order of value if all are numbers, and otherwise of their text.

    >>> in_natural_order(["10", "9", "-1"])
    ['-1', '9', '10']
    """
    values = {label: list(cells.readings(label).values())[:1] for label in sorted(labels)}
    return sorted(values, key=values.__getitem__) if all(values.values()) else list(values)


def _without_margins(frame: pd.DataFrame) -> pd.DataFrame:
    """Remove the column that a separator at the end of each line makes."""
    if frame.empty:
        raise ValueError("the file has a header but no rows")
    while frame.columns[-1] == unnamed(frame.shape[1] - 1) and frame.shape[1] > 1:
        if cells.as_text(frame.iloc[:, -1], ()).any():
            break
        frame = frame.iloc[:, :-1]
    return frame


def _without_totals(frame: pd.DataFrame) -> pd.DataFrame:
    for position, cell in enumerate(frame.iloc[-1, :2]):
        if re.fullmatch(r"(grand )?totals?:?|sum:?", text := cells.spell(cell), re.IGNORECASE):
            column = frame.iloc[:, position]
            if np.count_nonzero(cells.as_text(column) == text) == 1:
                note(f"{cells.locate(column, -1)} looks like a row of totals, which is left out")
                return frame.iloc[:-1]
    return frame


def _without_footnotes(frame: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet pads a remark below the table with separators, so that it looks like a row."""
    while len(frame) > 1 and frame.shape[1] > 2:
        first, *others = map(cells.spell, frame.iloc[-1])
        if any(others) or first in cells.MISSING or cells.readings(first):
            break
        if np.count_nonzero(cells.as_text(column := frame.iloc[:, 0]) == first) > 1:
            break
        note(f"{cells.locate(column, -1)} looks like a footnote, which is left out")
        frame = frame.iloc[:-1]
    return frame


def _check_one_header(frame: pd.DataFrame) -> None:
    """Joining two files leaves the second one's header among the rows."""
    names = [name for position, name in enumerate(frame) if name != unnamed(position)]
    if len(names) < 2:
        return
    for name in names:
        if pd.api.types.is_numeric_dtype(frame[name].dtype):
            return
        frame = frame[(frame[name] == name).to_numpy(bool, na_value=False)]
        if frame.empty:
            return
    raise ValueError(f"{cells.locate(frame[names[0]], 0)} starts a copy of the header; remove it")


def _likely_target(columns: Sequence[str]) -> str:
    target = next((name for name in columns if fold(name) in USUAL_TARGETS), columns[-1])
    note(f"took {target!r} as the target; --target picks another")
    return target


def _check_labels(labels: Array, target: str) -> None:
    counts = pd.Series(labels).value_counts(sort=False)
    if len(counts) < 2:
        held = f"only the class {counts.index[0]!r}" if len(counts) else "no labels"
        raise ValueError(f"the target {target!r} has {held}; at least two classes are needed")
    singles = in_natural_order(counts.index[counts == 1])
    if len(singles) > max(20, len(labels) / 2):
        raise ValueError(
            f"the target {target!r} has {len(counts):,} different values in {len(labels):,} rows, "
            "like a measurement or an identifier; give the column of classes as --target"
        )
    if singles:
        note(f"{counted(len(singles), 'class')} with a single row: {listing(singles)}")
    if alike := _lookalikes(counts.index):
        note(f"labels that look alike are kept as different classes: {listing(alike)}")


def _lookalikes(labels: Collection[str]) -> list[str]:
    groups = defaultdict(list)
    for label in sorted(set(labels)):
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        groups[cells.readings(label).get(".", " ".join(plain.split()))].append(label)
    return [label for group in groups.values() if len(group) > 1 for label in group]


def _find_kinds(
    frame: pd.DataFrame, given: Mapping[str, str], decimal: str | None
) -> dict[str, str]:
    kinds = {name: given.get(name) or find_kind(column, decimal) for name, column in frame.items()}
    for name in (name for name, kind in kinds.items() if kind == "category"):
        if alike := _lookalikes(cells.as_text(frame[name].drop_duplicates())):
            note(f"in {name!r}, values that look alike are kept apart: {listing(alike)}")
    for useless, reason in USELESS.items():
        if names := [name for name, kind in kinds.items() if kind == useless]:
            note(f"left out {listing(names)}: {reason}")
    if not (useful := {name: kind for name, kind in kinds.items() if kind not in USELESS}):
        raise ValueError("there is no column to learn from beside the target")
    return useful
