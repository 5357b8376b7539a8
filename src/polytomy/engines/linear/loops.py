"""The compiled steps of Newton's method and conjugate gradients, for many problems at once.

Each problem minimises sum(penalty * w^2) / 2 + sum(cost * loss(1 - y * z)), where z = X @ w.
Arrays have one row per problem, and `costs` carries y as its sign.
"""

import numpy as np

from polytomy._compiled import compiled, fast_exp, like
from polytomy._types import Array

LOGISTIC, SQUARED_HINGE, SQUARED, SMOOTHED_HINGE = range(4)


@compiled
def _logistic(costs: Array, z: Array, slopes: Array, curvatures: Array) -> float:
    zero, one, two = like(z, 0), like(z, 1), like(z, 2)
    total = zero
    for t in range(len(z)):
        cost, margin = abs(costs[t]), z[t] if costs[t] > zero else -z[t]
        odds = fast_exp(-abs(margin))
        likelier = one / (one + odds)
        slopes[t] = -costs[t] * (odds * likelier if margin > zero else likelier)
        curvatures[t] = cost * odds * likelier * likelier
        # log(1 + odds) by its atanh series. The value only scales the stopping rule.
        s = odds / (two + odds)
        log1p = s * (two + s * s * (like(z, 2 / 3) + s * s * like(z, 0.43)))
        total += cost * (log1p if margin > zero else log1p - margin)
    return total


@compiled
def _quadratic(costs: Array, z: Array, floor: float, slopes: Array, curvatures: Array) -> float:
    """The square of 1 - y z where that is above `floor`, which is 0 or minus infinity."""
    zero, one, two, least = like(z, 0), like(z, 1), like(z, 2), like(z, floor)
    total = zero
    for t in range(len(z)):
        shortfall = one - (z[t] if costs[t] > zero else -z[t])
        cost = costs[t] if shortfall > least else zero
        slopes[t] = -two * cost * shortfall
        curvatures[t] = two * abs(cost)
        total += abs(cost) * shortfall * shortfall
    return total


@compiled
def _smoothed_hinge(
    costs: Array, z: Array, anchors: Array, sharpness: float, slopes: Array, curvatures: Array
) -> float:
    """The largest a * (1 - y z) - (a - anchor)^2 / (2 * sharpness) over a in [0, 1]."""
    zero, one = like(z, 0), like(z, 1)
    sigma, softness = like(z, sharpness), like(z, 0.5 / sharpness)
    total = zero
    for t in range(len(z)):
        shortfall = one - (z[t] if costs[t] > zero else -z[t])
        free = anchors[t] + sigma * shortfall
        a = (free if free < one else one) if free > zero else zero
        slopes[t] = -costs[t] * a
        curvatures[t] = abs(costs[t]) * sigma if a == free else zero
        total += abs(costs[t]) * (a * shortfall - softness * (a - anchors[t]) * (a - anchors[t]))
    return total


@compiled
def _dot(left: Array, right: Array) -> float:
    total = like(left, 0)
    for t in range(len(left)):
        total += left[t] * right[t]
    return np.float64(total)


@compiled
def _weighted_dot(weights: Array, left: Array, right: Array) -> float:
    total = like(left, 0)
    for t in range(len(left)):
        total += weights[t] * left[t] * right[t]
    return np.float64(total)


@compiled
def _add(target: Array, scale: float, source: Array) -> None:
    factor = like(target, scale)
    for t in range(len(target)):
        target[t] += factor * source[t]


