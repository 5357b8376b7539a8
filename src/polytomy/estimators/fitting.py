"""From a classifier's options and its training data to a `Fitted`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._progress import say
from polytomy._sklearn import is_pairwise
from polytomy.decoding import AUTO_LOSS, Decoder
from polytomy.engines import BinaryModels, Choice, Engine, Problems, fit_models
from polytomy.engines.generic.arguments import mark_validation_sets
from polytomy.engines.generic.models import is_stackable
from polytomy.engines.pipeline.split import last_step
from polytomy.estimators import (
    cross_fitting,
    label_folds,
    multiclass,
    multilabel,
    reuse,
    tags,
    thresholds,
)
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.learner import has_probabilities, prepare
from polytomy.estimators.options import Options
from polytomy.estimators.task import Supervision, Task
from polytomy.estimators.training import Training
from polytomy.probability import Fold, cost_matrix

DEFAULT_CACHE_MB = 1024
_AUTO_PRUNE = 0.12


def fit(
    options: Options,
    data: Training,
    y: Any,
    earlier: Fitted | None = None,
    engine: type[Engine] | None = None,
) -> Fitted:
    """Fit every column, or with `earlier` only those that differ from its columns.

    A search gives an `engine` in place of the one that would be chosen.
    """
    supervision, learner, choice = prepare_fit(options, data, y)
    choice = choice._replace(engine=engine or choice.engine)
    stages, folds = cross_fitting.plan_calibration(options, learner, data, supervision)
    fitted = without_models(options, data, supervision, learner, choice)

    def problems_of(supervision: Supervision, folds: list[Fold]) -> Problems:
        problems = make_problems(options, data, supervision, learner, choice, folds, earlier)
        return options.structure.arrange(problems, options.random_state, options.n_jobs)

    engine, schedule, kept = choice.engine, options.schedule, None
    if isinstance(supervision.task, multilabel.Multilabel):
        fitted, kept = label_folds.fit(options, data, supervision, fitted, choice, problems_of)
    if not len(supervision.task.columns):
        return fitted
    problems = problems_of(supervision, folds)
    if kept is None:
        fitted = replace(fitted, fingerprints=reuse.fingerprints(problems, supervision))
        kept = reuse.kept_columns(earlier, fitted, engine) if earlier else None
    if stages is None:
        models, calibrator = fit_models(engine(problems), schedule, kept), None
    else:
        models, calibrator = cross_fitting.fit(
            engine, problems, stages, folds, schedule, kept, fitted.evidence_decoder
        )
    return reuse.stamped(replace(with_models(fitted, models), calibrator=calibrator), engine)


def prepare_fit(options: Options, data: Training, y: Any) -> tuple[Supervision, Any, Choice]:
    """The task, the learner to clone, and its engine."""
    supervision = (multilabel if is_multilabel(options, y) else multiclass).read(options, data, y)
    learner = prepare_learner(options, supervision.task)
    choice = options.structure.choose_engine(learner, options.engine, data.params, supervision)
    return supervision, learner, choice


def is_multilabel(options: Options, y: Any) -> bool:
    return options.is_one_vs_rest and tags.is_multilabel(y)


def _prune(options: Options, learner: Any, X: Any) -> float:
    if isinstance(options.prune, str):
        return _AUTO_PRUNE * (sparse.issparse(X) and is_stackable(learner))
    if options.prune and not is_stackable(last := last_step(learner)):
        raise ValueError(
            "prune is for scikit-learn's linear classifiers, such as LinearSVC, but the learner "
            f"is {last!r:.80}. Leave it out."
        )
    return float(options.prune)


def prepare_learner(options: Options, task: Task) -> Any:
    """The learner to clone, once everything that can be refused before fitting has been."""
    sides_have_meaning = options.is_one_vs_rest or task.sides_have_meaning()
    learner = prepare(options.estimator, options.random_state, sides_have_meaning)
    Decoder(task.codebook.splits, options.decoding, options.loss)
    _check_thresholds(options, task, learner)
    if options.costs is not None:
        if not (options.probability or options.normalises):
            raise ValueError("costs needs probabilities: set probability=True.")
        cost_matrix(options.costs, task.codebook.classes)
    return learner


def _check_thresholds(options: Options, task: Task, learner: Any) -> None:
    if not isinstance(task, multilabel.Multilabel):
        return thresholds.check_unused(options.threshold, options.min_labels)
    thresholds.read_min_labels(options.min_labels)
    if not thresholds.is_f1(options.threshold):
        are_probabilities = options.probability or has_probabilities(learner)
        thresholds.read_threshold(options.threshold, task.codebook.classes, are_probabilities)
    if options.threshold is None:
        options.structure.check_learner_decides(learner)


def without_models(
    options: Options, data: Training, supervision: Supervision, learner: Any, choice: Choice
) -> Fitted:
    """All that is known before any column is fitted."""
    if options.verbose and choice.reason:
        say(f"Using the {choice.engine.name} engine. {choice.reason}")
    task, targets, _, row_classes = supervision
    keeps_rows = choice.engine.refers_to_rows or is_pairwise(learner)
    return Fitted(
        task=task,
        learner=learner,
        engine=choice.engine.name,
        engine_reason=choice.reason,
        models=None,
        auto_decoding=Decoder(task.codebook.splits).method,
        auto_loss=AUTO_LOSS["margin"],
        n_features=data.n_features,
        feature_names=data.feature_names,
        row_classes=np.where(targets.labels < 0, -1, row_classes) if keeps_rows else np.arange(0),
        row_arguments=data.row_arguments,
    )


def with_models(fitted: Fitted, models: BinaryModels) -> Fitted:
    return replace(fitted, models=models, auto_loss=AUTO_LOSS[models.kind])


def make_problems(
    options: Options,
    data: Training,
    supervision: Supervision,
    learner: Any,
    choice: Choice,
    folds: Sequence[Fold] = (),
    earlier: Fitted | None = None,
) -> Problems:
    """The first variant has all the rows, and each of the others a fold's training rows."""
    task, targets, weights, _ = supervision
    cache_mb, is_shared = options.cache_size, choice.engine.is_shared
    if cache_mb is None:
        own_cache = getattr(last_step(learner), "cache_size", 0) if is_shared else 0
        cache_mb = max(DEFAULT_CACHE_MB, own_cache)
    encode = partial(task.targets, removed=earlier.task.codebook.classes if earlier else None)
    return Problems(
        learner=learner,
        X=choice.engine.read_X(data.X, learner),
        targets=targets,
        weights=weights,
        subsets=np.array([np.ones(len(targets.labels), bool), *(fold.train for fold in folds)]),
        settings=({},) * (1 + len(folds)),
        codebook=task.codebook,
        columns=task.columns,
        budget=int(cache_mb * 2**20),
        fit_params=mark_validation_sets(data.params, encode),
        side_weights=multilabel.side_weights(options.class_weight, supervision),
        prune=_prune(options, learner, data.X),
    )
