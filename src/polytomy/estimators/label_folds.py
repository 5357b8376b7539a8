"""What a multilabel model learns from held-out rows: probabilities, and thresholds for F1."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._checks import listing
from polytomy._rows import take_rows
from polytomy._sklearn import is_pairwise
from polytomy._threads import spans, vector_spans
from polytomy._types import Array
from polytomy.engines import Choice, Kept, Problems, Targets, choose_engine
from polytomy.engines.linear_models import LinearModels
from polytomy.estimators import multilabel
from polytomy.estimators.copies import find_originals, label_sets
from polytomy.estimators.cross_fitting import HeldOut, fit_folds
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.options import Options
from polytomy.estimators.scoring import checked, map_blocks
from polytomy.estimators.task import Supervision
from polytomy.estimators.thresholds import is_f1
from polytomy.estimators.training import Training
from polytomy.probability import (
    Fold,
    LabelScores,
    checked_groups,
    f1_thresholds,
    fit_label_calibrator,
    make_label_folds,
)
from polytomy.probability.label_stages import with_floors
from polytomy.probability.shrinkage import as_evidence

CALIBRATIONS = "auto", "ensemble", "refit", None
_PIECE = 2**22  # held-out scores that are ranked and binned together
_PIECES_AT_ONCE = 8
_SAMPLE = 2**20  # scores, from which to tell what probability the other labels get

# The problems of some labels: on all rows, and then on each fold's.
ProblemsOf = Callable[[Supervision, list[Fold]], Problems]


def fit(
    options: Options,
    data: Training,
    supervision: Supervision,
    fitted: Fitted,
    choice: Choice,
    problems_of: ProblemsOf,
) -> tuple[Fitted, Kept | None]:
    """`fitted` with its calibration and thresholds, and the models that need no further fit."""
    _check(options)
    calibrates = options.probability and not (
        options.calibration is None and fitted.has_probabilities
    )
    if not (calibrates or is_f1(options.threshold)):
        return fitted, None
    results = _hold_out(options, data, supervision, fitted.learner, choice, problems_of)
    scores, others, ensemble = results
    shares = multilabel.shares(supervision)
    calibrator = fit_label_calibrator(scores, shares, fitted.has_probabilities)
    cutoffs = f1_thresholds(calibrator, scores) if is_f1(options.threshold) else None
    if not calibrates:
        return replace(fitted, f1_thresholds=calibrator.scores_at(cutoffs)), None
    calibrator = with_floors(calibrator, scores, others, shares)
    shift = _prior_shift(options, supervision)  # F1 counts the rows as they are
    cutoffs = None if cutoffs is None else calibrator.raised(cutoffs) + shift
    return replace(
        fitted, label_calibrator=calibrator.shifted(shift), f1_thresholds=cutoffs
    ), ensemble


def _check(options: Options) -> None:
    if not options.probability:
        return
    if not isinstance(options.calibration, str | None) or options.calibration not in CALIBRATIONS:
        raise ValueError(
            f"With a multilabel y, calibration must be one of {listing(CALIBRATIONS)}; got "
            f"{options.calibration!r}."
        )
    if options.coupling != "auto":
        raise ValueError("coupling is for one class per row, but y is multilabel.")


def _averages(options: Options, data: Training, learner: Any) -> bool:
    """Whether the folds' mean model stands in for a fit on all rows.

    A user's own folds may leave rows out of all training, so "auto" doesn't average those.
    """
    is_automatic = options.calibration == "auto" and isinstance(options.cv, Integral | None)
    if not (options.probability and (is_automatic or options.calibration == "ensemble")):
        return False
    choice = choose_engine(learner, "auto", data.params)  # so that `engine` changes no result
    is_possible = choice.engine.has_linear_models and options.structure.is_flat
    if not (is_possible or is_automatic):
        raise ValueError(
            "calibration='ensemble' averages the folds' coefficients, so it needs flat one-vs-rest "
            f"over a linear learner, with no pipeline inside it. {choice.reason or ''}".strip()
        )
    return is_possible


def _prior_shift(options: Options, supervision: Supervision) -> Any:
    """What `class_weight` adds to each label's log-odds."""
    sides = multilabel.side_weights(options.class_weight, supervision)
    return 0.0 if sides is None else np.log(sides[:, 1] / sides[:, 0])


