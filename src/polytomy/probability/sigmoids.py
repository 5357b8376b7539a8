"""The first stage: a sigmoid for each column, shrunk toward one that all columns share.

A column with many rows gets its own slope and intercept, as in Platt's method. A column with a
handful, which is every pair when there are hundreds of classes, borrows from the others.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import entr

from polytomy._checks import expect, expect_array
from polytomy._types import Array
from polytomy.probability.arrays import MAX_LOG_ODDS, bounded
from polytomy.probability.shrinkage import FIXED, excess_weight, prior_precision

# Platt's targets add one imaginary error to each side. A tenth of one keeps slopes finite too,
# and doesn't flatten the sigmoid of a pair that has ten rows.
_IMAGINARY_ERRORS = 0.1
MARGIN_SLOPE = 2.0  # log-odds for a typical margin, until rows say otherwise
LEAST_SLOPE = 0.02  # likewise; a positive slope never turns the order of the scores around
_COMMON_PRECISION = (0.1, FIXED)  # the common sigmoid has an almost free slope, and no intercept
_USUAL_PRECISION = (7.0, 20.0)  # of a column's slope relative to the common one, and its intercept
_FREE_PRECISION = (0.5, 0.3)  # the same two for a column on its own, with standardised scores
FAR_OUT = 20.0  # typical margins; one row further out than this would set a slope alone
_SATURATED = 36.0  # beyond these log-odds, a float64 probability is exactly 1
_NO_LIMIT = 1e150
_LIMITS = np.array([8.0, 4.0, 2.0, 1.0, 0.5])  # to try, in median margins
_GROSS_ERROR = 4.0  # median margins on the wrong side
_HARMLESS_EXCESS = 0.005  # over that, on average; below it, trying the limits is a waste of time
_CLEAR_GAIN = 0.05  # the share of the loss that a limit must save


@dataclass(frozen=True, eq=False)
class Sigmoids:
    """Each column's log-odds: slope * evidence + intercept, with evidence held within `limit`."""

    slopes: Array
    intercepts: Array
    limit: float

    @classmethod
    def identity(cls, n_columns: int) -> Self:
        return cls(np.ones(n_columns), np.zeros(n_columns), _NO_LIMIT)

    def steepened(self, factor: float) -> Self:
        return replace(self, slopes=factor * self.slopes, intercepts=factor * self.intercepts)

    def log_odds(self, evidence: Array) -> Array:
        """(columns, rows) from evidence of shape (rows, columns)."""
        if self.limit < _NO_LIMIT:
            evidence = evidence.clip(-self.limit, self.limit)
        log_odds = np.multiply(evidence.T, self.slopes[:, None], order="C")
        log_odds += self.intercepts[:, None]
        return bounded(log_odds)

    def validate(self, n_columns: int) -> None:
        expect_array(self.slopes, "sigmoids", (n_columns,), "f")
        expect_array(self.intercepts, "sigmoids", (n_columns,), "f")
        expect(isinstance(self.limit, float) and self.limit > 0, "sigmoids")
        expect(np.all(self.slopes > 0), "sigmoids")


def fit_sigmoids(
    evidence: sparse.csc_array,
    positive: Array,
    weights: Array,
    repeats: Array,
    own_probabilities: bool,
    surest: float,
) -> Sigmoids:
    """Fit to held-out evidence (rows, columns), stored where the row's class is in the column.

    `positive` says which stored entries are on their +1 side. `weights` and `repeats` have one
    number a row. Log-odds that no row could test are held within `surest`.
    """
    n_columns = evidence.shape[1]
    limit = saturation_limit(evidence.data, surest) if own_probabilities else _NO_LIMIT
    x = evidence.data.astype(np.float64).clip(-limit, limit)
    rows, counts = evidence.indices, np.diff(evidence.indptr)
    columns = _two_sided(Regressions(x, positive, weights[rows], repeats[rows], counts))
    if not len(columns.x):
        slope = 1.0 if own_probabilities else MARGIN_SLOPE
        return Sigmoids(np.full(n_columns, slope), np.zeros(n_columns), surest / slope)
    limit = min(limit, trusted_limit(columns))
    columns, scale = rescaled(columns, limit)
    columns, shrunk = _shrunk(columns, scale if own_probabilities else MARGIN_SLOPE)
    slopes, intercepts = freed(columns, shrunk)
    # Unlimited, the rows that were clipped here would set the second stage's temperature alone.
    return Sigmoids(slopes / scale, intercepts, min(limit, FAR_OUT * scale))


