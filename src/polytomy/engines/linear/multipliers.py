"""The method of multipliers for an SVM on dense X, with Newton's method inside.

Newton's method finds about one of a stiff SVM's corners a step. So each *stage* maximises the dual
less (alpha - anchor)^2 / (2 sigma cost) for each row, where the anchors are the last stage's alphas
(Rockafellar 1976). In the primal that is a softer squared hinge, moved by anchor / (sigma cost),
and for the plain hinge cut off where alpha reaches the cost. Sigma grows from stage to stage.
"""

from typing import NamedTuple

import numpy as np

from polytomy._compiled import compiled, epsilon, like
from polytomy._threads import ThreadPool
from polytomy._types import Array
from polytomy.engines.linear import losses
from polytomy.engines.linear.batch import Batch
from polytomy.engines.linear.cg_loops import dot
from polytomy.engines.linear.hessians import Hessians
from polytomy.engines.linear.losses import HINGE, SQUARED_HINGE, Line, polynomial, polynomial_gap

_FIRST_EIGENVALUE = 1000.0  # the mean one of the first stage's Hessian, at most
_GROWTH = 10.0, 4.0, 3.0, 2.0  # of sigma, after a stage of 1, 2, 3 or more steps
# Steps that gain no more than rounding does, and don't shrink the gradient, before giving up.
_IDLE_STEPS = 8


class _Stages(NamedTuple):
    """The softened problems. Arrays have one row for each."""

    costs: Array  # of the squared hinge
    offsets: Array  # X @ w less the z that it is evaluated at
    caps: Array  # the shortfall beyond which it is linear
    sigmas: Array
    scales: Array  # a free row's curvature over its true cost
    steps: Array  # in this stage
    idle_steps: Array
    least_squares: Array  # of this stage's gradients
    objectives: Array  # the true ones
    gaps: Array  # the rows' part of the true duality gap


class MethodOfMultipliers:
    def __init__(self, batch: Batch, w: Array, slopes: Array, threads: ThreadPool) -> None:
        """`slopes` give the first anchors."""
        self.batch, self.hessians = batch, Hessians(batch, threads)
        n_problems, loss = len(batch), batch.objective.loss
        sigmas = _FIRST_EIGENVALUE * min(batch.costs.shape[1], w.shape[1]) / batch.stiffness
        sigmas = np.fmin(sigmas, 0.9 if loss == HINGE else 1e6)
        z = batch.matrices.forward(w) if w.any() else np.zeros_like(slopes)
        self.point = losses.Point(w, z, slopes, np.empty_like(z), np.empty(n_problems))
        self.problems = np.arange(n_problems)  # -1 once finished
        self.stages = _Stages(*np.zeros((2, *z.shape), z.dtype), *np.zeros((8, n_problems)))
        self.stages.sigmas[:], self.stages.objectives[:] = sigmas, batch.constant_values
        _begin_stages(loss, batch.costs, self.stages, self.point, np.ones(n_problems, bool))

    def minimise(self, steps: Array, most_steps: int) -> tuple[Array, Array]:
        """Step until each problem looks solved, or gets no further. Returns w and the slopes.

        `steps` counts each problem's steps.
        """
        final_w, final_slopes = np.empty_like(self.point.w), np.empty_like(self.point.z)
        while True:
            is_done = self._prepare(steps[self.problems] >= most_steps) & (self.problems >= 0)
            if is_done.any():
                done, self.problems[is_done] = self.problems[is_done], -1
                final_w[done] = self.point.w[is_done]
                final_slopes[done] = self.point.slopes[is_done]
            kept = np.flatnonzero(self.problems >= 0)
            if not len(kept):
                return final_w, final_slopes
            steps[self.problems[kept]] += 1
            if len(kept) <= 0.7 * len(self.problems):  # or else copying them would cost more
                self._keep(kept)
            self._step()

    def _prepare(self, has_ended: Array) -> Array:
        """Begin the stages that are due, and find the residuals. Returns who is finished."""
        batch, point, stages = self.batch, self.point, self.stages
        allowed = 0.8 * batch.tolerance(stages.objectives, batch.gains(point.w, stages.objectives))
        is_due = np.isfinite(stages.gaps) & (stages.gaps > 0.7 * allowed) & ~has_ended
        _begin_stages(batch.objective.loss, batch.costs, stages, point, is_due)
        self.residual = -point.w - batch.matrices.backward(point.slopes)
        squares = np.vecdot(self.residual, self.residual) / 2
        stages.idle_steps[(squares < stages.least_squares / 2) & ~is_due] = 0
        np.fmin(stages.least_squares, squares, out=stages.least_squares)
        return has_ended | (stages.gaps + squares <= allowed) | (stages.idle_steps >= _IDLE_STEPS)

    def _step(self) -> None:
        batch, point, stages = self.batch, self.point, self.stages
        step = self.hessians.solve(self.problems, stages.scales, point.curvatures, self.residual)
        along, lengths = (step, batch.matrices.forward(step)), np.empty(len(step))
        loss = losses.Loss(SQUARED_HINGE, stages.costs, stages.caps)
        losses.line_search(loss, batch.penalty, point, along, out=lengths)
        falls = np.vecdot(step, self.residual).astype(np.float64)
        _review(batch.objective.loss, batch.costs, stages, point, (lengths, falls), along[1])

    def _keep(self, kept: Array) -> None:
        self.batch = self.batch.take(kept)
        self.problems, self.residual = self.problems[kept], self.residual[kept]
        self.point = losses.Point(*(array[kept] for array in self.point))
        self.stages = _Stages(*(array[kept] for array in self.stages))


