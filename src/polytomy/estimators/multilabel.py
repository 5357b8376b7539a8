"""The task with any number of labels in each row. To an engine, every row is a class of its own."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._checks import expect, expect_array, listing
from polytomy._types import Array
from polytomy.codebooks import Codebook, CodeMatrix
from polytomy.engines import Targets
from polytomy.estimators.forms import FORMS
from polytomy.estimators.learner import default_if_none
from polytomy.estimators.options import Options
from polytomy.estimators.tags import read_for_model, read_tagging
from polytomy.estimators.task import Supervision, Task
from polytomy.estimators.training import Training


@dataclass(frozen=True, eq=False)
class Multilabel(Task):
    constants: Array  # +1 or -1 for a label that every row has or lacks, else 0
    form: str  # of y, and so of the predictions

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
        return _row_by_row(self.indicator(y)[:, self.columns])

    def all_targets(self, y: Any) -> Targets:
        return _row_by_row(self.indicator(y))

    def constant_scores(self) -> Array:
        return self.constants

    def sides_have_meaning(self) -> bool:
        return True

    def validate(self) -> None:
        super().validate()
        expect_array(self.constants, "constant labels", self.codebook.shape[:1], "i")
        expect(len(self.constants) == self.codebook.shape[1], "constant labels")
        expect(isinstance(self.form, str) and self.form in FORMS, "output form")


def read(options: Options, data: Training, y: Any) -> Supervision:
    tagging = read_tagging(y)
    indicator, classes = tagging.indicator, tagging.classes
    if len(classes) < 2:
        found = listing(classes) or "none"
        raise ValueError(f"A multilabel y needs at least two different tags; it has {found}.")
    for name in ("probability", "costs", "class_weight"):
        if getattr(options, name) is not None and getattr(options, name) is not False:
            raise ValueError(f"{name} is for one class per row, but y is multilabel.")
    n_rows, n_labels = indicator.shape
    data.check_rows(n_rows, default_if_none(options.estimator))
    counted = np.ones(n_rows, dtype=bool) if data.weights is None else data.weights > 0
    if not counted.any():
        raise ValueError("Every sample weight is zero: there is nothing to fit.")
    holders = indicator.T @ counted.astype(np.float64)
    constants = (holders == counted.sum()).astype(np.int8) - (holders == 0)
    if constants.any():
        warnings.warn(_constant_labels(constants, classes), stacklevel=4)
    code = CodeMatrix.against_rest(sparse.eye_array(n_labels, format="csc"))
    codebook = Codebook.from_code_matrix(code, classes)
    task = Multilabel(codebook, np.flatnonzero(constants == 0), constants, tagging.form)
    # Any one class of the codebook is in every column, as every row is.
    targets = _row_by_row(indicator[:, task.columns])
    return Supervision(task, targets, data.weights, np.zeros(n_rows, np.int8))


def _row_by_row(indicator: sparse.csr_array) -> Targets:
    return Targets(np.arange(indicator.shape[0]), CodeMatrix.against_rest(indicator))


def _constant_labels(constants: Array, classes: Array) -> str:
    """In scikit-learn's words, which programs filter by: "not 3" is the absence of label 3."""
    names = [f"{'not ' if constants[k] < 0 else ''}{classes[k]}" for k in np.flatnonzero(constants)]
    shown = ", ".join(names[:10]) + ", ..." * (len(names) > 10)
    return f"Label {shown} is present in all training examples, and so in every prediction."
