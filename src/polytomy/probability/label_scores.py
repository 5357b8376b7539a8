"""Held-out scores of a multilabel model, in far less room than rows x labels.

Nearly all of a label's rows lack it and score low, and neither a sigmoid nor a threshold needs
those one by one. They are merged in bins that widen down the ranking.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from polytomy._types import Array

_BIN_GROWTH = 1.15  # the first few bins are single rows, and 10,000 rows take 58
_WAITING_ENTRIES = 2**22
_LEADING = 64, 2**15  # candidates that are all kept: for each row, and in a block at least
_THINNING = 8  # of the other wrong ones, one stands for so many


@dataclass(frozen=True, eq=False)
class LabelScores:
    """Entries that each stand for some rows with one score for one label."""

    labels: Array
    scores: Array  # -inf where a row has the label, but it was no candidate
    positive: Array  # whether the rows have the label
    weights: Array  # the rows' total

    @classmethod
    def of(cls, scores: Any, truth: sparse.csr_array, weights: Array) -> Self:
        """From rows x labels: dense scores, or CSR that stores only each row's candidates.

        `weights` are the rows', positive and counting observations, as from `as_evidence`.
        """
        if sparse.issparse(scores):
            return cls(*_candidates(scores, truth, weights))
        rows, labels = truth.nonzero()
        holders = cls(labels, scores[rows, labels], np.ones(len(rows), bool), weights[rows])
        return cls.joined([holders, cls(*_binned_negatives(scores, rows, labels, weights))])

    @classmethod
    def joined(cls, parts: Sequence["LabelScores"]) -> Self:
        kinds = {"labels": np.intp, "scores": np.float64, "positive": bool, "weights": np.float64}
        return cls(
            *(
                np.concatenate([np.zeros(0, kind), *(getattr(part, name) for part in parts)])
                for name, kind in kinds.items()
            )
        )

    @classmethod
    def gathered(cls, parts: Iterable["LabelScores"]) -> "LabelScores":
        """Any number of parts, condensed as they come, so that memory doesn't follow the rows."""
        waiting: list[LabelScores] = [cls.joined([])]
        for part in parts:
            waiting.append(part)
            sizes = [len(item.labels) for item in waiting]
            if sum(sizes[1:]) > max(sizes[0], _WAITING_ENTRIES):
                waiting = [cls.joined(waiting).condensed()]
        return cls.joined(waiting).condensed()

    def condensed(self) -> "LabelScores":
        """With each label's negative entries binned by the weight that ranks above them."""
        rest = self.take(~self.positive).ranked
        ranks = rest.running_totals(rest.weights) - rest.weights
        bins = np.floor(np.log1p(ranks) / np.log(_BIN_GROWTH))
        is_first = np.diff([rest.labels, bins], prepend=-1).any(axis=0)
        groups = is_first.cumsum() - 1
        weights = np.bincount(groups, rest.weights)
        scores = np.bincount(groups, rest.weights * rest.scores) / weights
        return self.joined(
            [self.take(self.positive), replace(rest.take(is_first), scores=scores, weights=weights)]
        )

    def running_totals(self, values: Array) -> Array:
        """For `ranked` entries: cumulative sums that start again with each label."""
        totals, counts = np.append(0.0, values.cumsum()), np.bincount(self.labels)
        return totals[1:] - totals[counts.cumsum() - counts].repeat(counts)

    def renumbered(self, labels: Array) -> Self:
        """Where label k is called `labels[k]`."""
        return replace(self, labels=labels[self.labels])

    def take(self, entries: Array) -> Self:
        parts = self.labels, self.scores, self.positive, self.weights
        return type(self)(*(part[entries] for part in parts))

    @cached_property
    def ranked(self) -> "LabelScores":
        """Label by label, from the highest score down."""
        return self.take(np.lexsort((-self.scores, self.labels)))


def _binned_negatives(
    scores: Array, rows: Array, labels: Array, weights: Array
) -> tuple[Array, Array, Array, Array]:
    """The mean score and the weight of each bin, without the entries (`rows`, `labels`)."""
    by_label = np.array(scores.T, dtype=np.float64, order="C")
    by_label[labels, rows] = -np.inf
    order = by_label.argsort(axis=1)[:, ::-1]
    ranked = np.take_along_axis(by_label, order, axis=1)
    masses = weights[order] * (ranked > -np.inf)
    starts = _bin_starts(len(weights))
    ranked[masses == 0] = 0
    totals = np.add.reduceat(masses, starts, axis=1)
    filled = totals > 0
    means = np.add.reduceat(masses * ranked, starts, axis=1)[filled] / totals[filled]
    return filled.nonzero()[0], means, np.zeros(len(means), bool), totals[filled]


def _bin_starts(n_rows: int) -> Array:
    ranks = np.unique((_BIN_GROWTH ** np.arange(200)).astype(np.int64)) - 1
    return ranks[ranks < n_rows]


def _candidates(
    scores: Any, truth: sparse.csr_array, weights: Array
) -> tuple[Array, Array, Array, Array]:
    rows = np.repeat(np.arange(scores.shape[0]), np.diff(scores.indptr))
    cells = np.ravel_multi_index((rows, scores.indices), scores.shape)
    true_cells = np.ravel_multi_index(truth.nonzero(), scores.shape)
    positive = np.isin(cells, true_cells)
    missed = np.setdiff1d(true_cells, cells[positive])
    counts = np.where(positive, 1, _thinned(scores, rows))
    kept, ones = np.flatnonzero(counts), np.ones(len(missed), bool)
    rows, labels = np.unravel_index(np.append(cells[kept], missed), scores.shape)
    values = np.append(scores.data[kept], np.full(len(missed), -np.inf))
    weights = weights[rows] * np.append(counts[kept], ones)
    return labels, values, np.append(positive[kept], ones), weights


def _thinned(scores: Any, rows: Array) -> Array:
    """How many candidates each stands for. Sorting all the low ones would outlast the search."""
    n_low = scores.nnz - max(_LEADING[0] * scores.shape[0], _LEADING[1])
    if n_low <= 0:
        return np.ones(scores.nnz, int)
    is_leading = scores.data >= np.partition(scores.data, n_low)[n_low]
    return np.where(is_leading, 1, _THINNING * ((rows + scores.indices) % _THINNING == 0))
