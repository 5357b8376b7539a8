"""The small matrix interface through which one solver serves dense and sparse X, and any design."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._types import Array
from polytomy.engines.linear import lanes
from polytomy.engines.sparse_product import Compressed, compressed


class Matrices(ABC):
    """One matrix for each problem, all of one shape. Feature 0 is the constant."""

    rows: Array  # problems (or 1) x height: each row's place in the sorted X, or -1 for padding
    spreads: Array  # problems (or 1) x width: each feature's mean square
    flops: float  # what one product costs for one problem, in operations of a dense product

    @abstractmethod
    def forward(self, w: Array) -> Array:
        """X @ w for each problem."""

    @abstractmethod
    def backward(self, r: Array) -> Array:
        """r @ X for each problem."""

    @abstractmethod
    def matrix(self, problem: int, rows: Array) -> Any:
        """Some rows of one problem's matrix, dense or sparse."""

    def take(self, problems: Array) -> "Matrices":
        return self

    def in_full(self, w: Array) -> Any:
        """Coefficients for all of X's features."""
        return w


class Common(Matrices):
    """The same rows for every problem, which leaves out the ones it doesn't use by a cost of 0."""

    def __init__(self, X: Any, rows: Array, spreads: Array) -> None:
        self.X = X if len(rows) == X.shape[0] else X[rows]
        self.rows, self.spreads = rows[None], spreads[None]

    def matrix(self, problem: int, rows: Array) -> Any:
        return self.X[rows]


class CommonDense(Common):
    @property
    def flops(self) -> float:  # type: ignore[override]
        return 3.0 * self.X.size

    def forward(self, w: Array) -> Array:
        return w @ self.X.T

    def backward(self, r: Array) -> Array:
        return r @ self.X


class CommonSparse(Common):
    @property
    def flops(self) -> float:  # type: ignore[override]
        return 10.0 * self.X.nnz

    @cached_property
    def by_row(self) -> Compressed:
        return compressed(self.X)

    @cached_property
    def norms(self) -> Array:
        return self.X.multiply(self.X).sum(axis=1)

    @cached_property
    def _by_feature(self) -> Compressed:
        return compressed(self.X.T.tocsr())

    def forward(self, w: Array) -> Array:
        return _in_lanes(self.by_row, w)

    def backward(self, r: Array) -> Array:
        return _in_lanes(self._by_feature, r)


def aligned_lanes(n_rows: int, dtype: Any) -> Array:
    """Zeros, rows x LANES, with each row on cache lines of its own."""
    flat = np.zeros((n_rows + 1) * lanes.LANES, dtype)
    skip = -flat.ctypes.data % 64 // flat.itemsize
    return flat[skip : skip + n_rows * lanes.LANES].reshape(n_rows, lanes.LANES)


def _in_lanes(matrix: Compressed, vectors: Array) -> Array:
    out = np.empty((len(vectors), len(matrix[0]) - 1), vectors.dtype)
    lanes.multiply(*matrix, vectors, aligned_lanes(vectors.shape[1] + 1, vectors.dtype), out)
    return out


class Pairs(Matrices):
    """Each problem has two classes' rows. Each class is padded to the largest on its side."""

    def __init__(self, X: Any, starts: Array, pairs: Array, heights: Array | None = None) -> None:
        self.X, self.starts, self.pairs = X, starts, pairs
        self.heights = np.diff(starts)[pairs].max(axis=1) if heights is None else heights

    def class_rows(self, classes: Array, height: int) -> Array:
        rows = self.starts[classes, None] + np.arange(height)
        return np.where(rows < self.starts[classes + 1, None], rows, -1)

    @cached_property
    def rows(self) -> Array:  # type: ignore[override]
        return np.hstack(list(map(self.class_rows, self.pairs, self.heights)))


