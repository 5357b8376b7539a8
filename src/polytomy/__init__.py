"""Turn any binary classifier into a multiclass one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from polytomy.codebooks import Codebook
    from polytomy.decoding import decode
    from polytomy.estimators import (
        CodebookClassifier,
        LabelTreeClassifier,
        OneVsOneClassifier,
        OneVsRestClassifier,
        OutputCodeClassifier,
        confidence,
        confidence_cutoff,
        predict_if_sure,
    )
    from polytomy.export import ExportError, to_onnx
    from polytomy.probability import couple
    from polytomy.search import GridSearchCV, RaceSearchCV
    from polytomy.storage import ModelFileError, load, save
    from polytomy.studies import compare, scaling_study

__version__ = "0.2.0"
__all__ = [
    "Codebook",
    "CodebookClassifier",
    "ExportError",
    "GridSearchCV",
    "LabelTreeClassifier",
    "ModelFileError",
    "OneVsOneClassifier",
    "OneVsRestClassifier",
    "OutputCodeClassifier",
    "RaceSearchCV",
    "compare",
    "confidence",
    "confidence_cutoff",
    "couple",
    "decode",
    "load",
    "predict_if_sure",
    "save",
    "scaling_study",
    "to_onnx",
]

# Names load on first use, so that `polytomy --help` doesn't wait for scikit-learn. They are looked
# for in this order, in which no package imports a later one.
_PACKAGES = (
    "codebooks",
    "decoding",
    "probability",
    "estimators",
    "search",
    "storage",
    "studies",
    "export",
)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("polytomy.plot")
    if name not in __all__:
        raise AttributeError(f"module 'polytomy' has no attribute {name!r}")
    packages = (import_module(f"polytomy.{package}") for package in _PACKAGES)
    return next(getattr(package, name) for package in packages if name in package.__all__)


def __dir__() -> list[str]:
    return [*__all__, "__version__", "plot"]
