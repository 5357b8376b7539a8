"""Dual coordinate descent for an SVM, one problem at a time (Hsieh et al. 2008).

Most rows soon settle at a bound. The caller finds all margins with one product for all problems,
and these loops visit only the rows that are free or on the wrong side.
"""

from typing import NamedTuple

import numpy as np

from polytomy._compiled import compiled, like
from polytomy._types import Array
from polytomy.engines.sparse_product import Compressed

_TIGHTENING = 0.1  # of the largest violation, in one call
_NEAR = 0.02  # a row this close to violating is visited too
_KEPT = 0.3  # and stays while it is within this share of the largest violation
_OVERSHOOT = 1.3  # as in successive over-relaxation


class Rows(NamedTuple):
    """X is dense or sparse, and the unused form is empty. Where sparse problems have rows of their
    own, X is block-diagonal.
    """

    rows: Array  # problem p has X[rows[p]], or one line serves all
    dense: Array
    blocks: Compressed


class State(NamedTuple):
    """Arrays have one row for each problem."""

    costs: Array  # with y as their sign
    z: Array  # X @ w, as it was before the call
    slopes: Array
    w: Array
    chances: Array  # how many more times the problem may use up its visits
    squared: bool


@compiled
def _pull(shortfall: float, alpha: float, size: float, squared: bool) -> tuple[float, float]:
    """The dual's slope in one row, and its violation: negative where a bound holds it firmly."""
    slope = shortfall - alpha / (2 * size) if squared else shortfall
    if alpha == 0:
        return slope, slope
    return slope, -slope if alpha == size and not squared else abs(slope)


@compiled
def shuffle(items: Array, state: int) -> int:
    for t in range(1, len(items)):
        state = (state * 1664525 + 1013904223) & 0xFFFFFFFF
        other = (state * (t + 1)) >> 32
        items[t], items[other] = items[other], items[t]
    return state


@compiled
def _sweep(X: Rows, state: State, p: int, slack: float, active: Array) -> tuple[int, float]:
    """Visit the active rows, and move those to the front that a bound holds by under `slack`.

    Returns their number and the largest violation.
    """
    line = p if len(X.rows) > 1 else 0
    dense, (starts, columns, values), rows = X.dense, X.blocks, X.rows[line]
    costs, slopes, w, squared = state.costs[p], state.slopes[p], state.w[p], state.squared
    n_kept, worst, is_sparse, first = 0, 0.0, len(starts) > 0, np.uint64(line * len(w))
    for t in active:
        row, size, sign = rows[t], abs(costs[t]), 1.0 if costs[t] > 0 else -1.0
        z, norm = like(w, 0), like(w, 1e-30)
        if is_sparse:
            for k in range(starts[row], starts[row + 1]):
                z, norm = z + w[columns[k] - first] * values[k], norm + values[k] * values[k]
        else:
            for k in range(len(w)):
                z, norm = z + w[k] * dense[row, k], norm + dense[row, k] * dense[row, k]
        old = abs(slopes[t])
        pull, violation = _pull(1 - sign * z, old, size, squared)
        if violation > -slack:
            active[n_kept], n_kept = t, n_kept + 1
        if violation > 0:
            curvature = norm + (0.5 / size if squared else 0.0)
            upper = np.inf if squared else size
            slopes[t] = -sign * min(max(old + _OVERSHOOT * pull / curvature, 0.0), upper)
            move, worst = like(w, sign * (abs(slopes[t]) - old)), max(worst, violation)
            if is_sparse:
                for k in range(starts[row], starts[row + 1]):
                    w[columns[k] - first] += move * values[k]
            else:
                for k in range(len(w)):
                    w[k] += move * dense[row, k]
    return n_kept, worst


@compiled
def _survey(state: State, p: int, active: Array) -> tuple[int, float]:
    """List the rows worth visiting. Returns their number and the largest violation."""
    costs, z, slopes, n, worst = state.costs[p], state.z[p], state.slopes[p], 0, 0.0
    for t in range(len(costs)):
        size, shortfall = abs(costs[t]), 1.0 - (z[t] if costs[t] > 0 else -z[t])
        if size == 0 or (slopes[t] == 0 and shortfall < -_NEAR):
            continue
        violation = _pull(shortfall, abs(slopes[t]), size, state.squared)[1]
        if violation > -_NEAR:
            active[n], n, worst = t, n + 1, max(worst, violation)
    return n, worst


@compiled
def descend(X: Rows, state: State, problems: Array, most_visits: int, active: Array) -> None:
    """Cut the largest violation of each of `problems` to a fraction of what it is.

    `active` is scratch, with a place for each of a problem's rows.
    """
    for p in problems:
        n, worst = _survey(state, p, active)
        goal, visits, seed = _TIGHTENING * worst, 0, n
        while worst > goal and visits < most_visits:
            visits, seed = visits + n, shuffle(active[:n], seed)
            n, worst = _sweep(X, state, p, _KEPT * worst, active[:n])
        state.chances[p] -= visits >= most_visits
