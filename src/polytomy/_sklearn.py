"""Everything that touches scikit-learn's private names or differs between its versions."""

import inspect
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import _check_feature_names, _check_n_features, _num_samples

from polytomy._types import Array

count_rows = _num_samples
index = _safe_indexing

# From 1.7, linear learners count sample weights, not rows, when they balance their classes.
BALANCES_BY_WEIGHT = "sample_weight" in inspect.signature(compute_class_weight).parameters


def check_parameters(learner: Any) -> None:
    """Raise the error that the learner's own `fit` would for a bad parameter."""
    learner._validate_params()


def tags_of(learner: Any) -> Tags:
    """The learner's tags; a learner from outside scikit-learn may have none."""
    return get_tags(learner if hasattr(learner, "__sklearn_tags__") else BaseEstimator())


def describe_features(X: Any) -> tuple[int | None, Array | None]:
    """The number and the names of X's features, where it has them."""
    if isinstance(X, np.ndarray) or sparse.issparse(X):
        return (X.shape[1] if X.ndim > 1 else None), None
    record = BaseEstimator()
    _check_feature_names(record, X, reset=True)
    _check_n_features(record, X, reset=True)
    return getattr(record, "n_features_in_", None), getattr(record, "feature_names_in_", None)


def check_feature_names(model: Any, X: Any) -> None:
    has_no_names = isinstance(X, np.ndarray) or sparse.issparse(X)
    if not has_no_names or hasattr(model, "feature_names_in_"):
        _check_feature_names(model, X, reset=False)


def tree_input(model: Any, X: Any) -> Any:
    """X as a fitted tree or forest would check it and convert it before predicting."""
    if hasattr(model, "estimators_"):
        return model._validate_X_predict(X)
    return model._validate_X_predict(X, check_input=True)


class LogisticSettings(NamedTuple):
    """What a `LogisticRegression` minimises, whichever version's parameters say it."""

    C: float  # infinite without a penalty
    is_l2: bool
    is_liblinear: bool  # which penalises the intercept, as a feature of value `intercept_scaling`
    intercept_scaling: float
    dual: bool


def logistic_settings(learner: Any) -> LogisticSettings:
    """`l1_ratio` replaces `penalty` from 1.8, and `alpha` replaces `C` from 1.10."""

    def setting(name: str, default: Any) -> Any:
        value = getattr(learner, name, "deprecated")
        return default if isinstance(value, str) and value == "deprecated" else value

    alpha, penalty = float(setting("alpha", 1)), setting("penalty", "l2")
    is_liblinear = learner.solver == "liblinear"
    return LogisticSettings(
        C=float(setting("C", 1 / alpha if alpha else np.inf)) if penalty else np.inf,
        is_l2=penalty == "l2" and not learner.l1_ratio,
        is_liblinear=is_liblinear,
        intercept_scaling=float(setting("intercept_scaling", 1)) if is_liblinear else 1.0,
        dual=bool(setting("dual", False)),
    )


def fitted_shell(learner: Any, sparse_input: bool = False) -> Any:
    """A clone with the private state of a binary fit, to be given its real coefficients."""
    X = np.eye(2)
    with warnings.catch_warnings(action="ignore"):
        return clone(learner).fit(sparse.csr_matrix(X) if sparse_input else X, [0, 1])


def load_svc(svc: Any, gamma: float, coef: Array, intercept: float) -> None:
    """Give a shell its dual solution. LIBSVM keeps private copies, with the opposite sign."""
    svc.dual_coef_ = sparse.csr_matrix(coef[None]) if svc._sparse else coef[None]
    svc.intercept_ = np.array([intercept])
    svc._dual_coef_, svc._intercept_ = -svc.dual_coef_, -svc.intercept_
    svc._n_support = np.array([np.sum(coef < 0), np.sum(coef > 0)], dtype=np.int32)
    svc._gamma = gamma


def libsvm_matrix(points: Any) -> Any:
    """Support vectors as a fitted `SVC` holds them."""
    if not sparse.issparse(points):
        return np.ascontiguousarray(points)
    parts = points.data, points.indices.astype(np.int32), points.indptr.astype(np.int32)
    return sparse.csr_matrix(parts, shape=points.shape)
