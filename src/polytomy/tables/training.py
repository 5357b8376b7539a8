"""From an opened file to labelled rows that a model can learn from."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Self

import numpy as np
import pandas as pd

from polytomy._checks import counted, listing
from polytomy._types import Array
from polytomy.tables import cells
from polytomy.tables.kinds import USELESS, find_date_format, find_kind
from polytomy.tables.labels import class_sizes, in_natural_order, labels_of
from polytomy.tables.names import USUAL_TARGETS, find_column, find_columns, fold, unnamed
from polytomy.tables.notes import note
from polytomy.tables.schema import Schema
from polytomy.tables.table import Table
from polytomy.tables.tags import holds_tags, joined_tags, tags_of

_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*")  # as pandas names it on reading
_TOTAL = re.compile(r"(?i)(grand )?totals?:?|sum:?")


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The labelled rows of a table: its features, with numbers parsed, and labels as typed.

    With tags, each row has a tuple of them.
    """

    schema: Schema
    features: pd.DataFrame
    labels: Array
    n_unlabelled: int

    @property
    def has_tags(self) -> bool:
        return isinstance(self.labels[0], tuple)

    @property
    def classes(self) -> list[str]:
        return in_natural_order(class_sizes(self.labels).index)

    def take(self, rows: Array) -> Self:
        return replace(self, features=self.features.iloc[rows], labels=self.labels[rows])

    def sample(self, n_rows: int, seed: int) -> Self:
        """So many rows at random, and a row of each class that those lack."""
        order = np.random.RandomState(seed).permutation(len(self.labels))
        labels = pd.Series(self.labels[order]).explode()
        return self.take(np.union1d(order[:n_rows], order[labels.drop_duplicates().index]))


