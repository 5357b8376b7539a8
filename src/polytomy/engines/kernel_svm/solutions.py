"""What is measured and kept of a solution: its KKT violation, intercept and rounding."""

from typing import Any, NamedTuple

import numpy as np

from polytomy._compiled import compiled
from polytomy._types import Array
from polytomy.engines.kernel_svm.smo import Dual, ranked

_EPS32 = float(np.finfo(np.float32).eps)

# What is recorded of a solution. `violation` includes rounding; `rounding` is the likely error of
# a margin computed in float32.
OUTCOME = np.dtype(
    [
        ("first", "i8"),  # its place among the support vectors of all the solutions
        ("n_support", "i8"),
        ("steps", "i8"),
        ("intercept", "f8"),
        ("violation", "f8"),
        ("rounding", "f8"),
    ]
)


class Solutions(NamedTuple):
    """Each problem's outcome, and their support vectors end to end."""

    outcomes: Array
    support: Array
    coefs: Array


@compiled
def violation_ends(dual: Dual, errors: Array, scale: float) -> tuple[float, float]:
    """The two ends of the worst KKT violation, if each gradient may be off by scale * errors.

    A gradient that is not finite makes the first end NaN.
    """
    top = bottom = ranked(-np.inf, 0, 0)
    poison = 0.0
    for t in range(len(dual.beta)):
        gradient, error = dual.gradient[t], scale * errors[t]
        rising = gradient + error if dual.beta[t] < dual.upper[t] else -np.inf
        falling = error - gradient if dual.beta[t] > dual.lower[t] else -np.inf
        top, bottom = max(top, ranked(rising, 0, 0)), max(bottom, ranked(falling, 0, 0))
        poison += 0 * (gradient + error)
    return _unranked(top) + poison, -_unranked(bottom)


@compiled
def _unranked(rank: int) -> float:
    """The float64 that has this rank, with no position in it."""
    return float(np.int64(rank if rank >= 0 else rank ^ (2**63 - 1)).view(np.float64))


@compiled
def _intercept(dual: Dual) -> float:
    """The free points' mean gradient, or else the middle of the feasible range."""
    total, n_free, highest, lowest = 0.0, 0, -np.inf, np.inf
    for t in range(len(dual.beta)):
        gradient, beta = dual.gradient[t], dual.beta[t]
        dust = 1e-13 * abs(beta)  # a rounding error away from its bound doesn't make a point free
        can_rise, can_fall = beta + dust < dual.upper[t], beta - dust > dual.lower[t]
        if can_rise and can_fall:
            total, n_free = total + gradient, n_free + 1
        elif can_rise and not gradient <= highest:
            highest = gradient
        elif can_fall and not gradient >= lowest:
            lowest = gradient
    return total / n_free if n_free else (highest + lowest) / 2


@compiled
def describe(dual: Dual, as_vector: Array, as_target: Array, outcome: Any) -> float:
    """Record a solution's size, intercept and rounding. Returns the noise of its whole sum."""
    count, size, variance, reach = 0, 0.0, 0.0, 0.0
    for t in range(len(dual.beta)):
        beta = dual.beta[t]
        if beta != 0:
            count, size = count + 1, size + beta * beta
            variance += (beta * as_vector[t]) ** 2
            reach += (beta * as_target[t]) ** 2
    outcome["n_support"], outcome["intercept"] = count, _intercept(dual)
    outcome["rounding"] = _EPS32 * np.sqrt(variance) * np.sqrt(reach / max(size, 1e-300))
    return np.sqrt(variance)
