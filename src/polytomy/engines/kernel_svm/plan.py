"""What is stored and shared within the memory budget, and which columns are solved together."""

import math
from typing import NamedTuple

import numpy as np

from polytomy._threads import spans
from polytomy._types import Array
from polytomy.engines.problems import Targets

_LARGEST_SMALL_PROBLEM = 2400
# With fewer features, a product costs about as much as fetching its stored result. A large problem
# needs each value several times.
_NARROW_FOR_SMALL, _NARROW_FOR_LARGE = 48, 24


class Sizes(NamedTuple):
    n_rows: int
    n_features: int
    n_columns: int
    n_variants: int
    largest: int  # the most rows in a column
    is_pairs: bool
    n_paths: int = 0  # in the search that these problems are a path of


class Plan(NamedTuple):
    small: int  # problems of up to this many rows are solved in batches, by SMO alone
    stores_tiles: bool  # whether a batch of pairs stores its products, or multiplies as needed
    stores_all: bool  # whether all columns share one Gram matrix
    caches_rows: bool  # whether a large problem on dense X keeps kernel rows, or recomputes them
    concurrency: int  # blocks that may run at once; further threads help within them
    memory: int  # bytes that each has for its working set and its kernel cache

    def __str__(self) -> str:
        small = "from stored products" if self.stores_tiles else "multiplying as needed"
        small = "on one Gram matrix" if self.stores_all else small
        large = "caching rows" if self.caches_rows else "recomputing rows"
        large = "on that matrix" if self.stores_all else large
        return (
            f"problems of up to {self.small:,} rows in batches, {small}; larger ones by working "
            f"sets, {large}; {self.concurrency} at once, in {self.memory / 2**20:,.0f} MB each"
        )


def make_plan(sizes: Sizes, budget: int) -> Plan:
    """It doesn't know the number of threads, so a model can't depend on that."""
    n_rows, n_features, n_columns, n_variants, largest, is_pairs, n_paths = sizes
    small = min(max(math.isqrt(budget // 64), 64), _LARGEST_SMALL_PROBLEM)
    is_wide = n_features >= _NARROW_FOR_LARGE
    is_worth_storing = is_wide and n_columns * n_variants > 3 and 4 * n_rows**2 < 0.9 * budget
    stores_all = not is_pairs and (n_rows <= small or is_worth_storing)
    serves_search = n_paths > 0 and 12 * n_rows**2 < 0.9 * budget  # in both precisions
    budget -= n_rows**2 * (12 if serves_search else 4 * stores_all)
    stores_all |= serves_search
    # Room for a working set of half the points, or to cache all the rows.
    wanted = max(
        (16 if n_paths else 8) * small**2, largest**2 * (4 if is_wide and not stores_all else 1)
    )
    concurrency = min(max(budget // wanted, 2), n_columns * max(n_paths, 1))
    return Plan(
        small=small,
        stores_tiles=n_paths > 0 or n_features * math.sqrt(n_variants) >= _NARROW_FOR_SMALL,
        stores_all=stores_all,
        caches_rows=is_wide,
        concurrency=concurrency,
        memory=max(budget // concurrency, 8 * 64**2),
    )


class Blocks:
    """Classes form groups, and the small pairs between two groups share a *tile* of products."""

    def __init__(self, targets: Targets, sizes: Array, plan: Plan) -> None:
        self.code, self.sizes, self.plan = targets.code, sizes, plan
        self.n_rows = len(targets.order)
        limit = plan.small if self.n_rows <= plan.small else plan.small // 2
        groups, group, filled = [], 0, 0
        for size in np.diff(targets.starts).tolist() if self.code.pairs else ():
            if filled and filled + size > limit:
                group, filled = group + 1, 0
            groups.append(group)
            filled += size
        self.groups = np.array(groups, dtype=np.intp)  # of each class; they are runs of classes
        rows = np.bincount(self.groups, np.diff(targets.starts)[: len(groups)])
        self.n_own_values = int(np.sum(rows[rows <= plan.small] ** 2))  # of groups with themselves

    def tile_of(self, column: int) -> list[Array]:
        """The classes of the one or two groups in a column's tile, if it is solved in one."""
        if self.code.pairs is None or self.plan.stores_all or self.sizes[column] > self.plan.small:
            return []
        groups = sorted({self.groups[side[column]] for side in self.code.pairs})
        return [np.flatnonzero(self.groups == group) for group in groups]

    def split(self, columns: Array) -> list[Array]:
        """The costliest come first, so that no thread is left with a long one at the end."""
        if self.code.pairs is None:
            if self.n_rows <= self.plan.small:
                return [columns[span] for span in spans(len(columns), 2**14 // self.n_rows)]
            is_full = self.code.defaults[columns] != 0  # these have the same rows to cache
            full = columns[is_full]
            n_blocks = min(self.plan.concurrency, 8)
            length = 1 if self.plan.stores_all else min(-(-len(full) // n_blocks), 16)
            return [full[span] for span in spans(len(full), length)] + list(columns[~is_full, None])
        if self.n_rows <= self.plan.small:
            return [columns]
        is_small = self.sizes[columns] <= self.plan.small
        large, small = columns[~is_small], columns[is_small]
        if self.plan.stores_all:
            return [*large[:, None], *filter(len, [small])]
        first, second = (self.groups[side[small]] for side in self.code.pairs)
        keys = np.minimum(first, second) * len(self.groups) + np.maximum(first, second)
        order = np.argsort(keys, kind="stable")
        tiles = np.split(small[order], np.flatnonzero(np.diff(keys[order])) + 1)
        blocks = [*large[:, None], *filter(len, tiles)]
        return sorted(blocks, key=lambda block: -int(self.sizes[block] @ self.sizes[block]))
