"""Changing a fitted model: another batch, more classes, fewer classes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from polytomy._checks import listing
from polytomy._rows import count_rows, take_columns, take_rows
from polytomy._sklearn import check_feature_names
from polytomy._types import Array
from polytomy.codebooks import Codebook, resolve
from polytomy.engines import Targets
from polytomy.engines.generic.arguments import take_argument_rows
from polytomy.engines.generic.engine import IncrementalEngine
from polytomy.engines.generic.models import GenericModels
from polytomy.estimators import fitting
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.fitting import Training
from polytomy.estimators.labels import (
    Labels,
    apply_class_weight,
    category_order,
    class_numbers,
    read_labels,
)
from polytomy.probability import cost_matrix

if TYPE_CHECKING:
    from polytomy.estimators.reduction import Reduction


def partial_fit(
    model: "Reduction", earlier: Fitted | None, data: Training, y: Any, classes: Any
) -> Fitted:
    if isinstance(model.class_weight, str):
        raise ValueError("partial_fit can't balance classes that it hasn't seen: pass a dict.")
    if earlier is None:
        earlier = _start(model, data, y, classes)
    _refuse_multilabel(earlier, "partial_fit")
    codebook, code = earlier.codebook, earlier.codebook.splits
    if classes is not None and not np.array_equal(np.unique(classes), codebook.classes):
        raise ValueError(
            f"classes={listing(np.unique(classes))} is not the same as on the first call to "
            f"partial_fit, {listing(codebook.classes)}."
        )
    labels = Labels(codebook.classes, _batch_numbers(model, y, codebook.classes), None)
    data.check_rows(len(labels.numbers), earlier.learner)
    _check_same_features(model, earlier, data)
    data = replace(data, weights=apply_class_weight(model.class_weight, labels, data.weights))
    totals = np.bincount(labels.numbers, data.weights, minlength=len(labels.classes))
    if not (earlier.class_totals + totals).any():
        raise ValueError("Every sample weight is zero: there is nothing to fit.")

    def encode(y: Any) -> Targets:
        return Targets(class_numbers(y, codebook.classes, "A validation set"), code)

    targets = Targets(np.where(totals[labels.numbers] > 0, labels.numbers, -1), code)
    columns = np.arange(code.n_columns)
    problems = fitting.pose(
        model, IncrementalEngine, earlier.learner, data, targets, codebook, columns, encode
    )
    learners = dict.fromkeys(columns.tolist())
    if isinstance(earlier.models, GenericModels):
        learners |= {int(c): earlier.models.model(place) for place, c in enumerate(earlier.columns)}
    (models,) = fitting.run(model, IncrementalEngine(problems, list(learners.values())))
    seen = earlier.class_totals > 0
    later = earlier.first_rows[seen].max(initial=-1) + 1 + fitting.first_rows(labels, data.weights)
    return replace(
        earlier,
        models=models,
        columns=columns,
        class_totals=earlier.class_totals + totals,
        first_rows=np.where(seen, earlier.first_rows, later),
        fingerprints=None,
    )


def _start(model: "Reduction", data: Training, y: Any, classes: Any) -> Fitted:
    """A model that knows its classes and has seen no row."""
    if classes is None:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    known = read_labels(classes)
    if len(known.classes) < 2:
        raise ValueError(f"classes has only one class, {listing(known.classes)}.")
    numbers = _batch_numbers(model, y, known.classes)
    order = known.order or category_order(y, known.classes)
    codebook = model._make_codebook(Labels(known.classes, numbers, order), data.X)
    none = np.zeros(0, dtype=np.intp)
    return Fitted(
        learner=fitting.prepare_learner(model, codebook),
        engine=IncrementalEngine.name,
        codebook=codebook,
        models=None,
        columns=none,
        class_totals=np.zeros(len(known.classes)),
        first_rows=np.zeros(len(known.classes), dtype=np.intp),
        n_features=data.n_features,
        feature_names=data.feature_names,
        labels=none,
    )


def _batch_numbers(model: "Reduction", y: Any, classes: Array) -> Array:
    """An unknown label is refused in the words of `sklearn.multiclass`, which programs match."""
    batch = read_labels(y)
    if not set(batch.classes.tolist()) <= set(classes.tolist()):
        subject = "classes" if model._is_one_vs_rest() else "it"
        raise ValueError(
            f"Mini-batch contains {batch.classes} while {subject} must be subset of {classes}."
        )
    return class_numbers(batch.classes, classes)[batch.numbers]


def _check_same_features(model: "Reduction", earlier: Fitted, data: Training) -> None:
    """A batch may reach only models that have not started, and which can't tell."""
    if earlier.models is not None:
        check_feature_names(model, data.X)
    if data.n_features != earlier.n_features:
        raise ValueError(
            f"X has {data.n_features} features, but {type(model).__name__} is expecting "
            f"{earlier.n_features} features as input."
        )


def add_classes(model: "Reduction", earlier: Fitted, data: Training, y: Any) -> Fitted:
    _refuse_multilabel(earlier, "add_classes")
    classes = read_labels(y).classes
    _require_classes(earlier.codebook.classes, classes, "add_classes")
    _check_parameters_suit(model, classes)
    return fitting.fit(model, data, y, earlier)


