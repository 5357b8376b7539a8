"""Dual coordinate descent for an SVM on dense rows (Hsieh et al. 2008).

Most rows soon settle at a bound. The caller finds all margins with one product for all problems,
and these loops visit only the rows that are free or on the wrong side.
"""

import numpy as np

from polytomy._compiled import compiled, like
from polytomy._types import Array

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
    X: Array,
    rows: Array,
    costs: Array,
    squared: bool,
    slack: float,
    active: Array,
    alphas: Array,
    w: Array,
) -> tuple[int, float]:
    """Visit the active rows, and move those to the front that a bound holds by under `slack`.

    Returns their number and the largest violation.
    """
    n_kept, worst = 0, 0.0
    for t in active:
        x, size, sign = X[rows[t]], abs(costs[t]), 1.0 if costs[t] > 0 else -1.0
        z, norm = like(w, 0), like(w, 1e-30)
        for k in range(len(x)):
            z += w[k] * x[k]
            norm += x[k] * x[k]
        old = alphas[t]
        slope, violation = _pull(1 - sign * z, old, size, squared)
        if violation > -slack:
            active[n_kept], n_kept = t, n_kept + 1
        if violation > 0:
            curvature = norm + (0.5 / size if squared else 0.0)
            upper = np.inf if squared else size
            alphas[t] = min(max(old + _OVERSHOOT * slope / curvature, 0.0), upper)
            move, worst = like(w, sign * (alphas[t] - old)), max(worst, violation)
            for k in range(len(x)):
                w[k] += move * x[k]
    return n_kept, worst


@compiled
def _survey(
    costs: Array, squared: bool, z: Array, alphas: Array, active: Array
) -> tuple[int, float, float, float]:
    """List the rows worth visiting. Returns their number, the largest violation, and the primal's
    and the dual's objective without the penalty.
    """
    n, worst, primal, dual = 0, 0.0, 0.0, 0.0
    for t in range(len(costs)):
        size, alpha, shortfall = abs(costs[t]), alphas[t], 1.0 - (z[t] if costs[t] > 0 else -z[t])
        if size == 0 or (alpha == 0 and shortfall < -_NEAR):
            continue
        hinge = max(shortfall, 0.0)
        primal += size * (hinge * hinge if squared else hinge)
        dual += alpha - alpha * alpha / (4 * size) if squared else alpha
        violation = _pull(shortfall, alpha, size, squared)[1]
        if violation > -_NEAR:
            active[n], n, worst = t, n + 1, max(worst, violation)
    return n, worst, primal, dual


@compiled
def descend(
    X: Array,
    rows: Array,
    costs: Array,
    z: Array,
    squared: bool,
    accuracy: float,
    most_visits: int,
    active: Array,
    alphas: Array,
    w: Array,
    converged: Array,
    chances: Array,
) -> None:
    """Mark the problems whose duality gap is within `accuracy`, and work on the others.

    Problem p has the rows X[rows[p]], or one line of `rows` serves all. `z` is their product with
    `w`, and `costs` carries y as its sign. `active` is scratch, as long as a line of `rows`.
    A problem that uses up `most_visits` loses one of its `chances`, and with none it is left alone.
    """
    for p in range(len(w)):
        if converged[p] or chances[p] == 0:
            continue
        n, worst, primal, dual = _survey(costs[p], squared, z[p], alphas[p], active)
        penalty = 0.0
        for k in range(w.shape[1]):
            penalty += w[p, k] * w[p, k] / 2
        converged[p] = (primal + penalty) - (dual - penalty) <= accuracy * (primal + penalty)
        mine, goal, visits, state = rows[p if len(rows) > 1 else 0], _TIGHTENING * worst, 0, n
        while not converged[p] and worst > goal and visits < most_visits:
            visits, state = visits + n, _shuffle(active[:n], state)
            slack = _KEPT * worst
            n, worst = _sweep(X, mine, costs[p], squared, slack, active[:n], alphas[p], w[p])
        chances[p] -= visits >= most_visits
