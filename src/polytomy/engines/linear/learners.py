"""The learners that the linear engine takes. Reading this imports no Numba."""

from typing import Any

import numpy as np
from sklearn import linear_model, svm

from polytomy import _sklearn
from polytomy.engines.allowlist import NO_STEPS, Rules

ENGINE = "polytomy.engines.linear.engine:LinearEngine"

_WEAKEST_PENALTY = 1e12  # as C; the linear engine needs a penalty to know when it is done
_TOO_WEAK = "it has next to no penalty (keep C under 1e12, or alpha over 1e-12)"


def _logistic(model: Any) -> dict[str, bool]:
    settings = _sklearn.logistic_settings(model)
    is_multinomial = getattr(model, "multi_class", None) == "multinomial"
    return {
        _TOO_WEAK: settings.C > _WEAKEST_PENALTY,
        "its penalty is not L2 (leave out l1_ratio and penalty)": not settings.is_l2,
        "it is multinomial (leave out multi_class)": is_multinomial,
        NO_STEPS: model.max_iter == 0,
    }


def _linear_svc(model: Any) -> dict[str, bool]:
    return {
        "its penalty is not L2 (leave out penalty)": model.penalty != "l2",
        _TOO_WEAK: model.C > _WEAKEST_PENALTY,
        "it is a Crammer-Singer machine (leave out multi_class)": model.multi_class != "ovr",
        NO_STEPS: model.max_iter == 0,
    }


def _ridge(model: Any) -> dict[str, bool]:
    return {
        "its alpha is an array (give one number)": isinstance(model.alpha, np.ndarray),
        _TOO_WEAK: np.min(model.alpha) < 1 / _WEAKEST_PENALTY,
        "its coefficients must be positive (leave out positive)": model.positive,
    }


RULES = {
    "LogisticRegression": Rules(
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
    "LinearSVC": Rules(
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
    "RidgeClassifier": Rules(
        linear_model,
        "alpha class_weight fit_intercept max_iter positive solver tol",
        {"class_weight": "balanced", "solver": "auto cholesky lbfgs lsqr sag saga sparse_cg svd"},
        _ridge,
    ),
}
