"""Asking scikit-learn's trees and forests directly, so that X is checked once for all of them.

Their own `predict_proba` converts and checks X in every call, and a forest's starts a joblib job,
which together take longer than walking the trees. The arithmetic here is the same, bit for bit.
"""

from typing import Any

from polytomy._known import is_known
from polytomy._types import Array

_TREES = "DecisionTreeClassifier", "ExtraTreeClassifier"
_FORESTS = "ExtraTreesClassifier", "RandomForestClassifier"


def is_plain(model: Any) -> bool:
    """Whether a model is exactly one of those, with both sides and no threads of its own."""
    return (
        is_known(model, _TREES + _FORESTS)
        and is_known(trees_of(model)[0], _TREES)
        and getattr(model, "n_classes_", None) == 2
        and getattr(model, "n_jobs", None) in (None, 1)
        and getattr(model, "is_categorical_", None) is None  # or each encodes X in its own way
    )


def trees_of(model: Any) -> list[Any]:
    return getattr(model, "estimators_", [model])


def predict_proba(model: Any, X: Any) -> Array:
    """For an X from `_sklearn.tree_input`."""
    first, *others = trees_of(model)
    total = first.tree_.predict(X)
    for tree in others:
        total += tree.tree_.predict(X)
    return total / (1 + len(others)) if others else total