def typical_size(x: Array, weights: Array) -> float:
    """A mean of square roots, capped so that a few margins of any size move it little."""
    if not x.any():
        return 1.0
    roots = np.sqrt(np.abs(x))
    cap = 10 * np.quantile(roots[roots > 0], 0.75)
    return float(np.average(np.minimum(roots, cap), weights=weights) ** 2)


def saturation_limit(log_odds: Array, least: float) -> float:
    """Read a 0 or 1, as from a unanimous forest, as twice as sure as the surest other value."""
    sizes = np.abs(log_odds)
    limit = float(sizes.max(where=sizes < _SATURATED, initial=0) + np.log(2))
    return limit if np.any(sizes >= _SATURATED) else max(limit, least)


@dataclass(frozen=True)
class Regressions:
    """Separate logistic regressions on a x + b, each over the next `counts[i]` entries."""

    x: Array
    targets: Array
    weights: Array
    repeats: Array
    counts: Array

    def sums(self, values: Array) -> Array:
        filled = self.counts > 0
        sums = np.zeros(len(self.counts))
        sums[filled] = np.add.reduceat(values, (np.cumsum(self.counts) - self.counts)[filled])
        return sums

    def means(self, values: Array, shares: Array | float = 1.0) -> Array:
        weights = self.weights * shares
        return self.sums(weights * values) / np.maximum(self.sums(weights), 1e-300)

    def expansion(self, parameters: Array) -> Array:
        """Each regression's loss, gradient (a, b) and Hessian (aa, ab, bb): shape (6, count)."""
        slopes, intercepts = np.repeat(parameters, self.counts, axis=1)
        z = (slopes * self.x + intercepts).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
        p = 1 / (1 + np.exp(-z))
        loss = self.sums(self.weights * ((1 - self.targets) * z - np.log(p)))
        error, h = self.weights * (p - self.targets), self.weights * p * (1 - p)
        hx = h * self.x
        terms = error * self.x, error, hx * self.x, hx, h
        return np.array([loss, *map(self.sums, terms)])

    def fit(self, centre: Array, precision: Array) -> Array:
        """Newton's method with a ridge toward `centre`, halving each step that fails to descend."""

        def penalized(parameters: Array) -> Array:
            terms, offset = self.expansion(parameters), parameters - centre
            terms[0] += precision @ offset**2 / 2
            terms[1:3] += precision[:, None] * offset
            terms[[3, 5]] += precision[:, None]
            return terms

        parameters, terms, length = centre, penalized(centre), np.ones(len(self.counts))
        for _ in range(50):
            step = length * _newton_step(terms, parameters[0] - LEAST_SLOPE)
            if np.max((step * terms[1:3]).sum(axis=0)) < 0.01:  # a tenth of a standard error
                return parameters - step
            trial = penalized(parameters - step)
            better = trial[0] <= terms[0] + 1e-9
            parameters, terms = parameters - better * step, np.where(better, trial, terms)
            length = np.where(better, np.minimum(2 * length, 1), length / 4)
        return parameters


def trusted_limit(columns: Regressions) -> float:
    """The size past which a margin is no surer, if held-out rows clearly show one.

    A sentinel cell gives a huge margin of either sign. The loss of a wrong one grows with the
    slope, so a few in a hundred flatten the sigmoids until the ordinary margins say nothing.
    """
    if not columns.x.any():
        return _NO_LIMIT
    median = np.median(np.abs(columns.x[columns.x != 0]))
    errors = np.where(columns.targets, -columns.x, columns.x) / median
    excess = errors.clip(_GROSS_ERROR, FAR_OUT) - _GROSS_ERROR
    if np.average(excess, weights=columns.weights) < _HARMLESS_EXCESS:
        return _NO_LIMIT
    limits = [_NO_LIMIT, *(median * _LIMITS)]
    losses = np.array([_loss_within(columns, limit) for limit in limits])
    losses[0] -= max(_CLEAR_GAIN * losses[0], np.log(len(errors)) / 2)
    return float(limits[np.argmin(losses)])


def _loss_within(columns: Regressions, limit: float) -> float:
    columns, shrunk = _shrunk(rescaled(columns, limit)[0], MARGIN_SLOPE)
    return float(columns.expansion(freed(columns, shrunk))[0].sum())


def rescaled(columns: Regressions, limit: float) -> tuple[Regressions, float]:
    """With x held within `limit` and counted in typical sizes; and that size."""
    x = columns.x.clip(-limit, limit)
    scale = typical_size(x, columns.weights)
    return replace(columns, x=(x / scale).clip(-FAR_OUT, FAR_OUT)), scale


def _newton_step(terms: Array, room: Array) -> Array:
    """The step to subtract, which takes no more than `room` from the slope."""
    _, ga, gb, haa, hab, hbb = terms
    slope_step = np.minimum((ga - hab * gb / hbb) / (haa - hab**2 / hbb), room)
    return np.array([slope_step, (gb - hab * slope_step) / hbb])


def soft_targets(columns: Regressions) -> Array:
    positive, weights = columns.targets, columns.weights
    totals, squares = (
        np.array([columns.sums(values * side) for side in (positive, ~positive)])
        for values in (weights, weights**2 * columns.repeats)
    )
    errors = _IMAGINARY_ERRORS + excess_weight(totals, squares)[::-1]
    plus, minus = np.repeat(errors / (totals + 2 * errors), columns.counts, axis=1)
    return np.where(positive, 1 - plus, minus)


def _two_sided(columns: Regressions) -> Regressions:
    """Empty the columns with rows on one side only, which would learn to rule the other out."""
    plus = columns.sums(columns.targets.astype(np.float64))
    kept = (plus > 0) & (plus < columns.counts)
    entries = np.repeat(kept, columns.counts)
    x, targets, weights, repeats = (
        array[entries] for array in (columns.x, columns.targets, columns.weights, columns.repeats)
    )
    return Regressions(x, targets, weights, repeats, columns.counts * kept)


def _as_evidence(columns: Regressions) -> Regressions:
    """Make each column's weights add up to its own effective number of rows."""
    weights = columns.weights
    factors = columns.sums(weights) / np.maximum(columns.sums(weights**2 * columns.repeats), 1e-300)
    return replace(columns, weights=weights * np.repeat(factors, columns.counts))


def _shrunk(columns: Regressions, usual_slope: float) -> tuple[Regressions, Array]:
    """The columns with soft targets, and their sigmoids, each drawn toward a common one."""
    pooled = replace(columns, counts=np.array([len(columns.x)]))
    columns = _as_evidence(columns)
    columns = replace(columns, targets=soft_targets(columns))
    pooled = replace(pooled, targets=columns.targets)
    common = pooled.fit(np.array([[usual_slope], [0.0]]), np.array(_COMMON_PRECISION))
    common = common.repeat(len(columns.counts), axis=1)
    return columns, columns.fit(common, _column_precisions(columns, common))


def freed(columns: Regressions, shrunk: Array) -> Array:
    """The shrunk sigmoids, but a column's own where it clearly beats both that and a constant.

    A strong penalty leaves scores that differ only slightly, around an intercept far from 0. No
    sigmoid near the common one can read those. "Clearly" is by Schwarz's criterion.
    """
    own, middles, sizes = _standardized(columns)
    usual = np.array([[MARGIN_SLOPE], [0.0]]).repeat(len(sizes), axis=1)
    free = own.fit(usual, np.array(_FREE_PRECISION))
    n_rows, shares = columns.sums(columns.weights), columns.means(columns.targets)
    rival = np.minimum(columns.expansion(shrunk)[0], n_rows * (entr(shares) + entr(1 - shares)))
    is_freed = rival - own.expansion(free)[0] > np.log(2 + n_rows)
    slopes = free[0] / sizes
    return np.where(is_freed, [slopes, free[1] - slopes * middles], shrunk)


def _standardized(columns: Regressions) -> tuple[Regressions, Array, Array]:
    """Each column's x from midway between its sides, in typical sizes; then those two."""
    sides = columns.targets, 1 - columns.targets
    middles = np.mean([columns.means(columns.x, side) for side in sides], axis=0)
    x = columns.x - np.repeat(middles, columns.counts)
    sizes = np.maximum(columns.means(np.sqrt(np.abs(x))) ** 2, 1e-12)
    x = (x / np.repeat(sizes, columns.counts)).clip(-FAR_OUT, FAR_OUT)
    return replace(columns, x=x), middles, sizes


def _column_precisions(columns: Regressions, common: Array) -> Array:
    _, ga, gb, haa, _, hbb = columns.expansion(common)
    for_slope = prior_precision(ga, haa, _USUAL_PRECISION[0] / common[0, 0] ** 2)
    return np.array([for_slope, prior_precision(gb, hbb, _USUAL_PRECISION[1])])
