"""Linear columns stacked into one coefficient matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from polytomy import _sklearn
from polytomy._checks import expect, expect_array
from polytomy._threads import Memo, thread_pool
from polytomy._types import Array
from polytomy.codebooks import CodeMatrix
from polytomy.engines.interface import BinaryModels

_SPARSE_BELOW_DENSITY = 0.25
_SPARSE_FROM_FEATURES = 1000
# A tournament pays from this many classes, or this many for each non-zero in a row if it has to
# search sparse coefficients; and from this many scores in all.
_MANY_CLASSES, _CLASSES_PER_LOOK_UP, _MANY_SCORES = 48, 6, 2**17


@dataclass(frozen=True, eq=False)
class LinearModels(BinaryModels):
    coef: Any  # columns x features; CSR where there are many features and few are used
    intercept: Array
    n_iter: Array

    @classmethod
    def of(cls, coef: Any, intercept: Array, n_iter: Array | None = None) -> Self:
        """Models that hold `coef` in whichever form suits it."""
        coef = _as_form(coef, cls.are_sparse(coef))
        n_iter = np.zeros(len(intercept), dtype=np.int64) if n_iter is None else n_iter
        return cls(coef, np.asarray(intercept, dtype=np.float64), n_iter)

    @staticmethod
    def are_sparse(coef: Any) -> bool:
        """Whether these coefficients are better stored so."""
        used = coef.nnz if sparse.issparse(coef) else int(np.count_nonzero(coef != 0))
        return _is_sparse(used, *coef.shape)

    @classmethod
    def joined(
        cls,
        parts: Sequence["LinearModels"],
        places: Array | None = None,
        dtype: Any = None,
        by_feature: bool = False,
        compressed: bool = False,
    ) -> Self:
        """The parts' columns together, where the k-th is column `places[k]`.

        `by_feature` lays dense coefficients out for sparse rows, which saves a second copy.
        `compressed` keeps them sparse however many there are.
        """
        dtype = dtype or np.result_type(*{part.coef.dtype for part in parts})
        intercept = np.concatenate([part.intercept for part in parts])
        n_iter = np.concatenate([part.n_iter for part in parts])
        places = np.arange(len(intercept)) if places is None else places
        order = np.argsort(places)
        shape = len(places), parts[0].coef.shape[1]
        if compressed or _is_sparse(sum(part.coef.size for part in parts), *shape):
            parts = [_as_form(part.coef, True) for part in parts]
            coef = sparse.vstack(parts, format="csr")[order].astype(dtype, copy=False)
        else:
            coef = np.empty(shape, dtype, order="F" if by_feature else "C")
            stops = np.cumsum([part.n_columns for part in parts])
            for part, stop in zip(parts, stops, strict=True):
                coef[places[stop - part.n_columns : stop]] = _as_form(part.coef, False)
        return cls(coef, intercept[order], n_iter[order])

    @property
    def n_columns(self) -> int:
        return len(self.intercept)

    def block_rows(self) -> int:
        """Few enough to stay in cache with their scores, but enough to pay for reading `coef`."""
        n_columns, n_features = self.coef.shape
        is_narrow = n_features < _SPARSE_FROM_FEATURES  # wider rows are mostly sparse
        rows = min(2**18 // (2 * n_columns + n_features * is_narrow), 8192)
        return max(rows, min(128, 2**24 // n_columns), 1)

    @cached_property
    def _by_feature(self) -> Any:
        """Features x columns, the order in which a sparse row reads the coefficients."""
        if sparse.issparse(self.coef):
            return self.coef.T.tocsr()
        return np.ascontiguousarray(self.coef.T)

    @cached_property
    def _in_double(self) -> Array:
        return self.coef.astype(np.float64, order="K", copy=False)

    def scores(self, X: Any) -> Array:
        if sparse.issparse(self.coef):
            from polytomy.engines.sparse_product import dense_product

            scores = np.empty((X.shape[0], self.n_columns))
            dense_product(sparse.csr_array(X), self._by_feature, scores)
        elif sparse.issparse(X):
            scores = X @ (self._by_feature if X.dtype <= self.coef.dtype else self._in_double.T)
        else:
            coef = self.coef if self.coef.dtype == X.dtype else self._in_double
            scores = (coef @ X.T).T
        scores += self.intercept.astype(scores.dtype)
        return scores

    def clear_winners(
        self, X: Any, code: CodeMatrix, method: str, n_jobs: int | None
    ) -> Array | None:
        if not (code.is_one_vs_one and self._tournament_pays(X, code.n_classes)):
            return None
        from polytomy.engines.linear_winners import LinearSearch

        prepare = partial(LinearSearch, self.coef, self.intercept, self._sizes, code)
        search = self._searches.get(id(code), prepare)
        with thread_pool(n_jobs) as threads:
            return search(X, self._row_errors(X), method, threads)

    def _tournament_pays(self, X: Any, n_classes: int) -> bool:
        if n_classes < _MANY_CLASSES or X.shape[0] * self.n_columns < _MANY_SCORES:
            return False
        if sparse.issparse(self.coef):
            return bool(n_classes >= _CLASSES_PER_LOOK_UP * X.size / X.shape[0])
        return bool(sparse.issparse(X) or self.coef.flags.c_contiguous)

    @cached_property
    def _searches(self) -> Memo:
        return Memo()

    @cached_property
    def _sizes(self) -> Array:
        """The length of each column's coefficients and intercept."""
        return np.hypot(_norms(self.coef), self.intercept)

    def _row_errors(self, X: Any) -> Array:
        """For each row, a generous limit on a score's rounding error over its column's size."""
        n_terms = np.diff(X.indptr) if sparse.issparse(X) else X.shape[1]
        eps = np.finfo(np.result_type(X.dtype, self.coef.dtype)).eps
        return eps * (4 + np.sqrt(n_terms)) * np.hypot(_norms(X), 1)

    def score_errors(self, X: Any) -> Array:
        return np.outer(self._row_errors(X), self._sizes)

    def take(self, columns: Array) -> Self:
        return type(self)(self.coef[columns], self.intercept[columns], self.n_iter[columns])

    def pruned(self, pruning: Any) -> Self:
        coef = pruning.apply(_as_form(self.coef, False), np.arange(self.coef.shape[1]))
        return self.of(coef, self.intercept, self.n_iter)

    def column_coef(self, column: int, learner: Any) -> Array:
        """One column's coefficients, in the shape that the learner gives them."""
        coef = _as_form(self.coef[[column]], False)
        return coef[0] if type(learner).__name__ == "RidgeClassifier" else coef

    def estimator(self, column: int, learner: Any, rows: Any = None, signs: Any = None) -> Any:
        model = _sklearn.fitted_shell(learner)
        model.coef_ = self.column_coef(column, learner)
        model.intercept_ = self.intercept[[column]]
        steps = int(self.n_iter[column])
        model.n_iter_ = np.array([steps]) if np.ndim(model.n_iter_) else steps
        model.n_features_in_ = self.coef.shape[1]
        return model

    def as_linear(self) -> Self:
        return self

    def check_shape(self, n_rows: int, n_features: int | None) -> None:
        expect(self.coef.shape[1] == n_features, "number of features")

    def validate(self) -> None:
        expect_array(self.intercept, "intercepts", (None,), "f")
        expect_array(self.coef, "coefficients", (self.n_columns, None), "f")
        expect(isinstance(self.coef, np.ndarray | sparse.csr_array), "coefficients")
        expect(self.coef.dtype in (np.float32, np.float64) and self.n_columns, "coefficients")
        expect_array(self.n_iter, "iteration counts", (self.n_columns,), "i")


