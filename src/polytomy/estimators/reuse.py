"""Which columns of an earlier fit a new fit can keep."""

import itertools
import pickle
import zlib
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._rows import take_columns, take_rows
from polytomy._sklearn import is_pairwise
from polytomy._types import Array
from polytomy.engines import Engine, Kept, Problems
from polytomy.engines.identity import digest
from polytomy.engines.pipeline.split import have_same_rows, is_pipeline
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.multiclass import Multiclass
from polytomy.estimators.task import Supervision


def fingerprints(problems: Problems, supervision: Supervision) -> Array | None:
    """A checksum of each class's rows and weights, unless no column could ever be kept.

    A column that uses every class changes with any new one. Fit arguments and the entries of a
    precomputed kernel between two classes belong to no one class, and nor do the steps that a
    pipeline's columns share when they all have the same rows.
    """
    targets = problems.targets
    if not problems.is_flat:
        return None
    if not isinstance(supervision.task, Multiclass):
        return _label_fingerprints(problems)
    if (
        targets.code.defaults.all()
        or (is_pipeline(problems.learner) and have_same_rows(targets.code))
        or problems.fit_params
        or problems.prune  # which depends on all the rows
    ):
        return None
    X = problems.X.tocsr() if sparse.issparse(problems.X) else problems.X
    pairwise = is_pairwise(problems.learner)
    weights, order, starts = problems.weights, targets.order, targets.starts.tolist()
    checksums = np.zeros(problems.codebook.shape[0], dtype=np.int64)
    for start, stop in itertools.pairwise(starts):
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
        checksums[supervision.row_classes[rows[0]]] = checksum
    return checksums


def _label_fingerprints(problems: Problems) -> Array | None:
    """For each label, a checksum of all that its problem is made of."""
    if problems.fit_params or is_pipeline(problems.learner):
        return None
    pieces = bytes_of(problems.X.tocsr() if sparse.issparse(problems.X) else problems.X)
    if pieces is None:
        return None
    common = zlib.crc32(np.float64(problems.prune))
    for piece in pieces if problems.weights is None else [*pieces, problems.weights.tobytes()]:
        common = zlib.crc32(piece, common)
    holders = problems.targets.code.listed > 0
    sides = (
        np.ones((holders.shape[1], 2)) if problems.side_weights is None else problems.side_weights
    )
    rows_by_label = np.split(holders.indices.astype(np.int64), holders.indptr[1:-1])
    checksums = np.zeros(problems.codebook.shape[0], dtype=np.int64)
    for label, rows, weights in zip(problems.columns, rows_by_label, sides, strict=True):
        checksums[label] = zlib.crc32(rows, zlib.crc32(weights, common))
    return checksums


def stamped(fitted: Fitted, engine: type[Engine]) -> Fitted:
    """With the learner, as it is now, mixed into the fingerprints.

    Any but a shared engine's learner may share state with the user's, such as a frozen step or a
    global variable. Comparing the two learners later would not show that this has changed.
    """
    if fitted.fingerprints is None or engine.is_shared:
        return fitted
    identity = digest(fitted.learner)
    mixed = None if identity is None else fitted.fingerprints ^ int(identity[:15], 16)
    return replace(fitted, fingerprints=mixed)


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


def kept_columns(earlier: Fitted, new: Fitted, engine: type[Engine]) -> Kept | None:
    """The earlier columns whose problems are unchanged."""
    new = stamped(new, engine)
    if earlier.fingerprints is None or new.fingerprints is None or earlier.models is None:
        return None
    same_names = np.array_equal(earlier.feature_names, new.feature_names)  # type: ignore[arg-type]
    same_features = new.is_pairwise or (earlier.n_features == new.n_features and same_names)
    if not same_features or earlier.engine != new.engine:
        return None
    if earlier.models.has_steps != engine.has_steps:
        return None
    if engine.is_shared and digest(earlier.learner) != digest(new.learner):  # others are stamped
        return None
    if not isinstance(new.task, Multiclass):
        return _kept_labels(earlier, new)
    tasks = earlier.multiclass(), new.multiclass()
    old_classes, new_classes = _matches(*(task.codebook.classes for task in tasks))
    unchanged = earlier.fingerprints[old_classes] == new.fingerprints[new_classes]
    old_classes, new_classes = old_classes[unchanged], new_classes[unchanged]
    old_places, new_places = _equal_columns(*tasks, old_classes, new_classes)
    if not len(old_places):
        return None
    rows = np.zeros(len(earlier.row_classes), dtype=np.intp)
    rows[_rows_of(earlier.row_classes, old_classes)] = _rows_of(new.row_classes, new_classes)
    return Kept(earlier.models.take(old_places), new_places, rows)


def _kept_labels(earlier: Fitted, new: Fitted) -> Kept | None:
    """Labels are matched by name as well, since many checksums would meet by chance."""

    def places(fitted: Fitted) -> dict[Any, int]:
        assert fitted.fingerprints is not None
        parts = fitted.task.codebook.classes, fitted.fingerprints
        keys = zip(*(part[fitted.task.columns].tolist() for part in parts), strict=True)
        return {key: place for place, key in enumerate(keys)}

    old = places(earlier)
    pairs = np.array([(old[key], place) for key, place in places(new).items() if key in old])
    if not len(pairs) or earlier.models is None:
        return None
    return Kept(earlier.models.take(pairs[:, 0]), pairs[:, 1], np.arange(len(new.row_classes)))


def _equal_columns(
    earlier: Multiclass, new: Multiclass, old_classes: Array, new_classes: Array
) -> tuple[Array, Array]:
    """Pair up the columns that have the same unchanged classes on each side.

    Each class gets a random whole number, the same in both fits only if it is unchanged, and a
    column is known by the exact sums over its two sides.
    """
    rng = np.random.default_rng(0)
    old_ids, new_ids = (rng.integers(1, 2**38, len(task.totals)) for task in (earlier, new))
    new_ids[new_classes] = old_ids[old_classes]

    def keys(task: Multiclass, ids: Array) -> Array:
        plus, minus = task.codebook.splits.side_totals(ids * (task.totals > 0))
        return (plus + 1j * minus)[task.columns]

    return _matches(keys(earlier, old_ids), keys(new, new_ids))


def _matches(old: Array, new: Array) -> tuple[Array, Array]:
    """Where the values that both arrays hold stand in each."""
    return np.intersect1d(old, new, return_indices=True)[1:]


def _rows_of(labels: Array, classes: Array) -> Array:
    """The rows of some classes, class by class."""
    rows = np.flatnonzero(np.isin(labels, classes))
    return rows[np.argsort(labels[rows], kind="stable")]
