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
from polytomy.estimators import fitting
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.labels import Labels, apply_class_weight, class_numbers, read_labels
from polytomy.estimators.multiclass import Multiclass
from polytomy.estimators.options import Options
from polytomy.estimators.training import Training
from polytomy.probability import cost_matrix


def add_classes(options: Options, earlier: Fitted, data: Training, y: Any) -> Fitted:
    classes = read_labels(y).classes
    _require_classes(earlier.multiclass("add_classes").codebook.classes, classes, "add_classes")
    _check_parameters_suit(options, classes)
    return fitting.fit(options, data, y, earlier)


def remove_classes(
    options: Options, earlier: Fitted, labels: Any, data: Training | None, y: Any
) -> Fitted:
    task = earlier.multiclass("remove_classes")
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


def _remaining(task: Multiclass, labels: Any) -> Array:
    """The numbers of the classes that are left without one label, or several."""
    classes = task.codebook.classes
    is_several = np.iterable(labels) and not isinstance(labels, str | bytes)
    labels = list(labels) if is_several else [np.asarray(labels)[()]]
    # As objects, labels keep their own types. Times match only in the unit of the classes.
    listed = np.array(labels, dtype=classes.dtype if classes.dtype.kind in "mM" else object)
    removed = class_numbers(listed, classes, "The list to remove")
    remaining = np.delete(np.arange(len(classes)), removed)
    if np.count_nonzero(task.totals[remaining]) < 2:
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


def _check_parameters_suit(options: Options, classes: Array) -> None:
    """Refuse the parameters that were written for the old classes, with the way out."""
    one_of_each = Labels(classes, np.arange(len(classes)), None)
    if not isinstance(options.codebook, str):
        with _advising("codebook"):
            resolve(options.codebook, classes, X=None, labels=one_of_each.numbers)
    with _advising("class_weight"):
        apply_class_weight(options.class_weight, one_of_each, None)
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
            raise ValueError(
                f"This model can't lose a class without refitting: {reason}. "
                "Pass the training data: remove_classes(labels, X, y)."
            )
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
    waiting = np.flatnonzero(np.isin(kept, list(earlier.pending))).tolist()
    return replace(
        earlier,
        task=Multiclass(codebook, columns, task.totals[remaining], task.first_rows[remaining]),
        models=earlier.models.take(np.flatnonzero(is_kept)),
        row_classes=renumber[earlier.row_classes],
        fingerprints=None if earlier.fingerprints is None else earlier.fingerprints[remaining],
        pending={column: earlier.pending[kept[column]] for column in waiting},
    )
