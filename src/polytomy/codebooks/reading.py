"""From a user's table to the checked parts of a codebook."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._types import Array
from polytomy.codebooks import naming, validation
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.codebooks.labels import as_labels, require_two_classes


def read_table(
    table: Any,
    classes: Any = None,
    names: Sequence[str] | None = None,
    *,
    two_sided: bool = True,
    separable: bool = True,
) -> tuple[CodeMatrix, Array | None, tuple[str, ...] | None]:
    """The code matrix of an array or DataFrame, and the labels and column names of the user.

    Columns that are only decoded needn't be `two_sided`, and those that join a codebook needn't
    make the classes `separable` by themselves.
    """
    if hasattr(table, "columns"):
        classes, names = _frame_classes(table, classes), _frame_names(table)
    matrix = _as_matrix(table)
    labels = None if classes is None else as_labels(classes)
    if labels is not None and len(labels) != len(matrix):
        raise ValueError(f"The codebook has {len(matrix)} rows but {len(labels)} classes.")
    classes = np.arange(len(matrix)) if labels is None else labels
    validation.check_entries(matrix, classes, names)
    code = CodeMatrix.from_dense(matrix)
    if two_sided:
        validation.check_sides(code, names)
    if separable:
        validation.check_separable(code, classes)
    return code, labels, naming.own_names(names, code, classes)


def _frame_classes(frame: Any, classes: Any) -> Any:
    index = getattr(frame, "index", range(0))  # polars has none
    if (getattr(index, "start", None), getattr(index, "step", None)) == (0, 1):  # the default
        return classes
    if classes is not None:
        raise ValueError(
            "The DataFrame's index names the classes already, so leave out `classes`. To "
            "change their order, use Codebook(frame).reorder(classes)."
        )
    return index


def _frame_names(frame: Any) -> list[str] | None:
    names = list(frame.columns)
    return names if all(isinstance(name, str) for name in names) else None


def _as_matrix(matrix: Any) -> Array:
    """A user's table as a two-dimensional array of numbers."""
    try:
        array = matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)
        array = array if array.dtype.kind in "iuf" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "A codebook must be a table of +1, -1 and 0 with one row per class (in a DataFrame, "
            "the classes go in the index). A list of classes goes through Codebook.ordinal or "
            f"Codebook.tree. Reading it as numbers failed: {error}"
        ) from error
    if array.ndim != 2:
        raise ValueError(
            f"A codebook must have one row per class and one column per binary problem, but its "
            f"shape is {array.shape}."
        )
    require_two_classes(len(array))
    return array
