"""Kernel values for the solver: a cache of rows, and the working set's Gram matrix."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np

from polytomy._compiled import aligned
from polytomy._threads import ThreadPool, spans
from polytomy._types import Array
from polytomy.engines.kernel_svm.gram_loops import (
    add_recomputed,
    add_weighted,
    evaluate_rows,
    gather_rows,
    mirror,
    move_points,
)
from polytomy.engines.kernel_svm.kernel_loops import AS_GIVEN, Form, Function
from polytomy.engines.kernel_svm.points import Points
from polytomy.engines.kernel_svm.smo import LANES, Gram

_HEIGHT, _WIDTH = 256, 4096  # of a tile, which is used while it is in the processor's cache
_STRIP = 384  # points, whose features stay in the first-level cache if they are few

Tile = tuple[slice, Any]  # some columns, and their points ready to multiply


class KernelCache:
    """Kernel values among some rows of the data, which are numbered from 0 as *points*.

    A point's whole row is kept once computed, in as much of `memory` as the working set leaves;
    the least recently used go first. With no memory, nothing is kept. Problems that differ in
    gamma can still share products, so those are kept unless the cache `has_one_gamma`.
    """

    def __init__(
        self,
        data: Points,
        rows: Array,
        form: Form,
        threads: ThreadPool,
        *,
        memory: Array | None = None,
        has_one_gamma: bool = False,
    ) -> None:
        self.data, self.rows, self.form, self.threads = data, rows, form, threads
        self.on_storing = form if has_one_gamma else AS_GIVEN
        self.on_reading = AS_GIVEN if has_one_gamma else form
        memory = np.empty(0, data.dtype) if memory is None else memory
        capacity = min(len(memory) // len(rows), len(rows))
        self.spare = len(memory) - capacity * len(rows)
        self.store = memory[self.spare :].reshape(capacity, len(rows))
        self.slots = np.full(len(rows), -1)  # each point's row of `store`
        self.owners = np.full(capacity, -1)
        self.last_used, self.clock, self.first_slot = np.zeros(capacity, np.int64), 0, 0

    @classmethod
    def whole(cls, data: Points, rows: Array, gram: Gram, threads: ThreadPool) -> Self:
        """A cache that already holds everything."""
        cache = cls(data, rows, gram.form, threads, memory=gram.values.reshape(-1))
        cache.slots = cache.owners = np.arange(len(rows))
        return cache

    @property
    def capacity(self) -> int:
        return max(len(self.store) - self.first_slot, 0)

    def release(self, size: int) -> None:
        """Leave the first `size` values of the memory to the working set."""
        self.first_slot = max(-((self.spare - size) // len(self.rows)), 0)
        self._evict(np.arange(min(self.first_slot, len(self.owners))))

    def fill_gram(self, points: Array, gamma: float, out: Array, n_known: int = 0) -> None:
        """Kernel values among `points`, but for the first `n_known` with each other."""
        n, data = len(points), self.data
        tiles = self._tiles(points, start=n_known)

        def fill(strip: slice) -> None:
            places, slots = np.arange(strip.start, strip.stop), self.slots[points[strip]]
            hits, misses, slots = places[slots >= 0], places[slots < 0], slots[slots >= 0]
            queries: Any = data.queries(self.rows[points[misses]]) if len(misses) else None
            for tile, others in tiles:
                if tile.stop <= strip.start:  # below the diagonal
                    continue
                if tile.start < strip.start and isinstance(others, np.ndarray):
                    tile, others = slice(strip.start, tile.stop), others[strip.start - tile.start :]
                buffer = np.empty((len(places), tile.stop - tile.start), data.dtype)
                stored, products = buffer[: len(hits)], buffer[len(hits) :]
                if len(hits):
                    gather_rows(self.store, slots, points[tile].astype(np.uint32), stored)
                    evaluate_rows(stored, (self.on_reading, gamma), out, hits, tile.start)
                if len(misses):
                    data.products(queries, others, products)
                    evaluate_rows(products, (self.form, gamma), out, misses, tile.start)

        strips = spans(n_known, _HEIGHT) + _spans_from(n_known, n, _HEIGHT)
        self.threads.map(fill, strips)
        self.threads.map(lambda s: mirror(out, s, max(s.stop, n_known), n), strips)

    def weighted_sum(
        self, points: Array, coefs: Array, targets: Array, gamma: float, *, keep: bool
    ) -> Array:
        """coefs @ K[points, targets]. `keep` says whether these rows are worth caching."""
        self.clock += 1
        is_hit = self.slots[points] >= 0
        hits, misses = self.slots[points[is_hit]], np.flatnonzero(~is_hit)
        self.last_used[hits] = self.clock
        slots = self._make_room(points[misses]) if keep else misses[:0]
        kept, rest = misses[: len(slots)], misses[len(slots) :]
        kernel = self.on_reading, gamma
        total = sum_rows(self.store, hits, coefs[is_hit], kernel, self.threads, len(self.rows))
        if len(kept):
            total += self._new_rows(points[kept], coefs[kept], gamma, slots=slots)
        if len(rest) and len(targets) < 0.9 * len(total):  # few enough to be worth gathering
            return total[targets] + self._new_rows(points[rest], coefs[rest], gamma, among=targets)
        if len(rest):
            total += self._new_rows(points[rest], coefs[rest], gamma)
        return total[targets]

    def _new_rows(
        self, points: Array, coefs: Array, gamma: float, *, among: Any = None, slots: Any = None
    ) -> Array:
        """The same for rows that are not cached. With `slots`, they are stored on the way."""
        data, height = self.data, min(len(points), _HEIGHT)
        strips = [(s, data.queries(self.rows[points[s]])) for s in spans(len(points), height)]
        total = np.zeros(len(self.rows if among is None else among))

        def add(item: Tile) -> None:
            tile, others = item
            buffer = np.empty((height + 2, tile.stop - tile.start), data.dtype)
            work, out = buffer[-2:], total[tile]
            for strip, queries in strips:
                self.threads.check()
                values = buffer[: strip.stop - strip.start]
                data.products(queries, others, values)
                rows, left, form = np.arange(len(values)), 0, self.form
                if slots is not None:
                    rows, left, form = slots[strip], tile.start, self.on_reading
                    evaluate_rows(values, (self.on_storing, gamma), self.store, rows, left)
                    values = self.store
                add_weighted(values, rows, coefs[strip], (form, gamma), work, out, left)

        self.threads.map(add, self._all_tiles if among is None else self._tiles(among))
        return total

    def _tiles(self, points: Array, start: int = 0) -> list[Tile]:
        tiles = _spans_from(start, len(points), _WIDTH)
        return [(tile, self.data.targets(self.rows[points[tile]])) for tile in tiles]

    @cached_property
    def _all_tiles(self) -> list[Tile]:
        return self._tiles(np.arange(len(self.rows)))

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


def _spans_from(start: int, stop: int, most: int) -> list[slice]:
    return [slice(start + span.start, start + span.stop) for span in spans(stop - start, most)]


class NarrowKernel(KernelCache):
    """For dense points with so few features that computing a value costs less than storing it."""

    def _new_rows(
        self, points: Array, coefs: Array, gamma: float, *, among: Any = None, slots: Any = None
    ) -> Array:
        queries: Any = self.data.queries(self.rows[points])
        total = np.zeros(len(self.rows if among is None else among))

        def add(item: Tile) -> None:
            (tile, others), kernel = item, (self.form, gamma)
            work = aligned((3 + queries.shape[1], _STRIP), self.data.dtype)
            add_recomputed(queries, coefs, others, kernel, work, total[tile])

        self.threads.map(add, self._all_tiles if among is None else self._tiles(among))
        return total


def sum_rows(
    matrix: Array, rows: Array, coefs: Array, kernel: Function, threads: ThreadPool, n: int
) -> Array:
    """coefs @ kernel(matrix[rows, :n])."""
    total = np.zeros(n)

    def add(tile: slice) -> None:
        work = np.empty((2, tile.stop - tile.start), matrix.dtype)
        add_weighted(matrix, rows, coefs, kernel, work, total[tile], tile.start)

    if len(rows):
        threads.map(add, spans(len(total), _WIDTH))
    return total


class WorkingGram:
    """The working set's Gram matrix. Points that stay in the set keep their kernel values."""

    def __init__(self, cache: KernelCache, gamma: float, memory: Array, n_points: int) -> None:
        self.cache, self.gamma, self.memory = cache, gamma, memory
        side = min(math.isqrt(len(memory)), n_points + LANES)
        self.capacity = side // LANES * LANES
        self.values = memory[: self.capacity**2].reshape(self.capacity, -1)
        self.points = np.zeros(0, np.intp)

    def load(self, points: Array) -> Array:
        """Make these the working set. Returns the order in which the matrix has them."""
        places = np.full(len(self.cache.rows), -1)
        places[points] = np.arange(len(points))
        order = places[self.points]
        n_kept = int(np.count_nonzero(order >= 0))
        old, new = n_kept + np.flatnonzero(order[n_kept:] >= 0), np.flatnonzero(order[:n_kept] < 0)
        move_points(self.values, len(order), old.astype(np.uint32), new.astype(np.uint32), n_kept)
        order[new], places[self.points] = order[old], -1
        order = np.concatenate([order[:n_kept], np.flatnonzero(places[points] >= 0)])
        self.points, n = points[order], len(points)
        if np.may_share_memory(self.memory, self.cache.store):
            self.cache.release(n * self.capacity)
        self.cache.fill_gram(self.points, self.gamma, self.values, n_kept)
        self.values[:n, n : n + LANES] = 0  # SMO reads whole vectors
        return order

    def weighted_sum(self, coefs: Array) -> Array:
        places, kernel = np.flatnonzero(coefs != 0), (AS_GIVEN, 1.0)
        return sum_rows(
            self.values, places, coefs[places], kernel, self.cache.threads, len(self.points)
        )
