"""The small matrix interface through which one solver serves dense and sparse X, and any design."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._compiled import aligned
from polytomy._threads import ThreadPool, spans
from polytomy._types import Array
from polytomy.engines.linear import few_products, pair_products, sparse_loops
from polytomy.engines.linear.lanes import SIMD_WIDTH
from polytomy.engines.sparse_product import Compressed, compressed

_SMALL = 200_000  # entries of a dense X, up to which BLAS is fastest with it in both orders


class Matrices(ABC):
    """One matrix for each problem, all of one shape. Feature 0 is the constant."""

    rows: Array  # problems (or 1) x height: each row's place in the sorted X, or -1 for padding
    mean_squares: Array  # problems (or 1) x width: of each feature
    flops: float

    def cost(self, n_problems: int) -> float:
        """What one product costs for each problem, in operations of a large dense product."""
        return self.flops

    @abstractmethod
    def forward(self, w: Array) -> Array:
        """X @ w for each problem."""

    @abstractmethod
    def backward(self, r: Array) -> Array:
        """r @ X for each problem."""

    @abstractmethod
    def matrix(self, problem: int, rows: Array) -> Any:
        """Some rows of one problem's matrix, dense or sparse."""

    def there_and_back(self, w: Array, weights: Array) -> tuple[Array, Array | None]:
        """z = X @ w; and (weights * z) @ X, where that costs less now than it would later."""
        return self.forward(w), None

    def take(self, problems: Array) -> "Matrices":
        return self

    def in_full(self, w: Array) -> Any:
        """Coefficients for all of X's features."""
        return w


class Common(Matrices):
    """The same rows for every problem, which leaves out the ones it doesn't use by a cost of 0."""

    def __init__(self, X: Any, rows: Array, mean_squares: Array) -> None:
        self.X = X if len(rows) == X.shape[0] else X[rows]
        self.rows, self.mean_squares = rows[None], mean_squares[None]

    def matrix(self, problem: int, rows: Array) -> Any:
        return self.X[rows]


