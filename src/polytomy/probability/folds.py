"""Folds whose held-out rows calibrate a model that never saw them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.utils import check_random_state

from polytomy._types import Array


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
    counted = np.ones(len(labels), dtype=bool) if weights is None else weights > 0
    groups = checked_groups(groups, len(labels))
    if originals is not None:
        counted &= originals == np.arange(len(labels))
    pairs: Iterable[Any]
    if cv is None or isinstance(cv, Integral):
        pairs = _stratified(5 if cv is None else int(cv), labels, counted, groups, random_state)
    else:
        pairs = check_cv(cv).split(np.zeros((len(labels), 1)), labels if y is None else y, groups)
    folds = [_with_every_class(train, test, labels, counted) for train, test in pairs]
    if not folds and not isinstance(cv, Integral | None):
        raise ValueError("cv gave no splits. A generator is used up by one fit: pass a list.")
    if originals is not None:
        folds = [Fold(fold.train[originals], fold.test, originals) for fold in folds]
    return [fold for fold in folds if len(fold.test)]


def checked_groups(groups: Any, n_rows: int) -> Any:
    if groups is not None and np.shape(groups) != (n_rows,):
        raise ValueError(f"groups must have shape {(n_rows,)}, not {np.shape(groups)}.")
    return groups


def _stratified(
    n_folds: int, labels: Array, counted: Array, groups: Any, random_state: Any
) -> Iterator[tuple[Array, Array]]:
    if n_folds < 2:
        raise ValueError(f"cv must be at least 2 folds, not {n_folds}.")
    random = check_random_state(0 if random_state is None else random_state)
    homes = np.full(len(labels), -1)
    if groups is None:
        homes[counted] = _deal_rows(n_folds, labels[counted], random)
    else:
        homes[counted] = _deal_groups(n_folds, labels[counted], np.asarray(groups)[counted], random)
    return ((homes != fold, homes == fold) for fold in range(homes.max() + 1))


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


def _with_every_class(train: Any, test: Any, labels: Array, counted: Array) -> Fold:
    train, test = _mask(train, len(labels)), _mask(test, len(labels))
    if n_shared := np.count_nonzero(train & test):
        raise ValueError(
            f"A fold of cv has {n_shared} of its test rows among its training rows. "
            "Calibration needs rows that the model was not trained on."
        )
    missing = np.bincount(labels, train & counted) == 0
    train |= missing[labels]
    return Fold(train, np.flatnonzero(test & counted & ~train))


def _mask(rows: Any, n_rows: int) -> Array:
    mask = np.zeros(n_rows, dtype=bool)
    try:
        mask[np.asarray(rows) if len(rows) else []] = True
    except (IndexError, TypeError) as error:
        raise ValueError(f"cv must give pairs of row numbers below {n_rows}: {error}") from error
    return mask
