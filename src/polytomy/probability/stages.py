"""Which stages to fit, and their fitting on held-out rows."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.probability.calibrator import BLEND, Calibrator
from polytomy.probability.corrections import fit_corrections
from polytomy.probability.coupling import check_method, resolve_method
from polytomy.probability.held_out import HeldOut, HeldOutRows
from polytomy.probability.multinomial import Multinomial, Sample, fit_blend
from polytomy.probability.rare import among, intercept_for_share, widened
from polytomy.probability.row_temperature import fit_row_temperature
from polytomy.probability.shrinkage import as_evidence
from polytomy.probability.sigmoids import Sigmoids, fit_sigmoids
from polytomy.probability.winners import Decode, decoded_winners, is_clear_gain

CALIBRATIONS = ("auto", "multinomial", "temperature", None)
MAX_DIRECT_WEIGHTS = 100_000  # columns x classes, for a regression straight on the columns
_MAX_NUMBERS = 2**22  # kept from the held-out rows; past this, a sample of the rows is used
_MAX_COMPONENTS = 32  # principal components of the log-probabilities that classes may mix
_MAX_MIXED_CLASSES = 500  # finding the components takes classes cubed
_UNTESTED_ODDS = 20.0  # the most that a column says against each class, if no row could test it
_FEW_ROWS = 8  # in a class: too few for the sizes of different columns' margins to be comparable


def check_stage_names(coupling: str | None, calibration: str | None) -> None:
    """Refuse those that no codebook would take."""
    if not isinstance(calibration, str | None) or calibration not in CALIBRATIONS:
        raise ValueError(
            f"Unknown calibration {calibration!r}. Choose from {listing(CALIBRATIONS)}."
        )
    if coupling is not None:
        check_method(coupling)


class Stages:
    """A checked choice of coupling and calibration for one codebook.

    Parameters
    ----------
    code : CodeMatrix
    coupling : str or None
        "auto", a method of `couple`, or None for a regression straight on the columns.
    calibration : {"auto", "multinomial", "temperature", None}
    own_probabilities : bool
        Whether the evidence is the learner's log-odds, rather than margins or labels.
    """

    def __init__(
        self,
        code: CodeMatrix,
        coupling: str | None = "auto",
        calibration: str | None = "auto",
        own_probabilities: bool = False,
    ) -> None:
        check_stage_names(coupling, calibration)
        self.code, self.own_probabilities = code, own_probabilities
        self.calibration = "multinomial" if calibration == "auto" else calibration
        self.needs_folds = calibration is not None or not own_probabilities
        if coupling is None:
            _check_direct(code, self.calibration)
        if code.n_columns == 1:  # the sigmoid is already the regression, and keeps the order
            self.calibration, coupling = None, "auto" if coupling is None else coupling
        self.coupling, self.is_auto = coupling, coupling == "auto"
        if coupling is not None:
            method = resolve_method(coupling, code)
            blends = self.is_auto and self.calibration == "multinomial"
            self.coupling = BLEND if blends else method

    def fit(
        self, held_out: HeldOut, labels: Array, weights: Array | None, decode: Decode
    ) -> Calibrator:
        """Fit the stages, calling `held_out` once for each, so at most three times.

        `held_out(reduce, wanted)` returns `reduce(rows, evidence)` for each block of the
        out-of-fold rows that the mask `wanted` selects. `decode` is the fit's decoder, which keeps
        the last word if the rows are few.
        """
        weights = np.ones(len(labels)) if weights is None else weights / np.float64(weights.max())
        totals = np.bincount(labels, weights, self.code.n_classes)
        sizes = np.maximum(np.add(*self.code.side_totals(totals)), 1e-12 * totals.sum())
        identity = Sigmoids.identity(self.code.n_columns)
        calibrator = Calibrator(self.code, identity, self.coupling, sizes)
        g = self.code.n_classes
        has_few_rows = g > 2 and as_evidence(weights).sum() < _FEW_ROWS * g
        if self.needs_folds:
            rows = HeldOutRows(held_out, labels, weights, self.code.n_columns, self._max_rows())
            sigmoids, n_seen = self._fit_sigmoids(rows)
            coupling = self._coupling_for(rows, has_few_rows, n_seen)
            calibrator = replace(calibrator, sigmoids=sigmoids, coupling=coupling)
            if self.calibration is not None or 0 < n_seen < g:
                calibrator = self._with_second_stage(calibrator, rows)
        if has_few_rows and not (self.needs_folds and _beats_decoder(calibrator, rows, decode)):
            return replace(calibrator, keeps_winner=True)
        return calibrator

    def _coupling_for(self, rows: HeldOutRows, has_few_rows: bool, n_seen: int) -> str | None:
        """The chosen coupling, or the blend where the rows can't support it."""
        g = self.code.n_classes
        if self.coupling is None:  # on few rows, the regression would only add up margins
            is_scarce = has_few_rows or np.count_nonzero(rows.weights) < _FEW_ROWS * g
            return BLEND if is_scarce else None
        # Bradley-Terry often gives a rare class no probability, which no intercept can restore.
        rules_out = self.is_auto and self.coupling == "bradley_terry" and 0 < n_seen < g
        return BLEND if rules_out else self.coupling

    def _max_rows(self) -> int:
        """A row keeps a number for each class and for each column that its class is in."""
        g, n_columns = self.code.n_classes, self.code.n_columns
        n_kept = int(np.sum(self.code.side_sizes)) // g if self.coupling else n_columns
        return _MAX_NUMBERS // max(g, n_kept) + 1

    def _fit_sigmoids(self, rows: HeldOutRows) -> tuple[Sigmoids, int]:
        """The sigmoids, and the number of classes that have held-out rows."""
        code = self.code
        signs = sparse.csr_array(code.dense() if code.defaults.any() else code.listed)

        def own_columns(labels: Array, evidence: Array) -> tuple[Array]:
            own = signs[labels]
            return (evidence[np.repeat(np.arange(len(labels)), np.diff(own.indptr)), own.indices],)

        (values,), labels, weights, repeats = rows.collect(own_columns)
        own = signs[labels]
        evidence = sparse.csr_array((values, own.indices, own.indptr), shape=own.shape).tocsc()
        positive = own.tocsc().data > 0
        surest = float(np.log(_UNTESTED_ODDS * np.max(code.side_sizes)))
        sigmoids = fit_sigmoids(
            evidence, positive, weights, repeats, self.own_probabilities, surest
        )
        return sigmoids, len(np.unique(labels))

    def _with_second_stage(self, calibrator: Calibrator, rows: HeldOutRows) -> Calibrator:
        """With `calibration=None`, this only gives their share to classes never held out."""
        scarcity = _FEW_ROWS * self.code.n_classes / int(np.count_nonzero(rows.weights))
        # Coupling with flat sigmoids only adds up margins. With steep ones, a class that wins all
        # its pairs is the most probable, as in the vote. The temperature takes the factor back.
        steepness = 1 + scarcity if self.calibration and self.code.is_one_vs_one else 1.0
        calibrator = replace(calibrator, sigmoids=calibrator.sigmoids.steepened(steepness))
        (estimates, inputs, strength), *held = rows.collect(lambda _, x: calibrator.features(x))
        sample, row_temperature = Sample(estimates, inputs, *held), None
        seen = np.bincount(sample.labels, minlength=self.code.n_classes) > 0
        model = Multinomial.plain(
            np.eye(len(estimates))[0] / steepness, int(seen.sum()), len(inputs)
        )
        if self.calibration and seen.sum() > 1:
            model = fit_blend(model, among(sample, seen))
            if calibrator.coupling == BLEND:
                row_temperature = fit_row_temperature(model, among(sample, seen), strength)
            if row_temperature:
                sample = replace(sample, estimates=estimates * row_temperature.factors(strength))
            if self.calibration == "multinomial":
                model = fit_corrections(model, among(sample, seen), _n_components(calibrator))
        model = widened(model, seen)
        if 0 < seen.sum() < len(seen):
            log_p, share = model.log_proba(sample.estimates, inputs), rows.class_shares[~seen].sum()
            model.intercepts[~seen] = intercept_for_share(
                log_p, sample.labels, sample.weights, seen, share
            )
        return replace(calibrator, second_stage=model, row_temperature=row_temperature)


