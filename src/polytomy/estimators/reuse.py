"""Which columns of an earlier fit a new fit can keep."""

import itertools
import pickle
import zlib
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._rows import take_columns, take_rows
from polytomy._sklearn import tags_of
from polytomy._types import Array
from polytomy.engines import Kept, Problems
from polytomy.engines.identity import digest
from polytomy.estimators.fitted import Fitted


def fingerprints(problems: Problems, present: Array, n_classes: int) -> Array | None:
    """A checksum of each class's rows and weights, unless no column could ever be kept.

    A column that uses every class changes with any new one. Fit arguments and the entries of a
    precomputed kernel between two classes belong to no one class.
    """
    targets = problems.targets
    if targets.code.defaults.all() or problems.fit_params:
        return None
    X = problems.X.tocsr() if sparse.issparse(problems.X) else problems.X
    pairwise = tags_of(problems.learner).input_tags.pairwise
    weights, order, starts = problems.weights, targets.order, targets.starts.tolist()
    checksums = np.zeros(n_classes, dtype=np.int64)
    for label, (start, stop) in zip(present.tolist(), itertools.pairwise(starts), strict=True):
        rows = order[start:stop]
        block = take_rows(X, rows)
        pieces = bytes_of(take_columns(block, rows) if pairwise else block)
        if pieces is None:
            return None
        if weights is not None and (weights[rows] != 1).any():
            pieces.append(weights[rows])
        checksum = len(rows)
        for piece in pieces:
            checksum = zlib.crc32(piece, checksum)
        checksums[label] = checksum
    return checksums


def bytes_of(X: Any) -> list[Any] | None:
    """Buffers that hold X's values, and not its row labels."""
    if sparse.issparse(X):
        return [X.indptr.astype(np.int64), X.indices.astype(np.int64), X.data]
    if hasattr(X, "dtypes") and hasattr(X, "to_numpy"):
        X = X.to_numpy()
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return [np.ascontiguousarray(X)]
    items = X.tolist() if isinstance(X, np.ndarray) else X
    try:
        return [pickle.dumps(item) for item in items]
    except (pickle.PicklingError, TypeError, AttributeError):
        return None


def kept_columns(earlier: Fitted, new: Fitted) -> Kept | None:
    """The earlier columns whose problems are unchanged."""
    if earlier.fingerprints is None or new.fingerprints is None or earlier.models is None:
        return None
    same_names = np.array_equal(earlier.feature_names, new.feature_names)  # type: ignore[arg-type]
    same_features = new.is_pairwise or (earlier.n_features == new.n_features and same_names)
    if not same_features or earlier.engine != new.engine:
        return None
    # A generic engine's learner is part of the fingerprints.
    if new.engine != "generic" and digest(earlier.learner) != digest(new.learner):
        return None
    old_classes, new_classes = _matches(earlier.codebook.classes, new.codebook.classes)
    unchanged = earlier.fingerprints[old_classes] == new.fingerprints[new_classes]
    old_classes, new_classes = old_classes[unchanged], new_classes[unchanged]
    old_places, new_places = _equal_columns(earlier, new, old_classes, new_classes)
    if not len(old_places):
        return None
    rows = np.zeros(len(earlier.labels), dtype=np.intp)
    rows[_rows_of(earlier.labels, old_classes)] = _rows_of(new.labels, new_classes)
    return Kept(earlier.models.take(old_places), new_places, rows)


def _equal_columns(
    earlier: Fitted, new: Fitted, old_classes: Array, new_classes: Array
) -> tuple[Array, Array]:
    """Pair up the columns that have the same unchanged classes on each side.

    Each class gets a random whole number, the same in both fits only if it is unchanged, and a
    column is known by the exact sums over its two sides.
    """
    rng = np.random.default_rng(0)
    old_ids, new_ids = (rng.integers(1, 2**38, len(fit.class_totals)) for fit in (earlier, new))
    new_ids[new_classes] = old_ids[old_classes]

    def keys(fit: Fitted, ids: Array) -> Array:
        plus, minus = fit.codebook.splits.side_totals(ids * (fit.class_totals > 0))
        return (plus + 1j * minus)[fit.columns]

    return _matches(keys(earlier, old_ids), keys(new, new_ids))


def _matches(old: Array, new: Array) -> tuple[Array, Array]:
    """Where the values that both arrays hold stand in each."""
    return np.intersect1d(old, new, return_indices=True)[1:]


def _rows_of(labels: Array, classes: Array) -> Array:
    """The rows of some classes, class by class."""
    rows = np.flatnonzero(np.isin(labels, classes))
    return rows[np.argsort(labels[rows], kind="stable")]
