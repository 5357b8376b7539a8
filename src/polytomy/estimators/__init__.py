"""The classifier and its presets."""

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
]
