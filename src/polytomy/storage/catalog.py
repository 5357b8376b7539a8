"""Every type that a model file can name. A file's names are looked up here and never imported.

With the fitted parts in `_parts.py`, these names are the file format.
"""

from functools import cache
from pkgutil import resolve_name
from typing import Any

from polytomy._checks import expect
from polytomy._parts import PARTS, tag_of
from polytomy._sklearn import stock_class
from polytomy.storage import objects, values

CLASSIFIERS = {
    "CodebookClassifier": "polytomy.estimators:CodebookClassifier",
    "OneVsOneClassifier": "polytomy.estimators:OneVsOneClassifier",
    "OneVsRestClassifier": "polytomy.estimators:OneVsRestClassifier",
    "OutputCodeClassifier": "polytomy.estimators:OutputCodeClassifier",
}
LEARNERS = {
    "SVC": "sklearn.svm:SVC",
    "LinearSVC": "sklearn.svm:LinearSVC",
    "LogisticRegression": "sklearn.linear_model:LogisticRegression",
    "RidgeClassifier": "sklearn.linear_model:RidgeClassifier",
}
SPLITTERS = {
    name: f"sklearn.model_selection:{name}"
    for name in (
        "GroupKFold",
        "GroupShuffleSplit",
        "KFold",
        "LeaveOneGroupOut",
        "LeaveOneOut",
        "PredefinedSplit",
        "RepeatedKFold",
        "RepeatedStratifiedKFold",
        "ShuffleSplit",
        "StratifiedGroupKFold",
        "StratifiedKFold",
        "StratifiedShuffleSplit",
        "TimeSeriesSplit",
    )
}
_CLASSES = {
    name: (home, make_codec)
    for homes, make_codec in [
        (CLASSIFIERS, objects.classifier),
        (LEARNERS, objects.learner),
        (SPLITTERS, objects.splitter),
    ]
    for name, home in homes.items()
}


@cache
def codec(name: str) -> values.Codec:
    if name in values.CODECS:
        return values.CODECS[name]
    if name in PARTS:
        return objects.part(name)
    expect(name in _CLASSES, f"type {name!r}")
    home, make_codec = _CLASSES[name]
    return make_codec(_resolve(home))


def _resolve(home: str) -> type:
    return stock_class(resolve_name(home))


def name_of(value: Any) -> str | None:
    """The name that a value is stored under, or None if it is left to skops."""
    name = _class_name(type(value))
    candidates = values.CODECS if name is None else [name]
    return next((name for name in candidates if codec(name).fits(value)), None)


def is_ours(value: Any) -> bool:
    return str(type(value).__module__).startswith("polytomy.") and bool(_class_name(type(value)))


def ours_among(full_names: list[str]) -> list[str]:
    """Those of skops's names for types that we store and check ourselves."""
    ours = (name for name in full_names if name.startswith("polytomy."))
    stored = {*_CLASSES, *(home.partition(":")[2] for home, _ in PARTS.values())}
    return [name for name in ours if name.rpartition(".")[2] in stored]


def _class_name(kind: type) -> str | None:
    """Only the exact class counts: a subclass may have state that its codec doesn't know."""
    package = str(kind.__module__).partition(".")[0]
    for name, (home, _) in _CLASSES.items():
        is_namesake = home.startswith(f"{package}.") and home.endswith(f":{kind.__name__}")
        if is_namesake and _resolve(home) is kind:
            return name
    return tag_of(kind)
