"""The task with any number of labels in each row. To an engine, every row is a class of its own."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import LabelBinarizer, MultiLabelBinarizer

from polytomy._checks import expect, expect_array, listing
from polytomy._types import Array
from polytomy.codebooks import Codebook, CodeMatrix
from polytomy.engines import Targets
from polytomy.estimators.forms import FORMS, is_tags
from polytomy.estimators.labels import check_is_balanced, listed_factors
from polytomy.estimators.options import Options
from polytomy.estimators.tags import Tagging, read_for_model, read_tagging
from polytomy.estimators.task import Supervision, Task
from polytomy.estimators.training import Training


@dataclass(frozen=True, eq=False)
class Multilabel(Task):
    constants: Array  # +1 or -1 for a label that every row has or lacks, else 0
    form: str  # of y, and so of the predictions

    @classmethod
    def of(cls, classes: Array, constants: Array, form: str) -> Self:
        if len(classes) < 2:
            found = listing(classes) or "none"
            raise ValueError(f"A multilabel y needs at least two different tags; it has {found}.")
        code = CodeMatrix.against_rest(sparse.eye_array(len(classes), format="csc"))
        # Two labels are not each other's opposites, as two classes would be.
        names = tuple(f"{label!s} vs rest" for label in classes) if len(classes) == 2 else None
        codebook = Codebook.from_code_matrix(code, classes, names)
        return cls(codebook, np.flatnonzero(constants == 0), constants, form)

    def indicator(self, y: Any) -> sparse.csr_array:
        """y in any form as rows x classes, without the tags that the model doesn't know."""
        classes = self.codebook.classes
        return read_for_model(y, classes, self.form).among(classes)

    def exact_matches(self, y: Any, predicted: sparse.csr_array) -> Array:
        """Whether each row of an indicator has exactly the labels that y gives it."""
        truth = read_for_model(y, self.codebook.classes, self.form)
        known = truth.among(self.codebook.classes)
        if known.shape != predicted.shape:
            raise ValueError(f"X has {predicted.shape[0]} rows and y has {known.shape[0]}.")
        has_unknown = np.diff(known.indptr) < np.diff(truth.indicator.indptr)
        return ((known != predicted).sum(axis=1) == 0) & ~has_unknown

    def targets(self, y: Any, removed: Array | None = None) -> Targets:
        return self.targets_of(self.indicator(y))

    def all_targets(self, y: Any) -> Targets:
        return _row_by_row(self.indicator(y))

    def targets_of(self, indicator: sparse.csr_array) -> Targets:
        return _row_by_row(indicator[:, self.columns])

    def constant_scores(self) -> Array:
        return self.constants

    def sides_have_meaning(self) -> bool:
        return True

    def validate(self) -> None:
        super().validate()
        expect_array(self.constants, "constant labels", self.codebook.shape[:1], "i")
        expect(len(self.constants) == self.codebook.shape[1], "constant labels")
        expect(np.array_equal(self.columns, np.flatnonzero(self.constants == 0)), "constant labels")
        expect(isinstance(self.form, str) and self.form in FORMS, "output form")


def binarizer(task: Task) -> LabelBinarizer | MultiLabelBinarizer:
    """scikit-learn's transformer from the task's y to an indicator matrix."""
    classes = task.codebook.classes
    if not isinstance(task, Multilabel):
        return LabelBinarizer(sparse_output=True).fit(classes.repeat(3))
    if is_tags(task.form):
        return MultiLabelBinarizer(classes=classes, sparse_output=True).fit([])
    return LabelBinarizer(sparse_output=True).fit(np.zeros((1, len(classes)), dtype=int))


def read(options: Options, data: Training, y: Any) -> Supervision:
    tagging = read_tagging(y)
    constants = constant_labels(options, data, tagging)
    task = Multilabel.of(tagging.classes, constants, tagging.form)
    if constants.any():
        warnings.warn(_constant_labels(constants, tagging.classes), stacklevel=4)
    return supervise(task, tagging.indicator, data.weights)


def supervise(task: Multilabel, indicator: sparse.csr_array, weights: Array | None) -> Supervision:
    # Any one class of the codebook is in every column, as every row is.
    return Supervision(
        task, task.targets_of(indicator), weights, np.zeros(indicator.shape[0], np.int8)
    )


def constant_labels(options: Options, data: Training, tagging: Tagging) -> Array:
    """+1 for a label that all the rows with any weight have, and -1 for one that none has."""
    check_no_costs(options.costs)
    n_rows = tagging.indicator.shape[0]
    data.check_rows(n_rows, options.estimator)
    counted = np.ones(n_rows) if data.weights is None else 1.0 * (data.weights > 0)
    if not counted.any():
        raise ValueError("Every sample weight is zero: there is nothing to fit.")
    holders = counted @ tagging.indicator
    if isinstance(options.class_weight, dict):
        holders *= listed_factors(options.class_weight, tagging.classes) > 0
    return (holders == counted.sum()).astype(np.int8) - (holders == 0)


def check_no_costs(costs: Any) -> None:
    if costs is not None:
        raise ValueError("costs is for one class per row, but y is multilabel. See threshold.")


def shares(supervision: Supervision) -> Array:
    """How much of the weight has each fitted label."""
    _, targets, weights, _ = supervision
    plus, minus = targets.side_totals(np.ones(len(targets.labels)) if weights is None else weights)
    return (plus / (plus + minus)).clip(1e-12, 1 - 1e-12)


def side_weights(class_weight: Any, supervision: Supervision) -> Array | None:
    """Fitted labels x 2: factors for the rows that lack each label, and for those that have it."""
    task = supervision.task
    if class_weight is None or not isinstance(task, Multilabel):
        return None
    if isinstance(class_weight, dict):
        factors = listed_factors(class_weight, task.codebook.classes)[task.columns]
        return np.column_stack([np.ones(len(factors)), factors])
    check_is_balanced(class_weight)
    share = shares(supervision)
    return 0.5 / np.column_stack([1 - share, share])


def _row_by_row(indicator: sparse.csr_array) -> Targets:
    return Targets(np.arange(indicator.shape[0]), CodeMatrix.against_rest(indicator))


def _constant_labels(constants: Array, classes: Array) -> str:
    """In scikit-learn's words, which programs filter by: "not 3" is the absence of label 3."""
    names = [f"{'not ' if constants[k] < 0 else ''}{classes[k]}" for k in np.flatnonzero(constants)]
    shown = ", ".join(names[:10]) + ", ..." * (len(names) > 10)
    return f"Label {shown} is present in all training examples, and so in every prediction."
