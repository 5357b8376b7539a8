"""The forms that a multilabel y comes in, and giving predictions back in the same one."""

from importlib import import_module
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._extras import require
from polytomy._types import Array

MATRICES = "dense", "sparse"
_FRAMES = "pandas", "sparse pandas", "polars"
_HOLDERS = "python", "numpy", "pandas", "polars"  # a list, an array of objects, or a Series
_CELLS: dict[str, Any] = {"lists": list, "sets": set, "frozensets": frozenset, "tuples": tuple}
_TAGS = {f"{cells} in {holder}": (cells, holder) for cells in _CELLS for holder in _HOLDERS}
FORMS = (*MATRICES, *_FRAMES, *_TAGS)


def is_tags(form: str) -> bool:
    return form in _TAGS


def of_tags(holder: str, cell: Any) -> str:
    """The form of tags that are held like this one row's."""
    cells = next((name for name, kind in _CELLS.items() if isinstance(cell, kind)), "lists")
    return f"{cells} in {holder}"


def write(indicator: sparse.csr_array, classes: Array, form: str, X: Any = None) -> Any:
    """A rows x classes indicator in one of the `FORMS`. A pandas result has X's index.

    >>> write(sparse.csr_array([[1, 1], [0, 0]]), np.array(["a", "b"]), "lists in python")
    [['a', 'b'], []]
    """
    index = X.index if hasattr(X, "iloc") else None
    if is_tags(form):
        cells, holder = _TAGS[form]
        return _hold(_tags_by_row(indicator, classes, _CELLS[cells]), holder, index)
    matrix = sparse.csr_matrix(indicator, dtype=int)
    if form in MATRICES:
        return matrix if form == "sparse" else matrix.toarray()
    if form == "polars":
        return _library("polars").DataFrame(matrix.toarray(), classes.tolist(), orient="row")
    frame = _library("pandas").DataFrame
    if form == "sparse pandas":
        return frame.sparse.from_spmatrix(matrix, index, classes.tolist())
    return frame(matrix.toarray(), index, classes.tolist(), copy=False)


def _tags_by_row(indicator: sparse.csr_array, classes: Array, kind: Any) -> list[Any]:
    tags = classes[indicator.sorted_indices().indices].tolist()
    return [kind(tags[start:stop]) for start, stop in pairwise(indicator.indptr.tolist())]


def _hold(rows: list[Any], holder: str, index: Any) -> Any:
    if holder == "python":
        return rows
    if holder == "polars":
        return _library("polars").Series(rows)
    objects = np.fromiter(rows, dtype=object)
    return objects if holder == "numpy" else _library("pandas").Series(objects, index)


def _library(name: str) -> Any:
    if name == "polars":  # no extra brings it
        return import_module(name)
    return require(name, extra="tables", purpose="A model whose y was a pandas object")
