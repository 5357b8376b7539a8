"""Telling copies of a row, as after oversampling, from rows that are equal by chance.

A held-out copy looks easy, since its model saw it, so copies count as one heavier row. Where rows
repeat by nature, new rows will too, and each is an observation of its own.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import entr

from polytomy._rows import count_rows, take_rows
from polytomy._types import Array
from polytomy.estimators.reuse import bytes_of

_COMMON = 0.1  # a share of rows that is more than a few accidents
_MANY_REPEATS = 10
_SAMPLED_ROWS = 256  # enough to tell whether features are coarse
_SAMPLED_FEATURES = 1024
_KERNEL_ROUNDING = 1e-5  # as a share of the usual squared distance


def find_originals(
    X: Any, labels: Array, weights: Array | None, groups: Any, is_pairwise: bool
) -> Array | None:
    """The first row that each row is a copy of, or None if there are no copies.

    A copy has the same features, class and group, and some weight.
    """
    keys = _kernel_keys(X) if is_pairwise and not sparse.issparse(X) else _row_keys(X)
    if keys is None or len(keys) != len(labels) or len(set(keys)) == len(keys):
        return None
    rows = np.arange(len(labels)) if weights is None else np.flatnonzero(weights)
    labels, equals = labels[rows], _firsts(keys[row] for row in rows.tolist())
    alike = _firsts(zip(equals.tolist(), labels.tolist(), strict=True))
    if _repeats_are_natural(X, rows, labels, equals, alike):
        return None
    if groups is not None:
        alike = _firsts(zip(alike.tolist(), np.asarray(groups)[rows].tolist(), strict=True))
    originals = np.arange(len(keys))
    originals[rows] = rows[alike]
    return originals


def label_sets(indicator: sparse.csr_array) -> Array:
    """A class for each row of a multilabel y, the same for rows with the same labels."""
    keys = indicator @ np.random.default_rng(0).integers(2**40, size=indicator.shape[1])
    return np.unique(keys, return_inverse=True)[1]


def _firsts(keys: Iterable[Hashable]) -> Array:
    """Where each key first occurs."""
    places: dict[Hashable, int] = {}
    return np.array([places.setdefault(key, place) for place, key in enumerate(keys)])


def _row_keys(X: Any) -> list[int] | None:
    """A number for each row, the same for equal rows."""
    if sparse.issparse(X):
        X = X.tocsr(copy=True)
        X.sum_duplicates()  # which also sorts
        spans = (slice(*span) for span in pairwise(X.indptr.tolist()))
        return [hash((X.indices[span].tobytes(), X.data[span].tobytes())) for span in spans]
    pieces = bytes_of(X)
    if pieces is None:
        return None
    if isinstance(pieces[0], np.ndarray):
        return [hash(row.tobytes()) for row in pieces[0]]
    return [hash(piece) for piece in pieces]


def _kernel_keys(X: Any) -> list[int] | None:
    """The first row at no distance from each, in a kernel or a matrix of distances.

    The rows of two copies may differ here by rounding.
    """
    kernel = np.asarray(X)
    if kernel.shape != (len(kernel), len(kernel)):  # which the fit refuses, with the reason
        return None
    diagonal = kernel.diagonal().astype(np.float64)
    stride = 1 + len(kernel) // _SAMPLED_ROWS
    keys: list[int] = []
    for start in range(0, len(kernel), _SAMPLED_ROWS):
        block = slice(start, start + _SAMPLED_ROWS)
        gaps = np.abs(diagonal[block, None] + diagonal - 2.0 * kernel[block])
        usual = np.median(gaps[:, ::stride], axis=1, keepdims=True)
        keys += (gaps <= _KERNEL_ROUNDING * usual).argmax(axis=1).tolist()
    return keys


def _repeats_are_natural(X: Any, rows: Array, labels: Array, equals: Array, alike: Array) -> bool:
    """`equals` is the first of `rows` with the same features, and `alike` the same class too."""
    is_first = alike == np.arange(len(rows))
    distinct = rows[np.unique(equals)]
    if np.mean(~is_first) < _COMMON:  # a few accidents, unless the features are continuous
        return _entropy(X, distinct) < np.inf
    # Oversampling leaves the class with the most distinct rows alone, so that class is the witness.
    counts = np.bincount(labels[is_first])
    n_distinct, n_rows = int(counts.max()), np.bincount(labels)[counts.argmax()]
    if n_distinct > (1 - _COMMON) * n_rows:
        return False
    are_few = n_rows > n_distinct * max(n_distinct, _MANY_REPEATS)
    # Copying a row never changes its class.
    repeats = np.bincount(equals)[equals]
    disputed = np.isin(equals, equals[alike != equals])
    is_tiled = np.ptp(repeats) == 0  # chance would repeat some rows more than others
    if not is_tiled and (are_few or disputed.sum() > _COMMON * np.sum(repeats > 1)):
        return True
    # Rows must meet if the entropy is near the log of their number. One-hot columns count it twice.
    return _entropy(X, distinct) <= 2 * np.log(len(distinct)) + 1e-9


def _entropy(X: Any, distinct: Array) -> float:
    """The features' entropies added up, from a sample. Infinite if one of them is continuous."""
    sample = take_rows(X, distinct[:: 1 + len(distinct) // _SAMPLED_ROWS])
    n_rows = count_rows(sample)
    if sparse.issparse(sample):
        sample = sample.tocsr()
        sample = sample[:, np.unique(sample.indices)[:_SAMPLED_FEATURES]].toarray()
    elif not hasattr(sample, "shape") and not isinstance(sample[0], list | tuple):
        return np.inf  # texts, or other items without features
    columns = np.asarray(sample, dtype=object).reshape(n_rows, -1).T[:_SAMPLED_FEATURES]
    total = 0.0
    for column in columns:
        counts = np.array(list(Counter(map(repr, column)).values()))
        if len(counts) > max(2, n_rows / 2):
            return np.inf
        total += entr(counts / n_rows).sum()
    return total
