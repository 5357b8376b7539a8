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

CLASSIFIERS = dict.fromkeys(
    (
        "CodebookClassifier",
        "LabelTreeClassifier",
        "OneVsOneClassifier",
        "OneVsRestClassifier",
        "OutputCodeClassifier",
    ),
    "polytomy.estimators",
)
SEARCHES = dict.fromkeys(("GridSearchCV", "RaceSearchCV"), "polytomy.search")
LEARNERS = dict.fromkeys(("SVC", "LinearSVC"), "sklearn.svm")
LEARNERS |= dict.fromkeys(("LogisticRegression", "RidgeClassifier"), "sklearn.linear_model")
SPLITTERS = (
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
_MODULES = CLASSIFIERS | SEARCHES | LEARNERS | dict.fromkeys(SPLITTERS, "sklearn.model_selection")


@cache
def codec(name: str) -> values.Codec:
    if name in values.CODECS:
        return values.CODECS[name]
    if name in PARTS:
        return objects.part(name)
    expect(name in _MODULES, f"type {name!r}")
    if name in CLASSIFIERS:
        return objects.classifier(class_named(name))
    if name in SEARCHES:
        return objects.search(class_named(name))
    return (objects.learner if name in LEARNERS else objects.splitter)(class_named(name))


def class_named(name: str) -> type:
    kind = resolve_name(f"{_MODULES[name]}:{name}")
    return kind if name in SEARCHES else stock_class(kind)  # ours derives from its namesake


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
    stored = {*_MODULES, *(home.partition(":")[2] for home, _ in PARTS.values())}
    return [name for name in ours if name.rpartition(".")[2] in stored]


def _class_name(kind: type) -> str | None:
    """Only the exact class counts: a subclass may have state that its codec doesn't know."""
    name = kind.__name__
    return name if name in _MODULES and class_named(name) is kind else tag_of(kind)
