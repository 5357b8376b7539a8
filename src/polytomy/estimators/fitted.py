"""Everything that a fit produces. A classifier swaps it in whole, so it is never half fitted."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from polytomy import _sklearn
from polytomy._checks import expect, expect_array
from polytomy._types import Array
from polytomy.decoding import AUTO_LOSS, Decoder
from polytomy.engines import BinaryModels
from polytomy.engines.pipeline.models import PipelineModels
from polytomy.estimators.learner import has_probabilities
from polytomy.estimators.multiclass import Multiclass
from polytomy.estimators.task import Task
from polytomy.estimators.thresholds import has_own_threshold
from polytomy.probability import Calibrator, LabelCalibrator


@dataclass(frozen=True, eq=False)
class Fitted:
    task: Task
    learner: Any  # unfitted, as it was cloned for each column
    engine: str
    engine_reason: str | None
    models: BinaryModels | None  # None if no column is fitted
    # What "auto" meant at the time, so that a better default doesn't change a saved model.
    auto_decoding: str
    auto_loss: str
    n_features: int | None
    feature_names: Array | None
    row_classes: Array  # each training row's class or -1, if the models refer to rows; else empty
    calibrator: Calibrator | None = None
    # For each fitted label of a multilabel task. The thresholds are on its calibrated log-odds, or
    # without a calibration on its own log-odds or margin.
    label_calibrator: LabelCalibrator | None = None
    f1_thresholds: Array | None = None
    fingerprints: Array | None = None  # of each class's rows, to tell which columns a refit needs
    # By the codebook's column, the learners to which `partial_fit` has shown only one side.
    pending: dict[int, Any] = field(default_factory=dict)
    # Which of sample_weight and groups the fit had, since a refit must not go without them.
    row_arguments: list[str] = field(default_factory=list)

    def multiclass(self, method: str = "This") -> Multiclass:
        """The task, for a method that takes no other kind."""
        if not isinstance(self.task, Multiclass):
            raise ValueError(f"{method} is for one class per row, but this model is multilabel.")
        return self.task

    @cached_property
    def after_steps(self) -> "Fitted":
        """For a pipeline with shared steps, the fit of what follows them, on their output."""
        models = self.models
        assert isinstance(models, PipelineModels)
        names = "models", "learner", "n_features", "feature_names"
        return replace(self, **{name: getattr(models, name) for name in names})

    @cached_property
    def has_probabilities(self) -> bool:
        return has_probabilities(self.learner)

    @cached_property
    def has_own_threshold(self) -> bool:
        return has_own_threshold(self.learner)

    @property
    def is_calibrated(self) -> bool:
        return self.calibrator is not None or self.label_calibrator is not None

    @cached_property
    def is_pairwise(self) -> bool:
        return _sklearn.is_pairwise(self.learner)

    @cached_property
    def _decoders(self) -> dict[Any, Decoder]:
        return {}

    def decoder(self, method: str, loss: Any) -> Decoder:
        """Made on first use, so that `set_params` can change the decoder without a refit."""
        key, task = (method, loss), self.multiclass()
        if key not in self._decoders:
            assert self.models is not None
            method = self.auto_decoding if method == "auto" else method
            loss = self.auto_loss if loss == "auto" else loss
            Decoder(task.codebook.splits, method, loss)  # the whole design decides what suits
            self._decoders[key] = Decoder(task.code, method, loss, self.models.kind)
        return self._decoders[key]

    @cached_property
    def evidence_decoder(self) -> Decoder:
        """The fit's own decoder, for the scores that a calibrator takes. Log-odds are margins."""
        loss = AUTO_LOSS["margin"] if self.has_probabilities else self.auto_loss
        return Decoder(self.multiclass().code, self.auto_decoding, loss)

    def validate(self) -> None:
        expect(isinstance(self.task, Task) and isinstance(self.pending, dict), "model")
        expect(
            isinstance(self.engine, str) and isinstance(self.engine_reason, str | None), "engine"
        )
        expect(isinstance(self.row_arguments, list), "fit arguments")
        expect(all(isinstance(name, str) for name in self.row_arguments), "fit arguments")
        Decoder(self.task.codebook.splits, self.auto_decoding, self.auto_loss)
        n_classes = self.task.codebook.shape[0]
        expect_array(self.row_classes, "training labels", (None,), "i")
        expect(np.all((self.row_classes >= -1) & (self.row_classes < n_classes)), "training labels")
        expect(isinstance(self.n_features, int | None), "number of features")
        if self.feature_names is not None:
            expect_array(self.feature_names, "feature names", (self.n_features,), "OU")
        if self.fingerprints is not None:
            expect_array(self.fingerprints, "fingerprints", (n_classes,), "i")
        expect(isinstance(self.models, BinaryModels | None), "binary models")
        n_models = self.models.n_columns if self.models else 0
        expect(n_models == len(self.task.columns), "binary models")
        if self.models:
            self.models.check_shape(len(self.row_classes), self.n_features)
        if self.calibrator is not None:
            expect(isinstance(self.calibrator, Calibrator), "calibration")
            shape = self.multiclass().code.listed.shape
            expect(self.calibrator.code.listed.shape == shape, "calibration")
        if self.f1_thresholds is not None:
            expect_array(self.f1_thresholds, "thresholds", (n_models,), "f")
        if (by_label := self.label_calibrator) is not None:
            expect(isinstance(by_label, LabelCalibrator), "calibration")
            expect(len(by_label.offsets) == n_models, "calibration")
            expect(not isinstance(self.task, Multiclass), "calibration")
