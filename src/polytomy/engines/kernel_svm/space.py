"""Points in the form in which one matrix product gives their distances or dot products.

For the RBF kernel a point is stored as [x, |x|^2, 1] and asked about as [-2x, 1, |x|^2], so the
product is the squared distance. Centring first keeps a feature near 1e9 from drowning the rest.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from polytomy._threads import spans
from polytomy._types import Array
from polytomy.engines.kernel_svm.kernel import Kernel
from polytomy.engines.sparse_product import dense_product

Rows = Array | slice

_DENSE_FROM = 0.1  # the share of non-zeros from which BLAS beats a sparse product
_CENTRE_ROWS = 31
_FARTHEST = 1000.0  # kernel widths from the centre


class Space(ABC):
    """`products(queries(a), targets(b), out)` fills `out` with the products of a and b."""

    norms: Array  # squared, after centring
    dtype: Any

    @abstractmethod
    def queries(self, rows: Rows) -> Any: ...

    @abstractmethod
    def targets(self, rows: Rows) -> Any: ...

    @abstractmethod
    def products(self, queries: Any, targets: Any, out: Array) -> None: ...


class DenseSpace(Space):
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
                np.subtract(block.toarray() if sparse.issparse(X) else block, centre, out=centred)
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


class SparseSpace(Space):
    def __init__(self, X: Any, rows: Rows, centre: Array, distances: bool, dtype: Any) -> None:
        points = sparse.csr_array(X[rows], dtype=np.float64)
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


class PrecomputedSpace(Space):
    def __init__(self, X: Array, rows: Array, dtype: Any) -> None:
        self.X, self.rows, self.dtype = X, rows, dtype
        self.norms = np.maximum(X.max(axis=1), -X.min(axis=1))[rows].astype(np.float64)

    def queries(self, rows: Rows) -> Array:
        return self.rows[rows]

    targets = queries

    def products(self, queries: Array, targets: Array, out: Array) -> None:
        for row, result in zip(queries, out, strict=True):
            result[:] = self.X[row].take(targets)


class WithDifferences(Space):
    """Squared distances in which some features are subtracted pair by pair, not multiplied."""

    def __init__(
        self, X: Any, rows: Rows, centre: Array, far: Array, dtype: Any, kind: Any
    ) -> None:
        near = np.ones(X.shape[1])
        near[far] = 0
        rest = X.multiply(near).tocsr() if sparse.issparse(X) else X * near
        self.space, self.dtype = kind(rest, rows, centre * near, True, dtype), dtype
        self.norms = self.space.norms
        self.far = (X[:, far].toarray() if sparse.issparse(X) else X[:, far])[rows]

    def queries(self, rows: Rows) -> Any:
        return self.space.queries(rows), self.far[rows]

    def targets(self, rows: Rows) -> Any:
        return self.space.targets(rows), self.far[rows]

    def products(self, queries: Any, targets: Any, out: Array) -> None:
        self.space.products(queries[0], targets[0], out)
        with np.errstate(over="ignore"):
            out += cdist(queries[1], targets[1], "sqeuclidean")


def space_type(X: Any) -> type[DenseSpace | SparseSpace]:
    is_sparse = sparse.issparse(X) and X.nnz < _DENSE_FROM * X.shape[0] * X.shape[1]
    return SparseSpace if is_sparse else DenseSpace


@dataclass(frozen=True)
class Frame:
    """How rows become points, chosen once from the training rows or the support vectors."""

    kind: type[DenseSpace | SparseSpace]
    centre: Array
    distances: bool
    far: Array  # features so many kernel widths across that their squares would cancel to noise

    @classmethod
    def of(cls, X: Any, centre: Array, kernel: Kernel, gamma: float) -> Self:
        far, distances = np.zeros(0, np.intp), kernel.name == "rbf"
        limit = _FARTHEST / np.sqrt(max(gamma, 1e-300))
        if distances and X.size and float(X.max()) - float(X.min()) > limit:
            ends = [end.toarray() if sparse.issparse(end) else end for end in (X.max(0), X.min(0))]
            far = np.flatnonzero(np.abs(np.reshape(ends, (2, -1)) - centre).max(axis=0) > limit)
        return cls(space_type(X), centre, distances, far)

    def lift(self, X: Any, rows: Rows, dtype: Any) -> Any:
        if len(self.far):
            return WithDifferences(X, rows, self.centre, self.far, dtype, self.kind)
        return self.kind(X, rows, self.centre, self.distances, dtype)


def find_centre(X: Any, rows: Array, kernel: Kernel) -> Array:
    """The median of a few rows. An outlier can't move it, and a sparse feature stays sparse."""
    centre = np.zeros(X.shape[1])
    if not kernel.ignores_shifts:
        return centre
    sample = X[rows[(np.arange(_CENTRE_ROWS) * 2 + 1) * len(rows) // (2 * _CENTRE_ROWS)]]
    features: Rows = slice(None)
    if sparse.issparse(X):
        features = np.unique(sample.indices)
        sample = sample[:, features].toarray()
    centre[features] = np.sort(sample, axis=0)[_CENTRE_ROWS // 2]
    return centre
