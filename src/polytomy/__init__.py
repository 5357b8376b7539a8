"""Turn any binary classifier into a multiclass one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from polytomy.codebooks import Codebook
    from polytomy.decoding import decode
    from polytomy.estimators import (
        CodebookClassifier,
        OneVsOneClassifier,
        OneVsRestClassifier,
        OutputCodeClassifier,
    )
    from polytomy.probability import couple
    from polytomy.storage import ModelFileError, load, save
    from polytomy.studies import compare, scaling_study

__version__ = "0.2.0"
__all__ = [
    "Codebook",
    "CodebookClassifier",
    "ModelFileError",
    "OneVsOneClassifier",
    "OneVsRestClassifier",
    "OutputCodeClassifier",
    "compare",
    "couple",
    "decode",
    "load",
    "save",
    "scaling_study",
]

# Names load on first use, so that `polytomy --help` doesn't wait for scikit-learn.
_HOMES = {
    "Codebook": "codebooks",
    "CodebookClassifier": "estimators",
    "ModelFileError": "storage",
    "OneVsOneClassifier": "estimators",
    "OneVsRestClassifier": "estimators",
    "OutputCodeClassifier": "estimators",
    "compare": "studies",
    "couple": "probability",
    "decode": "decoding",
    "load": "storage",
    "save": "storage",
    "scaling_study": "studies",
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("polytomy.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'polytomy' has no attribute {name!r}")
    return getattr(import_module(f"polytomy.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__", "plot"]
