"""Reading `threshold` and `min_labels`, which say how a multilabel model decides."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.estimators.labels import listed_values

_FINITE = 1e300  # so that a constant label, whose score is infinite, stays constant
_FAINT = 1e-9


def is_f1(threshold: Any) -> bool:
    return isinstance(threshold, str) and threshold == "f1"


def read_threshold(threshold: Any, classes: Array, are_probabilities: bool) -> Array:
    """The margin that each label must exceed, or the log-odds where scores are probabilities."""
    values = _for_each_label(threshold, classes, 0.5 if are_probabilities else 0.0)
    if not are_probabilities:
        return values.clip(-_FINITE, _FINITE)
    if len(wrong := values[(values < 0) | (values > 1)]):
        raise ValueError(
            "This model has probabilities, so a threshold must be from 0 to 1; got "
            f"{listing(np.unique(wrong))}."
        )
    return logit(values).clip(-_FINITE, _FINITE)


def _for_each_label(threshold: Any, classes: Array, default: float) -> Array:
    if isinstance(threshold, Mapping) or hasattr(threshold, "iloc"):
        threshold = listed_values("threshold", dict(threshold), classes, default)
    values = np.asarray(default if threshold is None else threshold)
    if values.dtype.kind not in "iuf" or np.isnan(values).any():
        raise ValueError(
            "threshold must be a number, one for each label (as a list or a dict), 'f1' or None; "
            f"got {threshold!r:.80}."
        )
    if values.shape not in ((), classes.shape):
        raise ValueError(
            f"threshold has shape {values.shape}, but there are {len(classes)} labels."
        )
    return np.full(len(classes), values, dtype=np.float64)


def read_min_labels(min_labels: Any) -> int:
    if not isinstance(min_labels, Integral) or int(min_labels) < 0:
        raise ValueError(f"min_labels must be an integer of at least 0; got {min_labels!r}.")
    return int(min_labels)


def check_unused(threshold: Any, min_labels: Any) -> None:
    """For one class in each row, where `min_labels=1` holds anyway."""
    if threshold is not None or read_min_labels(min_labels) > 1:
        name = "min_labels" if threshold is None else "threshold"
        raise ValueError(
            f"{name} is for a multilabel y, but this y has one class in each row. See costs, "
            "predict_top and polytomy.predict_if_sure."
        )


def has_own_threshold(learner: Any) -> bool:
    """Whether the learner, or one inside it, moves its own `predict` away from its scores' 0."""
    inner = learner.get_params().values() if hasattr(learner, "get_params") else ()
    kinds = FixedThresholdClassifier, TunedThresholdClassifierCV
    return any(isinstance(item, kinds) for item in (learner, *inner))


def to_sides(scores: Array, sides: Array) -> Array:
    """Move any score that contradicts its side to just past 0, keeping the scores' order."""
    return np.where(sides * scores > 0, scores, sides * _FAINT / (1 + np.abs(scores)))
