"""`partial_fit`: learning from one more batch."""

from dataclasses import replace
from typing import Any

import numpy as np

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.engines import Choice, Targets, fit_models
from polytomy.engines.generic.engine import IncrementalEngine
from polytomy.estimators import fitting, forms, multilabel, tags
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.inspection import Estimators
from polytomy.estimators.labels import (
    Labels,
    apply_class_weight,
    category_order,
    class_numbers,
    read_labels,
)
from polytomy.estimators.multiclass import Multiclass, first_rows, two_sided_columns
from polytomy.estimators.multilabel import Multilabel
from polytomy.estimators.options import Options
from polytomy.estimators.task import Supervision, Task
from polytomy.estimators.thresholds import is_f1
from polytomy.estimators.training import Training

_CHOICE = Choice(IncrementalEngine, "partial_fit updates the learner's own models (use fit).")


def partial_fit(
    options: Options, earlier: Fitted | None, data: Training, y: Any, classes: Any
) -> Fitted:
    if isinstance(options.class_weight, str):
        raise ValueError("partial_fit can't balance classes that it hasn't seen: pass a dict.")
    if options.prune:
        raise ValueError("partial_fit can't prune, as small weights may yet grow: set prune=0.")
    if isinstance(earlier.task, Multilabel) if earlier else fitting.is_multilabel(options, y):
        return _learn_labels(options, earlier, data, y, classes)
    earlier = earlier or _start(options, data, y, classes)
    before = earlier.multiclass("partial_fit")
    codebook = before.codebook
    _check_same_classes(classes, codebook.classes)
    labels = Labels(codebook.classes, _batch_numbers(options, y, codebook.classes), None)
    data.check_rows(len(labels.numbers), earlier.learner)
    _check_features(options, earlier, data)
    weights = apply_class_weight(options.class_weight, labels, data.weights)
    task = _after(before, labels, weights)
    return _with_learners(earlier, task, _update_learners(options, earlier, data, labels, weights))


def _check_same_classes(given: Any, classes: Array) -> None:
    if given is not None and not np.array_equal(np.unique(list(given)), np.sort(classes)):
        raise ValueError(
            f"classes={listing(np.unique(list(given)))} is not the same as on the first call to "
            f"partial_fit, {listing(classes)}."
        )


def _check_features(options: Options, earlier: Fitted, data: Training) -> None:
    if data.n_features != earlier.n_features:  # the batch may reach only learners that can't tell
        raise ValueError(
            f"X has {data.n_features} features, but {options.name} is expecting "
            f"{earlier.n_features} features as input."
        )


def _with_learners(earlier: Fitted, task: Task, models: Any) -> Fitted:
    """`models` are all the codebook's columns. Those that have not seen both sides wait."""
    waiting = np.delete(np.arange(task.codebook.shape[1]), task.columns).tolist()
    learners = {column: models.learner(column) for column in waiting}
    pending = {column: learner for column, learner in learners.items() if learner is not None}
    fitted = replace(earlier, task=task, fingerprints=None, f1_thresholds=None, pending=pending)
    return fitting.with_models(fitted, models.take(task.columns)) if len(task.columns) else fitted


def _learn_labels(
    options: Options, earlier: Fitted | None, data: Training, y: Any, classes: Any
) -> Fitted:
    """A label is constant for as long as every batch has had the same one of its sides."""
    if is_f1(options.threshold):
        raise ValueError("partial_fit has no folds to choose threshold='f1' on: pass numbers.")
    tagging = _read_batch(earlier, y, classes)
    constants = multilabel.constant_labels(options, data, tagging)
    whole = Multilabel.of(tagging.classes, 0 * constants, tagging.form)
    batch = multilabel.supervise(whole, tagging.indicator, data.weights)
    learners = [None] * len(constants)
    if earlier is None:
        learner = fitting.prepare_learner(options, whole)
        earlier = fitting.without_models(options, data, batch, learner, _CHOICE)
    else:
        _check_features(options, earlier, data)
        before, fitted = earlier.task.constant_scores(), Estimators(earlier)
        learners = [earlier.pending.get(k) if side else fitted[k] for k, side in enumerate(before)]
        constants = constants * (constants == before)
    problems = fitting.make_problems(options, data, batch, earlier.learner, _CHOICE)
    models = fit_models(IncrementalEngine(problems, learners), options.schedule)
    return _with_learners(earlier, Multilabel.of(tagging.classes, constants, tagging.form), models)


