"""X as the solvers use it: sorted by class, in one precision, with the intercept as a feature."""

from typing import Any

import numpy as np
from scipy import sparse

from polytomy._rows import take_rows
from polytomy._threads import ThreadPool, spans
from polytomy._types import Array
from polytomy.engines.linear.narrowing import Narrowing
from polytomy.engines.linear.objective import Objective
from polytomy.engines.linear_models import LinearModels
from polytomy.engines.pruning import Pruning, kept_weights

_SAMPLED_ROWS = 256  # the centre only has to be roughly right


class Basis:
    """A change of coordinates that leaves the objective as it is and makes it easier to minimise.

    Centring is absorbed by a free intercept. A sparse X is narrowed.
    """

    def __init__(self, X: Any, rows: Array, objective: Objective, *, is_dense: bool) -> None:
        self.objective, self.n_features, self.is_dense = objective, X.shape[1], is_dense
        self.centre = np.zeros(X.shape[1])
        self.spread = 1.0  # about the mean squared distance from the centre
        self.narrowing: Narrowing | None = None
        if self.is_dense and objective.intercept_is_free:
            self.centre, self.spread = _trimmed_moments(_dense(X[_sample(rows)]))
        elif not self.is_dense:
            own = _only(X, rows)
            counts = np.bincount(own.indices, minlength=X.shape[1])
            self.narrowing = Narrowing(own, counts)
            if objective.intercept_is_free:  # only where it adds few entries
                full = np.flatnonzero(counts > 0.9 * len(rows))
                if len(full):
                    self.centre[full] = _trimmed_moments(X[_sample(rows)][:, full].toarray())[0]

    @property
    def width(self) -> int:
        return len(self.narrowing.used) if self.narrowing else self.n_features

    def apply(self, X: Any, rows: Array, dtype: type, threads: ThreadPool) -> Any:
        """Rows x (1 + features). The first is the constant, or 0 for no intercept."""
        # float32 may overflow, and is then unused.
        with np.errstate(over="ignore", invalid="ignore"):
            if self.is_dense:
                return self._dense(X, rows, dtype, threads)
            return self._sparse(X, rows, dtype)

    def _dense(self, X: Any, rows: Array, dtype: type, threads: ThreadPool) -> Array:
        out: Array = np.empty((len(rows), X.shape[1] + 1), dtype)
        out[:, 0] = self.objective.constant
        centre = self.centre.astype(np.result_type(X.dtype, dtype))

        def fill(span: slice) -> None:
            np.subtract(_dense(take_rows(X, rows[span])), centre, out=out[span, 1:])

        threads.map(fill, spans(len(rows), max(2**17 // X.shape[1], 512)))
        return out

    def _sparse(self, X: Any, rows: Array, dtype: type) -> Any:
        X = X[rows]
        ones = sparse.csr_array(np.ones((len(rows), 1)))
        if self.centre.any():
            X = X - ones @ sparse.csr_array(self.centre[None])
        X = self.narrowing.apply(X) if self.narrowing else X
        return sparse.hstack([ones * self.objective.constant, X], format="csr", dtype=dtype)

    def restore(self, w: Any, pruning: Pruning | None = None) -> tuple[Any, Array]:
        """Coefficients and intercepts for the original X, from problems x (1 + features)."""
        coef, intercept = w[:, 1:], _dense(w[:, :1])[:, 0] * np.float64(self.objective.constant)
        coef = self.narrowing.restore(coef) if self.narrowing else coef
        used = self.narrowing.used if self.narrowing else np.arange(self.n_features)
        if sparse.issparse(coef) and not pruning:
            parts = coef.data, used.astype(coef.indices.dtype)[coef.indices], coef.indptr
            coef = sparse.csr_array(parts, shape=(len(intercept), self.n_features))
        elif pruning or len(used) < self.n_features or LinearModels.are_sparse(coef):
            coef = kept_weights(_dense(coef), used, self.n_features, pruning)
        return coef, intercept - coef @ self.centre if self.centre.any() else intercept


def _sample(rows: Array) -> Array:
    return rows[:: len(rows) // _SAMPLED_ROWS + 1]


def _trimmed_moments(sample: Array) -> tuple[Array, float]:
    """Each feature's mean, and the summed variances, without outliers such as -999999."""
    cut = len(sample) // 20
    middle = np.sort(sample.T)[:, cut : len(sample) - cut]
    centre = middle.mean(axis=1, dtype=np.float64).astype(sample.dtype).astype(np.float64)
    with np.errstate(over="ignore"):
        return centre, float(np.sum((middle - centre[:, None]) ** 2)) / middle.shape[1]


def _dense(X: Any) -> Array:
    return X.toarray() if sparse.issparse(X) else X


def _only(X: Any, rows: Array) -> Any:
    """Some rows, in any order."""
    return X if len(rows) == X.shape[0] else X[rows]


def row_statistics(X: Any, rows: Array) -> tuple[float, float]:
    """The rows' mean squared norm, and the share of their entries that are stored."""
    # Not by BLAS, whose threads would go on spinning while ours work.
    if not sparse.issparse(X):
        return np.einsum("ij,ij->i", X, X)[rows].mean(dtype=np.float64), 1.0
    values = _only(X, rows).data
    return np.einsum("i,i->", values, values) / len(rows), len(values) / (len(rows) * X.shape[1])


def second_moments(X: Any) -> tuple[Array, Array]:
    """The mean square of each feature, and each row's squared norm without the constant."""
    if sparse.issparse(X):
        squares = sparse.csr_array((X.data.astype(np.float64) ** 2, X.indices, X.indptr), X.shape)
        return squares.sum(axis=0) / X.shape[0], squares @ np.sign(np.arange(X.shape[1]))
    mean_squares = np.einsum("ij,ij->j", X, X).astype(np.float64) / len(X)
    return mean_squares, np.einsum("ij,ij->i", X[:, 1:], X[:, 1:])
