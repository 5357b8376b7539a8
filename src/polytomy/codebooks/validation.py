"""What makes a matrix a codebook, and how large a design may be."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from polytomy._checks import expect, listing
from polytomy._types import Array
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.codebooks.distances import inseparable_pairs
from polytomy.codebooks.labels import as_labels, require_two_classes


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


def check_sides(code: CodeMatrix, names: Sequence[str] | None) -> None:
    plus, minus = code.side_sizes
    one_sided = np.flatnonzero((plus == 0) | (minus == 0))
    if len(one_sided):
        raise ValueError(
            "Each column of a codebook needs a +1 and a -1. "
            f"One-sided columns: {_columns(one_sided, names)}."
        )


def check_separable(code: CodeMatrix, classes: Array) -> None:
    pairs = inseparable_pairs(code)
    if len(pairs):
        named = [f"{listing(classes[[a]])} and {listing(classes[[b]])}" for a, b in pairs[:6]]
        raise ValueError(
            "The codebook can't tell some classes apart, as no column gives them opposite signs: "
            f"{'; '.join(named)}{'; and more' if len(pairs) > 6 else ''}."
        )


def check_restored(code: Any, labels: Any, names: Any) -> None:
    """Check the parts of a codebook that come from a file, and so could be anything."""
    expect(isinstance(code, CodeMatrix), "codebook")
    code.validate()
    require_two_classes(code.n_classes)
    if labels is not None:
        expect(isinstance(labels, np.ndarray), "codebook classes")
        expect(as_labels(labels).shape == (code.n_classes,), "codebook classes")
    if names is not None:
        expect(isinstance(names, tuple) and len(names) == code.n_columns, "column names")
        expect(all(isinstance(name, str) for name in names), "column names")
    expect(code.n_classes <= code.listed.nnz + 1, "codebook")  # or two rows hold only defaults
    check_sides(code, names)
    check_separable(code, np.arange(code.n_classes) if labels is None else labels)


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
