"""Fitting and scoring the models of a comparison whose y is multilabel."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._rows import take_rows
from polytomy._threads import spans
from polytomy._types import Array
from polytomy.estimators import forms
from polytomy.estimators.tags import Tagging, read_for_model
from polytomy.studies.entrants import Entrant
from polytomy.studies.trials import Rows, import_pandas

_BLOCK = 2**22  # scores
_LEAST_PROBABILITY = np.finfo(np.float64).eps


def divisible(y: Any, labels: Tagging) -> Any:
    """y in a form that no subset of its rows can change: a list of single tags would be classes."""
    if forms.is_tags(labels.form):
        return forms.write(labels.indicator, labels.classes, "sets in python")
    return np.asarray(y) if labels.form == "dense" else y


def fits(
    models: dict[str, Entrant],
    folds: Iterator[tuple[Rows, Rows]],
    labels: Tagging,
    probability: bool,
) -> Iterator[dict[str, Any]]:
    def indicator(y: Any) -> sparse.csr_array:
        return read_for_model(y, labels.classes, labels.form).among(labels.classes)

    for number, (train, test) in enumerate(folds):
        truth = indicator(test.y)
        weights = np.ones(truth.shape[0]) if test.weight is None else test.weight
        for name, entrant in models.items():
            model, predicted, figures = entrant.run(train, test)
            scores = decision_scores(truth, indicator(predicted), weights)
            known = truth[:, _columns_of(model, labels)]
            scores |= _ranking_scores(model, test.X, known, weights, probability)
            yield {"codebook": name, "fold": number, **scores, **figures}


def decision_scores(
    truth: sparse.csr_array, predicted: sparse.csr_array, weights: Array
) -> dict[str, float]:
    """As in scikit-learn, a label that is neither true nor predicted in any row has an F1 of 0."""
    hits = weights @ truth.multiply(predicted)
    sizes = np.maximum(weights @ truth + weights @ predicted, 1e-300)
    return {
        "micro_f1": float(2 * hits.sum() / sizes.sum()),
        "macro_f1": float(np.mean(2 * hits / sizes)),
        "accuracy": float(np.average((truth != predicted).sum(axis=1) == 0, weights=weights)),
    }


def _columns_of(model: Any, labels: Tagging) -> Any:
    """Where the model's labels stand among all. A fold may lack some tags, but never a column."""
    if not forms.is_tags(labels.form):
        return slice(None)
    return import_pandas().Index(labels.classes).get_indexer(model.classes_)


def _ranking_scores(
    model: Any, X: Any, truth: sparse.csr_array, weights: Array, probability: bool
) -> dict[str, float]:
    blocks = spans(truth.shape[0], _BLOCK // truth.shape[1])
    results = [_by_row(model, take_rows(X, rows), truth[rows].toarray()) for rows in blocks]
    precision, loss = np.average(np.hstack(results), axis=1, weights=weights).tolist()
    return {"precision_at_1": precision} | ({"log_loss": loss} if probability else {})


def _by_row(model: Any, X: Any, truth: Array) -> Array:
    """Whether each row's first label is right, and its log loss over the model's labels."""
    if hasattr(model, "predict_proba"):
        scores = model.predict_proba(X)
        if isinstance(scores, list):  # scikit-learn's multioutput form
            scores = np.column_stack([1 - item[:, 0] for item in scores])
        losses = -np.log(np.where(truth, scores, 1 - scores).clip(_LEAST_PROBABILITY)).sum(axis=1)
    else:
        scores, losses = model.decision_function(X), np.full(len(truth), np.nan)
    return np.array([truth[np.arange(len(truth)), scores.argmax(axis=1)], losses])
