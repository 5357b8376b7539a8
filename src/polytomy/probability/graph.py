"""`Calibrator.log_proba` on tensors, from (columns, rows) to (classes, rows)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from polytomy.codebooks import CodeMatrix
from polytomy.codebooks.graph import class_totals, tally
from polytomy.probability.arrays import MAX_LOG_ODDS, log_normalize
from polytomy.probability.calibrator import BLEND, LEAST_LOG_PROBABILITY, Calibrator
from polytomy.probability.coupling import by_class
from polytomy.probability.label_calibrator import LabelCalibrator, segments
from polytomy.probability.multinomial import Multinomial
from polytomy.probability.row_temperature import RowTemperature
from polytomy.probability.sigmoids import Sigmoids
from polytomy.tensors import ExportError, Tensor


def log_proba(calibrator: Calibrator, evidence: Any, decode: Callable[[Any], Any]) -> Any:
    code, log_odds = calibrator.code, sigmoid_log_odds(calibrator.sigmoids, evidence)
    estimates = _estimates(calibrator, log_odds)
    inputs = log_odds if calibrator.coupling is None else estimates[0]
    if calibrator.row_temperature:
        factors = _row_factors(calibrator.row_temperature, log_odds, code.n_columns)
        estimates = [estimate * factors for estimate in estimates]
    second = calibrator.second_stage
    log_p = _second_stage(second, estimates, inputs) if second else estimates[0]
    if calibrator.keeps_winner:
        winners = decode(evidence.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)).argmax(axis=0)
        log_p = _with_winners_on_top(log_p, winners, code.n_classes)
    return np.maximum(log_p, LEAST_LOG_PROBABILITY)


def label_log_odds(calibrator: LabelCalibrator, scores: Any) -> Any:
    sigmoids, result = calibrator.sigmoids, calibrator.offsets[:, None]
    held = scores.clip(-sigmoids.limit, sigmoids.limit)
    lengths = segments(
        held * sigmoids.slopes[:, None] + sigmoids.intercepts[:, None], calibrator.knots
    )
    for gradients, length in zip(calibrator.gradients, lengths, strict=True):
        result = length * gradients[:, None] + result
    if calibrator.floors is None:
        return result
    floors = calibrator.floors[:, None]  # not logaddexp, whose graph loses digits far below them
    return np.maximum(result, floors) - log_expit(abs(result - floors))


def sigmoid_log_odds(sigmoids: Sigmoids, evidence: Any) -> Any:
    evidence = evidence.clip(-sigmoids.limit, sigmoids.limit)
    log_odds = evidence * sigmoids.slopes[:, None] + sigmoids.intercepts[:, None]
    return log_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)


def _estimates(calibrator: Calibrator, log_odds: Any) -> list[Any]:
    code, method = calibrator.code, calibrator.coupling
    if method is None:
        return [tally(code, log_odds) / np.maximum(code.row_sizes, 1)]
    if method == BLEND:
        return [log_normalize(estimate) for estimate in _default_estimates(log_odds, code)]
    if method == "price" or code.n_columns == 1:
        return [log_normalize(_price(log_odds, code))]
    if method == "wu_lin_weng":
        return [log_normalize(_wu_lin_weng(log_odds, code))]
    if method == "normalize":
        return [log_normalize(log_expit(by_class(log_odds, code)))]
    raise ExportError(
        f"its {method!r} coupling iterates on each row until it converges. Fit it with the default "
        "coupling and calibration"
    )


def _default_estimates(log_odds: Any, code: CodeMatrix) -> tuple[Any, Any]:
    if code.is_one_vs_rest and not code.is_one_vs_one:
        return log_expit(own := by_class(log_odds, code)), own
    log_wins = log_expit(log_odds)
    coupled, independent = _price(log_odds, code), class_totals(code, log_wins, log_wins - log_odds)
    if code.pairs is None or not code.is_one_vs_one:
        return coupled, independent
    p, wins, loses = np.exp(coupled), np.exp(log_wins), np.exp(log_wins - log_odds)
    plus, minus, both = *code.pairs, wins * loses
    support = p / 4 + class_totals(code, both * p[minus], both * p[plus])
    defeats = 1 / 4 + class_totals(code, np.square(loses), np.square(wins))
    return np.log(support / defeats), independent


def _price(log_odds: Any, code: CodeMatrix) -> Any:
    against = np.exp(-log_odds)
    return -np.log1p(class_totals(code, against, 1 / against))


def _wu_lin_weng(log_odds: Any, code: CodeMatrix) -> Any:
    """By Gauss-Jordan elimination, which needs no pivoting as the system is positive definite."""
    assert code.pairs is not None
    g, n_columns, (plus, minus) = code.n_classes, code.n_columns, code.pairs
    wins, loses = expit(log_odds), expit(-log_odds)
    diagonal = 1 + class_totals(code, np.square(loses), np.square(wins))
    cells = np.concatenate([1 - wins * loses, diagonal, 1 + 0 * wins[:1]])
    places = np.full((g, g + 1), n_columns + g)  # the last column is the right-hand side
    places[plus, minus] = places[minus, plus] = np.arange(n_columns)
    places[np.diag_indices(g)] = n_columns + np.arange(g)
    system = cells[places]
    for k, unit in enumerate(np.eye(g)):  # each step drops the column that it has cleared
        column, rest = system[:, :1], system[:, 1:]
        system = rest - (column - unit[:, None, None]) * (rest[k] / column[k])
    return np.log(np.maximum(system[:, 0], np.finfo(np.float64).eps))


def _row_factors(row_temperature: RowTemperature, log_odds: Any, n_columns: int) -> Any:
    strength = np.log(abs(log_odds).sum(axis=0) / n_columns + 1e-3)
    slope, intercept = row_temperature.sigmoid
    for_faint, for_strong = row_temperature.temperatures
    strong = expit(slope * strength + intercept)
    return for_faint * (1 - strong) + for_strong * strong


def _second_stage(stage: Multinomial, estimates: list[Any], inputs: Any) -> Any:
    logits = stage.intercepts[:, None] + stage.own_slopes[:, None] * estimates[0]
    for temperature, estimate in zip(stage.temperatures, estimates, strict=True):
        logits = logits + temperature * estimate
    if len(stage.basis):
        logits = logits + stage.mixing @ (stage.basis @ inputs)
    return log_normalize(logits)


def _with_winners_on_top(log_p: Any, winners: Any, n_classes: int) -> Any:
    """A winner that is on top already is left there, as no pool's mean is above it."""
    is_winner, p = winners == np.arange(n_classes)[:, None], np.exp(log_p)
    own, others = np.where(is_winner, p, 0).sum(axis=0), np.where(is_winner, 0, p)
    pooled = own + Tensor("TopK", [others, [n_classes]], p.dtype, axis=0).cumsum(axis=0)
    level = np.log(np.maximum(own, (pooled / np.arange(2, n_classes + 2)[:, None]).max(axis=0)))
    return np.where(is_winner, level, np.minimum(log_p, level))
