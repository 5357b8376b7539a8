"""Where a solver gets its base values: from a whole block, or row by row as it needs them."""

from typing import NamedTuple, Protocol

import numpy as np

from polytomy._threads import Crew, spans
from polytomy._types import Array
from polytomy.engines.kernel_svm import loops
from polytomy.engines.kernel_svm.mirror import mirror
from polytomy.engines.kernel_svm.scratch import Scratch
from polytomy.engines.kernel_svm.space import Rows, Space

_STRIP = 256  # rows of a square block computed by one product
_TILE = 256, 2048  # rows and columns that are computed and used while in the processor's cache
_SUM_WIDTH = 2048


class Square(NamedTuple):
    """The base values among some points, in either of the forms that `loops.smo` takes."""

    base: Array
    factors: Array
    rows: Array
    columns: Array

    @classmethod
    def stored(cls, base: Array, rows: Array, columns: Array) -> "Square":
        no_factors = np.empty((0, 0), base.dtype)
        return cls(base, no_factors, rows.astype(np.uint32), columns.astype(np.uint32))


class BaseValues(Protocol):
    """The base values among some points, which are numbered from 0."""

    is_cached: bool  # and so for one problem at a time

    def square(self, points: Array) -> Square: ...

    def subtract(
        self, points: Array, coefs: Array, form: loops.Form, gamma: float, residual: Array
    ) -> None:
        """residual -= coefs @ K[points]."""


def fill_square(space: Space, rows: Rows, out: Array, crew: Crew) -> Array:
    """All the base values among `rows`. Only those above the diagonal are computed."""
    n = len(out)
    tiles = spans(n, 8 * _STRIP)
    targets = [space.targets(_within(rows, tile)) for tile in tiles]

    def fill_strip(strip: slice) -> None:
        queries = space.queries(_within(rows, strip))
        for tile, points in zip(tiles, targets, strict=True):
            if tile.start < strip.start < tile.stop and isinstance(points, np.ndarray):
                tile, points = slice(strip.start, tile.stop), points[strip.start - tile.start :]
            if tile.stop > strip.start:
                space.products(queries, points, out[strip, tile])

    def mirror_strip(strip: slice) -> None:
        mirror(out, strip.start, strip.stop, n)

    crew.map(fill_strip, spans(n, _STRIP))
    crew.map(mirror_strip, spans(n, _STRIP)[:-1])
    return out


def _within(rows: Rows, span: slice) -> Rows:
    if isinstance(rows, slice):
        return slice(rows.start + span.start, rows.start + span.stop)
    return rows[span]


def _subtract_stored(
    store: Array,
    rows: Array,
    coefs: Array,
    form: loops.Form,
    gamma: float,
    residual: Array,
    crew: Crew,
) -> None:
    def subtract(span: slice) -> None:
        work = np.empty((2, span.stop - span.start), store.dtype)
        loops.subtract_rows(store, rows, coefs, span.start, form, gamma, work, residual[span])

    if len(rows):
        crew.map(subtract, spans(len(residual), _SUM_WIDTH))


class Whole:
    """Base values that have all been computed."""

    is_cached = False

    def __init__(self, base: Array, crew: Crew) -> None:
        self.base, self.crew = base, crew

    def square(self, points: Array) -> Square:
        return Square.stored(self.base, points, points)

    def subtract(
        self, points: Array, coefs: Array, form: loops.Form, gamma: float, residual: Array
    ) -> None:
        _subtract_stored(self.base, points, coefs, form, gamma, residual, self.crew)


class Streamed:
    """Computes the rows of the points that move, and keeps the `capacity` most recently used."""

    is_cached = True

    def __init__(
        self, space: Space, rows: Array, capacity: int, scratch: Scratch, crew: Crew
    ) -> None:
        self.space, self.rows, self.scratch, self.crew = space, rows, scratch, crew
        pieces = spans(len(rows), _TILE[1])
        self.tiles = [(span, space.targets(_run(rows[span]))) for span in pieces]
        self.store = scratch.get("values", capacity * len(rows), space.dtype).reshape(-1, len(rows))
        self.slots = np.full(len(rows), -1)  # each point's row of `store`
        self.owners = np.full(capacity, -1)
        self.last_used = np.zeros(capacity, dtype=np.int64)
        self.clock = 0

    def square(self, points: Array) -> Square:
        n, slots = len(points), self.slots[points]
        stored, missing = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
        numbers = np.arange(n)
        if not len(missing):
            return Square.stored(self.store, slots, points)
        base = self.scratch.get("square", n * n, self.space.dtype).reshape(n, n)
        if len(missing) > n // 2:
            fill_square(self.space, self.rows[points], base, self.crew)
            return Square.stored(base, numbers, numbers)
        queries = self.space.queries(self.rows[points[missing]])
        self.space.products(queries, self.space.targets(self.rows[points]), base[: len(missing)])
        loops.gather_rows(self.store, slots[stored], points.astype(np.uint32), base[len(missing) :])
        places = np.argsort(np.concatenate([missing, stored]))
        return Square.stored(base, places, numbers)

    def subtract(
        self, points: Array, coefs: Array, form: loops.Form, gamma: float, residual: Array
    ) -> None:
        slots = self.slots[points]
        hit = slots >= 0
        self.clock += 1
        self.last_used[slots[hit]] = self.clock
        _subtract_stored(self.store, slots[hit], coefs[hit], form, gamma, residual, self.crew)
        points, coefs = points[~hit], coefs[~hit]
        slots = self._make_room(points)
        height = _TILE[0]
        batches = [
            (self.space.queries(self.rows[points[span]]), coefs[span], slots[span])
            for span in spans(len(points), height)
        ]

        def subtract_tile(tile: tuple[slice, Array]) -> None:
            span, targets = tile
            buffer = np.empty((height + 2, span.stop - span.start), self.space.dtype)
            for queries, coefs, slots in batches:
                base, rows = buffer[: len(coefs)], np.arange(len(coefs))
                self.space.products(queries, targets, base)
                loops.subtract_rows(base, rows, coefs, 0, form, gamma, buffer[-2:], residual[span])
                if len(slots):
                    self.store[slots, span] = base[: len(slots)]

        if batches:
            self.crew.map(subtract_tile, self.tiles)

    def _make_room(self, points: Array) -> Array:
        """Slots for as many of the points as fit without evicting a row that was just used."""
        slots = np.argsort(self.last_used, kind="stable")[: len(points)]
        slots = slots[self.last_used[slots] < self.clock]
        evicted = self.owners[slots]
        self.slots[evicted[evicted >= 0]] = -1
        self.owners[slots], self.last_used[slots] = points[: len(slots)], self.clock
        self.slots[points[: len(slots)]] = slots
        return slots


class Factored(Streamed):
    """For so few dense features that multiplying them out costs no more than fetching a result."""

    is_cached = False

    def __init__(self, space: Space, rows: Array, scratch: Scratch, crew: Crew) -> None:
        super().__init__(space, rows, 0, scratch, crew)

    def square(self, points: Array) -> Square:
        rows, numbers = self.rows[points], np.arange(len(points), dtype=np.uint32)
        return Square(self.space.queries(rows), self.space.targets(rows), numbers, numbers)


def _run(rows: Array) -> Rows:
    """Ascending rows as a slice where they are consecutive, which saves copying them."""
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows
