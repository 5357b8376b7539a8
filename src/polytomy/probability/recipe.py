"""Which stages to fit, and their fitting on held-out rows."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.codebooks.splits import Splits
from polytomy.probability.calibrator import Calibrator
from polytomy.probability.corrections import fit_corrections
from polytomy.probability.coupling import resolve_method
from polytomy.probability.gate import fit_gate
from polytomy.probability.held_out import HeldOut, HeldOutRows
from polytomy.probability.multinomial import Multinomial, Sample, fit_blend
from polytomy.probability.rare import among, lift, widened
from polytomy.probability.sigmoids import Sigmoids, fit_sigmoids

CALIBRATIONS = ("auto", "multinomial", "temperature", None)
MAX_DIRECT_WEIGHTS = 100_000  # columns x classes, for a regression straight on the columns
_MAX_NUMBERS = 2**22  # kept from the held-out rows; past this, a sample of the rows is used
_MAX_COMPONENTS = 32  # principal components of the log-probabilities that classes may mix
_MAX_MIXED_CLASSES = 500  # finding the components takes classes cubed
_UNTESTED_ODDS = 20.0  # the most that a column says against each class, if no row could test it
_FEW_ROWS = 8  # in a class: too few for the sizes of different columns' margins to be comparable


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
        weights = np.ones(len(labels)) if weights is None else weights / np.float64(weights.max())
        totals = np.bincount(labels, weights, self.splits.n_classes)
        sizes = np.maximum(np.add(*self.splits.side_totals(totals)), 1e-12 * totals.sum())
        identity = Sigmoids.identity(self.splits.n_columns)
        calibrator = Calibrator(self.splits, identity, self.coupling, sizes)
        if not self.needs_folds:
            return calibrator
        rows = HeldOutRows(held_out, labels, weights, self.splits.n_columns, self._max_rows())
        sigmoids, n_seen = self._fit_sigmoids(rows)
        calibrator = replace(calibrator, sigmoids=sigmoids)
        if self.splits.n_columns == n_seen == 1:
            return self._with_lifted_side(calibrator, rows)
        if self.calibration is None:
            return calibrator
        return self._with_second_stage(calibrator, rows)

    def _max_rows(self) -> int:
        """A row keeps a number for each class and for each column that its class is in."""
        g, n_columns = self.splits.n_classes, self.splits.n_columns
        n_kept = int(np.sum(self.splits.side_sizes)) // g if self.coupling else n_columns
        return _MAX_NUMBERS // max(g, n_kept) + 1

    def _fit_sigmoids(self, rows: HeldOutRows) -> tuple[Sigmoids, int]:
        """The sigmoids, and the number of classes that have held-out rows."""
        splits = self.splits
        signs = sparse.csr_array(splits.dense() if splits.filler.any() else splits.listed)

        def own_columns(labels: Array, evidence: Array) -> tuple[Array]:
            own = signs[labels]
            return (evidence[np.repeat(np.arange(len(labels)), np.diff(own.indptr)), own.indices],)

        (values,), labels, weights, repeats = rows.collect(own_columns)
        own = signs[labels]
        evidence = sparse.csr_array((values, own.indices, own.indptr), shape=own.shape).tocsc()
        positive = own.tocsc().data > 0
        surest = float(np.log(_UNTESTED_ODDS * np.max(splits.side_sizes)))
        sigmoids = fit_sigmoids(
            evidence, positive, weights, repeats, self.own_probabilities, surest
        )
        return sigmoids, len(np.unique(labels))

    def _with_second_stage(self, calibrator: Calibrator, rows: HeldOutRows) -> Calibrator:
        scarcity = _FEW_ROWS * self.splits.n_classes / int(np.count_nonzero(rows.weights))
        if self.coupling is None and scarcity > 1:  # the regression would only add up margins
            calibrator = replace(calibrator, coupling="auto")
        # So does coupling with flat sigmoids. With steep ones, a class that wins all its pairs
        # is the most probable, as in the vote. The temperature takes the factor back.
        steepness = 1 + scarcity if self.splits.is_one_vs_one else 1.0
        calibrator = replace(calibrator, sigmoids=calibrator.sigmoids.steepened(steepness))
        (views, inputs, strength), *held = rows.collect(lambda _, x: calibrator.features(x))
        sample, gate = Sample(views, inputs, *held), None
        seen = np.bincount(sample.labels, minlength=self.splits.n_classes) > 0
        model = Multinomial.plain(np.eye(len(views))[0] / steepness, seen.sum(), len(inputs))
        if seen.sum() > 1:
            model = fit_blend(model, among(sample, seen))
            if calibrator.coupling == "auto":
                gate = fit_gate(model, among(sample, seen), strength)
            if gate:
                sample = replace(sample, views=views * gate.factors(strength))
            if self.calibration == "multinomial":
                model = fit_corrections(model, among(sample, seen), _n_components(calibrator))
        model = widened(model, seen)
        if self.calibration == "multinomial" and 0 < seen.sum() < len(seen):
            log_p, share = model.log_proba(sample.views, inputs), rows.class_shares[~seen].sum()
            model.intercepts[~seen] = lift(log_p, sample.labels, sample.weights, seen, share)
        return replace(calibrator, second_stage=model, gate=gate)

    def _with_lifted_side(self, calibrator: Calibrator, rows: HeldOutRows) -> Calibrator:
        """With two classes, the sigmoid's intercept gives an unseen one its share."""
        (log_p,), labels, weights, _ = rows.collect(
            lambda _, evidence: (calibrator.features(evidence)[0][0],)
        )
        seen = np.arange(2) == labels[0]
        step = lift(log_p, labels, weights, seen, rows.class_shares[~seen].sum())
        intercepts = step * self.splits.dense(np.float64)[~seen][0]
        return replace(calibrator, sigmoids=replace(calibrator.sigmoids, intercepts=intercepts))


def _n_components(calibrator: Calibrator) -> int:
    if calibrator.coupling is None:
        return calibrator.splits.n_columns
    return _MAX_COMPONENTS if calibrator.splits.n_classes <= _MAX_MIXED_CLASSES else 0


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
