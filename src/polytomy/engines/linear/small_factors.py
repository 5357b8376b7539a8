"""Compiled Cholesky factors of narrow Hessians, where calling LAPACK costs more than the work."""

import numpy as np

from polytomy._compiled import compiled, like
from polytomy._types import Array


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
def factorise(
    X: Array,
    rows: Array,
    curvatures: Array,
    floors: Array,
    stride: int,
    penalty: Array,
    eps: float,
    scaled: Array,
    factors: Array,
) -> None:
    """Factor penalty + X' diag(curvatures) X for each problem, without rows under its floor.

    Problem p has the rows X[rows[p]], or one line of `rows` serves all, and one row stands for
    `stride` of them. `factors` starts as zeros. `scaled` is scratch, features x any length.
    """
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
        _cholesky(lower, eps)
