"""A list of fitted learners."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from polytomy import _sklearn
from polytomy._checks import expect, expect_array
from polytomy._known import is_known, stock_name
from polytomy._rows import count_rows, private_copy, take_columns, take_rows
from polytomy._types import Array, Ask, ScoreKind
from polytomy.codebooks import CodeMatrix
from polytomy.engines.generic import trees
from polytomy.engines.interface import BinaryModels, ScoringCost
from polytomy.engines.linear_models import LinearModels

# Each call to a learner has a fixed cost, so blocks are as large as memory allows. Trees that we
# walk ourselves have next to none, and do better on rows that stay in the processor's cache.
_BLOCK_SCORES = 2**25
_TREE_BLOCK_ROWS = 8192
_LINEAR = "LinearSVC", "LogisticRegression", "Perceptron", "RidgeClassifier", "SGDClassifier"
# Those that give no probabilities, or logistic ones.
_PLAIN_LOSSES = {
    "epsilon_insensitive",
    "hinge",
    "huber",
    "log_loss",
    "perceptron",
    "squared_epsilon_insensitive",
    "squared_error",
    "squared_hinge",
}
_TINY = np.finfo(np.float64).tiny
_CERTAIN = 37.0  # the log-odds at which a probability rounds to 1


@dataclass(frozen=True, eq=False)
class GenericModels(BinaryModels):
    """One fitted learner per column, or None where `partial_fit` has had no rows for it yet."""

    learners: list[Any]
    regresses: bool
    rows: list[Array] | None = None  # for a precomputed kernel, each model's training rows
    linear: LinearModels | None = None  # linear models' coefficients, moved out of them and stacked
    logistic: bool = False  # whether the margins are known to be the log-odds

    @classmethod
    def of(cls, learners: list[Any], rows: list[Array] | None, regresses: bool) -> Self:
        if not all(map(is_stackable, learners)):
            return cls(learners, regresses, rows)
        shells = [copy.copy(model) for model in learners]
        for shell in shells:
            del shell.coef_
        return cls(shells, regresses, rows, _stack(learners), logistic=True)

    @classmethod
    def joined(cls, parts: Sequence["GenericModels"]) -> Self:
        first = parts[0]
        rows = None if first.rows is None else [rows for part in parts for rows in part.rows or ()]
        stacks = [part.linear for part in parts if part.linear]
        if len(stacks) < len(parts):
            learners = [part.learner(column) for part in parts for column in range(part.n_columns)]
            return cls(learners, first.regresses, rows)
        shells = [shell for part in parts for shell in part.learners]
        return cls(shells, first.regresses, rows, LinearModels.joined(stacks), logistic=True)

    @property
    def n_columns(self) -> int:
        return len(self.learners)

    @cached_property
    def kind(self) -> ScoreKind:
        model = next((model for model in self.learners if model is not None), None)
        if self.regresses or hasattr(model, "decision_function"):
            return "margin"
        return "probability" if hasattr(model, "predict_proba") else "label"

    @property
    def is_stacked(self) -> bool:
        return self.linear is not None

    def block_rows(self) -> int:
        if self.linear:
            return self.linear.block_rows()
        rows = max(_BLOCK_SCORES // max(self.n_columns, 1), 1)
        return min(rows, _TREE_BLOCK_ROWS) if self._are_trees else rows

    @cached_property
    def _are_trees(self) -> bool:
        return bool(self.learners) and all(map(trees.is_plain, self.learners))

    @cached_property
    def scoring_cost(self) -> ScoringCost | None:
        if not self._are_trees:  # it checks its input at each call, and is of middling speed
            return None if self.linear else ScoringCost(1e-4, 6e-7)
        n_trees = len(trees.trees_of(self.learners[0]))
        return ScoringCost(4e-6 + 5e-6 * n_trees, 3e-8 * n_trees)

    def scorer(self, X: Any) -> Ask:
        if self.linear:
            return self.linear.scorer(X)
        X = self.prepare(X)
        by_row = X.tocsr() if sparse.issparse(X) else X

        def score(column: int, rows: Array) -> Array:
            chosen = take_rows(by_row, rows)
            return self.column_scores(
                column, chosen.asformat(X.format) if sparse.issparse(X) else chosen
            )

        return lambda requests: [score(*request) for request in requests]

    def clear_winners(
        self, X: Any, code: CodeMatrix, method: str, n_jobs: int | None
    ) -> Array | None:
        return self.linear.clear_winners(X, code, method, n_jobs) if self.linear else None

    def score_errors(self, X: Any) -> Array:
        assert self.linear is not None
        return self.linear.score_errors(X)

    def prepare(self, X: Any) -> Any:
        """X as the methods that score a single column take it."""
        return _sklearn.tree_input(self.learners[0], X) if self._are_trees else X

    def scores(self, X: Any) -> Array:
        if self.linear:
            return self.linear.scores(X)
        return self._each_column(self.column_scores, X)

    def log_odds(self, X: Any) -> Array:
        return self.scores(X) if self.logistic else self._each_column(self.column_log_odds, X)

    def _each_column(self, score: Callable[[int, Any], Array], X: Any) -> Array:
        X = self.prepare(X)
        scores = np.zeros((self.n_columns, count_rows(X)))
        for column, model in enumerate(self.learners):
            if model is not None:
                scores[column] = score(column, X)
        return scores.T

    def column_scores(self, column: int, X: Any) -> Array:
        if self.regresses:
            return self.ask(column, "predict", X).ravel()
        if self.kind == "margin":
            margins = self.ask(column, "decision_function", X)
            return margins[:, 1] - margins[:, 0] if margins.shape[1:] == (2,) else margins.ravel()
        if self.kind == "probability":
            # 2p - 1, in the form that only changes sign when the two sides swap.
            against, favour = self._probabilities(column, X).T
            return favour - against
        return 2 * self.ask(column, "predict", X).ravel() - 1

    def column_log_odds(self, column: int, X: Any) -> Array:
        probabilities = self._probabilities(column, X)
        against, favour = np.maximum(probabilities, _TINY).T
        log_odds = np.log(favour / against)
        if self.kind != "margin":
            return log_odds
        # Where the margin is the log-odds it is the sharper of the two. Elsewhere a trace of it
        # orders the rows and columns whose probabilities are equal. A probability of 0 or 1 only
        # says that the log-odds are past rounding, and agrees with any large margin by accident.
        margins, sides = self.column_scores(column, X), np.sign(log_odds)
        is_certain = np.minimum(against, favour) <= _TINY
        log_odds = np.where(is_certain, sides * np.maximum(sides * margins, _CERTAIN), log_odds)
        is_link = _agree(margins, probabilities[:, 1]) & ~is_certain
        return np.where(is_link, margins, log_odds + 1e-10 * np.arcsinh(margins))

    def _probabilities(self, column: int, X: Any) -> Array:
        if self._are_trees:
            return trees.predict_proba(self.learners[column], X)
        probabilities = self.ask(column, "predict_proba", X)
        if probabilities.shape[1:] != (2,):
            raise ValueError(
                f"{type(self.learners[column]).__name__} gave probabilities of shape "
                f"{probabilities.shape} for a problem of two classes. Leave out its multiclass "
                "settings, such as an objective or a number of classes."
            )
        return probabilities

    def ask(self, column: int, method: str, X: Any) -> Array:
        """Call one model, without letting it change X."""
        call = getattr(self.learners[column], method)
        if self.rows is not None:
            return np.asarray(call(take_columns(X, self.rows[column])), dtype=np.float64)
        if isinstance(X, np.ndarray):
            view = X.view()
            view.flags.writeable = False
            try:
                return np.asarray(call(view), dtype=np.float64)
            except Exception:  # it may need to write; any other error comes again below
                pass
        return np.asarray(call(private_copy(X)), dtype=np.float64)

    def take(self, columns: Array) -> Self:
        return replace(
            self,
            learners=[self.learners[column] for column in columns],
            rows=None if self.rows is None else [self.rows[column] for column in columns],
            linear=self.linear.take(columns) if self.linear else None,
        )

    def renumbered(self, rows: Array) -> Self:
        return self if self.rows is None else replace(self, rows=[rows[old] for old in self.rows])

    def learner(self, column: int) -> Any:
        """A column's learner, with its coefficients."""
        if not self.linear:
            return self.learners[column]
        model = copy.copy(self.learners[column])
        model.coef_ = self.linear.column_coef(column, model)
        return model

    def estimator(self, column: int, learner: Any, rows: Array, signs: Array) -> Any:
        return self.learner(column)

    def as_linear(self) -> LinearModels | None:
        if self.linear is None and all(is_linear(model) for model in self.learners):
            return _stack(self.learners)  # they score for themselves, but have coefficients to show
        return self.linear

    def check_shape(self, n_rows: int, n_features: int | None) -> None:
        if self.linear:
            self.linear.check_shape(n_rows, n_features)
        for rows in self.rows or ():
            expect(np.all((rows >= 0) & (rows < n_rows)), "training rows")

    def validate(self) -> None:
        expect(isinstance(self.learners, list), "learners")
        expect(all(model is None or hasattr(model, "fit") for model in self.learners), "learners")
        stock = (model for model in self.learners if stock_name(type(model)) in _LINEAR)
        expect(self.linear or all(hasattr(model, "coef_") for model in stock), "coefficients")
        expect(isinstance(self.regresses, bool) and isinstance(self.logistic, bool), "learners")
        expect(self.rows is None or len(self.rows) == self.n_columns, "training rows")
        for rows in self.rows or ():
            expect_array(rows, "training rows", (None,), "i")
        if self.linear is not None:
            expect(isinstance(self.linear, LinearModels), "coefficients")
            expect(self.linear.n_columns == self.n_columns, "coefficients")


