"""X as the solvers use it: sorted by class, in one precision, with the intercept as a feature."""

from typing import Any

import numpy as np
from scipy import sparse

from polytomy._threads import Crew, spans
from polytomy._types import Array
from polytomy.engines.linear.objective import Objective

_DENSE_FROM = 0.15  # the share of non-zeros from which BLAS beats a sparse product


class Basis:
    """A change of coordinates that leaves the objective as it is and makes it easier to minimise.

    Centring is absorbed by a free intercept. Turning to the principal axes keeps |w|, and lets a
    diagonal preconditioner undo the correlations between features for every column at once.
    Unused features of a sparse X are dropped.
    """

    def __init__(self, X: Any, rows: Array, objective: Objective, problems_per_row: float) -> None:
        self.objective, self.n_features = objective, X.shape[1]
        self.is_dense = not sparse.issparse(X) or X.nnz >= _DENSE_FROM * np.prod(
            X.shape, dtype=float
        )
        self.centre = np.zeros(X.shape[1])
        self.axes: Array | None = None
        self.used: Array | None = None
        if not self.is_dense:
            counts = np.bincount(X.indices, minlength=X.shape[1])
            self.used = (
                np.flatnonzero(counts) if 0 < np.count_nonzero(counts) < len(counts) else None
            )
            if objective.intercept_is_free:  # only where it adds few entries
                self.centre = np.where(counts > 0.9 * X.shape[0], X.mean(axis=0, dtype=float), 0)
            return
        n_rows, d = len(rows), X.shape[1]
        sample = _dense(X[rows[:: max(n_rows // max(6 * d, 1000), 1)]])
        if objective.intercept_is_free:
            self.centre = sample.mean(axis=0, dtype=np.float64).astype(X.dtype).astype(np.float64)
        if d > 1 and 2 * d + 15 * d**2 / n_rows < 60 * max(problems_per_row, 8):
            self.axes = _principal_axes(sample - self.centre.astype(X.dtype))

    def apply(self, X: Any, rows: Array, dtype: type, crew: Crew) -> Any:
        """Rows x (1 + features). The first is the constant, or 0 for no intercept."""
        with np.errstate(
            over="ignore", invalid="ignore"
        ):  # float32 may overflow, and is then unused
            return (
                self._dense(X, rows, dtype, crew) if self.is_dense else self._sparse(X, rows, dtype)
            )

    def _dense(self, X: Any, rows: Array, dtype: type, crew: Crew) -> Array:
        out: Array = np.empty((len(rows), X.shape[1] + 1), dtype)
        out[:, 0] = self.objective.constant
        centre = self.centre.astype(np.result_type(X.dtype, dtype))
        axes: Array | None = None if self.axes is None else self.axes.astype(dtype)

        def fill(span: slice) -> None:
            block = _dense(X[rows[span]])
            if axes is None:
                np.subtract(block, centre, out=out[span, 1:])
            else:
                np.matmul((block - centre).astype(dtype, copy=False), axes, out=out[span, 1:])

        crew.map(fill, spans(len(rows), max(2**17 // X.shape[1], 512)))
        return out

    def _sparse(self, X: Any, rows: Array, dtype: type) -> Any:
        X = X[rows]
        ones = sparse.csr_array(np.ones((len(rows), 1)))
        if self.centre.any():
            X = X - ones @ sparse.csr_array(self.centre[None])
        if self.used is not None:
            X = X[:, self.used]
        return sparse.hstack([ones * self.objective.constant, X], format="csr", dtype=dtype)

    def restore(self, w: Any) -> tuple[Any, Array]:
        """Coefficients and intercepts for the original X, from problems x (1 + features)."""
        coef, intercept = w[:, 1:], _dense(w[:, :1])[:, 0] * np.float64(self.objective.constant)
        if self.axes is not None:
            coef = coef @ self.axes.T.astype(coef.dtype)
        if self.used is not None:
            coef = sparse.csr_array(coef)
            parts = coef.data, self.used.astype(coef.indices.dtype)[coef.indices], coef.indptr
            coef = sparse.csr_array(parts, shape=(len(intercept), self.n_features))
        return coef, intercept - coef @ self.centre if self.centre.any() else intercept


def _dense(X: Any) -> Array:
    return X.toarray() if sparse.issparse(X) else X


def _principal_axes(sample: Array) -> Array | None:
    with np.errstate(over="ignore", invalid="ignore"):
        moments = (sample.T @ sample).astype(np.float64)
    scales = moments.diagonal()
    # Across wildly different scales the small axes would be noise, and scaling is what helps.
    if not np.isfinite(scales).all() or scales.max() > 1e8 * np.median(scales):
        return None
    return np.linalg.eigh(moments)[1]


def second_moments(X: Any) -> Array:
    """The mean square of each feature."""
    if sparse.issparse(X):
        return np.bincount(X.indices, X.data.astype(np.float64) ** 2, X.shape[1]) / X.shape[0]
    with np.errstate(over="ignore"):
        return np.einsum("ij,ij->j", X, X).astype(np.float64) / len(X)
