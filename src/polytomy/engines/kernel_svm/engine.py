"""Fits `SVC`'s dual for every column and variant, from shared kernel values."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from polytomy._compiled import aligned
from polytomy._threads import Memo, ThreadPool
from polytomy._types import Array
from polytomy.engines.column_warnings import name_in_error
from polytomy.engines.interface import ColumnWarning, Engine, FittedBlock, FittedPath, RunBlocks
from polytomy.engines.kernel_svm.batches import BlockProblems
from polytomy.engines.kernel_svm.block import Block
from polytomy.engines.kernel_svm.gram import KernelCache, NarrowKernel
from polytomy.engines.kernel_svm.gram_loops import mirror
from polytomy.engines.kernel_svm.held_out import HeldOutScorer, SolvedBlock
from polytomy.engines.kernel_svm.kernel import Kernel, check_squares, gammas
from polytomy.engines.kernel_svm.kernel_loops import AS_GIVEN, noise
from polytomy.engines.kernel_svm.models import Duals, KernelModels
from polytomy.engines.kernel_svm.plan import Blocks, Sizes, make_plan
from polytomy.engines.kernel_svm.points import (
    DensePoints,
    Points,
    PrecomputedPoints,
    Preprocessor,
    find_centre,
)
from polytomy.engines.kernel_svm.smo import LANES, Gram, Stop
from polytomy.engines.kernel_svm.solver import Resources
from polytomy.engines.problems import MOST_COEFFICIENTS, Problems, side_costs

_EPS32, _EPS64 = (float(np.finfo(dtype).eps) for dtype in (np.float32, np.float64))
_ADVICE = "Scale the features, for example with StandardScaler, or lower C."


class KernelEngine(Engine):
    name = "kernel_svm"
    refers_to_rows = True
    varies = frozenset({"C", "class_weight", "gamma"})

    def __init__(self, problems: Problems) -> None:
        super().__init__(problems)
        svc, X, targets = problems.learner, problems.X, problems.targets
        self.kernel, self.order, search = Kernel.of(svc), targets.order, problems.search
        if search:  # held-out rows are scored from the same products
            self.order = np.append(self.order, np.flatnonzero(targets.labels < 0))
        if self.kernel.name == "precomputed" and sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported.")
        self.sizes = np.add(*targets.code.side_totals(np.diff(targets.starts))).astype(np.intp)
        problems.check_size(self.sizes.sum(), MOST_COEFFICIENTS, "dual coefficients")
        sizes = Sizes(
            n_rows=len(self.order),
            n_features=X.shape[1],
            n_columns=len(self.sizes),
            n_variants=len(problems.subsets),
            largest=int(self.sizes.max()),
            is_pairs=targets.code.pairs is not None,
            n_paths=search.n_paths if search else 0,
        )
        self.plan = make_plan(sizes, problems.budget)
        self.grouping = Blocks(targets, self.sizes, self.plan)
        self.concurrency = self.plan.concurrency
        self.centre = find_centre(X, targets.order, self.kernel)
        self.gammas = gammas(problems)
        C = np.minimum([float(learner.C) for learner in problems.learners], 1e100)  # it may be inf
        self.costs = C[:, None, None] * side_costs(problems, by_weight=False)
        weights = 1.0 if problems.weights is None else problems.weights[self.order]
        self.weights = problems.subsets.take(self.order, axis=1) * weights
        self.stop = Stop(float(svc.tol), int(svc.max_iter) if svc.max_iter >= 0 else 2**62)
        # Where it stops, or which optimum it finds, would otherwise depend on the start.
        self.is_path = bool(search) and svc.max_iter < 0 and self.kernel.name != "sigmoid"
        self.shared = Memo()
        if search:  # paths share products unless they subtract different features pair by pair
            far = self._preprocessor.far.tobytes() if self.kernel.name == "rbf" else b""
            self.shared = search.shared.get(far, Memo)

    @cached_property
    def _preprocessor(self) -> Preprocessor:
        X, search = self.problems.X, self.problems.search
        prepare = partial(Preprocessor.of, X, self.centre, self.kernel)
        if not search:
            return prepare(self.gammas.max())
        given = (new.get("gamma", 0) for new in search.settings)
        largest = max([self.gammas.max(), *(item for item in given if not isinstance(item, str))])
        # A candidate with folds of its own solves on fewer rows than the search has.
        return search.shared.get((X.shape, largest), partial(prepare, largest))

    def blocks(self, columns: Array) -> list[Array]:
        return self.grouping.split(columns)

    def solve(self, columns: Array, threads: ThreadPool) -> Iterator[FittedBlock]:
        _, rows, block = self._solve(columns, threads)
        training_rows = self.order[rows].astype(np.int32)
        for variant in range(len(self.gammas)):
            part = block.duals(variant, training_rows)
            yield FittedBlock(variant, columns, part, self._warnings(columns, block, variant))

    def fit_path(self, run: RunBlocks, threads: ThreadPool) -> FittedPath:
        solved, data = run(self._solve), self._data(np.float64)
        warnings, has_failed = [], np.zeros(len(self.gammas), bool)
        repeats = np.arange(len(self.gammas)) > 0
        for columns, _, block in solved:
            repeats[1:] &= np.all(block.outcomes[1:] == block.outcomes[:-1], axis=1)
            for variant in np.flatnonzero(~block.converged.all(axis=1)):
                try:
                    warnings += self._warnings(columns, block, int(variant))
                except ValueError:
                    has_failed[variant] = True
        gram = self._whole_gram(data, threads)
        scorer = HeldOutScorer(solved, data, gram and gram.values, np.argsort(self.order))
        return FittedPath(scorer, warnings, has_failed, repeats)

    def _solve(self, columns: Array, threads: ThreadPool) -> SolvedBlock:
        signs, tile = self.problems.targets.signs(columns), self.grouping.tile_of(columns[0])
        is_used = signs.any(axis=0) | self.plan.stores_all
        classes = np.concatenate(tile) if tile else np.flatnonzero(is_used)
        rows, starts = self.problems.targets.places(classes)
        problems = BlockProblems(
            form=self.kernel.form,
            starts=starts,
            weights=self.weights.take(rows, axis=1),
            signs=signs.take(classes, axis=1),
            costs=self.costs.take(columns, axis=1),
            gammas=self.gammas.take(columns, axis=1),
        )
        block = Block(problems, self.stop, threads, is_path=self.is_path)
        rows = np.arange(len(self.order)) if self.plan.stores_all else rows
        # float32 is twice as fast. Where it turns out too coarse, float64 goes on.
        for dtype in (np.float32, np.float64)[not self._suits_float32(columns) :]:
            if block.unfinished.any():
                self._work_on(block, columns, rows, self._data(dtype))
        return SolvedBlock(columns, rows, block)

    def _work_on(self, block: Block, columns: Array, rows: Array, data: Points) -> None:
        threads, form, largest = block.threads, self.kernel.form, int(self.sizes[columns].max())
        gram = self._shared_gram(columns[0], rows, data, threads)
        is_batched = gram is not None and largest <= self.plan.small
        if gram and is_batched:
            solve = block.solve_paths if self.is_path else block.solve_batches
            solve(gram, data.norms[rows], self.sizes[columns])
            if data.dtype == np.float32 or not block.unfinished.any():
                return
        itemsize = np.dtype(data.dtype).itemsize
        size = min(self.plan.memory // itemsize, 2 * (largest + LANES) ** 2)
        has_one_gamma = not np.ptp(block.problems.gammas)

        def exact() -> KernelCache:
            return KernelCache(self._data(np.float64), rows, form, threads)

        def resources(memory: Array) -> Resources:
            cache: KernelCache
            is_narrow = isinstance(data, DensePoints) and not self.plan.caches_rows
            if gram is None and is_narrow:
                cache = NarrowKernel(data, rows, form, threads)
            elif gram is None:
                cache = KernelCache(
                    data, rows, form, threads, memory=memory, has_one_gamma=has_one_gamma
                )
            elif gram.factors.size:
                cache = KernelCache(data, rows, form, threads)
            else:
                cache = KernelCache.whole(data, rows, gram, threads)
            return Resources(cache, exact, memory)

        if is_batched:
            block.solve_singly(
                lambda: resources(aligned((size,), data.dtype)), None, lambda _: None
            )
        else:  # one at a time, with the same kernel cache
            with self._memory(size * itemsize) as memory:
                shared = resources(memory.view(data.dtype))
                block.solve_singly(lambda: shared, 1, partial(self.report, columns))

    @contextmanager
    def _memory(self, n_bytes: int) -> Iterator[Array]:
        """A finished block's memory serves the next, which saves page faults."""
        spare: list[Array] = self.shared.get("spare memory", list)
        memory = np.empty(0, np.uint8)
        with suppress(IndexError):
            memory = spare.pop()
        if len(memory) < n_bytes:
            memory = aligned((n_bytes,), np.uint8)
        yield memory[:n_bytes]
        spare.append(memory)

    def _suits_float32(self, columns: Array) -> bool:
        """Whether even a small solution would be right in float32."""
        if self.kernel.name == "sigmoid":  # not convex, so rounding could lead to another optimum
            return False
        if self.is_path and self.sizes[columns].max() <= self.plan.small:
            return False
        norms = self._data(np.float32).norms
        typical, largest = self.shared.get("norms", lambda: (norms.mean(), norms.max()))
        gamma, cost = self.gammas[:, columns].max(), self.costs[:, columns].max()
        is_in_range = typical > 1e-20 and largest < 1e20 and 1e-20 < gamma < 1e20
        as_vector, as_target = noise.py_func(np.float64(typical), self.kernel.form, gamma)
        return bool(
            is_in_range and 12 * _EPS32 * min(cost, 1) * as_vector * as_target < self.stop.tol
        )

    def _data(self, dtype: type) -> Points:
        """The rows, sorted by class and ready to multiply."""

        def prepare() -> Points:
            X = self.problems.X
            if self.kernel.name == "precomputed":
                return PrecomputedPoints(X, self.order, dtype)
            data: Points = self._preprocessor.transform(X, dtype, self.order)
            if dtype == np.float64:
                check_squares(data.norms)
            return data

        return self.shared.get(("data", dtype), prepare)

    def _shared_gram(
        self, column: int, rows: Array, data: Points, threads: ThreadPool
    ) -> Gram | None:
        """The Gram matrix of all a block's rows, if the plan has one."""
        form, no_factors = self.kernel.form, np.empty((0, 0), data.dtype)
        if tile := self.grouping.tile_of(column):
            if isinstance(data, DensePoints) and not self.plan.stores_tiles:
                return Gram(data.queries(rows), data.targets(rows), form)
            return Gram(self._tile(tile, data, threads), no_factors, form)
        return self._whole_gram(data, threads)

    def _whole_gram(self, data: Points, threads: ThreadPool) -> Gram | None:
        form, rows = self.kernel.form, np.arange(len(self.order))
        # The float32 matrix may still be there when some columns need one in float64.
        fits = data.dtype == np.float32 or 12 * len(rows) ** 2 < 0.9 * self.problems.budget
        if not (self.plan.stores_all and (fits or len(rows) <= self.plan.small)):
            return None
        # With one gamma for all, even the kernel values are shared.
        has_one_gamma = not self.problems.search and np.all(self.gammas == self.gammas[0, 0])
        first, later = (form, AS_GIVEN) if has_one_gamma else (AS_GIVEN, form)
        fill = partial(self._square, KernelCache(data, rows, first, threads))
        values = self.shared.get(("all", data.dtype), fill, threads)
        return Gram(values, np.empty((0, 0), data.dtype), later)

    def _square(self, cache: KernelCache) -> Array:
        n = len(cache.rows)
        out = np.empty((n, n), cache.data.dtype)
        cache.fill_gram(np.arange(n), float(self.gammas[0, 0]), out)
        return out

    def _tile(self, groups: list[Array], data: Points, threads: ThreadPool) -> Array:
        """The products of one or two groups. A group's with itself serve all of its tiles."""
        starts = self.problems.targets.starts
        runs = [slice(starts[classes[0]], starts[classes[-1] + 1]) for classes in groups]
        n_bytes = self.grouping.n_own_values * np.dtype(data.dtype).itemsize
        keeps = n_bytes < self.problems.budget / 4

        def with_itself(run: slice) -> Array:
            fill = partial(self._square, KernelCache(data, np.r_[run], AS_GIVEN, threads))
            return self.shared.get((run.start, data.dtype), fill, threads) if keeps else fill()

        own = [with_itself(run) for run in runs]
        if len(own) == 1:
            return own[0]
        split, n = len(own[0]), len(own[0]) + len(own[1])
        tile = aligned((n, n), data.dtype)
        tile[:split, :split], tile[split:, split:] = own
        with np.errstate(over="ignore", invalid="ignore"):
            data.products(data.queries(runs[0]), data.targets(runs[1]), tile[:split, split:])
        mirror(tile, slice(0, split), split, n)
        return tile

    def _warnings(self, columns: Array, block: Block, variant: int) -> list[ColumnWarning]:
        """One for each column that didn't converge. A model that is mere noise is an error."""
        outcomes, warnings = block.outcomes, []
        for place in np.flatnonzero(~block.converged[variant]):
            outcome, column = outcomes[variant, place], int(columns[place])
            error = outcome["rounding"] * _EPS64 / _EPS32
            if not (error < 0.25 and outcome["violation"] < np.inf):
                too_large = ValueError(
                    "The kernel's values, or C, are too large to compute with: the margins are not "
                    f"finite, or are lost in rounding. {_ADVICE}"
                )
                name_in_error(too_large, self.problems.name(column))
                raise too_large
            cause = "rounding errors exceed tol" if 20 * error > self.stop.tol else "no progress"
            if outcome["steps"] >= self.stop.max_steps:
                cause = f"max_iter={self.stop.max_steps}"
            message = f"Solver terminated early ({cause}). {_ADVICE}"
            warnings.append(ColumnWarning(column, ConvergenceWarning, message))
        return warnings

    def adopt(self, models: KernelModels, rows: Array) -> Duals:
        duals = models.duals(self.centre)
        return replace(duals, rows=rows[duals.rows])

    def assemble(self, parts: Sequence[Any], places: Array) -> KernelModels:
        return KernelModels.of(
            parts, places, self.kernel, self.problems.X, self.problems.targets, self.centre
        )
