"""Calibrating the labels of a multilabel model, and choosing their thresholds.

Most labels have a handful of rows. So everything is fitted first for all labels at once, as a trend
in their frequency, and a label then moves from the trend as far as its own rows justify.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from polytomy._types import Array
from polytomy.probability.label_calibrator import LabelCalibrator, segments
from polytomy.probability.label_scores import LabelScores
from polytomy.probability.shrinkage import prior_precision
from polytomy.probability.sigmoids import (
    FAR_OUT,
    LEAST_SLOPE,
    MARGIN_SLOPE,
    Regressions,
    Sigmoids,
    freed,
    rescaled,
    saturation_limit,
    soft_targets,
    trusted_limit,
)

_TREND_PRECISION = np.array([0.3, 3.0, 0.1, 1.0])  # log slope and intercept, each with its trend
_USUAL_PRECISION = (7.0, 5.0)  # of a label's slope relative to the trend's, and of its intercept
_KNOTS = np.array([-6.0, -4.0, -2.0, 0.0])
_CURVE_PRECISION = 30.0
_LEAST_GRADIENT = 0.1
_CELLS = 16, 0.05  # the curve is fitted to a histogram: so many frequencies, by log-odds this fine
_IMAGINARY_ROWS = 3.0  # with the mean F1 of all labels, added to each label's own
_LEAST_SHORTFALL = 0.1  # of the missed labels, as the curve may give their share to the wrong ones


def fit_label_calibrator(
    held_out: LabelScores, shares: Array, are_log_odds: bool = False
) -> LabelCalibrator:
    """`shares` is the share of the training rows that has each label, strictly from 0 to 1.

    A label needs no held-out score. `are_log_odds` says whether the scores are a learner's own
    log-odds, rather than margins.
    """
    if not len(shares):
        return LabelCalibrator(Sigmoids.identity(0), _KNOTS, np.ones((len(_KNOTS) + 1, 0)), shares)
    held_out = held_out.ranked.take(held_out.ranked.scores > -np.inf)
    frequencies = logit(shares)
    sigmoids = _fit_sigmoids(held_out, frequencies - frequencies.mean(), are_log_odds)
    gradients = np.ones((len(_KNOTS) + 1, len(shares)))
    straight = LabelCalibrator(sigmoids, _KNOTS, gradients, np.zeros(len(shares)))
    return _bent(straight, held_out, frequencies) if len(held_out.labels) else straight


def with_floors(
    calibrator: LabelCalibrator, held_out: LabelScores, others: LabelScores, shares: Array
) -> LabelCalibrator:
    """Spread over all labels the probability that those outside a row's candidates are short of.

    The calibration saw only candidates, and would rule out whatever a tree's search doesn't reach.
    `others` has the scores of such labels, with weights that stand for one row.
    """
    weights = held_out.weights * held_out.positive
    if not (missed := weights[held_out.scores == -np.inf].sum()):
        return calibrator
    missed *= shares.sum() / weights.sum()  # in a row
    given = others.weights @ expit(calibrator.log_odds(others.scores, others.labels))
    chance = max(missed - given, _LEAST_SHORTFALL * missed) / len(shares)
    return replace(calibrator, floors=np.full(len(shares), logit(chance)))


def f1_thresholds(calibrator: LabelCalibrator, held_out: LabelScores) -> Array:
    """The calibrated log-odds above which each label is to be predicted, for the best macro F1.

    The best threshold on a calibrated probability is half of the best F1 (Lipton, Elkan and
    Naryanaswamy 2014). That F1 is expected under the calibration rather than counted, so one lucky
    row can't set it, and it is shrunk toward the other labels'.
    """
    n_labels = len(calibrator.offsets)
    best = _best_expected_f1(calibrator, held_out.ranked)
    counts = np.bincount(held_out.labels, held_out.weights * held_out.positive, n_labels)
    usual = best[counts > 0].mean() if counts.any() else 1.0
    shrunk = (counts * best + _IMAGINARY_ROWS * usual) / (counts + _IMAGINARY_ROWS)
    return logit(shrunk / 2)


def _best_expected_f1(calibrator: LabelCalibrator, ranked: LabelScores) -> Array:
    labels, is_scored = ranked.labels, ranked.scores > -np.inf
    best = np.zeros(len(calibrator.offsets))
    chances = np.where(is_scored, expit(calibrator.log_odds(ranked.scores, labels)), 1.0)
    holders = np.bincount(labels, ranked.weights * chances, len(best))
    hits, predicted = (ranked.running_totals(ranked.weights * part) for part in (chances, 1.0))
    f1 = 2 * hits / np.maximum(predicted + holders[labels], 1e-9)
    np.maximum.at(best, labels[is_scored], f1[is_scored])
    return best.clip(max=1.0)


def _fit_sigmoids(held_out: LabelScores, frequencies: Array, are_log_odds: bool) -> Sigmoids:
    n_labels, usual_slope = len(frequencies), 1.0 if are_log_odds else MARGIN_SLOPE
    plain = Sigmoids.identity(n_labels).steepened(usual_slope)
    if not held_out.positive.any():
        return plain
    limit = saturation_limit(held_out.scores, FAR_OUT) if are_log_odds else plain.limit
    weights, counts = held_out.weights, np.bincount(held_out.labels, None, n_labels)
    x = held_out.scores.clip(-limit, limit)
    labels = Regressions(x, held_out.positive, weights, 1 / weights, counts)
    limit = min(limit, trusted_limit(labels))
    labels, scale = rescaled(labels, limit)
    limit = min(limit, FAR_OUT * scale) if are_log_odds else limit
    labels = replace(labels, targets=soft_targets(labels))
    trend = _fit_trend(labels, frequencies, min(scale, FAR_OUT) if are_log_odds else usual_slope)
    slopes, intercepts = freed(labels, _fit_around(labels, trend))
    return Sigmoids(slopes / scale, intercepts, limit)


def _fit_trend(labels: Regressions, frequencies: Array, usual_slope: float) -> Array:
    """Each label's slope and intercept, where log slope and intercept are linear in frequency."""
    design = np.array([np.ones(len(frequencies)), frequencies])
    usual = np.array([np.log(usual_slope), 0.0, 0.0, 0.0])

    def parameters(trend: Array) -> Array:
        log_slopes, intercepts = trend.reshape(2, 2) @ design
        return np.array([np.exp(log_slopes.clip(np.log(LEAST_SLOPE), 10)), intercepts])

    def expansion(trend: Array) -> tuple[float, Array, Array]:
        """The penalised loss, its gradient, and the Gauss-Newton Hessian."""
        loss, ga, gb, haa, hab, hbb = labels.expansion(current := parameters(trend))
        a, b, offset = design * current[0], design, trend - usual
        hessian = np.block([[a * haa @ a.T, a * hab @ b.T], [b * hab @ a.T, b * hbb @ b.T]])
        return (
            loss.sum() + _TREND_PRECISION @ offset**2 / 2,
            np.append(a @ ga, b @ gb) + _TREND_PRECISION * offset,
            hessian + np.diag(_TREND_PRECISION),
        )

    return parameters(_minimum(expansion, usual))


