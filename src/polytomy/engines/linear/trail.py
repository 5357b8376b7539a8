"""Warm starts: what a batch's solutions for stronger penalties say about its next one."""

import numpy as np

from polytomy._types import Array
from polytomy.engines.linear import losses
from polytomy.engines.linear.batch import Batch, Progress

_FASTEST = 4.0  # the most that a move along the path is taken to grow by


class Trail:
    """The last few solutions. It only proposes starts, so it can't make a problem count as solved.

    A plain fit has an empty one.
    """

    def __init__(self) -> None:
        self.points: list[Progress] = []
        self.factors: Array | None = None  # of the last Hessians, which change slowly along a path

    def extend(self, point: Progress) -> None:
        self.points = [*self.points[-2:], point]

    def primal(self, batch: Batch) -> tuple[Array, Array]:
        """The last w, and a guess at the next, for a line search between them."""
        series = [point.w.astype(batch.dtype) for point in self.points]
        return series[-1], self._continued(series)

    def dual(self, batch: Batch) -> tuple[Array, Array]:
        """For an SVM: feasible slopes, scaled to the dual's best along their ray, and their w."""
        slopes = self._continued([point.slopes.astype(batch.dtype) for point in self.points])
        batch.make_feasible(slopes)
        w, alphas = -batch.matrices.backward(slopes), np.abs(slopes)
        shares = alphas / (np.abs(batch.costs) + 1e-30)
        if batch.objective.loss == losses.HINGE:
            scales = np.fmin(alphas.sum(axis=1) / np.vecdot(w, w), 1 / shares.max(axis=1))
        else:
            scales = alphas.sum(axis=1) / (np.vecdot(w, w) + np.vecdot(alphas, shares) / 2)
        scales = np.nan_to_num(scales, posinf=0)[:, None]
        return scales * w, scales * slopes

    def _continued(self, series: list[Array]) -> Array:
        """Moves grow with C while the penalty rules, and then level off or die away. So the next
        is taken to grow as the last one did, and to turn half as much.
        """
        if len(series) < 3:
            return 2 * series[-1] - (series[-2] if len(series) > 1 else 0)
        first, second, third = (point.w[:, 1:] for point in self.points)
        before, last = (np.vecdot(move, move) for move in (second - first, third - second))
        pace = np.fmin(np.sqrt(last / before), _FASTEST).astype(series[0].dtype)[:, None]
        earlier, move = series[1] - series[0], series[2] - series[1]
        return series[2] + pace * (1.5 * move - pace / 2 * earlier)
