"""The compiled steps of conjugate gradients. Arrays have one row for each problem."""

from typing import NamedTuple

import numpy as np

from polytomy._compiled import compiled, like
from polytomy._types import Array


class Search(NamedTuple):
    direction: Array
    products: Array  # of the residual with the preconditioned residual
    lengths: Array  # of the last move along the direction
    step: Array  # all moves so far
    step_z: Array  # X @ step


@compiled
def dot(left: Array, right: Array) -> float:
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
def add(target: Array, scale: float, source: Array) -> None:
    factor = like(target, scale)
    for t in range(len(target)):
        target[t] += factor * source[t]


@compiled
def take_step(penalty: Array, curvatures: Array, search: Search, direction_z: Array) -> None:
    """Add the best multiple of `direction` to `step`. `direction_z` is left times curvatures."""
    direction, products, lengths, step, step_z = search
    for p in range(len(step)):
        image, curvature = direction_z[p], curvatures[p]
        bend = _weighted_dot(penalty, direction[p], direction[p])
        bend += _weighted_dot(curvature, image, image)
        lengths[p] = products[p] / bend if bend > 0 else 0.0
        add(step[p], lengths[p], direction[p])
        add(step_z[p], lengths[p], image)
        for t in range(len(image)):
            image[t] *= curvature[t]


@compiled
def update_residual(
    penalty: Array, weights: Array, move: tuple[Array, Array, Array], residual: Array, out: Array
) -> None:
    """residual -= lengths * (penalty * direction + pulled_back); out = weights @ residual^2 / 2."""
    lengths, direction, pulled_back = move
    for p in range(len(residual)):
        r, d, back, length = residual[p], direction[p], pulled_back[p], like(residual, lengths[p])
        for t in range(len(r)):
            r[t] -= length * (penalty[t] * d[t] + back[t])
        out[p] = _weighted_dot(weights, r, r) / 2


@compiled
def divide(penalty: Array, mean_squares: Array, masses: Array, vectors: Array, out: Array) -> None:
    """out = vectors / (penalty + masses * mean_squares), of which one row may serve all."""
    for p in range(len(vectors)):
        vector, result = vectors[p], out[p]
        mass, square = like(out, masses[p]), mean_squares[p if len(mean_squares) > 1 else 0]
        for t in range(len(vector)):
            result[t] = vector[t] / (penalty[t] + mass * square[t])


@compiled
def solve_factored(factors: Array, vectors: Array, out: Array) -> None:
    """Solve U' U out = vectors, for each U in `factors`. One U may serve all problems."""
    for p in range(len(vectors)):
        solve_factored_one(factors[p if len(factors) > 1 else 0], vectors[p], out[p])


@compiled
def solve_factored_one(upper: Array, vector: Array, out: Array) -> None:
    for t in range(len(out)):
        out[t] = vector[t]
    for t in range(len(out)):
        out[t] /= upper[t, t]
        add(out[t + 1 :], -np.float64(out[t]), upper[t, t + 1 :])
    for t in range(len(out) - 1, -1, -1):
        out[t] = (out[t] - dot(out[t + 1 :], upper[t, t + 1 :])) / upper[t, t]


@compiled
def next_direction(residual: Array, preconditioned: Array, search: Search) -> None:
    """Make the preconditioned residual conjugate to the last direction."""
    direction, products = search.direction, search.products
    for p in range(len(residual)):
        new, d = preconditioned[p], direction[p]
        latest = dot(residual[p], new)
        keep = like(d, latest / products[p] if products[p] > 0 else 0.0)
        products[p] = latest
        for t in range(len(d)):
            d[t] = new[t] + keep * d[t]