def remove_classes(
    model: "Reduction", earlier: Fitted, labels: Any, data: Training | None, y: Any
) -> Fitted:
    _refuse_multilabel(earlier, "remove_classes")
    classes = earlier.codebook.classes
    remaining = _remaining(earlier, labels)
    if data is None:
        return _drop_pairs(model, earlier, remaining)
    numbers = class_numbers(y, classes)
    data.check_rows(len(numbers), earlier.learner)
    rows = np.flatnonzero(np.isin(numbers, remaining))
    given = classes[np.unique(numbers[rows])]
    _require_classes(classes[np.intersect1d(remaining, earlier.present)], given, "remove_classes")
    _check_parameters_suit(model, given)
    return fitting.fit(model, _take(data, rows, earlier.is_pairwise), take_rows(y, rows), earlier)


def _remaining(earlier: Fitted, labels: Any) -> Array:
    """The numbers of the classes that are left without one label, or several."""
    classes = earlier.codebook.classes
    is_several = np.iterable(labels) and not isinstance(labels, str | bytes)
    labels = list(labels) if is_several else [np.asarray(labels)[()]]
    # As objects, labels keep their own types. Times match only in the unit of the classes.
    listed = np.array(labels, dtype=classes.dtype if classes.dtype.kind in "mM" else object)
    removed = class_numbers(listed, classes, "The list to remove")
    remaining = np.delete(np.arange(len(classes)), removed)
    if np.count_nonzero(earlier.class_totals[remaining]) < 2:
        raise ValueError(f"Removing {listing(labels)} would leave fewer than two classes.")
    return remaining


def _take(data: Training, rows: Array, pairwise: bool) -> Training:
    X = take_rows(data.X, rows)
    return replace(
        data,
        X=take_columns(X, rows) if pairwise else X,
        weights=None if data.weights is None else data.weights[rows],
        groups=None if data.groups is None else take_rows(data.groups, rows),
        params=take_argument_rows(data.params, rows, count_rows(data.X)),
        n_features=len(rows) if pairwise else data.n_features,
    )


def _require_classes(needed: Array, given: Array, method: str) -> None:
    """A refit would silently lose any class that its data lacks."""
    known = set(given.tolist())
    if missing := [label for label in needed.tolist() if label not in known]:
        raise ValueError(
            f"{method} takes the whole training set, old classes included, but y has no row of "
            f"{listing(missing)}. To drop a class, name it in remove_classes."
        )


def _check_parameters_suit(model: "Reduction", classes: Array) -> None:
    """Refuse the parameters that were written for the old classes, with the way out."""
    one_of_each = Labels(classes, np.arange(len(classes)), None)
    codebook = getattr(model, "codebook", "")  # the presets make their own
    if not isinstance(codebook, str):
        with _advising("codebook"):
            resolve(codebook, classes, X=None, labels=one_of_each.numbers)
    with _advising("class_weight"):
        apply_class_weight(model.class_weight, one_of_each, None)
    _check_costs_suit(model, classes)


def _check_costs_suit(model: "Reduction", classes: Array) -> None:
    if model.costs is not None:
        with _advising("costs"):
            cost_matrix(model.costs, classes)


@contextmanager
def _advising(parameter: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(
            f"{error} First call set_params({parameter}=...) with a value for the classes that the "
            "model will have."
        ) from None


def _drop_pairs(model: "Reduction", earlier: Fitted, remaining: Array) -> Fitted:
    code = earlier.codebook.splits
    obstacles = {
        "its binary models were trained on the removed classes too": not code.is_one_vs_one,
        "its calibration was fitted on the removed classes too": earlier.calibrator is not None,
        "balanced class weights depend on all the classes": isinstance(model.class_weight, str),
    }
    for reason, applies in obstacles.items():
        if applies:
            raise ValueError(
                f"This model can't lose a class without refitting: {reason}. "
                "Pass the training data: remove_classes(labels, X, y)."
            )
    assert code.pairs is not None
    assert earlier.models is not None
    classes = earlier.codebook.classes[remaining]
    _check_costs_suit(model, classes)
    kept = np.flatnonzero(np.isin(code.pairs, remaining).all(axis=0))
    places = np.flatnonzero(np.isin(earlier.columns, kept))
    renumber = np.full(code.n_classes + 1, -1)
    renumber[remaining] = np.arange(len(remaining))
    return replace(
        earlier,
        codebook=Codebook.from_code_matrix(
            code.take_columns(kept).take_classes(remaining), classes
        ),
        models=earlier.models.take(places),
        columns=np.searchsorted(kept, earlier.columns[places]),
        class_totals=earlier.class_totals[remaining],
        first_rows=earlier.first_rows[remaining],
        labels=renumber[earlier.labels],
        fingerprints=None if earlier.fingerprints is None else earlier.fingerprints[remaining],
    )


def _refuse_multilabel(fitted: Fitted, method: str) -> None:
    if fitted.multilabel:
        raise ValueError(f"{method} is for one class per row, but this model is multilabel.")