def training_set(
    table: Table,
    target: str | None = None,
    *,
    drop: Sequence[str] = (),
    kinds: Mapping[str, str] | None = None,
    no_label: Sequence[str] = (),
    single_label: bool = False,
    tag_separator: str = "",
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
    target = table.target or _likely_target(columns) if target is None else target
    target, *others = targets = find_columns(target, columns)
    dropped = {find_column(name, columns) for name in drop}
    given = _given_kinds(kinds or {}, columns, table.has_header)
    if both := [name for name in targets if name in dropped]:
        raise ValueError(f"{both[0]!r} is the target, so it can't be dropped")
    frame = _without_remarks(frame, target)
    no_label = tuple(dict.fromkeys(no_label or table.no_label))
    labels = _read_labels(table, frame[targets], no_label, single_label, tag_separator)
    labelled = pd.notna(labels)
    _check_labels(labels[labelled], targets)
    candidates = frame.loc[labelled].drop(columns=[*targets, *dropped])
    found = _find_kinds(candidates, {**table.kinds, **given}, table.decimal)
    dates = {name: find_date_format(candidates[name]) for name in found if found[name] == "date"}
    tagging = tuple(targets) if others else (), tag_separator
    schema = Schema(columns, table.has_header, target, found, dates, no_label, *tagging)
    positions = {name: position for position, name in enumerate(candidates)}
    features = schema.features(candidates, positions, table.decimal)
    return TrainingSet(schema, features, labels[labelled], int(np.count_nonzero(~labelled)))


def _given_kinds(
    kinds: Mapping[str, str], columns: Sequence[str], has_header: bool
) -> dict[str, str]:
    given = {find_column(name, columns): kind for name, kind in kinds.items()}
    if len(given) < len(kinds):
        raise ValueError("--kind is given twice for one column")
    if not has_header:
        return given
    # R and pandas write row names first, under no name.
    leading = takewhile(lambda name: name == unnamed(columns.index(name)), columns)
    return dict.fromkeys([*leading, *filter(_SAVED_INDEX.fullmatch, columns)], "row names") | given


def _read_labels(
    table: Table, targets: pd.DataFrame, no_label: Sequence[str], is_single: bool, separator: str
) -> Array:
    """Each row's label, its tuple of tags, or None."""
    column, is_wide = targets.iloc[:, 0], targets.shape[1] > 1
    if is_single + is_wide + bool(separator) > 1:
        raise ValueError("give only one of --single-label, --tag-sep and several --target columns")
    if is_single or not (is_wide or separator or holds_tags(column, no_label, table.decimal)):
        labels = labels_of(table, column, no_label)
        labels[labels == ""] = None
        return labels
    lists = tags_of(table, targets, no_label, separator)
    tags = class_sizes(lists).to_dict()
    if joined := joined_tags(tags, tags):
        note(f"{joined[0]!r} is taken for one tag, though its parts are tags too")
    if lone := sorted(tags.keys() & set(cells.as_text(column[pd.isna(lists)], ()))):
        note(f"{lone[0]!r} is a tag, but alone it marks a row as unlabelled; see --no-label")
    return lists


def _without_margins(frame: pd.DataFrame) -> pd.DataFrame:
    """Remove the column that a separator at the end of each line makes."""
    while frame.columns[-1] == unnamed(frame.shape[1] - 1) and frame.shape[1] > 1:
        if cells.as_text(frame.iloc[:, -1], ()).any():
            break
        frame = frame.iloc[:, :-1]
    return frame


def without_remarks(table: Table, target: str, classes: Collection[str]) -> Table:
    """The table without the last rows that training leaves out, still read in batches."""

    def batches(*numbers: str) -> Iterator[pd.DataFrame]:
        held: list[pd.DataFrame] = []  # two, as the last may be shorter than the remarks
        for batch in table.batches(*numbers):
            held.append(batch)
            if len(held) > 2:
                yield held.pop(0)
        n_left = len(_without_remarks(pd.concat(held), target, classes)) if held else 0
        for batch in held:
            if n_left > 0:
                yield batch.iloc[:n_left]
            n_left -= len(batch)

    return replace(table, batches=batches)


def _without_remarks(
    frame: pd.DataFrame, target: str, classes: Collection[str] = ()
) -> pd.DataFrame:
    """Remove totals, and the footnotes that a spreadsheet pads so that they look like rows."""
    while len(frame) > 1:
        row = [cells.spell(column.iloc[-1]) for _, column in frame.items()]
        # Under any other first column a footnote has no label, and is left out for that.
        is_footnote = target == frame.columns[0] and len(row) > 2 and not any(row[1:])
        if any(map(_TOTAL.fullmatch, row[:2])) or (is_footnote and cells.is_word(row[0])):
            *earlier, label = cells.as_text(frame[target])
            if label and (label in classes or label in earlier):
                break
            what = "footnote" if is_footnote else "row of totals"
            note(f"{cells.locate(frame.iloc[:, 0], -1)} looks like a {what}, which is left out")
        elif any(row):
            break
        frame = frame.iloc[:-1]
    return frame


def _check_one_header(frame: pd.DataFrame) -> None:
    """Joining two files leaves the second one's header among the rows."""
    names = [name for position, name in enumerate(frame) if name != unnamed(position)]
    for name in names:
        if len(frame):
            frame = frame[frame[name].astype(object).isin([name])]
    if len(names) > 1 and len(frame):
        where = cells.locate(frame[names[0]], 0)
        raise ValueError(f"{where} starts a copy of the header; remove it")


def _likely_target(columns: Sequence[str]) -> str:
    target = next((name for name in columns if fold(name) in USUAL_TARGETS), columns[-1])
    note(f"took {target!r} as the target; --target picks another")
    return target


def _check_labels(labels: Array, targets: Sequence[str]) -> None:
    counts, target = class_sizes(labels), ",".join(targets)
    if len(counts) < 2:
        held = f"only the class {counts.index[0]!r}" if len(counts) else "no labels"
        raise ValueError(f"the target {target!r} has {held}; at least two classes are needed")
    singles = in_natural_order(counts.index[counts == 1])
    if len(targets) > 1 and (unused := [name for name in targets if name not in counts]):
        note(f"no row has a 1 under {listing(unused)}, so the model won't know such tags")
    if len(singles) > max(20, len(labels) / 2) and not isinstance(labels[0], tuple):
        raise ValueError(
            f"the target {target!r} has {len(counts):,} different values in {len(labels):,} rows, "
            "like a measurement or an identifier; give the column of classes as --target"
        )
    if singles:
        note(f"{counted(len(singles), 'class')} with a single row: {listing(singles)}")
    texts = (unicodedata.normalize("NFKC", text) for text in counts.index)
    plain = [cells.readings(text).get(".", text.casefold().rstrip(".")) for text in texts]
    if alike := sorted(counts.index[pd.Index(plain).duplicated(keep=False)]):
        note(f"labels that look alike are kept as different classes: {listing(alike)}")


def _find_kinds(
    frame: pd.DataFrame, given: Mapping[str, str], decimal: str | None
) -> dict[str, str]:
    kinds = {name: find_kind(column, decimal, given.get(name)) for name, column in frame.items()}
    for useless, reason in USELESS.items():
        if names := [name for name, kind in kinds.items() if kind == useless]:
            note(f"left out {listing(names)}: {reason}")
    if not (useful := {name: kind for name, kind in kinds.items() if kind not in USELESS}):
        raise ValueError("there is no column to learn from beside the target")
    return useful