def _beats_decoder(calibrator: Calibrator, rows: HeldOutRows, decode: Decode) -> bool:
    def gains(labels: Array, evidence: Array) -> tuple[Array]:
        is_right = calibrator.log_proba(evidence, decode).argmax(axis=1) == labels
        return (1.0 * is_right - (decoded_winners(evidence, decode) == labels),)

    (gained,), _, weights, repeats = rows.collect(gains)
    return is_clear_gain(gained, weights, repeats)


def _n_components(calibrator: Calibrator) -> int:
    if calibrator.coupling is None:
        return calibrator.code.n_columns
    return _MAX_COMPONENTS if calibrator.code.n_classes <= _MAX_MIXED_CLASSES else 0


def _check_direct(code: CodeMatrix, calibration: str | None) -> None:
    if calibration != "multinomial":
        raise ValueError(
            f"coupling=None needs calibration='multinomial', not {calibration!r}: "
            "nothing else would combine the columns."
        )
    if (n_weights := code.n_columns * code.n_classes) > MAX_DIRECT_WEIGHTS:
        raise ValueError(
            f"coupling=None would fit {n_weights:,} weights ({code.n_columns:,} columns x "
            f"{code.n_classes:,} classes), above the limit of {MAX_DIRECT_WEIGHTS:,}. "
            "Use coupling='auto'."
        )
