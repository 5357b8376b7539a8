"""Which engine fits a learner. Shared engines are imported only when chosen: they need Numba.

A shared engine takes a learner only if it knows its class, every attribute, and every word among
its settings. So what a later scikit-learn adds costs speed, and never changes a model.
"""

import warnings
from collections.abc import Callable
from functools import lru_cache
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from sklearn import linear_model, svm
from sklearn.exceptions import ConvergenceWarning

from polytomy import _sklearn
from polytomy._checks import listing
from polytomy._known import stock_name, unknown_attributes
from polytomy._warnings import collected_warnings
from polytomy.engines.generic.engine import GenericEngine
from polytomy.engines.interface import Engine

_WEAKEST_PENALTY = 1e12  # as C; the linear engine needs a penalty to know when it is done
_TOO_WEAK = "it has next to no penalty (keep C under 1e12, or alpha over 1e-12)"
_NO_STEPS = "its max_iter is 0 (raise it)"
_UPGRADE = "a later polytomy may know it"


def choose_engine(learner: Any, choice: str, fit_params: dict[str, Any]) -> type[Engine]:
    """The engine for the `engine` parameter's value `choice`."""
    if choice == "generic":
        return GenericEngine
    reason = obstacle(learner, fit_params)
    if reason and choice == "shared":
        raise ValueError(f"No shared engine can fit this learner: {reason}. Or use engine='auto'.")
    if reason:
        return GenericEngine
    for category, message in _try_out(learner).warnings:  # its own fit would have given them
        warnings.warn(message, category, stacklevel=4)
    if type(learner).__name__ == "SVC":
        from polytomy.engines.kernel_svm.engine import KernelEngine

        return KernelEngine
    from polytomy.engines.linear.engine import LinearEngine

    return LinearEngine


def obstacle(learner: Any, fit_params: dict[str, Any]) -> str | None:
    """Why a shared engine might not be the same as the learner, and what would avoid that."""
    kind = type(learner)
    rules = _RULES.get(kind.__name__)
    if rules and _sklearn.is_replaced(getattr(rules.home, kind.__name__)):
        return f"scikit-learn's {kind.__name__} has been replaced (leave out patch_sklearn)"
    if rules is None or not stock_name(kind):
        return f"it is a {kind.__name__} (use exactly one of scikit-learn's {', '.join(_RULES)})"
    if fit_params:
        return f"it is given the fit argument {next(iter(fit_params))!r} (leave that out)"
    _sklearn.check_parameters(learner)
    return _unknown(learner, rules) or _unsupported(learner, rules) or _try_out(learner).obstacle


def _unknown(learner: Any, rules: "_Rules") -> str | None:
    settings = vars(learner)
    if _sklearn.has_callbacks(learner):
        return "it has callbacks, which only its own solver calls (leave out set_callbacks)"
    if names := unknown_attributes(learner):
        return f"it has the unknown setting {listing(sorted(names))} ({_UPGRADE})"
    for name in rules.needs.split():
        if name not in settings:
            return f"it has lost the parameter {name!r} ({_UPGRADE})"
    for name, value in settings.items():
        if isinstance(value, str) and value not in rules.words.get(name, "").split():
            return f"it has the unknown setting {name}={value!r} ({_UPGRADE})"
    return None


def _unsupported(learner: Any, rules: "_Rules") -> str | None:
    weights = learner.class_weight
    if isinstance(weights, dict) and not all(weight > 0 for weight in weights.values()):
        return "its class_weight is not positive (set zero weights on the reduction)"
    return next((reason for reason, applies in rules.limits(learner).items() if applies), None)


class _Trial(NamedTuple):
    obstacle: str | None
    warnings: list[tuple[type[Warning], str]]


def _try_out(learner: Any) -> _Trial:
    """Fit two rows. Only the learner's own `fit` knows what it refuses and what it deprecates."""
    kind: Any = type(learner)
    return _trial(kind, **{name: getattr(learner, name) for name in _tried_parameters(kind)})


