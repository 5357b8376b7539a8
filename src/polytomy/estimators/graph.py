"""`prediction.py` on tensors: from X to the labels, and to probabilities or else class scores."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from polytomy._types import Array
from polytomy.codebooks.graph import tally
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
from polytomy.estimators.trees.graph import searched
from polytomy.estimators.trees.models import TreeModels
from polytomy.probability import graph as probability
from polytomy.probability.arrays import log_normalize
from polytomy.tensors import ExportError, constant
from polytomy.tensors.operations import by_blocks, spread
from polytomy.tensors.steps import as_matrix, transformed

Then = Callable[[Any], Any]


class Answers(NamedTuple):
    labels: Any
    values: Any  # rows x classes


def answers(model: Reduction, X: Sequence[Any], probabilities: bool) -> Answers:
    """`predict`, and `predict_proba` or `decision_function`. X has a tensor for each input."""
    fitted = model._fitted
    while isinstance(models := fitted.models, PipelineModels):
        fitted, X = fitted.after_steps, transformed(models.steps, X)
    predictor = model._predictor(fitted)
    if isinstance(predictor, LabelPredictor):
        return _label_answers(predictor, X, probabilities)
    return _class_answers(predictor, X, probabilities)


def _from_scores(then: Then, fitted: Fitted, X: Sequence[Any], log_odds: bool) -> Any:
    """(rows, results), where `then` takes float64 (fitted columns, rows) to (results, rows)."""
    if isinstance(fitted.models, TreeModels):
        return _from_search(lambda scores, _: then(scores), fitted, X)
    return _from_models(then, fitted.models, fitted.n_features, X, log_odds)


def _from_search(then: Callable[[Any, Any], Any], fitted: Fitted, X: Sequence[Any]) -> Any:
    """The same for a label tree, where `then` is also told which labels were reached."""
    tree = fitted.models
    assert isinstance(tree, TreeModels)
    models, log_odds = tree.nodes.models, tree.nodes.has_probabilities
    return _from_models(lambda s: then(*searched(tree, s)), models, fitted.n_features, X, log_odds)


def _from_models(then: Then, models: Any, n_features: Any, X: Sequence[Any], log_odds: bool) -> Any:
    if isinstance(models, GenericModels) and not models.linear:
        return then(generic.scores(models, X, log_odds).clip(-_LARGEST_SCORE, _LARGEST_SCORE)).T
    models = models.linear if isinstance(models, GenericModels) else models
    if isinstance(models, KernelModels):
        score, size = partial(kernel.scores, models), kernel.block_rows(models)
    elif isinstance(models, LinearModels):
        score, size = partial(linear_scores, models), linear_block_rows(models)
    elif models is None:
        raise ExportError("it has no fitted binary model, and gives every row the same answer")
    else:
        raise ExportError(f"its {type(models).__name__} have no ONNX form")
    return by_blocks(lambda x: then(score(x).astype(np.float64)).T, as_matrix(X), n_features, size)


def _class_answers(predictor: ClassPredictor, X: Sequence[Any], probabilities: bool) -> Answers:
    fitted, task, present = predictor.fitted, predictor.task, predictor.task.present
    if predictor.asks_learner:
        raise ExportError("its learners have thresholds of their own, so set costs instead")
    log_odds = predictor.takes_log_odds
    ranking = evidence = _from_scores(lambda s: _evidence(predictor, s), fitted, X, log_odds)
    if predictor.costs is not None:
        ranking = _proba(predictor, evidence) @ -predictor.costs[np.ix_(present, present)]
    order = _precedence(predictor)
    candidates = constant(_as_labels(task.codebook.classes[present[order]]))
    labels = candidates[_in(order, ranking).argmax(axis=1)]
    if probabilities:
        return Answers(labels, spread(_proba(predictor, evidence), present, predictor.n_classes, 0))
    floor = ranking.min(axis=1)[:, None]
    scores = spread(ranking, present, predictor.n_classes, floor - 1 - abs(floor))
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
        raise ExportError(f"ONNX has no type for labels such as {max(classes)!r}")
    return labels if labels.dtype == bool else labels.astype(np.float64)


def _label_answers(predictor: LabelPredictor, X: Sequence[Any], probabilities: bool) -> Answers:
    fitted, task = predictor.fitted, predictor.task
    if predictor.asks_learner:
        raise ExportError("its learners have thresholds of their own, so set threshold instead")
    scores, candidates = (
        spread(part, task.columns, len(task.constants), 0) for part in _label_scores(fitted, X)
    )
    ranking, candidates = (part + _LARGEST_SCORE * task.constants for part in (scores, candidates))
    cutoffs = np.where(task.constants == 0, predictor.cutoffs, 0)
    labels = _with_at_least(candidates > cutoffs, candidates, predictor.fewest, task.constants)
    if isinstance(fitted.models, TreeModels):  # whose search may reach too few
        labels = _with_at_least(labels, ranking, predictor.fewest, task.constants)
    return Answers(
        labels.astype(np.int64), expit(ranking) if probabilities else scores + task.constants
    )


def _label_scores(fitted: Fitted, X: Sequence[Any]) -> tuple[Any, Any]:
    """Rows x fitted labels, and the same with -inf for any that a tree's search doesn't reach."""
    calibrator, n_labels = fitted.label_calibrator, len(fitted.task.columns)
    then = partial(probability.label_log_odds, calibrator) if calibrator else lambda scores: scores
    if not isinstance(fitted.models, TreeModels):
        return (scores := _from_scores(then, fitted, X, fitted.has_probabilities)), scores
    both = _from_search(lambda scores, reached: np.concatenate([then(scores), reached]), fitted, X)
    return (scores := both[:, :n_labels]), np.where(both[:, n_labels:] > 0, scores, -np.inf)


def _with_at_least(chosen: Any, ranking: Any, fewest: int, constants: Array) -> Any:
    """Each round gives every row that is short of labels the best of its others."""
    for _ in range(min(fewest, int(np.count_nonzero(constants >= 0)))):
        others = np.where(chosen | (constants < 0), -np.inf, ranking)
        is_best = others.argmax(axis=1)[:, None] == np.arange(len(constants))
        is_short = chosen.astype(np.float64).sum(axis=1, keepdims=True) < fewest
        chosen = chosen | (is_short & is_best & (others > -np.inf))
    return chosen
