"""Other libraries' estimators on tensors. X is a list, with a tensor for each input."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import groupby
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)

from polytomy.tensors.operations import finite
from polytomy.tensors.tensor import ExportError, Tensor

_SCALERS: dict[type, Callable[[Any, Any], Any]] = {
    Binarizer: lambda s, X: np.greater(finite(X), s.threshold),
    MaxAbsScaler: lambda s, X: X / s.scale_,
    MinMaxScaler: lambda s, X: (X * s.scale_).astype(X.dtype) + s.min_,
    Normalizer: lambda s, X: X / _lengths(X, s.norm),
    RobustScaler: lambda s, X: (
        (X - (s.center_ if s.with_centering else 0)) / (s.scale_ if s.with_scaling else 1)
    ),
    StandardScaler: lambda s, X: (
        (X - (s.mean_ if s.with_mean else 0)) / (s.scale_ if s.with_std else 1)
    ),
}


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
    for is_scaler, group in groupby(_transformers(steps), lambda step: type(step) in _SCALERS):
        if is_scaler:
            X = [reduce(_scaled, group, as_matrix(X))]
        else:
            X = [call(make_pipeline(*group), "transform", X, _float_type(X))]
    return X


def _scaled(X: Any, scaler: Any) -> Any:
    """The usual steps before an SVM are written here, so that such a model needs no skl2onnx."""
    scaled = _SCALERS[type(scaler)](scaler, X).astype(X.dtype)
    is_clipped = getattr(scaler, "clip", False)
    return scaled.clip(*getattr(scaler, "feature_range", (-1, 1))) if is_clipped else scaled


def _lengths(X: Any, norm: str) -> Any:
    """Of the rows, with 1 for those that `Normalizer` takes for zeros."""
    reduction = {"l1": "ReduceL1", "l2": "ReduceL2", "max": "ReduceMax"}[norm]
    lengths = abs(X).apply(reduction, axes=[1])
    return np.where(lengths < 10 * np.finfo(X.dtype).eps, 1, lengths)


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
