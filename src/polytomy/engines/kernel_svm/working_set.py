"""Choosing the points to work on next: the free ones and the worst violators."""

from typing import NamedTuple

import numpy as np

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
    """Choose up to `count` more from either end, among those that could soon be violators."""
    # The jitter spreads a choice among ties over all the classes.
    scrambled = np.arange(len(chosen), dtype=np.uint32) * np.uint32(2654435769)
    excess = dual.gradient - violation.level + 1e-9 * violation.gap * 2.0**-32 * scrambled
    for key, bound in ((excess, dual.upper), (-excess, dual.lower)):
        points = np.flatnonzero((key > -violation.gap / 2) & (dual.beta != bound) & ~chosen)
        if len(points) > count:
            points = points[np.argpartition(-key[points], count)[:count]]
        chosen[points] = True
    return chosen
