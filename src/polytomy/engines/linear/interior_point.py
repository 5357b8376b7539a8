"""A primal-dual interior-point method (Mehrotra 1992), for what the quick solvers can't finish.

With large values or a weak penalty every loss acts like a hinge, and Newton's method finds about
one of its corners a step. This method needs some tens of steps whatever the scale of the data.

Each row has a dual variable alpha, and at the minimum penalty * w = (y * alpha) @ X. The loss ties
alpha to the row's margin y * z, and bounds it:

    squared          1 - alpha / (2 cost)           no bounds
    squared hinge    1 - alpha / (2 cost)           0 <= alpha
    hinge            1                              0 <= alpha <= cost
    logistic         log((cost - alpha) / alpha)    0 <= alpha <= cost

Each bound has a *slack*, alpha's distance from it, and a multiplier, by which the margin may differ
from that table. Their products are brought down to 0 together.
"""

from typing import NamedTuple

import numpy as np

from polytomy._threads import ThreadPool
from polytomy._types import Array
from polytomy.engines.linear import losses
from polytomy.engines.linear.batch import Batch
from polytomy.engines.linear.conjugate_gradients import ConjugateGradients
from polytomy.engines.linear.preconditioner import Preconditioner

_N_BOUNDS = {losses.SQUARED: 0, losses.SQUARED_HINGE: 1, losses.HINGE: 2, losses.LOGISTIC: 2}
_TO_BOUNDARY = 0.99  # of the way to a bound, which a step must not reach
_WIDEST_MARGIN = 1e3  # starting any higher only adds steps
_STALLED_STEPS = 8  # without progress, after which rounding is taken to be the cause


class Direction(NamedTuple):
    w: Array
    alphas: Array
    slacks: Array
    multipliers: Array


