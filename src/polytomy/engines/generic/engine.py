"""Fits a clone of the learner on each column's rows."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from polytomy._rows import count_rows, private_copy, take_columns, take_rows
from polytomy._sklearn import tags_of
from polytomy._threads import ThreadPool, spans
from polytomy._types import Array
from polytomy.engines.column_warnings import attributed_to
from polytomy.engines.generic import arguments
from polytomy.engines.generic.models import GenericModels, has_logistic_link
from polytomy.engines.generic.resampling import fit_resampling, resamples
from polytomy.engines.interface import ColumnWarning, Engine, FittedBlock
from polytomy.engines.linear_models import LinearModels
from polytomy.engines.problems import Problems

_MOST_MODELS = 3_000_000


class GenericEngine(Engine):
    name = "generic"
    is_shared = False
    method = "fit"

    def __init__(self, problems: Problems) -> None:
        super().__init__(problems)
        problems.check_size(problems.targets.code.n_columns, _MOST_MODELS, "fitted learners")
        tags = tags_of(problems.learner)
        self.pairwise = tags.input_tags.pairwise
        self.regresses = tags.estimator_type == "regressor"
        self.weight_names = []
        is_weighted = problems.weights is not None or problems.side_weights is not None
        self.carries_weights = is_weighted and resamples(problems.learner)
        if is_weighted and not self.carries_weights:
            self.weight_names = arguments.weight_arguments(problems.learner, self.method)
        # Other sparse formats would be converted again for every column.
        self.by_row = problems.X.tocsr() if sparse.issparse(problems.X) else problems.X

    def blocks(self, columns: Array) -> list[Array]:
        return [columns[span] for span in spans(len(columns), min(len(columns) // 64, 256))]

    def solve(self, columns: Array, threads: ThreadPool) -> Iterator[FittedBlock]:
        problems = self.problems
        for variant, subset in enumerate(problems.subsets):
            column_warnings: list[ColumnWarning] = []
            learners, used_rows = [], []
            for column in columns:
                rows, signs = problems.targets.rows(column)
                rows, signs = rows[subset[rows]], signs[subset[rows]]
                with attributed_to(problems, column, column_warnings):
                    learners.append(self.fit_column(variant, column, rows, signs))
                used_rows.append(rows)
            models = GenericModels.of(
                learners, used_rows if self.pairwise else None, self.regresses
            )
            if models.linear and problems.pruning:
                models = replace(models, linear=models.linear.pruned(problems.pruning))
            yield FittedBlock(variant, columns, models, column_warnings)

    def fit_column(self, variant: int, column: int, rows: Array, signs: Array) -> Any:
        model = clone(self.problems.learners[variant], safe=False)
        X, y, params = self.training_set(column, rows, signs)
        if self.carries_weights:
            fit_resampling(model, X, y, self._weights(column, rows, signs), params)
        else:
            model.fit(X, y, **params)
        return model

    def training_set(self, column: int, rows: Array, signs: Array) -> tuple[Any, Array, Any]:
        """The learner's arguments, all copies, so that it may overwrite them."""
        problems = self.problems
        n_rows = count_rows(problems.X)
        X = private_copy(problems.X) if len(rows) == n_rows else take_rows(self.by_row, rows)
        if self.pairwise:
            X = take_columns(X, rows)
        if sparse.issparse(X):
            X = X.asformat(problems.X.format)
        params = arguments.cut_arguments(problems.fit_params, column, rows, n_rows, self.recode)
        if problems.weights is not None:
            params |= dict.fromkeys(self.weight_names, problems.weights[rows])
        if problems.side_weights is not None:  # for the last step, as a class_weight would be
            params |= dict.fromkeys(self.weight_names[-1:], self._weights(column, rows, signs))
        return X, self.recode(signs), params

    def recode(self, signs: Array) -> Array:
        """The learner's y: the signs for a regressor, and 0 and 1 for a classifier."""
        return signs.astype(np.float64) if self.regresses else (signs > 0).astype(np.int64)

    def _weights(self, column: int, rows: Array, signs: Array) -> Array:
        own, sides = self.problems.weights, self.problems.side_weights
        weights = np.ones(len(rows)) if own is None else own[rows]
        return weights if sides is None else weights * sides[column, (signs > 0).astype(int)]

    def adopt(self, models: GenericModels | LinearModels, rows: Array) -> GenericModels:
        if isinstance(models, GenericModels):
            return models.renumbered(rows)
        columns, learner = range(models.n_columns), self.problems.learner  # the mean of some folds
        return GenericModels.of([models.estimator(k, learner) for k in columns], None, False)

    def assemble(self, parts: Sequence[GenericModels], places: Array) -> GenericModels:
        models = GenericModels.joined(parts).take(np.argsort(places))
        if models.is_stacked or not models.learners:
            return models
        rows = self.problems.targets.rows(0)[0]
        sample = take_rows(self.by_row, rows[:: -(-len(rows) // 16)]) if len(rows) else None
        return replace(models, logistic=sample is not None and has_logistic_link(models, sample))


class IncrementalEngine(GenericEngine):
    """Updates copies of earlier models with `partial_fit`, so that a failure leaves them whole."""

    method = "partial_fit"

    def __init__(self, problems: Problems, earlier: list[Any]) -> None:
        super().__init__(problems)
        if self.pairwise:
            raise ValueError("partial_fit can't take a precomputed kernel.")
        self.earlier = earlier

    @property
    def inputs(self) -> list[Any]:
        return [*super().inputs, self.earlier]

    def fit_column(self, variant: int, column: int, rows: Array, signs: Array) -> Any:
        model = self.earlier[column]
        if not len(rows):
            return model
        model = clone(self.problems.learner, safe=False) if model is None else copy.deepcopy(model)
        X, y, params = self.training_set(column, rows, signs)
        if not self.regresses:
            params["classes"] = np.array([0, 1])
        model.partial_fit(X, y, **params)
        return model
