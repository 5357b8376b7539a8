"""Ridge for columns that use every row: one Gram matrix, factored once, serves them all."""

import numpy as np
from scipy import linalg, sparse

from polytomy._threads import Crew, spans
from polytomy._types import Array
from polytomy.engines.linear.objective import Objective

_PIECES = 4


class NormalEquations:
    """For a dense X that is sorted by class, with class c in the rows starts[c]:starts[c + 1]."""

    def __init__(
        self, X: Array, starts: Array, weights: Array, objective: Objective, crew: Crew
    ) -> None:
        gram = _gram(X, weights, crew)
        gram[np.diag_indices_from(gram)] += objective.penalty(len(gram), gram.dtype) / (
            2 * objective.cost
        )
        self.lower, failed = linalg.lapack.dpotrf(gram, lower=True)
        # A pivot is what is left of a feature after those before it. Rounding must not swamp it.
        least = 10 * np.finfo(X.dtype).eps / np.sqrt(objective.accuracy) * gram.diagonal()
        self.is_sound = not failed and bool(np.all(self.lower.diagonal() ** 2 > least))
        members = weights.astype(X.dtype), np.arange(len(X)), starts
        self.class_sums = sparse.csr_array(members, (len(starts) - 1, len(X))) @ X

    def solve(self, signs: Array) -> Array:
        """Columns x features, from the signs as columns x classes."""
        targets = signs @ self.class_sums.astype(np.float64)
        return linalg.lapack.dpotrs(self.lower, targets.T, lower=True)[0].T


def _gram(X: Array, weights: Array, crew: Crew) -> Array:
    is_weighted = bool(np.any(weights != 1))

    def piece(rows: slice) -> Array:
        part = X[rows] * np.sqrt(weights[rows, None], dtype=X.dtype) if is_weighted else X[rows]
        return part.T @ part

    height = max(-(-len(X) // _PIECES), 4 * X.shape[1], 2**24 // X.shape[1] ** 2)
    return sum(crew.map(piece, spans(len(X), height)), start=np.zeros(2 * X.shape[1:]))
