"""Binary models behind one set of fitted steps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from sklearn.base import clone
from sklearn.utils.validation import validate_data

from polytomy._checks import expect, expect_array
from polytomy._rows import as_numbers, finite, private_copy
from polytomy._types import Array, Ask, ScoreKind
from polytomy.engines.interface import BinaryModels
from polytomy.engines.pipeline import allowlist
from polytomy.engines.pipeline.split import joined


@dataclass(frozen=True, eq=False)
class PipelineModels(BinaryModels):
    """`learner`, `n_features` and `feature_names` are those of `models`, after the steps."""

    has_steps = True

    steps: list[Any]
    models: BinaryModels
    learner: Any
    n_features: int | None
    feature_names: Array | None

    @property
    def n_columns(self) -> int:
        return self.models.n_columns

    @property
    def kind(self) -> ScoreKind:
        return self.models.kind

    @property
    def is_stacked(self) -> bool:
        return False

    def block_rows(self) -> int:
        return self.models.block_rows()

    def transform(self, X: Any) -> Any:
        """X as `models` take it, apart from a check for NaN."""
        if self._overwrites_input:
            X = private_copy(X)
        for step in self.steps:
            X = X if allowlist.is_placeholder(step) else step.transform(X)
        if not self.models.is_stacked:
            return X
        numbers = as_numbers(X, self.learner)
        validate_data(self._judge, X, reset=False, skip_check_array=True)
        return numbers

    @cached_property
    def _overwrites_input(self) -> bool:
        return any(map(allowlist.overwrites_input, self.steps))

    @cached_property
    def _judge(self) -> Any:
        """A learner that refuses other features in the words of a fitted one."""
        judge = clone(self.learner)
        judge.n_features_in_ = self.n_features
        if self.feature_names is not None:
            judge.feature_names_in_ = self.feature_names
        return judge

    def checked_transform(self, X: Any) -> Any:
        X = self.transform(X)
        return finite(X, self.learner) if self.models.is_stacked else X

    def scores(self, X: Any) -> Array:
        return self.models.scores(self.checked_transform(X))

    def rough_scores(self, X: Any) -> Array:
        return self.models.rough_scores(self.checked_transform(X))

    def log_odds(self, X: Any) -> Array:
        return self.models.log_odds(self.checked_transform(X))

    def scorer(self, X: Any) -> Ask:
        return self.models.scorer(self.checked_transform(X))

    def take(self, columns: Array) -> Self:
        return replace(self, models=self.models.take(columns))

    def estimator(self, column: int, learner: Any, rows: Array, signs: Array) -> Any:
        rest = self.models.estimator(column, self.learner, rows, signs)
        if self.models.is_stacked and self.feature_names is not None:
            rest.feature_names_in_ = self.feature_names
        return joined(learner, self.steps, rest)

    def check_shape(self, n_rows: int, n_features: int | None) -> None:
        self.models.check_shape(n_rows, self.n_features)

    def validate(self) -> None:
        expect(isinstance(self.steps, list), "pipeline steps")
        for step in self.steps:
            expect(allowlist.is_placeholder(step) or hasattr(step, "transform"), "pipeline steps")
        expect(isinstance(self.models, BinaryModels), "binary models")
        expect(hasattr(self.learner, "fit"), "learner")
        expect(isinstance(self.n_features, int | None), "number of features")
        if self.feature_names is not None:
            expect_array(self.feature_names, "feature names", (self.n_features,), "OU")
