"""Sums over a pool of support vectors, each of whose base values is computed once."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from polytomy._compiled import aligned
from polytomy._threads import spans
from polytomy._types import Array
from polytomy.engines.kernel_svm import loops
from polytomy.engines.kernel_svm.space import Frame
from polytomy.engines.sparse_product import compressed

_VECTORS_AT_ONCE = 1024
_ROWS_TO_VECTORISE = 6
# From this share of non-zeros, and this many of them a class, BLAS beats a sparse sum.
_DENSE_SHARE, _DENSE_ENTRIES = 0.25, 2000


class Pool(NamedTuple):
    """The parts of a `KernelModels` that scoring needs. A precomputed kernel has no frame."""

    form: loops.Form
    frame: Frame | None
    rows: Array
    classes: Array
    vectors: Any
    coef: sparse.csr_array
    intercepts: Array
    gammas: Array


class Scorer:
    """A pool prepared for scoring in one precision. Threads may share it."""

    def __init__(self, pool: Pool, dtype: type) -> None:
        self.pool, self.dtype, self.form = pool, dtype, pool.form
        self.entries = compressed(pool.coef)
        has_one_gamma = np.all(pool.gammas == pool.gammas[0]) or not pool.coef.nnz
        self.gammas = pool.gammas[:1].copy() if has_one_gamma else pool.gammas[pool.coef.indices]

    def __call__(self, X: Any) -> Array:
        if X.shape[0] < _ROWS_TO_VECTORISE:
            return self._few_rows(X)
        scores = aligned((len(self.pool.intercepts), X.shape[0]), self.dtype)
        scores[:] = self.pool.intercepts[:, None]
        (self._add_dense if self._dense_blocks else self._add_sparse)(X, scores)
        return scores.T

    def _few_rows(self, X: Any) -> Array:
        scores = np.repeat(self.pool.intercepts[None], X.shape[0], axis=0)
        work: Array = np.empty((2, max(self.pool.coef.shape)), self.dtype)
        for base in self._base_values(X, self._whole):
            for row, total in zip(np.ascontiguousarray(base.T), scores, strict=True):
                loops.score_one_row(row, *self.entries, self.form, self.gammas, work, total)
        return scores

    def _add_sparse(self, X: Any, scores: Array) -> None:
        (starts, columns, coefs), values = self.entries, aligned((X.shape[0],), self.dtype)
        for (span, _), base in zip(self._pieces, self._base_values(X, self._pieces), strict=True):
            arguments = base, starts[span.start :], columns, coefs, self.form, self.gammas
            loops.score_many_rows(*arguments, values, scores)

    def _add_dense(self, X: Any, scores: Array) -> None:
        values = aligned((_VECTORS_AT_ONCE, X.shape[0]), self.dtype)
        bases = self._base_values(X, self._pieces)
        for (_, columns, block), base in zip(self._dense_blocks, bases, strict=True):
            loops.evaluate(base.ravel(), self.form, self.gammas[0], values.ravel())
            loops.add_rows(block @ values[: len(base)], columns, scores)

    @cached_property
    def _dense_blocks(self) -> list[tuple[slice, Array, Array]]:
        """Each class's vectors, the columns that they are in, and their coefficients there."""
        coef, classes = self.pool.coef, self.pool.classes
        edges = [0, *(np.flatnonzero(np.diff(classes)) + 1).tolist(), len(classes)]
        if len(self.gammas) > 1 or coef.nnz < _DENSE_ENTRIES * (len(edges) - 1):
            return []
        blocks, room = [], coef.nnz / _DENSE_SHARE
        for first, last in pairwise(edges):
            for span in spans(last - first, _VECTORS_AT_ONCE):
                vectors = slice(first + span.start, first + span.stop)
                starts = coef.indptr[vectors.start : vectors.stop + 1]
                entries = slice(starts[0], starts[-1])
                columns, places = np.unique(coef.indices[entries], return_inverse=True)
                room -= len(columns) * (len(starts) - 1)
                if room < 0:
                    return []
                block: Array = np.zeros((len(columns), len(starts) - 1), self.dtype)
                owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
                block[places, owners] = coef.data[entries]
                blocks.append((vectors, columns.astype(np.intp), block))
        return blocks

    @cached_property
    def _pieces(self) -> list[tuple[slice, Any]]:
        by_class = [span for span, _, _ in self._dense_blocks]
        return self._prepare(by_class or spans(len(self.pool.rows), _VECTORS_AT_ONCE))

    @cached_property
    def _whole(self) -> list[tuple[slice, Any]]:
        return self._prepare(spans(len(self.pool.rows), len(self.pool.rows)))

    def _prepare(self, pieces: list[slice]) -> list[tuple[slice, Any]]:
        pool = self.pool
        if pool.frame is None:
            return [(span, pool.rows[span]) for span in pieces]
        vectors = pool.frame.lift(pool.vectors, slice(None), self.dtype)
        return [(span, vectors.queries(span)) for span in pieces]

    def _base_values(self, X: Any, pieces: list[tuple[slice, Any]]) -> Iterator[Array]:
        """Vectors x rows, for each piece of the pool in turn."""
        if self.pool.frame is None:
            if sparse.issparse(X):
                raise TypeError("Sparse precomputed kernels are not supported.")
            for _, rows in pieces:
                yield np.ascontiguousarray(X[:, rows].T, dtype=self.dtype)
            return
        space = self.pool.frame.lift(X, slice(None), self.dtype)
        targets = space.targets(slice(None))
        height = max((span.stop - span.start for span, _ in pieces), default=0)
        buffer: Array = np.empty((height, X.shape[0]), self.dtype)
        for span, queries in pieces:
            base = buffer[: span.stop - span.start]
            space.products(queries, targets, base)
            yield base
