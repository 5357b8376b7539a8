"""`prediction.py` on tensors: from X to the labels, and to probabilities or else class scores."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from polytomy._rows import count_rows
from polytomy._tensor import ExportError, constant
from polytomy._tensor_steps import as_matrix, transformed
from polytomy._tensor_tools import finite, in_blocks
from polytomy._types import Array
from polytomy.codebooks.graph import tally
from polytomy.decoding import LOSSES
from polytomy.decoding.graph import decode
from polytomy.engines.generic import graph as generic
from polytomy.engines.generic.models import GenericModels
from polytomy.engines.graph import linear_block_rows, linear_scores
from polytomy.engines.kernel_svm import graph as kernel
from polytomy.engines.kernel_svm.models import KernelModels
from polytomy.engines.linear_models import LinearModels
from polytomy.engines.pipeline.models import PipelineModels
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.label_prediction import LabelPredictor
from polytomy.estimators.multilabel import Multilabel
from polytomy.estimators.prediction import _ROUNDING, ClassPredictor
from polytomy.estimators.reduction import Reduction
from polytomy.estimators.scoring import _LARGEST_SCORE
from polytomy.probability import graph as probability
from polytomy.probability.arrays import log_normalize


class Answers(NamedTuple):
    labels: Any
    values: Any  # rows x classes


def answers(model: Reduction, X: Sequence[Any], probabilities: bool) -> Answers:
    """`predict`, and `predict_proba` or `decision_function`. X has a tensor for each input."""
    fitted = model._fitted
    while isinstance(models := fitted.models, PipelineModels):
        fitted, X = fitted.after_steps, transformed(models.steps, X)
    predictor = model._predictor(fitted)
    if fitted.models is None:
        raise ExportError("it has no fitted binary model, and gives every row the same answer")
    if isinstance(predictor, LabelPredictor):
        return _label_answers(predictor, X, probabilities)
    return _class_answers(predictor, X, probabilities)


def _from_scores(
    then: Callable[[Any], Any], fitted: Fitted, X: Sequence[Any], log_odds: bool
) -> Any:
    """(rows, results), where `then` takes float64 (fitted columns, rows) to (results, rows)."""
    models, n_features = fitted.models, fitted.n_features
    if isinstance(models, GenericModels) and not models.linear:
        return then(generic.scores(models, X, log_odds).clip(-_LARGEST_SCORE, _LARGEST_SCORE)).T
    models = models.linear if isinstance(models, GenericModels) else models
    assert n_features is not None
    if isinstance(models, KernelModels):
        score, size = partial(kernel.scores, models), kernel.block_rows(models)
    elif isinstance(models, LinearModels):
        score, size = partial(linear_scores, models), linear_block_rows(models)
    else:
        raise ExportError(f"its {type(models).__name__} have no ONNX form")
    matrix = finite(as_matrix(X), n_features)
    return in_blocks(lambda x: then(score(x).astype(np.float64)).T, matrix, n_features, size)


def _class_answers(predictor: ClassPredictor, X: Sequence[Any], probabilities: bool) -> Answers:
    fitted, task, present = predictor.fitted, predictor.task, predictor.task.present
    log_odds = predictor.is_probabilistic and fitted.has_probabilities
    ranking = evidence = _from_scores(lambda s: _evidence(predictor, s), fitted, X, log_odds)
    if predictor.costs is not None:
        ranking = _proba(predictor, evidence) @ -predictor.costs[np.ix_(present, present)]
    order = _precedence(predictor)
    candidates = constant(_as_labels(task.codebook.classes[present[order]]))
    labels = candidates[_in(order, ranking).argmax(axis=1)]
    if probabilities:
        return Answers(
            labels, _widened(predictor, _proba(predictor, evidence), 0 * evidence[:, :1])
        )
    floor = ranking.min(axis=1)[:, None]
    scores = _widened(predictor, ranking, floor - 1 - abs(floor))
    return Answers(labels, scores @ [[1, -1], [-1, 1]] if predictor.n_classes == 2 else scores)


def _evidence(predictor: ClassPredictor, scores: Any) -> Any:
    """The decoder's class scores, or else log-probabilities, log-odds or half the margin."""
    fitted, code = predictor.fitted, predictor.task.code
    if predictor.decodes:
        return decode(predictor.decoder, scores)
    if fitted.calibrator:
        plain = partial(decode, fitted.evidence_decoder)
        log_proba = probability.log_proba(fitted.calibrator, scores, plain)
        return _settle_ties(predictor, log_proba, scores)
    if code.n_classes == 2:
        return tally(code, scores) / (2 * code.n_columns)
    return decode(fitted.decoder("argmax", "auto"), scores)


def _settle_ties(predictor: ClassPredictor, log_proba: Any, scores: Any) -> Any:
    is_best, order = log_proba >= log_proba.max(axis=0) - _ROUNDING, predictor.task.precedence
    plain = np.where(is_best, decode(predictor.fitted.evidence_decoder, scores), -np.inf)
    is_winner = plain[order].argmax(axis=0) == np.argsort(order)[:, None]
    is_tied = is_best.astype(np.float64).sum(axis=0) > 1
    return np.where(is_winner & is_tied, log_proba + 2 * _ROUNDING, log_proba)


