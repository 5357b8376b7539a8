"""Everything that a fit produces. A model swaps it in whole, so it is never half fitted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polytomy._checks import expect, expect_array
from polytomy._sklearn import tags_of
from polytomy._types import Array
from polytomy.codebooks import Codebook, CodeMatrix
from polytomy.decoding import Decoder
from polytomy.engines import BinaryModels
from polytomy.engines.interface import Record
from polytomy.estimators.learner import has_probabilities
from polytomy.probability import Calibrator


@dataclass(frozen=True, eq=False)
class Multilabel(Record):
    constants: Array  # +1 or -1 for a label that every row has or lacks, else 0
    sparse_output: bool

    def validate(self) -> None:
        expect_array(self.constants, "constant labels", (None,), "i")
        expect(isinstance(self.sparse_output, bool), "output form")


@dataclass(frozen=True, eq=False)
class Fitted(Record):
    learner: Any  # unfitted, as it was cloned for each column
    engine: str
    codebook: Codebook
    models: BinaryModels | None  # None if every label of a multilabel y is constant
    columns: Array  # the codebook's columns that the bank holds, ascending
    class_totals: Array  # training weight; a class with none is never predicted
    first_rows: Array  # where each class first appeared, which settles the last ties
    n_features: int | None
    feature_names: Array | None
    labels: Array  # each training row's class or -1, if the bank refers to rows; else empty
    calibrator: Calibrator | None = None
    fingerprints: Array | None = None  # of each class's rows, to tell which columns a refit needs
    multilabel: Multilabel | None = None

    @cached_property
    def present(self) -> Array:
        """The classes that had training rows of some weight."""
        return np.flatnonzero(self.class_totals > 0)

    @cached_property
    def live(self) -> Array:
        """The columns that have seen both sides. The others abstain."""
        if self.multilabel:
            return self.columns
        live = live_columns(self.codebook.splits, self.class_totals)
        return self.columns if len(live) >= len(self.columns) else live

    @cached_property
    def code(self) -> CodeMatrix:
        """The present classes and the live columns, which is what decoders see."""
        return restrict(self.codebook.splits, self.present, self.live)

    @cached_property
    def precedence(self) -> Array:
        """The present classes in the order in which they win exact ties: never by their names."""
        return np.lexsort((self.first_rows[self.present], -self.class_totals[self.present]))

    @cached_property
    def has_probabilities(self) -> bool:
        return has_probabilities(self.learner)

    @cached_property
    def is_pairwise(self) -> bool:
        return tags_of(self.learner).input_tags.pairwise

    def column_name(self, live_column: int) -> str:
        return self.codebook.column_name(int(self.live[live_column]))

    @cached_property
    def _decoders(self) -> dict[Any, Decoder]:
        return {}

    def decoder(self, method: str, loss: Any) -> Decoder:
        """Made on first use, so that `set_params` can change the decoder without a refit."""
        if (method, loss) not in self._decoders:
            assert self.models is not None
            # The whole design decides what "auto" means and which methods suit.
            decoder = Decoder(self.codebook.splits, method, loss, self.models.kind)
            if self.code is not self.codebook.splits:
                decoder = Decoder(self.code, decoder.method, loss, self.models.kind)
            self._decoders[method, loss] = decoder
        return self._decoders[method, loss]

    def validate(self) -> None:
        expect(isinstance(self.codebook, Codebook) and isinstance(self.engine, str), "model")
        n_classes, n_columns = self.codebook.shape
        expect_array(self.columns, "columns", (None,), "i")
        expect(np.all(np.diff(self.columns, prepend=-1, append=n_columns) > 0), "columns")
        expect_array(self.class_totals, "class totals", (n_classes,), "f")
        expect_array(self.first_rows, "class order", (n_classes,), "i")
        expect_array(self.labels, "training labels", (None,), "i")
        expect(np.all((self.labels >= -1) & (self.labels < n_classes)), "training labels")
        expect(self.n_features is None or isinstance(self.n_features, int), "number of features")
        if self.feature_names is not None:
            expect_array(self.feature_names, "feature names", (self.n_features,), "OU")
        if self.fingerprints is not None:
            expect_array(self.fingerprints, "fingerprints", (n_classes,), "i")
        if self.multilabel is not None:
            expect(isinstance(self.multilabel, Multilabel), "multilabel state")
            expect(len(self.multilabel.constants) == n_classes == n_columns, "multilabel state")
        expect(len(self.present) and np.isin(self.live, self.columns).all(), "columns")
        expect(self.code.n_columns == len(self.live), "columns")
        self._validate_bank()
        if self.calibrator is not None:
            expect(isinstance(self.calibrator, Calibrator), "calibration")
            expect(self.calibrator.code.listed.shape == self.code.listed.shape, "calibration")

    def _validate_bank(self) -> None:
        if self.models is None:
            expect(self.multilabel and not len(self.columns), "binary models")
            return
        expect(isinstance(self.models, BinaryModels), "binary models")
        expect(self.models.n_columns == len(self.columns), "binary models")
        self.models.check_shape(len(self.labels), self.n_features)


def live_columns(code: CodeMatrix, class_totals: Array) -> Array:
    if class_totals.all():
        return np.arange(code.n_columns)
    plus, minus = code.side_totals(class_totals > 0)
    return np.flatnonzero((plus > 0) & (minus > 0))


def restrict(code: CodeMatrix, classes: Array, columns: Array) -> CodeMatrix:
    if len(classes) == code.n_classes:
        return code
    return code.take_columns(columns).take_classes(classes)
