"""Which stages to fit, and their fitting on held-out rows."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.codebooks.splits import Splits
from polytomy.probability.calibrator import Calibrator
from polytomy.probability.coupling import resolve_method
from polytomy.probability.gate import fit_gate
from polytomy.probability.held_out import HeldOut, HeldOutRows
from polytomy.probability.multinomial import (
    Multinomial,
    Sample,
    fit_corrections,
    fit_temperatures,
)
from polytomy.probability.sigmoids import Sigmoids, fit_sigmoids

CALIBRATIONS = ("auto", "multinomial", "temperature", None)
MAX_DIRECT_WEIGHTS = 100_000  # columns x classes, for a regression straight on the columns
_MAX_NUMBERS = 2**22  # kept from the held-out rows; past this, a sample of the rows is used
_MAX_COMPONENTS = 32  # principal components of the log-probabilities that classes may mix
_MAX_MIXED_CLASSES = 500  # finding the components takes classes cubed


class Recipe:
    """A checked choice of coupling and calibration for one codebook.

    Parameters
    ----------
    splits : Splits
    coupling : str or None
        "auto", a method of `couple`, or None for a regression straight on the columns.
    calibration : {"auto", "multinomial", "temperature", None}
    own_probabilities : bool
        Whether the evidence is the learner's log-odds, rather than margins or labels.
    """

    def __init__(
        self,
        splits: Splits,
        coupling: str | None = "auto",
        calibration: str | None = "auto",
        own_probabilities: bool = False,
    ) -> None:
        if not isinstance(calibration, str | None) or calibration not in CALIBRATIONS:
            raise ValueError(
                f"Unknown calibration {calibration!r}. Choose from {listing(CALIBRATIONS)}."
            )
        self.splits, self.own_probabilities = splits, own_probabilities
        self.calibration = "multinomial" if calibration == "auto" else calibration
        self.needs_folds = calibration is not None or not own_probabilities
        if coupling is None:
            _check_direct(splits, self.calibration)
        if splits.n_columns == 1:  # the sigmoid is already the regression, and keeps the order
            self.calibration, coupling = None, "auto" if coupling is None else coupling
        self.coupling = coupling
        if coupling is not None:
            method = resolve_method(coupling, splits)
            self.coupling = coupling if self.calibration == "multinomial" else method

    def fit(self, held_out: HeldOut, labels: Array, weights: Array | None = None) -> Calibrator:
        """Fit the stages, calling `held_out` once for each, so at most twice.

        `held_out(reduce, wanted)` returns `reduce(rows, evidence)` for each block of the
        out-of-fold rows that the mask `wanted` selects.
        """
        weights = _as_counts(weights, len(labels))
        totals = np.bincount(labels, weights, self.splits.n_classes)
        sizes = np.maximum(np.add(*self.splits.side_totals(totals)), 1e-12 * totals.sum())
        identity = Sigmoids.identity(self.splits.n_columns)
        calibrator = Calibrator(self.splits, identity, self.coupling, sizes)
        if not self.needs_folds:
            return calibrator
        rows = HeldOutRows(held_out, labels, weights, self.splits.n_columns, self._max_rows())
        calibrator = replace(calibrator, sigmoids=self._fit_sigmoids(rows))
        if self.calibration is None:
            return calibrator
        return self._with_second_stage(calibrator, rows)

    def _max_rows(self) -> int:
        """A row keeps a number for each class and for each column that its class is in."""
        g, n_columns = self.splits.n_classes, self.splits.n_columns
        n_kept = int(np.sum(self.splits.side_sizes)) // g if self.coupling else n_columns
        return _MAX_NUMBERS // max(g, n_kept) + 1

    def _fit_sigmoids(self, rows: HeldOutRows) -> Sigmoids:
        splits = self.splits
        signs = sparse.csr_array(splits.dense() if splits.filler.any() else splits.listed)

        def own_columns(labels: Array, evidence: Array) -> tuple[Array]:
            own = signs[labels]
            return (evidence[np.repeat(np.arange(len(labels)), np.diff(own.indptr)), own.indices],)

        (values,), labels, weights = rows.collect(own_columns)
        own = signs[labels]
        evidence = sparse.csr_array((values, own.indices, own.indptr), shape=own.shape).tocsc()
        positive = own.tocsc().data > 0
        return fit_sigmoids(evidence, positive, weights, self.own_probabilities)

    def _with_second_stage(self, calibrator: Calibrator, rows: HeldOutRows) -> Calibrator:
        features, labels, weights = rows.collect(lambda _, evidence: calibrator.features(evidence))
        views, inputs, strength = features
        model = Multinomial.plain(np.eye(len(views))[0], self.splits.n_classes, len(inputs))
        if not len(labels):
            return replace(calibrator, second_stage=model)
        sample, gate = Sample(views, inputs, labels, weights), None
        model = fit_temperatures(model, sample)
        if self.coupling == "auto":
            gate = fit_gate(model, sample, strength)
            sample = replace(sample, views=views * gate.factors(strength))
        if self.calibration == "multinomial":
            model = fit_corrections(model, sample, self._n_components())
        return replace(calibrator, second_stage=model, gate=gate)

    def _n_components(self) -> int:
        if self.coupling is None:
            return self.splits.n_columns
        return _MAX_COMPONENTS if self.splits.n_classes <= _MAX_MIXED_CLASSES else 0


def _as_counts(weights: Array | None, n_rows: int) -> Array:
    """Weights as numbers of rows. Small ones, such as shares of 1, are raised to a mean of 1."""
    if weights is None:
        return np.ones(n_rows)
    weights = np.asarray(weights, dtype=np.float64)
    return weights / min(1.0, weights[weights > 0].mean())


def _check_direct(splits: Splits, calibration: str | None) -> None:
    if calibration != "multinomial":
        raise ValueError(
            f"coupling=None needs calibration='multinomial', not {calibration!r}: "
            "nothing else would combine the columns."
        )
    if (n_weights := splits.n_columns * splits.n_classes) > MAX_DIRECT_WEIGHTS:
        raise ValueError(
            f"coupling=None would fit {n_weights:,} weights ({splits.n_columns:,} columns x "
            f"{splits.n_classes:,} classes), above the limit of {MAX_DIRECT_WEIGHTS:,}. "
            "Use coupling='auto'."
        )
