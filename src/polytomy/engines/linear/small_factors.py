"""Compiled Cholesky factors of narrow Hessians, where calling LAPACK costs more than the work."""

from typing import NamedTuple

import numpy as np

from polytomy._compiled import compiled, like
from polytomy._types import Array


class Sample(NamedTuple):
    X: Array
    rows: Array  # problem p has X[rows[p]], or one line serves all
    curvatures: Array
    floors: Array  # a row with no more curvature than its problem's floor is left out
    stride: int  # one row stands for so many


@compiled
def _dot(left: Array, right: Array) -> float:
    total = like(left, 0)
    for t in range(len(left)):
        total += left[t] * right[t]
    return total


@compiled
def _add_products(scaled: Array, n: int, lower: Array) -> None:
    """lower += scaled[:, :n] @ scaled[:, :n].T, on and below the diagonal."""
    for a in range(len(lower)):
        for b in range(a + 1):
            lower[a, b] += _dot(scaled[a, :n], scaled[b])


@compiled
def _cholesky(lower: Array, eps: float) -> None:
    """In place. It only preconditions, so a pivot that rounding has swamped can be raised."""
    for a in range(len(lower)):
        row = lower[a]
        for b in range(a):
            row[b] = (row[b] - _dot(row[:b], lower[b])) / lower[b, b]
        own = row[a] * (1 + 32 * eps) + 1e-20
        pivot = own - _dot(row[:a], row)
        if not pivot > 8 * eps * own:
            for b in range(a):
                row[b] = 0
            pivot = own
        row[a] = np.sqrt(pivot)


@compiled
def factorise(sample: Sample, penalty: Array, scaled: Array, factors: Array) -> None:
    """Factor penalty + X' diag(curvatures) X for each problem.

    `factors` starts as zeros. `scaled` is scratch, features x any length.
    """
    X, rows, curvatures, floors, stride = sample
    for p in range(len(factors)):
        lower, mine, n = factors[p], rows[p if len(rows) > 1 else 0], 0
        for t in range(0, len(mine), stride):
            if curvatures[p, t] > floors[p]:
                x, root = X[mine[t]], np.sqrt(like(X, stride) * curvatures[p, t])
                for a in range(len(x)):
                    scaled[a, n] = root * x[a]
                n += 1
            if n == scaled.shape[1] or t + stride >= len(mine):
                _add_products(scaled, n, lower)
                n = 0
        for a in range(len(lower)):
            lower[a, a] += penalty[a]
        _cholesky(lower, np.float64(np.finfo(X.dtype).eps))