def _minimum(expansion: Callable[[Array], tuple[float, Array, Array]], start: Array) -> Array:
    """By a trust region. The function is a log-likelihood, so 0.01 in its gradient is nothing."""
    at = lru_cache(2)(lambda point: expansion(np.array(point)))
    return minimize(
        lambda point: at(tuple(point))[:2],
        start,
        jac=True,
        hess=lambda point: at(tuple(point))[2],
        method="trust-exact",
        options={"gtol": 0.01, "maxiter": 50},
    ).x


def _fit_around(labels: Regressions, trend: Array) -> Array:
    """Each label's own slope and intercept, with a ridge toward the trend's."""
    *_, hab, hbb = labels.expansion(trend)
    pivots = hab / np.maximum(hbb, 1e-12)  # about which the slope says nothing of the intercept
    labels = replace(labels, x=labels.x - pivots.repeat(labels.counts))
    centre = np.array([trend[0], trend[1] + trend[0] * pivots])
    _, ga, gb, haa, _, hbb = labels.expansion(centre)
    for_slope = prior_precision(ga, haa, _USUAL_PRECISION[0] / np.median(trend[0]) ** 2)
    precision = np.array([for_slope, prior_precision(gb, hbb, _USUAL_PRECISION[1])])
    slopes, heights = labels.fit(centre, precision)
    return np.array([slopes, heights - slopes * pivots])


def _bent(straight: LabelCalibrator, held_out: LabelScores, frequencies: Array) -> LabelCalibrator:
    """With one curve for the rarest label, one for the commonest, and a blend for those between."""
    places = (frequencies - frequencies.min()) / max(np.ptp(frequencies), 1.0)
    log_odds = straight.log_odds(held_out.scores, held_out.labels)
    place, log_odds, weights, hits = _histogram(places[held_out.labels], log_odds, held_out)
    terms = np.array([np.ones(len(place)), *segments(log_odds, _KNOTS)])
    curves = _fit_curves(np.vstack([terms * (1 - place), terms * place]), weights, hits)
    offsets, *gradients = curves.T @ [1 - places, places]
    return replace(straight, gradients=np.array(gradients), offsets=offsets)


def _histogram(places: Array, log_odds: Array, held_out: LabelScores) -> tuple[Array, ...]:
    """Each filled cell's mean place and log-odds, its weight, and the weight that has the label."""
    steps = (log_odds.clip(-FAR_OUT, FAR_OUT) + FAR_OUT) / _CELLS[1]
    cells = steps.astype(int) * (_CELLS[0] + 1) + (places * _CELLS[0]).astype(int)
    parts = 1.0, places, log_odds, held_out.positive
    totals = np.array([np.bincount(cells, held_out.weights * part) for part in parts])
    weights, places, log_odds, hits = totals[:, totals[0] > 0]
    return places / weights, log_odds / weights, weights, hits


def _fit_curves(features: Array, weights: Array, hits: Array) -> Array:
    """Two curves, each an offset and its gradients, with a ridge toward the straight line."""
    line = np.tile(np.append(0.0, np.ones(len(_KNOTS) + 1)), 2)

    def loss(curves: Array) -> tuple[float, Array]:
        z, offset = curves @ features, curves - line
        value = weights @ np.logaddexp(0, z) - hits @ z + _CURVE_PRECISION * offset @ offset / 2
        return value, features @ (weights * expit(z) - hits) + _CURVE_PRECISION * offset

    bounds = [(_LEAST_GRADIENT if is_gradient else None, None) for is_gradient in line]
    return minimize(loss, line, jac=True, bounds=bounds, tol=1e-12).x.reshape(2, -1)
