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
        self.eps = np.finfo(X.dtype).eps

    def factorise(self, cost: float, objective: Objective) -> bool:
        """Get ready to solve for one penalty. Returns whether rounding leaves that accurate."""
        gram = self.gram.copy()
        penalty = objective.penalty(len(gram), gram.dtype)
        gram[np.diag_indices_from(gram)] += penalty / (2 * cost)
        self.lower, failed = linalg.lapack.dpotrf(gram, lower=True)
        # With a unit diagonal, rounding changes each entry by about eps, and the solution by that
        # over the least eigenvalue, which LAPACK bounds from below.
        scaled = self.lower / np.sqrt(gram.diagonal())[:, None]
        least = 0.0 if failed else linalg.lapack.dpocon(scaled, 1.0, uplo="L")[0]
        return bool(least > 4 * self.eps / np.sqrt(objective.accuracy))

    def solve(self, signs: Array) -> Array:
        """Columns x features, from the signs as columns x classes."""
        targets = signs @ self.class_sums
        return linalg.lapack.dpotrs(self.lower, targets.T, lower=True)[0].T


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
