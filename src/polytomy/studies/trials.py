"""What the studies share: named designs, a train and test split, and a timed fit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

import numpy as np
from sklearn.base import clone

from polytomy._extras import require
from polytomy._rows import take_columns, take_rows
from polytomy._sklearn import tags_of
from polytomy._types import Array
from polytomy.codebooks import Codebook
from polytomy.estimators import CodebookClassifier
from polytomy.estimators.reduction import Reduction
from polytomy.studies.clock import timed

STEADY_SECONDS = 0.5  # a measurement this long isn't worth repeating


def import_pandas() -> Any:
    return require("pandas", extra="tables", purpose="A study")


def named_designs(codebooks: Any) -> dict[str, Any]:
    """Give each design the name that its row or curve will carry."""
    if isinstance(codebooks, Mapping):
        named = [(str(name), design) for name, design in codebooks.items()]
    else:
        designs = [codebooks] if _is_one_design(codebooks) else codebooks
        named = [(_name(design, place), design) for place, design in enumerate(designs, start=1)]
    if not named:
        raise ValueError("codebooks is empty: give at least one design.")
    if len(dict(named)) < len(named):
        raise ValueError("Two codebooks have the same name: give a dict of name to codebook.")
    return dict(named)


def _is_one_design(value: Any) -> bool:
    is_matrix = isinstance(value, Codebook) or getattr(value, "ndim", None) == 2
    return is_matrix or isinstance(value, str) or not isinstance(value, Iterable)


def _name(design: Any, place: int) -> str:
    if isinstance(design, str):
        return design
    return type(design).__name__ if hasattr(design, "fit") else f"codebook {place}"


def classifier_for(design: Any, estimator: Any, options: Mapping[str, Any]) -> Any:
    """An unfitted model. A design that is already a classifier keeps its own settings."""
    if hasattr(design, "fit"):
        return clone(design)
    return CodebookClassifier(estimator, codebook=design, **options)


def takes_kernel(model: Any) -> bool:
    return tags_of(model).input_tags.pairwise


@dataclass(frozen=True)
class Rows:
    """Labelled data. X and y keep the types that the caller gave them."""

    X: Any
    y: Any
    weight: Array | None = None
    groups: Array | None = None

    def split(self, train: Array, test: Array, is_kernel: bool) -> "Holdout":
        if is_kernel and np.shape(self.X) != (len(self.y),) * 2:
            raise ValueError(f"A precomputed kernel must be square, not {np.shape(self.X)}.")
        columns = train if is_kernel else None
        return Holdout(self._take(train, columns), self._take(test, columns), is_kernel)

    def _take(self, rows: Array, columns: Array | None) -> "Rows":
        parts = (self.X, self.y, self.weight, self.groups)
        X, *others = (None if part is None else take_rows(part, rows) for part in parts)
        return Rows(X if columns is None else take_columns(X, columns), *others)


@dataclass(frozen=True)
class Holdout:
    train: Rows
    test: Rows
    is_kernel: bool

    def preprocessed(self, preprocessor: Any, is_kernel: bool) -> "Holdout":
        """After a transformer that is fitted on the training rows only."""
        fitted = clone(preprocessor)
        train = replace(self.train, X=fitted.fit_transform(self.train.X, self.train.y))
        return Holdout(train, replace(self.test, X=fitted.transform(self.test.X)), is_kernel)

    def trial(self, unfitted: Any, repeats: int = 1) -> "Trial":
        """Fit a clone up to `repeats` times, for the median time, and predict the test rows."""
        fit_times: list[float] = []
        while len(fit_times) < repeats and sum(fit_times) < STEADY_SECONDS:
            model, seconds = timed(lambda: self._fit(clone(unfitted)))
            fit_times.append(seconds)
        predicted, predict_time = timed(lambda: model.predict(self.test.X))
        times = {"fit_time": median(fit_times), "predict_time": predict_time}
        return Trial(model, predicted, times)

    def _fit(self, model: Any) -> Any:
        groups = self.train.groups if isinstance(model, Reduction) else None
        extras = {"sample_weight": self.train.weight, "groups": groups}
        given = {name: value for name, value in extras.items() if value is not None}
        return model.fit(self.train.X, self.train.y, **given)


@dataclass(frozen=True)
class Trial:
    """A fitted model, its predictions for the test rows, and the seconds that each took."""

    model: Any
    predicted: Array
    times: dict[str, float]

    @property
    def learners(self) -> int:
        """A classifier that isn't one of our reductions counts as one."""
        return self.model.codebook_.shape[1] if isinstance(self.model, Reduction) else 1

    @property
    def engine(self) -> str:
        return getattr(self.model, "engine_", "none")
