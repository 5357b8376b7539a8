"""Approximate inverses of the problems' Hessians, penalty + X' diag(curvatures) X."""

from typing import Any

import numpy as np
from scipy import sparse

from polytomy._threads import ThreadPool, spans
from polytomy._types import Array
from polytomy.engines.linear import cg_loops, factors, losses
from polytomy.engines.linear.batch import Batch
from polytomy.engines.linear.matrices import Dense, Matrices

_FACTOR_BYTES = 2**28  # for one batch; more problems than fit take turns
# The diagonal takes only this share of the data's term. That still evens out unscaled features,
# without spreading the many eigenvalues that sit at the penalty.
_DAMPING = 0.01
_SMALL = 100  # features, under which a factor is too quick for another thread to help
_CALL_COST = 1e7  # of the Python that makes one factor, in operations
_DENSE_FROM = 0.02  # the share of non-zeros from which BLAS forms a Hessian sooner
_ROWS_PER_FEATURE = 300  # a sample of so many gives a Hessian to within about a tenth
# Most rows of a logistic problem are far from the boundary and add next to nothing. Those under
# this share of the mean curvature are left out.
_FLOOR = 0.2
_FLOOR_FROM = 10**5  # multiplications. A smaller Hessian is cheap enough in full


class Preconditioner:
    """A diagonal at first. Once that has proved slow, Cholesky factors: of the Hessians, or where
    there are fewer rows than features, of their smaller twins in Woodbury's identity.
    """

    def __init__(self, batch: Batch, curvatures: Array, is_exact: bool = False) -> None:
        """Factors leave out the rows that seem not to matter, unless they are to be exact."""
        loss, self.penalty, self.is_exact = batch.objective.loss, batch.penalty, is_exact
        self.is_logistic = loss == losses.LOGISTIC and not is_exact
        self.is_shared = (
            loss == losses.SQUARED
            and len(batch.matrices.rows) == 1
            and bool(np.all(curvatures == curvatures[0]))
        )
        self.height, self.size = curvatures.shape[1], factor_size(batch)
        self.is_wide, self._capacity = self.size < len(self.penalty), factor_capacity(batch)
        self.factors: Array | None = None
        self.has_expired = False
        # The last factors of all the problems, finished ones too, and the open ones' places there.
        self.latest: Array | None = None
        self.places = np.arange(len(batch))
        self.n_problems = len(batch)
        self.roots = self.diagonal = np.empty((1, 0), batch.dtype)

    def capacity(self) -> int:
        """How many problems' factors fit in memory."""
        return self._capacity * 2**40 if self.is_shared else self._capacity

    def inherit(self, latest: Array | None) -> None:
        """Start from the factors of similar problems. They are replaced once they prove slow."""
        if latest is not None:
            self.latest = self.factors = latest.astype(self.penalty.dtype, copy=False)

    def expire(self) -> None:
        """The curvatures have changed so much that any factors are of no more use."""
        self.has_expired = self.factors is not None

    def break_even(self, matrices: Matrices, curvatures: Array) -> int | None:
        """The iteration by which a solve has cost about as much as new factors would.

        Costs are for one problem, in operations of a large dense product, overheads included.
        """
        if not self.capacity() or (self.is_shared and self.factors is not None):
            return None
        if self.is_exact and self.factors is not None:
            return 1 if self.has_expired else None
        n_problems, size = len(curvatures), self.size
        length = len(self.penalty) if self.is_wide else self._n_used(curvatures)
        length /= 1 if self.is_wide else self._stride(length)
        cost = length * size * (size + 200) + size**2 * (0.7 * size + 300)
        cost += 0 if isinstance(matrices, Dense) and not self.is_wide else _CALL_COST
        cost /= n_problems if self.is_shared else 1
        iterations = int(0.8 * cost / (2 * matrices.cost(n_problems) + 8e6 / n_problems))
        return iterations + (3 if iterations and not self.is_shared else 1)

    def _n_used(self, curvatures: Array) -> float:
        """About how many rows count in a Hessian."""
        sample = curvatures[:: len(curvatures) // 4 + 1, :: self.height // 500 + 1]
        return self.height * np.count_nonzero(sample > self._floors(sample)[:, None]) / sample.size

    def _floors(self, curvatures: Array) -> Array:
        share = _FLOOR if self.is_logistic and self.height * self.size**2 > _FLOOR_FROM else 0.0
        return share * curvatures.mean(axis=1)

    def _stride(self, n_used: float) -> int:
        """Of very many rows, a sample gives nearly the same Hessian."""
        return 1 if self.is_exact else int(n_used) // (_ROWS_PER_FEATURE * self.size) + 1

    def apply(self, matrices: Matrices, masses: Array, residual: Array, out: Array) -> None:
        if self.factors is None:
            cg_loops.divide(self.penalty, matrices.mean_squares, _DAMPING * masses, residual, out)
        elif not self.is_wide:
            cg_loops.solve_factored(self.factors, residual, out)
        else:
            image = self.roots * matrices.forward(residual / self.diagonal)
            cg_loops.solve_factored(self.factors, image.copy(), image)
            np.divide(residual - matrices.backward(self.roots * image), self.diagonal, out=out)

    def factorise(self, matrices: Matrices, curvatures: Array, threads: ThreadPool) -> None:
        curvatures, self.has_expired = curvatures[: 1 if self.is_shared else None], False
        self.factors = np.empty((len(curvatures), self.size, self.size), curvatures.dtype)
        if self.is_wide:
            self._factorise_wide(matrices, curvatures, self.factors, threads)
        else:
            self._factorise_hessians(matrices, curvatures, self.factors, threads)
        if len(curvatures) == self.n_problems and not (self.is_wide or self.is_shared):
            self.latest = self.factors
        elif self.latest is not None:
            self.latest[self.places] = self.factors

    def _factorise_wide(
        self, matrices: Matrices, curvatures: Array, out: Array, threads: ThreadPool
    ) -> None:
        self.roots = np.sqrt(curvatures)
        self.diagonal = np.tile(self.penalty, (len(curvatures), 1))
        if not self.penalty[0]:  # the identity needs some penalty on a free intercept too
            self.diagonal[:, 0] = _DAMPING * curvatures.sum(axis=1) + 1e-20

        def factor(problem: int) -> None:
            rows = _scaled_rows(matrices, problem, np.arange(self.height), curvatures)
            ones = np.ones(self.size, out.dtype)
            _cholesky((rows / self.diagonal[problem]) @ rows.T, ones, out[problem])

        threads.map(factor, range(len(out)), limit=1 if self.size < _SMALL else None)

    def _factorise_hessians(
        self, matrices: Matrices, curvatures: Array, out: Array, threads: ThreadPool
    ) -> None:
        floors, n_used = self._floors(curvatures), self._n_used(curvatures)

        def factor_sparse(problem: int) -> None:
            used = np.flatnonzero(curvatures[problem] > floors[problem])
            rows = _scaled_rows(matrices, problem, used, curvatures)
            _cholesky(rows.T @ rows, self.penalty, out[problem])

        def factor_dense(span: slice) -> None:
            scratch = np.empty((factors.SCRATCH_ROWS + self.size, self.size), out.dtype)
            chosen = np.empty(self.height, np.intp)
            factors.factorise(sample, self.penalty, span, chosen, scratch, out)

        if isinstance(matrices, Dense):
            stride = self._stride(n_used)
            sample = factors.Sample(matrices.X, matrices.rows_of_X, curvatures, floors, stride)
            work = int(n_used / stride + self.size) * self.size**2
            threads.map(factor_dense, spans(len(out), factors.WORK_PER_TASK // work))
        else:
            threads.map(factor_sparse, range(len(out)), limit=1 if self.size < _SMALL else None)

    def keep(self, problems: Array) -> None:
        self.places = self.places[problems]
        if self.factors is not None and not self.is_shared:
            self.factors = self.factors[problems]
            if self.is_wide:
                self.roots, self.diagonal = self.roots[problems], self.diagonal[problems]


def factor_size(batch: Batch) -> int:
    height, width = batch.costs.shape[1], len(batch.penalty)
    return height if 2 * height < width else width


def factor_capacity(batch: Batch) -> int:
    """How many problems' factors fit in memory."""
    return _FACTOR_BYTES // (factor_size(batch) ** 2 * batch.dtype.itemsize)


def _scaled_rows(matrices: Matrices, problem: int, rows: Array, curvatures: Array) -> Any:
    X = matrices.matrix(problem, rows)
    if sparse.issparse(X) and X.nnz > _DENSE_FROM * X.shape[0] * X.shape[1]:
        X = X.toarray()
    return X * np.sqrt(curvatures[problem, rows, None])


def _cholesky(gram: Any, diagonal: Array, out: Array) -> None:
    gram = np.ascontiguousarray(gram.toarray() if sparse.issparse(gram) else gram, out.dtype)
    factors.cholesky(gram, 1.0, diagonal, out)
