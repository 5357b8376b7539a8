"""The contract between a reduction and whatever fits its binary problems.

An engine takes `Problems` and gives one `BinaryModels` of fitted columns for each subset of the rows.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from polytomy._threads import ThreadPool
from polytomy._types import Array, ScoreKind
from polytomy.codebooks import Codebook, CodeMatrix

MOST_COEFFICIENTS = 2**31


class Record:
    """Base of frozen dataclasses whose cached properties are not worth pickling."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}


@dataclass(frozen=True, eq=False)
class Targets(Record):
    """Which side of each column every row is on.

    `labels` gives each row's class in `code`, or -1 for a row that no column uses. In a
    multilabel problem every row is a class of its own.
    """

    labels: Array
    code: CodeMatrix

    @cached_property
    def order(self) -> Array:
        """The used rows, sorted by class, so that a column's rows are a few runs."""
        keys = self.labels.astype(np.min_scalar_type(-self.code.n_classes))  # short sorts fast
        return np.argsort(keys, kind="stable")[np.count_nonzero(keys < 0) :]

    @cached_property
    def starts(self) -> Array:
        """Where each class begins in `order`, and where the last one ends."""
        return np.searchsorted(self.labels[self.order], np.arange(self.code.n_classes + 1))

    def rows(self, column: int) -> tuple[Array, Array]:
        """A column's rows, in their original order, and their signs."""
        signs = np.append(self.code.column(column), np.int8(0))[self.labels]
        rows = np.flatnonzero(signs)
        return rows, signs[rows]

    def signs(self, columns: Array) -> Array:
        """Some columns, as columns x classes."""
        listed = self.code.listed
        entries, starts = runs(listed.indptr[columns], listed.indptr[columns + 1])
        signs = np.repeat(self.code.defaults[columns, None], self.code.n_classes, axis=1)
        owners = np.repeat(np.arange(len(columns)), np.diff(starts))
        signs[owners, listed.indices[entries]] = listed.data[entries]
        return signs

    def places(self, classes: Array) -> tuple[Array, Array]:
        """The places in `order` of some classes' rows, and where each class starts among them."""
        return runs(self.starts[classes], self.starts[classes + 1])

    def side_totals(self, values: Array) -> tuple[Array, Array]:
        """Add up one number per row over each column's +1 side and its -1 side."""
        totals = np.bincount(self.labels + 1, values, minlength=self.code.n_classes + 1)
        return self.code.side_totals(totals[1:])