def is_linear(model: Any) -> bool:
    return stock_name(_sklearn.stock_class(type(model))) in _LINEAR


def is_stackable(model: Any) -> bool:
    """Whether a model is one product, with a logistic link if it has probabilities."""
    return (
        is_known(model, _LINEAR)
        and getattr(model, "loss", "log_loss") in _PLAIN_LOSSES
        and getattr(model, "multi_class", "ovr") in ("auto", "crammer_singer", "deprecated", "ovr")
    )


def _stack(learners: list[Any]) -> LinearModels:
    coef = np.vstack([model.coef_ for model in learners])
    return LinearModels.of(coef, np.hstack([model.intercept_ for model in learners]))


def _agree(margins: Array, probabilities: Array) -> Array:
    return np.isclose(expit(margins), probabilities, rtol=1e-6, atol=0)


def has_logistic_link(models: GenericModels, sample: Any) -> bool:
    """Whether the first model's probabilities are the sigmoid of its margins on some rows.

    If so, one call to each model gives both.
    """
    if (
        models.regresses
        or models.kind != "margin"
        or not hasattr(models.learners[0], "predict_proba")
    ):
        return False
    margins = models.column_scores(0, sample)
    telling = (np.abs(margins) > 1e-3) & (margins < 10) & (margins > -100)
    return bool(
        telling.any() and _agree(margins, models.ask(0, "predict_proba", sample)[:, 1]).all()
    )