class InteriorPoint:
    """Arrays have one row for each problem; slacks and multipliers have that for each bound."""

    def __init__(self, batch: Batch, threads: ThreadPool) -> None:
        self.batch, self.signs = batch, np.sign(batch.costs)
        self.is_used = batch.costs != 0
        self.costs = np.where(self.is_used, np.abs(batch.costs), 1.0)
        n_bounds = _N_BOUNDS[batch.objective.loss]
        self.sides = np.array([1.0, -1.0])[:n_bounds, None, None]  # how a slack moves with alpha
        self.w = np.zeros((len(batch), len(batch.penalty)))
        self.alphas = self.costs / 2
        self.slacks = np.repeat(self.alphas[None], n_bounds, axis=0)
        typical = self.costs.mean(axis=1, where=self.is_used, keepdims=True)
        # Multipliers fall quickly and rise slowly, so they start above any likely margin.
        margins = np.sqrt(np.clip(batch.stiffness, 1, _WIDEST_MARGIN**2))[:, None]
        self.multipliers = margins * typical / self.slacks * self.is_used
        preconditioner = Preconditioner(batch, self.costs * self.is_used, is_exact=True)
        self.solver = ConjugateGradients(batch, preconditioner, threads)

    def minimise(self, steps: Array) -> tuple[Array, Array]:
        """Step until each problem is solved, or gets no further. Returns the best w and slopes.

        `steps` counts each problem's steps.
        """
        best_w, best_slopes = np.zeros_like(self.w), np.zeros_like(self.costs)
        least_values, least_gaps = np.full((2, len(steps)), np.inf)
        problems, waited, allowed = np.arange(len(steps)), np.zeros(len(steps)), np.zeros(1)
        while len(problems):
            self._step(allowed)
            steps[problems] += 1
            batch, slopes = self.batch, -self.signs * self.alphas
            values, gaps = batch.duality_gaps(self.w, slopes)
            allowed = 0.9 * batch.tolerance(values, batch.gains(self.w, values))
            is_lower = (values < least_values[problems]) | (gaps <= allowed)
            is_tighter = (gaps < least_gaps[problems]) | (gaps <= allowed)
            best_w[problems[is_lower]] = self.w[is_lower]
            best_slopes[problems[is_tighter]] = slopes[is_tighter]
            is_nearer = gaps < 0.98 * least_gaps[problems]
            waited = np.where(is_nearer | (values < 0.9 * least_values[problems]), 0, waited + 1)
            least_values[problems] = np.fmin(least_values[problems], values)
            least_gaps[problems] = np.fmin(least_gaps[problems], gaps)
            has_steps_left = steps[problems] < batch.objective.max_steps
            kept = np.flatnonzero((gaps > allowed) & (waited < _STALLED_STEPS) & has_steps_left)
            if 0 < len(kept) < len(problems):
                self._keep(kept)
            problems, waited, allowed = problems[kept], waited[kept], allowed[kept]
        return best_w, best_slopes

    def _step(self, allowed: Array) -> None:
        """Predict how far a pure Newton step would get, then aim that far along the central path.

        `allowed` is the duality gap that will do.
        """
        ratios = self.multipliers / self.slacks
        margins, bends = self._tied_margins()
        errors = margins - self.signs * self.batch.matrices.forward(self.w)
        curvatures = self.is_used / (bends + ratios.sum(axis=0) + ~self.is_used)
        total = np.einsum("bpt,bpt->p", self.slacks, self.multipliers)
        goal = 0.01 * np.maximum(allowed, 0.01 * total)
        self.solver.preconditioner.expire()
        direction = self._direction(errors, curvatures, ratios, np.zeros_like(ratios), goal)
        if len(self.sides):
            reached = self._reach(direction)
            slacks = self.slacks + reached * direction.slacks
            multipliers = self.multipliers + reached * direction.multipliers
            left = np.einsum("bpt,bpt->p", slacks, multipliers)
            share = np.clip(left / total, 0.1, 1) ** 3
            mean = share * total / (len(self.sides) * self.is_used.sum(axis=1))
            aims = mean[:, None] - reached * direction.slacks * direction.multipliers
            direction = self._direction(
                errors, curvatures, ratios, aims * self.is_used / self.slacks, goal
            )
        length = self._reach(direction)
        for name, change in zip(direction._fields, direction, strict=True):
            setattr(self, name, getattr(self, name) + length * change)

    def _tied_margins(self) -> tuple[Array | float, Array | float]:
        """The margins that the loss ties to the alphas, and how fast they fall as those rise."""
        loss = self.batch.objective.loss
        if loss == losses.HINGE:
            return 1.0, 0.0
        if loss == losses.LOGISTIC:
            below, above = self.slacks
            return np.log(above / below), 1 / below + 1 / above
        return 1 - self.alphas / (2 * self.costs), 1 / (2 * self.costs)

    def _direction(
        self, errors: Array, curvatures: Array, ratios: Array, aims: Array, goal: Array
    ) -> Direction:
        """Newton's step toward multipliers of `aims`. Only the step in w needs a linear system."""
        pulls = curvatures * (errors + (self.sides * aims).sum(axis=0))
        residual, bounds = self.solver.descent(
            self.w, -self.signs * (self.alphas + pulls), curvatures
        )
        goal = np.maximum(goal, 1e-20 * bounds)
        step = self.solver.solve(residual, bounds, lambda gains: goal, rough=np.inf)
        alphas = pulls - curvatures * self.signs * step.z
        slacks = self.sides * alphas
        return Direction(step.w, alphas, slacks, aims - self.multipliers - ratios * slacks)

    def _reach(self, direction: Direction) -> Array:
        """How much of a step, problems x 1, keeps the slacks and multipliers positive."""
        falls = np.fmin(direction.slacks / self.slacks, direction.multipliers / self.multipliers)
        return _TO_BOUNDARY / -falls.min(axis=(0, 2), initial=-_TO_BOUNDARY)[:, None]

    def _keep(self, problems: Array) -> None:
        self.batch = self.batch.take(problems)
        self.solver.keep(self.batch, problems)
        for name in ("signs", "is_used", "costs", *Direction._fields):
            setattr(self, name, getattr(self, name).take(problems, axis=-2))
