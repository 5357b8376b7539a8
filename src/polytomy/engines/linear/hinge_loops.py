"""Dual coordinate descent for an SVM, one problem at a time (Hsieh et al. 2008).

Most rows soon settle at a bound. The caller finds all margins with one product for all problems,
and these loops visit only the rows that are free or on the wrong side.
"""

import numpy as np

from polytomy._compiled import compiled, like
from polytomy._types import Array

# A dense matrix, or else a block-diagonal one with a block for each problem: its row starts,
# columns and values. The unused form is empty.
Rows = tuple[Array, Array, Array, Array]

_TIGHTENING = 0.1  # of the largest violation, in one call
_NEAR = 0.02  # a row this close to violating is visited too
_KEPT = 0.3  # and stays while it is within this share of the largest violation
_OVERSHOOT = 1.3  # as in successive over-relaxation


@compiled
def _pull(shortfall: float, alpha: float, size: float, squared: bool) -> tuple[float, float]:
    """The dual's slope in one row, and its violation: negative where a bound holds it firmly."""
    slope = shortfall - alpha / (2 * size) if squared else shortfall
    if alpha == 0:
        return slope, slope
    return slope, -slope if alpha == size and not squared else abs(slope)


@compiled
def _shuffle(items: Array, state: int) -> int:
    for t in range(1, len(items)):
        state = (state * 1664525 + 1013904223) & 0xFFFFFFFF
        other = (state * (t + 1)) >> 32
        items[t], items[other] = items[other], items[t]
    return state


@compiled
def _sweep(
    X: Rows,
    rows: Array,
    costs: Array,
    squared: bool,
    slack: float,
    active: Array,
    slopes: Array,
    w: Array,
    offset: int,
) -> tuple[int, float]:
    """Visit the active rows, and move those to the front that a bound holds by under `slack`.

    Returns their number and the largest violation.
    """
    dense, starts, columns, values = X
    n_kept, worst, is_sparse, first = 0, 0.0, len(starts) > 0, np.uint64(offset)
    for t in active:
        row, size, sign = rows[t], abs(costs[t]), 1.0 if costs[t] > 0 else -1.0
        x = values[starts[row] : starts[row + 1]] if is_sparse else dense[row]
        features = columns[starts[row] :] if is_sparse else columns
        z, norm = like(w, 0), like(w, 1e-30)
        if is_sparse:
            for k in range(len(x)):
                z, norm = z + w[features[k] - first] * x[k], norm + x[k] * x[k]
        else:
            for k in range(len(x)):
                z, norm = z + w[k] * x[k], norm + x[k] * x[k]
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
                for k in range(len(x)):
                    w[features[k] - first] += move * x[k]
            else:
                for k in range(len(x)):
                    w[k] += move * x[k]
    return n_kept, worst


@compiled
def _survey(
    costs: Array, squared: bool, z: Array, slopes: Array, active: Array
) -> tuple[int, float]:
    """List the rows worth visiting. Returns their number and the largest violation."""
    n, worst = 0, 0.0
    for t in range(len(costs)):
        size, shortfall = abs(costs[t]), 1.0 - (z[t] if costs[t] > 0 else -z[t])
        if size == 0 or (slopes[t] == 0 and shortfall < -_NEAR):
            continue
        violation = _pull(shortfall, abs(slopes[t]), size, squared)[1]
        if violation > -_NEAR:
            active[n], n, worst = t, n + 1, max(worst, violation)
    return n, worst


@compiled
def descend(
    X: Rows,
    rows: Array,
    costs: Array,
    z: Array,
    squared: bool,
    most_visits: int,
    problems: Array,
    active: Array,
    slopes: Array,
    w: Array,
    chances: Array,
) -> None:
    """Cut the largest violation of each of `problems` to a fraction of what it is.

    Problem p has the rows X[rows[p]], or one line of `rows` serves all. `z` is their product with
    `w`, and `costs` carries y as its sign. `active` is scratch, as long as a line of `rows`.
    A problem that uses up `most_visits` loses one of its `chances`.
    """
    for p in problems:
        n, worst = _survey(costs[p], squared, z[p], slopes[p], active)
        mine, goal, visits, state = rows[p if len(rows) > 1 else 0], _TIGHTENING * worst, 0, n
        while worst > goal and visits < most_visits:
            visits, state = visits + n, _shuffle(active[:n], state)
            slack, offset = _KEPT * worst, p * w.shape[1]
            n, worst = _sweep(
                X, mine, costs[p], squared, slack, active[:n], slopes[p], w[p], offset
            )
        chances[p] -= visits >= most_visits
