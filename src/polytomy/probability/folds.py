"""Folds whose held-out rows calibrate a model that never saw them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.model_selection import (
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
    check_cv,
)
from sklearn.utils import check_random_state

from polytomy._types import Array

_STRATIFIED = RepeatedStratifiedKFold, StratifiedGroupKFold, StratifiedKFold, StratifiedShuffleSplit


@dataclass(frozen=True, eq=False)
class Fold:
    """A mask of the rows to train on, and the numbers of the rows to score.

    Where rows have copies, `originals` is the row that stands for each in the calibration.
    """

    train: Array
    test: Array
    originals: Array | None = None


def make_folds(
    cv: Any,
    labels: Array,
    weights: Array | None = None,
    groups: Any = None,
    random_state: Any = None,
    *,
    y: Any = None,
    originals: Array | None = None,
) -> list[Fold]:
    """Split the rows so that every fold trains on every class.

    A class that a fold would not see joins its training rows and gives no test row there. Rows of
    zero weight are never test rows, and a fold left without any is dropped.

    Parameters
    ----------
    cv : int, None, splitter or iterable of (train, test)
        As in scikit-learn. A number of folds (None is 5) shuffles and stratifies.
    labels : array of shape (rows,)
        Class numbers 0 to g - 1, each with some positive weight.
    weights, groups : arrays of shape (rows,), optional
    random_state : int, RandomState or None
        Seeds the shuffle for a number of folds. None gives the same folds every time.
    y : array of shape (rows,), optional
        What a splitter sees in place of `labels`.
    originals : array of shape (rows,), optional
        The row that each row is a copy of. A copy trains where its original does, whatever `cv`
        says, and is never a test row.

    Examples
    --------
    >>> folds = make_folds(2, np.array([0, 0, 1, 1, 2]))
    >>> [(len(fold.test), bool(fold.train[4])) for fold in folds]
    [(2, True), (2, True)]
    """
    counted, groups = _counted(len(labels), weights, originals), checked_groups(groups, len(labels))
    deal = partial(_deal_rows, labels=labels[counted])
    if groups is not None:
        deal = partial(_deal_groups, labels=labels[counted], groups=np.asarray(groups)[counted])
    pairs = _masks(cv, deal, counted, labels if y is None else y, groups, random_state)
    return _with_copies([_with_every_class(*pair, labels, counted) for pair in pairs], originals)


def make_label_folds(
    cv: Any,
    indicator: sparse.csr_array,
    weights: Array | None = None,
    groups: Any = None,
    random_state: Any = None,
    originals: Array | None = None,
) -> list[Fold]:
    """The same for rows x labels. A number of folds spreads each row's rarest label evenly.

    A fold may have to train without any row of some label.
    """
    if isinstance(cv, _STRATIFIED):
        raise ValueError(
            f"{type(cv).__name__} needs one class per row, but y is multilabel. Pass a number as "
            "cv, which spreads the rare labels over the folds."
        )
    n_rows = indicator.shape[0]
    counted, groups = _counted(n_rows, weights, originals), checked_groups(groups, n_rows)
    rarest = _rarest_labels(indicator[counted])
    deal = partial(_deal_evenly, labels=rarest)
    if groups is not None:
        deal = partial(_deal_groups, labels=0 * rarest, groups=np.asarray(groups)[counted])
    pairs = _masks(cv, deal, counted, indicator, groups, random_state)
    return _with_copies(
        [Fold(train, np.flatnonzero(test & counted)) for train, test in pairs], originals
    )


def checked_groups(groups: Any, n_rows: int) -> Any:
    if groups is not None and np.shape(groups) != (n_rows,):
        raise ValueError(f"groups must have shape {(n_rows,)}, not {np.shape(groups)}.")
    return groups


def _counted(n_rows: int, weights: Array | None, originals: Array | None) -> Array:
    counted = np.ones(n_rows, dtype=bool) if weights is None else weights > 0
    return counted if originals is None else counted & (originals == np.arange(n_rows))


def _with_copies(folds: list[Fold], originals: Array | None) -> list[Fold]:
    if originals is not None:
        folds = [Fold(fold.train[originals], fold.test, originals) for fold in folds]
    return [fold for fold in folds if len(fold.test)]


def _masks(
    cv: Any, deal: Callable[..., Array], counted: Array, y: Any, groups: Any, random_state: Any
) -> list[tuple[Array, Array]]:
    """Each fold's training and test rows. For a number of folds, `deal` places the counted rows."""
    if cv is None or isinstance(cv, Integral):
        if (n_folds := 5 if cv is None else int(cv)) < 2:
            raise ValueError(f"cv must be at least 2 folds, not {n_folds}.")
        random = check_random_state(0 if random_state is None else random_state)
        homes = np.full(len(counted), -1)
        homes[counted] = deal(n_folds, random=random)
        return [(homes != fold, homes == fold) for fold in range(homes.max() + 1)]
    pairs = check_cv(cv).split(np.zeros((len(counted), 1)), y, groups)
    if not (masks := [_disjoint_masks(train, test, len(counted)) for train, test in pairs]):
        raise ValueError("cv gave no splits. A generator is used up by one fit: pass a list.")
    return masks


