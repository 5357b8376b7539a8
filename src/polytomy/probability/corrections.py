"""What the second stage adds to a temperature: class intercepts, class slopes and mixing weights.

A group is freed only if it helps rows that it wasn't fitted to.
"""

import numpy as np

from polytomy._types import Array
from polytomy.probability.multinomial import (
    LEAST_TEMPERATURE,
    TEMPERATURE_PRECISION,
    Multinomial,
    Sample,
    ridge,
    temperature_hessian,
)
from polytomy.probability.shrinkage import FIXED, earned_precision

_GROUPS = (slice(1), slice(1, 2), slice(2, None))  # intercepts, own slopes and mixing weights
_USUAL_PRECISION = (30.0, 300.0, 1000.0)


def fit_corrections(start: Multinomial, sample: Sample, n_components: int) -> Multinomial:
    """Refit a model of temperatures with the corrections that earn their place."""
    plain = start.log_proba(sample.estimates, sample.inputs)
    p = np.exp(plain)
    basis = _principal_axes(sample.inputs, sample.weights * (1 - (p**2).sum(axis=0)), n_components)
    design = _Design(sample, basis @ sample.inputs, sample.weights * p * (1 - p))
    _, errors = sample.loss(plain.copy())
    noise = design.squares(errors**2 * sample.repeats)
    precision = _precisions(design.gradient(errors), noise, design.curvature)
    precision[_is_contradicted(plain, sample), 1:] = FIXED
    if np.all(precision == FIXED):
        return start
    temperatures, table = _fit(start, sample, design, precision)
    return Multinomial(temperatures, *design.split(table), basis)


class _Design:
    """The corrections as a table (classes, 2 + components): intercept, own slope, mixing weights.

    Each class's features are centred on the rows where that class is in doubt. With the principal
    axes, this makes the Hessian nearly diagonal, as both the optimiser and the choice of penalties
    assume.
    """

    def __init__(self, sample: Sample, components: Array, doubt: Array) -> None:
        self.own, self.components = sample.estimates[0], components
        sums = self._sums(doubt, self.own, components)
        self.means = sums / (sums[:, :1] + 1e-9)
        self.means[:, 0] = 0
        self.curvature = self.squares(doubt)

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
        """The sums over rows of `errors` (classes, rows) times each feature."""
        sums = self._sums(errors, self.own, self.components)
        return sums - sums[:, :1] * self.means

    def squares(self, weights: Array) -> Array:
        """The sums over rows of `weights` (classes, rows) times each feature's square."""
        sums = self._sums(weights, self.own, self.components)
        squares = self._sums(weights, self.own**2, self.components**2)
        return np.maximum(squares - self.means * (2 * sums - sums[:, :1] * self.means), 0)

    @staticmethod
    def _sums(values: Array, own: Array, components: Array) -> Array:
        return np.column_stack([values.sum(axis=1), np.vecdot(values, own), values @ components.T])


def _precisions(gradient: Array, noise: Array, curvature: Array) -> Array:
    precision = np.empty_like(gradient)
    for group, usual in zip(_GROUPS, _USUAL_PRECISION, strict=True):
        moments = gradient[:, group], noise[:, group], curvature[:, group]
        precision[:, group] = earned_precision(*moments, usual)
    return precision


def _fit(
    start: Multinomial, sample: Sample, design: _Design, precision: Array
) -> tuple[Array, Array]:
    """The temperatures and the table of least penalised loss."""
    n_estimates = len(start.temperatures)

    def loss(parameters: Array) -> tuple[float, Array]:
        logits = design.logits(parameters[n_estimates:].reshape(precision.shape))
        logits += np.tensordot(parameters[:n_estimates], sample.estimates, 1)
        value, errors = sample.loss(logits)
        return value, np.append(np.tensordot(sample.estimates, errors, 2), design.gradient(errors))

    fitted = ridge(
        loss,
        np.append(start.temperatures, np.zeros(precision.size)),
        np.append(np.where(start.temperatures, TEMPERATURE_PRECISION, FIXED), precision),
        np.append(temperature_hessian(start.temperatures, sample).diagonal(), design.curvature),
        np.append(LEAST_TEMPERATURE * start.temperatures, np.full(precision.size, -np.inf)),
    )
    return fitted[:n_estimates], fitted[n_estimates:].reshape(precision.shape)


def _is_contradicted(plain: Array, sample: Sample) -> Array:
    """The classes less probable on their own rows than on others; all, if so on average.

    Slopes could only fit these by reversing the order of the scores.
    """
    own = plain[sample.labels, np.arange(len(sample.labels))]
    usual = plain @ sample.weights / sample.weights.sum()
    gains = np.bincount(sample.labels, sample.weights * (own - usual[sample.labels]))
    return np.minimum(gains, gains.sum()) < 0


def _principal_axes(inputs: Array, weights: Array, n_components: int) -> Array:
    if not n_components:
        return np.zeros((0, len(inputs)))
    centred = inputs - (inputs @ weights / (weights.sum() + 1e-300))[:, None]
    _, axes = np.linalg.eigh((centred * weights) @ centred.T)
    return np.ascontiguousarray(axes.T[-n_components:])
