"""Choosing the points to work on next: the free ones and the worst violators."""

import numpy as np

from polytomy._compiled import compiled
from polytomy._types import Array
from polytomy.engines.kernel_svm.loops import Dual

_FEWEST = 192
_GROWTH = 0.5


def choose(dual: Dual, capacity: int, tol: float) -> Array:
    """Which points to work on: at most `capacity`, or else at most half of all."""
    chosen = (dual.lower < dual.beta) & (dual.beta < dual.upper)
    n_free, n_support = int(np.count_nonzero(chosen)), int(np.count_nonzero(dual.beta != 0))
    n_new = int(_GROWTH * max(_FEWEST, n_free, n_support // 4))  # from either end
    room = max(capacity, len(chosen) // 2) - n_free
    if room < n_new // 2:
        chosen[:], n_new, room = False, capacity, capacity
    n_new = min(n_new, room // 2)
    _mark_violators(dual, 1e-6 * tol, np.empty(n_new), np.empty(n_new, np.int64), chosen)
    return chosen


@compiled
def _replace_least(keys: Array, points: Array, key: float, point: int) -> None:
    """Put a point in place of the root of a heap that has its least key there."""
    place = 0
    while 2 * place + 1 < len(keys):
        left, right = 2 * place + 1, min(2 * place + 2, len(keys) - 1)
        child = left + (keys[right] < keys[left])
        if keys[child] >= key:
            break
        keys[place], points[place], place = keys[child], points[child], child
    keys[place], points[place] = key, point


@compiled
def _mark_violators(dual: Dual, jitter: float, keys: Array, points: Array, chosen: Array) -> None:
    """The jitter spreads a choice among equal gradients, as at the start, over all the classes."""
    gradient, beta = dual.gradient, dual.beta
    for direction, bound in ((1.0, dual.upper), (-1.0, dual.lower)):
        for k in range(len(keys)):
            keys[k], points[k] = -np.inf, -1
        for t in range(len(beta)):
            key = direction * gradient[t] + jitter * 2.0**-32 * ((t * 2654435769) & 0xFFFFFFFF)
            if key > keys[0] and beta[t] != bound[t] and not chosen[t]:
                _replace_least(keys, points, key, t)
        for point in points:
            if point >= 0:
                chosen[point] = True
