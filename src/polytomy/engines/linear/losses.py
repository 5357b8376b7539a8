"""The compiled losses: their values along a line, and their part of the duality gap.

Each problem minimises sum(penalty * w^2) / 2 + sum(cost * loss(y * z)), where z = X @ w. Arrays
have one row per problem, and `costs` carries y as its sign. A row's *slope* is the derivative of
its term in z. Slopes are also the dual variables: at the minimum, penalty * w + slopes @ X = 0.
"""

from typing import NamedTuple

import numpy as np

from polytomy._compiled import compiled, epsilon, fast_exp, fast_log1p, like
from polytomy._types import Array

LOGISTIC, SQUARED_HINGE, SQUARED, HINGE = range(4)

_SUMMED_ROWS = 512  # are added up in their own precision, which is faster; those sums in float64


class Loss(NamedTuple):
    kind: int
    costs: Array
    caps: Array  # for each problem, the shortfall beyond which a square goes on as a line


class Point(NamedTuple):
    w: Array
    z: Array
    slopes: Array
    curvatures: Array
    values: Array


class Line(NamedTuple):
    """Rows of one problem, whose loss is wanted at z + length * step."""

    costs: Array
    z: Array
    step: Array
    slopes: Array
    curvatures: Array
    cap: float


@compiled
def _logistic(line: Line, length: float) -> float:
    costs, z, step, slopes, curvatures, _ = line
    zero, one, reach = like(z, 0), like(z, 1), like(z, length)
    total = zero
    for t in range(len(z)):
        moved = z[t] + reach * step[t]
        cost, margin = abs(costs[t]), moved if costs[t] > zero else -moved
        odds = fast_exp(-abs(margin))
        likelier = one / (one + odds)
        slopes[t] = -costs[t] * (odds * likelier if margin > zero else likelier)
        curvatures[t] = cost * odds * likelier * likelier
        total += cost * (fast_log1p(odds) - (zero if margin > zero else margin))
    return total


@compiled
def polynomial(loss: int, line: Line, length: float) -> float:
    """The other three losses. The hinge gets only its value, as it has no curvature."""
    costs, z, step, slopes, curvatures, cap = line
    zero, one, two, reach = like(z, 0), like(z, 1), like(z, 2), like(z, length)
    least, most = like(z, -np.inf if loss == SQUARED else 0.0), like(z, cap)
    total = zero
    for t in range(len(z)):
        moved = z[t] + reach * step[t]
        shortfall = one - (moved if costs[t] > zero else -moved)
        cost = zero if shortfall <= least else costs[t]
        capped = most if shortfall > most else shortfall
        slopes[t] = -two * cost * capped
        curvatures[t] = zero if shortfall > most else two * abs(cost)
        total += abs(cost) * capped * (one if loss == HINGE else two * shortfall - capped)
    return total


@compiled
def _loss(loss: int, line: Line, length: float) -> float:
    """It fills in the line's slopes and curvatures too."""
    (costs, z, step, slopes, curvatures, cap), total = line, 0.0
    for start in range(0, len(z), _SUMMED_ROWS):
        rows = slice(start, start + _SUMMED_ROWS)
        part = Line(costs[rows], z[rows], step[rows], slopes[rows], curvatures[rows], cap)
        total += _logistic(part, length) if loss == LOGISTIC else polynomial(loss, part, length)
    return total


@compiled
def _product(weights: Array, left: Array, right: Array) -> float:
    total = 0.0
    for t in range(len(left)):
        total += weights[t] * left[t] * right[t]
    return total


@compiled
def _rate(slopes: Array, step: Array) -> float:
    total = 0.0
    for t in range(len(step)):
        total += slopes[t] * step[t]
    return total


def evaluate(loss: Loss, penalty: Array, point: Point) -> None:
    """Fill in the values, slopes and curvatures at w and z."""
    line_search(loss, penalty, point, (point.w, point.z), np.empty(0))  # one kernel less to compile


@compiled
def line_search(
    loss: Loss, penalty: Array, point: Point, along: tuple[Array, Array], out: Array
) -> None:
    """Move w and z to near the minimum `along` a step in each, never uphill, and evaluate the loss
    there. `out` gets the lengths; if it is empty, nothing moves.
    """
    (w, z, slopes, curvatures, values), (step, step_z), lengths = point, along, out
    rounding = 1 + 4 * epsilon(w)
    for p in range(len(w)):
        line = Line(loss.costs[p], z[p], step_z[p], slopes[p], curvatures[p], loss.caps[p])
        size = _product(penalty, w[p], w[p])
        if not len(lengths):
            values[p] = _loss(loss.kind, line, 0.0) + size / 2
            continue
        cross, bend = _product(penalty, w[p], step[p]), _product(penalty, step[p], step[p])
        first_rate, lengths[p] = cross + _rate(slopes[p], step_z[p]), 0
        if not -np.inf < first_rate < 0:
            continue
        low, high, length = 0.0, np.inf, 1.0
        for trial in range(61):
            length = length if trial < 60 else low
            value = _loss(loss.kind, line, length)
            value += size / 2 + length * (cross + length * bend / 2)
            rate = cross + length * bend + _rate(slopes[p], step_z[p])
            descends = rate <= 0 or value <= rounding * values[p]  # the first, by convexity
            is_close = abs(rate) < -0.05 * first_rate or high - low < 1e-3 * length
            if (descends and is_close) or trial == 60:
                break
            low, high = (length, high) if rate < 0 else (low, length)
            newton = length - rate / (bend + _product(curvatures[p], step_z[p], step_z[p]))
            if low < newton < min(high, 4 * length) and (trial < 4 or trial % 2):
                length = newton
            elif high == np.inf:
                length *= 4
            else:  # the bracket may span many powers of ten
                length = np.sqrt(low * high) if low else high / 16
        values[p], lengths[p] = value, length
        reach, moved, moved_z = like(w, length), w[p], z[p]
        for t in range(len(moved)):
            moved[t] += reach * step[p, t]
        for t in range(len(moved_z)):
            moved_z[t] += reach * step_z[p, t]


