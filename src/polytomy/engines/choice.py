"""Which engine fits a learner. Shared engines are imported only when chosen: they need Numba."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import SVC, LinearSVC

from polytomy import _sklearn
from polytomy.engines.generic.engine import GenericEngine
from polytomy.engines.seam import Engine

_WEAKEST_PENALTY = 1e12  # as C; the linear engine needs a penalty to know when it is done


def choose_engine(learner: Any, choice: str, fit_params: dict[str, Any]) -> type[Engine]:
    """The engine for the `engine` parameter's value `choice`."""
    if choice == "generic":
        return GenericEngine
    obstacle = _obstacle(learner, fit_params)
    if obstacle and choice == "shared":
        raise ValueError(f"No shared engine can fit this learner: {obstacle}. Use engine='auto'.")
    if obstacle:
        return GenericEngine
    if type(learner) is SVC:
        from polytomy.engines.kernel_svm.engine import KernelEngine

        return KernelEngine
    from polytomy.engines.linear.engine import LinearEngine

    return LinearEngine


def _obstacle(learner: Any, fit_params: dict[str, Any]) -> str | None:
    """Why a shared engine would not be the same as the learner, if it wouldn't."""
    obstacles = _OBSTACLES.get(type(learner))  # the exact type: a subclass may override anything
    if obstacles is None:
        known = ", ".join(kind.__name__ for kind in _OBSTACLES)
        return f"it is a {type(learner).__name__}, and they take scikit-learn's {known}"
    if fit_params:
        return f"it is given the fit argument {next(iter(fit_params))!r}"
    _sklearn.check_parameters(learner)
    weights = learner.class_weight
    if isinstance(weights, dict) and not all(weight > 0 for weight in weights.values()):
        return "its class_weight is not positive"
    return next((reason for reason, applies in obstacles(learner).items() if applies), None)


def _svc(svc: SVC) -> dict[str, bool]:
    return {
        "its max_iter is 0": svc.max_iter == 0,
        "its kernel is a function": callable(svc.kernel),
        "it has probability=True (set that on the reduction)": hasattr(svc, "predict_proba"),
    }


def _logistic(model: LogisticRegression) -> dict[str, bool]:
    settings = _sklearn.logistic_settings(model)
    return {
        "its penalty is not L2": not settings.is_l2,
        "it has next to no penalty": settings.C > _WEAKEST_PENALTY,
        "it has both C and alpha": model.C != "deprecated" and getattr(model, "alpha", 1) != 1,
        "its solver has no dual form": settings.dual and not settings.is_liblinear,
        "it is multinomial": getattr(model, "multi_class", None) == "multinomial",
        "its max_iter is 0": model.max_iter == 0,
    }


def _linear_svc(model: LinearSVC) -> dict[str, bool]:
    return {
        "its penalty is not L2": model.penalty != "l2",
        "it has next to no penalty": model.C > _WEAKEST_PENALTY,
        "it is a Crammer-Singer machine": model.multi_class != "ovr",
        "the hinge loss has no primal form": model.loss == "hinge" and not model.dual,
        "its max_iter is 0": model.max_iter == 0,
    }


def _ridge(model: RidgeClassifier) -> dict[str, bool]:
    return {
        "it has more than one alpha": np.ndim(model.alpha) > 0,
        "it has next to no penalty": np.min(model.alpha) < 1 / _WEAKEST_PENALTY,
        "its coefficients must be positive": model.positive or model.solver == "lbfgs",
    }


_OBSTACLES: dict[type, Any] = {
    SVC: _svc,
    LogisticRegression: _logistic,
    LinearSVC: _linear_svc,
    RidgeClassifier: _ridge,
}
