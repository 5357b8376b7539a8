"""A search's path for the linear engine: its own rows, and the scores of the held-out ones."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from polytomy._types import Array
from polytomy.engines.problems import Problems, Targets


class Solved(NamedTuple):
    w: Any  # problems x (1 + features), in the coordinates of the engine's `Basis`
    steps: Array
    converged: Array

    def take(self, problems: slice) -> "Solved":
        return Solved(self.w[problems], self.steps[problems], self.converged[problems])


Block = tuple[Array, list[Solved]]  # some columns, and their solutions for each variant


def on_own_rows(path: Problems) -> Problems:
    """Held-out rows become rows that no column uses, so they cost nothing and leave no trace."""
    labels = np.where(path.subsets.any(axis=0), path.targets.labels, -1)
    return replace(path, targets=Targets(labels, path.targets.code))


def path_scores(blocks: list[Block], variants: slice, X: Any) -> Array:
    """Columns x variants x rows, for an X in the solutions' coordinates."""
    n_columns = sum(len(columns) for columns, _ in blocks)
    scores = np.empty((n_columns, len(blocks[0][1][variants]), X.shape[0]))
    for columns, path in blocks:
        for place, solved in enumerate(path[variants]):
            product = solved.w @ X.T
            scores[columns, place] = product.toarray() if sparse.issparse(product) else product
    return scores
