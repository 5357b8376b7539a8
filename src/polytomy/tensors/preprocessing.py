"""The usual preprocessing steps on tensors, with scikit-learn's own rounding."""

from collections.abc import Callable, Sequence
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import (
    Binarizer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)

from polytomy._sklearn import mean_as_subtracted
from polytomy._types import Array
from polytomy.tensors.operations import finite, spread
from polytomy.tensors.tensor import Tensor, constant


def has_formula(step: Any) -> bool:
    """Whether `preprocessed` takes it. An imputer of text has no numbers to compute with."""
    fillers = step.statistics_ if type(step) is SimpleImputer else ()
    return type(step) in FORMULAS and not any(isinstance(value, str) for value in fillers)


def preprocessed(X: Any, step: Any) -> Any:
    result = FORMULAS[type(step)](step, X).astype(X.dtype)
    is_clipped = getattr(step, "clip", False)
    return result.clip(*getattr(step, "feature_range", (-1, 1))) if is_clipped else result


def _standardised(scaler: Any, X: Any) -> Any:
    mean = mean_as_subtracted(scaler, X.dtype) if scaler.with_mean else 0
    return (X - mean) / (scaler.scale_ if scaler.with_std else 1)


def _normalised(normalizer: Any, X: Any) -> Any:
    """Rows that are nearly zero stay as they are."""
    reduction = {"l1": "ReduceL1", "l2": "ReduceL2", "max": "ReduceMax"}[normalizer.norm]
    lengths = abs(X).apply(reduction, axes=[1])
    return X / np.where(lengths < 10 * np.finfo(X.dtype).eps, 1, lengths)


def _imputed(imputer: Any, X: Any) -> Any:
    marker, fillers = imputer.missing_values, imputer.statistics_.astype(X.dtype)
    is_number = isinstance(marker, Real) and not np.isnan(float(marker))
    is_missing = np.equal(X, marker) if is_number else np.isnan(X)
    kept = np.flatnonzero(~np.isnan(fillers) | imputer.keep_empty_features)
    filled = np.where(is_missing, fillers, X)[:, kept]
    if not imputer.add_indicator:
        return filled
    flags = is_missing.astype(X.dtype)[:, imputer.indicator_.features_]
    return np.concatenate([filled, flags], axis=1)


def _monomials(step: Any, X: Any) -> Any:
    """Each is a product of as many columns, where a column of ones makes up the number."""
    powers, n_features = step.powers_, step.n_features_in_
    degree = max(powers.sum(axis=1).max(), 1)
    factors = (powers.cumsum(axis=1)[None] <= np.arange(degree)[:, None, None]).sum(axis=2)
    padded = spread(finite(X), np.arange(n_features), n_features + 1, 1)
    return reduce(np.multiply, (padded[:, columns] for columns in factors))


FORMULAS: dict[type, Callable[[Any, Any], Any]] = {
    Binarizer: lambda s, X: np.greater(finite(X), s.threshold),
    MaxAbsScaler: lambda s, X: X / s.scale_,
    MinMaxScaler: lambda s, X: (X * s.scale_).astype(X.dtype) + s.min_,
    Normalizer: _normalised,
    PolynomialFeatures: _monomials,
    RobustScaler: lambda s, X: (
        (X - (s.center_ if s.with_centering else 0)) / (s.scale_ if s.with_scaling else 1)
    ),
    SimpleImputer: _imputed,
    StandardScaler: _standardised,
}


def ordinal_codes(encoder: Any, X: Sequence[Any]) -> Any:
    """An `OrdinalEncoder`, of one matrix or of an input for each column.

    A new category that it has no code for is an index out of range, so that the run fails.
    """
    columns = X if len(X) > 1 else [X[0][:, j : j + 1] for j in range(encoder.n_features_in_)]
    unknown = [] if encoder.handle_unknown == "error" else [encoder.unknown_value]
    parts = [
        constant(np.array([*codes[: len(categories)], *unknown], np.float64)).apply(
            "Gather", _places(column, categories), name="X holds a new category"
        )
        for column, categories, codes in zip(
            columns, encoder.categories_, _codes(encoder), strict=True
        )
    ]
    dtype = np.float32 if encoder.dtype == np.float32 else np.float64
    return np.concatenate(parts, axis=1).astype(dtype)


def _codes(encoder: Any) -> Array:
    """Features x categories, from the encoder itself, since rare and missing ones have rules."""
    longest = max(map(len, encoder.categories_))
    columns = [np.resize(categories.astype(object), longest) for categories in encoder.categories_]
    return np.asarray(encoder.transform(np.column_stack(columns))).T


def _places(column: Any, categories: Array) -> Any:
    """Each value's place among the categories, or their number if it is new."""
    if column.dtype == object:
        known = {text: k for k, text in enumerate(categories.tolist()) if isinstance(text, str)}
        table = {"keys_strings": list(known), "values_int64s": list(known.values())}
        options = {"domain": "ai.onnx.ml", "default_int64": len(categories), **table}
        return Tensor("LabelEncoder", [column], np.int64, **options)
    numbers = np.array([np.nan if value is None else value for value in categories.tolist()])
    is_equal = np.equal(column, numbers) | (np.isnan(column.astype(float)) & np.isnan(numbers))
    matches = spread(is_equal.astype(np.float32), np.arange(len(numbers)), len(numbers) + 1, 0.5)
    return matches.argmax(axis=1)[:, None]