def _read_batch(earlier: Fitted | None, y: Any, classes: Any) -> tags.Tagging:
    """A batch's labels among all the model's. A matrix or a frame lists those by itself."""
    if earlier and isinstance(earlier.task, Multilabel):
        known, form = earlier.task.codebook.classes, earlier.task.form
        batch = tags.read_for_model(y, known, form)
    else:
        batch = tags.read_tagging(y)
        known, form = batch.classes, batch.form
        if forms.is_tags(form) and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        known = tags.read_tagging([set(classes)]).classes if forms.is_tags(form) else known
    _check_same_classes(classes, known)
    if unknown := batch.unknown(known):
        raise ValueError(f"y contains {listing(unknown)}, but the classes are {listing(known)}.")
    return batch.take(known, form)


def _after(before: Multiclass, labels: Labels, weights: Array | None) -> Multiclass:
    totals = before.totals + np.bincount(labels.numbers, weights, minlength=len(labels.classes))
    if not totals.any():
        raise ValueError("Every sample weight is zero: there is nothing to fit.")
    seen = before.totals > 0
    later = before.first_rows[seen].max(initial=-1) + 1 + first_rows(labels, weights)
    columns = two_sided_columns(before.codebook.splits, totals)
    return Multiclass(before.codebook, columns, totals, np.where(seen, before.first_rows, later))


def _update_learners(
    options: Options, earlier: Fitted, data: Training, labels: Labels, weights: Array | None
) -> Any:
    """The models of all the codebook's columns, as each learns from whichever side it is shown."""
    codebook, ones = earlier.task.codebook, np.ones(len(labels.classes))
    whole = Multiclass(codebook, np.arange(codebook.shape[1]), ones, ones)
    totals = np.bincount(labels.numbers, weights)
    targets = whole.among_present(np.where(totals[labels.numbers] > 0, labels.numbers, -1))
    supervision = Supervision(whole, targets, weights, labels.numbers)
    problems = fitting.make_problems(options, data, supervision, earlier.learner, _CHOICE)
    return fit_models(IncrementalEngine(problems, Estimators(earlier)[:]), options.schedule)


def _start(options: Options, data: Training, y: Any, classes: Any) -> Fitted:
    """A model that knows its classes and has seen no row."""
    if classes is None:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    known = read_labels(classes)
    if len(known.classes) < 2:
        raise ValueError(f"classes has only one class, {listing(known.classes)}.")
    numbers = _batch_numbers(options, y, known.classes)
    order = known.order or category_order(y, known.classes)
    codebook = options.make_codebook(Labels(known.classes, numbers, order), data.X)
    none, zeros = np.arange(0), np.zeros(len(known.classes))
    task = Multiclass(codebook, none, zeros, zeros.astype(np.intp))
    supervision = Supervision(task, Targets(none, codebook.splits), None, none)
    learner = fitting.prepare_learner(options, task)
    return fitting.without_models(options, data, supervision, learner, _CHOICE)


def _batch_numbers(options: Options, y: Any, classes: Array) -> Array:
    """An unknown label is refused in the words of `sklearn.multiclass`, which programs match."""
    batch = read_labels(y)
    if not set(batch.classes.tolist()) <= set(classes.tolist()):
        subject = "classes" if options.is_one_vs_rest else "it"
        raise ValueError(
            f"Mini-batch contains {batch.classes} while {subject} must be subset of {classes}."
        )
    return class_numbers(batch.classes, classes)[batch.numbers]
