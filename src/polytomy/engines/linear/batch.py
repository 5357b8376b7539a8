"""Problems that are solved in step, and the proof that one of them is solved.

Any feasible slopes bound how far the objective at w is above its minimum, by the duality gap

    |penalty * w + slopes @ X|^2 / 2 + the rows' Fenchel-Young terms at z = X @ w.

Solvers only propose w and slopes. Both products are computed afresh here, so nothing that a solver
believes, or that has drifted in its updates, can make a problem count as converged.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from polytomy._types import Array
from polytomy.engines.linear import losses
from polytomy.engines.linear.matrices import Matrices
from polytomy.engines.linear.objective import DEFAULT_ACCURACY, Objective


@dataclass(frozen=True)
class Batch:
    """Arrays have one row for each problem."""

    objective: Objective
    matrices: Matrices
    costs: Array  # of each row, with y as its sign
    stiffness: Array  # the sum of cost * |x|^2, which is large where the penalty is weak
    constant_values: Array  # the objective of the best model without coefficients

    def __len__(self) -> int:
        return len(self.costs)

    def take(self, problems: Array) -> Self:
        if len(problems) == len(self):
            return self
        return replace(
            self,
            matrices=self.matrices.take(problems),
            costs=self.costs[problems],
            stiffness=self.stiffness[problems],
            constant_values=self.constant_values[problems],
        )

    @property
    def dtype(self) -> np.dtype:
        return self.costs.dtype

    @cached_property
    def penalty(self) -> Array:
        return self.objective.penalty(self.matrices.mean_squares.shape[1], self.dtype)

    @cached_property
    def loss(self) -> losses.Loss:
        return losses.Loss(self.objective.loss, self.costs, np.full(len(self), np.inf))

    def evaluate(self, w: Array, z: Array) -> tuple[Array, Array, Array]:
        """The objectives, and each row's slope and curvature."""
        point = losses.Point(w, z, np.empty_like(z), np.empty_like(z), np.empty(len(z)))
        losses.evaluate(self.loss, self.penalty, point)
        return point.values, point.slopes, point.curvatures

    def gains(self, w: Array, values: Array) -> Array:
        """How much better than the constant model the minimum is, at least, if w is near it."""
        rounding = 16 * np.finfo(self.dtype).eps * values
        return np.maximum(self.constant_values - values - rounding, _squares(w[:, 1:]) / 2)

    def tolerance(self, values: Array, gains: Array) -> Array:
        """The duality gap to reach: small beside both the objective and the gain.

        Where the penalty is strong the coefficients hardly move the margins, so the intercept has
        to be that much more exact.
        """
        scale = np.minimum(values, gains * self._strength)
        return np.maximum(self.objective.accuracy * scale, self._floor * values)

    @cached_property
    def _strength(self) -> Array:
        return np.minimum(self.stiffness, 1)

    @cached_property
    def _floor(self) -> Array:
        """The relative gap that float64 can still show. At a corner, errors are not squared."""
        least = 1e-12 if self.objective.loss == losses.HINGE else 0.0
        return np.clip(64 * rounding(self.stiffness, np.float64), least, 1e-8)

    def make_feasible(self, slopes: Array) -> Array:
        """In place. Returns the sum of the squares that were cut off."""
        moved, objective = np.empty(len(self)), self.objective
        losses.make_feasible(objective.loss, self.costs, objective.intercept_is_free, slopes, moved)
        return moved

    def loss_gaps(self, z: Array, slopes: Array) -> Array:
        gaps = np.empty(len(self))
        losses.loss_gaps(self.objective.loss, self.costs, z, slopes, gaps)
        return gaps

    def duality_gaps(self, w: Array, slopes: Array) -> tuple[Array, Array]:
        """The objectives at w, and bounds on how far they are above their minima."""
        z = self.matrices.forward(w)
        values = self.evaluate(w, z)[0]
        self.make_feasible(slopes)
        gradient = (w + self.matrices.backward(slopes))[:, int(self.objective.intercept_is_free) :]
        gaps = _squares(gradient) / 2 + self.loss_gaps(z, slopes)
        if self.dtype == np.float32:
            gaps = (np.sqrt(gaps) + np.sqrt(rounding(self.stiffness, np.float32) * values)) ** 2
        return values, gaps


def rounding(stiffness: Array, dtype: type) -> Array:
    """The relative gap that rounding X, and the products with it, can hide."""
    return float(np.finfo(dtype).eps) ** 2 * (1 + stiffness)


def _squares(vectors: Array) -> Array:
    return np.vecdot(vectors, vectors).astype(np.float64)


@dataclass
class Progress:
    """Each problem's best point so far. Solvers offer better ones."""

    w: Array
    slopes: Array  # that came with it
    values: Array  # its objective, with room for rounding
    gaps: Array  # how far that is proved to be from the minimum
    steps: Array
    converged: Array

    @classmethod
    def start(cls, batch: Batch, intercepts: Array) -> Self:
        w = np.zeros((len(batch), len(batch.penalty)), batch.dtype)
        w[:, 0] = intercepts
        values, steps = batch.constant_values * (1 + 1e-14), np.zeros(len(w), dtype=np.int64)
        gaps, converged = np.full(len(w), np.inf), np.zeros(len(w), dtype=bool)
        return cls(w, np.zeros_like(batch.costs), values, gaps, steps, converged)

    def offer(self, batch: Batch, problems: Array, w: Array, slopes: Array) -> None:
        """Keep the points that are no worse, and mark those that are proved.

        `batch` holds only `problems`.
        """
        values, gaps = batch.duality_gaps(w, slopes)
        is_open = ~self.converged[problems] & np.isfinite(values)
        is_proved = is_open & (gaps <= batch.tolerance(values, batch.gains(w, values)))
        is_kept = is_proved | is_open & (values <= self.values[problems])
        kept = problems[is_kept]
        self.w[kept], self.slopes[kept] = w[is_kept], slopes[is_kept]
        self.values[kept] = values[is_kept] * (1 + 16 * float(np.finfo(batch.dtype).eps))
        self.gaps[problems] = np.fmin(self.gaps[problems], gaps)
        self.converged[problems] |= is_proved

    def accept_default_accuracy(self, batch: Batch) -> None:
        """Where rounding, and not `max_iter`, has kept a tighter proof out of reach."""
        scale = np.clip(batch.gains(self.w, self.values), 1e-6 * self.values, self.values)
        has_steps_left = self.steps < batch.objective.max_steps
        self.converged |= has_steps_left & (self.gaps <= DEFAULT_ACCURACY * scale)