class CommonDense(Common):
    """Idle threads take a share of the rows, which is all that a few columns can offer them."""

    def __init__(self, X: Array, rows: Array, mean_squares: Array, threads: ThreadPool) -> None:
        super().__init__(X, rows, mean_squares)
        self.threads, self.pieces = threads, spans(len(rows), max(2**20 // X.shape[1], 1024))
        self.flops, self.rows_of_X = 2.5 * self.X.size, np.arange(len(rows))[None]

    def cost(self, n_problems: int) -> float:
        reading = 6 if n_problems == 1 or self._are_few(n_problems) else 16  # X, in problems
        return self.flops * (1 + reading / n_problems)

    @cached_property
    def _by_feature(self) -> Array:
        return np.ascontiguousarray(self.X.T)

    def forward(self, w: Array) -> Array:
        if self.X.size <= _SMALL:
            return w @ self._by_feature
        z = np.empty((len(w), len(self.X)), w.dtype)

        def fill(rows: slice) -> None:
            if self._are_few(len(w)):
                few_products.forward(self.X, rows.start, rows.stop, w, z)
            else:
                np.matmul(w, self.X[rows].T, out=z[:, rows])

        self.threads.map(fill, self.pieces)
        return z

    def backward(self, r: Array) -> Array:
        if self.X.size <= _SMALL:
            return r @ self.X

        def product(rows: slice) -> Array:
            if not self._are_few(len(r)):
                return r[:, rows] @ self.X[rows]
            total = np.zeros((len(r) + 1, self.X.shape[1]), r.dtype)
            few_products.backward(self.X, rows.start, rows.stop, r, total)
            return total[:-1]

        first, *others = self.threads.map(product, self.pieces)
        return sum(others, start=first)

    def there_and_back(self, w: Array, weights: Array) -> tuple[Array, Array | None]:
        if len(self.pieces) == 1 or not self._are_few(len(w)):
            return self.forward(w), None
        z, weighted = np.empty_like(weights), np.empty_like(weights)

        def product(rows: slice) -> Array:
            total = np.zeros((len(w) + 1, self.X.shape[1]), w.dtype)
            few_products.there_and_back(self.X, rows, w, weights, (z, weighted, total))
            return total[:-1]

        return z, np.sum(self.threads.map(product, self.pieces), axis=0)

    def _are_few(self, n_problems: int) -> bool:
        """Where `few_products` beats BLAS."""
        return self.X.shape[1] >= 48 and 1 < n_problems <= min(14, self.X.shape[1] // 8)


class CommonSparse(Common):
    def cost(self, n_problems: int) -> float:
        return 150.0 * self.X.nnz / n_problems

    @cached_property
    def by_row(self) -> Compressed:
        return compressed(self.X)

    @cached_property
    def norms(self) -> Array:
        return self.X.power(2).sum(axis=1)

    @cached_property
    def _by_feature(self) -> Compressed:
        return compressed(self.X.T.tocsr())

    def forward(self, w: Array) -> Array:
        return _simd_product(self.by_row, w)

    def backward(self, r: Array) -> Array:
        return _simd_product(self._by_feature, r)


def _simd_product(matrix: Compressed, vectors: Array) -> Array:
    out = np.empty((len(vectors), len(matrix[0]) - 1), vectors.dtype)
    scratch = aligned((vectors.shape[1] + sparse_loops.PIECE, SIMD_WIDTH), vectors.dtype)
    sparse_loops.multiply(matrix, vectors, scratch, out)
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
    """A class's rows meet all of its opponents in one product."""

    def __init__(
        self,
        X: Array,
        starts: Array,
        pairs: Array,
        mean_squares: Array,
        heights: Array | None = None,
    ) -> None:
        super().__init__(X, starts, pairs, heights)
        self.mean_squares, self.flops = (
            mean_squares.reshape(1, -1),
            3.0 * self.heights.sum() * X.shape[1],
        )
        order = np.argsort(pairs.ravel(), kind="stable")
        sides, problems = np.divmod(order, pairs.shape[1])
        classes, firsts, counts = np.unique(pairs.ravel()[order], True, return_counts=True)
        runs = np.column_stack([starts[classes], starts[classes + 1], firsts, firsts + counts])
        scratch = np.empty((2, counts.max() * max(X.shape[1], *self.heights)), X.dtype)
        self.classes = pair_products.Classes(runs, problems, sides * self.heights[0], scratch)

    def forward(self, w: Array) -> Array:
        z = np.zeros((len(w), self.heights.sum()), w.dtype)
        pair_products.forward(self.X, self.classes, w, z)
        return z

    def backward(self, r: Array) -> Array:
        total = np.zeros((len(r), self.X.shape[1]), r.dtype)
        pair_products.backward(self.X, self.classes, r, total)
        return total

    @property
    def rows_of_X(self) -> Array:
        return self.rows

    def matrix(self, problem: int, rows: Array) -> Array:
        return self.X[self.rows[problem, rows]]

    def take(self, problems: Array) -> "DensePairs":
        return DensePairs(
            self.X, self.starts, self.pairs[:, problems], self.mean_squares, self.heights
        )


Dense = CommonDense | DensePairs  # problem p has the rows X[rows_of_X[p]], or one line serves all


class SparsePairs(Pairs):
    """One block-diagonal matrix, in which each pair has only the features that its rows use."""

    features: Array  # problems x width: each local feature's number in X

    def __init__(
        self,
        X: Any,
        starts: Array,
        pairs: Array,
        mean_squares: Array,
        like: "SparsePairs | None" = None,
    ) -> None:
        super().__init__(X, starts, pairs, like.heights if like else None)
        self.all_mean_squares, n_problems = mean_squares, pairs.shape[1]
        lengths = np.append(np.diff(X.indptr), 0)[self.rows.ravel()]
        edges = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        entries = X.indptr[np.stack([starts[pairs], starts[pairs + 1]]).T]
        columns, values = np.empty(edges[-1], np.int32), np.empty(edges[-1], X.dtype)
        most = min(np.diff(edges[:: self.heights.sum()]).max() + 1, X.shape[1])
        features = np.zeros((n_problems, most), np.int32)
        self.counts = np.empty(n_problems, np.int64)
        seen = np.full(X.shape[1], -1, np.int32)
        copy = pair_products.Copy(features, self.counts, columns, values)
        pair_products.copy_pairs(compressed(X), entries.astype(np.int64, "C"), seen, copy)
        width = like.features.shape[1] if like else self.counts.max()
        self.features = np.zeros((n_problems, width), np.int32)
        self.features[:, : min(width, most)] = features[:, :width]
        offsets = np.arange(n_problems, dtype=np.int32) * np.int32(width)
        columns += np.repeat(offsets, np.diff(edges[:: self.heights.sum()]))
        shape = self.rows.size, self.features.size
        self.stacked = sparse.csr_array((values, columns, edges), shape=shape)
        self.transposed = self.stacked.T
        self.mean_squares, self.flops = mean_squares[self.features], 80.0 * len(values) / n_problems

    def forward(self, w: Array) -> Array:
        return (self.stacked @ w.ravel()).reshape(len(w), -1)

    def backward(self, r: Array) -> Array:
        return (self.transposed @ r.ravel()).reshape(len(r), -1)

    def matrix(self, problem: int, rows: Array) -> Any:
        height, width = self.rows.shape[1], self.features.shape[1]
        return self.stacked[problem * height + rows][:, problem * width : (problem + 1) * width]

    def take(self, problems: Array) -> "SparsePairs":
        return SparsePairs(
            self.X, self.starts, self.pairs[:, problems], self.all_mean_squares, self
        )

    def in_full(self, w: Array) -> Any:
        used = np.arange(w.shape[1]) < self.counts[:, None]
        edges = np.concatenate([[0], np.cumsum(self.counts)]).astype(np.int32)
        shape = len(w), self.X.shape[1]
        return sparse.csr_array((w[used], self.features[used], edges), shape)