class DensePairs(Pairs):
    """The problems are cells of a grid, so a class's rows meet all its opponents in one product."""

    def __init__(
        self, X: Array, starts: Array, pairs: Array, spreads: Array, heights: Array | None = None
    ) -> None:
        super().__init__(X, starts, pairs, heights)
        self.spreads, self.flops = spreads.reshape(1, -1), 4.0 * self.heights.sum() * X.shape[1]
        sides = [np.unique(side, return_inverse=True) for side in pairs]
        self.first, self.second = (
            X[self.class_rows(classes, height)]
            for (classes, _), height in zip(sides, self.heights, strict=True)
        )
        self.grid = len(self.first), len(self.second)
        self.cells = sides[0][1] * self.grid[1] + sides[1][1]
        self.is_full = np.array_equal(self.cells, np.arange(np.prod(self.grid)))

    def _to_grid(self, values: Array) -> Array:
        if not self.is_full:
            spread = np.zeros((np.prod(self.grid), values.shape[1]), values.dtype)
            spread[self.cells] = values
            values = spread
        return values.reshape(*self.grid, -1)

    def _from_grid(self, grid: Array) -> Array:
        values = grid.reshape(-1, grid.shape[2])
        return values if self.is_full else values.take(self.cells, axis=0)

    def forward(self, w: Array) -> Array:
        w, split = self._to_grid(w), self.heights[0]
        z = np.empty((*self.grid, self.heights.sum()), w.dtype)
        np.matmul(w, self.first.mT, out=z[:, :, :split])
        np.matmul(w.swapaxes(0, 1), self.second.mT, out=z[:, :, split:].swapaxes(0, 1))
        return self._from_grid(z)

    def backward(self, r: Array) -> Array:
        r, split = self._to_grid(r), self.heights[0]
        total = r[:, :, :split] @ self.first
        total += (r[:, :, split:].swapaxes(0, 1) @ self.second).swapaxes(0, 1)
        return self._from_grid(total)

    def matrix(self, problem: int, rows: Array) -> Array:
        return self.X[self.rows[problem, rows]]

    def take(self, problems: Array) -> "DensePairs":
        return DensePairs(self.X, self.starts, self.pairs[:, problems], self.spreads, self.heights)


class SparsePairs(Pairs):
    """One block-diagonal matrix, in which each pair has only the features that its rows use."""

    features: Array  # problems x width: each local feature's number in X

    def __init__(
        self, X: Any, starts: Array, pairs: Array, spreads: Array, like: "SparsePairs | None" = None
    ) -> None:
        super().__init__(X, starts, pairs, like.heights if like else None)
        self.all_spreads, n_problems = spreads, pairs.shape[1]
        lengths = np.append(np.diff(X.indptr), 0)[self.rows.ravel()]
        edges = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        spans = np.stack([X.indptr[starts[pairs]], X.indptr[starts[pairs + 1]]]).T.astype(np.int64)
        columns, values = np.empty(edges[-1], np.int32), np.empty(edges[-1], X.dtype)
        most = min(np.diff(edges[:: self.heights.sum()]).max() + 1, X.shape[1])
        features = np.zeros((n_problems, most), np.int32)
        self.counts = np.empty(n_problems, np.int64)
        seen = np.full(X.shape[1], -1, np.int32)
        arguments = np.ascontiguousarray(spans), *compressed(X)[1:], seen, features, self.counts
        lanes.copy_pairs(*arguments, columns, values)
        width = like.features.shape[1] if like else self.counts.max()
        self.features = np.zeros((n_problems, width), np.int32)
        self.features[:, : min(width, most)] = features[:, :width]
        offsets = np.arange(n_problems, dtype=np.int32) * np.int32(width)
        columns += np.repeat(offsets, np.diff(edges[:: self.heights.sum()]))
        shape = self.rows.size, self.features.size
        self.stacked = sparse.csr_array((values, columns, edges), shape=shape)
        self.transposed = self.stacked.T
        self.spreads, self.flops = spreads[self.features], 80.0 * len(values) / n_problems

    def forward(self, w: Array) -> Array:
        return (self.stacked @ w.ravel()).reshape(len(w), -1)

    def backward(self, r: Array) -> Array:
        return (self.transposed @ r.ravel()).reshape(len(r), -1)

    def matrix(self, problem: int, rows: Array) -> Any:
        height, width = self.rows.shape[1], self.features.shape[1]
        return self.stacked[problem * height + rows][:, problem * width : (problem + 1) * width]

    def take(self, problems: Array) -> "SparsePairs":
        return SparsePairs(self.X, self.starts, self.pairs[:, problems], self.all_spreads, self)

    def in_full(self, w: Array) -> Any:
        used = np.arange(w.shape[1]) < self.counts[:, None]
        edges = np.concatenate([[0], np.cumsum(self.counts)]).astype(np.int32)
        return sparse.csr_array(
            (w[used], self.features[used], edges), shape=(len(w), self.X.shape[1])
        )
