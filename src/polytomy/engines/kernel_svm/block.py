"""The problems of one block, for every subset, as they are solved in one precision or two."""

from typing import Any, NamedTuple

import numpy as np

from polytomy._threads import Crew, spans
from polytomy._types import Array
from polytomy.engines.kernel_svm.bank import Duals
from polytomy.engines.kernel_svm.base_values import BaseValues, Square
from polytomy.engines.kernel_svm.loops import (
    CONVERGED,
    COUNT,
    INTERCEPT,
    SIZE,
    STEPS,
    SUMMARY,
    WEIGHTED_SIZE,
)
from polytomy.engines.kernel_svm.scratch import Scratch
from polytomy.engines.kernel_svm.solver import Solution, Solver

_FEW_PROBLEMS = 16  # more are halved, in case a thread is idle


class Points(NamedTuple):
    """The rows that a block draws on, sorted by class."""

    values: BaseValues
    dtype: type
    rows: Array  # in the training data, which identifies a point across precisions
    starts: Array  # of each class
    signs: Array  # columns x classes
    weights: Array  # subsets x points
    norms: Array


class Block:
    """Arrays here are subsets x columns. Problems are solved with LIBSVM's signs, which are the
    opposite of ours, so that a kernel that is not positive definite leads to the same optimum.
    """

    def __init__(
        self,
        solver: Solver,
        gammas: Array,
        costs: Array,
        small_size: int | None,
        scratch: Scratch,
        crew: Crew,
    ) -> None:
        self.solver, self.scratch, self.crew = solver, scratch, crew
        self.small_size = small_size  # the largest problem's points, if all can be solved whole
        self.gammas, self.costs = gammas, costs[..., ::-1]
        self.summary = np.zeros((*gammas.shape, len(SUMMARY)))
        self.settled = np.zeros(gammas.shape, dtype=bool)
        # Each subset's non-zero coefficients, in column order: their column, row and value.
        none = np.zeros(0, np.intp)
        self.entries = [(none, none, np.zeros(0)) for _ in gammas]

    @property
    def converged(self) -> Array:
        return self.summary[..., CONVERGED] > 0

    @property
    def _sizes(self) -> tuple[Array, Array, Array]:
        return self.gammas, self.summary[..., SIZE], self.summary[..., WEIGHTED_SIZE]

    def solve(self, points: Points) -> bool:
        """Work on the unsettled problems, and say whether this precision settled them all."""
        is_cached = points.values.is_cached
        if self.small_size and not is_cached:
            square = points.values.square(np.arange(len(points.rows)))
            self._solve_small(points, square, self.small_size)
        trusted = self.solver.trusts(points.dtype, *self._sizes)
        # A column's folds follow it, while its rows are still cached.
        problems = np.argwhere((trusted & ~self.settled).T)[:, ::-1]
        solutions = self.crew.map(
            lambda problem: self._solve_large(points, *problem),
            problems.tolist(),
            limit=1 if is_cached else None,
        )
        self._record(points, problems, solutions)
        return bool(self.settled.all())

    def _solve_small(self, points: Points, square: Square, largest: int) -> None:
        most = self.solver.batch_size(largest)
        # Starting again in float64 is cheap, unless float32 has shown the problem to be hard.
        fresh = ~self.settled & (self.summary[..., STEPS] < self.solver.first_steps(0))
        batches = [
            (subset, columns[span])
            for subset, columns in enumerate(map(np.flatnonzero, fresh))
            for span in spans(len(columns), min(most, max(len(columns) // 2 + 1, _FEW_PROBLEMS)))
        ]

        def solve(batch: tuple[int, Array]) -> tuple[Array, Array, Array]:
            subset, columns = batch
            support, coefs, summary = self.solver.solve_batch(
                *(square, points.starts, -points.signs[columns], points.weights[subset]),
                *(points.norms, self.costs[subset, columns], self.gammas[subset, columns]),
                self.scratch,
            )
            self.summary[batch] = summary
            owners = np.repeat(columns, summary[:, COUNT].astype(np.intp))
            return owners, points.rows[support], coefs

        found = self.crew.map(solve, batches)
        self._replace(fresh, [subset for subset, _ in batches], found)
        steps = self.summary[..., STEPS]
        self._settle(points, fresh & (self.converged | (steps >= self.solver.max_steps)))

    def _solve_large(self, points: Points, subset: int, column: int) -> Solution:
        signs = np.repeat(-points.signs[column], np.diff(points.starts))
        bounds = signs * points.weights[subset] * self.costs[subset, column][(signs > 0) * 1]
        columns, rows, coefs = self.entries[subset]
        mine, start = slice(*np.searchsorted(columns, [column, column + 1])), None
        if mine.stop > mine.start:
            by_row = np.argsort(points.rows)
            support = by_row[np.searchsorted(points.rows, rows[mine], sorter=by_row)]
            steps = int(self.summary[subset, column, STEPS])
            start = Solution(support, coefs[mine], 0.0, steps, False)
        return self.solver.solve(
            *(points.values, bounds, points.norms, float(self.gammas[subset, column]), start),
            *(points.dtype, self.scratch, self.crew),
        )

    def _record(self, points: Points, problems: Array, solutions: list[Solution]) -> None:
        if not solutions:
            return
        solved, found = np.zeros_like(self.settled), []
        for (subset, column), (support, coefs, *outcome) in zip(problems, solutions, strict=True):
            sizes = coefs @ coefs, coefs**2 @ points.norms[support]
            self.summary[subset, column] = np.array([len(support), *outcome, *sizes])
            solved[subset, column] = True
            found.append((np.full(len(support), column), points.rows[support], coefs))
        self._replace(solved, problems[:, 0].tolist(), found)
        self._settle(points, solved)

    def _replace(self, solved: Array, subsets: list[int], found: list[Any]) -> None:
        for subset in set(subsets):
            old = self.entries[subset]
            kept = tuple(part[~solved[subset, old[0]]] for part in old)
            new = [entries for at, entries in zip(subsets, found, strict=True) if at == subset]
            columns, rows, coefs = map(np.concatenate, zip(kept, *new, strict=True))
            order = np.argsort(columns, kind="stable") if len(kept[0]) else slice(None)
            self.entries[subset] = columns[order], rows[order], coefs[order]

    def _settle(self, points: Points, finished: Array) -> None:
        is_finite = np.isfinite(self.summary[..., INTERCEPT])
        self.settled |= finished & is_finite & self.solver.trusts(points.dtype, *self._sizes)

    def duals(self) -> list[Duals]:
        rounding = self.solver.rounding(np.float32, *self._sizes)
        # The folds' coefficients are most of the memory, and serve only for calibration.
        is_rough = rounding.max(axis=1) < 0.1 * self.solver.tol
        return [
            Duals(
                counts=self.summary[subset, :, COUNT].astype(np.intp),
                rows=rows.astype(np.int32),
                coefs=(-coefs).astype(np.float32 if subset and is_rough[subset] else np.float64),
                intercepts=-self.summary[subset, :, INTERCEPT],
                gammas=self.gammas[subset],
                n_iter=self.summary[subset, :, STEPS].astype(np.int64),
                rounding=rounding[subset],
            )
            for subset, (_, rows, coefs) in enumerate(self.entries)
        ]
