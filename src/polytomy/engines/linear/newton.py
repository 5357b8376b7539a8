"""Truncated Newton on many problems in step, so that each product with X serves them all.

A problem stops on a bound, not on a small gradient: the penalty makes the objective strongly
convex, so it is within |gradient|^2 / 2 of its minimum.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from polytomy._threads import Crew, spans
from polytomy._types import Array
from polytomy.engines.linear import loops
from polytomy.engines.linear.matrices import Matrices
from polytomy.engines.linear.objective import Objective
from polytomy.engines.linear.preconditioner import Preconditioner

_ROUGH_STEPS = 12  # a problem that needs more is stiff, and rough steps would only crawl
_FLOAT32_STEPS = 30
_FLOAT32_ITERATIONS = 150  # in one solve; more show that float32 is too coarse


@dataclass
class Progress:
    """Where each problem stands. Solvers update it in place."""

    w: Array
    steps: Array
    converged: Array

    def take(self, problems: Array, dtype: Any) -> "Progress":
        return Progress(
            self.w[problems].astype(dtype), self.steps[problems], self.converged[problems]
        )

    def put(self, problems: Array, other: "Progress") -> None:
        self.w[problems], self.steps[problems] = other.w, other.steps
        self.converged[problems] = other.converged


class Newton:
    """The state of the problems that are still open. Arrays have one row for each."""

    def __init__(
        self,
        matrices: Matrices,
        costs: Array,
        objective: Objective,
        w: Array,
        anchors: Array | None = None,
        sharpness: float = 1.0,
    ) -> None:
        self.matrices, self.costs, self.objective, self.w = matrices, costs, objective, w
        self.anchors = costs[:, :0].copy() if anchors is None else anchors
        self.sharpness, self.penalty = sharpness, objective.penalty(w.shape[1], w.dtype)
        # Bounds weigh a free intercept's gradient by how far the features lie from the origin.
        self.reach = float(matrices.spreads.sum(axis=1).max())
        self.slack = np.ones_like(self.penalty)
        self.slack[0] += objective.intercept_is_free * min(self.reach, 1e30)
        self.z = matrices.forward(w) if w[:, 1:].any() else self._constant_z()
        self.slopes, self.curvatures = np.empty_like(costs), np.empty_like(costs)
        self.values = np.empty(len(w))
        self.has_given_up = self.is_crowded = False
        self.rough_steps = 0 if objective.loss == loops.SQUARED else _ROUGH_STEPS
        self.move(np.zeros_like(w), np.zeros_like(costs), np.zeros(len(w)))
        has_one_hessian = (
            objective.loss == loops.SQUARED
            and len(matrices.rows) == 1
            and bool(np.all(self.curvatures == self.curvatures[0]))
        )
        is_logistic = objective.loss == loops.LOGISTIC
        self.preconditioner = Preconditioner(
            self.penalty, costs.shape[1], is_logistic, has_one_hessian
        )

    def _constant_z(self) -> Array:
        return np.repeat(self.w[:, :1] * self.objective.constant, self.costs.shape[1], axis=1)

    def minimise(self, accuracy: float, progress: Progress, crew: Crew) -> None:
        problems, is_single = np.arange(len(self.w)), self.w.dtype == np.float32
        limit = self.objective.max_steps
        limits = np.minimum(progress.steps + _FLOAT32_STEPS if is_single else limit, limit)
        limits = np.broadcast_to(limits, problems.shape)
        done, last_gains = np.zeros(len(problems), dtype=bool), np.full(len(problems), np.inf)
        while True:
            residual, bounds = self.descent()
            done |= bounds <= accuracy * self.values
            progress.converged[problems] = done
            go_on = ~done & (progress.steps[problems] < limits[problems]) & np.isfinite(bounds)
            go_on &= not self.has_given_up
            if np.count_nonzero(go_on) <= 0.8 * len(problems):
                progress.w[problems] = self.w
                if not go_on.any():
                    return self._in_smaller_batches(accuracy, progress, problems, crew)
                problems, residual, bounds = problems[go_on], residual[go_on], bounds[go_on]
                done, last_gains = done[go_on], last_gains[go_on]
                self.keep(np.flatnonzero(go_on))
                go_on = go_on[go_on]
            residual[~go_on], bounds[~go_on] = 0, 0
            is_minimal, last_gains = self.take_step(residual, bounds, accuracy, last_gains, crew)
            done |= go_on & is_minimal
            progress.steps[problems] += go_on

    def _in_smaller_batches(
        self, accuracy: float, progress: Progress, problems: Array, crew: Crew
    ) -> None:
        """Go on with problems that need their factors, if those didn't all fit in memory."""
        waiting = np.flatnonzero(~progress.converged[problems] & self.is_crowded)
        for span in spans(len(waiting), self.preconditioner.room()):
            batch = waiting[span]
            part = progress.take(problems[batch], self.w.dtype)
            arguments = self.matrices.take(batch), self.costs[batch], self.objective, self.w[batch]
            Newton(*arguments, self.anchors[batch], self.sharpness).minimise(accuracy, part, crew)
            progress.put(problems[batch], part)

    def take_step(
        self, residual: Array, bounds: Array, accuracy: float, last_gains: Array, crew: Crew
    ) -> tuple[Array, Array]:
        """One Newton step. Returns whether its model showed that no more are needed, and its gain.

        The gradient's bound can be far too cautious, and this one then ends the search.
        """
        allowed = accuracy * self.values
        step, step_z, gains, solved = self.solve_model(residual, bounds, allowed, crew)
        is_minimal = solved & (gains <= allowed / 2) & self._is_believable(step, allowed)
        before = self.curvatures > 0 if self.objective.is_svm and is_minimal.any() else None
        self.move(step, step_z, gains)
        if before is not None:
            is_minimal &= self._has_held(before)
        if self.w.dtype == np.float64:  # or nothing is left but rounding
            is_minimal |= solved & (gains < 1e-13 * self.values) & (gains > last_gains / 4)
        return is_minimal, gains

    def _is_believable(self, step: Array, allowed: Array) -> Any:
        """Whether rounding in the products of a step with the Hessian can hide no real gain."""
        if self.w.dtype == np.float64:
            return True
        return (1e-7 * self.masses * self.reach) ** 2 * np.vecdot(step, step) < allowed

    def _has_held(self, before: Array) -> Array:
        """Whether an SVM's model held: no row crossed the hinge's corner, or of many hardly any."""
        n_crossed = np.count_nonzero(before != (self.curvatures > 0), axis=1)
        n_spare = np.count_nonzero(before, axis=1) - 20 * self.w.shape[1]
        return 1000 * n_crossed <= np.maximum(n_spare, 0)

    def descent(self) -> tuple[Array, Array]:
        """Minus the gradient, and a bound on how far each objective is above its minimum."""
        residual, bounds = np.zeros_like(self.w), np.empty(len(self.w))
        pulled_back = self.matrices.backward(self.slopes)
        ones = np.ones(len(self.w))
        loops.update_residual(self.penalty, self.slack, self.w, pulled_back, ones, residual, bounds)
        self.masses = np.maximum(self.curvatures.sum(axis=1), 1e-20, dtype=np.float64)
        if self.objective.intercept_is_free:
            bounds += residual[:, 0].astype(np.float64) ** 2 / (2 * self.masses)
        return residual, bounds

    def solve_model(
        self, residual: Array, bounds: Array, allowed: Array, crew: Crew
    ) -> tuple[Array, Array, Array, Array]:
        """Conjugate gradients on the quadratic model: the step, X @ step, its gain, and whether
        the model has been minimised to within `allowed`.
        """
        step, step_z = np.zeros_like(self.w), np.zeros_like(self.z)
        direction, work = np.zeros_like(self.w), np.empty_like(self.w)
        progress, lengths, gains = np.zeros((3, len(step)))
        is_open = bounds > 0
        # Far from the minimum the model is too rough to be worth solving well.
        rough = np.sqrt(allowed * self.values) if self.rough_steps > 0 else np.inf
        self.rough_steps -= 1
        solved, patience = ~is_open, self.preconditioner.patience(self.matrices, self.curvatures)
        for count in range(1, 10 * min(self.z.shape[1], step.shape[1]) + 100):
            crew.check()
            if count == patience and len(step) > self.preconditioner.room():
                self.has_given_up = self.is_crowded = True
            elif count == patience:
                self.preconditioner.factorise(self.matrices, self.curvatures, crew)
                progress[:] = 0
            self.has_given_up |= count > _FLOAT32_ITERATIONS and step.dtype == np.float32
            if self.has_given_up:
                break
            self.preconditioner.apply(self.matrices, self.masses, residual, work)
            loops.next_direction(residual, work, direction, progress)
            image = self.matrices.forward(direction)
            arguments = self.penalty, self.curvatures, direction, image, progress
            loops.take_step(*arguments, step, step_z, lengths)
            gains += (latest := lengths * progress / 2)
            enough = (gains > rough) & (count * latest <= 0.5 * gains) | ~np.isfinite(gains)
            if self._most(enough | solved, is_open):
                break
            pulled_back = self.matrices.backward(image)
            arguments = self.penalty, self.slack, direction, pulled_back, lengths
            loops.update_residual(*arguments, residual, bounds)
            solved = bounds <= np.maximum(0.7 * allowed, 1e-3 * gains * (gains > rough))
            if self._most(enough | solved, is_open):
                break
            residual[solved & (bounds < 1e-6 * allowed)] = 0  # going on would reach denormals
        return step, step_z, np.nan_to_num(gains), solved

    @staticmethod
    def _most(finished: Array, is_open: Array) -> bool:
        """Stragglers don't hold the others up: they get more Newton steps instead."""
        return bool(np.count_nonzero(is_open & ~finished) <= np.count_nonzero(is_open) // 5)

    def move(self, step: Array, step_z: Array, gains: Array) -> None:
        loops.line_search(
            *(self.objective.loss, self.costs, self.anchors, self.sharpness, self.penalty),
            *(self.w, self.z, step, step_z, gains, self.slopes, self.curvatures, self.values),
        )

    def keep(self, problems: Array) -> None:
        self.matrices = self.matrices.take(problems)
        for name in ("costs", "anchors", "w", "z", "slopes", "curvatures", "values", "masses"):
            setattr(self, name, getattr(self, name)[problems])
        self.preconditioner.keep(problems)
