"""Selecting rows of whatever a user passes as X, and checking X where we compute on it."""

import copy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from polytomy import _sklearn
from polytomy._checks import has_finite_sum
from polytomy._types import Array


def indexable(X: Any) -> Any:
    """X itself, unless all that it offers is conversion to an array."""
    if sparse.issparse(X) or hasattr(X, "__getitem__"):
        return X
    if hasattr(X, "__array__"):
        return np.asarray(X)
    raise TypeError(f"X must hold one item per row, such as an array or a list; got {type(X)}.")


def count_rows(X: Any) -> int:
    shape = getattr(X, "shape", None)
    return shape[0] if shape else _sklearn.count_rows(X)


def take_rows(X: Any, rows: Array | slice) -> Any:
    """Some rows, in a container of X's own type and format."""
    if isinstance(X, np.ndarray):
        if isinstance(rows, np.ndarray) and rows.dtype != bool and X.flags.c_contiguous:
            return X.take(rows, axis=0)  # the same, but faster
        return X[rows]
    if sparse.issparse(X):
        return X.tocsr()[rows].asformat(X.format)
    return _sklearn.index(X, rows)


def take_columns(X: Any, columns: Array) -> Any:
    """Some columns of a precomputed kernel or distance matrix."""
    if sparse.issparse(X):
        return X.tocsr()[:, columns].asformat(X.format)
    return np.asarray(X)[:, columns]


def private_copy(X: Any) -> Any:
    """A copy that a learner may overwrite."""
    if isinstance(X, np.ndarray):
        return X.copy(order="K")
    return X.copy() if hasattr(X, "copy") else copy.copy(X)


def as_numbers(X: Any, learner: Any) -> Any:
    """X as a float32 or float64 matrix, dense or canonical CSR, copied only if needed."""
    if not _is_ready(X):
        X = _checked(X, learner)
    if not sparse.issparse(X):
        return X
    X = sparse.csr_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def finite(X: Any, learner: Any) -> Any:
    """Some rows from `as_numbers`, or the learner's own error for a NaN or an infinity."""
    if not has_finite_sum(X):
        _checked(X, learner)  # it may be only the sum that overflows
    return X


def _checked(X: Any, learner: Any) -> Any:
    return check_array(X, "csr", dtype=[np.float64, np.float32], estimator=learner, input_name="X")


def _is_ready(X: Any) -> bool:
    """Whether X needs no conversion by `check_array`, which takes longer than predicting a row."""
    is_matrix = type(X) is np.ndarray or (sparse.issparse(X) and X.format == "csr")
    return is_matrix and X.ndim == 2 and 0 not in X.shape and X.dtype in (np.float32, np.float64)
