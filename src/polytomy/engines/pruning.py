"""Dropping the small weights of linear models.

A weight's *reach* is its size times the length of the longest training row that has its feature.
That bounds what it adds to any training row's margin, whatever the units of X.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from polytomy._compiled import compiled
from polytomy._types import Array
from polytomy.engines.sparse_product import compressed


class Pruning(NamedTuple):
    """Drop a weight whose reach is under `threshold`, and under that share of its column's best."""

    threshold: float
    lengths: Array  # for each feature, of the longest row that has it

    @classmethod
    def of(cls, threshold: float, X: Any, weights: Array | None) -> Self:
        lengths, counts = np.zeros(X.shape[1]), np.ones(X.shape[0]) if weights is None else weights
        _longest_rows(*compressed(sparse.csr_array(X)), counts, lengths)
        return cls(float(threshold), lengths)

    def apply(self, coef: Array, features: Array) -> sparse.csr_array:
        return kept_weights(coef, features, len(self.lengths), self)


def kept_weights(
    coef: Array, features: Array, width: int, pruning: Pruning | None
) -> sparse.csr_array:
    """Dense columns x `features` as sparse columns x `width`, without the weights to be dropped."""
    lengths = pruning.lengths[features] if pruning else np.ones(len(features))
    # Untouched pages take no memory, so there can be room for every weight.
    values, places = np.empty(coef.size + 1, coef.dtype), np.empty(coef.size + 1, np.int32)
    starts, threshold = np.zeros(len(coef) + 1, np.int32), pruning.threshold if pruning else 0.0
    _keep(coef, features, lengths, threshold, (starts, places, values))
    parts = values[: starts[-1]].copy(), places[: starts[-1]].copy(), starts
    return sparse.csr_array(parts, shape=(len(coef), width))


@compiled
def _longest_rows(starts: Array, features: Array, values: Array, counts: Array, out: Array) -> None:
    for row in range(len(counts)):
        squares = 0.0
        for entry in range(starts[row], starts[row + 1]):
            squares += float(values[entry]) * float(values[entry])
        length = np.sqrt(squares) if counts[row] else 0.0
        for entry in range(starts[row], starts[row + 1]):
            out[features[entry]] = max(out[features[entry]], length if values[entry] else 0.0)


@compiled
def _keep(
    coef: Array, features: Array, lengths: Array, threshold: float, out: tuple[Array, Array, Array]
) -> None:
    (starts, places, values), count = out, 0
    for column in range(len(coef)):
        best = 0.0
        for k in range(len(features)):
            best = max(best, abs(coef[column, k]) * lengths[k])
            if best >= 1:
                break
        least = threshold * min(best, 1.0)
        for k in range(len(features)):
            places[count], values[count] = features[k], coef[column, k]
            count += abs(coef[column, k]) * lengths[k] > least
        starts[column + 1] = count
