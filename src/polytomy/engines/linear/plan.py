"""Which route the linear problems take, and which of them are solved together."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from polytomy._threads import spans
from polytomy._types import Array
from polytomy.engines.linear import losses
from polytomy.engines.linear.lanes import SIMD_WIDTH
from polytomy.engines.linear.objective import Objective

Solver = Literal["Cholesky", "coordinate descent", "Newton", "multipliers", "interior point"]

_DENSE_FROM = 0.15  # the share of non-zeros from which BLAS beats a sparse product
_PAIRS_FROM = 5  # classes. With fewer, a pair has so many of the rows that passes over X cost less
_WIDEST_GRAM = 4096  # features, whose Gram matrix takes 128 MB
_DENSE_BATCH = 48  # problems, which are enough for BLAS to reach its full speed
_TILE_VALUES = 2**20  # in one of the solver's arrays, for a tile of pairs
_BYTES_PER_VALUE = 32  # the solver holds about 8 float32 arrays of each length
_SPLIT_FROM = 3e6  # entries of X times columns. A smaller job is done before a thread can help
_SPLIT_LATER = 30  # times as large, where the other threads have paths of their own
# Rows times columns, under which a step on one fold costs less than the Python that drives it.
_RIDE_UNDER, _MOST_FOLDS, _RIDING_LOSSES = 50_000, 5, (losses.LOGISTIC, losses.SQUARED_HINGE)
# Features, up to which Newton's factors cost less than sweeps.
_NARROW = 100
# Cost times squared row norm, beyond which coordinate descent gets nowhere: when it sweeps all
# rows, and when it visits only the few that are active.
_STIFFEST_SWEEP, _STIFFEST_ACTIVE = 2000, 1e6
WIDEST_FOR_MULTIPLIERS = 1000  # beyond this, conjugate gradients may well need no factors at all
STIFFEST_IN_FLOAT32 = 3e6  # that summed over the rows, beyond which exact factors need float64


class Facts(NamedTuple):
    objective: Objective
    shape: tuple[int, int]  # the rows that are used, and the features
    density: float  # the share of X's entries that are stored
    is_float32: bool
    n_classes: int
    is_pairs: bool  # every column is one class against another
    side_rows: Array  # 2 x columns: the number of rows on each side
    has_class_weights: bool
    stiffness: float  # a typical row's cost times its squared norm
    budget: int  # bytes
    n_paths: int = 0  # of the search that these problems are one path of
    n_folds: int = 1  # on which they follow it


@dataclass(frozen=True)
class Plan:
    is_dense: bool  # how the solvers store X
    in_pairs: bool  # a problem reads only its two classes' rows, and a batch is a tile of pairs
    batch_size: int  # otherwise, the most problems that share a pass over X
    solver: Solver  # the first to try; those later in `Solver` take over what it leaves
    dtype: type  # the first to try; float64 takes over what float32 leaves
    splits_in_two: bool  # whether to make blocks for two threads where one block would do
    concurrency: int  # blocks that fit in memory at once
    folds_at_once: int  # of a search, that should ride in one batch

    def __str__(self) -> str:
        batches = "tiles of class pairs" if self.in_pairs else f"batches of {self.batch_size}"
        batches = "one Gram matrix" if self.solver == "Cholesky" else batches
        form = "dense" if self.is_dense else "sparse"
        return f"{form} X, {batches}, {self.solver} in {self.dtype.__name__} first"


def make_plan(facts: Facts) -> Plan:
    """It doesn't know the number of threads, so a model can't depend on that."""
    (n_rows, n_features), n_columns = facts.shape, facts.side_rows.shape[1]
    is_dense = facts.density >= _DENSE_FROM
    in_pairs = facts.is_pairs and facts.n_classes >= _PAIRS_FROM
    capacity = facts.budget // _BYTES_PER_VALUE
    fitting = capacity // (2 * (n_rows + n_features))  # problems in each of two batches
    batch_size = min(max(fitting, 4), _DENSE_BATCH if is_dense else SIMD_WIDTH)
    batch_values = _TILE_VALUES if in_pairs else batch_size * (n_rows + n_features)
    solver = _first_solver(facts, is_dense=is_dense, in_pairs=in_pairs)
    # A direct solution is not refined, so it keeps X's own precision.
    is_single = facts.objective.allows_float32 and (facts.is_float32 or solver != "Cholesky")
    is_single &= solver != "multipliers" or facts.stiffness * n_rows < STIFFEST_IN_FLOAT32
    work = facts.density * n_rows * n_features * n_columns * facts.n_folds
    is_small = n_rows * n_columns < _RIDE_UNDER and n_features <= _NARROW
    rides = is_small and is_dense and not in_pairs and facts.objective.loss in _RIDING_LOSSES
    return Plan(
        is_dense=is_dense,
        in_pairs=in_pairs,
        batch_size=max(batch_size // facts.n_folds, 1),
        solver=solver,
        dtype=np.float32 if is_single else np.float64,
        splits_in_two=work >= _SPLIT_FROM * (_SPLIT_LATER if facts.n_paths > facts.n_folds else 1),
        concurrency=max(capacity // batch_values, 2),
        folds_at_once=_MOST_FOLDS if rides else 1,
    )


def _first_solver(facts: Facts, *, is_dense: bool, in_pairs: bool) -> Solver:
    is_hinge = facts.objective.loss == losses.HINGE
    if is_dense and _has_one_gram_matrix(facts):
        return "Cholesky"
    if _suits_active_rows(facts) if is_dense or in_pairs else _suits_sweeps(facts):
        return "coordinate descent"
    # Along a path Newton's method starts close, and needs no stages.
    is_narrow_path = facts.n_paths > 0 and facts.shape[1] <= _NARROW
    suits_newton = is_narrow_path or min(facts.shape) > WIDEST_FOR_MULTIPLIERS
    if is_dense and facts.objective.is_svm and (is_hinge or not suits_newton):
        return "multipliers"
    return "interior point" if is_hinge else "Newton"


def _has_one_gram_matrix(facts: Facts) -> bool:
    n_rows, n_features = facts.shape
    is_alike = not facts.has_class_weights and bool(np.all(facts.side_rows.sum(axis=0) == n_rows))
    is_ridge = facts.objective.loss == losses.SQUARED
    return is_ridge and is_alike and min(n_rows, n_features) <= _WIDEST_GRAM


def _suits_sweeps(facts: Facts) -> bool:
    """With few rows for each feature, an SVM's dual is the easier however stiff it is."""
    if facts.objective.is_svm and facts.shape[0] <= 4 * facts.shape[1]:
        return True
    return facts.objective.loss != losses.SQUARED and facts.stiffness <= _STIFFEST_SWEEP


