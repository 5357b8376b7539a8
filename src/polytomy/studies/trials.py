"""What the studies share: named designs, a train and test split, and a timed fit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np
from sklearn.base import clone

from polytomy._extras import require
from polytomy._rows import count_rows, take_columns, take_rows
from polytomy._types import Array
from polytomy.codebooks import Codebook
from polytomy.estimators import CodebookClassifier, LabelTreeClassifier
from polytomy.estimators.reduction import Reduction
from polytomy.studies.clock import timed

LABEL_TREE = "label_tree"
STEADY_SECONDS = 0.5  # a measurement this long isn't worth repeating


def import_pandas() -> Any:
    return require("pandas", extra="tables", purpose="A study")


def named_designs(codebooks: Any) -> dict[str, Any]:
    """Give each design the name that its row or curve will carry."""
    if isinstance(codebooks, Mapping):
        named = [(str(name), design) for name, design in codebooks.items()]
    else:
        is_matrix = isinstance(codebooks, Codebook) or getattr(codebooks, "ndim", None) == 2
        is_one = is_matrix or isinstance(codebooks, str) or not isinstance(codebooks, Iterable)
        designs = [codebooks] if is_one else codebooks
        named = [(_name(design, place), design) for place, design in enumerate(designs, start=1)]
    if not named:
        raise ValueError("codebooks is empty: give at least one design.")
    if len(dict(named)) < len(named):
        raise ValueError("Two codebooks have the same name: give a dict of name to codebook.")
    return dict(named)


def _name(design: Any, place: int) -> str:
    if isinstance(design, str):
        return design
    return type(design).__name__ if hasattr(design, "fit") else f"codebook {place}"


def classifier_for(design: Any, estimator: Any, options: Mapping[str, Any]) -> Any:
    """An unfitted model. A design that is already a classifier keeps its own settings."""
    if hasattr(design, "fit"):
        return clone(design)
    if isinstance(design, str) and design == LABEL_TREE:
        return LabelTreeClassifier(estimator, **options)
    return CodebookClassifier(estimator, codebook=design, **options)


@dataclass(frozen=True)
class Rows:
    """Labelled data. X and y keep the types that the caller gave them."""

    X: Any
    y: Any
    weight: Array | None = None
    groups: Array | None = None

    def fit_params(self, model: Any) -> dict[str, Array]:
        """Another library's model gets no groups."""
        groups = self.groups if isinstance(model, Reduction) else None
        params = {"sample_weight": self.weight, "groups": groups}
        return {name: value for name, value in params.items() if value is not None}

    def split(self, train: Array, test: Array, is_kernel: bool) -> tuple["Rows", "Rows"]:
        if is_kernel and np.shape(self.X) != (count_rows(self.y),) * 2:
            raise ValueError(f"A precomputed kernel must be square, not {np.shape(self.X)}.")
        columns = train if is_kernel else None
        return self._take(train, columns), self._take(test, columns)

    def _take(self, rows: Array, columns: Array | None) -> "Rows":
        parts = (self.X, self.y, self.weight, self.groups)
        X, *others = (None if part is None else take_rows(part, rows) for part in parts)
        return Rows(X if columns is None else take_columns(X, columns), *others)


def run_trial(
    unfitted: Any, train: Rows, test: Rows, repeats: int = 1
) -> tuple[Any, Array, dict[str, Any]]:
    """Fit a clone up to `repeats` times, for the median time, and predict the test rows.

    Returns the model, its predictions and its figures. Another library's model is one learner.
    """
    given = train.fit_params(unfitted)
    fit_times: list[float] = []
    while len(fit_times) < repeats and sum(fit_times) < STEADY_SECONDS:
        model, seconds = timed(lambda: clone(unfitted).fit(train.X, train.y, **given))
        fit_times.append(seconds)
    predicted, predict_time = timed(lambda: model.predict(test.X))
    figures = {
        "learners": model.codebook_.shape[1] if isinstance(model, Reduction) else 1,
        "engine": getattr(model, "engine_", "none"),
        "fit_time": median(fit_times),
        "predict_time": predict_time,
    }
    return model, predicted, figures
