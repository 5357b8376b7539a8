"""Gathering summaries of out-of-fold rows, within a fixed amount of memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from polytomy._types import Array
from polytomy.probability.shrinkage import as_evidence

# Applies reduce(row numbers, evidence) to each block of the out-of-fold rows that a mask wants,
# and lists the results.
HeldOut = Callable[[Callable[[Array, Array], Any], Array], list[Any]]


class HeldOutRows:
    """The out-of-fold rows that calibration uses: all, or about `max_rows` of them."""

    def __init__(
        self, held_out: HeldOut, labels: Array, weights: Array, n_columns: int, max_rows: int
    ) -> None:
        self.held_out, self.labels, self.n_columns = held_out, labels, n_columns
        self.class_shares = np.bincount(labels, weights) / weights.sum()
        self.weights = _thinned(weights, labels, max_rows)

    def collect(
        self, summarize: Callable[[Array, Array], tuple[Array, ...]]
    ) -> tuple[list[Array], Array, Array, Array]:
        """Each array of `summarize(labels, evidence)`, joined; then labels, weights and repeats.

        The weights add up to the effective number of rows. A row that several folds hold out is
        still one observation, whose weight is divided among its `repeats`.
        """

        def reduce(rows: Array, evidence: Array) -> tuple[Array, ...]:
            return rows, *summarize(self.labels[rows], evidence)

        blocks = self.held_out(reduce, self.weights > 0)
        blocks = blocks or [reduce(np.arange(0), np.zeros((0, self.n_columns)))]
        rows, *arrays = (np.concatenate(parts, axis=-1) for parts in zip(*blocks, strict=True))
        distinct, places, repeats = np.unique(rows, return_inverse=True, return_counts=True)
        weights = (as_evidence(self.weights[distinct]) / repeats)[places]
        return arrays, self.labels[rows], weights, repeats[places]


def _thinned(weights: Array, labels: Array, max_rows: int) -> Array:
    """Weights that are zero outside an even sample, and keep the classes' shares.

    The largest classes are thinned first, so a rare class keeps all its rows.
    """
    rows = np.flatnonzero(weights)
    if len(rows) <= max_rows:
        return weights
    rows = rows[np.argsort(labels[rows], kind="stable")]
    counts = np.bincount(labels[rows])
    caps = np.unique(np.append(counts, 0))
    cap = np.interp(max_rows, [np.minimum(counts, cap).sum() for cap in caps], caps)
    chances = np.minimum(1, cap / counts[labels[rows]])
    taken = np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0)
    thinned = np.zeros(len(weights))
    thinned[rows] = weights[rows] * taken / chances
    return thinned
