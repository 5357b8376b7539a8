"""From what a user passes as `codebook=` to a `Codebook`."""

import math
from numbers import Real
from typing import Any

import numpy as np

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.codebooks import designs
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.codebooks.codebook import Codebook
from polytomy.codebooks.labels import require_two_classes
from polytomy.codebooks.random_codes import random_code
from polytomy.codebooks.reading import read_table
from polytomy.codebooks.similarity import learned_tree

SHORT_NAMES = {"ovr": "one_vs_rest", "ovo": "one_vs_one"}
_FIXED = (*SHORT_NAMES, *SHORT_NAMES.values(), "exhaustive", "ternary_complete", "hadamard")
DESIGNS = (*_FIXED, "ordinal", "dense_random", "sparse_random", "tree")


def resolve(
    codebook: Any,
    classes: Array,
    *,
    X: Any,
    labels: Array,
    order: Any = None,
    pairwise: bool = False,
    random_state: Any = None,
) -> Codebook:
    """Turn an estimator's `codebook=` into a Codebook whose rows are exactly `classes`.

    `labels` holds the class number of each row of X, and `order` the categories of an ordered y.
    """
    g = len(classes)
    require_two_classes(g)
    if not isinstance(codebook, str):
        aligned = _given(codebook)._aligned(classes, source="y")
        return aligned if g > 2 else Codebook.from_code_matrix(designs.TWO_CLASSES, classes)
    _check_name(codebook)
    if g == 2:
        code = designs.TWO_CLASSES
    elif codebook in _FIXED:
        code = getattr(designs, SHORT_NAMES.get(codebook, codebook))(g)
    elif codebook == "ordinal":
        code = _ordinal(classes, order)
    elif codebook == "tree":
        code = learned_tree(X, labels, g, pairwise=pairwise)
    else:
        code = random_code(g, None, random_state, zeros=codebook == "sparse_random")
    return Codebook.from_code_matrix(code, classes)


def as_codebook(codebook: Any, n_columns: int, *, two_sided: bool = True) -> Codebook:
    """The Codebook for scores with `n_columns` columns. One that is given keeps its row order.

    With `two_sided=False` a matrix may have one-sided columns, which can be decoded but not fitted.

    >>> as_codebook("ovo", 6).shape
    (4, 6)
    """
    if isinstance(codebook, str):
        return _from_length(codebook, n_columns)
    given = _given(codebook, two_sided)
    if given.shape[1] != n_columns:
        raise ValueError(f"The codebook has {given.shape[1]} columns, but got {n_columns}.")
    return given


def _given(codebook: Any, two_sided: bool = True) -> Codebook:
    if codebook is None or np.isscalar(codebook) or callable(codebook):
        raise ValueError(
            "codebook must be a design's name, a Codebook, a matrix or a DataFrame, not "
            f"{codebook!r:.80}."
        )
    if isinstance(codebook, Codebook):
        return codebook
    return Codebook.from_code_matrix(*read_table(codebook, two_sided=two_sided))


def _check_name(name: str) -> None:
    if name not in DESIGNS:
        raise ValueError(f"Unknown codebook {name!r}. The designs are {listing(DESIGNS, 20)}.")


def _ordinal(classes: Array, order: Any) -> CodeMatrix:
    values = classes.tolist()
    if order is None:
        if classes.dtype.kind not in "mM" and not all(isinstance(value, Real) for value in values):
            raise ValueError(
                f"codebook='ordinal' needs the order of the classes ({listing(classes)}), and "
                "their spelling doesn't give it. Pass codebook=Codebook.ordinal([lowest, ..., "
                "highest]), or make y an ordered categorical."
            )
        return designs.ordinal(len(classes))
    present = set(values)
    in_order = [label for label in np.asarray(order).tolist() if label in present]
    return Codebook.ordinal(in_order)._aligned(classes, source="y").splits


def _from_length(name: str, n_columns: int) -> Codebook:
    _check_name(name)
    if n_columns < 1:
        raise ValueError("There must be at least one column.")
    if name == "ordinal":
        return Codebook.ordinal(n_columns + 1)
    if name in ("ovr", "one_vs_rest"):
        if n_columns == 2:  # two classes, from a tool that fits a model for each
            return Codebook([[1, -1], [-1, 1]])
        return Codebook.one_vs_rest(max(n_columns, 2))
    if name in ("ovo", "one_vs_one"):
        g = (1 + math.isqrt(1 + 8 * n_columns)) // 2
        if g * (g - 1) // 2 != n_columns:
            raise ValueError(
                f"One-vs-one can't have {n_columns} columns: {g} classes give "
                f"{g * (g - 1) // 2}, and {g + 1} give {g * (g + 1) // 2}."
            )
        return Codebook.one_vs_one(g)
    raise ValueError(
        f"The name {name!r} isn't enough here. Pass the Codebook that the models were trained with."
    )
