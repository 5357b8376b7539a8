"""Leaving a row unanswered when the model is not sure of it."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.estimators.labels import read_labels
from polytomy.estimators.prediction import ClassPredictor
from polytomy.estimators.reduction import Reduction
from polytomy.estimators.scoring import join_rows


def confidence(model: Any, X: Any) -> Array:
    """How well each row fits the class that is predicted for it. Higher is surer.

    A probability compares the known classes with each other, so it can be high for a row of none
    of them. This asks instead whether every binary model answers as it should for that class. It
    is a smooth minimum of their margins: 1 less the 4-norm of their hinge losses, or the least
    margin where that is above 1.

    Parameters
    ----------
    model : fitted classifier
        One of polytomy's, with one class in each row, or a pipeline that ends in one.
    X : array-like, sparse matrix, DataFrame or sequence of length n_rows
        Rows, in any form that the model takes.

    Returns
    -------
    ndarray of shape (n_rows,)
        Comparable between the rows of one model, but not between models.

    Examples
    --------
    >>> from polytomy import OneVsRestClassifier
    >>> model = OneVsRestClassifier().fit([[0], [1], [5], [6], [10], [11]], list("aabbcc"))
    >>> confidence(model, [[0.5], [3], [40]]).argmax()
    np.int64(0)
    """
    return _answers(model, X)[1]


def confidence_cutoff(model: Any, X: Any, y: Any, error_rate: float) -> float:
    """The lowest `confidence` at which to answer, so that `error_rate` of the answers are wrong.

    One error is added to those counted, since the cut-off is chosen on the same rows. The rate is
    then met on average, over new rows like these; it is no guarantee for one batch.

    Parameters
    ----------
    model : fitted classifier
        As in `confidence`.
    X, y : array-like
        Rows that the model was not fitted on, and their labels. Include rows of classes that the
        model doesn't know, as often as they occur in use: any answer to them is wrong.
    error_rate : float
        The share of the answered rows that may be wrong, between 0 and 1.

    Returns
    -------
    float
        For `predict_if_sure`. It is -inf if every row can be answered.

    Raises
    ------
    ValueError
        If no cut-off reaches the rate on these rows.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from polytomy import OneVsRestClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = OneVsRestClassifier().fit(X[:300], y[:300])
    >>> cutoff = confidence_cutoff(model, X[300:900], y[300:900], error_rate=0.02)
    >>> bool(0.5 < np.mean(confidence(model, X[900:]) >= cutoff) < 1)
    True
    """
    if not isinstance(error_rate, Real) or not 0 < float(error_rate) < 1:
        raise ValueError(f"error_rate must be between 0 and 1, such as 0.05; got {error_rate!r}.")
    labels, (predicted, scores) = read_labels(y), _answers(model, X)
    if len(labels.numbers) != len(scores):
        raise ValueError(f"X has {len(scores)} rows and y has {len(labels.numbers)}.")
    is_wrong = labels.classes.astype(object)[labels.numbers] != predicted.astype(object)
    if is_wrong.all():
        raise ValueError(
            f"The model is wrong on every row: y has {listing(labels.classes)}, and it predicts "
            f"{listing(np.unique(predicted))}."
        )
    return lowest_cutoff(scores, is_wrong, error_rate)


def predict_if_sure(model: Any, X: Any, cutoff: float) -> np.ma.MaskedArray:
    """`predict`, with the rows masked whose `confidence` is under a cut-off.

    Parameters
    ----------
    model : fitted classifier
        As in `confidence`.
    X : array-like, sparse matrix, DataFrame or sequence of length n_rows
        Rows, in any form that the model takes.
    cutoff : float
        From `confidence_cutoff`, for this model.

    Returns
    -------
    MaskedArray of shape (n_rows,)
        `mask` is True for an unanswered row, and `tolist()` gives None there. `data` has every
        row's best guess.

    Examples
    --------
    >>> from polytomy import OneVsRestClassifier
    >>> model = OneVsRestClassifier().fit([[0], [1], [5], [6], [10], [11]], list("aabbcc"))
    >>> predict_if_sure(model, [[0.5], [40]], cutoff=0.0).tolist()
    ['a', None]
    """
    if not isinstance(cutoff, Real) or np.isnan(float(cutoff)):
        raise ValueError(f"cutoff must be a number, as confidence_cutoff gives; got {cutoff!r}.")
    predicted, scores = _answers(model, X)
    return np.ma.MaskedArray(predicted, mask=scores < cutoff)


def lowest_cutoff(scores: Array, is_wrong: Array, error_rate: float) -> float:
    order = np.argsort(-scores)
    ranked, n_answered = scores[order], np.arange(1, len(scores) + 1)
    ends = np.flatnonzero(np.append(ranked[1:] < ranked[:-1], True))  # equal rows go together
    rates = ((is_wrong[order].cumsum() + 1) / (n_answered + 1))[ends]
    if rates.min() > error_rate:
        raise ValueError(
            f"No cut-off reaches an error rate of {error_rate:g}: the lowest that these "
            f"{len(scores):,} rows can show is {rates.min():.2g}. Allow more errors, or hold out "
            "more rows."
        )
    last = ends[rates <= error_rate][-1]
    # Halfway to the next row, so that rounding doesn't decide the rows that equal this one.
    return float((ranked[last] + np.append(ranked, -np.inf)[last + 1]) / 2)


def _answers(model: Any, X: Any) -> tuple[Array, Array]:
    """Each row's predicted class and its confidence."""
    while isinstance(model, Pipeline):
        model, X = model[-1], model[:-1].transform(X) if len(model) > 1 else X
    if not isinstance(model, Reduction):
        raise TypeError(
            "model must be one of polytomy's classifiers, or a pipeline that ends in one; got "
            f"{type(model).__name__}. For a search, pass its best_estimator_."
        )
    predictor, X = model._predictor_for(X)
    if not isinstance(predictor, ClassPredictor):
        raise ValueError("confidence is for one class per row. A multilabel model has threshold.")
    answers = partial(_block_answers, predictor)
    winners, scores = join_rows(answers, predictor.fitted, X, model.n_jobs)
    return model.classes_[predictor.task.present[winners]], scores


def _block_answers(predictor: ClassPredictor, X: Any) -> tuple[Array, Array]:
    scores = predictor.scores(X)
    winners = predictor.winners(predictor.rank(scores))
    scores = predictor.column_scores(X, scores)
    signs = predictor.task.code.rows(winners)
    margins = np.where(signs == 0, np.inf, np.multiply(signs, scores, dtype=np.float64))
    loss = np.square(np.square(np.maximum(1 - margins, 0))).sum(axis=1) ** 0.25
    return winners, np.where(loss > 0, 1 - loss, margins.min(axis=1, initial=np.inf))
