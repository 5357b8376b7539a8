"""Approximate inverses of the problems' Hessians, penalty + X' diag(curvatures) X."""

from typing import Any

import numpy as np
from scipy import sparse

from polytomy._threads import Crew
from polytomy._types import Array
from polytomy.engines.linear import loops
from polytomy.engines.linear.matrices import Matrices

_FACTOR_BYTES = 2**28
# The diagonal takes only this share of the data's term. That still evens out unscaled features,
# without spreading the many eigenvalues that sit at the penalty.
_DAMPING = 0.01


class Preconditioner:
    """A diagonal at first. Once that has proved slow, Cholesky factors: of the Hessians, or where
    there are fewer rows than features, of their smaller twins in Woodbury's identity.
    """

    def __init__(self, penalty: Array, height: int, is_logistic: bool, is_shared: bool) -> None:
        self.penalty, self.is_logistic, self.is_shared = penalty, is_logistic, is_shared
        self.height, self.is_wide = height, 2 * height < len(penalty)
        self.size = height if self.is_wide else len(penalty)
        self.factors: Array | None = None
        self.roots = self.diagonal = np.empty((1, 0), penalty.dtype)

    def room(self) -> int:
        """How many problems' factors fit in memory."""
        room = _FACTOR_BYTES // (self.size**2 * self.penalty.itemsize)
        return room * 2**40 if self.is_shared else room

    def patience(self, matrices: Matrices, n_problems: int) -> int | None:
        """The iteration by which a solve has cost about as much as new factors would."""
        if not self.room() or (self.is_shared and self.factors is not None):
            return None
        length = (
            len(self.penalty) if self.is_wide else self.height * (0.3 if self.is_logistic else 1)
        )
        cost = length * self.size**2 + 1.5 * self.size**3 + 1e7
        cost /= n_problems if self.is_shared else 1
        iteration = 2 * matrices.cost(n_problems) + 3e6 / n_problems
        return (1 if self.is_shared else 3) + int(0.8 * cost / iteration)

    def apply(self, matrices: Matrices, masses: Array, residual: Array, out: Array) -> None:
        if self.factors is None:
            loops.divide(self.penalty, matrices.spreads, _DAMPING * masses, residual, out)
        elif not self.is_wide:
            loops.solve_factored(self.factors, residual, out)
        else:
            image = self.roots * matrices.forward(residual / self.diagonal)
            loops.solve_factored(self.factors, image.copy(), image)
            np.divide(residual - matrices.backward(self.roots * image), self.diagonal, out=out)

    def factorise(self, matrices: Matrices, curvatures: Array, crew: Crew) -> None:
        curvatures = curvatures[: 1 if self.is_shared else None]
        if self.is_wide:  # the identity needs some penalty on a free intercept too
            self.roots = np.sqrt(curvatures)
            self.diagonal = np.tile(self.penalty, (len(curvatures), 1))
            self.diagonal[:, 0] += (1 - self.penalty[0]) * (
                _DAMPING * curvatures.sum(axis=1) + 1e-20
            )
        factors = np.empty((len(curvatures), self.size, self.size), curvatures.dtype)

        def factor(problem: int) -> None:
            weights = curvatures[problem]
            if self.is_wide:
                rows = (
                    matrices.matrix(problem, np.arange(self.height)) * self.roots[problem, :, None]
                )
                factors[problem] = _cholesky((rows / self.diagonal[problem]) @ rows.T, 1)
            else:
                used = np.flatnonzero(weights > 0.2 * weights.mean() * self.is_logistic)
                rows = matrices.matrix(problem, used) * np.sqrt(weights[used, None])
                factors[problem] = _cholesky(rows.T @ rows, self.penalty)

        crew.map(factor, range(len(factors)), limit=1 if self.size < 100 else None)
        self.factors = factors

    def keep(self, problems: Array) -> None:
        if self.factors is not None and not self.is_shared:
            self.factors = self.factors[problems]
            if self.is_wide:
                self.roots, self.diagonal = self.roots[problems], self.diagonal[problems]


def _cholesky(matrix: Any, penalty: Any) -> Array:
    """It only preconditions, so the diagonal can be raised until rounding no longer breaks it."""
    matrix = matrix.toarray() if sparse.issparse(matrix) else matrix
    diagonal = matrix.diagonal() + penalty + 1e-20
    for boost in np.finfo(matrix.dtype).eps * np.array([32, 1e3, 1e6]):
        np.fill_diagonal(matrix, diagonal * (1 + boost))
        try:
            return np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            continue
    return np.diag(np.sqrt(diagonal))
