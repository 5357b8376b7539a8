"""Solving (penalty + X' diag(curvatures) X) step = residual for a batch of problems in step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from polytomy._threads import ThreadPool
from polytomy._types import Array
from polytomy.engines.linear import cg_loops
from polytomy.engines.linear.batch import Batch
from polytomy.engines.linear.preconditioner import Preconditioner

_MOST_ITERATIONS = {4: 150, 8: 1000}  # by the size of a float: float32 can hand over sooner
_MOST_WITH_NEW_FACTORS = 40  # exact factors need one, so more means that rounding has won


class Step(NamedTuple):
    w: Array
    z: Array  # X @ w
    gains: Array  # by which the step lowers the quadratic model
    bounds: Array  # about what the remaining residual adds to the duality gap
    is_cut_short: bool  # the iterations ran out, or the factors that were due don't fit in memory


class ConjugateGradients:
    def __init__(self, batch: Batch, preconditioner: Preconditioner, threads: ThreadPool) -> None:
        self.matrices, self.penalty, self.threads = batch.matrices, batch.penalty, threads
        self.preconditioner, self.intercept_is_free = preconditioner, not batch.penalty[0]
        # Slopes that don't add up to 0 are rescaled, which moves the gradient by about a row.
        self.mean_norm = min(float(batch.matrices.mean_squares.sum(axis=1).max()), 1e30)
        self.iterations = 0  # since the last factors
        self.norm_weights = np.ones_like(self.penalty)
        self.norm_weights[0] += self.intercept_is_free * self.mean_norm

    def keep(self, batch: Batch, problems: Array) -> None:
        self.matrices = batch.matrices
        self.preconditioner.keep(problems)

    def descent(self, w: Array, slopes: Array, curvatures: Array) -> tuple[Array, Array]:
        """Minus the gradient, and about what it adds to the duality gap. It starts a solve."""
        self.curvatures = curvatures
        self.masses = np.maximum(curvatures.sum(axis=1), 1e-200, dtype=np.float64)
        residual = np.zeros_like(w)
        return residual, self._subtract(
            residual, w, self.matrices.backward(slopes), np.ones(len(w))
        )

    def _subtract(self, residual: Array, w: Array, pulled_back: Array, lengths: Array) -> Array:
        bounds, move = np.empty(len(w)), (lengths, w, pulled_back)
        cg_loops.update_residual(self.penalty, self.norm_weights, move, residual, out=bounds)
        if self.intercept_is_free:
            bounds += residual[:, 0].astype(np.float64) ** 2 / self.masses
        return bounds

    def solve(
        self, residual: Array, bounds: Array, goal: Callable[[Array], Array], rough: Array | float
    ) -> Step:
        """Iterate until `bounds` is below the `goal` for the gains so far.

        A step that gains more than `rough` is far from the minimum, where the quadratic model is
        not worth solving well. It ends when its gain levels off (Nash and Sofer 1990).
        """
        matrices, preconditioner, curvatures = self.matrices, self.preconditioner, self.curvatures
        step, step_z = np.zeros_like(residual), np.zeros_like(curvatures)
        direction, work = np.zeros_like(residual), np.empty_like(residual)
        products, lengths, gains = np.zeros((3, len(step)))
        search = cg_loops.Search(direction, products, lengths, step, step_z)
        is_open = bounds > 0
        solved, break_even = ~is_open, preconditioner.break_even(matrices, curvatures)
        if break_even and self.iterations >= break_even and len(step) <= preconditioner.capacity():
            break_even = 1  # short solves have added up to the price of new factors
        count, most = 0, _MOST_ITERATIONS[step.itemsize]
        while (count := count + 1) <= most:
            self.threads.check()
            self.iterations += 1
            if count == break_even:
                if len(step) > preconditioner.capacity():
                    break
                preconditioner.factorise(matrices, curvatures, self.threads)
                products[:], most, self.iterations = 0, count + _MOST_WITH_NEW_FACTORS, 0
            preconditioner.apply(matrices, self.masses, residual, work)
            cg_loops.next_direction(residual, work, search)
            image, pulled_back = matrices.there_and_back(direction, curvatures)
            cg_loops.take_step(self.penalty, curvatures, search, image)
            gains += (latest := lengths * products / 2)
            is_rough = gains > rough
            is_enough = is_rough & (count * latest <= 0.5 * gains) | ~np.isfinite(gains)
            if _most(is_enough | solved, is_open):
                return Step(step, step_z, gains, np.where(solved, bounds, np.inf), False)
            pulled_back = matrices.backward(image) if pulled_back is None else pulled_back
            bounds, allowed = self._subtract(residual, direction, pulled_back, lengths), goal(gains)
            solved = bounds <= np.maximum(allowed, 1e-3 * gains * is_rough)
            if _most(is_enough | solved, is_open):
                return Step(step, step_z, gains, bounds, False)
            residual[bounds < 1e-6 * allowed] = 0  # going on would reach denormals
        return Step(step, step_z, gains, bounds, True)


def _most(finished: Array, is_open: Array) -> bool:
    """Stragglers don't hold the others up: they get more Newton steps instead."""
    return bool(np.count_nonzero(is_open & ~finished) <= np.count_nonzero(is_open) // 5)
