"""Comparing a graph's answers with its model's."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnxruntime

from polytomy._types import Array
from polytomy.decoding import LOSSES
from polytomy.estimators.label_prediction import LabelPredictor
from polytomy.estimators.trees.models import TreeModels
from polytomy.export.inputs import Feed
from polytomy.tensors import ExportError

# In a probability, or in a score as a share of the row's largest. Most of skl2onnx's operators
# compute in float32, so the limit for float64 is far above what our own need.
TOLERANCE = {np.dtype(np.float64): 1e-4, np.dtype(np.float32): 2e-3}
_SILENT = 4  # the runtime's errors reach us as exceptions


def check(graph: Any, classifier: Any, blocks: Iterable[tuple[Feed, Any]]) -> None:
    """`blocks` has runs of rows, as the graph takes them and as they reach the classifier."""
    options, start = onnxruntime.SessionOptions(), 0
    options.log_severity_level = _SILENT
    session = _by_runtime(
        onnxruntime.InferenceSession, graph.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    for feed, X in blocks:
        is_single = any(values.dtype == np.float32 for values in feed.values())
        tolerance = TOLERANCE[np.dtype(np.float32 if is_single else np.float64)]
        scores = _class_scores(classifier, X)  # first, so that bad rows get the model's own error
        labels, values = _by_runtime(session.run, None, feed)
        _compare(classifier, X, scores, labels, values, tolerance, start)
        start += len(labels)


def _by_runtime(function: Any, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:  # its errors have no base class of their own
        is_about_types = any(words in str(error) for words in ("Type Error", "NOT_IMPLEMENTED"))
        hint = " Some of skl2onnx's graphs run only on a float32 sample." * is_about_types
        raise ExportError(f"onnxruntime can't run its graph.{hint} {error}") from error


def _compare(
    model: Any, X: Any, scores: Array, labels: Array, values: Array, tolerance: float, start: int
) -> None:
    has_probabilities = hasattr(model, "predict_proba")
    expected = model.predict_proba(X) if has_probabilities else scores
    sizes = np.maximum(np.abs(scores).max(axis=1), 1)
    allowed = tolerance * (1 if has_probabilities else sizes)
    errors = np.abs(values - expected).max(axis=1)
    behind = _shortfall(model, X, labels, scores)
    if np.all(errors <= allowed) and np.all(behind <= 2 * tolerance):
        return
    slack = _swing(model, X, tolerance)
    is_right = (errors <= allowed + slack) & (behind <= 2 * (tolerance * sizes + slack))
    if not is_right.all():
        row, what = int(np.argmin(is_right)), "probabilities" if has_probabilities else "scores"
        raise ExportError(
            f"its graph disagrees with it on row {start + row} of the sample, where the {what} "
            f"differ by {errors[row]:.2g} and the label is {labels[row]}"
        )


def _class_scores(model: Any, X: Any) -> Array:
    scores = model.decision_function(X)
    return scores if scores.ndim == 2 else np.column_stack([-scores, scores])


def _shortfall(model: Any, X: Any, labels: Array, scores: Array) -> Array:
    """How far each row's labels are from those of `predict`, by the model's own scores."""
    if labels.ndim == 2:
        return _label_shortfall(model, X, labels, scores)
    ours, theirs = (
        scores.max(axis=1, where=chosen[:, None] == model.classes_, initial=-np.inf)
        for chosen in (model.predict(X), labels)
    )
    return np.abs(ours - theirs)


def _label_shortfall(model: Any, X: Any, labels: Array, scores: Array) -> Array:
    """How far each row's scores would have to move for a multilabel model to give these labels."""
    predictor = model._predictor(model._fitted)
    differs = labels != model._predict(X).toarray()
    to_cutoffs = np.abs(scores - predictor.cutoffs).max(axis=1, where=differs, initial=0)
    # Two labels may also have changed places as the last one that `min_labels` adds.
    lowest = scores.min(axis=1, keepdims=True, where=differs, initial=np.inf)
    apart = (scores - lowest).max(axis=1, where=differs, initial=0)
    is_swap = (differs.sum(axis=1) == 2) & (labels.sum(axis=1) == predictor.fewest)
    return np.where(is_swap, np.minimum(to_cutoffs, apart), to_cutoffs)


def _swing(model: Any, X: Any, rounding: float) -> Array | float:
    """How far each row's results may jump where rounding decides a vote or a search."""
    predictor, X = model._predictor_for(X)
    fitted = predictor.fitted
    if isinstance(fitted.models, TreeModels):
        return _swing_of_search(predictor, X) if fitted.models.is_stacked else 0.0
    if isinstance(predictor, LabelPredictor):
        return 0.0
    n_close = np.count_nonzero(np.abs(predictor.scores(X)) <= rounding, axis=1)
    if fitted.calibrator:
        return np.where(fitted.calibrator.keeps_winner & (n_close > 0), np.inf, 0)
    if not predictor.decodes:
        return 0.0
    method, loss = predictor.decoder.method, predictor.decoder.loss
    counts_signs = method == "vote" or loss is LOSSES["hamming"]
    return n_close * (predictor.n_classes if method == "dag" else counts_signs)


def _swing_of_search(predictor: Any, X: Any) -> Array:
    """Two nodes that tie for the last place in the beam change places if the row moves a little."""
    step = 1000 * np.finfo(X.dtype).eps
    lower, upper = (predictor.decision_function(X * (1 + side * step)) for side in (-1, 1))
    return 2 * np.abs(upper - lower).reshape(len(upper), -1).max(axis=1)
