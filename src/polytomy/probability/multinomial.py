"""The second stage: a multinomial logistic regression, shrunk toward a change of temperature.

    logits = sum of temperatures[k] * estimates[k]
             + own_slopes * estimates[0] + mixing @ (basis @ inputs) + intercepts

The (inverse) temperatures are fitted here, and the second line in `corrections`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import Bounds, minimize

from polytomy._checks import expect_array
from polytomy._types import Array
from polytomy.probability.arrays import log_normalize
from polytomy.probability.shrinkage import excess_weight

_IMAGINARY_ROWS = 0.3  # spread over the classes, so that flawless rows don't lead to certainty
TEMPERATURE_PRECISION = 5.0
LEAST_TEMPERATURE = 0.05  # as a share of its starting value; the order is never reversed


@dataclass(frozen=True, eq=False)
class Multinomial:
    """The fitted regression. `basis` (components, inputs) may have no components."""

    temperatures: Array
    intercepts: Array
    own_slopes: Array
    mixing: Array
    basis: Array

    @classmethod
    def plain(cls, temperatures: Array, n_classes: int, n_inputs: int) -> Self:
        zeros = np.zeros(n_classes)
        return cls(temperatures, zeros, zeros, np.zeros((n_classes, 0)), np.zeros((0, n_inputs)))

    def log_proba(self, estimates: Array, inputs: Array) -> Array:
        """(classes, rows) from estimates (estimates, classes, rows) and inputs (inputs, rows)."""
        logits = np.tensordot(self.temperatures, estimates, 1) + self.mixing @ (self.basis @ inputs)
        logits += self.own_slopes[:, None] * estimates[0]
        return log_normalize(logits + self.intercepts[:, None])

    def validate(self, n_estimates: int, n_classes: int, n_inputs: int) -> None:
        expect_array(self.temperatures, "second stage", (n_estimates,), "f")
        expect_array(self.intercepts, "second stage", (n_classes,), "f")
        expect_array(self.own_slopes, "second stage", (n_classes,), "f")
        expect_array(self.basis, "second stage", (None, n_inputs), "f")
        expect_array(self.mixing, "second stage", (n_classes, len(self.basis)), "f")


@dataclass(frozen=True)
class Sample:
    """Held-out rows, with estimates and inputs as `Multinomial.log_proba` takes them."""

    estimates: Array
    inputs: Array
    labels: Array
    weights: Array
    repeats: Array  # how many folds held the row out

    @cached_property
    def imaginary(self) -> Array:
        """Each class's share of imaginary rows, which look like any row of the sample."""
        weights, n_classes = self.weights, self.estimates.shape[1]
        totals = np.bincount(self.labels, weights, n_classes)
        squares = np.bincount(self.labels, weights**2 * self.repeats, n_classes)
        rows = _IMAGINARY_ROWS / n_classes + excess_weight(totals, squares)
        return rows / (totals.sum() + rows.sum())

    def loss(self, logits: Array) -> tuple[float, Array]:
        """The summed log loss, and its gradient in the logits, which are overwritten."""
        truth = self.labels, np.arange(len(self.labels))
        logits -= logits.max(axis=0)
        real = 1 - self.imaginary.sum()
        right = real * logits[truth] + self.imaginary @ logits
        errors = np.exp(logits, out=logits)
        totals = errors.sum(axis=0)
        errors *= self.weights / totals
        errors[truth] -= real * self.weights
        errors -= self.imaginary[:, None] * self.weights
        return float(self.weights @ (np.log(totals) - right)), errors


def fit_temperatures(start: Multinomial, sample: Sample) -> Multinomial:
    """Fit the temperatures alone, with a weak pull toward those of `start`."""

    def loss(temperatures: Array) -> tuple[float, Array]:
        value, errors = sample.loss(np.tensordot(temperatures, sample.estimates, 1))
        return value, np.tensordot(sample.estimates, errors, 2)

    centre = start.temperatures
    curvature = temperature_hessian(centre, sample).diagonal()
    lower = LEAST_TEMPERATURE * centre
    temperatures = ridge(loss, centre, TEMPERATURE_PRECISION, curvature, lower)
    return replace(start, temperatures=temperatures)


def fit_blend(start: Multinomial, sample: Sample) -> Multinomial:
    """The first estimate's temperature, and the second's if it earns its place."""
    both = fit_temperatures(start, sample)
    if not both.temperatures[1:].any():
        return both
    narrow = replace(sample, estimates=sample.estimates[:1])
    first = fit_temperatures(replace(start, temperatures=start.temperatures[:1]), narrow)
    if any(
        left_out_scores(both.temperatures, sample) < left_out_scores(first.temperatures, narrow)
    ):
        return both
    return replace(start, temperatures=np.append(first.temperatures, 0))


def temperature_hessian(temperatures: Array, sample: Sample) -> Array:
    p = np.exp(log_normalize(np.tensordot(temperatures, sample.estimates, 1)))
    centred = sample.estimates - (p * sample.estimates).sum(axis=1, keepdims=True)
    flat = centred.reshape(len(centred), -1)
    return (flat * (p * sample.weights).ravel()) @ flat.T


def left_out_scores(temperatures: Array, sample: Sample) -> Array:
    """Log loss and Brier score if each row had temperatures fitted to the others, by a Newton step.

    A gain in either will do: one surprising row can decide the first, and the second is blind to
    small probabilities.
    """
    _, errors = sample.loss(np.tensordot(temperatures, sample.estimates, 1))
    gradients = np.einsum("vcr,cr->vr", sample.estimates, errors) * sample.repeats
    hessian = temperature_hessian(temperatures, sample)
    hessian += TEMPERATURE_PRECISION * np.eye(len(hessian))
    without = temperatures[:, None] + np.linalg.solve(hessian, gradients)
    logits = np.einsum("vr,vcr->cr", without, sample.estimates)
    misses = np.exp(log_normalize(logits.copy()))
    misses[sample.labels, np.arange(len(sample.labels))] -= 1
    return np.array([sample.loss(logits)[0], (misses**2).sum(axis=0) @ sample.weights])


def ridge(
    loss: Callable[[Array], tuple[float, Array]],
    centre: Array,
    precision: Array | float,
    curvature: Array,
    lower: Array,
) -> Array:
    """Minimise loss plus a ridge around `centre`, by L-BFGS in units of standard errors."""
    unit = 1 / np.sqrt(curvature + precision)

    def objective(position: Array) -> tuple[float, Array]:
        offset = unit * position
        value, gradient = loss(centre + offset)
        pull = precision * offset
        return value + float(pull @ offset) / 2, unit * (gradient + pull)

    options = {"maxiter": 100, "gtol": 0.05, "ftol": 1e-5}
    bounds = Bounds((lower - centre) / unit, np.inf)
    start = np.zeros(len(centre))
    result = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return centre + unit * result.x
