"""Changing a fitted model: another batch, more classes, fewer classes."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from polytomy._checks import listing
from polytomy._rows import take_columns, take_rows
from polytomy._sklearn import check_feature_names
from polytomy._types import Array
from polytomy.codebooks import Codebook
from polytomy.engines import Targets
from polytomy.engines.generic.arguments import is_per_row
from polytomy.engines.generic.bank import GenericBank
from polytomy.engines.generic.engine import IncrementalEngine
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
    codebook, splits = earlier.codebook, earlier.codebook.splits
    if classes is not None and not np.array_equal(np.unique(classes), codebook.classes):
        raise ValueError(
            f"classes={listing(np.unique(classes))} is not the same as on the first call to "
            f"partial_fit, {listing(codebook.classes)}."
        )
    labels = Labels(codebook.classes, class_numbers(y, codebook.classes, "The mini-batch"), None)
    data.check_rows(len(labels.numbers), earlier.learner)
    _check_same_features(model, earlier, data)
    data = replace(data, weights=apply_class_weight(model.class_weight, labels, data.weights))
    totals = np.bincount(labels.numbers, data.weights, minlength=len(labels.classes))
    if not (earlier.class_totals + totals).any():
        raise ValueError("Every sample weight is zero: there is nothing to fit.")

    def encode(y: Any) -> Targets:
        return Targets(class_numbers(y, codebook.classes, "A validation set"), splits)

    targets = Targets(np.where(totals[labels.numbers] > 0, labels.numbers, -1), splits)
    columns = np.arange(splits.n_columns)
    problems = fitting.pose(
        model, IncrementalEngine, earlier.learner, data, targets, codebook, columns, encode
    )
    models = dict.fromkeys(columns.tolist())
    if isinstance(earlier.bank, GenericBank):
        models |= {int(c): earlier.bank.model(place) for place, c in enumerate(earlier.columns)}
    (bank,) = fitting.run(model, IncrementalEngine(problems, list(models.values())))
    seen = earlier.class_totals > 0
    later = earlier.first_rows[seen].max(initial=-1) + 1 + fitting.first_rows(labels, data.weights)
    return replace(
        earlier,
        bank=bank,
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
    numbers = class_numbers(y, known.classes, "The mini-batch")
    order = known.order or category_order(y, known.classes)
    codebook = model._make_codebook(Labels(known.classes, numbers, order), data.X)
    none = np.zeros(0, dtype=np.intp)
    return Fitted(
        learner=fitting.prepare_learner(model, codebook),
        engine=IncrementalEngine.name,
        codebook=codebook,
        bank=None,
        columns=none,
        class_totals=np.zeros(len(known.classes)),
        first_rows=np.zeros(len(known.classes), dtype=np.intp),
        n_features=data.n_features,
        feature_names=data.feature_names,
        labels=none,
    )


def _check_same_features(model: "Reduction", earlier: Fitted, data: Training) -> None:
    """A batch may reach only models that have not started, and which can't tell."""
    if earlier.bank is not None:
        check_feature_names(model, data.X)
    if data.n_features != earlier.n_features:
        raise ValueError(
            f"X has {data.n_features} features, but {type(model).__name__} is expecting "
            f"{earlier.n_features} features as input."
        )


def add_classes(model: "Reduction", earlier: Fitted, data: Training, y: Any) -> Fitted:
    _refuse_multilabel(earlier, "add_classes")
    given = set(read_labels(y).classes.tolist())
    missing = [label for label in earlier.codebook.classes.tolist() if label not in given]
    if missing:
        raise ValueError(
            f"add_classes takes the whole training set, old classes included, but y has no row of "
            f"{listing(missing)}. To drop a class, call remove_classes."
        )
    return fitting.fit(model, data, y, earlier)


def remove_classes(
    model: "Reduction", earlier: Fitted, labels: Any, data: Training | None, y: Any
) -> Fitted:
    _refuse_multilabel(earlier, "remove_classes")
    classes = earlier.codebook.classes
    labels = [labels] if np.isscalar(labels) else list(labels)
    removed = class_numbers(np.array(labels, dtype=object), classes, "The list to remove")
    remaining = np.delete(np.arange(len(classes)), removed)
    if np.count_nonzero(earlier.class_totals[remaining]) < 2:
        raise ValueError(f"Removing {listing(labels)} would leave fewer than two classes.")
    if data is None:
        return _drop_pairs(model, earlier, remaining)
    numbers = class_numbers(y, classes)
    data.check_rows(len(numbers), earlier.learner)
    rows = np.flatnonzero(np.isin(numbers, remaining))
    X = take_rows(data.X, rows)
    data = replace(
        data,
        X=take_columns(X, rows) if earlier.is_pairwise else X,
        weights=None if data.weights is None else data.weights[rows],
        groups=None if data.groups is None else take_rows(data.groups, rows),
        params={
            name: take_rows(value, rows) if is_per_row(value, len(numbers)) else value
            for name, value in data.params.items()
        },
        n_features=len(rows) if earlier.is_pairwise else data.n_features,
    )
    return fitting.fit(model, data, take_rows(y, rows), earlier)


def _drop_pairs(model: "Reduction", earlier: Fitted, remaining: Array) -> Fitted:
    splits = earlier.codebook.splits
    obstacles = {
        "its binary models were trained on the removed classes too": not splits.is_one_vs_one,
        "its calibration was fitted on the removed classes too": earlier.calibrator is not None,
        "balanced class weights depend on all the classes": isinstance(model.class_weight, str),
    }
    for reason, applies in obstacles.items():
        if applies:
            raise ValueError(
                f"This model can't lose a class without refitting: {reason}. "
                "Pass the training data: remove_classes(labels, X, y)."
            )
    assert splits.pairs is not None
    assert earlier.bank is not None
    classes = earlier.codebook.classes[remaining]
    if model.costs is not None:
        cost_matrix(model.costs, classes)
    kept = np.flatnonzero(np.isin(splits.pairs, remaining).all(axis=0))
    places = np.flatnonzero(np.isin(earlier.columns, kept))
    renumber = np.full(splits.n_classes + 1, -1)
    renumber[remaining] = np.arange(len(remaining))
    return replace(
        earlier,
        codebook=Codebook.from_splits(splits.take_columns(kept).take_classes(remaining), classes),
        bank=earlier.bank.take(places),
        columns=np.searchsorted(kept, earlier.columns[places]),
        class_totals=earlier.class_totals[remaining],
        first_rows=earlier.first_rows[remaining],
        labels=renumber[earlier.labels],
        fingerprints=None if earlier.fingerprints is None else earlier.fingerprints[remaining],
    )


def _refuse_multilabel(fitted: Fitted, method: str) -> None:
    if fitted.multilabel:
        raise ValueError(f"{method} is for one class per row, but this model is multilabel.")
