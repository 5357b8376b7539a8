"""Solving duals: small ones whole and in batches, large ones by working sets."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polytomy._threads import Crew
from polytomy._types import Array
from polytomy.engines.kernel_svm import loops, working_set
from polytomy.engines.kernel_svm.base_values import BaseValues, Square
from polytomy.engines.kernel_svm.kernel import Kernel
from polytomy.engines.kernel_svm.scratch import Scratch

# `tol` is split between the solver's stopping rule and the rounding of float32 kernel values.
_SOLVER_SHARE = 0.75
_WORK_PER_CALL = 4 * 10**8  # steps x points, a fraction of a second: Ctrl-C waits for a call
# Working sets grow quickly, to save rounds. They grow slowly where a new point's row costs far more
# than a known one's, or where steps are so many that a smaller set makes the fit cheaper.
_GROWTH, _CACHED_GROWTH, _HARD_GROWTH = 0.8, 0.25, 0.1


class Solution(NamedTuple):
    points: Array
    coefs: Array
    intercept: float
    steps: int
    converged: bool


@dataclass(frozen=True)
class Solver:
    kernel: Kernel
    form: loops.Form  # what is left to apply to the base values
    tol: float
    max_steps: int
    largest_set: int

    def rounding(self, dtype: Any, gamma: Any, size: Any, weighted_size: Any) -> Any:
        """The likely error in a margin, given sum(beta^2) and sum(beta^2 * |x|^2)."""
        with np.errstate(invalid="ignore", over="ignore"):
            noise = self.kernel.noise(gamma, weighted_size / np.maximum(size, 1e-300))
            return np.finfo(dtype).eps * noise * np.sqrt(size)

    def trusts(self, dtype: Any, gamma: Any, size: Any, weighted_size: Any) -> Any:
        """Whether a solution of this size is right to `tol`, or as right as we can make it."""
        error = self.rounding(dtype, gamma, size, weighted_size)
        return (error < (1 - _SOLVER_SHARE) * self.tol) | (dtype == np.float64)

    def first_steps(self, n_points: int) -> int:
        """How long to run on a whole small problem. A harder one does better on working sets."""
        return min(self.max_steps, 1000 + 5 * n_points)

    def batch_size(self, n_points: int) -> int:
        return max(_WORK_PER_CALL // (self.first_steps(n_points) * max(n_points, 100)), 1)

    def solve_batch(
        self,
        square: Square,
        starts: Array,
        signs: Array,
        weights: Array,
        norms: Array,
        costs: Array,
        gammas: Array,
        scratch: Scratch,
    ) -> tuple[Array, Array, Array]:
        """`loops.solve_many`'s support, coefficients and summary."""
        sizes = (signs != 0) @ np.diff(starts)
        n = int(sizes.max())
        support, coefs = np.empty(sizes.sum(), np.uint32), np.empty(sizes.sum())
        summary = np.empty((len(signs), len(loops.SUMMARY)))
        used = loops.solve_many(
            *(square.base, square.factors, starts, signs, weights, norms, costs, self.form, gammas),
            *(_SOLVER_SHARE * self.tol, self.first_steps(n), scratch.for_smo(n, square.factors)),
            *(np.empty(n, np.uint32), np.empty((4, n)), support, coefs, summary),
        )
        return support[:used], coefs[:used], summary

    def solve(
        self,
        values: BaseValues,
        bounds: Array,
        norms: Array,
        gamma: float,
        start: Solution | None,
        dtype: Any,
        scratch: Scratch,
        crew: Crew,
    ) -> Solution:
        """Solve on working sets. `bounds` is each point's C with its sign; 0 leaves a point out.

        It stops early, with a solution that `trusts` refuses, once `dtype` has become too coarse.
        """
        form, state = self.form, np.zeros((4, len(bounds)))
        residual, beta = state[0], state[1]
        state[0], state[2], state[3] = np.sign(bounds), np.minimum(bounds, 0), np.maximum(bounds, 0)
        steps = start.steps if start else 0
        if start:
            beta[start.points] = start.coefs
            values.subtract(start.points.astype(np.intp), start.coefs, form, gamma, residual)
        is_hard = steps > 5 * int(np.count_nonzero(bounds))
        while True:
            crew.check()
            top, bottom, n_free, n_used, *sizes = working_set.survey(state, norms)
            # Below the rounding of the residuals, more steps would only chase noise.
            tol = max(_SOLVER_SHARE * self.tol, float(self.rounding(np.float64, gamma, *sizes)))
            gap, level = top - bottom, (top + bottom) / 2
            if not gap >= tol or steps >= self.max_steps or not self.trusts(dtype, gamma, *sizes):
                break
            growth = _HARD_GROWTH if is_hard else _CACHED_GROWTH if values.is_cached else _GROWTH
            points = working_set.choose(state, n_free, n_used, growth, self.largest_set, self.tol)
            inner = state.take(points, axis=1)
            inner[0] -= level
            allowed = min(self.max_steps - steps, _WORK_PER_CALL // max(len(points), 100))
            square = values.square(points)
            taken, _ = loops.smo(
                *(*square, form, gamma, inner, max(0.05 * gap, 0.5 * tol), allowed),
                scratch.for_smo(len(points), square.factors),
            )
            moves = inner[1] - beta[points]
            if not moves.any():
                break
            steps += taken
            is_hard = taken * len(points) > 2 * int(np.count_nonzero(moves)) * len(bounds)
            beta[points] = inner[1]
            values.subtract(points[moves != 0], moves[moves != 0], form, gamma, residual)
        support = np.flatnonzero(beta != 0)
        converged = gap < max(self.tol, min(tol, 1e-3))
        overflowed = np.isnan(top) or not np.isfinite(self.kernel.noise(gamma, norms.max()))
        intercept = np.nan if overflowed else loops.offset(state, len(beta))
        return Solution(support, beta[support], intercept, steps, converged)