def runs(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Several ranges end to end, and where each begins there.

    >>> runs(np.array([5, 0]), np.array([7, 3]))
    (array([5, 6, 0, 1, 2]), array([0, 2, 5]))
    """
    sizes = stops - starts
    edges = np.concatenate([[0], np.cumsum(sizes)])
    return np.repeat(starts - edges[:-1], sizes) + np.arange(edges[-1]), edges


@dataclass(frozen=True, eq=False)
class Problems(Record):
    """Every column of `targets`, fitted once on each subset of the rows."""

    learner: Any
    X: Any
    targets: Targets
    weights: Array | None
    subsets: Array  # subsets x rows, boolean: all rows, and each calibration fold's
    codebook: Codebook  # with `columns`, for naming problems in messages
    columns: Array
    budget: int  # bytes for shared work
    fit_params: dict[str, Any] = field(default_factory=dict)

    def name(self, column: int) -> str:
        return self.codebook.column_name(int(self.columns[column]))

    def check_size(self, size: float, limit: int, what: str) -> None:
        """Refuse a job that would hold over `limit` of something, given its size on all rows."""
        total, (n_classes, n_columns) = int(size) * len(self.subsets), self.codebook.shape
        if total <= limit:
            return
        design = "ovr" if n_columns > n_classes else "dense_random"
        length = n_classes if design == "ovr" else math.ceil(10 * math.log2(n_classes))
        folds = f" and {len(self.subsets) - 1} folds" if len(self.subsets) > 1 else ""
        advice = f"codebook={design!r} has {length:,} columns." if length < n_columns else ""
        raise ValueError(
            f"{n_columns:,} columns{folds} could need {total:,} {what}, above the limit of "
            f"{limit:,}. {advice}".strip()
        )


class ColumnWarning(NamedTuple):
    """A warning from one binary problem."""

    column: int
    category: type[Warning]
    message: str


class Solved(NamedTuple):
    """A block of fitted columns: one part for each subset, in a form that its engine knows."""

    parts: list[Any]
    column_warnings: list[ColumnWarning]


class BinaryModels(Record, ABC):
    """Fitted binary models that score blocks of rows."""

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

    @abstractmethod
    def block_rows(self) -> int:
        """How many rows to score at once."""

    @abstractmethod
    def scores(self, X: Any) -> Array:
        """Centred scores, rows x columns."""

    def rough_scores(self, X: Any) -> Array:
        """Scores that need be no more accurate than the solver's tolerance, for calibration."""
        return self.scores(X)

    def log_odds(self, X: Any) -> Array:
        """The log-odds of each column's +1 side, if the learner has probabilities."""
        return self.scores(X)

    @abstractmethod
    def take(self, columns: Array) -> Self:
        """A bank of some of the columns."""

    @abstractmethod
    def estimator(self, column: int, learner: Any, rows: Array) -> Any:
        """One column as a copy of `learner`, fitted on the training rows `rows`."""

    @abstractmethod
    def as_linear(self) -> Any:
        """The same columns as a `LinearModels`, or None if they are not linear."""

    @abstractmethod
    def check_shape(self, n_rows: int, n_features: int | None) -> None:
        """For a bank from a file: refuse it unless it suits training data of this shape."""


class Kept(NamedTuple):
    """Columns of an earlier fit that needn't be fitted again."""

    models: BinaryModels
    columns: Array  # their places in the new fit
    rows: Array  # each earlier training row's new number


class Engine(ABC):
    """Fits `problems` in blocks of columns, which may run on any thread or machine."""

    name: ClassVar[str]
    is_shared: ClassVar[bool] = True  # it computes on a numeric X itself, without the GIL
    concurrency: int | None = None  # how many blocks fit in memory at once
    listener: Callable[[Array, float], None] | None = None

    def __init__(self, problems: Problems) -> None:
        self.problems = problems

    @abstractmethod
    def blocks(self, columns: Array) -> list[Array]:
        """Group columns that share work. The groups must not depend on the number of workers."""

    @abstractmethod
    def solve(self, columns: Array, threads: ThreadPool) -> Solved: ...

    def report(self, columns: Array, share: float) -> None:
        """Say what share of a long block is done. The runner listens while it shows a bar."""
        if self.listener:
            self.listener(columns, share)

    def adopt(self, models: Any, rows: Array) -> Any:
        """Columns of an earlier fit as a part of this one; `rows` renumbers its training rows."""
        return models

    @abstractmethod
    def assemble(self, parts: Sequence[Any], places: Array) -> BinaryModels:
        """Join parts into a bank, in which their k-th column is column `places[k]`."""


def side_costs(problems: Problems, by_weight: bool) -> Array:
    """The learner's `class_weight` as a factor for each subset, column and side (-1, +1)."""
    class_weight = problems.learner.class_weight
    costs = np.ones((len(problems.subsets), problems.targets.code.n_columns, 2))
    if isinstance(class_weight, dict):
        costs[:] = class_weight.get(0, 1.0), class_weight.get(1, 1.0)
    elif class_weight == "balanced":
        weights = problems.weights if by_weight and problems.weights is not None else 1.0
        for factors, subset in zip(costs, problems.subsets, strict=True):
            plus, minus = problems.targets.side_totals(subset * weights)
            factors[:] = (plus + minus)[:, None] / (2 * np.column_stack([minus, plus]))
    return costs
