"""Accuracy, row by row. scikit-learn's checks of y would take longer than a shared fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from polytomy._types import Array
from polytomy.engines.pipeline.split import last_step
from polytomy.estimators.labels import read_weights
from polytomy.estimators.reduction import Reduction
from polytomy.search.held_out import HeldOutModel


class Mean(float):
    """A score that is the mean of its `terms`, which allow a paired test."""

    terms: Array


@dataclass(frozen=True)
class Accuracy:
    """For a y of one label in each row, and a `scorer` that is accuracy or the estimator's own."""

    scorer: Any
    is_own: bool

    def __call__(self, model: Any, X: Any, y: Any, **params: Any) -> Any:
        is_standard = not self.is_own or isinstance(model, HeldOutModel) or _scores_accuracy(model)
        is_signed = params.get("sample_weight") is not None and np.min(params["sample_weight"]) < 0
        if not is_standard or is_signed or params.keys() - {"sample_weight"}:
            return self.scorer(model, X, y, **params)
        predicted, y = np.asarray(model.predict(X)), np.asarray(y).ravel()
        if (
            predicted.shape != y.shape
            or (self.is_own and not len(y))
            or predicted.dtype.kind == "f"
        ):
            return self.scorer(model, X, y, **params)
        terms, weights = predicted == y, read_weights(params.get("sample_weight"), len(y))
        score = Mean(np.average(terms, weights=weights))
        score.terms = terms if weights is None else terms * weights / weights.mean()
        return score


def _scores_accuracy(model: Any) -> bool:
    return getattr(type(last_step(model)), "score", None) in (
        ClassifierMixin.score,
        Reduction.score,
    )
