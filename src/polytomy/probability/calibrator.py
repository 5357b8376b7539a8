"""The fitted map from column evidence to class probabilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polytomy._checks import expect, expect_array
from polytomy._types import Array
from polytomy.codebooks.splits import Splits
from polytomy.probability.coupling import log_couple, suitable_methods
from polytomy.probability.multinomial import Multinomial
from polytomy.probability.sides import Sides, row_blocks
from polytomy.probability.sigmoids import Sigmoids
from polytomy.probability.views import default_views, summed_view

_LEAST_LOG_PROBABILITY = -700.0  # its exponential is still above zero


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Sigmoids, then coupling, then an optional second stage.

    `coupling` is a method of `couple`, "auto" for the default views, or None for the columns
    themselves. The last two need a second stage.
    """

    splits: Splits
    sigmoids: Sigmoids
    coupling: str | None
    column_weights: Array
    second_stage: Multinomial | None = None

    @cached_property
    def _sides(self) -> Sides:
        return Sides(self.splits)

    def log_proba(self, evidence: Array) -> Array:
        """Log-probabilities (rows, classes) in float64, from evidence (rows, columns)."""
        views, inputs = self.features(evidence)
        log_p = self.second_stage.log_proba(views, inputs) if self.second_stage else views[0]
        return np.maximum(log_p.T, _LEAST_LOG_PROBABILITY, order="C")

    def features(self, evidence: Array) -> tuple[Array, Array]:
        """What the second stage reads: views (views, classes, rows) and inputs (inputs, rows)."""
        if self.coupling is None:
            log_odds = self.sigmoids.log_odds(evidence)
            return summed_view(log_odds, self._sides), log_odds
        blocks = row_blocks(len(evidence), self.splits.n_columns, at_least=8)
        views = np.concatenate([self._coupled(evidence[block]) for block in blocks], axis=-1)
        return views, views[0]

    def _coupled(self, evidence: Array) -> Array:
        assert self.coupling is not None
        log_odds = self.sigmoids.log_odds(evidence)
        if self.coupling == "auto":
            return default_views(log_odds, self._sides)
        return log_couple(log_odds, self._sides, self.coupling, self.column_weights)[None]

    def validate(self) -> None:
        expect(
            isinstance(self.splits, Splits) and isinstance(self.sigmoids, Sigmoids), "calibrator"
        )
        self.splits.validate()
        n_classes, n_columns = self.splits.n_classes, self.splits.n_columns
        expect(n_classes >= 2 and n_columns >= 1 and np.all(self.splits.side_sizes), "calibrator")
        self.sigmoids.validate(n_columns)
        expect_array(self.column_weights, "calibrator", (n_columns,), "f")
        expect(np.all(self.column_weights > 0), "calibrator")
        expect(isinstance(self.coupling, str | None), "coupling")
        is_method = self.coupling in suitable_methods(self.splits)
        if is_method and self.second_stage is None:
            return
        expect(is_method or self.coupling in ("auto", None), "coupling")
        expect(isinstance(self.second_stage, Multinomial), "second stage")
        assert self.second_stage is not None
        n_views = 2 if self.coupling == "auto" else 1
        self.second_stage.validate(n_views, n_classes, n_classes if self.coupling else n_columns)