@compiled
def _review(
    loss: int,
    costs: Array,
    stages: _Stages,
    point: losses.Point,
    step: tuple[Array, Array],
    scratch: Array,
) -> None:
    """A stage ends with a full step whose slope is small beside how far the alphas have moved.

    Then the problem gets its true objective and gap. Otherwise the gap is infinite.
    """
    (lengths, falls), rounding = step, 16 * epsilon(costs)
    for p in range(len(costs)):
        cost, slopes, offsets, z = costs[p], point.slopes[p], stages.offsets[p], scratch[p]
        sigma, zero = like(z, stages.sigmas[p]), like(z, 0)
        moved, total = zero, 0.0
        for t in range(len(z)):
            size, z[t] = abs(cost[t]), point.z[p, t] + offsets[t]
            change = slopes[t] + sigma * size * offsets[t]
            moved += change * (change / size) if size > zero else zero
            shortfall = like(z, 1) - (z[t] if cost[t] > zero else -z[t])
            shortfall = shortfall if shortfall > zero else zero
            total += size * (shortfall if loss == HINGE else shortfall * shortfall)
        stages.steps[p], stages.gaps[p] = stages.steps[p] + 1, np.inf
        is_idle = not lengths[p] * falls[p] > rounding * point.values[p]
        stages.idle_steps[p] += is_idle
        if is_idle or (lengths[p] > 0.8 and falls[p] * sigma <= 0.5 * moved):
            stages.objectives[p] = total + dot(point.w[p], point.w[p]) / 2
            stages.gaps[p] = polynomial_gap(loss, cost, z, slopes)


@compiled
def _begin_stages(
    loss: int, costs: Array, stages: _Stages, point: losses.Point, chosen: Array
) -> None:
    """Anchor the `chosen` problems at their slopes, with a larger sigma."""
    for p in range(len(costs)):
        if not chosen[p]:
            continue
        if stages.steps[p]:
            stages.sigmas[p] *= _GROWTH[min(int(stages.steps[p]), len(_GROWTH)) - 1]
        sigma = stages.sigmas[p]
        scale = sigma if loss == HINGE else sigma / (1 + sigma / 2)
        stages.scales[p], stages.caps[p] = scale, 1 / scale if loss == HINGE else np.inf
        stages.steps[p], stages.gaps[p], stages.least_squares[p] = 0, np.inf, np.inf
        cost, z, slopes, offsets = costs[p], point.z[p], point.slopes[p], stages.offsets[p]
        softer, zero = stages.costs[p], like(z, 0)
        for t in range(len(z)):
            offset = -slopes[t] / (like(z, sigma) * abs(cost[t])) if cost[t] != zero else zero
            z[t], offsets[t] = z[t] + offsets[t] - offset, offset
            softer[t] = like(z, scale / 2) * cost[t]
        line = Line(softer, z, cost, slopes, point.curvatures[p], stages.caps[p])
        point.values[p] = polynomial(SQUARED_HINGE, line, 0.0) + dot(point.w[p], point.w[p]) / 2
