"""The task with one class in each row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polytomy._checks import expect, expect_array, listing
from polytomy._types import Array
from polytomy.codebooks import CodeMatrix
from polytomy.engines import Targets
from polytomy.estimators.labels import Labels, apply_class_weight, class_numbers, read_labels
from polytomy.estimators.options import Options
from polytomy.estimators.task import Supervision, Task
from polytomy.estimators.training import Training


@dataclass(frozen=True, eq=False)
class Multiclass(Task):
    totals: Array  # each class's training weight; one with none is never predicted
    first_rows: Array  # where each class first appeared, which settles the last ties

    @cached_property
    def present(self) -> Array:
        """The classes that had training rows of some weight."""
        return np.flatnonzero(self.totals > 0)

    @cached_property
    def code(self) -> CodeMatrix:
        """The present classes in the fitted columns."""
        return restrict(self.codebook.splits, self.present, self.columns)

    @cached_property
    def precedence(self) -> Array:
        """The present classes in the order in which they win exact ties: never by their names."""
        return np.lexsort((self.first_rows[self.present], -self.totals[self.present]))

    def among_present(self, classes: Array) -> Targets:
        """The targets of rows with these class numbers, of which -1 is in no column."""
        places = np.full(len(self.totals) + 1, -1)
        places[self.present] = np.arange(len(self.present))
        return Targets(places[classes], self.code)

    def targets(self, y: Any, removed: Array | None = None) -> Targets:
        classes = self.codebook.classes
        known = classes if removed is None else np.union1d(classes, removed)
        numbers = np.full(len(known), -1)
        numbers[np.searchsorted(known, classes)] = np.arange(len(classes))
        return self.among_present(numbers[class_numbers(y, known, "A validation set")])

    def all_targets(self, y: Any) -> Targets:
        return Targets(class_numbers(y, self.codebook.classes), self.codebook.splits)

    def constant_scores(self) -> Array:
        return np.zeros(self.codebook.shape[1], dtype=np.int8)

    def sides_have_meaning(self) -> bool:
        singles = self.codebook.splits.singles
        is_one_positive = singles is not None and bool(np.all(singles[1] > 0))
        return is_one_positive or self.codebook.classes.tolist() == [0, 1]

    def validate(self) -> None:
        super().validate()
        expect_array(self.totals, "class totals", self.codebook.shape[:1], "f")
        expect_array(self.first_rows, "class order", self.totals.shape, "i")
        usable = two_sided_columns(self.codebook.splits, self.totals)
        expect(len(self.present) and np.isin(self.columns, usable).all(), "columns")
        expect(self.code.n_columns == len(self.columns), "columns")
        expect(len(self.columns) or len(self.present) == 1, "columns")


def read(options: Options, data: Training, y: Any) -> Supervision:
    labels = read_labels(y)
    data.check_rows(len(labels.numbers), options.estimator)
    weights = apply_class_weight(options.class_weight, labels, data.weights)
    totals = np.bincount(labels.numbers, weights).astype(np.float64)
    n_present = np.count_nonzero(totals)
    _check_classes(labels.classes, int(n_present))
    codebook = options.make_codebook(labels, data.X)
    # Two classes make the same problem in every column.
    columns = two_sided_columns(codebook.splits, totals)[: 1 if n_present == 2 else None]
    task = Multiclass(codebook, columns, totals, first_rows(labels, weights))
    return Supervision(task, task.among_present(labels.numbers), weights, labels.numbers)


def first_rows(labels: Labels, weights: Array | None) -> Array:
    """The first row of each class that has any weight; the number of rows if there is none."""
    n_rows = len(labels.numbers)
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    first = np.full(len(labels.classes), n_rows)
    np.minimum.at(first, labels.numbers[rows], rows)
    return first


def two_sided_columns(code: CodeMatrix, class_totals: Array) -> Array:
    if class_totals.all():
        return np.arange(code.n_columns)
    plus, minus = code.side_totals(class_totals > 0)
    return np.flatnonzero((plus > 0) & (minus > 0))


def restrict(code: CodeMatrix, classes: Array, columns: Array) -> CodeMatrix:
    if len(classes) == code.n_classes:
        return code
    return code.take_columns(columns).take_classes(classes)


def _check_classes(classes: Array, n_present: int) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {listing(classes)}. Nothing can be learnt when only one class "
            "is present."
        )
    if n_present < 2:
        raise ValueError(
            f"The weights are zero for all classes{' but one' if n_present else ''}; "
            "at least two classes need a positive sample_weight and class_weight."
        )
