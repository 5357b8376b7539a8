"""What makes a matrix a codebook, and how large a design may be."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.codebooks.distances import inseparable_pairs
from polytomy.codebooks.labels import require_two_classes
from polytomy.codebooks.splits import Splits


def unpack(table: Any, classes: Any) -> tuple[Any, Any, Sequence[str] | None]:
    """The entries, labels and column names of whatever holds a matrix."""
    if sparse.issparse(table):
        return table.toarray(), classes, None
    if not hasattr(table, "columns"):
        return table, classes, None
    index = getattr(table, "index", range(0))  # polars has none
    if (getattr(index, "start", None), getattr(index, "step", None)) != (0, 1):  # not the default
        if classes is not None:
            raise ValueError(
                "The DataFrame's index names the classes already, so leave out `classes`. To "
                "change their order, use Codebook(frame).reorder(classes)."
            )
        classes = index
    names = list(table.columns)
    return table, classes, names if all(isinstance(name, str) for name in names) else None


def as_matrix(matrix: Any) -> Array:
    """A user's table as a two-dimensional array of numbers."""
    try:
        array = np.asarray(matrix)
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


def check_entries(matrix: Array, classes: Array, names: Sequence[str] | None) -> None:
    wrong = (matrix != 0) & (matrix != 1) & (matrix != -1)
    if wrong.any():
        row, column = np.unravel_index(wrong.argmax(), wrong.shape)
        raise ValueError(
            f"A codebook holds only +1, -1 and 0, but class {listing(classes[[row]])} has "
            f"{matrix[row, column]} in column {_columns([column], names)}."
        )
    if matrix.size and matrix.min() == 0:
        raise ValueError(
            "The codebook has no -1, so every column is one-sided. A 0 leaves a class out; if it "
            "stands for the other side, pass 2 * matrix - 1."
        )


def check_sides(splits: Splits, names: Sequence[str] | None) -> None:
    plus, minus = splits.side_sizes
    one_sided = np.flatnonzero((plus == 0) | (minus == 0))
    if len(one_sided):
        raise ValueError(
            "Each column of a codebook needs a +1 and a -1. "
            f"One-sided columns: {_columns(one_sided, names)}."
        )


def check_separable(splits: Splits, classes: Array) -> None:
    pairs = inseparable_pairs(splits)
    if len(pairs):
        named = "; ".join(
            f"{listing(classes[[a]])} and {listing(classes[[b]])}" for a, b in pairs[:6]
        )
        raise ValueError(
            "The codebook can't tell some classes apart, as no column gives them opposite signs: "
            f"{named}{'; and more' if len(pairs) > 6 else ''}."
        )


def _columns(columns: Any, names: Sequence[str] | None) -> str:
    return listing(columns if names is None else [names[column] for column in columns])


def check_size(design: str, n_classes: int, limit: int, n_columns: int | str, instead: str) -> None:
    """Refuse a design past its limit in classes."""
    if n_classes > limit:
        size = n_columns if isinstance(n_columns, str) else f"{n_columns:,}"
        raise ValueError(
            f"The {design} design for {n_classes:,} classes would have {size} columns; it is "
            f"limited to {limit:,} classes. Use {instead} instead."
        )