def _suits_active_rows(facts: Facts) -> bool:
    """Descent is quick where the penalty is strong, or support vectors are not many more than
    features. Factors are cheap on narrow data, though not for the plain hinge on sparse X.
    """
    objective, height = facts.objective, facts.side_rows.sum(axis=0).mean()
    width = 1 + facts.shape[1] * min(facts.density * height, 1)  # the features that a problem uses
    is_squared = objective.loss == losses.SQUARED_HINGE
    has_factors = is_squared or facts.density >= _DENSE_FROM
    if not objective.is_svm or (is_squared and not objective.allows_float32):
        return False
    if has_factors and width <= min(_NARROW, height):
        return False
    if facts.stiffness < (5 if has_factors else width / 2) or height < width:
        return True
    has_small_side = facts.side_rows.min(axis=0).mean() < max(3 * width, 100)
    return bool(has_small_side and facts.stiffness < _STIFFEST_ACTIVE)


def column_blocks(plan: Plan, columns: Array, n_rows: Array) -> list[Array]:
    """Batches of columns, the tallest first. An even number keeps two cores busy to the end."""
    columns = columns[np.argsort(-n_rows[columns], kind="stable")]
    count = -(-len(columns) // plan.batch_size)
    count += count % 2 * plan.splits_in_two
    return [columns[span] for span in spans(len(columns), -(-len(columns) // count))]


def pair_blocks(columns: Array, pairs: Array, groups: Array) -> list[Array]:
    """Tiles: all pairs of a class from one group with a class from another."""
    first, second = pairs[:, columns]
    tiles = groups[first] * len(groups) + groups[second]
    order = np.lexsort((second, first, -tiles))
    return np.split(columns[order], np.flatnonzero(np.diff(tiles[order])) + 1)


def class_groups(plan: Plan, facts: Facts, class_sizes: Array) -> Array:
    """Groups of classes of similar size, since each is padded to its group's largest."""
    order, n_features = np.argsort(class_sizes, kind="stable"), facts.shape[1]
    width, per_row = (n_features, 1.0) if plan.is_dense else (0, 1 + facts.density * n_features / 4)
    groups, group, members, smallest = np.empty(len(order), np.intp), 0, 0, 0
    most = -(-len(order) // 2) if plan.splits_in_two else len(order)
    for label, size in zip(order.tolist(), class_sizes[order].tolist(), strict=True):
        is_full = members >= most or members**2 * (2 * size * per_row + width) > _TILE_VALUES * 1.5
        if members and (is_full or size > 4 * smallest + 64):
            group, members = group + 1, 0
        smallest = smallest if members else size
        groups[label], members = group, members + 1
    return groups
