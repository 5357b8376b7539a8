"""The fitted map from each label's score to its log-odds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from polytomy._checks import expect, expect_array
from polytomy._types import Array
from polytomy.probability.sigmoids import Sigmoids

_WIDEST = 70.0  # its sinh is past any score


@dataclass(frozen=True, eq=False)
class LabelCalibrator:
    """For each label a sigmoid, whose log-odds then pass through a rising, piecewise linear curve.

    A sigmoid alone is too sure at one end or the other, as scores are seldom linear in log-odds.
    """

    sigmoids: Sigmoids
    knots: Array  # where the curve bends, ascending
    gradients: Array  # (segments, labels), with one more segment than knots
    offsets: Array  # the curve's height at 0
    floors: Array | None = None  # log-odds; their odds are added to the curve's

    def log_odds(self, scores: Array, labels: Any = slice(None)) -> Array:
        """Of rows x labels; or with `labels`, of single scores, such as a CSR matrix's `data`."""
        sigmoids = self.sigmoids
        straight = scores.astype(np.float64).clip(-sigmoids.limit, sigmoids.limit)
        straight *= sigmoids.slopes[labels]
        straight += sigmoids.intercepts[labels]
        result = np.zeros_like(straight) + self.offsets[labels]
        for gradients, length in zip(self.gradients, segments(straight, self.knots), strict=True):
            result += np.multiply(length, gradients[labels], out=length)
        return self.raised(result, labels)

    def raised(self, log_odds: Array, labels: Any = slice(None)) -> Array:
        """The curve's log-odds, raised above the floors without a change in their order."""
        return log_odds if self.floors is None else np.logaddexp(log_odds, self.floors[labels])

    def scores_at(self, log_odds: Any) -> Array:
        """The score that each label must exceed to exceed these log-odds, by bisection."""
        low, high = np.full((2, len(self.offsets)), [[-_WIDEST], [_WIDEST]])
        for _ in range(64):
            middle = (low + high) / 2
            is_above = self.log_odds(np.sinh(middle)) > log_odds
            low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
        return np.sinh(low)

    def shifted(self, log_odds: Array) -> Self:
        floors = None if self.floors is None else self.floors + log_odds
        return replace(self, offsets=self.offsets + log_odds, floors=floors)

    def take(self, labels: Array) -> Self:
        old = self.sigmoids
        sigmoids = Sigmoids(old.slopes[labels], old.intercepts[labels], old.limit)
        curves = self.knots, self.gradients[:, labels], self.offsets[labels]
        return type(self)(sigmoids, *curves, None if self.floors is None else self.floors[labels])

    def validate(self) -> None:
        expect_array(self.offsets, "calibration", (None,), "f")
        expect(isinstance(self.sigmoids, Sigmoids), "calibration")
        self.sigmoids.validate(len(self.offsets))
        expect_array(self.knots, "calibration", (None,), "f")
        expect_array(self.gradients, "calibration", (len(self.knots) + 1, len(self.offsets)), "f")
        expect(np.all(np.diff(self.knots) > 0) and np.all(self.gradients > 0), "calibration")
        if self.floors is not None:
            expect_array(self.floors, "calibration", self.offsets.shape, "f")


def segments(values: Array, knots: Array) -> Iterator[Array]:
    """How much of the way from 0 to each value lies in each segment.

    >>> [float(length[0]) for length in segments(np.array([-5.0]), np.array([-3.0, 0.0]))]
    [-2.0, -3.0, 0.0]
    """
    for low, high in pairwise([-np.inf, *knots, np.inf]):
        yield values.clip(low, high) - np.clip(0, low, high)
