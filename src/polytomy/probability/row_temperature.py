"""A temperature that depends on the row.

The same margin means something else in a row whose scores are all faint, as they are far from the
training data of a kernel machine, than in a row whose scores are all large.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from polytomy._checks import expect_array
from polytomy._types import Array
from polytomy.probability.multinomial import Multinomial, Sample, fit_temperatures, left_out_scores


@dataclass(frozen=True, eq=False)
class RowTemperature:
    """Blends two (inverse) temperatures, for faint rows and strong ones, by a sigmoid."""

    sigmoid: Array  # slope and intercept, in a row's strength
    temperatures: Array

    def shares(self, strength: Array) -> Array:
        strong = expit(self.sigmoid[0] * strength + self.sigmoid[1])
        return np.array([1 - strong, strong])

    def factors(self, strength: Array) -> Array:
        """What each row's estimates are multiplied by."""
        return self.temperatures @ self.shares(strength)

    def validate(self) -> None:
        expect_array(self.sigmoid, "row temperature", (2,), "f")
        expect_array(self.temperatures, "row temperature", (2,), "f")


def row_strength(log_odds: Array) -> Array:
    """The log of the mean size of each row's log-odds, from (columns, rows)."""
    return np.log(np.einsum("ij->j", np.abs(log_odds)) / len(log_odds) + 1e-3)


def fit_row_temperature(
    model: Multinomial, sample: Sample, strength: Array
) -> RowTemperature | None:
    """The row temperature that most improves a model of temperatures, if it earns its place."""
    centre = np.average(strength, weights=sample.weights)
    spread = np.sqrt(np.average((strength - centre) ** 2, weights=sample.weights)) + 1e-3
    row_temperature = RowTemperature(np.array([1, -centre]) / spread, np.ones(2))
    log_p = model.log_proba(sample.estimates, sample.inputs)
    halves = replace(sample, estimates=row_temperature.shares(strength)[:, None] * log_p)
    temperatures = fit_temperatures(replace(model, temperatures=np.ones(2)), halves).temperatures
    constant = left_out_scores(np.ones(1), replace(sample, estimates=log_p[None]))
    is_earned = any(left_out_scores(temperatures, halves) < constant)
    return RowTemperature(row_temperature.sigmoid, temperatures) if is_earned else None