@compiled
def _curvature(costs: Array, slopes: Array, t: int) -> float:
    """Of the logistic loss, where it has a row's slope."""
    share = -slopes[t] / costs[t]
    return abs(slopes[t]) * (like(costs, 1) - share) if 0 < share < 1 else like(costs, 0)


@compiled
def _shift_intercept(costs: Array, slopes: Array) -> None:
    """Make logistic slopes add up to about 0 as a move of the intercept would, which costs the
    duality gap least.
    """
    total, mass = 0.0, 1e-300
    for t in range(len(slopes)):
        total, mass = total + slopes[t], mass + _curvature(costs, slopes, t)
    shift = like(costs, min(max(total / mass, -1.0), 1.0))
    for t in range(len(slopes)):
        slopes[t] -= shift * _curvature(costs, slopes, t)


@compiled
def make_feasible(loss: int, costs: Array, balances: bool, slopes: Array, moved: Array) -> None:
    """Bring slopes into the dual's domain. `moved` gets the sum of the squares that were cut off.

    A free intercept `balances`: it needs slopes that add up to 0, so the heavier sign is shrunk.
    """
    zero = like(costs, 0)
    least = like(costs, -1e30 if loss == SQUARED else 0.0)
    most = like(costs, 1.0 if loss in (LOGISTIC, HINGE) else 1e30)
    for p in range(len(slopes)):
        cost, slope = costs[p], slopes[p]
        rising, falling, squares = 0.0, 0.0, 0.0
        if balances and loss == LOGISTIC:
            _shift_intercept(cost, slope)
        for t in range(len(slope)):
            size, alpha = abs(cost[t]), -slope[t] if cost[t] > zero else slope[t]
            kept = alpha if alpha > least * size else least * size
            kept = kept if kept < most * size else most * size
            squares += (alpha - kept) * (alpha - kept)
            slope[t] = -kept if cost[t] > zero else kept
            rising += slope[t] if slope[t] > zero else zero
            falling -= slope[t] if slope[t] < zero else zero
        moved[p] = squares
        if balances and rising != falling:
            lighter = min(rising, falling)
            up = like(costs, lighter / rising if rising > lighter else 1.0)
            down = like(costs, lighter / falling if falling > lighter else 1.0)
            for t in range(len(slope)):
                slope[t] *= up if slope[t] > zero else down


@compiled
def _logistic_gap(costs: Array, z: Array, slopes: Array) -> float:
    """Each row's term is a Kullback-Leibler divergence, which is at most the chi-squared one and
    at most the cross-entropy. Neither needs a logarithm.
    """
    zero, one = like(z, 0), like(z, 1)
    total = 0.0
    for t in range(len(z)):
        cost, margin = abs(costs[t]), z[t] if costs[t] > zero else -z[t]
        odds = fast_exp(-abs(margin))
        dual = abs(slopes[t]) if margin > zero else cost - abs(slopes[t])  # of the rarer side
        excess, entropy = dual * (one + odds) - cost * odds, dual * abs(margin) + cost * odds
        chi_squared = excess * (excess / (cost * odds))
        total += chi_squared if chi_squared < entropy else entropy  # and so if it is 0 / 0
    return total


@compiled
def polynomial_gap(loss: int, costs: Array, z: Array, slopes: Array) -> float:
    zero, one, two = like(z, 0), like(z, 1), like(z, 2)
    least = like(z, -np.inf if loss == SQUARED else 0.0)
    total = 0.0
    for t in range(len(z)):
        cost, shortfall = abs(costs[t]), one - (z[t] if costs[t] > zero else -z[t])
        alpha = -slopes[t] if costs[t] > zero else slopes[t]
        hinge = least if shortfall < least else shortfall
        excess = cost * hinge - alpha / two
        term = (cost - alpha) * hinge if loss == HINGE else excess * (excess / cost)
        total += term + alpha * (hinge - shortfall) if cost > zero else zero
    return total


@compiled
def loss_gaps(loss: int, costs: Array, z: Array, slopes: Array, gaps: Array) -> None:
    """The rows' part of the duality gap: how far feasible slopes are from the loss's own at z.

    It is a sum of Fenchel-Young terms, none of them negative, so nothing cancels.
    """
    for p in range(len(z)):
        if loss == LOGISTIC:
            gaps[p] = _logistic_gap(costs[p], z[p], slopes[p])
        else:
            gaps[p] = polynomial_gap(loss, costs[p], z[p], slopes[p])
