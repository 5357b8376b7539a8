"""The second stage: a multinomial logistic regression, shrunk toward a change of temperature.

    logits = sum of temperatures[v] * views[v]
             + own_slopes * views[0] + mixing @ (basis @ inputs) + intercepts

The (inverse) temperatures are fitted first. Each group on the second line is then freed as far as
the held-out rows show a need for it, so a small data set gets little more than a temperature.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import Bounds, minimize

from polytomy._checks import expect_array
from polytomy._types import Array
from polytomy.probability.shrinkage import prior_precision
from polytomy.probability.sides import log_normalize

_TEMPERATURE_PRECISION = 5.0
_LEAST_TEMPERATURE = 0.05  # as a share of its starting value; the views' order is never reversed
_USUAL_PRECISION = (30.0, 300.0, 1000.0)  # of intercepts, own slopes and mixing weights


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

    def log_proba(self, views: Array, inputs: Array) -> Array:
        """(classes, rows) from views (views, classes, rows) and inputs (inputs, rows)."""
        logits = _blend(self.temperatures, views) + self.mixing @ (self.basis @ inputs)
        logits += self.own_slopes[:, None] * views[0]
        return log_normalize(logits + self.intercepts[:, None])

    def validate(self, n_views: int, n_classes: int, n_inputs: int) -> None:
        expect_array(self.temperatures, "second stage", (n_views,), "f")
        expect_array(self.intercepts, "second stage", (n_classes,), "f")
        expect_array(self.own_slopes, "second stage", (n_classes,), "f")
        expect_array(self.basis, "second stage", (None, n_inputs), "f")
        expect_array(self.mixing, "second stage", (n_classes, len(self.basis)), "f")


@dataclass(frozen=True)
class Sample:
    """Held-out rows: views (views, classes, rows), inputs (inputs, rows), labels and weights."""

    views: Array
    inputs: Array
    labels: Array
    weights: Array

    def loss(self, logits: Array) -> tuple[float, Array]:
        """The summed log loss, and its gradient in the logits, which are overwritten."""
        truth = self.labels, np.arange(len(self.labels))
        logits -= logits.max(axis=0)
        right = logits[truth]
        errors = np.exp(logits, out=logits)
        totals = errors.sum(axis=0)
        errors *= self.weights / totals
        errors[truth] -= self.weights
        return float(self.weights @ (np.log(totals) - right)), errors


def fit_temperatures(start: Multinomial, sample: Sample) -> Multinomial:
    """Fit the temperatures alone, with a weak pull toward those of `start`."""

    def loss(temperatures: Array) -> tuple[float, Array]:
        value, errors = sample.loss(_blend(temperatures, sample.views))
        return value, np.tensordot(sample.views, errors, 2)

    centre = start.temperatures
    curvature = _temperature_curvature(sample, np.exp(start.log_proba(sample.views, sample.inputs)))
    lower = _LEAST_TEMPERATURE * centre
    temperatures = _ridge(loss, centre, _TEMPERATURE_PRECISION, curvature, lower)
    return replace(start, temperatures=temperatures)


def fit_corrections(start: Multinomial, sample: Sample, n_components: int) -> Multinomial:
    """Refit a model of temperatures with each class's intercept, own slope and mixing weights."""
    p = np.exp(start.log_proba(sample.views, sample.inputs))
    basis = _principal_axes(sample.inputs, sample.weights * (1 - (p**2).sum(axis=0)), n_components)
    design = _Design(sample, basis @ sample.inputs, sample.weights * p * (1 - p))
    n_views = len(start.temperatures)

    def loss(parameters: Array) -> tuple[float, Array]:
        logits = design.logits(parameters[n_views:].reshape(len(p), -1))
        logits += _blend(parameters[:n_views], sample.views)
        value, errors = sample.loss(logits)
        return value, np.append(np.tensordot(sample.views, errors, 2), design.gradient(errors))

    centre = np.append(start.temperatures, np.zeros(design.curvature.size))
    precision = _precisions(loss(centre)[1][n_views:].reshape(len(p), -1), design.curvature)
    fitted = _ridge(
        loss,
        centre,
        np.append(np.full(n_views, _TEMPERATURE_PRECISION), precision),
        np.append(_temperature_curvature(sample, p), design.curvature),
        np.append(_LEAST_TEMPERATURE * start.temperatures, np.full(precision.size, -np.inf)),
    )
    return Multinomial(fitted[:n_views], *design.split(fitted[n_views:].reshape(len(p), -1)), basis)


class _Design:
    """The corrections as a table (classes, 2 + components): intercept, own slope, mixing weights.

    Each class's features are centred on the rows where that class is in doubt. With the principal
    axes, this makes the Hessian nearly diagonal, as both the optimiser and the choice of penalties
    assume.
    """

    def __init__(self, sample: Sample, components: Array, doubt: Array) -> None:
        self.own, self.components = sample.views[0], components
        self.means = np.zeros((len(doubt), 2 + len(components)))
        sums = self.gradient(doubt)
        self.means[:, 1:] = sums[:, 1:] / (sums[:, :1] + 1e-9)
        squares = [sums[:, 0], (doubt * self.own**2).sum(axis=1), doubt @ (components**2).T]
        self.curvature = np.maximum(np.column_stack(squares) - self.means * sums, 0)

    def split(self, table: Array) -> tuple[Array, Array, Array]:
        """Intercepts, own slopes and mixing weights for the features as they are, uncentred."""
        return table[:, 0] - (table * self.means).sum(axis=1), table[:, 1], table[:, 2:]

    def logits(self, table: Array) -> Array:
        intercepts, own_slopes, mixing = self.split(table)
        logits = mixing @ self.components
        logits += own_slopes[:, None] * self.own
        logits += intercepts[:, None]
        return logits

    def gradient(self, errors: Array) -> Array:
        totals = errors.sum(axis=1)
        table = np.column_stack([totals, np.vecdot(errors, self.own), errors @ self.components.T])
        return table - totals[:, None] * self.means


def _precisions(gradient: Array, curvature: Array) -> Array:
    precision = np.empty_like(gradient)
    for group, usual in zip((slice(1), slice(1, 2), slice(2, None)), _USUAL_PRECISION, strict=True):
        precision[:, group] = prior_precision(gradient[:, group], curvature[:, group], usual)
    return precision


def _principal_axes(inputs: Array, weights: Array, n_components: int) -> Array:
    if not n_components:
        return np.zeros((0, len(inputs)))
    centred = inputs - (inputs @ weights / (weights.sum() + 1e-300))[:, None]
    _, axes = np.linalg.eigh((centred * weights) @ centred.T)
    return np.ascontiguousarray(axes.T[-n_components:])


def _temperature_curvature(sample: Sample, p: Array) -> Array:
    variances = [(p * (view - (p * view).sum(axis=0)) ** 2).sum(axis=0) for view in sample.views]
    return np.array(variances) @ sample.weights


def _blend(temperatures: Array, views: Array) -> Array:
    return (temperatures @ views.reshape(len(views), -1)).reshape(views.shape[1:])


def _ridge(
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
