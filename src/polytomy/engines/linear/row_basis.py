"""A problem with more features than rows, rewritten in an orthonormal basis of its rows.

The minimum lies in their span. Outside it the Hessian is the bare penalty, which rounding swamps
once the features are large.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from polytomy._types import Array
from polytomy.engines.linear.batch import Batch
from polytomy.engines.linear.matrices import DensePairs

_MOST_WORK = 2e9  # rows^2 x features for one problem, a fraction of a second
_BASIS_VALUES = 2**22  # 32 MB of bases at a time


def capacity(batch: Batch) -> int:
    """How many of the problems to rewrite at once; 0 if they are not wide, or are too large."""
    n_rows, width = _most_rows(batch), len(batch.penalty)
    suits = n_rows < width - 1 and n_rows**2 * width < _MOST_WORK
    return max(_BASIS_VALUES // (n_rows * width), 1) if suits else 0


def _most_rows(batch: Batch) -> int:
    return int(np.count_nonzero(batch.costs, axis=1).max())


class RowBasis:
    """The constant feature stays as it is."""

    def __init__(self, batch: Batch) -> None:
        n_rows, self.shape = _most_rows(batch), batch.costs.shape
        self.rows = np.argsort(batch.costs == 0, axis=1, kind="stable")[:, :n_rows]
        costs = np.take_along_axis(batch.costs, self.rows, axis=1)
        self.bases = np.zeros((len(batch), len(batch.penalty) - 1, n_rows))
        X = np.zeros((len(batch), n_rows, 1 + n_rows))
        X[:, :, 0] = batch.objective.constant
        for problem, n in enumerate(np.count_nonzero(costs, axis=1)):
            rows = batch.matrices.matrix(problem, self.rows[problem, :n])
            rows = rows.toarray() if sparse.issparse(rows) else rows
            self.bases[problem, :, :n], X[problem, :n, 1 : 1 + n] = _factor(rows[:, 1:])
        # Each problem's rows pass for a pair of classes that no other problem has.
        starts = np.append(0, np.tile([1, n_rows - 1], len(batch)).cumsum())
        pairs = np.arange(2 * len(batch)).reshape(-1, 2).T
        matrices = DensePairs(X.reshape(-1, 1 + n_rows), starts, pairs, np.mean(X**2, axis=(0, 1)))
        self.batch = replace(batch, matrices=matrices, costs=costs)

    def restore(self, w: Array, slopes: Array) -> tuple[Array, Array]:
        """For the original features and rows."""
        all_slopes = np.zeros(self.shape)
        np.put_along_axis(all_slopes, self.rows, slopes, axis=1)
        return np.column_stack([w[:, 0], (self.bases @ w[:, 1:, None])[..., 0]]), all_slopes


def _factor(rows: Array) -> tuple[Array, Array]:
    """A basis, features x rows, and the rows' coordinates in it.

    Sorting and pivoting keep each feature's own digits (Cox and Higham 1998).
    """
    order = np.argsort(-np.abs(rows).max(axis=0))
    basis, upper, pivots = linalg.qr(rows[:, order].T, mode="economic", pivoting=True)
    return basis[np.argsort(order)], upper.T[np.argsort(pivots)]
