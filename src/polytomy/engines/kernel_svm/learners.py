"""The learners that the kernel engine takes. Reading this imports no Numba."""

from typing import Any

from sklearn import svm

from polytomy.engines.allowlist import NO_STEPS, Rules

ENGINE = "polytomy.engines.kernel_svm.engine:KernelEngine"


def _svc(svc: Any) -> dict[str, bool]:
    return {
        NO_STEPS: svc.max_iter == 0,
        "its kernel is a function (name one, or precompute it)": callable(svc.kernel),
        "it has probability=True (set that on the reduction)": hasattr(svc, "predict_proba"),
    }


RULES = {
    "SVC": Rules(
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
}
