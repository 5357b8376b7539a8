"""scikit-learn's own multiclass learners, restated as the reductions that they are inside."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.class_weight import compute_class_weight

from polytomy._known import stock_name
from polytomy._sklearn import BALANCES_BY_WEIGHT
from polytomy._types import Array
from polytomy.estimators import OneVsOneClassifier, OneVsRestClassifier
from polytomy.estimators.labels import read_labels
from polytomy.estimators.reduction import Reduction

LEARNERS = "SVC", "LinearSVC", "RidgeClassifier"


class Restated(NamedTuple):
    classifier: Reduction
    side_weights: Array | None = None


class _AsSVC(OneVsOneClassifier):
    """Its decoder is that of `SVC.predict`, whose `decision_function` has another."""

    def decision_function(self, X: Any) -> Array:
        if self.n_classes_ > 2 and self.estimator.decision_function_shape == "ovo":
            return -self.column_scores(X)
        return super(_AsSVC, changed(self, decoding="vote")).decision_function(X)


def changed(classifier: Any, **attributes: Any) -> Any:
    """A copy that shares everything else. `copy` would store and check the whole fit."""
    other = object.__new__(type(classifier))
    vars(other).update(vars(classifier), **attributes)
    return other


def obstacle(learner: Any) -> str | None:
    """Why a learner that is not one of our classifiers can't be restated as one."""
    name = stock_name(type(learner))
    if name not in LEARNERS:
        return (
            f"it is a {type(learner).__name__} (use one of polytomy's classifiers, or exactly one "
            f"of scikit-learn's {', '.join(LEARNERS)})"
        )
    if name == "SVC" and learner.max_iter != -1:
        return "its scores depend on where LIBSVM is after max_iter steps (leave that out)"
    if name == "SVC" and learner.break_ties and learner.decision_function_shape == "ovo":
        return "it has both break_ties and decision_function_shape='ovo' (leave one out)"
    return None


def restate(learner: Any, y: Any, weights: Array | None) -> Restated:
    name, labels = type(learner).__name__, read_labels(y)
    by_weight = {"sample_weight": weights} if name == "LinearSVC" and BALANCES_BY_WEIGHT else {}
    factors = np.ones(len(labels.classes))
    if learner.class_weight is not None:
        y = labels.classes[labels.numbers]
        factors = compute_class_weight(
            learner.class_weight, classes=labels.classes, y=y, **by_weight
        )
    if not np.all(factors * np.bincount(labels.numbers, weights) > 0):
        raise ValueError(f"{name} has its own way with a class that has no weight.")
    plain = clone(learner).set_params(class_weight=None)
    if name == "LinearSVC" and len(factors) > 2:  # LIBLINEAR weights only a column's own class
        return Restated(OneVsRestClassifier(plain), np.column_stack([factors**0, factors]))
    by_label = dict(zip(labels.classes.tolist(), factors.tolist(), strict=True))
    class_weight = None if learner.class_weight is None else by_label
    if name != "SVC":
        return Restated(OneVsRestClassifier(plain, class_weight=class_weight))
    decoding = "vote" if learner.break_ties else "hamming"
    return Restated(_AsSVC(plain, decoding=decoding, class_weight=class_weight))


def scale_gamma(X: Any) -> float:
    """What `gamma="scale"` means to a bare `SVC`: one value for all its pairs."""
    X = X.astype(np.float64, copy=False)
    variance = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    return float(1 / (X.shape[1] * variance)) if variance else 1.0
