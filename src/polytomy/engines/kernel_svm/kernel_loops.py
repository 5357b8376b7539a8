"""Kernel values, and their rounding errors, from *products*.

Products are squared distances for the RBF kernel, and dot products for the others. They don't
depend on gamma, so every column and fold can share them.
"""

import numpy as np

from polytomy._compiled import compiled, fast_exp, like
from polytomy._types import Array

IDENTITY, POLY, RBF, SIGMOID = range(4)

Form = tuple[int, int, float]  # one of the four kinds, degree, coef0
Function = tuple[Form, float]  # with its gamma
AS_GIVEN: Form = IDENTITY, 1, 0.0


@compiled
def evaluate(products: Array, form: Form, gamma: float, out: Array) -> None:
    """Kernel values from products. `out` must not overlap `products`."""
    kind, degree, coef0 = form
    scale, shift, one = like(out, gamma), like(out, coef0), like(out, 1)
    if kind == RBF:
        for t in range(len(products)):
            out[t] = fast_exp(-abs(scale * products[t]))  # rounding can leave a distance below 0
    elif kind == SIGMOID:
        for t in range(len(products)):
            argument = scale * products[t] + shift
            decay = fast_exp(-abs(argument + argument))
            out[t] = np.copysign((one - decay) / (one + decay), argument)
    elif kind == IDENTITY:
        for t in range(len(products)):
            out[t] = products[t]
    else:
        for t in range(len(products)):
            out[t] = scale * products[t] + shift if degree else one
        for _ in range(degree - 1):
            for t in range(len(products)):
                out[t] *= scale * products[t] + shift


@compiled
def add_kernel(products: Array, kernel: Function, coef: float, work: Array, total: Array) -> None:
    """total += coef * kernel values; for the RBF kernel, in one pass."""
    form, gamma = kernel
    factor, scale = like(products, coef), like(products, gamma)
    if form[0] == RBF:
        for t in range(len(total)):
            total[t] += factor * fast_exp(-abs(scale * products[t]))
    elif form[0] == IDENTITY:
        for t in range(len(total)):
            total[t] += factor * products[t]
    else:
        evaluate(products, form, gamma, work)
        for t in range(len(total)):
            total[t] += factor * work[t]


@compiled
def gather(values: Array, places: Array, out: Array) -> None:
    for t in range(len(places)):
        out[t] = values[places[t]]


@compiled
def multiply(row: Array, features: Array, out: Array) -> None:
    """out = row @ features, six features at a time, as stores are the bottleneck."""
    for t in range(len(out)):
        out[t] = 0
    for k in range(0, len(features), 6):
        (a, u), (b, v) = _term(row, features, k), _term(row, features, k + 1)
        (c, w), (d, x) = _term(row, features, k + 2), _term(row, features, k + 3)
        (e, y), (f, z) = _term(row, features, k + 4), _term(row, features, k + 5)
        for t in range(len(out)):
            out[t] += a * u[t] + b * v[t] + c * w[t] + d * x[t] + e * y[t] + f * z[t]


@compiled
def _term(row: Array, features: Array, k: int) -> tuple[float, Array]:
    """One beyond the last feature counts for nothing."""
    return (row[k], features[k]) if k < len(features) else (like(row, 0), features[0])


@compiled
def noise(norm: float, form: Form, gamma: float) -> tuple[float, float]:
    """How a point of this squared norm magnifies rounding, as a support vector and as a target.

    The error of K(s, t) is about eps times the first for s, times the second for t.
    """
    kind, degree, coef0 = form
    if kind in (RBF, SIGMOID):
        return 1 + gamma * norm, 1.0
    root = np.sqrt(max(degree, 1) * (gamma * norm + abs(coef0)) ** degree)
    return root, root


@compiled
def fill_noise(norms: Array, form: Form, gamma: float, as_vector: Array, as_target: Array) -> None:
    for t in range(len(norms)):
        as_vector[t], as_target[t] = noise(norms[t], form, gamma)
