"""Fitted SVMs as one pool of support vectors and one sparse matrix of coefficients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.class_weight import compute_class_weight

from polytomy import _sklearn
from polytomy._checks import expect, expect_array, has_finite_sum
from polytomy._threads import Memo, thread_pool
from polytomy._types import Array
from polytomy.codebooks import CodeMatrix
from polytomy.engines.interface import BinaryModels
from polytomy.engines.kernel_svm.kernel import Kernel
from polytomy.engines.kernel_svm.points import PrecomputedPoints, Preprocessor, flattened
from polytomy.engines.kernel_svm.scorer import Scorer
from polytomy.engines.kernel_svm.winners import WinnerSearch, has_many_classes
from polytomy.engines.linear_models import LinearModels
from polytomy.engines.problems import Targets

_FLOAT32_ERROR = 2.5e-4  # in a margin, beyond which float32 input is scored in float64
_FLAT = 1e-3  # gamma times a support vector's squared norm
_FEW_ROWS, _LITTLE_WORK = 16, 2**22  # multiplications
_PER_COLUMN = ("intercepts", "gammas", "n_iter", "rounding")


@dataclass(frozen=True, eq=False)
class Duals:
    """Some columns' solutions. Each has `counts` of the entries in `rows` and `coefs`."""

    counts: Array
    rows: Array
    coefs: Array
    intercepts: Array
    gammas: Array
    n_iter: Array
    rounding: Array


