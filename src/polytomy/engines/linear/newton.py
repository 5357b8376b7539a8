"""Truncated Newton on many problems in step, so that each product with X serves them all."""

import numpy as np

from polytomy._threads import ThreadPool
from polytomy._types import Array
from polytomy.engines.linear import losses
from polytomy.engines.linear.batch import Batch
from polytomy.engines.linear.conjugate_gradients import ConjugateGradients, Step
from polytomy.engines.linear.preconditioner import Preconditioner

_ROUGH_STEPS = 12  # a problem that needs more is stiff, and rough steps would only crawl


class Newton:
    """The state of the problems that are still open. Arrays have one row for each."""

    def __init__(self, batch: Batch, w: Array, threads: ThreadPool) -> None:
        self.batch, self.w, self.problems = batch, w, np.arange(len(w))
        if w[:, 1:].any():
            self.z = batch.matrices.forward(w)
        else:
            self.z = np.repeat(w[:, :1] * batch.objective.constant, batch.costs.shape[1], axis=1)
        self.values, self.slopes, self.curvatures = batch.evaluate(w, self.z)
        self.is_open, self.last_gains = np.ones(len(w), dtype=bool), np.full(len(w), np.inf)
        self.solver = ConjugateGradients(batch, Preconditioner(batch, self.curvatures), threads)
        self.final_w, self.final_slopes = np.empty_like(w), np.empty_like(self.z)

    def move_toward(self, guess: Array) -> None:
        step = guess - self.w
        self._move(step, self.batch.matrices.forward(step))

    def minimise(self, steps: Array, most_steps: int) -> tuple[Array, Array]:
        """Step until each problem looks solved, or gets no further. Returns w and the slopes.

        `steps` counts each problem's steps.
        """
        rough_steps = 0 if self.batch.objective.loss == losses.SQUARED else _ROUGH_STEPS
        while self.is_open.any():
            self._drop_finished()
            residual, bounds = self.solver.descent(self.w, self.slopes, self.curvatures)
            gains = self.batch.gains(self.w, self.values)
            allowed = self.batch.tolerance(self.values, gains)
            has_ended = (steps[self.problems] >= most_steps) | ~np.isfinite(bounds)
            self._finish(has_ended | (bounds <= 0.7 * allowed), self.slopes)
            if not self.is_open.any():
                break
            residual[~self.is_open], bounds[~self.is_open] = 0, 0
            steps[self.problems] += self.is_open
            rough = np.sqrt(self.batch.objective.accuracy) * np.minimum(self.values, gains)
            self._step(residual, bounds, gains, rough if rough_steps > 0 else np.inf)
            rough_steps -= 1
        return self.final_w, self.final_slopes

    def _step(self, residual: Array, bounds: Array, gains: Array, rough: Array | float) -> None:
        def goal(more: Array) -> Array:
            values = np.maximum(self.values - more, 0.01 * self.values)
            return 0.5 * self.batch.tolerance(values, gains + more)

        step = self.solver.solve(residual, bounds, goal, rough)
        is_solved = self.is_open & (step.bounds <= goal(step.gains))
        predicted = self.slopes + self.curvatures * step.z if is_solved.any() else None
        lengths = self._move(step.w, step.z)
        if predicted is not None:
            gaps = self._likely_gaps(step, lengths, predicted)
            allowed = self.batch.tolerance(self.values, self.batch.gains(self.w, self.values))
            self._finish(is_solved & (gaps <= 0.7 * allowed), predicted)
        is_noise = step.gains < 500 * np.finfo(self.w.dtype).eps * self.values
        is_stuck = (lengths == 0) | is_noise & (step.gains > self.last_gains / 4)
        self._finish(is_stuck | step.is_cut_short, self.slopes)
        self.last_gains = step.gains

    def _likely_gaps(self, step: Step, lengths: Array, predicted: Array) -> Array:
        """The slopes that the quadratic model predicts cancel the gradient, so they prove a point
        a step or two sooner than the loss's own slopes there.
        """
        cut_off = self.batch.make_feasible(predicted)
        gradient = step.bounds + cut_off * self.solver.mean_norm / 2
        return gradient + (1 - lengths) ** 2 * step.gains + self.batch.loss_gaps(self.z, predicted)

    def _move(self, step: Array, step_z: Array) -> Array:
        batch, lengths = self.batch, np.empty(len(step))
        point = losses.Point(self.w, self.z, self.slopes, self.curvatures, self.values)
        losses.line_search(batch.loss, batch.penalty, point, (step, step_z), out=lengths)
        return lengths

    def _finish(self, is_finished: Array, slopes: Array) -> None:
        is_finished = is_finished & self.is_open
        if is_finished.any():
            problems = self.problems[is_finished]
            self.final_w[problems] = self.w[is_finished]
            self.final_slopes[problems] = slopes[is_finished]
            self.is_open &= ~is_finished

    def _drop_finished(self) -> None:
        kept = np.flatnonzero(self.is_open)
        if len(kept) > 0.8 * len(self.is_open):  # copying the rest would cost more
            return
        self.batch = self.batch.take(kept)
        self.solver.keep(self.batch, kept)
        for name in ("problems", "is_open", "w", "z", "values", "slopes", "curvatures"):
            setattr(self, name, getattr(self, name)[kept])
        self.last_gains = self.last_gains[kept]
