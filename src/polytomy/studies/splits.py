"""The training and test rows of a comparison's folds."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

from polytomy._rows import count_rows
from polytomy._types import Array
from polytomy.estimators.copies import find_originals, label_sets
from polytomy.estimators.labels import Labels
from polytomy.estimators.tags import Tagging
from polytomy.probability import make_label_folds
from polytomy.studies.trials import Rows


def make_splits(
    cv: Any, data: Rows, labels: Labels | Tagging, is_kernel: bool, random_state: Any
) -> list[tuple[Array, Array]]:
    """A number of folds keeps each group, and the copies of a row, in one fold."""
    y = labels.numbers if isinstance(labels, Labels) else labels.indicator
    rows = np.arange(count_rows(y))
    if not isinstance(cv, Integral):  # a split may be a pair of masks
        return [(rows[train], rows[test]) for train, test in _split(cv, data.X, y, data.groups)]
    classes = y if isinstance(labels, Labels) else label_sets(y)
    originals = find_originals(data.X, classes, None, data.groups, is_kernel)
    distinct, places = np.unique(rows if originals is None else originals, return_inverse=True)
    groups = None if data.groups is None else data.groups[distinct]
    tests = [np.isin(places, test) for test in _deal(cv, y[distinct], groups, random_state)]
    return [(rows[~test], rows[test]) for test in tests]


def with_test_weight(
    splits: list[tuple[Array, Array]], weights: Array | None
) -> list[tuple[Array, Array]]:
    """Those that can be scored."""
    if weights is None:
        return splits
    if not (kept := [(train, test) for train, test in splits if weights[test].any()]):
        raise ValueError("sample_weight is zero in every test row.")
    return kept


def _deal(n_folds: Any, y: Any, groups: Array | None, random_state: Any) -> list[Array]:
    """Each fold's test rows."""
    if y.ndim == 2:
        return [fold.test for fold in make_label_folds(n_folds, y, None, groups, random_state)]
    splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
    cv = splitter(n_folds, shuffle=True, random_state=random_state)
    return [test for _, test in _split(cv, y, y, groups)]


def _split(cv: Any, X: Any, y: Any, groups: Array | None) -> list[tuple[Array, Array]]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # rare classes are fine
        splits = list(check_cv(cv, y, classifier=True).split(X, y, groups))
    if not splits:
        raise ValueError("cv gave no splits.")
    return splits