@dataclass(frozen=True, eq=False)
class KernelModels(BinaryModels):
    kernel: Kernel
    rows: Array  # each support vector's training row, sorted by class
    classes: Array  # a number that the vectors of one class share
    vectors: Any  # as they were given; None for a precomputed kernel
    centre: Any  # subtracted from the vectors and from X; an array, or one sparse row
    coef: sparse.csr_array  # vectors x columns
    intercepts: Array
    gammas: Array
    n_iter: Array
    rounding: Array  # the likely error in a margin computed in float32

    @classmethod
    def of(
        cls,
        parts: Sequence[Duals],
        places: Array,
        kernel: Kernel,
        X: Any,
        targets: Targets,
        centre: Any,
    ) -> Self:
        def joined(name: str) -> Array:
            return np.concatenate([getattr(part, name) for part in parts])

        rows = joined("rows")
        is_support = np.zeros(X.shape[0], dtype=bool)
        is_support[rows] = True
        pool = targets.order[is_support[targets.order]]
        numbers = np.zeros(X.shape[0], dtype=np.int32)
        numbers[pool] = np.arange(len(pool))
        starts = np.concatenate([[0], np.cumsum(joined("counts"))])
        starts = starts.astype(np.int32 if starts[-1] < 2**31 else np.int64)
        shape = len(pool), len(places)
        coef = sparse.csc_array((joined("coefs"), numbers[rows], starts), shape=shape).tocsr()
        coef.indices = places.astype(coef.indices.dtype)[coef.indices]
        coef.has_sorted_indices = False
        vectors = None if kernel.name == "precomputed" else X[pool]
        by_place = np.argsort(places)
        per_column = (joined(name)[by_place] for name in _PER_COLUMN)
        return cls(kernel, pool, targets.labels[pool], vectors, centre, coef, *per_column)

    @property
    def n_columns(self) -> int:
        return len(self.intercepts)

    @property
    def n_features(self) -> int:
        return self.centre.shape[-1]

    @cached_property
    def _width(self) -> float:
        """The values that a support vector holds, on average."""
        return 1 if self.vectors is None else self.vectors.size / max(len(self.rows), 1)

    def block_rows(self) -> int:
        """Few enough to stay in cache, but enough to pay for reading wide vectors."""
        rows = 256 if self.n_features >= 128 else 128
        work = 1 + self.coef.nnz + len(self.rows) * min(self.n_features, 1024) // 16  # for a row
        rows = max(rows, min(2**18 // work * 8, 2048))
        return max(min(rows, 2**24 // self.n_columns // 8 * 8), 8)

    @cached_property
    def _shared(self) -> Memo:
        return Memo()

    @cached_property
    def _is_in_float32_range(self) -> bool:
        return bool(np.all((self.gammas > 1e-20) & (self.gammas < 1e20)))

    @cached_property
    def _suits_float32(self) -> bool:
        is_precise = self._is_in_float32_range and self.rounding.max() < _FLOAT32_ERROR
        return is_precise and not self._is_flat()

    def _is_flat(self) -> bool:
        """Whether most kernel values are so near one constant that float32 would blur them."""
        kernel = self.kernel
        if kernel.name != "rbf" and not (kernel.name in ("poly", "sigmoid") and kernel.coef0):
            return False
        sizes = self.gammas.min() * self._scorer(np.float32).points.norms
        return 2 * int(np.count_nonzero(sizes < _FLAT)) > len(sizes)

    @cached_property
    def _is_one_product(self) -> bool:
        """Whether a linear kernel's weights are cheaper to apply than its support vectors."""
        if self.kernel.name != "linear" or self._preprocessor.features is not None:
            return False
        return (self.n_columns - len(self.rows)) * self.n_features < 4 * self.coef.nnz

    def _scores_in_float32(self, X: Any) -> bool:
        return X.dtype == np.float32 and self._suits_float32

    def scores(self, X: Any) -> Array:
        return self.rough_scores(X) if self._scores_in_float32(X) else self._scores(X, np.float64)

    def rough_scores(self, X: Any) -> Array:
        if self._suits_float32:
            with np.errstate(over="ignore", invalid="ignore"):
                scores = self._scores(X, np.float32)
            if has_finite_sum(scores):
                return scores
        return self._scores(X, np.float64)

    def score_errors(self, X: Any) -> Array:
        is_single = self._scores_in_float32(X)
        if self.kernel.name != "rbf":  # the others' values grow with the row
            scorer = self._scorer(dtype := np.float32 if is_single else np.float64)
            with np.errstate(over="ignore", invalid="ignore"):
                scales = scorer.scales(self._preprocessor.transform(X, dtype))
                return np.outer(np.where(np.isnan(scales), np.inf, scales), scorer.errors)
        return 4 * self.rounding * (1 if is_single else 2.0**-29)  # the ratio of the two epsilons

    def clear_winners(
        self, X: Any, code: CodeMatrix, method: str, n_jobs: int | None
    ) -> Array | None:
        is_possible = self.vectors is not None and self._is_in_float32_range and self.coef.nnz
        work = X.shape[0] * (self.coef.nnz + len(self.rows) * self._width)
        if not is_possible or work < _LITTLE_WORK:
            return None
        if not (searches := self._searches(X, code, method)):
            return None
        winners = np.full(X.shape[0], -1)
        with thread_pool(n_jobs) as threads:
            for search in searches:
                if len(rest := np.flatnonzero(winners < 0)):
                    winners[rest] = search(X, rest, threads=threads)
        return winners

    def _searches(self, X: Any, code: CodeMatrix, method: str) -> Sequence[Callable[..., Array]]:
        """The ways to prove winners, cheapest first. None is finer than `scores` would be."""
        if method == "dag" and self.kernel.name != "rbf":  # their wide errors end too many walks
            return []
        dtypes = [np.float32] if self._scores_in_float32(X) else [np.float32, np.float64]
        are_many = has_many_classes(self._scorer(dtypes[-1]), code)
        if not are_many and (self.kernel.name != "rbf" or X.shape[0] < _FEW_ROWS):
            return []
        prepare = partial(WinnerSearch, self._scorer(np.float32), self._preprocessor, code)
        search = self._shared.get(id(code), prepare)
        if are_many:
            vectors = (self._scorer(dtype).points for dtype in dtypes)
            return [partial(search.from_products, method=method, vectors=item) for item in vectors]
        from_all = partial(search.from_all, block_rows=max(2 * self.block_rows(), 16))
        return [partial(search.from_candidates, method=method), from_all][: len(dtypes)]

    def _scores(self, X: Any, dtype: type) -> Array:
        if self._is_one_product:
            points = self._preprocessor.transform(X, dtype).points
            return (self._weights.astype(dtype, copy=False) @ points.T).T + self.intercepts
        if self.vectors is not None:
            points = self._preprocessor.transform(X, dtype)
        elif sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported.")
        else:
            points = PrecomputedPoints(X.T, np.arange(len(X)), dtype)
        return self._scorer(dtype)(points, X.shape[0]).T

    def _scorer(self, dtype: type) -> Scorer:
        def prepare() -> Scorer:
            if self.vectors is None:
                points = PrecomputedPoints(np.empty(0), self.rows, dtype)
            else:
                points = self._preprocessor.transform(self.vectors, dtype)
            form, width = self.kernel.form, self._width
            return Scorer(
                form, points, width, self.classes, self.coef, self.intercepts, self.gammas
            )

        return self._shared.get(dtype, prepare)

    @cached_property
    def _preprocessor(self) -> Preprocessor:
        return Preprocessor.of(self.vectors, self.centre, self.kernel, self.gammas.max())

    def take(self, columns: Array) -> Self:
        coef = self.coef[:, columns]
        used = np.flatnonzero(np.diff(coef.indptr))
        return replace(
            self,
            rows=self.rows[used],
            classes=self.classes[used],
            vectors=None if self.vectors is None else self.vectors[used],
            coef=coef[used],
            **{name: getattr(self, name)[columns] for name in _PER_COLUMN},
        )

    @cached_property
    def _by_column(self) -> sparse.csc_array:
        return self.coef.tocsc()

    def _intercepts_about(self, centre: Any) -> Array:
        """The intercepts for another centre, or None. Only the linear kernel's depend on it."""
        if self.kernel.name != "linear":
            return self.intercepts
        shift = -self.centre if centre is None else centre - self.centre
        return self.intercepts + flattened(self._weights @ shift.T)

    @cached_property
    def _weights(self) -> Any:
        """For the linear kernel, columns x features."""
        weights = self.coef.T @ self._preprocessor.transform(self.vectors, np.float64).points
        if (features := self._preprocessor.features) is None:
            return weights
        weights, shape = weights.tocsr(), (self.n_columns, self.n_features)
        return sparse.csr_array((weights.data, features[weights.indices], weights.indptr), shape)

    def as_linear(self) -> LinearModels | None:
        if self.kernel.name != "linear":
            return None
        return LinearModels(self._weights, self._intercepts_about(None), self.n_iter)

    def duals(self, centre: Any) -> Duals:
        coef = self._by_column
        entries = np.diff(coef.indptr), self.rows[coef.indices], coef.data
        return Duals(
            *entries, self._intercepts_about(centre), self.gammas, self.n_iter, self.rounding
        )

    def estimator(self, column: int, learner: Any, rows: Array, signs: Array) -> Any:
        entries = slice(*self._by_column.indptr[column : column + 2])
        vectors, coefs = self._by_column.indices[entries], self._by_column.data[entries]
        order = np.lexsort((self.rows[vectors], coefs > 0))  # as LIBSVM: by side, then by row
        vectors, coefs = vectors[order], coefs[order]
        svc = _sklearn.fitted_shell(learner, sparse.issparse(self.vectors))
        intercept = self._shared.get("uncentred", lambda: self._intercepts_about(None))
        _sklearn.load_svc(svc, float(self.gammas[column]), coefs, intercept[column])
        svc.support_ = np.searchsorted(rows, self.rows[vectors]).astype(np.int32)
        if self.vectors is not None:
            points = self.vectors[vectors].astype(np.float64)
            svc.support_vectors_ = _sklearn.libsvm_matrix(points)
        svc.n_features_in_ = len(rows) if self.vectors is None else self.n_features
        svc.shape_fit_, svc.n_iter_ = (len(rows), svc.n_features_in_), self.n_iter[[column]]
        if svc.class_weight == "balanced" and not np.ptp(signs):
            del svc.class_weight_  # a multilabel model doesn't keep which rows had the label
        else:
            y = (signs > 0).astype(int)
            svc.class_weight_ = compute_class_weight(svc.class_weight, classes=np.arange(2), y=y)
        return svc

    def check_shape(self, n_rows: int, n_features: int | None) -> None:
        expect(self.n_features == n_features, "number of features")
        expect(np.all((self.rows >= 0) & (self.rows < n_rows)), "support vectors")
        expect(self.vectors is not None or n_rows == n_features, "number of features")

    def validate(self) -> None:
        expect(isinstance(self.kernel, Kernel), "kernel")
        expect_array(self.rows, "support vectors", (None,), "i")
        expect_array(self.classes, "support vectors", self.rows.shape, "i")
        is_row = isinstance(self.centre, sparse.csr_array)
        expect_array(self.centre, "centre", (1, None) if is_row else (None,), "f")
        expect((self.vectors is None) == (self.kernel.name == "precomputed"), "support vectors")
        if self.vectors is not None:
            expect(isinstance(self.vectors, np.ndarray | sparse.csr_array), "support vectors")
            expect_array(self.vectors, "support vectors", (len(self.rows), self.n_features), "f")
        expect_array(self.intercepts, "intercepts", (None,), "f")
        expect(isinstance(self.coef, sparse.csr_array) and self.n_columns, "dual coefficients")
        expect_array(self.coef, "dual coefficients", (len(self.rows), self.n_columns), "f")
        expect(np.all(np.diff(self.coef.indptr) <= self.n_columns), "dual coefficients")
        for name in _PER_COLUMN:
            expect_array(getattr(self, name), name, (self.n_columns,), "if")
        for array in (self.coef, self.gammas, self.intercepts):
            expect(array.dtype == np.float64, "dtypes")
