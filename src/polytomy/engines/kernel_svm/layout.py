"""Which columns share a block of base values, within the memory budget.

- Pairs of small classes: classes are put in groups, and the pairs between two groups share a
  *tile*. A group's values with itself are computed once for all of its tiles.
- Columns of many classes share the *whole* matrix, if it fits and is worth keeping.
- The rest are *streamed*: only the rows of points that move are computed, and they are cached
  for the column's folds, and for the next columns if those have the same rows.

With few features, a pair's values are *multiplied out* when they are needed instead.
"""

import math

import numpy as np

from polytomy._threads import spans
from polytomy._types import Array
from polytomy.engines.kernel_svm.loops import LARGEST_PROBLEM
from polytomy.engines.seam import Problems

_LARGEST_SMALL_PROBLEM = 2400
# With fewer features, a product costs about as much as fetching its stored result. A large problem
# needs each value several times.
_NARROW_FOR_SMALL, _NARROW_FOR_LARGE = 48, 24


class Layout:
    def __init__(self, problems: Problems) -> None:
        targets, self.budget = problems.targets, problems.budget
        self.splits, self.starts = targets.splits, targets.starts
        self.n_rows, self.n_features = len(targets.order), problems.X.shape[1]
        self.n_subsets = len(problems.subsets)
        self.sizes = np.add(*self.splits.side_totals(np.diff(self.starts))).astype(np.intp)
        # Half of the budget is for shared values, and half for two threads' squares and kernel
        # rows in float64.
        self.largest_set = min(max(math.isqrt(self.budget // 64), 64), LARGEST_PROBLEM)
        self.small = min(self.largest_set, _LARGEST_SMALL_PROBLEM)
        self.n_problems = self.n_subsets * self.splits.n_columns
        self.groups = self._group_classes()

    def _group_classes(self) -> Array:
        """Each class's group. Groups are runs of classes."""
        limit = self.small if self.n_rows <= self.small else self.small // 2
        groups, group, filled = [], 0, 0
        for size in np.diff(self.starts).tolist() if self.splits.pairs else ():
            if filled and filled + size > limit:
                group, filled = group + 1, 0
            groups.append(group)
            filled += size
        return np.array(groups, dtype=np.intp)

    def group_classes(self, group: int) -> slice:
        return slice(*np.searchsorted(self.groups, [group, group + 1]).tolist())

    def tile_of(self, column: int) -> list[int] | None:
        """The one or two groups of a column's tile, if it is solved in one."""
        if self.splits.pairs is None or self.sizes[column] > self.small:
            return None
        return sorted({int(self.groups[side[column]]) for side in self.splits.pairs})

    def keeps_groups(self, dtype: type) -> bool:
        """Whether every group's values with itself fit in memory at once."""
        rows = np.bincount(self.groups, np.diff(self.starts))
        n_values = int(np.sum(rows[rows <= self.small] ** 2))
        return n_values * np.dtype(dtype).itemsize < self.budget / 4

    def is_whole(self, dtype: type) -> bool:
        if self.splits.pairs is not None:
            return False
        if self.n_rows <= self.small:
            return True
        if self.n_features < _NARROW_FOR_LARGE:
            return False
        # A float32 matrix may still be there when some columns need one in float64.
        fits = self.n_rows**2 * (4 if dtype == np.float32 else 12) < 0.9 * self.budget
        return fits and self.n_problems > 3

    def multiplies_out(self, in_tile: bool) -> bool:
        """Whether there are too few features for keeping base values to pay."""
        if in_tile:  # which all the folds would share
            return self.n_features * math.sqrt(self.n_subsets) < _NARROW_FOR_SMALL
        return self.n_features < _NARROW_FOR_LARGE and not self.is_whole(np.float32)

    def cached_rows(self, n_points: int, dtype: type) -> int:
        return min(n_points, int(0.35 * self.budget) // (n_points * np.dtype(dtype).itemsize))

    def concurrency(self) -> int:
        """How many blocks may run at once. Further threads help within them."""
        largest = int(self.sizes.max())
        need = 8 * self.small**2
        if largest > self.small and not self.is_whole(np.float32):
            need += 4 * largest * self.cached_rows(largest, np.float32)
        return max(self.budget // 2 // need, 2)

    def blocks(self, columns: Array) -> list[Array]:
        """The costliest come first, so that no thread is left with a long one at the end."""
        if self.splits.pairs is None:
            full = columns[self.splits.filler[columns] != 0]
            partial = columns[self.splits.filler[columns] == 0]
            length = min(-(-len(full) // 8), 16)
            if self.n_rows <= self.small:
                return [columns[span] for span in spans(len(columns), 2**14 // self.n_rows)]
            return [full[span] for span in spans(len(full), length)] + list(partial[:, None])
        if self.n_rows <= self.small:
            return [columns]
        is_small = self.sizes[columns] <= self.small
        large, small = columns[~is_small], columns[is_small]
        first, second = (self.groups[side[small]] for side in self.splits.pairs)
        keys = np.minimum(first, second) * len(self.groups) + np.maximum(first, second)
        order = np.argsort(keys, kind="stable")
        tiles = np.split(small[order], np.flatnonzero(np.diff(keys[order])) + 1)
        blocks = [*large[:, None], *filter(len, tiles)]
        return sorted(blocks, key=lambda block: -int(self.sizes[block] @ self.sizes[block]))
