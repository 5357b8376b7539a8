"""Everything that touches scikit-learn's private names or differs between its versions."""

import inspect
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.metrics._scorer import _BaseScorer, _MultimetricScorer
from sklearn.model_selection import _validation
from sklearn.model_selection._search import BaseSearchCV, _yield_masked_array_for_each_param
from sklearn.multiclass import _ConstantPredictor
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, _safe_indexing, get_tags, metadata_routing
from sklearn.utils._param_validation import Interval
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import (
    _check_feature_names,
    _check_method_params,
    _check_n_features,
    _num_samples,
)

from polytomy._known import stock_name
from polytomy._types import Array
from polytomy._warnings import collected_warnings

count_rows = _num_samples
index = _safe_indexing

# From 1.7, linear learners count sample weights, not rows, when they balance their classes.
BALANCES_BY_WEIGHT = "sample_weight" in inspect.signature(compute_class_weight).parameters

# From 1.10, scikit-learn's own estimators request the sample weights that their methods take.
RequestsWeights: Any = getattr(metadata_routing, "AutoRequestMixin", type("NoRequests", (), {}))


def mean_as_subtracted(scaler: StandardScaler, dtype: Any) -> Array:
    """Newer versions round a scaler's mean to the dtype of X first, which large offsets show."""
    rounds_first = not StandardScaler().fit([[0.1]]).transform(np.full((1, 1), 0.1, np.float32))
    return scaler.mean_.astype(dtype) if rounds_first else scaler.mean_


def has_callbacks(learner: Any) -> bool:
    return bool(getattr(learner, "_skl_callbacks", None))


def is_search(learner: Any) -> bool:
    return isinstance(learner, BaseSearchCV)


def is_replaced(kind: type) -> bool:
    """Whether `patch_sklearn` has put this class in the place of scikit-learn's."""
    return str(kind.__module__).startswith(("sklearnex.", "daal4py."))


def stock_class(kind: type) -> type:
    """scikit-learn's class of that name, which a replacement derives from."""
    return next((base for base in kind.__mro__ if stock_name(base) == kind.__name__), kind)


def check_parameters(learner: Any) -> None:
    """Raise the error that the learner's own `fit` would for a bad parameter."""
    learner._validate_params()


def tags_of(learner: Any) -> Tags:
    """The learner's tags; a learner from outside scikit-learn may have none."""
    return get_tags(learner if hasattr(learner, "__sklearn_tags__") else BaseEstimator())


def is_pairwise(learner: Any) -> bool:
    """Whether X is a precomputed kernel or matrix of distances."""
    return bool(tags_of(learner).input_tags.pairwise)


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
    )


def fit_two_rows(learner: Any, sparse_input: bool = False) -> Any:
    """A clone fitted on a trivial problem, without printing or drawing from NumPy's generator."""
    X, settings = np.eye(2), learner.get_params()
    quiet = {name: 0 for name in ("random_state", "verbose") if name in settings}
    model = clone(learner).set_params(**quiet)
    model.fit(sparse.csr_matrix(X) if sparse_input else X, [0, 1])
    return model.set_params(**{name: settings[name] for name in quiet})


def fitted_shell(learner: Any, sparse_input: bool = False) -> Any:
    """A clone with the private state of a binary fit, to be given its real coefficients."""
    with collected_warnings():
        return fit_two_rows(learner, sparse_input)


def constant_predictor(label: int, n_features: int | None) -> Any:
    """What scikit-learn's one-vs-rest keeps for a label that every row has, or that none has."""
    model = _ConstantPredictor()
    model.y_, model.n_features_in_ = np.array([label]), n_features
    return model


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


def unpatched(model: Any) -> Any:
    """scikit-learn's equal of intelex's `SVC` or `LogisticRegression`; None for anything else."""
    kind: Any = stock_class(type(model))
    if not is_replaced(type(model)) or stock_name(kind) not in ("SVC", "LogisticRegression"):
        return None
    learner = kind(**{name: getattr(model, name) for name in kind().get_params()})
    if hasattr(model, "_metadata_request"):
        learner._metadata_request = model._metadata_request
    if not hasattr(model, "classes_"):
        return learner
    if len(model.classes_) > 2:
        return None
    if kind.__name__ == "LogisticRegression":
        shell, names = fitted_shell(learner), ["coef_", "intercept_"]
    elif hasattr(model, "_onedal_estimator") and not hasattr(model, "predict_proba"):
        shell, names = (
            fitted_shell(learner, sparse.issparse(model.support_vectors_)),
            ["shape_fit_"],
        )
        coef = sparse.csr_array(model.dual_coef_).toarray()[0].astype(np.float64)
        load_svc(shell, float(model._gamma), coef, float(model.intercept_[0]))
        shell.support_ = model.support_.astype(np.int32)
        shell.support_vectors_ = libsvm_matrix(model.support_vectors_.astype(np.float64))
    else:
        return None
    for name in [*names, "classes_", "n_iter_", "n_features_in_", "feature_names_in_"]:
        if hasattr(model, name):
            setattr(shell, name, getattr(model, name))
    return shell


def logistic_penalty_name(learner: Any) -> str:
    """Which of a `LogisticRegression`'s parameters sets the strength of its penalty."""
    return "alpha" if isinstance(getattr(learner, "C", ""), str) else "C"


fit_and_score = _validation._fit_and_score
score = _validation._score
cut_params = _check_method_params
report_failed_fits = _validation._warn_or_raise_about_fit_failures


def at_least(least: int) -> Any:
    """For `_parameter_constraints`: an integer."""
    return Interval(Integral, least, None, closed="left")


def parameter_columns(candidates: list[dict[str, Any]]) -> dict[str, Any]:
    """The entries of `cv_results_` that list the candidates."""
    return dict(_yield_masked_array_for_each_param(candidates), params=candidates)


def public_scorer(scorer: Any) -> Any:
    """As a search's `scorer_` has it: a dict if there are several."""
    return scorer._scorers if isinstance(scorer, _MultimetricScorer) else scorer


def shows_rows(scorer: Any) -> bool:
    """Whether a user's code gets X. That of `make_scorer` gets only y and the predictions."""
    if isinstance(scorer, _MultimetricScorer):
        return any(map(shows_rows, scorer._scorers.values()))
    return not isinstance(scorer, _BaseScorer)


class Search(BaseSearchCV):
    """The steps of a search's `fit` that come before and after its trials."""

    def _scorer_and_routes(self, X: Any, params: dict[str, Any]) -> tuple[Any, Any]:
        routes = self._get_routed_params_for_fit(_check_method_params(X, params))
        return self._get_scorers()[0], routes

    def _public_scorer(self) -> Any:
        return public_scorer(self._get_scorers()[0])

    def _summarise(self, candidates: list[Any], n_splits: int, trials: list[Any]) -> dict[str, Any]:
        """The fitted attributes, from each candidate's results on each split."""
        report_failed_fits(trials, self.error_score)
        if callable(self.scoring):
            _validation._insert_error_scores(trials, self.error_score)
        results = self._format_results(candidates, n_splits, trials)
        if is_multimetric := isinstance(trials[0]["test_scores"], dict):
            self._check_refit_for_multimetric(trials[0]["test_scores"])
        found = {"cv_results_": results, "n_splits_": n_splits, "multimetric_": is_multimetric}
        if self.refit or not is_multimetric:
            metric = self.refit if is_multimetric else "score"
            best = self._select_best_index(self.refit, metric, results)
            found |= {"best_index_": best, "best_params_": candidates[best]}
            if not callable(self.refit):
                found["best_score_"] = results[f"mean_test_{metric}"][best]
        return found
