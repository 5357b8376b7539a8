"""Rows of X as *points*, which one matrix product turns into distances or dot products.

Each kind of storage has `norms` (squared, after centring) and three methods, such that
`products(queries(a), targets(b), out)` fills `out` with the products of the points a and b.

For the RBF kernel a target is [x, |x|^2, 1] and a query is [-2x, 1, |x|^2], so their product is the
squared distance. Centring first keeps a feature near 1e9 from drowning the rest.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from polytomy._threads import spans
from polytomy._types import Array
from polytomy.engines.kernel_svm.gram_loops import gather_rows
from polytomy.engines.kernel_svm.kernel import Kernel
from polytomy.engines.sparse_product import dense_product

Rows = Array | slice

_DENSE_FROM = 0.1  # the share of non-zeros from which BLAS beats a sparse product
_CENTRE_ROWS = 31
_FARTHEST = 1000.0  # kernel widths from the centre


class DensePoints:
    def __init__(self, X: Any, rows: Rows, centre: Array, distances: bool, dtype: Any) -> None:
        n_features = X.shape[1]
        n_rows = X.shape[0] if isinstance(rows, slice) else len(rows)
        self.distances, self.dtype = distances, dtype
        self.points = np.empty((n_rows, n_features + 2 * distances), dtype)
        self.norms = np.empty(n_rows)
        if X.dtype == dtype == np.float32 and np.array_equal(centre.astype(dtype), centre):
            centre = centre.astype(dtype)
        with np.errstate(over="ignore"):  # a float32 that overflows is noticed by its norm
            for span in spans(n_rows, 2**16 // n_features):
                block = X[span if isinstance(rows, slice) else rows[span]]
                centred = self.points[span, :n_features]
                np.subtract(_dense(block), centre, out=centred)
                self.norms[span] = np.einsum("ij,ij->i", centred, centred)
            if distances:
                self.points[:, -2], self.points[:, -1] = self.norms, 1

    def queries(self, rows: Rows) -> Array:
        points = self.targets(rows)
        if not self.distances:
            return points
        queries = points * -2
        queries[:, -2], queries[:, -1] = 1, points[:, -2]
        return queries

    def targets(self, rows: Rows) -> Array:
        return self.points[rows] if isinstance(rows, slice) else self.points.take(rows, axis=0)

    def products(self, queries: Array, targets: Array, out: Array) -> None:
        np.matmul(queries, targets.T, out=out)


class SparsePoints:
    def __init__(self, X: Any, rows: Rows, centre: Array, distances: bool, dtype: Any) -> None:
        points = X[rows]
        ones = sparse.csr_array(np.ones((points.shape[0], 1)))
        if centre.any():
            points = points - ones @ sparse.csr_array(centre[None])
        self.norms = points.multiply(points).sum(axis=1)
        self.distances, self.dtype = distances, dtype
        if distances:
            points = sparse.hstack([points, sparse.csr_array(self.norms[:, None]), ones], "csr")
        with np.errstate(over="ignore"):
            self.points = points.astype(dtype)

    def queries(self, rows: Rows) -> Any:
        points = self.points[rows]
        if not self.distances:
            return points
        last = points.shape[1] - 1
        is_feature = points.indices < last - 1
        values = np.where(is_feature, -2 * points.data, points.data)
        swapped = np.where(is_feature, points.indices, 2 * last - 1 - points.indices)
        return sparse.csr_array((values, swapped, points.indptr), shape=points.shape)

    def targets(self, rows: Rows) -> Any:
        return self.points[rows].T.tocsr()

    def products(self, queries: Any, targets: Any, out: Array) -> None:
        if out.flags.c_contiguous:
            dense_product(queries, targets, out)
        else:  # any other layout would be compiled anew, and run slower
            whole = np.empty(out.shape, out.dtype)
            dense_product(queries, targets, whole)
            out[:] = whole


class PrecomputedPoints:
    def __init__(self, X: Array, rows: Array, dtype: Any) -> None:
        self.X, self.rows, self.dtype = X, rows, dtype

    @cached_property
    def norms(self) -> Array:
        return np.maximum(self.X.max(axis=1), -self.X.min(axis=1))[self.rows].astype(np.float64)

    def queries(self, rows: Rows) -> Array:
        return self.rows[rows].astype(np.uint32)

    targets = queries

    def products(self, queries: Array, targets: Array, out: Array) -> None:
        gather_rows(self.X, queries, targets, out)


class WithDifferences:
    """Squared distances in which some features are subtracted pair by pair, not multiplied."""

    def __init__(self, near: DensePoints | SparsePoints, far: Array) -> None:
        self.near, self.far, self.norms, self.dtype = near, far, near.norms, near.dtype

    def queries(self, rows: Rows) -> Any:
        return self.near.queries(rows), self.far[rows]

    def targets(self, rows: Rows) -> Any:
        return self.near.targets(rows), self.far[rows]

    def products(self, queries: Any, targets: Any, out: Array) -> None:
        self.near.products(queries[0], targets[0], out)
        with np.errstate(over="ignore"):
            out += cdist(queries[1], targets[1], "sqeuclidean")


Points = DensePoints | SparsePoints | PrecomputedPoints | WithDifferences


@dataclass(frozen=True)
class Preprocessor:
    """How rows become points, chosen once from the training rows or the support vectors."""

    features: Array | None  # of sparse rows: those that any of them has
    centre: Array
    distances: bool
    far: Array  # features so many kernel widths across that their squares would cancel to noise

    @classmethod
    def of(cls, X: Any, centre: Any, kernel: Kernel, gamma: float) -> Self:
        features, far, distances = None, np.zeros(0, np.intp), kernel.name == "rbf"
        if sparse.issparse(X) and X.nnz < _DENSE_FROM * X.shape[0] * X.shape[1]:
            features = np.unique(X.indices)
            X, centre = _narrowed(X, features), _narrowed(centre.reshape(1, -1), features)
            centre = np.append(flattened(centre)[:-1], 0)
        centre = flattened(centre)
        limit = _FARTHEST / np.sqrt(max(gamma, 1e-300))
        if distances and X.size and float(X.max()) - float(X.min()) > limit:
            ends = np.reshape([_dense(X.max(axis=0)), _dense(X.min(axis=0))], (2, -1))
            far = np.flatnonzero(np.abs(ends - centre).max(axis=0) > limit)
        return cls(features, centre, distances, far)

    def transform(self, X: Any, dtype: Any, rows: Rows = slice(None)) -> Any:
        kind: Any = DensePoints
        if self.features is not None:
            kind, X, rows = SparsePoints, _narrowed(X[rows], self.features), slice(None)
        if not len(self.far):
            return kind(X, rows, self.centre, self.distances, dtype)
        X, is_near = X[rows], np.ones(X.shape[1])
        is_near[self.far] = 0
        near = kind(
            X @ sparse.diags_array(is_near), slice(None), self.centre * is_near, True, dtype
        )
        return WithDifferences(near, _dense(X[:, self.far]))


def _dense(X: Any) -> Array:
    return X.toarray() if sparse.issparse(X) else X


def flattened(X: Any) -> Array:
    return _dense(X).ravel()


def _narrowed(X: Any, features: Array) -> sparse.csr_array:
    """Some features, and one more for the length of all the others, so that norms are kept.

    Its cost follows the non-zeros, where SciPy's indexing would follow the width.
    """
    X, width = sparse.coo_array(X, dtype=np.float64), len(features)
    places = np.searchsorted(features, X.col)
    is_kept = features.take(places, mode="clip") == X.col if width else places < 0
    with np.errstate(over="ignore"):
        rest = np.sqrt(np.bincount(X.row[~is_kept], X.data[~is_kept] ** 2))
    rows = np.flatnonzero(rest)
    at = np.append(X.row[is_kept], rows), np.append(places[is_kept], np.full(len(rows), width))
    return sparse.csr_array((np.append(X.data[is_kept], rest[rows]), at), (X.shape[0], width + 1))


def find_centre(X: Any, rows: Array, kernel: Kernel) -> Any:
    """The median of a few rows. An outlier can't move it, and a sparse feature stays sparse.

    For sparse X it is a sparse row, so that a model's size doesn't follow the width.
    """
    shape = 1, X.shape[1]
    if not kernel.ignores_shifts:
        return sparse.csr_array(shape) if sparse.issparse(X) else np.zeros(X.shape[1])
    sample = X[rows[(np.arange(_CENTRE_ROWS) * 2 + 1) * len(rows) // (2 * _CENTRE_ROWS)]]
    if not sparse.issparse(X):
        return np.sort(sample, axis=0)[_CENTRE_ROWS // 2].astype(np.float64)
    features, counts = np.unique(sample.indices, return_counts=True)
    features = features[counts > _CENTRE_ROWS // 2]  # any other has a median of 0
    medians = np.median(_narrowed(sample, features).toarray(), axis=0)[:-1]
    return sparse.csr_array((medians, features, [0, len(features)]), shape)
