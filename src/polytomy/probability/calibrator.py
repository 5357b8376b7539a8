"""The fitted map from column evidence to class probabilities."""

from dataclasses import dataclass

import numpy as np

from polytomy._checks import expect, expect_array
from polytomy._types import Array
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.probability.arrays import row_blocks
from polytomy.probability.coupling import log_couple, suitable_methods
from polytomy.probability.estimates import default_estimates, summed_estimate
from polytomy.probability.multinomial import Multinomial
from polytomy.probability.row_temperature import RowTemperature, row_strength
from polytomy.probability.sigmoids import Sigmoids
from polytomy.probability.winners import Decode, decoded_winners, with_winners_on_top

BLEND = "blend"
LEAST_LOG_PROBABILITY = -700.0  # its exponential is still above zero


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Sigmoids, then coupling, then an optional second stage.

    `coupling` is a method of `couple`, BLEND for the default estimates, or None for the columns
    themselves. The last two need a second stage, and only BLEND has a row temperature.
    """

    code: CodeMatrix
    sigmoids: Sigmoids
    coupling: str | None
    column_weights: Array
    second_stage: Multinomial | None = None
    row_temperature: RowTemperature | None = None
    keeps_winner: bool = False  # whether the winner by the fit's decoder stays on top

    def log_proba(self, evidence: Array, decode: Decode) -> Array:
        """Log-probabilities (rows, classes) in float64, from evidence (rows, columns)."""
        estimates, inputs, strength = self.features(evidence)
        if self.row_temperature:
            estimates = estimates * self.row_temperature.factors(strength)
        log_p = (
            self.second_stage.log_proba(estimates, inputs) if self.second_stage else estimates[0]
        )
        if self.keeps_winner:
            log_p = with_winners_on_top(log_p, decoded_winners(evidence, decode))
        return np.maximum(log_p.T, LEAST_LOG_PROBABILITY, order="C")

    def features(self, evidence: Array) -> tuple[Array, ...]:
        """Estimates (estimates, classes, rows), inputs (inputs, rows) and strengths (rows,)."""
        n_columns = self.code.n_columns
        blocks = row_blocks(len(evidence), n_columns, at_least=32 if n_columns < 2**16 else 8)
        parts = [self._features(self.sigmoids.log_odds(evidence[block])) for block in blocks]
        return tuple(np.concatenate(part, -1) for part in zip(*parts, strict=True))

    def _features(self, log_odds: Array) -> tuple[Array, Array, Array]:
        if self.coupling is None:
            return summed_estimate(log_odds, self.code), log_odds, row_strength(log_odds)
        if self.coupling == BLEND:
            estimates = default_estimates(log_odds, self.code)
        else:
            estimates = log_couple(log_odds, self.code, self.coupling, self.column_weights)[None]
        return estimates, estimates[0], row_strength(log_odds)

    def validate(self) -> None:
        expect(isinstance(self.code, CodeMatrix), "calibrator")
        expect(isinstance(self.sigmoids, Sigmoids), "calibrator")
        self.code.validate()
        n_classes, n_columns = self.code.n_classes, self.code.n_columns
        expect(n_classes >= 2 and n_columns >= 1 and np.all(self.code.side_sizes), "calibrator")
        self.sigmoids.validate(n_columns)
        expect_array(self.column_weights, "calibrator", (n_columns,), "f")
        expect(np.all(self.column_weights > 0), "calibrator")
        if self.row_temperature is not None:
            expect(isinstance(self.row_temperature, RowTemperature), "row temperature")
            self.row_temperature.validate()
        expect(isinstance(self.coupling, str | None), "coupling")
        expect(isinstance(self.keeps_winner, bool), "calibrator")
        is_method = self.coupling in suitable_methods(self.code)
        if is_method and self.second_stage is None:
            return
        expect(is_method or self.coupling in (BLEND, None), "coupling")
        expect(isinstance(self.second_stage, Multinomial), "second stage")
        assert self.second_stage is not None
        n_estimates = 2 if self.coupling == BLEND else 1
        self.second_stage.validate(
            n_estimates, n_classes, n_classes if self.coupling else n_columns
        )
