"""The problems of one block, for every variant, as they are solved in one precision or two."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from threading import get_ident

import numpy as np

from polytomy._threads import Memo, ThreadPool, spans
from polytomy._types import Array
from polytomy.engines.kernel_svm import paths
from polytomy.engines.kernel_svm.batches import Batch, BlockProblems, solve_batch
from polytomy.engines.kernel_svm.models import Duals
from polytomy.engines.kernel_svm.smo import Gram, Stop, make_buffers
from polytomy.engines.kernel_svm.solutions import OUTCOME, Solutions
from polytomy.engines.kernel_svm.solver import WORK_PER_CALL, Problem, Resources, Solver, smo_steps
from polytomy.engines.problems import runs

_FEW_PROBLEMS = 16  # more are halved, in case a thread is idle
_PATH_PATIENCE = 16  # times an easy problem's steps, after which `Solver` takes over
_SMO_SHARE = 0.75  # of `tol` in a batch; the rest is left for rounding


class Block:
    """`outcomes` is variants x columns. Each says where its latest solution is in `coefs`."""

    def __init__(self, problems: BlockProblems, stop: Stop, threads: ThreadPool, *, is_path: bool):
        self.problems, self.stop, self.threads, self.is_path = problems, stop, threads, is_path
        self.outcomes = np.zeros(problems.gammas.shape, OUTCOME)
        self.outcomes["violation"] = np.inf
        self.support, self.coefs = np.zeros(0, np.uint32), np.zeros(0)

    @property
    def converged(self) -> Array:
        return self.outcomes["violation"] < self.stop.tol

    @property
    def unfinished(self) -> Array:
        has_steps_left = self.outcomes["steps"] < self.stop.max_steps
        return ~self.converged & (has_steps_left | ~np.isfinite(self.outcomes["violation"]))

    def solve_batches(self, gram: Gram, norms: Array, sizes: Array) -> None:
        """Try SMO alone, from zero, on the problems that aren't known to be hard."""
        largest = int(sizes.max())
        stop = Stop(_SMO_SHARE * self.stop.tol, min(self.stop.max_steps, smo_steps(largest)))
        most = WORK_PER_CALL // (smo_steps(largest) * max(largest, 100))
        chosen = np.argwhere(self.unfinished & (self.outcomes["steps"] < smo_steps(0)))

        def solve(span: slice) -> Solutions:
            batch, out = (
                Batch(chosen[span].copy(), norms, stop),
                _room(sizes[chosen[span, 1]]),
            )
            buffers = make_buffers(largest, gram, keeps_rows=True)
            solve_batch(gram, self.problems, batch, buffers, out)
            return _trimmed(out)

        batches = spans(len(chosen), min(most, max(len(sizes) // 2 + 1, _FEW_PROBLEMS)))
        self._record(chosen, self.threads.map(solve, batches))

    def solve_paths(self, gram: Gram, norms: Array, sizes: Array) -> None:
        """Try SMO and Newton's method on every problem, each variant from the one before."""
        largest, n_variants = int(sizes.max()), len(self.outcomes)
        chosen = np.argwhere(self.unfinished.T)[:, ::-1]
        stop = Stop(self.stop.tol, _PATH_PATIENCE * smo_steps(largest))
        most = WORK_PER_CALL // (n_variants * smo_steps(largest) * (largest + paths.STEP_OVERHEAD))
        spaces = Memo()

        def solve(columns: slice) -> Solutions:
            mine = chosen[n_variants * columns.start : n_variants * columns.stop].copy()
            batch, out = Batch(mine, norms, stop), _room(sizes[mine[:, 1]])
            space = spaces.get(get_ident(), lambda: paths.make_workspace(largest, gram))
            paths.solve_paths(gram, self.problems, batch, space, out)
            return _trimmed(out)

        self._record(chosen, self.threads.map(solve, spans(len(sizes), most)))

    def solve_singly(
        self, resources: Callable[[], Resources], limit: int | None, report: Callable[[float], None]
    ) -> None:
        """Go on with each unfinished problem, at most `limit` at once."""
        # A column's variants follow it, while its rows are still cached.
        chosen = np.argwhere(self.unfinished.T)[:, ::-1]
        is_fresh = self.outcomes["steps"][tuple(chosen.T)] == 0
        follows = self.is_path & is_fresh & (np.diff(chosen[:, 1], prepend=-1) == 0)

        def solve(numbers: Array) -> list[Solutions]:
            first, solved = self._problem(*chosen[numbers[0]]), []
            with np.errstate(over="ignore", invalid="ignore"):  # the outcome shows an overflow
                solver = Solver(first, self.problems.form, self.stop, resources())
                for number in numbers:
                    if follows[number]:
                        solver.widen(self._problem(*chosen[number]).bounds)
                    solved.append(solver.solve(partial(show, number)))
            return solved

        def show(number: int, share: float) -> None:
            report((number + share) / len(chosen))

        chains = np.split(np.arange(len(chosen)), np.flatnonzero(~follows))[1:]
        self._record(chosen, list(chain.from_iterable(self.threads.map(solve, chains, limit))))

    def _problem(self, variant: int, column: int) -> Problem:
        problems, at = self.problems, (variant, column)
        signs = np.repeat(problems.signs[column], np.diff(problems.starts))
        bounds = signs * problems.weights[variant] * problems.costs[at][(signs > 0) * 1]
        outcome, start = self.outcomes[at], np.zeros(len(signs))
        if np.isfinite(outcome["violation"]):
            mine = slice(outcome["first"], outcome["first"] + outcome["n_support"])
            start[self.support[mine]] = self.coefs[mine]
        steps = int(outcome["steps"]) if start.any() else 0
        return Problem(bounds, float(problems.gammas[at]), start, steps)

    def _record(self, chosen: Array, solved: list[Solutions]) -> None:
        if solved:
            outcomes, support, coefs = zip(*solved, strict=True)
            ends = np.cumsum([len(self.coefs), *map(len, coefs)])
            for part, first in zip(outcomes, ends, strict=False):
                part["first"] += first
            self.outcomes[tuple(chosen.T)] = np.concatenate(outcomes, dtype=OUTCOME)
            self.support = np.concatenate([self.support, *support])
            self.coefs = np.concatenate([self.coefs, *coefs])

    def duals(self, variant: int, rows: Array) -> Duals:
        """A variant's solutions, given each point's training row."""
        outcomes = self.outcomes[variant]
        entries = runs(outcomes["first"], outcomes["first"] + outcomes["n_support"])[0]
        return Duals(
            counts=outcomes["n_support"],
            rows=rows[self.support[entries]],
            coefs=self.coefs[entries],
            intercepts=outcomes["intercept"],
            gammas=self.problems.gammas[variant],
            n_iter=outcomes["steps"],
            rounding=outcomes["rounding"],
        )


def _room(sizes: Array) -> Solutions:
    """For the solutions of problems with these numbers of points."""
    total = sizes.sum()
    outcomes = np.empty(len(sizes), OUTCOME)
    return Solutions(outcomes, np.empty(total, np.uint32), np.empty(total))


def _trimmed(room: Solutions) -> Solutions:
    used = room.outcomes[-1]["first"] + room.outcomes[-1]["n_support"]
    return Solutions(room.outcomes, room.support[:used].copy(), room.coefs[:used].copy())