def _rarest_labels(indicator: sparse.csr_array) -> Array:
    """For each row a number that stands for its rarest label, and is 0 if it has none."""
    rarity = 1 + np.argsort(np.argsort(-indicator.sum(axis=0), kind="stable"))
    (rows, labels), rarest = indicator.nonzero(), np.zeros(indicator.shape[0], dtype=np.intp)
    np.maximum.at(rarest, rows, rarity[labels])
    return rarest


def _deal_evenly(n_folds: int, labels: Array, random: np.random.RandomState) -> Array:
    return np.argsort(np.lexsort((random.permutation(len(labels)), labels))) % n_folds


def _deal_rows(n_folds: int, labels: Array, random: np.random.RandomState) -> Array:
    """Each row's fold: shuffle within classes, then deal like cards.

    Small classes all start at the first fold, to lose their rows together. Otherwise a held-out
    row's class would be the one that is short of training rows, and a low score its sign.
    """
    order = np.lexsort((random.permutation(len(labels)), labels))
    starts = np.searchsorted(labels[order], labels)
    is_small = np.bincount(labels)[labels] < 2 * n_folds
    return (np.argsort(order) - is_small * starts) % n_folds


def _deal_groups(
    n_folds: int, labels: Array, groups: Array, random: np.random.RandomState
) -> Array:
    """Each row's fold, keeping groups whole."""
    names, groups = np.unique(groups, return_inverse=True)
    if len(names) < 2:
        raise ValueError("Calibrating by groups needs at least 2 groups, but there is only one.")
    n_folds = min(n_folds, len(names))
    # A class too rare to reach every fold, which the splitter would warn of, counts as the largest.
    counts = np.bincount(labels)
    strata = np.where(counts[labels] < n_folds, counts.argmax(), labels)
    shuffled = random.permutation(len(names))[groups]
    homes = np.empty(len(labels), dtype=np.intp)
    for fold, (_, test) in enumerate(StratifiedGroupKFold(n_folds).split(strata, strata, shuffled)):
        homes[test] = fold
    return homes


def _with_every_class(train: Array, test: Array, labels: Array, counted: Array) -> Fold:
    missing = np.bincount(labels, train & counted) == 0
    train = train | missing[labels]
    return Fold(train, np.flatnonzero(test & counted & ~train))


def _disjoint_masks(train: Any, test: Any, n_rows: int) -> tuple[Array, Array]:
    train, test = _mask(train, n_rows), _mask(test, n_rows)
    if n_shared := np.count_nonzero(train & test):
        raise ValueError(
            f"A fold of cv has {n_shared} of its test rows among its training rows. "
            "Calibration needs rows that the model was not trained on."
        )
    return train, test


def _mask(rows: Any, n_rows: int) -> Array:
    mask = np.zeros(n_rows, dtype=bool)
    try:
        mask[np.asarray(rows) if len(rows) else []] = True
    except (IndexError, TypeError) as error:
        raise ValueError(f"cv must give pairs of row numbers below {n_rows}: {error}") from error
    return mask