def all_terms(models: BinaryModels | None, columns: Array, constants: Array) -> tuple[Any, Array]:
    """Coefficients and intercepts, where only `columns` have models and the rest `constants`."""
    if (linear := models.as_linear() if models else None) is None:
        raise AttributeError("coef_ and intercept_ exist only for a linear learner.")
    if len(columns) == len(constants):
        return linear.coef, linear.intercept
    spread = sparse.eye_array(len(constants), dtype=linear.coef.dtype, format="csr")[:, columns]
    return spread @ linear.coef, spread @ linear.intercept + constants


def _norms(matrix: Any) -> Array:
    """Of each row. One that overflows is infinite, so nothing is proved from it."""
    with np.errstate(over="ignore", invalid="ignore"):
        if sparse.issparse(matrix):
            parts = np.square(matrix.data, dtype=np.float64), matrix.indices, matrix.indptr
            return np.sqrt(sparse.csr_array(parts, matrix.shape).sum(axis=1))
        return np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))


def _is_sparse(used: int, n_columns: int, n_features: int) -> bool:
    wide = n_features >= _SPARSE_FROM_FEATURES
    return wide and used < _SPARSE_BELOW_DENSITY * n_columns * n_features


def _as_form(coef: Any, compressed: bool) -> Any:
    if compressed:
        return sparse.csr_array(coef)
    return coef.toarray() if sparse.issparse(coef) else coef
