"""Other libraries' estimators on tensors. X is a list, with a tensor for each input."""

from collections.abc import Sequence
from functools import reduce
from itertools import groupby
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline

from polytomy.tensors.preprocessing import has_formula, preprocessed
from polytomy.tensors.tensor import ExportError, Tensor


def call(estimator: Any, method: str, X: Sequence[Any], dtype: Any = np.float64) -> Any:
    """An estimator's method, for skl2onnx to convert."""
    return Tensor("Call", X, dtype, estimator=estimator, method=method)


def is_trees(model: Any) -> bool:
    """Whether it is one of scikit-learn's trees or forests."""
    return type(model).__module__.startswith(("sklearn.tree.", "sklearn.ensemble._forest"))


def unwrapped(model: Any) -> tuple[list[Any], Any]:
    """The estimator at the end of any pipelines and searches, after the steps that lead to it."""
    if hasattr(model, "best_estimator_"):
        return unwrapped(model.best_estimator_)
    if not isinstance(model, Pipeline):
        return [], model
    inner, last = unwrapped(model[-1])
    return _transformers([step for _, step in model.steps[:-1]]) + inner, last


def transformed(steps: Sequence[Any], X: Sequence[Any]) -> Sequence[Any]:
    """The usual steps before an SVM have formulas here, so that such a model needs no skl2onnx."""
    for is_usual, group in groupby(_transformers(steps), has_formula):
        if is_usual:
            X = [reduce(preprocessed, group, as_matrix(X))]
        else:
            X = [call(make_pipeline(*group), "transform", X, _float_type(X))]
    return X


def _transformers(steps: Sequence[Any]) -> list[Any]:
    """Without the placeholders, and the samplers, which act only in a fit."""
    return [step for step in steps if hasattr(step, "transform")]


def as_matrix(X: Sequence[Any]) -> Any:
    """The inputs side by side, in float64 unless they are all float32."""
    if any(part.dtype == object for part in X):
        raise ExportError("its classifier takes numbers, and is given text")
    parts = [part.astype(_float_type(X)) for part in X]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def _float_type(X: Sequence[Any]) -> type:
    return np.float32 if all(part.dtype == np.float32 for part in X) else np.float64
