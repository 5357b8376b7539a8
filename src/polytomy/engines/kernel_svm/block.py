"""The problems of one block, for every variant, as they are solved in one precision or two."""

from collections.abc import Callable

import numpy as np

from polytomy._threads import ThreadPool, spans
from polytomy._types import Array
from polytomy.engines.kernel_svm import loops
from polytomy.engines.kernel_svm.models import Duals
from polytomy.engines.kernel_svm.solver import WORK_PER_CALL, Problem, Resources, Solver, smo_steps
from polytomy.engines.problems import runs

_FEW_PROBLEMS = 16  # more are halved, in case a thread is idle
_SMO_SHARE = 0.75  # of `tol` in a batch; the rest is left for rounding


class Block:
    """`outcomes` and `firsts` are variants x columns.

    A problem's latest solution is in `support` and `coefs`, from its place in `firsts` on.
    """

    def __init__(self, problems: loops.BlockProblems, stop: loops.Stop, threads: ThreadPool):
        self.problems, self.stop, self.threads = problems, stop, threads
        self.outcomes = np.zeros(problems.gammas.shape, loops.OUTCOME)
        self.outcomes["violation"] = np.inf
        self.firsts = np.zeros(problems.gammas.shape, np.intp)
        self.support, self.coefs = np.zeros(0, np.uint32), np.zeros(0)

    @property
    def converged(self) -> Array:
        return self.outcomes["violation"] < self.stop.tol

    @property
    def unfinished(self) -> Array:
        has_steps_left = self.outcomes["steps"] < self.stop.max_steps
        return ~self.converged & (has_steps_left | ~np.isfinite(self.outcomes["violation"]))

    def solve_batches(self, gram: loops.Gram, norms: Array, sizes: Array) -> None:
        """Try SMO alone, from zero, on the problems that aren't known to be hard."""
        largest = int(sizes.max())
        stop = loops.Stop(_SMO_SHARE * self.stop.tol, min(self.stop.max_steps, smo_steps(largest)))
        most = WORK_PER_CALL // (smo_steps(largest) * max(largest, 100))
        chosen = np.argwhere(self.unfinished & (self.outcomes["steps"] < smo_steps(0)))

        def solve(span: slice) -> loops.Solutions:
            batch = loops.Batch(chosen[span].copy(), norms, stop)
            outcomes, room = (
                np.empty(len(batch.chosen), loops.OUTCOME),
                sizes[chosen[span, 1]].sum(),
            )
            out = loops.Solutions(outcomes, np.empty(room, np.uint32), np.empty(room))
            buffers = loops.make_buffers(largest, gram, keeps_rows=True)
            loops.solve_batch(gram, self.problems, batch, buffers, out)
            used = outcomes["n_support"].sum()
            return loops.Solutions(outcomes, out.support[:used].copy(), out.coefs[:used].copy())

        batches = spans(len(chosen), min(most, max(len(sizes) // 2 + 1, _FEW_PROBLEMS)))
        self._record(chosen, self.threads.map(solve, batches))

    def solve_singly(
        self, resources: Callable[[], Resources], limit: int | None, report: Callable[[float], None]
    ) -> None:
        """Go on with each unfinished problem, at most `limit` at once."""
        # A column's variants follow it, while its rows are still cached.
        chosen = np.argwhere(self.unfinished.T)[:, ::-1]

        def solve(number: int) -> loops.Solutions:
            problem = self._problem(*chosen[number])
            with np.errstate(over="ignore", invalid="ignore"):  # the outcome shows an overflow
                solver = Solver(problem, self.problems.form, self.stop, resources())
                return solver.solve(lambda share: report((number + share) / len(chosen)))

        self._record(chosen, self.threads.map(solve, range(len(chosen)), limit))

    def _problem(self, variant: int, column: int) -> Problem:
        problems, at = self.problems, (variant, column)
        signs = np.repeat(problems.signs[column], np.diff(problems.starts))
        bounds = signs * problems.weights[variant] * problems.costs[at][(signs > 0) * 1]
        outcome, start = self.outcomes[at], np.zeros(len(signs))
        if np.isfinite(outcome["violation"]):
            mine = slice(self.firsts[at], self.firsts[at] + outcome["n_support"])
            start[self.support[mine]] = self.coefs[mine]
        steps = int(outcome["steps"]) if start.any() else 0
        return Problem(bounds, float(problems.gammas[at]), start, steps)

    def _record(self, chosen: Array, solved: list[loops.Solutions]) -> None:
        if solved:
            outcomes, support, coefs = zip(*solved, strict=True)
            at = tuple(chosen.T)
            self.outcomes[at] = np.concatenate(outcomes)
            counts = self.outcomes["n_support"][at]
            self.firsts[at] = len(self.coefs) + np.cumsum(counts) - counts
            self.support = np.concatenate([self.support, *support])
            self.coefs = np.concatenate([self.coefs, *coefs])

    def duals(self, variant: int, rows: Array) -> Duals:
        """A variant's solutions, given each point's training row."""
        outcomes, firsts = self.outcomes[variant], self.firsts[variant]
        entries = runs(firsts, firsts + outcomes["n_support"])[0]
        return Duals(
            counts=outcomes["n_support"],
            rows=rows[self.support[entries]],
            coefs=self.coefs[entries],
            intercepts=outcomes["intercept"],
            gammas=self.problems.gammas[variant],
            n_iter=outcomes["steps"],
            rounding=outcomes["rounding"],
        )
