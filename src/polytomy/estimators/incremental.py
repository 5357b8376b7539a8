"""`partial_fit`: learning from one more batch."""

from dataclasses import replace
from typing import Any

import numpy as np

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.engines import Choice, Targets, fit_models
from polytomy.engines.generic.engine import IncrementalEngine
from polytomy.estimators import fitting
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
from polytomy.estimators.options import Options
from polytomy.estimators.task import Supervision
from polytomy.estimators.training import Training

_CHOICE = Choice(IncrementalEngine, "partial_fit updates the learner's own models (use fit).")


def partial_fit(
    options: Options, earlier: Fitted | None, data: Training, y: Any, classes: Any
) -> Fitted:
    if isinstance(options.class_weight, str):
        raise ValueError("partial_fit can't balance classes that it hasn't seen: pass a dict.")
    earlier = earlier or _start(options, data, y, classes)
    before = earlier.multiclass("partial_fit")
    codebook = before.codebook
    if classes is not None and not np.array_equal(np.unique(classes), codebook.classes):
        raise ValueError(
            f"classes={listing(np.unique(classes))} is not the same as on the first call to "
            f"partial_fit, {listing(codebook.classes)}."
        )
    labels = Labels(codebook.classes, _batch_numbers(options, y, codebook.classes), None)
    data.check_rows(len(labels.numbers), earlier.learner)
    if data.n_features != earlier.n_features:  # the batch may reach only learners that can't tell
        raise ValueError(
            f"X has {data.n_features} features, but {options.name} is expecting "
            f"{earlier.n_features} features as input."
        )
    weights = apply_class_weight(options.class_weight, labels, data.weights)
    task = _after(before, labels, weights)
    models = _update_learners(options, earlier, data, labels, weights)
    waiting = np.delete(np.arange(codebook.shape[1]), task.columns).tolist()
    learners = {column: models.learner(column) for column in waiting}
    pending = {column: learner for column, learner in learners.items() if learner is not None}
    fitted = replace(earlier, task=task, fingerprints=None, pending=pending)
    return fitting.with_models(fitted, models.take(task.columns)) if len(task.columns) else fitted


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
