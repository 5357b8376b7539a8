"""What an engine is asked to fit.

A binary *problem* is a column of the code matrix, a subset of the rows and a setting of the
learner's parameters. A subset with its setting is a *variant*, such as one fold of one candidate.
"""

from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, SupportsInt

import numpy as np
from sklearn.base import clone

from polytomy._known import stock_name
from polytomy._parts import Record
from polytomy._rows import as_numbers
from polytomy._threads import Memo
from polytomy._types import Array
from polytomy.codebooks import Codebook, CodeMatrix

if TYPE_CHECKING:
    from polytomy.engines.pruning import Pruning

MOST_COEFFICIENTS = 2**31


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


class Search(NamedTuple):
    """The larger job of which some problems are one *path*.

    A path's variants have the same rows and differ only in the penalty, the strongest first. If
    the engine asks for that, the same path on `n_folds` sets of rows comes end to end.
    """

    n_paths: int
    settings: tuple[dict[str, Any], ...]  # of all the paths
    shared: Memo  # for whatever doesn't depend on the variants
    n_folds: int = 1


@dataclass(frozen=True, eq=False)
class Problems(Record):
    """Every column of `targets`, once for each variant."""

    is_flat: ClassVar[bool] = True  # each column gets a model of its own, which can score alone

    learner: Any
    X: Any
    targets: Targets
    weights: Array | None
    subsets: Array  # variants x rows, boolean
    settings: tuple[dict[str, Any], ...]  # for each variant, what `set_params` changes
    codebook: Codebook  # with `columns`, for naming problems in messages
    columns: Array
    budget: int  # bytes for shared work
    fit_params: dict[str, Any] = field(default_factory=dict)
    search: Search | None = None
    side_weights: Array | None = None  # columns x sides (-1, +1), for shared engines
    prune: float = 0.0

    @property
    def n_columns(self) -> int:
        """How many an engine fits, in blocks."""
        return self.targets.code.n_columns

    @cached_property
    def pruning(self) -> "Pruning | None":
        if not self.prune:
            return None
        from polytomy.engines.pruning import Pruning  # it needs Numba

        return Pruning.of(self.prune, as_numbers(self.X, self.learner), self.weights)

    @cached_property
    def learners(self) -> list[Any]:
        """Each variant's unfitted learner."""
        return [with_setting(self.learner, setting) for setting in self.settings]

    def take_variants(self, variants: slice) -> Self:
        return replace(self, subsets=self.subsets[variants], settings=self.settings[variants])

    def name(self, column: int) -> str:
        return self.codebook.column_name(int(self.columns[column]))

    def check_size(self, size: SupportsInt, limit: int, what: str, prunes: bool = False) -> None:
        """Refuse a job that would hold over `limit` of something, given its size on all rows.

        `prunes` says whether pruning would help.
        """
        if (total := int(size) * len(self.subsets)) <= limit:
            return
        folds = f" and {len(self.subsets) - 1} folds" if len(self.subsets) > 1 else ""
        raise ValueError(
            f"{self.n_columns:,} columns{folds} could need {total:,} {what}, above the limit of "
            f"{limit:,}. {self.advice(prunes)}".strip()
        )

    def advice(self, prunes: bool) -> str:
        """How to get a smaller model."""
        n_classes, n_columns = self.codebook.shape
        if n_columns > n_classes:
            return f"codebook='ovr' has {n_classes:,} columns."
        tree = "Use LabelTreeClassifier, whose columns each see few of the rows"
        can_prune = prunes and n_columns == n_classes
        return f"{tree}, or OneVsRestClassifier with prune=0.1." if can_prune else f"{tree}."


def with_setting(learner: Any, setting: dict[str, Any]) -> Any:
    if not setting:
        return learner
    if not (stock_name(type(learner)) and setting.keys() <= vars(learner).keys()):
        return clone(learner).set_params(**setting)
    changed = copy(learner)  # a search has thousands, and cloning would take longer than solving
    vars(changed).update(setting)
    return changed


def side_costs(problems: Problems, by_weight: bool) -> Array:
    """The learner's `class_weight` as a factor for each variant, column and side (-1, +1)."""
    costs = np.ones((len(problems.subsets), problems.targets.code.n_columns, 2))
    weights = problems.weights if by_weight and problems.weights is not None else 1.0
    for factors, subset, learner in zip(costs, problems.subsets, problems.learners, strict=True):
        if isinstance(learner.class_weight, dict):
            factors[:] = learner.class_weight.get(0, 1.0), learner.class_weight.get(1, 1.0)
        elif learner.class_weight == "balanced":
            plus, minus = problems.targets.side_totals(subset * weights)
            factors[:] = (plus + minus)[:, None] / (2 * np.column_stack([minus, plus]))
    return costs if problems.side_weights is None else costs * problems.side_weights
