"""The arguments of one call to `fit`, apart from y."""

from dataclasses import dataclass, replace
from typing import Any, Self

from polytomy import _sklearn
from polytomy._rows import as_numbers, count_rows, finite, indexable, take_columns, take_rows
from polytomy._types import Array
from polytomy.engines.generic.arguments import take_argument_rows
from polytomy.estimators.labels import read_weights


@dataclass(frozen=True)
class Training:
    X: Any
    weights: Array | None
    groups: Any
    params: dict[str, Any]  # for the learner's `fit`
    n_features: int | None
    feature_names: Array | None

    @classmethod
    def read(cls, X: Any, weights: Any, groups: Any, params: dict[str, Any]) -> Self:
        X = indexable(X)
        weights = read_weights(weights, count_rows(X))
        return cls(X, weights, groups, params, *_sklearn.describe_features(X))

    @property
    def row_arguments(self) -> list[str]:
        given = {"sample_weight": self.weights, "groups": self.groups}
        return [name for name, value in given.items() if value is not None]

    def check_rows(self, n_labels: int, learner: Any) -> None:
        n_rows = count_rows(self.X)
        if n_rows != n_labels:
            raise ValueError(
                f"Found inconsistent numbers of samples: X has {n_rows} rows and y has {n_labels}."
            )
        if n_rows == 0:
            raise ValueError("Found array with 0 sample(s): there is nothing to fit.")
        if _sklearn.is_pairwise(learner) and self.n_features != n_rows:
            finite(as_numbers(self.X, learner), learner)
            raise ValueError(
                f"A precomputed kernel must be a square matrix; X is {n_rows} x {self.n_features}."
            )

    def take(self, rows: Array, is_pairwise: bool) -> Self:
        X = take_rows(self.X, rows)
        return replace(
            self,
            X=take_columns(X, rows) if is_pairwise else X,
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else take_rows(self.groups, rows),
            params=take_argument_rows(self.params, rows, count_rows(self.X)),
            n_features=len(rows) if is_pairwise else self.n_features,
        )
