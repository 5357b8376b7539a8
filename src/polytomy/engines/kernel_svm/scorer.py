"""Sums over support vectors, whose products with a row are computed once for all columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from polytomy._compiled import aligned
from polytomy._threads import spans
from polytomy._types import Array
from polytomy.engines.kernel_svm.kernel_loops import POLY, RBF, Form, evaluate
from polytomy.engines.kernel_svm.points import Points
from polytomy.engines.kernel_svm.score_loops import Terms, add_rows, score_many_rows, score_one_row
from polytomy.engines.sparse_product import compressed

_VECTORS_AT_ONCE = 512
_ROWS_TO_VECTORISE = 6
_LONG_SUM = 256  # terms, beyond which they are added in float64
# From this share of non-zeros, and this many of them a class, BLAS beats a sparse sum.
_DENSE_SHARE, _DENSE_TERMS = 0.25, 2000


class _Piece(NamedTuple):
    vectors: slice
    queries: Any  # None if they are gathered at each call
    columns: Any = None  # with `coef`, if the coefficients are dense enough
    coef: Any = None


@dataclass(frozen=True, eq=False)
class Scorer:
    """Models prepared for scoring in the precision of `points`. Threads may share it."""

    form: Form
    points: Points  # of all the support vectors
    width: float  # the values in a vector, on average
    classes: Array
    coef: sparse.csr_array
    intercepts: Array
    gammas: Array
    used: Array | None = None  # the vectors that `coef` has, if not all
    gathers: bool = False  # whether it copies those at each call

    def take(self, columns: Array, most_values: int) -> Self:
        """Some columns. They keep a copy of their vectors only if it has up to `most_values`."""
        coef = self.by_column[:, columns].tocsr()
        used = np.flatnonzero(np.diff(coef.indptr))
        intercepts, gammas = self.intercepts[columns], self.gammas[columns]
        part = replace(self, coef=coef[used], intercepts=intercepts, gammas=gammas, used=used)
        return replace(part, gathers=len(used) * self.width > most_values)

    @cached_property
    def by_column(self) -> sparse.csc_array:
        return self.coef.tocsc()

    @cached_property
    def has_one_gamma(self) -> bool:
        return not (np.ptp(self.gammas) and self.coef.nnz)

    @cached_property
    def terms(self) -> Terms:
        gammas = self.gammas[:1].copy() if self.has_one_gamma else self.gammas[self.coef.indices]
        return Terms(self.form, *compressed(self.coef), gammas)

    def __call__(self, rows: Points, n_rows: int) -> Array:
        """Columns x rows."""
        if n_rows < _ROWS_TO_VECTORISE:
            return self._few_rows(rows, n_rows)
        dtype = np.float64 if self._has_long_sums else rows.dtype
        scores = aligned((len(self.intercepts), n_rows), dtype)
        scores[:] = self.intercepts[:, None]
        work = aligned((_VECTORS_AT_ONCE, n_rows), rows.dtype)
        for piece, products in self._products(rows, n_rows):
            if piece.coef is None:
                score_many_rows(products, self.terms, piece.vectors.start, work[0], scores)
            else:
                evaluate(products.ravel(), self.form, self.gammas[0], work.ravel())
                add_rows(piece.coef @ work[: len(products)], piece.columns, scores)
        return scores

    def _few_rows(self, rows: Points, n_rows: int) -> Array:
        products = np.empty((self.coef.shape[0], n_rows), rows.dtype)
        queries = self._used_queries(slice(None)) if self.gathers else self._queries
        rows.products(queries, rows.targets(slice(None)), products)
        scores = np.repeat(self.intercepts[None], n_rows, axis=0)
        work = np.empty((2, max(self.coef.shape)), rows.dtype)
        for row, total in zip(np.ascontiguousarray(products.T), scores, strict=True):
            score_one_row(row, self.terms, work, total)
        return scores.T

    @cached_property
    def _queries(self) -> Any:
        return self._used_queries(slice(None))

    def _used_queries(self, vectors: slice) -> Any:
        return self.points.queries(vectors if self.used is None else self.used[vectors])

    def _products(self, rows: Points, n_rows: int) -> Iterator[tuple[_Piece, Array]]:
        """Vectors x rows, for each piece in turn."""
        targets = rows.targets(slice(None))
        buffer = aligned((_VECTORS_AT_ONCE, n_rows), rows.dtype)
        for piece in self._pieces:
            span, queries = piece[:2]
            if queries is None:
                queries = self._used_queries(span)
            rows.products(queries, targets, buffer[: span.stop - span.start])
            yield piece, buffer[: span.stop - span.start]

    @cached_property
    def _pieces(self) -> list[_Piece]:
        everything = spans(self.coef.shape[0], _VECTORS_AT_ONCE)
        if self.used is not None:
            return [_Piece(s, None if self.gathers else self._used_queries(s)) for s in everything]
        edges = [0, *(np.flatnonzero(np.diff(self.classes)) + 1).tolist(), len(self.classes)]
        if not self.has_one_gamma or self.coef.nnz < _DENSE_TERMS * (len(edges) - 1):
            return [_Piece(span, self.points.queries(span)) for span in everything]
        return [
            self._dense_piece(slice(first + span.start, first + span.stop))
            for first, last in pairwise(edges)
            for span in spans(last - first, _VECTORS_AT_ONCE)
        ]

    def _dense_piece(self, vectors: slice) -> _Piece:
        """Vectors of one class, which have their terms in the same few columns."""
        coef, piece = self.coef[vectors], _Piece(vectors, self.points.queries(vectors))
        columns = np.unique(coef.indices).astype(np.intp)
        if coef.nnz < _DENSE_SHARE * len(columns) * coef.shape[0]:
            return piece
        dense = coef[:, columns].T.toarray("C").astype(self.points.dtype)
        return piece._replace(columns=columns, coef=dense)

    @cached_property
    def _has_long_sums(self) -> bool:
        return bool(self._counts.max() > _LONG_SUM)

    @cached_property
    def _counts(self) -> Array:
        """Of each column's terms."""
        return np.bincount(self.coef.indices, minlength=len(self.intercepts))

    @cached_property
    def errors(self) -> Array:
        """A generous limit on each column's rounding error, in a row whose scale is 1.

        It takes the errors of all the terms to have one sign, and every kernel value to be 1.
        """
        in_dense_sums = max((len(p.coef.T) for p in self._pieces if p.coef is not None), default=0)
        return self._errors(np.minimum(self._counts, max(in_dense_sums, _LONG_SUM)))

    @cached_property
    def sparse_errors(self) -> Array:
        """The same without BLAS's sums, as in `take`'s scorers."""
        counts = np.diff(self.by_column.indptr)
        return self._errors(np.where(counts > _LONG_SUM, 0, counts))

    def _errors(self, n_added: Array) -> Array:
        coef, (kind, degree, _) = self.coef, self.form
        magnitudes = sparse.csr_array((np.abs(coef.data), coef.indices, coef.indptr), coef.shape).T
        sizes = magnitudes @ np.ones(coef.shape[0])
        in_sums = (4 + n_added / 2) * (sizes + np.abs(self.intercepts))
        if kind == RBF:
            in_kernel = sizes + self.gammas * (magnitudes @ self.points.norms)
        else:
            in_kernel = max(degree, 1) * sizes
        return np.finfo(self.points.dtype).eps * (in_sums + np.sqrt(self.width + 2) * in_kernel)

    def precision_of(self, rows: Points) -> float:
        """What the errors shrink by if the products are computed in the precision of `rows`."""
        return float(np.finfo(rows.dtype).eps / np.finfo(self.points.dtype).eps)

    def scales(self, rows: Points) -> Array:
        """How large each row's kernel values, or their arguments, can be; NaN past float32."""
        (kind, degree, coef0), norms = self.form, np.where(rows.norms < 1e20, rows.norms, np.nan)
        if kind == RBF:
            return 1 + 0 * norms
        largest = self.gammas.max() * np.sqrt(norms * self.points.norms.max()) + abs(coef0)
        return np.maximum(largest ** (degree if kind == POLY else 1), 1)
