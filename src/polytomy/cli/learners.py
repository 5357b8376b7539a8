"""Binary learners by name."""

import ast
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

LEARNERS: dict[str, tuple[str, dict[str, Any]]] = {
    "svm": ("sklearn.svm:SVC", {}),
    "logistic": ("sklearn.linear_model:LogisticRegression", {"max_iter": 1000}),
    "linear-svm": ("sklearn.svm:LinearSVC", {}),
    "ridge": ("sklearn.linear_model:RidgeClassifier", {}),
    "lda": ("sklearn.discriminant_analysis:LinearDiscriminantAnalysis", {}),
    "naive-bayes": ("sklearn.naive_bayes:GaussianNB", {}),
    "tree": ("sklearn.tree:DecisionTreeClassifier", {}),
    "forest": ("sklearn.ensemble:RandomForestClassifier", {}),
    "boosting": ("sklearn.ensemble:HistGradientBoostingClassifier", {}),
}
_MOST_ROWS_FOR_KERNEL = 60_000


def default_learner(n_rows: int, is_sparse: bool) -> tuple[str, str]:
    """A learner's name, and the reason for it."""
    if is_sparse:
        return "linear-svm", "the default for sparse features such as words"
    if n_rows > _MOST_ROWS_FOR_KERNEL:
        return "logistic", f"the default beyond {_MOST_ROWS_FOR_KERNEL:,} rows"
    return "svm", "the default for data of this size"


def make_learner(name: str, params: Mapping[str, str]) -> Any:
    """
    >>> make_learner("svm", {"C": "10", "kernel": "poly"})
    SVC(C=10, kernel='poly')
    """
    if name not in LEARNERS and ":" not in name:
        raise ValueError(f"unknown learner {name!r}; give {', '.join(LEARNERS)} or MODULE:CLASS")
    home, defaults = LEARNERS.get(name, (name, {}))
    try:
        kind = resolve_name(home)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"can't import the learner {name!r}: {error}") from error
    if not (isinstance(kind, type) and hasattr(kind, "fit") and hasattr(kind, "set_params")):
        raise ValueError(f"{name!r} is not a scikit-learn estimator class")
    if precomputed := [key for key, text in params.items() if _value(text) == "precomputed"]:
        raise ValueError(
            f"{precomputed[0]}=precomputed can't work here, as the command scales each column as a "
            "feature; pass the matrix to a classifier in Python"
        )
    return kind(**defaults).set_params(**{key: _value(text) for key, text in params.items()})


def _value(text: str) -> Any:
    words = {"true": True, "false": False, "none": None, "inf": float("inf")}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
