"""The task with any number of labels in each row. To an engine, every row is a class of its own."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import is_multilabel

from polytomy._checks import expect, expect_array
from polytomy._types import Array
from polytomy.codebooks import Codebook, CodeMatrix
from polytomy.engines import Targets
from polytomy.estimators.learner import default_if_none
from polytomy.estimators.options import Options
from polytomy.estimators.task import Supervision, Task
from polytomy.estimators.training import Training


@dataclass(frozen=True, eq=False)
class Multilabel(Task):
    constants: Array  # +1 or -1 for a label that every row has or lacks, else 0
    sparse_output: bool

    def targets(self, y: Any, removed: Array | None = None) -> Targets:
        return _row_by_row(sparse.csc_array(y)[:, self.columns] > 0)

    def all_targets(self, y: Any) -> Targets:
        if not is_indicator(y) or np.shape(y)[1] != len(self.constants):
            raise ValueError(
                "This model is multilabel, so y must be an indicator matrix with "
                f"{len(self.constants)} columns; its shape is {np.shape(y)}."
            )
        return _row_by_row(_indicator(y))

    def constant_scores(self) -> Array:
        return self.constants

    def sides_have_meaning(self) -> bool:
        return True

    def validate(self) -> None:
        super().validate()
        expect_array(self.constants, "constant labels", self.codebook.shape[:1], "i")
        expect(len(self.constants) == self.codebook.shape[1], "constant labels")
        expect(isinstance(self.sparse_output, bool), "output form")


def is_indicator(y: Any) -> bool:
    return y is not None and len(getattr(y, "shape", ())) != 1 and is_multilabel(y)


def read(options: Options, data: Training, y: Any) -> Supervision:
    indicator = _indicator(y)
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
        warnings.warn(_constant_labels(constants), stacklevel=4)
    code = CodeMatrix.against_rest(sparse.eye_array(n_labels, format="csc"))
    codebook = Codebook.from_code_matrix(code, np.arange(n_labels))
    task = Multilabel(codebook, np.flatnonzero(constants == 0), constants, sparse.issparse(y))
    # Any one class of the codebook is in every column, as every row is.
    return Supervision(task, task.targets(indicator), data.weights, np.zeros(n_rows, np.int8))


def _indicator(y: Any) -> sparse.csc_array:
    indicator = sparse.csc_array(y if sparse.issparse(y) else np.asarray(y, dtype=np.float64))
    if not np.isin(indicator.data, (-1, 0, 1)).all():
        raise ValueError("A multilabel y must hold 1 where a row has a label, and else 0 or -1.")
    return indicator > 0


def _row_by_row(indicator: sparse.csc_array) -> Targets:
    return Targets(np.arange(indicator.shape[0]), CodeMatrix.against_rest(indicator))


def _constant_labels(constants: Array) -> str:
    """In scikit-learn's words, which programs filter by: "not 3" is the absence of label 3."""
    names = [f"{'not ' if constants[k] < 0 else ''}{k}" for k in np.flatnonzero(constants).tolist()]
    shown = ", ".join(names[:10]) + ", ..." * (len(names) > 10)
    return f"Label {shown} is present in all training examples, and so in every prediction."