@lru_cache
def _tried_parameters(kind: Any) -> list[str]:
    return [name for name in kind().get_params() if name not in ("class_weight", "random_state")]


@lru_cache(maxsize=256, typed=True)
def _trial(kind: Any, **settings: Any) -> _Trial:
    with collected_warnings() as collected:
        try:
            model = _sklearn.fit_two_rows(kind(**settings))
        except Exception as error:  # the generic engine will raise it
            return _Trial(f"its own fit refuses its settings ({error})", [])
    if names := unknown_attributes(model):
        return _Trial(f"its own fit sets the unknown {listing(sorted(names))} ({_UPGRADE})", [])
    return _Trial(None, [item for item in collected if item[0] is not ConvergenceWarning])


def _svc(svc: Any) -> dict[str, bool]:
    return {
        _NO_STEPS: svc.max_iter == 0,
        "its kernel is a function (name one, or precompute it)": callable(svc.kernel),
        "it has probability=True (set that on the reduction)": hasattr(svc, "predict_proba"),
    }


def _logistic(model: Any) -> dict[str, bool]:
    settings = _sklearn.logistic_settings(model)
    is_multinomial = getattr(model, "multi_class", None) == "multinomial"
    return {
        _TOO_WEAK: settings.C > _WEAKEST_PENALTY,
        "its penalty is not L2 (leave out l1_ratio and penalty)": not settings.is_l2,
        "it is multinomial (leave out multi_class)": is_multinomial,
        _NO_STEPS: model.max_iter == 0,
    }


def _linear_svc(model: Any) -> dict[str, bool]:
    return {
        "its penalty is not L2 (leave out penalty)": model.penalty != "l2",
        _TOO_WEAK: model.C > _WEAKEST_PENALTY,
        "it is a Crammer-Singer machine (leave out multi_class)": model.multi_class != "ovr",
        _NO_STEPS: model.max_iter == 0,
    }


def _ridge(model: Any) -> dict[str, bool]:
    return {
        "its alpha is an array (give one number)": isinstance(model.alpha, np.ndarray),
        _TOO_WEAK: np.min(model.alpha) < 1 / _WEAKEST_PENALTY,
        "its coefficients must be positive (leave out positive)": model.positive,
    }


class _Rules(NamedTuple):
    home: ModuleType
    needs: str  # the parameters that are read without a default
    words: dict[str, str]  # for each parameter, the strings whose meaning we know
    limits: Callable[[Any], dict[str, bool]]  # known settings that the engine doesn't honour


_RULES = {
    "SVC": _Rules(
        svm,
        "C cache_size class_weight coef0 degree gamma kernel max_iter tol",
        {
            "class_weight": "balanced",
            "decision_function_shape": "ovo ovr",
            "gamma": "auto scale",
            "kernel": "linear poly precomputed rbf sigmoid",
            "probability": "deprecated",
        },
        _svc,
    ),
    "LogisticRegression": _Rules(
        linear_model,
        "class_weight fit_intercept l1_ratio max_iter solver tol",
        {
            "C": "deprecated",
            "class_weight": "balanced",
            "dual": "deprecated",
            "intercept_scaling": "deprecated",
            "multi_class": "auto deprecated multinomial ovr",
            "penalty": "deprecated elasticnet l1 l2",
            "solver": "auto lbfgs liblinear newton-cd newton-cd-gram newton-cg newton-cholesky "
            "sag saga",
        },
        _logistic,
    ),
    "LinearSVC": _Rules(
        svm,
        "C class_weight fit_intercept intercept_scaling loss max_iter multi_class penalty tol",
        {
            "class_weight": "balanced",
            "dual": "auto",
            "loss": "hinge squared_hinge",
            "multi_class": "crammer_singer ovr",
            "penalty": "l1 l2",
        },
        _linear_svc,
    ),
    "RidgeClassifier": _Rules(
        linear_model,
        "alpha class_weight fit_intercept max_iter positive solver tol",
        {"class_weight": "balanced", "solver": "auto cholesky lbfgs lsqr sag saga sparse_cg svd"},
        _ridge,
    ),
}
