"""Putting folds on one X, so that they share its products."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from polytomy._rows import take_columns, take_rows
from polytomy._threads import Memo
from polytomy._types import Array
from polytomy.engines import Engine, Problems, Targets
from polytomy.estimators.multiclass import Multiclass
from polytomy.search.folds import Fold, end_to_end
from polytomy.search.trials import Setup


class Pool(NamedTuple):
    """Folds that are solved on one X, so that they share its products."""

    problems: Problems  # without variants
    engine: type[Engine]
    folds: dict[int, Fold]  # by the split's number
    shared: Memo


def pool_alone(setup: Setup, number: int, fold: Fold, X: Any) -> Pool:
    if X is None:
        X = _rows(setup, np.concatenate(fold.places), fold)
        fold = replace(fold, places=end_to_end(fold.places))
    pool = _pool(X, {number: fold})
    assert pool is not None
    return pool


def pool_together(setup: Setup, folds: dict[int, Fold]) -> Pool | None:
    """None if the folds read their rows differently, or one has a row twice."""
    first = next(iter(folds.values()))
    for fold in folds.values():
        is_repeated = len(np.unique(fold.places[0])) < len(fold.places[0])
        if is_repeated or not (fold is first or _have_same_columns(first, fold)):
            return None
    rows = np.unique(np.concatenate([rows for fold in folds.values() for rows in fold.places]))
    renumbered = {
        number: replace(fold, places=[np.searchsorted(rows, some) for some in fold.places])
        for number, fold in folds.items()
    }
    return _pool(_rows(setup, rows, first), renumbered)


def _have_same_columns(one: Fold, other: Fold) -> bool:
    task, other_task = one.fitted.task, other.fitted.task
    if not (isinstance(task, Multiclass) and isinstance(other_task, Multiclass)):
        return False
    if one.problems.prune:  # whose cut-off comes from the scale of the training rows
        return False
    sides = one.problems.side_weights, other.problems.side_weights
    has_same_sides = sides[0] is sides[1] or np.array_equal(*sides)  # type: ignore[arg-type]
    has_same_classes = np.array_equal(task.present, other_task.present)
    return has_same_sides and has_same_classes and task.codebook == other_task.codebook


def _rows(setup: Setup, rows: Array, fold: Fold) -> Any:
    X = take_rows(setup.X, rows)
    X = take_columns(X, rows) if fold.fitted.is_pairwise else X
    return fold.engine.read_X(X, fold.fitted.learner)


def _pool(X: Any, folds: dict[int, Fold]) -> Pool | None:
    labels, weights = np.full(X.shape[0], -1), np.full(X.shape[0], np.nan)
    for fold in folds.values():
        train, own = fold.places[0], 1.0 if fold.problems.weights is None else fold.problems.weights
        if np.any((weights[train] != own) & ~np.isnan(weights[train])):
            return None
        labels[train], weights[train] = fold.problems.targets.labels, own
    problems = replace(
        fold.problems,
        X=X,
        targets=Targets(labels, fold.problems.targets.code),
        weights=np.nan_to_num(weights),
        subsets=np.zeros((0, len(labels)), bool),
        settings=(),
    )
    return Pool(problems, fold.engine, folds, Memo())
