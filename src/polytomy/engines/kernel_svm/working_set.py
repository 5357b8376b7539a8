"""Choosing the points to work on next: the free ones and the worst violators."""

from typing import NamedTuple

import numpy as np

from polytomy._compiled import compiled
from polytomy._types import Array
from polytomy.engines.kernel_svm.loops import Dual

_FEWEST = 384
_ACTIVE = 4  # an active set has this many times a working set's new points


class Violation(NamedTuple):
    gap: float  # between the highest gradient that can rise and the lowest that can fall
    level: float  # half way between them


def is_free(dual: Dual) -> Array:
    return (dual.lower < dual.beta) & (dual.beta < dual.upper)


def working_set(dual: Dual, violation: Violation, capacity: int) -> Array:
    """Which points to solve together. If the free ones don't fit, the worst violators of all."""
    chosen = _choose(dual, violation, capacity, growth=1)
    if chosen is None:
        chosen = _with_violators(dual, violation, np.zeros(len(dual.beta), bool), capacity // 2)
    return chosen


def active_set(dual: Dual, violation: Violation) -> Array | None:
    """The points that the next few working sets will come from, if half of all are enough."""
    return _choose(dual, violation, len(dual.beta) // 2, growth=_ACTIVE)


def _choose(dual: Dual, violation: Violation, capacity: int, growth: int) -> Array | None:
    """The free points, and about `growth` times as many others, half from either end."""
    chosen = is_free(dual)
    n_free, n_support = int(np.count_nonzero(chosen)), int(np.count_nonzero(dual.beta != 0))
    wanted, room = max(_FEWEST, n_free, n_support // 4), (capacity - n_free) // 2
    if room < growth * wanted // 16:
        return None
    return _with_violators(dual, violation, chosen, min(growth * wanted // 2, room))


def _with_violators(dual: Dual, violation: Violation, chosen: Array, count: int) -> Array:
    _mark_violators(dual, violation, np.empty(count), np.empty(count, np.int64), chosen)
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
def _mark_violators(
    dual: Dual, violation: Violation, keys: Array, points: Array, chosen: Array
) -> None:
    """Choose up to len(keys) more from either end, among those that could soon be violators."""
    gradient, beta = dual.gradient, dual.beta
    jitter = 1e-9 * violation.gap * 2.0**-32  # spreads a choice among ties over all the classes
    for direction, bound in ((1.0, dual.upper), (-1.0, dual.lower)):
        for k in range(len(keys)):
            keys[k], points[k] = direction * violation.level - violation.gap / 2, -1
        for t in range(len(beta)):
            key = direction * gradient[t] + jitter * ((t * 2654435769) & 0xFFFFFFFF)
            if key > keys[0] and beta[t] != bound[t] and not chosen[t]:
                _replace_least(keys, points, key, t)
        for point in points:
            if point >= 0:
                chosen[point] = True
