"""Ridge for columns that use every row: one Gram matrix, factored once, serves them all."""

import numpy as np
from scipy import linalg, sparse

from polytomy._threads import ThreadPool, spans
from polytomy._types import Array
from polytomy.engines.linear.objective import Objective

# Rows are added up in X's precision only so many at a time, and those sums in float64.
_SUMMED_ROWS, _MULTIPLIED_ROWS = 1024, 2**16


class NormalEquations:
    """For a dense X that is sorted by class, with class c in the rows starts[c]:starts[c + 1]."""

    def __init__(self, X: Array, starts: Array, weights: Array, threads: ThreadPool) -> None:
        self.gram, self.class_sums = _gram(X, weights, threads), _class_sums(X, starts, weights)
        self.eps = float(np.finfo(X.dtype).eps)

    def factorise(self, cost: float, objective: Objective) -> bool:
        """Get ready to solve for one penalty. Returns whether rounding leaves that accurate."""
        penalty = objective.penalty(len(self.gram), np.float64) / (2 * cost)
        self.lower, error = _cholesky(self.gram, penalty, self.eps)
        return bool(error < np.sqrt(objective.accuracy))

    def solve(self, signs: Array) -> Array:
        """Columns x features, from the signs as columns x classes."""
        targets = signs @ self.class_sums
        return linalg.lapack.dpotrs(self.lower, targets.T, lower=True)[0].T


class DualEquations:
    """The same for fewer rows than features, from the Gram matrix of the rows."""

    def __init__(self, X: Array, starts: Array, weights: Array, threads: ThreadPool) -> None:
        self.class_sizes, self.roots = np.diff(starts), np.sqrt(weights)
        self.eps = float(np.finfo(X.dtype).eps)
        self.shares = X[:, 0] * weights / weights.sum()  # all 0 without an intercept
        self.mean = (self.shares @ X[:, 1:]).astype(X.dtype)
        self.rows = (X[:, 1:] - self.mean) * self.roots[:, None].astype(X.dtype)
        self.gram = _gram(self.rows.T, np.ones(1), threads)
        # Centring leaves one direction empty. No target has a part in it, so it can be filled.
        self.gram += self.gram.diagonal().mean() * np.sqrt(np.outer(self.shares, self.shares))

    def factorise(self, cost: float, objective: Objective) -> bool:
        self.lower, error = _cholesky(self.gram, 1 / (2 * cost), self.eps)
        return bool(error < np.sqrt(objective.accuracy))

    def solve(self, signs: Array) -> Array:
        y = signs.repeat(self.class_sizes, axis=1)
        targets = (y - (means := y @ self.shares)[:, None]) * self.roots
        duals = linalg.lapack.dpotrs(self.lower, targets.T, lower=True)[0].T
        coef = duals.astype(self.rows.dtype) @ self.rows
        return np.column_stack([means - coef @ self.mean, coef])


def _cholesky(gram: Array, penalty: Array | float, eps: float) -> tuple[Array, float]:
    """The factor of gram + diag(penalty), and a limit on the relative error of its solutions."""
    matrix = gram.copy()
    matrix[np.diag_indices_from(matrix)] += penalty
    lower, failed = linalg.lapack.dpotrf(matrix, lower=True)
    # With a unit diagonal, rounding changes each entry by about eps, and the solution by that over
    # the least eigenvalue, which LAPACK bounds from below.
    scaled = lower / np.sqrt(matrix.diagonal())[:, None]
    least = 0.0 if failed else linalg.lapack.dpocon(scaled, 1.0, uplo="L")[0]
    return lower, 4 * eps / least if least > 0 else np.inf


def _class_sums(X: Array, starts: Array, weights: Array) -> Array:
    cuts = np.union1d(starts, np.arange(0, len(X), _SUMMED_ROWS))
    runs = sparse.csr_array((weights.astype(X.dtype), np.arange(len(X)), cuts)) @ X
    by_class = np.ones(len(runs)), np.arange(len(runs)), np.searchsorted(cuts, starts)
    return sparse.csr_array(by_class) @ runs


def _gram(X: Array, weights: Array, threads: ThreadPool) -> Array:
    is_weighted = bool(np.any(weights != 1))

    def piece(rows: slice) -> Array:
        part = X[rows] * np.sqrt(weights[rows, None], dtype=X.dtype) if is_weighted else X[rows]
        return part.T @ part

    # A few pieces for the threads, each taller than it is wide and worth a call.
    n_rows, width = X.shape
    height = max(n_rows // 4 + 1, 4 * width, 2**24 // width**2)
    pieces = threads.map(piece, spans(n_rows, min(height, _MULTIPLIED_ROWS)))
    return sum(pieces, start=np.zeros((width, width)))
