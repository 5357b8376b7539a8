"""Selecting several labels in each row: the best k, or those above their thresholds.

Scores are rows x labels, and either dense or CSR. In CSR, the stored entries are each row's
*candidates*, as from a beam search: a stored 0 is a score, and no other label is ever selected.
A label with a score of -inf is no candidate either.
"""

from typing import Any

import numpy as np
from scipy import sparse

from polytomy._types import Array


def top_k(scores: Any, k: int) -> tuple[Array, Array]:
    """Each row's k best labels and their scores, best first; of equals, the earlier label.

    A row of CSR scores with under k entries is filled up with label -1 and score -inf.

    >>> top_k(np.array([[0.5, 2.0, 0.5]]), 2)
    (array([[1, 0]]), array([[2. , 0.5]]))
    """
    rows, labels, values = _entries(scores) if sparse.issparse(scores) else _leaders(scores, k)
    order = np.lexsort((labels, -values, rows))
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    kept, places = order[ranks < k], (rows[ranks < k], ranks[ranks < k])
    shape = scores.shape[0], k
    best, best_scores = np.full(shape, -1, dtype=np.intp), np.full(shape, -np.inf)
    best[places], best_scores[places] = labels[kept], values[kept]
    return best, best_scores


def above(scores: Any, thresholds: Array) -> sparse.csr_array:
    """The indicator of the scores that exceed their label's threshold."""
    if not sparse.issparse(scores):
        return _indicator(*_places(scores > thresholds), scores.shape)
    rows, labels, values = _entries(scores)
    passes = values > thresholds[labels]
    return _indicator(rows[passes], labels[passes], scores.shape)


def with_at_least(chosen: sparse.csr_array, scores: Any, min_labels: int) -> sparse.csr_array:
    """`chosen`, where a row with under `min_labels` labels gains the best of its others."""
    lacking = min_labels - np.diff(chosen.indptr)
    short = np.flatnonzero(lacking > 0)
    if not len(short):
        return chosen
    labels, values = top_k(scores[short], min_labels)  # enough, even if the chosen are among them
    rows = np.broadcast_to(short[:, None], labels.shape)
    have = np.ravel_multi_index(chosen.nonzero(), chosen.shape)
    is_new = (values > -np.inf) & ~np.isin(rows * chosen.shape[1] + labels, have)
    added = is_new & (is_new.cumsum(axis=1) <= lacking[short, None])
    return chosen + _indicator(rows[added], labels[added], chosen.shape)


def _entries(scores: Any) -> tuple[Array, Array, Array]:
    """The row, label and score of each candidate, row by row."""
    rows = np.repeat(np.arange(scores.shape[0]), np.diff(scores.indptr))
    return rows, scores.indices, scores.data


def _leaders(scores: Array, k: int) -> tuple[Array, Array, Array]:
    """The entries that are at least as high as their row's k-th."""
    scores, place = np.ascontiguousarray(scores), max(scores.shape[1] - k, 0)
    rows, labels = _places(scores >= np.partition(scores, place, axis=1)[:, [place]])
    return rows, labels, scores[rows, labels]


def _places(mask: Array) -> tuple[Array, Array]:
    """`np.nonzero`, which is several times slower in two dimensions."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def _indicator(rows: Array, labels: Array, shape: tuple[int, ...]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), dtype=bool), (rows, labels)), shape=shape)
