"""Choosing the points to work on next: the free ones and the worst violators."""

from typing import NamedTuple

import numpy as np

from polytomy._compiled import compiled
from polytomy._types import Array
from polytomy.engines.kernel_svm.smo import Dual

_FEWEST = 384
_ACTIVE = 4  # an active set has this many times a working set's new points


class Violation(NamedTuple):
    gap: float  # between the highest gradient that can rise and the lowest that can fall
    level: float  # half way between them


def is_free(dual: Dual) -> Array:
    return (dual.lower < dual.beta) & (dual.beta < dual.upper)


@compiled
def count(dual: Dual) -> tuple[int, int]:
    """The free points, and the support vectors."""
    n_free = n_support = 0
    for t in range(len(dual.beta)):
        n_free += (dual.lower[t] < dual.beta[t]) & (dual.beta[t] < dual.upper[t])
        n_support += dual.beta[t] != 0
    return n_free, n_support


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
    n_free, n_support = count(dual)
    wanted, room = max(_FEWEST, n_free, n_support // 4), (capacity - n_free) // 2
    if room < growth * wanted // 16:
        return None
    return _with_violators(dual, violation, is_free(dual), min(growth * wanted // 2, room))


def _with_violators(dual: Dual, violation: Violation, chosen: Array, most: int) -> Array:
    """Choose up to `most` more from either end, among those that could soon be violators."""
    points, keys = np.empty(len(chosen), np.uint32), np.empty(len(chosen))
    for direction in (1.0, -1.0):
        n = _list_violators(dual, violation, direction, chosen, points, keys)
        chosen[points[np.argpartition(keys[:n], most)[:most] if n > most else slice(n)]] = True
    return chosen


@compiled
def _list_violators(
    dual: Dual, violation: Violation, direction: float, chosen: Array, points: Array, keys: Array
) -> int:
    """Those that can move that way, with keys that are lowest for the worst. Returns how many."""
    bounds, n = dual.upper if direction > 0 else dual.lower, 0
    for t in range(len(chosen)):
        # The jitter spreads a choice among ties over all the classes.
        jitter = 1e-9 * violation.gap * 2.0**-32 * (t * 2654435769 & 0xFFFFFFFF)
        points[n], keys[n] = t, direction * (violation.level - dual.gradient[t] - jitter)
        n += (keys[n] < violation.gap / 2) & (dual.beta[t] != bounds[t]) & ~chosen[t]
    return n
