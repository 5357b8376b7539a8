"""Candidates with folds of their own, for probabilities or thresholds.

Each is fitted in the usual way, but by an engine that looks its models up. The first candidate to
ask about some rows has the whole path solved for them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from polytomy._rows import take_columns, take_rows
from polytomy._threads import ThreadPool
from polytomy._types import Array
from polytomy.engines import BinaryModels, Engine, FittedBlock, Problems
from polytomy.engines.interface import ColumnWarning
from polytomy.estimators import fitting
from polytomy.search.answers import Responses
from polytomy.search.bare import changed
from polytomy.search.candidates import Member
from polytomy.search.folds import Fold, own_options

# Fits problems of one variant, for each of a path's settings.
SolvePath = Callable[[Problems], tuple[list[BinaryModels], list[ColumnWarning]]]


class ReplayedAnswers:
    def __init__(self, fold: Fold, X: Any, solve: SolvePath) -> None:
        """`X` is the one that the fold's places refer to."""
        self.fold, self.solve, train = fold, solve, fold.places[0]
        X = take_columns(X, train) if fold.fitted.is_pairwise else X
        self.data = replace(fold.data, X=take_rows(X, train))
        self.scored = [take_rows(X, rows) for rows in fold.places[1:]]
        self.solved: dict[tuple[bytes, ...], list[BinaryModels]] = {}
        self.warnings: list[ColumnWarning] = []

    def of(self, member: Member, variant: int) -> list[Responses]:
        """For each set of rows to score."""
        fold, changes = self.fold, member.options | {"n_jobs": 1, "memory": None, "verbose": 0}
        # An unseeded random design would otherwise be drawn anew for each member.
        options = replace(
            own_options(fold.classifier, changes),
            make_codebook=lambda *_: fold.fitted.task.codebook,
        )
        fitted = fitting.fit(options, self.data, fold.y, engine=self._engine(variant))
        return [Responses(changed(fold.classifier, **changes, _fit=fitted), X) for X in self.scored]

    def models(self, problems: Problems, subset: int) -> list[BinaryModels]:
        weights = b"" if problems.weights is None else problems.weights.tobytes()
        key = problems.subsets[subset].tobytes(), problems.columns.tobytes(), weights
        if key not in self.solved:
            self.solved[key], warnings = self.solve(
                problems.take_variants(slice(subset, subset + 1))
            )
            places = np.searchsorted(self.fold.problems.columns, problems.columns)
            self.warnings += [item._replace(column=int(places[item.column])) for item in warnings]
        return self.solved[key]

    def _engine(self, variant: int) -> type[Engine]:
        replay, real = self, self.fold.engine

        class Replaying(Engine):
            name, refers_to_rows = real.name, real.refers_to_rows

            def blocks(self, columns: Array) -> list[Array]:
                return [columns]

            def solve(self, columns: Array, threads: ThreadPool) -> Iterator[FittedBlock]:
                for subset in range(len(self.problems.subsets)):
                    models = replay.models(self.problems, subset)[variant]
                    is_whole = len(columns) == models.n_columns
                    yield FittedBlock(
                        subset, columns, models if is_whole else models.take(columns), []
                    )

            def assemble(self, parts: Sequence[BinaryModels], places: Array) -> BinaryModels:
                if len(parts) == 1 and np.all(np.diff(places) > 0):
                    return parts[0]
                return real(self.problems).assemble(parts, places)

        return Replaying
