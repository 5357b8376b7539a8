"""Feeding a calibrator with scores from models that never saw the rows."""

from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from polytomy._rows import take_rows
from polytomy._threads import spans
from polytomy._types import Array
from polytomy.engines import Bank, Problems, Targets
from polytomy.estimators.learner import has_probabilities
from polytomy.estimators.scoring import checked, map_blocks
from polytomy.probability import Calibrator, Fold, Recipe, make_folds

if TYPE_CHECKING:
    from polytomy.estimators.fitting import Training
    from polytomy.estimators.reduction import Reduction


def plan_folds(model: "Reduction", targets: Targets, data: "Training") -> list[Fold]:
    used = np.flatnonzero(targets.labels >= 0)
    is_own_split = model.cv is None or isinstance(model.cv, Integral)
    if len(used) == len(targets.labels) or not is_own_split:
        # A user's folds number all the rows. Unused ones have no weight, so any class will do.
        labels = np.maximum(targets.labels, 0)
        return make_folds(model.cv, labels, data.weights, data.groups, model.random_state)
    assert data.weights is not None
    groups = None if data.groups is None else np.asarray(data.groups)[used]
    folds = make_folds(
        model.cv, targets.labels[used], data.weights[used], groups, model.random_state
    )
    rows = np.arange(len(targets.labels))
    return [Fold(np.isin(rows, used[fold.train]), used[fold.test]) for fold in folds]


def calibrate(
    recipe: Recipe, folds: list[Fold], banks: list[Bank], problems: Problems, n_jobs: int | None
) -> Calibrator:
    use_log_odds = has_probabilities(problems.learner)
    blocks = [
        (bank, fold.test[span])
        for fold, bank in zip(folds, banks, strict=True)
        for span in spans(len(fold.test), bank.block_rows())
    ]

    def held_out(reduce: Callable[[Array, Array], Any]) -> list[Any]:
        def score(block: tuple[Bank, Array]) -> Any:
            bank, rows = block
            X = take_rows(problems.X, rows)
            evidence = bank.log_odds(X) if use_log_odds else bank.scores(X)
            return reduce(rows, checked(evidence, problems.name))

        return map_blocks(score, blocks, all(bank.is_stacked for bank in banks), n_jobs)

    return recipe.fit(held_out, np.maximum(problems.targets.labels, 0), problems.weights)
