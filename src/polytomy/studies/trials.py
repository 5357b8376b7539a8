"""What the studies share: named designs, a train and test split, and a timed fit."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from polytomy._extras import require
from polytomy._rows import take_columns, take_rows
from polytomy._sklearn import tags_of
from polytomy._types import Array
from polytomy.codebooks import Codebook
from polytomy.estimators import CodebookClassifier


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


def count_learners(model: Any) -> int:
    return len(model.estimators_) if hasattr(model, "codebook_") else 1


def engine_of(model: Any) -> str:
    return getattr(model, "engine_", "none")


def timed(function: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[Any, float]:
    """A call's result and its wall-clock seconds."""
    start = perf_counter()
    result = function(*args, **kwargs)
    return result, perf_counter() - start


@dataclass(frozen=True)
class Holdout:
    """Training and test rows. X and y keep the types that the caller gave them."""

    X_train: Any
    y_train: Any
    X_test: Any
    y_test: Any
    is_kernel: bool = False
    weight_train: Array | None = None
    weight_test: Array | None = None

    @classmethod
    def cut(
        cls, X: Any, y: Any, train: Array, test: Array, is_kernel: bool, weight: Array | None = None
    ) -> Self:
        X_train, X_test = take_rows(X, train), take_rows(X, test)
        if is_kernel:
            X_train, X_test = (take_columns(rows, train) for rows in (X_train, X_test))
        weights = (None, None) if weight is None else (weight[train], weight[test])
        y_train, y_test = take_rows(y, train), take_rows(y, test)
        return cls(X_train, y_train, X_test, y_test, is_kernel, *weights)

    def preprocessed(self, preprocessor: Any, is_kernel: bool) -> Self:
        """The fold after a transformer that sees the training rows only."""
        fitted = clone(preprocessor)
        X_train = fitted.fit_transform(self.X_train, self.y_train)
        X_test = fitted.transform(self.X_test)
        return replace(self, X_train=X_train, X_test=X_test, is_kernel=is_kernel)

    def miniature(self, n_classes: int = 4, rows_per_class: int = 50) -> "Holdout":
        """A few training rows of the largest classes, in the form that the real fit will see."""
        codes = import_pandas().factorize(np.asarray(self.y_train))[0]
        largest = np.argsort(-np.bincount(codes))[:n_classes]
        rows = np.concatenate([np.flatnonzero(codes == code)[:rows_per_class] for code in largest])
        return Holdout.cut(
            self.X_train, self.y_train, rows, rows, self.is_kernel, self.weight_train
        )

    def fit(self, model: Any) -> float:
        """Fit the model, and return the seconds that it took."""
        weights = {} if self.weight_train is None else {"sample_weight": self.weight_train}
        return timed(model.fit, self.X_train, self.y_train, **weights)[1]


def warm_up(model: Any, fold: Holdout) -> None:
    """Pay for imports, compilation and worker processes before the clock starts."""
    # What a learner dislikes about these few rows says nothing about the real fit.
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):
        fold.fit(model)
        model.predict(fold.X_test)
