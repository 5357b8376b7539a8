"""Misclassification costs."""

from collections import Counter
from typing import Any

import numpy as np

from polytomy._checks import listing
from polytomy._types import Array


def cost_matrix(costs: Any, classes: Array) -> Array:
    """The cost of each decision, true class by predicted class, in the order of `classes`.

    Parameters
    ----------
    costs : array-like or pandas DataFrame
        An array is taken in the order of `classes`. A DataFrame is aligned by label on both axes,
        and may have other classes too, as it will when a rare class misses a training split.
    classes : array of shape (classes,)

    Examples
    --------
    >>> cost_matrix([[0, 1], [5, 0]], np.array(["healthy", "ill"]))
    array([[0., 1.],
           [5., 0.]])
    """
    if hasattr(costs, "iloc") and hasattr(costs, "columns"):
        rows = _positions(costs.index, classes, "index")
        costs = costs.iloc[rows, _positions(costs.columns, classes, "columns")]
    try:
        matrix = np.array(costs, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"costs must be a matrix of numbers: {error}") from error
    if matrix.shape != (len(classes), len(classes)):
        raise ValueError(
            f"costs must have a row and a column for each of the {len(classes)} classes "
            f"({listing(classes)}), but its shape is {matrix.shape}."
        )
    if not np.isfinite(matrix).all():
        raise ValueError("costs must be finite, but it holds NaN or infinity.")
    return matrix


def _positions(labels: Any, classes: Array, axis: str) -> list[int]:
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(f"costs repeats {listing(repeated)} in its {axis}.")
    positions = {label: position for position, label in enumerate(labels)}
    if missing := [label for label in classes if label not in positions]:
        raise ValueError(f"costs lacks {listing(missing)} in its {axis}: it has {listing(labels)}.")
    return [positions[label] for label in classes]
