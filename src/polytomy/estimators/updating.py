"""`add_classes` and `remove_classes`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from polytomy._checks import listing
from polytomy._rows import take_rows
from polytomy._types import Array
from polytomy.codebooks import Codebook, resolve
from polytomy.estimators import fitting, forms, tags
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.labels import Labels, apply_class_weight, class_numbers, read_labels
from polytomy.estimators.multiclass import Multiclass
from polytomy.estimators.multilabel import Multilabel
from polytomy.estimators.options import Options
from polytomy.estimators.task import Task
from polytomy.estimators.thresholds import is_f1, read_threshold
from polytomy.estimators.training import Training
from polytomy.probability import cost_matrix


def add_classes(options: Options, earlier: Fitted, data: Training, y: Any) -> Fitted:
    if isinstance(earlier.task, Multilabel):
        return _add_labels(options, earlier, data, y)
    classes = read_labels(y).classes
    _require_classes(earlier.task.codebook.classes, classes, "add_classes")
    _check_parameters_suit(options, classes)
    return fitting.fit(options, data, y, earlier)


def remove_classes(
    options: Options, earlier: Fitted, labels: Any, data: Training | None, y: Any
) -> Fitted:
    if data is not None:
        _require_arguments(earlier, data)
    if isinstance(earlier.task, Multilabel):
        return _remove_labels(options, earlier, earlier.task, labels, data, y)
    task = earlier.multiclass()
    classes, remaining = task.codebook.classes, _remaining(task, labels)
    if data is None:
        return _drop_pairs(options, earlier, remaining)
    numbers = class_numbers(y, classes)
    data.check_rows(len(numbers), earlier.learner)
    rows = np.flatnonzero(np.isin(numbers, remaining))
    given = classes[np.unique(numbers[rows])]
    _require_classes(classes[np.intersect1d(remaining, task.present)], given, "remove_classes")
    _check_parameters_suit(options, given)
    return fitting.fit(options, data.take(rows, earlier.is_pairwise), take_rows(y, rows), earlier)


def _add_labels(options: Options, earlier: Fitted, data: Training, y: Any) -> Fitted:
    if not tags.is_multilabel(y):
        raise ValueError("This model is multilabel, and so add_classes needs a multilabel y.")
    tagging, old = tags.read_tagging(y), earlier.task.codebook.classes
    if tagging.form not in forms.MATRICES or len(tagging.classes) < len(old):
        _require_classes(old, tagging.classes, "add_classes")
    _check_parameters_suit(options, tagging.classes)
    return fitting.fit(options, data, tagging, earlier)


def _remove_labels(
    options: Options, earlier: Fitted, task: Multilabel, labels: Any, data: Training | None, y: Any
) -> Fitted:
    classes, remaining = task.codebook.classes, _remaining(task, labels)
    _check_parameters_suit(options, classes[remaining])
    if data is not None:
        tagging = tags.read_for_model(y, classes, task.form)
        needed = classes[np.intersect1d(remaining, task.columns)]
        _require_classes(needed, tagging.classes, "remove_classes")
        return fitting.fit(options, data, tagging.take(classes[remaining], task.form), earlier)
    if not options.structure.is_flat:
        raise ValueError(_needs_refit("a tree's labels share their binary models"))
    return _drop_labels(earlier, task, remaining)


def _drop_labels(earlier: Fitted, task: Multilabel, remaining: Array) -> Fitted:
    places = np.flatnonzero(np.isin(task.columns, remaining))
    calibrator, cutoffs = earlier.label_calibrator, earlier.f1_thresholds
    return replace(
        _narrowed(earlier, remaining, remaining),
        task=Multilabel.of(task.codebook.classes[remaining], task.constants[remaining], task.form),
        models=earlier.models.take(places) if earlier.models and len(places) else None,
        label_calibrator=calibrator.take(places) if calibrator else None,
        f1_thresholds=None if cutoffs is None else cutoffs[places],
    )


def _narrowed(earlier: Fitted, classes: Array, columns: Array) -> Fitted:
    """With the fingerprints of only some classes, and the waiting learners of only some columns."""
    prints, pending = earlier.fingerprints, earlier.pending
    waiting = np.flatnonzero(np.isin(columns, list(pending))).tolist()
    return replace(
        earlier,
        fingerprints=None if prints is None else prints[classes],
        pending={place: pending[columns[place]] for place in waiting},
    )


def _needs_refit(reason: str) -> str:
    return (
        f"This model can't lose a class without refitting: {reason}. "
        "Pass the training data: remove_classes(labels, X, y)."
    )


def _remaining(task: Task, labels: Any) -> Array:
    """The numbers of the classes that are left without one label, or several."""
    classes = task.codebook.classes
    is_several = np.iterable(labels) and not isinstance(labels, str | bytes)
    labels = list(labels) if is_several else [np.asarray(labels)[()]]
    # As objects, labels keep their own types. Times match only in the unit of the classes.
    listed = np.array(labels, dtype=classes.dtype if classes.dtype.kind in "mM" else object)
    removed = class_numbers(listed, classes, "The list to remove")
    remaining = np.delete(np.arange(len(classes)), removed)
    usable = np.intersect1d(remaining, task.present) if isinstance(task, Multiclass) else remaining
    if len(usable) < 2:
        raise ValueError(f"Removing {listing(labels)} would leave fewer than two classes.")
    return remaining


def _require_classes(needed: Array, given: Array, method: str) -> None:
    """A refit would silently lose any class that its data lacks."""
    known = set(given.tolist())
    if missing := [label for label in needed.tolist() if label not in known]:
        raise ValueError(
            f"{method} takes the whole training set, old classes included, but y has no row of "
            f"{listing(missing)}. To drop a class, name it in remove_classes."
        )


def _require_arguments(earlier: Fitted, data: Training) -> None:
    if missing := [name for name in earlier.row_arguments if name not in data.row_arguments]:
        raise ValueError(
            f"This model was fitted with {' and '.join(missing)}, which remove_classes needs again "
            "for its refit. To go without, call fit on the rows of the other classes."
        )


def _check_parameters_suit(options: Options, classes: Array) -> None:
    """Refuse the parameters that were written for the old classes, with the way out."""
    one_of_each = Labels(classes, np.arange(len(classes)), None)
    if not isinstance(options.codebook, str):
        with _advising("codebook"):
            resolve(options.codebook, classes, X=None, labels=one_of_each.numbers)
    with _advising("class_weight"):
        apply_class_weight(options.class_weight, one_of_each, None)
    if not is_f1(options.threshold):
        with _advising("threshold"):
            read_threshold(options.threshold, classes, are_probabilities=False)
    _check_costs_suit(options, classes)


def _check_costs_suit(options: Options, classes: Array) -> None:
    if options.costs is not None:
        with _advising("costs"):
            cost_matrix(options.costs, classes)


@contextmanager
def _advising(parameter: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(
            f"{error} First call set_params({parameter}=...) with a value for the classes that the "
            "model will have."
        ) from None


def _drop_pairs(options: Options, earlier: Fitted, remaining: Array) -> Fitted:
    task, code = earlier.multiclass(), earlier.task.codebook.splits
    obstacles = {
        "its binary models were trained on the removed classes too": not code.is_one_vs_one,
        "its calibration was fitted on the removed classes too": earlier.calibrator is not None,
        "balanced class weights depend on all the classes": isinstance(options.class_weight, str),
    }
    for reason, applies in obstacles.items():
        if applies:
            raise ValueError(_needs_refit(reason))
    assert code.pairs is not None
    assert earlier.models is not None
    classes = task.codebook.classes[remaining]
    _check_costs_suit(options, classes)
    kept = np.flatnonzero(np.isin(code.pairs, remaining).all(axis=0))
    codebook = Codebook.from_code_matrix(code.take_columns(kept).take_classes(remaining), classes)
    is_kept = np.isin(task.columns, kept)
    columns = np.searchsorted(kept, task.columns[is_kept])
    renumber = np.full(code.n_classes + 1, -1)
    renumber[remaining] = np.arange(len(remaining))
    return replace(
        _narrowed(earlier, remaining, kept),
        task=Multiclass(codebook, columns, task.totals[remaining], task.first_rows[remaining]),
        models=earlier.models.take(np.flatnonzero(is_kept)),
        row_classes=renumber[earlier.row_classes],
    )