def _proba(predictor: ClassPredictor, evidence: Any) -> Any:
    if predictor.fitted.calibrator:
        return np.exp(evidence)
    if len(predictor.task.present) == 2:
        return expit(2 * evidence)
    return np.exp(log_normalize(log_expit(evidence).T).T)


def _precedence(predictor: ClassPredictor) -> Array:
    is_hamming = predictor.decodes and predictor.decoder.method == "hamming"
    order = predictor.task.precedence
    return np.sort(order) if predictor.n_classes == 2 or is_hamming else order


def _in(order: Array, values: Any) -> Any:
    return values if np.all(np.diff(order) > 0) else values[:, order]


def _widened(predictor: ClassPredictor, values: Any, fill: Any) -> Any:
    """Add the classes that are never predicted. `fill` is (rows, 1)."""
    return _spread(values, predictor.task.present, predictor.n_classes, fill)


def _spread(values: Any, columns: Array, width: int, fill: Any) -> Any:
    if len(columns) == width:
        return values
    places = np.full(width, len(columns))
    places[columns] = np.arange(len(columns))
    return np.concatenate([values, fill], axis=1)[:, places]


def label_type(model: Reduction) -> tuple[np.dtype, tuple[int, ...]]:
    """The dtype of the labels, and their shape for one row."""
    if isinstance(model._fitted.task, Multilabel):
        return np.dtype(np.int64), (model.n_classes_,)
    return _as_labels(model.classes_).dtype, ()


def _as_labels(classes: Array) -> Array:
    """In a dtype that every runtime has: text, int64, float64 or bool."""
    if all(isinstance(label, str) for label in classes):
        return classes.astype(object)
    labels = np.array(classes.tolist()) if classes.dtype == object else classes
    if labels.dtype.kind in "iu" and np.all(labels < 2**63):
        return labels.astype(np.int64)
    if labels.dtype.kind not in "bf":
        raise ExportError(f"ONNX has no type for labels such as {classes[-1]!r}")
    return labels if labels.dtype == bool else labels.astype(np.float64)


def _label_answers(predictor: LabelPredictor, X: Sequence[Any], probabilities: bool) -> Answers:
    fitted, task = predictor.fitted, predictor.task
    if predictor.asks_learner:
        raise ExportError("its learners have thresholds of their own, so set threshold instead")
    calibrator = fitted.label_calibrator
    then = partial(probability.label_log_odds, calibrator) if calibrator else lambda scores: scores
    scores = _from_scores(then, fitted, X, fitted.has_probabilities)
    scores = _spread(scores, task.columns, len(task.constants), 0 * scores[:, :1])
    ranking = scores + _LARGEST_SCORE * task.constants
    cutoffs = np.where(task.constants == 0, predictor.cutoffs, 0)
    labels = _with_at_least(ranking > cutoffs, ranking, predictor.fewest, task.constants)
    return Answers(labels, expit(ranking) if probabilities else scores + task.constants)


def _with_at_least(chosen: Any, ranking: Any, fewest: int, constants: Array) -> Any:
    """Each round gives every row that is short of labels the best of its others."""
    for _ in range(min(fewest, int(np.count_nonzero(constants >= 0)))):
        best = np.where(chosen, -2 * _LARGEST_SCORE, ranking).argmax(axis=1)
        is_short = chosen.astype(np.float64).sum(axis=1, keepdims=True) < fewest
        chosen = chosen | (
            is_short & (best[:, None] == np.arange(len(constants))) & (constants >= 0)
        )
    return chosen.astype(np.int64)


def label_shortfall(model: Reduction, X: Any, labels: Array, scores: Array) -> Array:
    """How far each row's scores would have to move for a multilabel model to give these labels."""
    predictor = model._predictor(model._fitted)
    assert isinstance(predictor, LabelPredictor)
    differs = labels != model._predict(X).toarray()
    to_cutoffs = np.abs(scores - predictor.cutoffs).max(axis=1, where=differs, initial=0)
    # Two labels may also have changed places as the last one that `min_labels` adds.
    lowest = scores.min(axis=1, keepdims=True, where=differs, initial=np.inf)
    apart = (scores - lowest).max(axis=1, where=differs, initial=0)
    is_swap = (differs.sum(axis=1) == 2) & (labels.sum(axis=1) == predictor.fewest)
    return np.where(is_swap, np.minimum(to_cutoffs, apart), to_cutoffs)


def swing(model: Reduction, X: Any, rounding: float) -> Array:
    """How far each row's results may jump if column scores within `rounding` of 0 change sign."""
    predictor = model._predictor(model._fitted)
    if isinstance(predictor, LabelPredictor):
        return np.zeros(count_rows(X))
    scores = model.column_scores(X)[:, predictor.task.columns]
    n_close = np.count_nonzero(np.abs(scores) <= rounding, axis=1)
    if calibrator := predictor.fitted.calibrator:
        return np.where(calibrator.keeps_winner & (n_close > 0), np.inf, 0)
    if not predictor.decodes:
        return np.zeros(len(scores))
    method, loss = predictor.decoder.method, predictor.decoder._loss_function
    counts_signs = method in ("vote", "hamming") or loss is LOSSES["hamming"]
    return n_close * (predictor.n_classes if method == "dag" else counts_signs)
