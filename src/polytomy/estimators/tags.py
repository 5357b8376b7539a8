"""Reading a multilabel y: an indicator matrix, a DataFrame of 0 and 1, or each row's tags."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import multiclass

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.codebooks.labels import as_labels, is_missing
from polytomy.estimators import forms
from polytomy.estimators.labels import COLLECTIONS, class_numbers, holds_tags, read_labels


@dataclass(frozen=True)
class Tagging:
    indicator: sparse.csr_array  # rows x classes, boolean, with no stored False
    classes: Array  # sorted tags, a DataFrame's names in its own order, or column numbers
    form: str  # one of `forms.FORMS`

    def among(self, classes: Array) -> sparse.csr_array:
        """The indicator with these classes as its columns, without any other tag."""
        places = {label: place for place, label in enumerate(classes.tolist())}
        targets = np.array([places.get(label, -1) for label in self.classes.tolist()], dtype=int)
        rows, columns = self.indicator.nonzero()
        known = targets[columns] >= 0
        entries = np.ones(known.sum(), dtype=bool), (rows[known], targets[columns[known]])
        return sparse.csr_array(entries, shape=(self.indicator.shape[0], len(classes)))

    def take(self, classes: Array, form: str) -> "Tagging":
        return Tagging(self.among(classes), classes, form)

    def unknown(self, classes: Array) -> list[Any]:
        known = set(classes.tolist())
        return [label for label in self.classes.tolist() if label not in known]


def is_multilabel(y: Any) -> bool:
    if isinstance(y, Tagging) or holds_tags(y):
        return True
    if _is_frame(y):  # without the dense copy that scikit-learn's test makes
        return y.shape[1] > 1 and all(map(_is_binary, _columns(y)))
    return y is not None and len(getattr(y, "shape", ())) != 1 and multiclass.is_multilabel(y)


def read_tagging(y: Any, prefers_tags: bool = False) -> Tagging:
    """`prefers_tags` reads lists such as [[0, 1], [1, 0]] as tags, and not as an indicator."""
    if isinstance(y, Tagging):
        return y
    if holds_tags(y) or (prefers_tags and isinstance(y, list | tuple)):
        return _read_tags(next(_columns(y)) if _is_frame(y) else y)
    if _is_frame(y):
        return _read_frame(y)
    indicator = _read_matrix(y)
    form = "sparse" if sparse.issparse(y) else "dense"
    return Tagging(indicator, np.arange(indicator.shape[1]), form)


def read_for_model(y: Any, classes: Array, form: str) -> Tagging:
    """y for a model with these classes and form. A bare matrix has their columns, in order."""
    has_tags = forms.is_tags(form)
    is_rows = has_tags and isinstance(y, list | tuple) and all(map(_is_collection, y))
    tagging = read_tagging(y, has_tags) if is_rows or is_multilabel(y) else None
    if tagging is not None and forms.is_tags(tagging.form):
        return tagging
    if tagging is None or len(tagging.classes) != len(classes):
        raise ValueError(
            "This model is multilabel, so y must be each row's tags or an indicator matrix with "
            f"{len(classes)} columns; its shape is {np.shape(y)}."
        )
    if tagging.form in forms.MATRICES or form in forms.MATRICES:
        return Tagging(tagging.indicator, classes, tagging.form)
    if unknown := tagging.unknown(classes):
        raise ValueError(
            f"y has the columns {listing(unknown)}, but the classes are {listing(classes)}."
        )
    return tagging


def _read_matrix(y: Any) -> sparse.csr_array:
    if not sparse.issparse(y):
        y = np.asarray(y)
        y = y if y.dtype.kind in "biu" else y.astype(np.float64, copy=False)
    matrix = sparse.csr_array(y, copy=True)
    if not np.isin(matrix.data, (-1, 0, 1)).all():
        raise ValueError("A multilabel y must hold 1 where a row has a label, and else 0 or -1.")
    return matrix > 0


def _read_frame(frame: Any) -> Tagging:
    names = list(frame.columns)
    if len({isinstance(name, str) for name in names}) > 1:
        raise ValueError(f"The names of y's columns mix text and other labels: {listing(names)}.")
    rows = [np.flatnonzero(np.asarray(column) == 1) for column in _columns(frame)]
    starts = np.cumsum([0, *map(len, rows)])
    entries = np.ones(starts[-1], dtype=bool), np.concatenate(rows), starts
    form = "sparse pandas" if hasattr(frame, "sparse") else _library(frame)
    classes = as_labels(_as_array(names))
    return Tagging(sparse.csc_array(entries, shape=frame.shape).tocsr(), classes, form)


def _read_tags(y: Any) -> Tagging:
    cells = _cells(y)
    _check_cells(cells)
    listed = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells]
    tags = np.fromiter(chain.from_iterable(listed), dtype=object)
    classes = _sorted_tags(tags)
    rows = np.repeat(np.arange(len(cells)), list(map(len, listed)))
    entries = np.ones(len(tags), dtype=bool), (rows, class_numbers(tags, classes))
    indicator = sparse.csr_array(entries, shape=(len(cells), len(classes)))
    indicator.sum_duplicates()
    return Tagging(indicator, classes, forms.of_tags(_library(y), cells[0] if cells else []))


def _cells(y: Any) -> Sequence[Any]:
    if isinstance(y, list | tuple):
        return y
    return y.to_list() if hasattr(y, "to_list") else np.asarray(y).ravel().tolist()


def _check_cells(cells: Sequence[Any]) -> None:
    for row, cell in enumerate(cells):
        if not _is_collection(cell):
            raise ValueError(
                f"y holds a list or set of tags for each row, but row {row} is {cell!r:.60}. "
                "Write a single tag as [tag], and no tags as []."
            )


def _sorted_tags(tags: Array) -> Array:
    if any(issubclass(kind, (*COLLECTIONS, dict)) for kind in set(map(type, tags))):
        raise ValueError("Each tag in y must be a single value, such as a word or an integer.")
    return read_labels(_as_array(list(set(tags)))).classes if len(tags) else np.arange(0)


def _as_array(labels: list[Any]) -> Array:
    """Numbers as numbers. Text stays in objects, as NumPy's own would pad it and trim it."""
    are_numbers = all(isinstance(label, int | float | np.number | np.bool_) for label in labels)
    return np.array(labels) if are_numbers else np.fromiter(labels, dtype=object)


def _is_collection(cell: Any) -> bool:
    return isinstance(cell, COLLECTIONS)


def _is_frame(y: Any) -> bool:
    return _library(y) in ("pandas", "polars") and hasattr(y, "columns")


def _library(y: Any) -> str:
    """Whose container y is. A subclass of a DataFrame counts as one."""
    homes = {kind.__module__.partition(".")[0] for kind in type(y).__mro__}
    return next((home for home in ("pandas", "polars", "numpy") if home in homes), "python")


def _columns(frame: Any) -> Any:
    if _library(frame) == "polars":
        return frame.iter_columns()
    return (column for _, column in frame.items())


def _is_binary(column: Any) -> bool:
    """Whether a frame's column is an indicator. One that would be but for gaps is an error."""
    values = np.asarray(column)
    distinct = set(values) if values.dtype == object else set(np.unique(values).tolist())
    present = {value for value in distinct if not is_missing(value)}
    if len(present) < len(distinct) and present <= {-1, 0, 1}:
        raise ValueError(f"The column {column.name!r} of y has a missing value. Write 0 or 1.")
    return present <= {-1, 0, 1}