@compiled
def line_search(
    loss: int,
    costs: Array,
    anchors: Array,
    sharpness: float,
    penalty: Array,
    w: Array,
    z: Array,
    step: Array,
    step_z: Array,
    gains: Array,
    slopes: Array,
    curvatures: Array,
    values: Array,
) -> None:
    """Move w and z to near the minimum along `step`, and evaluate the loss there.

    `gains` is half of the descent rate at the start. Where it is 0, this only evaluates.
    """
    for p in range(len(w)):
        along = _weighted_dot(penalty, w[p], step[p])
        bend = _weighted_dot(penalty, step[p], step[p])
        low, high, reached, length = 0.0, np.inf, 0.0, 1.0 if gains[p] > 0 else 0.0
        total = 0.0
        for _ in range(30):
            _add(z[p], length - reached, step_z[p])
            reached = length
            if loss == LOGISTIC:
                total = _logistic(costs[p], z[p], slopes[p], curvatures[p])
            elif loss == SMOOTHED_HINGE:
                total = _smoothed_hinge(
                    costs[p], z[p], anchors[p], sharpness, slopes[p], curvatures[p]
                )
            else:
                floor = 0.0 if loss == SQUARED_HINGE else -np.inf
                total = _quadratic(costs[p], z[p], floor, slopes[p], curvatures[p])
            rate = along + length * bend + _dot(slopes[p], step_z[p])
            if not (length > 0 and abs(rate) > 0.1 * gains[p] and high - low > 1e-3 * length):
                break
            low, high = (length, high) if rate < 0 else (low, length)
            length -= rate / (bend + _weighted_dot(curvatures[p], step_z[p], step_z[p]))
            if not low < length < min(high, 4 * reached):
                length = (low + high) / 2 if high < np.inf else 4 * reached
        _add(w[p], reached, step[p])
        values[p] = total + _weighted_dot(penalty, w[p], w[p]) / 2


@compiled
def take_step(
    penalty: Array,
    curvatures: Array,
    direction: Array,
    direction_z: Array,
    progress: Array,
    step: Array,
    step_z: Array,
    lengths: Array,
) -> None:
    """Add the best multiple of `direction` to `step`. `direction_z` is left times curvatures."""
    for p in range(len(step)):
        image, curvature = direction_z[p], curvatures[p]
        bend = _weighted_dot(penalty, direction[p], direction[p])
        bend += _weighted_dot(curvature, image, image)
        lengths[p] = progress[p] / bend if bend > 0 else 0.0
        _add(step[p], lengths[p], direction[p])
        _add(step_z[p], lengths[p], image)
        for t in range(len(image)):
            image[t] *= curvature[t]


@compiled
def update_residual(
    penalty: Array,
    slack: Array,
    direction: Array,
    pulled_back: Array,
    lengths: Array,
    residual: Array,
    bounds: Array,
) -> None:
    """residual -= lengths * (penalty * direction + pulled_back); `bounds` is |residual|^2 / 2."""
    for p in range(len(residual)):
        r, d, back, length = residual[p], direction[p], pulled_back[p], like(residual, lengths[p])
        for t in range(len(r)):
            r[t] -= length * (penalty[t] * d[t] + back[t])
        bounds[p] = _weighted_dot(slack, r, r) / 2


@compiled
def divide(penalty: Array, spreads: Array, masses: Array, vectors: Array, out: Array) -> None:
    """out = vectors / (penalty + masses * spreads). One row of spreads may serve all problems."""
    for p in range(len(vectors)):
        vector, result = vectors[p], out[p]
        mass, spread = like(out, masses[p]), spreads[p if len(spreads) > 1 else 0]
        for t in range(len(vector)):
            result[t] = vector[t] / (penalty[t] + mass * spread[t])


@compiled
def solve_factored(factors: Array, vectors: Array, out: Array) -> None:
    """Solve L L' out = vectors, for each L in `factors`. One L may serve all problems."""
    for p in range(len(vectors)):
        lower, x = factors[p if len(factors) > 1 else 0], out[p]
        for t in range(len(x)):
            x[t] = (vectors[p, t] - _dot(lower[t, :t], x)) / lower[t, t]
        for t in range(len(x) - 1, -1, -1):
            x[t] /= lower[t, t]
            _add(x[:t], -np.float64(x[t]), lower[t, :t])


@compiled
def next_direction(
    residual: Array, preconditioned: Array, direction: Array, progress: Array
) -> None:
    """Make the preconditioned residual conjugate to `direction`. `progress` is their product."""
    for p in range(len(residual)):
        new, d = preconditioned[p], direction[p]
        latest = _dot(residual[p], new)
        keep = like(d, latest / progress[p] if progress[p] > 0 else 0.0)
        progress[p] = latest
        for t in range(len(d)):
            d[t] = new[t] + keep * d[t]
