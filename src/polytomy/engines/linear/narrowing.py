"""Fewer features for a sparse X, with the same products between its rows.

Unused features are dropped. Those that only one row has, which are most of a text's bigrams, are
merged into one for each row. That is a rotation, and the minimum lies within what it keeps.
"""

from typing import Any

import numpy as np
from scipy import sparse

from polytomy._types import Array

_SMALLEST, _LARGEST = 1e-100, 1e100  # values that can be squared


class Narrowing:
    """A used feature is `shares` times the narrow feature at `places`."""

    def __init__(self, X: sparse.csr_array, counts: Array) -> None:
        """`counts` is the number of entries that each feature has."""
        self.used = np.flatnonzero(counts) if X.nnz else np.arange(1)
        entries = np.flatnonzero((counts == 1)[X.indices])
        sizes = np.abs(X.data[entries], dtype=np.float64)
        entries = entries[(sizes > _SMALLEST) & (sizes < _LARGEST)]
        rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))[entries]
        groups = np.cumsum(np.diff(rows, prepend=-1) > 0) - 1
        values = X.data[entries].astype(np.float64)
        lengths = np.sqrt(np.bincount(groups, values**2))
        merged = np.searchsorted(self.used, X.indices[entries])
        is_kept = np.ones(len(self.used), bool)
        is_kept[merged] = False
        n_kept = np.count_nonzero(is_kept)
        self.places, self.shares = np.cumsum(is_kept) - 1, np.ones(len(self.used))
        self.places[merged], self.shares[merged] = n_kept + groups, values / lengths[groups]
        parts = (
            self.shares,
            self.places.astype(np.int32),
            np.arange(len(is_kept) + 1, dtype=np.int32),
        )
        self.matrix = sparse.csr_array(parts, shape=(len(is_kept), n_kept + len(lengths)))

    def apply(self, X: sparse.csr_array) -> sparse.csr_array:
        narrow = (X[:, self.used] if len(self.used) < X.shape[1] else X) @ self.matrix
        # Pairs number their features in this order, and a cast to float32 alone would sort them.
        narrow.sort_indices()
        return narrow

    def restore(self, coef: Any) -> Any:
        """Coefficients of the used features, from those of the narrow ones."""
        if sparse.issparse(coef):
            return coef @ self.matrix.T.astype(coef.dtype)
        restored = coef.take(self.places, axis=1)
        restored *= self.shares.astype(coef.dtype)
        return restored
