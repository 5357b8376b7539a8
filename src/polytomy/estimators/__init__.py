"""The classifier and its presets."""

from polytomy.estimators.classifier import CodebookClassifier
from polytomy.estimators.presets import (
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
)

__all__ = [
    "CodebookClassifier",
    "OneVsOneClassifier",
    "OneVsRestClassifier",
    "OutputCodeClassifier",
]