def _hold_out(
    options: Options,
    data: Training,
    supervision: Supervision,
    learner: Any,
    choice: Choice,
    problems_of: ProblemsOf,
) -> tuple[LabelScores, LabelScores, Kept | None]:
    """The held-out scores, a sample of those that a tree passed over, and the folds' mean model.

    Only the labels that every fold can learn are tested. The others follow their trend. A fold's
    tree has those too, since a tree of another shape would give other scores.
    """
    task, targets, weights, _ = supervision
    averages = _averages(options, data, learner)
    truth = sparse.csr_array(targets.code.listed > 0)
    folds = _make_folds(options, data, truth, weights, learner)
    tested = _two_sided_in_all(targets, folds, weights)
    others = LabelScores.joined([])
    if not len(tested):
        return others, others, None
    fitted = tested if options.structure.is_flat else np.arange(truth.shape[1])
    some = supervision._replace(
        task=replace(task, columns=task.columns[fitted]),
        targets=Targets(targets.labels, targets.code.take_columns(fitted)),
    )
    problems = problems_of(some, folds).take_variants(slice(1, None))
    engine = choice.engine(problems if averages else _as_heavy_as_all_rows(problems, data))
    held_out = fit_folds(engine, folds, options.schedule, keeps_models=averages)
    parts = _score(held_out, folds, problems, truth[:, fitted], options.n_jobs)
    scores = LabelScores.gathered(parts).renumbered(fitted)
    scores = scores.take(np.isin(scores.labels, tested))
    if options.probability and not problems.is_flat:
        others = _passed_over(held_out, folds, problems.X)
    if not averages:
        return scores, others, None
    return scores, others, Kept(_mean(held_out), tested, targets.labels)


def _as_heavy_as_all_rows(problems: Problems, data: Training) -> Problems:
    """With weights that give a linear learner's folds the balance of loss and penalty of the refit.

    Under a heavy penalty, fewer rows shift all of a label's scores by more than their spread.
    """
    if not choose_engine(problems.learner, "auto", data.params).engine.has_linear_models:
        return problems
    weights = np.ones(problems.subsets.shape[1]) if problems.weights is None else problems.weights
    return replace(
        problems, weights=weights * (weights.sum() / (problems.subsets @ weights).mean())
    )


def _make_folds(
    options: Options, data: Training, truth: sparse.csr_array, weights: Array | None, learner: Any
) -> list[Fold]:
    groups = checked_groups(data.groups, truth.shape[0])
    originals = find_originals(data.X, label_sets(truth), weights, groups, is_pairwise(learner))
    return make_label_folds(options.cv, truth, weights, groups, options.random_state, originals)


def _two_sided_in_all(targets: Targets, folds: list[Fold], weights: Array | None) -> Array:
    counted = True if weights is None else weights > 0
    sides = [np.minimum(*targets.side_totals(fold.train & counted)) for fold in folds]
    return np.flatnonzero(np.min(sides, axis=0) > 0 if folds else [])


def _score(
    held_out: list[HeldOut],
    folds: list[Fold],
    problems: Problems,
    truth: sparse.csr_array,
    n_jobs: int | None,
) -> Iterator[LabelScores]:
    weights = _evidence(folds, problems.weights)

    is_tree = not problems.is_flat

    def score(piece: tuple[Any, Array]) -> LabelScores:
        fold, rows = piece
        if is_tree:
            scores = fold.models.leaders(take_rows(problems.X, rows), truth.shape[1])
        else:
            blocks = [fold.scores(rows[span]) for span in vector_spans(len(rows), fold.block_rows)]
            scores = checked(np.concatenate(blocks), problems.name)
        return LabelScores.of(scores, truth[rows], weights[rows])

    pieces = [
        (scorer, fold.test[span])
        for scorer, fold in zip(held_out, folds, strict=True)
        for span in spans(
            len(fold.test), scorer.block_rows if is_tree else _PIECE // truth.shape[1]
        )
    ]
    is_stacked = held_out[0].models is not None and held_out[0].models.is_stacked
    for span in spans(len(pieces), _PIECES_AT_ONCE):
        yield from map_blocks(score, pieces[span], is_stacked, n_jobs)


def _passed_over(held_out: list[HeldOut], folds: list[Fold], X: Any) -> LabelScores:
    """A tree's scores outside the candidates of some held-out rows, weighted as one row."""
    largest = np.argmax([len(fold.test) for fold in folds])
    models: Any = held_out[largest].models
    rows = folds[largest].test
    X = take_rows(X, rows[:: 1 + len(rows) * models.n_columns // _SAMPLE])
    scores, candidates = models.scores(X), models.leaders(X, models.n_columns).tocoo()
    is_other = np.ones(scores.shape, dtype=bool)
    is_other[candidates.row, candidates.col] = False
    labels = is_other.nonzero()[1]
    weights = np.full(len(labels), 1 / len(scores))
    return LabelScores(labels, scores[is_other], np.zeros(len(labels), bool), weights)


def _evidence(folds: list[Fold], weights: Array | None) -> Array:
    """Each row's weight in observations, shared between the folds that test it."""
    n_rows = len(folds[0].train)
    weights = np.ones(n_rows) if weights is None else weights / weights.max()
    if folds[0].originals is not None:
        weights = np.bincount(folds[0].originals, weights, n_rows)
    tests = np.bincount(np.concatenate([fold.test for fold in folds]), minlength=n_rows)
    return as_evidence(weights * (tests > 0)) / np.maximum(tests, 1)


def _mean(held_out: list[Any]) -> LinearModels:
    models = [fold.models.as_linear() for fold in held_out]
    coef = sum((item.coef for item in models[1:]), models[0].coef) / len(models)
    intercept = np.mean([item.intercept for item in models], axis=0)
    return LinearModels.of(coef, intercept, np.max([item.n_iter for item in models], axis=0))
