"""The problems of one block, for every subset, as they are solved in one precision or two."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from polytomy._threads import ThreadPool, spans
from polytomy._types import Array
from polytomy.engines.kernel_svm import loops
from polytomy.engines.kernel_svm.models import Duals
from polytomy.engines.kernel_svm.scratch import Scratch
from polytomy.engines.kernel_svm.solver import WORK_PER_CALL, Problem, Resources, Solver, smo_steps

_FEW_PROBLEMS = 16  # more are halved, in case a thread is idle
_SMO_SHARE = 0.75  # of `tol` in a batch; the rest is left for rounding


class Task(NamedTuple):
    """A block's problems. Its points are the rows that it draws on, sorted by class."""

    form: loops.Form
    stop: loops.Stop
    starts: Array  # of each class
    weights: Array  # subsets x points
    signs: Array  # columns x classes
    costs: Array  # subsets x columns x 2
    gammas: Array  # subsets x columns


class Block:
    """Arrays here are subsets x columns. Problems are solved with LIBSVM's signs, which are the
    opposite of ours, so that a kernel that is not positive definite leads to the same optimum.
    """

    def __init__(self, task: Task, scratch: Scratch, threads: ThreadPool) -> None:
        self.task = task._replace(signs=-task.signs, costs=task.costs[..., ::-1])
        self.scratch, self.threads = scratch, threads
        self.outcomes = np.zeros(task.gammas.shape, loops.OUTCOME)
        self.outcomes["violation"] = np.inf
        # Each subset's non-zero coefficients, in column order: their column, point and value.
        none = np.zeros(0, np.intp)
        self.entries = [(none, none, np.zeros(0)) for _ in task.gammas]

    @property
    def converged(self) -> Array:
        return self.outcomes["violation"] < self.task.stop.tol

    @property
    def unfinished(self) -> Array:
        has_steps_left = self.outcomes["steps"] < self.task.stop.max_steps
        return ~self.converged & (has_steps_left | ~np.isfinite(self.outcomes["violation"]))

    def solve_batches(self, gram: loops.Gram, norms: Array, largest: int) -> None:
        """Try SMO alone, from zero, on the problems that aren't known to be hard."""
        task = self.task
        stop = loops.Stop(_SMO_SHARE * task.stop.tol, min(task.stop.max_steps, smo_steps(largest)))
        most = max(WORK_PER_CALL // (smo_steps(largest) * max(largest, 100)), 1)
        fresh = self.unfinished & (self.outcomes["steps"] < smo_steps(0))
        batches = [
            (subset, columns[span])
            for subset, columns in enumerate(map(np.flatnonzero, fresh))
            for span in spans(len(columns), min(most, max(len(columns) // 2 + 1, _FEW_PROBLEMS)))
        ]

        def solve(at: tuple[int, Array]) -> loops.Solutions:
            subset, columns = at
            batch = loops.Batch(
                starts=task.starts,
                weights=task.weights[subset],
                norms=norms,
                signs=task.signs[columns],
                costs=task.costs[at],
                gammas=task.gammas[at],
            )
            room = np.sum((batch.signs != 0) @ np.diff(task.starts))
            outcomes = np.empty(len(columns), loops.OUTCOME)
            out = loops.Solutions(outcomes, np.empty(room, np.uint32), np.empty(room))
            buffers = self.scratch.for_smo(largest, gram, keeps_rows=True)
            loops.solve_batch(gram, batch, task.form, stop, buffers, np.empty((6, largest)), out)
            used = outcomes["n_support"].sum()
            return loops.Solutions(outcomes, out.support[:used], out.coefs[:used])

        self._record(batches, self.threads.map(solve, batches))

    def solve_singly(
        self, resources: Callable[[], Resources], limit: int | None, report: Callable[[float], None]
    ) -> None:
        """Go on with each unfinished problem, at most `limit` at once."""
        task = self.task
        # A column's folds follow it, while its rows are still cached.
        problems = [(subset, column) for column, subset in np.argwhere(self.unfinished.T)]

        def solve(number: int) -> loops.Solutions:
            subset, column = at = problems[number]
            signs = np.repeat(task.signs[column], np.diff(task.starts))
            columns, support, coefs = self.entries[subset]
            mine, start = (
                slice(*np.searchsorted(columns, [column, column + 1])),
                np.zeros(len(signs)),
            )
            if np.isfinite(self.outcomes["violation"][at]):
                start[support[mine]] = coefs[mine]
            problem = Problem(
                bounds=signs * task.weights[subset] * task.costs[at][(signs > 0) * 1],
                gamma=float(task.gammas[at]),
                start=start,
                steps=int(self.outcomes["steps"][at]) if start.any() else 0,
            )
            with np.errstate(over="ignore", invalid="ignore"):  # the outcome shows an overflow
                solver = Solver(problem, task.form, task.stop, resources())
                return solver.solve(lambda share: report((number + share) / len(problems)))

        solved = self.threads.map(solve, range(len(problems)), limit)
        self._record([(subset, np.array([column])) for subset, column in problems], solved)

    def _record(self, places: list[tuple[int, Array]], solved: list[loops.Solutions]) -> None:
        is_new = np.zeros(self.outcomes.shape, dtype=bool)
        found: dict[int, list[Any]] = {}
        for (subset, columns), (outcomes, support, coefs) in zip(places, solved, strict=True):
            self.outcomes[subset, columns], is_new[subset, columns] = outcomes, True
            owners = np.repeat(columns, outcomes["n_support"])
            found.setdefault(subset, []).append((owners, support, coefs))
        for subset, new in found.items():
            old = self.entries[subset]
            kept = tuple(part[~is_new[subset, old[0]]] for part in old)
            columns, support, coefs = map(np.concatenate, zip(kept, *new, strict=True))
            order = np.argsort(columns, kind="stable") if len(kept[0]) else slice(None)
            self.entries[subset] = columns[order], support[order], coefs[order]

    def duals(self, rows: Array) -> list[Duals]:
        """The solutions, given each point's training row."""
        outcomes, rows = self.outcomes, rows.astype(np.int32)
        # The folds' coefficients are most of the memory, and serve only for calibration.
        is_rough = outcomes["rounding"].max(axis=1) < 0.1 * self.task.stop.tol
        return [
            Duals(
                counts=outcomes["n_support"][subset],
                rows=rows[support],
                coefs=(-coefs).astype(np.float32 if subset and is_rough[subset] else np.float64),
                intercepts=-outcomes["intercept"][subset],
                gammas=self.task.gammas[subset],
                n_iter=outcomes["steps"][subset],
                rounding=outcomes["rounding"][subset],
            )
            for subset, (_, support, coefs) in enumerate(self.entries)
        ]
