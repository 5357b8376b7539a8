"""The classifier and its presets."""

from polytomy.estimators.abstention import confidence, confidence_cutoff, predict_if_sure
from polytomy.estimators.classifier import CodebookClassifier
from polytomy.estimators.label_tree import LabelTreeClassifier
from polytomy.estimators.presets import (
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
)

__all__ = [
    "CodebookClassifier",
    "LabelTreeClassifier",
    "OneVsOneClassifier",
    "OneVsRestClassifier",
    "OutputCodeClassifier",
    "confidence",
    "confidence_cutoff",
    "predict_if_sure",
]
