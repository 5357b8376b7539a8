"""Feeding a calibrator with scores from models that never saw the rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from polytomy._rows import take_rows
from polytomy._types import Array
from polytomy.engines import BinaryModels, Problems
from polytomy.estimators.learner import has_probabilities
from polytomy.estimators.scoring import checked, map_blocks, row_blocks
from polytomy.probability import Calibrator, Fold, Stages

_KEPT_SCORES = 2**24  # up to this many are kept between the stages, not computed again


def calibrate(
    stages: Stages,
    folds: list[Fold],
    parts: list[BinaryModels],
    problems: Problems,
    n_jobs: int | None,
) -> Calibrator:
    use_log_odds = has_probabilities(problems.learner)
    keeps = len(problems.targets.labels) * problems.targets.code.n_columns <= _KEPT_SCORES
    kept: dict[tuple[int, bytes], Array] = {}

    def evidence(fold: int, rows: Array) -> Array:
        if (key := (fold, rows.tobytes())) in kept:
            return kept[key]
        models, X = parts[fold], take_rows(problems.X, rows)
        scores = checked(
            models.log_odds(X) if use_log_odds else models.rough_scores(X), problems.name
        )
        return kept.setdefault(key, scores) if keeps else scores

    def held_out(reduce: Callable[[Array, Array], Any], wanted: Array) -> list[Any]:
        tests = [fold.test[wanted[fold.test]] for fold in folds]
        blocks = [
            (fold, rows[span])
            for fold, rows in enumerate(tests)
            for span in row_blocks(len(rows), parts[fold])
        ]
        threaded = all(models.is_stacked for models in parts)
        return map_blocks(
            lambda block: reduce(block[1], evidence(*block)), blocks, threaded, n_jobs
        )

    labels, weights = np.maximum(problems.targets.labels, 0), problems.weights
    if folds and folds[0].originals is not None:
        weights = np.bincount(folds[0].originals, weights, len(labels))
    return stages.fit(held_out, labels, weights)
