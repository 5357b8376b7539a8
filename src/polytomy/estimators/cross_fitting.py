"""Fitting with folds, whose held-out scores come from models that never saw the rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from polytomy._rows import take_rows
from polytomy._sklearn import is_pairwise
from polytomy._threads import vector_spans
from polytomy._types import Array
from polytomy.decoding import Decoder
from polytomy.engines import (
    BinaryModels,
    Engine,
    FittedBlock,
    Kept,
    Problems,
    Schedule,
    fit_models,
    stream,
)
from polytomy.estimators.copies import find_originals
from polytomy.estimators.learner import has_probabilities
from polytomy.estimators.multiclass import Multiclass
from polytomy.estimators.options import Options
from polytomy.estimators.scoring import checked, map_blocks
from polytomy.estimators.task import Supervision
from polytomy.estimators.training import Training
from polytomy.probability import Calibrator, Fold, Stages, checked_groups, make_folds

_KEPT_SCORES = 2**24  # up to this many are kept between the stages, not computed again


def plan_calibration(
    options: Options, learner: Any, data: Training, supervision: Supervision
) -> tuple[Stages | None, list[Fold]]:
    if not options.probability or not isinstance(supervision.task, Multiclass):
        return None, []
    task, targets, weights, row_classes = supervision
    stages = Stages(targets.code, options.coupling, options.calibration, has_probabilities(learner))
    if not stages.needs_folds:
        return stages, []
    numbers = np.maximum(targets.labels, 0)  # unused rows have no weight, so any class will do
    groups = checked_groups(data.groups, len(numbers))
    originals = find_originals(data.X, numbers, weights, groups, is_pairwise(learner))
    y, seed = task.codebook.classes[row_classes], options.random_state
    return stages, make_folds(options.cv, numbers, weights, groups, seed, y=y, originals=originals)


class HeldOut(NamedTuple):
    """One fold's scores, for training rows that it holds out."""

    scores: Callable[[Array], Array]
    block_rows: int
    models: BinaryModels | None = None  # unless they have been dropped


def fit(
    engine_type: type[Engine],
    problems: Problems,
    stages: Stages,
    folds: list[Fold],
    schedule: Schedule,
    kept: Kept | None,
    decoder: Decoder,
) -> tuple[BinaryModels, Calibrator]:
    """The models of all rows, and their calibrator."""
    if kept or not folds:  # the folds are drawn anew, so none of their columns can be kept
        models = fit_models(engine_type(problems.take_variants(slice(1))), schedule, kept)
        problems = problems.take_variants(slice(1, None))
        held_out = fit_folds(engine_type(problems), folds, schedule) if folds else []
    else:
        models, *held_out = fit_folds(engine_type(problems), [None, *folds], schedule)
    calibrate = partial(stages.fit, decode=decoder)
    return models, _calibrate(
        calibrate, folds, held_out, problems, models.is_stacked, schedule.n_jobs
    )


def fit_folds(
    engine: Engine, folds: list[Any], schedule: Schedule, keeps_models: bool = False
) -> list[Any]:
    """For each variant, its `HeldOut`; or its models, where it has no fold.

    A shared engine's columns are cheaper to score together. Other learners may be large, so they
    are scored where they were fitted, and dropped.
    """
    problems = engine.problems
    drops = problems.is_flat and not (engine.is_shared or keeps_models) and _scores_fit(problems)
    tests = [np.sort(fold.test) if fold and drops else None for fold in folds]
    kept, places = stream(engine, partial(_score_and_drop, tests), schedule)
    results: list[Any] = []
    for fold, test in zip(folds, tests, strict=True):
        parts = kept.pop(0)  # so that they are freed as soon as they have been joined
        if test is not None:
            scores = np.hstack(parts)[:, np.argsort(places)]
            results.append(HeldOut(partial(_look_up, scores, test), len(test) + 1))
            continue
        models = engine.assemble(parts, places)
        score = partial(_scores, models, problems)
        results.append(HeldOut(score, models.block_rows(), models) if fold else models)
    return results


def _scores_fit(problems: Problems) -> bool:
    return len(problems.targets.labels) * problems.targets.code.n_columns <= _KEPT_SCORES


def _score_and_drop(tests: list[Array | None], engine: Engine, block: FittedBlock) -> Any:
    if (rows := tests[block.variant]) is None:
        return block.part
    models = engine.assemble([block.part], np.arange(len(block.columns)))
    if not len(rows):
        return np.zeros((0, models.n_columns))
    return _evidence(*engine.with_rows(models, rows), engine.problems.learner)


def _scores(models: BinaryModels, problems: Problems, rows: Array) -> Array:
    return _evidence(models, take_rows(problems.X, rows), problems.learner)


def _evidence(models: BinaryModels, X: Any, learner: Any) -> Array:
    return models.log_odds(X) if has_probabilities(learner) else models.rough_scores(X)


def _look_up(scores: Array, test: Array, rows: Array) -> Array:
    return scores[np.searchsorted(test, rows)]


def _calibrate(
    calibrate: Callable[..., Calibrator],
    folds: list[Fold],
    held_out: list[HeldOut],
    problems: Problems,
    threaded: bool,
    n_jobs: int | None,
) -> Calibrator:
    keeps = _scores_fit(problems)
    kept: dict[tuple[int, bytes], Array] = {}

    def evidence(fold: int, rows: Array) -> Array:
        if (key := (fold, rows.tobytes())) in kept:
            return kept[key]
        scores = checked(held_out[fold].scores(rows), problems.name)
        return kept.setdefault(key, scores) if keeps else scores

    def map_held_out(reduce: Callable[[Array, Array], Any], wanted: Array) -> list[Any]:
        tests = [fold.test[wanted[fold.test]] for fold in folds]
        blocks = [
            (fold, rows[span])
            for fold, rows in enumerate(tests)
            for span in vector_spans(len(rows), held_out[fold].block_rows)
        ]
        return map_blocks(
            lambda block: reduce(block[1], evidence(*block)), blocks, threaded, n_jobs
        )

    labels, weights = np.maximum(problems.targets.labels, 0), problems.weights
    if folds and folds[0].originals is not None:
        weights = np.bincount(folds[0].originals, weights, len(labels))
    return calibrate(map_held_out, labels, weights)
