"""What every engine, and every set of fitted binary models, must do.

Columns are numbered as in the `Problems` throughout, and a positive score favours the +1 side.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from polytomy._parts import Record
from polytomy._rows import as_numbers, finite, take_rows
from polytomy._threads import ThreadPool
from polytomy._types import Array, Ask, ScoreKind
from polytomy.codebooks import CodeMatrix
from polytomy.engines.problems import Problems


class ScoringCost(NamedTuple):
    """Rough seconds that one column takes to score. They only choose between equal results."""

    per_call: float
    per_row: float


class BinaryModels(Record, ABC):
    """One fitted binary model for each column."""

    has_steps: ClassVar[bool] = False  # a pipeline's shared steps come before the models

    @property
    @abstractmethod
    def n_columns(self) -> int: ...

    @property
    def kind(self) -> ScoreKind:
        return "margin"

    @property
    def is_stacked(self) -> bool:
        """Whether we compute the scores ourselves, from a numeric X and without the GIL."""
        return True

    @property
    def scoring_cost(self) -> ScoringCost | None:
        """None if scoring every column costs less than choosing among them would."""
        return None

    @abstractmethod
    def block_rows(self) -> int:
        """How many rows to score at once."""

    @abstractmethod
    def scores(self, X: Any) -> Array:
        """Centred scores, rows x columns."""

    def scorer(self, X: Any) -> Ask:
        """A function that scores chosen columns on chosen rows of X."""
        return lambda requests: [
            self.take(np.array([column])).scores(take_rows(X, rows))[:, 0]
            for column, rows in requests
        ]

    def clear_winners(
        self, X: Any, code: CodeMatrix, method: str, n_jobs: int | None
    ) -> Array | None:
        """Each row's class by the decoder `method`, or -1 if it takes `scores` to tell.

        None if there is nothing to save.
        """
        return None

    def score_errors(self, X: Any) -> Array:
        """For models with `clear_winners`: how far rounding may move each column's scores."""
        raise NotImplementedError

    def rough_scores(self, X: Any) -> Array:
        """Scores that need be no more accurate than the solver's tolerance, for calibration."""
        return self.scores(X)

    def log_odds(self, X: Any) -> Array:
        """The log-odds of each column's +1 side, if the learner has probabilities."""
        return self.scores(X)

    @abstractmethod
    def take(self, columns: Array) -> Self:
        """The models of some of the columns."""

    @abstractmethod
    def estimator(self, column: int, learner: Any, rows: Array, signs: Array) -> Any:
        """One column as a copy of `learner`, fitted on the training rows `rows` with `signs`."""

    def as_linear(self) -> Any:
        """The same columns as `LinearModels`, or None if they are not linear."""
        return None

    @abstractmethod
    def check_shape(self, n_rows: int, n_features: int | None) -> None:
        """For models from a file: refuse them unless they suit training data of this shape."""


class ColumnWarning(NamedTuple):
    """A warning from one binary problem."""

    column: int
    category: type[Warning]
    message: str


class FittedBlock(NamedTuple):
    """Some columns, fitted for one variant."""

    variant: int
    columns: Array
    part: Any  # in a form that the engine's `assemble` takes
    warnings: list[ColumnWarning]


class FittedPath(NamedTuple):
    # From some variants, and some rows of the problems' X, to columns x variants x rows.
    scores: Callable[[slice, Array], Array]
    warnings: list[ColumnWarning]
    has_failed: Array  # for each variant, whether a fit of it would raise an error
    repeats: Array  # and whether its solutions are those of the one before


# Calls a function such as `Engine.solve` on each block, and lists the results.
RunBlocks = Callable[[Callable[[Array, ThreadPool], Any]], list[Any]]


class Kept(NamedTuple):
    """Columns of an earlier fit that needn't be fitted again."""

    models: BinaryModels
    columns: Array  # their places in the new fit
    rows: Array  # each earlier training row's new number


class Job:
    """Work that the runner does task by task. A Dask worker gets one copy for all its tasks."""

    is_shared: ClassVar[bool] = True  # it computes on a numeric X itself, without the GIL
    concurrency: int | None = None  # how many tasks fit in memory at once
    listener: Callable[[Array, float], None] | None = None

    def report(self, task: Array, share: float) -> None:
        """Say what share of a long task is done. The runner listens while it shows a bar."""
        if self.listener:
            self.listener(task, share)


class Engine(Job, ABC):
    """Fits `problems` in blocks of columns, which may run on any thread or machine."""

    name: ClassVar[str]
    refers_to_rows: ClassVar[bool] = False  # its models keep the numbers of training rows
    has_steps: ClassVar[bool] = False  # it fits a pipeline's shared steps, and its models have them
    has_linear_models: ClassVar[bool] = False  # always `LinearModels`, which can be averaged
    varies: ClassVar[frozenset[str] | None] = None  # what settings may change; None for anything

    plan: Any = None  # how it will solve these problems, for `verbose=2`
    folds_at_once = 1  # on how many folds it would like to be given a search's path

    def __init__(self, problems: Problems) -> None:
        changed = {name for setting in problems.settings for name in setting}
        if self.varies is not None and (others := changed - self.varies):
            raise ValueError(f"The {self.name} engine needs one {min(others)} for all variants.")
        self.problems = problems

    @classmethod
    def read_X(cls, X: Any, learner: Any) -> Any:
        """X as the problems must have it: checked numbers, unless a learner or a step judges it."""
        return finite(as_numbers(X, learner), learner) if cls.is_shared and not cls.has_steps else X

    @property
    def inputs(self) -> list[Any]:
        """All that its results depend on."""
        return [type(self), self.problems]

    @abstractmethod
    def blocks(self, columns: Array) -> list[Array]:
        """Group columns that share work. The groups must not depend on the number of workers."""

    @abstractmethod
    def solve(self, columns: Array, threads: ThreadPool) -> Iterator[FittedBlock]:
        """Fit one of the blocks. Each variant is yielded once, in any order."""

    def fit_variants(self, run: RunBlocks) -> tuple[list[BinaryModels], list[ColumnWarning]]:
        """Each variant's models, for a search, which runs the blocks itself."""
        blocks = run(lambda *job: sorted(self.solve(*job), key=lambda block: block.variant))
        places = np.concatenate([variants[0].columns for variants in blocks])
        by_variant = zip(*blocks, strict=True)
        models = [self.assemble([block.part for block in same], places) for same in by_variant]
        return models, [item for some in blocks for block in some for item in block.warnings]

    def fit_path(self, run: RunBlocks, threads: ThreadPool) -> FittedPath:
        """The same, where the models are wanted only to score held-out rows."""
        models, warnings = self.fit_variants(run)

        def scores(variants: slice, rows: Array) -> Array:
            X = take_rows(self.problems.X, rows)
            return np.stack([model.scores(X).T for model in models[variants]], axis=1)

        never = np.zeros(len(models), bool)
        return FittedPath(scores, warnings, has_failed=never, repeats=never)

    def with_rows(self, models: BinaryModels, rows: Array) -> tuple[BinaryModels, Any]:
        """The cheapest way to score some training rows with one block: models, and their X."""
        return models, take_rows(self.problems.X, rows)

    def adopt(self, models: Any, rows: Array) -> Any:
        """Columns of an earlier fit as a part of this one; `rows` renumbers its training rows."""
        return models

    @abstractmethod
    def assemble(self, parts: Sequence[Any], places: Array) -> BinaryModels:
        """Join parts into models, in which their k-th column is column `places[k]`."""
