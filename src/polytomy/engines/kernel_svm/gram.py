"""Kernel values for the solver: a cache of rows, and the working set's Gram matrix."""

import math

import numpy as np

from polytomy._threads import Crew, spans
from polytomy._types import Array
from polytomy.engines.kernel_svm import loops
from polytomy.engines.kernel_svm.mirror import mirror
from polytomy.engines.kernel_svm.space import Rows, Space

_HEIGHT, _WIDTH = 256, 2048  # of a tile, which is used while it is in the processor's cache


class KernelCache:
    """The products among some rows of the data, which are numbered from 0 as *points*.

    A point's products with all the others are kept once computed, in as much of `memory` as the
    working set leaves; the least recently used go first. With no memory, nothing is kept.
    """

    def __init__(
        self, data: Space, rows: Array, form: loops.Form, crew: Crew, memory: Array | None = None
    ) -> None:
        self.data, self.rows, self.form, self.crew = data, rows, form, crew
        memory = np.empty(0, data.dtype) if memory is None else memory
        capacity = min(len(memory) // len(rows), len(rows))
        self.spare = len(memory) - capacity * len(rows)
        self.store = memory[self.spare :].reshape(capacity, len(rows))
        self.slots = np.full(len(rows), -1)  # each point's row of `store`
        self.owners = np.full(capacity, -1)
        self.last_used, self.clock, self.first_slot = np.zeros(capacity, np.int64), 0, 0

    @classmethod
    def whole(cls, data: Space, rows: Array, gram: loops.Gram, crew: Crew) -> "KernelCache":
        """A cache that already holds everything."""
        cache = cls(data, rows, gram.form, crew, gram.values.reshape(-1))
        cache.slots = cache.owners = np.arange(len(rows))
        return cache

    def release(self, size: int) -> None:
        """Leave the first `size` values of the memory to the working set."""
        self.first_slot = max(-((self.spare - size) // len(self.rows)), 0)
        self._evict(np.arange(min(self.first_slot, len(self.owners))))

    def fill_gram(self, points: Array, gamma: float, out: Array, n_known: int = 0) -> None:
        """Kernel values among `points`, but for the first `n_known` with each other."""
        n, data = len(points), self.data
        tiles = [slice(n_known + s.start, n_known + s.stop) for s in spans(n - n_known, _WIDTH)]
        targets = [data.targets(self._rows_of(points[tile])) for tile in tiles]
        strips = spans(n_known, _HEIGHT)
        strips += [slice(n_known + s.start, n_known + s.stop) for s in spans(n - n_known, _HEIGHT)]

        def fill(strip: slice) -> None:
            slots = self.slots[points[strip]]
            queries = None if slots.min() >= 0 else data.queries(self._rows_of(points[strip]))
            for tile, others in zip(tiles, targets, strict=True):
                if tile.stop <= strip.start:  # below the diagonal
                    continue
                if tile.start < strip.start and isinstance(others, np.ndarray):
                    tile, others = slice(strip.start, tile.stop), others[strip.start - tile.start :]
                products = np.empty((len(slots), tile.stop - tile.start), data.dtype)
                if queries is None:
                    loops.gather_rows(self.store, slots, points[tile].astype(np.uint32), products)
                else:
                    data.products(queries, others, products)
                loops.evaluate_block(products, self.form, gamma, out, strip.start, tile.start)

        self.crew.map(fill, strips)
        self.crew.map(lambda s: mirror(out, s.start, s.stop, max(s.stop, n_known), n), strips)

    def weighted_sum(self, points: Array, coefs: Array, targets: Array, gamma: float) -> Array:
        """coefs @ K[points, targets]."""
        self.clock += 1
        is_hit = self.slots[points] >= 0
        hits, missing = self.slots[points[is_hit]], np.flatnonzero(~is_hit)
        self.last_used[hits] = self.clock
        slots = self._make_room(points[missing])
        kept, rest = missing[: len(slots)], missing[len(slots) :]
        total = self._compute(points[rest], coefs[rest], targets, gamma)
        if len(hits) or len(kept):
            everything = sum_rows(self.store, hits, coefs[is_hit], (self.form, gamma), self.crew)
            everything += self._compute(
                points[kept], coefs[kept], np.arange(len(self.rows)), gamma, slots
            )
            total += everything[targets]
        return total

    def _compute(
        self, points: Array, coefs: Array, targets: Array, gamma: float, slots: Array | None = None
    ) -> Array:
        data, total = self.data, np.zeros(len(targets))
        strips = [(s, data.queries(self.rows[points[s]])) for s in spans(len(points), _HEIGHT)]

        def add_tile(tile: slice) -> None:
            others = data.targets(self._rows_of(targets[tile]))
            buffer = np.empty((_HEIGHT + 2, tile.stop - tile.start), data.dtype)
            for strip, queries in strips:
                self.crew.check()
                products = buffer[: strip.stop - strip.start]
                data.products(queries, others, products)
                rows = np.arange(len(products))
                loops.add_weighted(
                    products, rows, coefs[strip], 0, self.form, gamma, buffer[-2:], total[tile]
                )
                if slots is not None:
                    self.store[slots[strip], tile] = products

        if strips:
            self.crew.map(add_tile, spans(len(targets), _WIDTH))
        return total

    def _rows_of(self, points: Array) -> Rows:
        """Consecutive rows come as a slice, which saves copying them."""
        rows = self.rows[points]
        is_run = rows[-1] - rows[0] + 1 == len(rows) and np.all(np.diff(rows) == 1)
        return slice(rows[0], rows[-1] + 1) if is_run else rows

    def _make_room(self, points: Array) -> Array:
        """Slots for as many of the points as fit without evicting a row that was just used."""
        ages = self.last_used[self.first_slot :][::-1]  # the far end is the last to be released
        slots = len(self.owners) - 1 - np.argsort(ages, kind="stable")[: len(points)]
        slots = slots[self.last_used[slots] < self.clock]
        self._evict(slots)
        self.owners[slots], self.last_used[slots] = points[: len(slots)], self.clock
        self.slots[points[: len(slots)]] = slots
        return slots

    def _evict(self, slots: Array) -> None:
        evicted = self.owners[slots]
        self.slots[evicted[evicted >= 0]], self.owners[slots] = -1, -1


def sum_rows(
    matrix: Array,
    rows: Array,
    coefs: Array,
    kernel: tuple[loops.Form, float],
    crew: Crew,
    width: int | None = None,
) -> Array:
    """coefs @ kernel(matrix[rows, :width])."""
    total = np.zeros(width or matrix.shape[1])

    def add(tile: slice) -> None:
        work = np.empty((2, tile.stop - tile.start), matrix.dtype)
        loops.add_weighted(matrix, rows, coefs, tile.start, *kernel, work, total[tile])

    if len(rows):
        crew.map(add, spans(len(total), _WIDTH))
    return total


class WorkingGram:
    """The working set's Gram matrix. Points that stay in the set keep their kernel values."""

    def __init__(self, cache: KernelCache, gamma: float, memory: Array, n_points: int) -> None:
        self.cache, self.gamma, self.memory = cache, gamma, memory
        side = min(math.isqrt(len(memory)), n_points + loops.LANES)
        self.capacity = side // loops.LANES * loops.LANES
        self.values = memory[: self.capacity**2].reshape(self.capacity, -1)
        self.points = np.zeros(0, np.intp)

    def load(self, points: Array) -> Array:
        """Make these the working set. Returns the order in which the matrix has them."""
        places = np.full(len(self.cache.rows), -1)
        places[points] = np.arange(len(points))
        order = places[self.points]
        n_kept = int(np.count_nonzero(order >= 0))
        old, new = n_kept + np.flatnonzero(order[n_kept:] >= 0), np.flatnonzero(order[:n_kept] < 0)
        loops.move_points(
            self.values, len(order), old.astype(np.uint32), new.astype(np.uint32), n_kept
        )
        order[new], places[self.points] = order[old], -1
        order = np.concatenate([order[:n_kept], np.flatnonzero(places[points] >= 0)])
        self.points, n = points[order], len(points)
        if np.may_share_memory(self.memory, self.cache.store):
            self.cache.release(n * self.capacity)
        self.cache.fill_gram(self.points, self.gamma, self.values, n_kept)
        self.values[:n, n : n + loops.LANES] = 0  # SMO reads whole vectors
        return order

    def weighted_sum(self, places: Array, coefs: Array) -> Array:
        kernel = loops.AS_GIVEN, 1.0
        return sum_rows(self.values, places, coefs, kernel, self.cache.crew, len(self.points))
