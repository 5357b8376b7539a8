"""Dual coordinate descent for the hinge loss on dense rows (Hsieh et al. 2008).

Most rows soon settle at a bound. The caller finds all margins with one product for all problems,
and these loops visit only the rows that are free or on the wrong side.
"""

import numpy as np

from polytomy._compiled import compiled
from polytomy._types import Array

_TIGHTENING = 0.1  # of the largest violation, in one call


@compiled
def _violation(shortfall: float, alpha: float, size: float) -> float:
    """How far a row is from the optimality conditions; negative where a bound holds it firmly."""
    if alpha == 0:
        return shortfall
    return -shortfall if alpha == size else abs(shortfall)


@compiled
def _shuffle(items: Array, state: int) -> int:
    for t in range(1, len(items)):
        state = (state * 1664525 + 1013904223) & 0xFFFFFFFF
        other = (state * (t + 1)) >> 32
        items[t], items[other] = items[other], items[t]
    return state


@compiled
def _sweep(
    X: Array, rows: Array, costs: Array, alphas: Array, w: Array, active: Array, slack: float
) -> tuple[int, float]:
    """Visit the active rows, and move those to the front that a bound holds by under `slack`.

    Returns their number and the largest violation.
    """
    n_kept, worst = 0, 0.0
    for t in active:
        x, size, sign = X[rows[t]], abs(costs[t]), 1.0 if costs[t] > 0 else -1.0
        z, norm = 0.0, 1e-300
        for k in range(len(x)):
            z += w[k] * x[k]
            norm += x[k] * x[k]
        violation = _violation(1 - sign * z, alphas[t], size)
        if violation > -slack:
            active[n_kept], n_kept = t, n_kept + 1
        if violation > 0:
            new = min(max(alphas[t] + (1 - sign * z) / norm, 0.0), size)
            move, alphas[t], worst = sign * (new - alphas[t]), new, max(worst, violation)
            for k in range(len(x)):
                w[k] += move * x[k]
    return n_kept, worst


@compiled
def descend(
    X: Array,
    rows: Array,
    costs: Array,
    z: Array,
    accuracy: float,
    most_visits: int,
    alphas: Array,
    w: Array,
    active: Array,
    converged: Array,
) -> None:
    """Mark the problems whose duality gap is within `accuracy`, and work on the others.

    Problem p has the rows X[rows[p]], or one line of `rows` serves all. `z` is their product with
    `w`, and `costs` carries y as its sign. `active` is scratch, as long as a line of `rows`.
    """
    for p in range(len(w)):
        cost, alpha = costs[p], alphas[p]
        penalty, losses, total, worst, n = 0.0, 0.0, 0.0, 0.0, 0
        for k in range(w.shape[1]):
            penalty += w[p, k] * w[p, k] / 2
        for t in range(len(cost)):
            shortfall = 1 - (z[p, t] if cost[t] > 0 else -z[p, t])
            losses, total = losses + abs(cost[t]) * max(shortfall, 0.0), total + alpha[t]
            violation = _violation(shortfall, alpha[t], abs(cost[t]))
            if cost[t] != 0 and violation > -0.02:
                active[n], n, worst = t, n + 1, max(worst, violation)
        converged[p] = 2 * penalty + losses - total <= accuracy * (penalty + losses)
        goal, visits, state = _TIGHTENING * worst, 0, np.int64(n)
        while not converged[p] and worst > goal and visits < most_visits:
            visits, state = visits + n, _shuffle(active[:n], state)
            mine = rows[p if len(rows) > 1 else 0]
            n, worst = _sweep(X, mine, cost, alpha, w[p], active[:n], 0.3 * worst)
