"""Choosing the points of a large problem to work on next: the free ones and the worst violators.

The rows of `state` are residual, beta, lower and upper, as in `loops.smo`.
"""

import numpy as np

from polytomy._compiled import compiled
from polytomy._types import Array

_FEWEST = 192


def choose(
    state: Array, n_free: int, n_used: int, growth: float, largest: int, tol: float
) -> Array:
    """At most `largest` points, of which about `growth` for each free one come from either end."""
    n_new = int(growth * max(_FEWEST, n_free, n_used // 4))
    keeps_free = n_free <= largest * 3 // 4
    n_new = min(n_new, (largest - n_free) // 2) if keeps_free else largest // 4
    chosen = np.empty(state.shape[1], dtype=bool)
    _mark(state, keeps_free, 1e-6 * tol, np.empty(n_new), np.empty(n_new, np.int64), chosen)
    return np.flatnonzero(chosen)


@compiled
def survey(state: Array, norms: Array) -> tuple[float, float, int, int, float, float]:
    """The ends of the largest gap; how many betas are free, and non-zero; and their two sizes.

    A residual that is not finite makes the first end NaN.
    """
    top, bottom, n_free, n_used, size, weighted_size, poison = -np.inf, np.inf, 0, 0, 0.0, 0.0, 0.0
    for t in range(state.shape[1]):
        residual, beta = state[0, t], state[1, t]
        can_rise, can_fall = beta < state[3, t], beta > state[2, t]
        if can_rise and residual > top:
            top = residual
        if can_fall and residual < bottom:
            bottom = residual
        poison += 0 * residual
        if beta != 0:
            n_free, n_used = n_free + (can_rise and can_fall), n_used + 1
            size, weighted_size = size + beta * beta, weighted_size + beta * beta * norms[t]
    return top + poison, bottom, n_free, n_used, size, weighted_size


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
def _mark(
    state: Array, keeps_free: bool, jitter: float, keys: Array, points: Array, chosen: Array
) -> None:
    """The jitter spreads a choice among equal residuals, as at the start, over all the classes."""
    residual, beta = state[0], state[1]
    for t in range(len(beta)):
        chosen[t] = keeps_free & (state[2, t] < beta[t]) & (beta[t] < state[3, t])
    for direction in (1.0, -1.0):
        bound = state[3 if direction > 0 else 2]
        for k in range(len(keys)):
            keys[k], points[k] = -np.inf, -1
        for t in range(len(beta)):
            key = direction * residual[t] + jitter * 2.0**-32 * ((t * 2654435769) & 0xFFFFFFFF)
            if key > keys[0] and beta[t] != bound[t] and not chosen[t]:
                _replace_least(keys, points, key, t)
        for point in points:
            if point >= 0:
                chosen[point] = True
