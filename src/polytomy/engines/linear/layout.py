"""Which linear problems are solved together."""

import numpy as np

from polytomy._threads import spans
from polytomy._types import Array
from polytomy.engines.linear.lanes import LANES
from polytomy.engines.seam import Problems

_DENSE_BATCH = 48
_ARRAYS_PER_PROBLEM = 8  # that the solver holds, of each of the two lengths
_TILE_VALUES = 2**20  # in one of those arrays, for a tile of pairs


class Layout:
    def __init__(self, problems: Problems, is_dense: bool) -> None:
        targets, self.budget, X = problems.targets, problems.budget, problems.X
        self.class_sizes, splits = np.diff(targets.starts), targets.splits
        self.sizes = np.add(*splits.side_totals(self.class_sizes))
        self.n_subsets, self.length = len(problems.subsets), len(targets.order) + X.shape[1]
        # With few classes a pair has a good share of the rows, and passes over all X cost less.
        self.in_pairs = splits.pairs is not None and splits.n_classes > 4
        room = self.budget // (2 * _ARRAYS_PER_PROBLEM * 4 * self.length)
        self.batch = int(np.clip(room, 4, _DENSE_BATCH if is_dense else LANES))
        self.is_dense, self.is_tiny = is_dense, X.size * splits.n_columns < 10**6
        self.is_large = is_dense and X.shape[1] >= 128 and X.size > 2**20
        if splits.pairs is not None and self.in_pairs:
            per_row = 0.0 if is_dense else X.nnz / X.shape[0]
            self.groups = self._group_classes(X.shape[1] * is_dense, 1 + per_row / 4)
            ranks = np.argsort(np.argsort(self.class_sizes, kind="stable"))
            plus, minus = splits.pairs
            self.first_is_plus = ranks[plus] < ranks[minus]
            self.pairs = np.where(self.first_is_plus, [plus, minus], [minus, plus])

    def _group_classes(self, width: int, per_row: float) -> Array:
        """Groups of classes of similar size, since each is padded to its group's largest."""
        order = np.argsort(self.class_sizes, kind="stable")
        groups, group, members, smallest = np.empty(len(order), np.intp), 0, 0, 0
        most = len(order) if self.is_tiny else -(-len(order) // 2)
        for label, size in zip(order.tolist(), self.class_sizes[order].tolist(), strict=True):
            values = members**2 * (2 * size * per_row + width)
            is_full = members >= most or values > _TILE_VALUES * 1.5
            if members and (is_full or size > 4 * smallest + 64):
                group, members = group + 1, 0
            smallest = smallest if members else size
            groups[label], members = group, members + 1
        return groups

    def concurrency(self) -> int:
        values = _TILE_VALUES if self.in_pairs else self.batch * self.length
        return max(self.budget // (_ARRAYS_PER_PROBLEM * 4 * values), 2)

    def blocks(self, columns: Array) -> list[Array]:
        if self.in_pairs:
            first, second = self.pairs[:, columns]
            tiles = self.groups[first] * len(self.groups) + self.groups[second]
            order = np.lexsort((second, first, -tiles))
            return np.split(columns[order], np.flatnonzero(np.diff(tiles[order])) + 1)
        columns = columns[np.argsort(-self.sizes[columns], kind="stable")]
        count = -(-len(columns) // self.batch)
        # An even number keeps two cores busy to the end. Few columns of a large X share its rows
        # out instead, and so read it only once.
        if not self.is_tiny and (len(columns) > 16 or not self.is_large):
            count += count % 2
        return [columns[span] for span in spans(len(columns), -(-len(columns) // count))]
