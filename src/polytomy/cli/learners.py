"""Binary learners by name."""

import ast
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from pkgutil import resolve_name
from typing import Any, NamedTuple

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


class Learner(NamedTuple):
    name: str
    estimator: Any  # with the first value of each parameter
    given: dict[str, list[Any]]  # the values of each `--param` that it has

    @property
    def is_linear(self) -> bool:
        kinds = "LinearSVC", "LogisticRegression", "RidgeClassifier"
        return type(self.estimator).__name__ in kinds


def grid_for(learners: Sequence[Learner], tune: bool) -> dict[str, Any]:
    """The values to try, or "auto", for each parameter that isn't fixed."""
    from polytomy.studies.tuning import AUTOMATIC

    given = {name: values for learner in learners for name, values in learner.given.items()}
    free = {name: "auto" for name in AUTOMATIC if tune and name not in given}
    return free | {name: values for name, values in given.items() if len(values) > 1}


def make_learners(names: Sequence[str], params: Mapping[str, str]) -> list[Learner]:
    """Each takes the parameters that it has.

    >>> make_learners(["svm", "ridge"], {"C": "10", "kernel": "rbf,poly"})[0][1:]
    (SVC(C=10), {'C': [10], 'kernel': ['rbf', 'poly']})
    """
    estimators = {name: _estimator(name) for name in dict.fromkeys(names)}
    known = {key for estimator in estimators.values() for key in estimator.get_params()}
    learners = []
    for name, estimator in estimators.items():
        # One that none of them lists is for each to accept or refuse.
        own = [key for key in params if key in estimator.get_params() or key not in known]
        given = {key: _values(estimator, key, params[key]) for key in own}
        if precomputed := [key for key, values in given.items() if "precomputed" in values]:
            raise ValueError(
                f"{precomputed[0]}=precomputed can't work here, as the command scales each column "
                "as a feature; pass the matrix to a classifier in Python"
            )
        estimator.set_params(**{key: values[0] for key, values in given.items()})
        learners.append(Learner(name, estimator, given))
    return learners


def takes(name: str, params: Mapping[str, str]) -> bool:
    return params.keys() <= _estimator(name).get_params().keys()


def _estimator(name: str) -> Any:
    if name not in LEARNERS and ":" not in name:
        raise ValueError(f"unknown learner {name!r}; give {', '.join(LEARNERS)} or MODULE:CLASS")
    home, defaults = LEARNERS.get(name, (name, {}))
    try:
        kind = resolve_name(home)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"can't import the learner {name!r}: {error}") from error
    if not (isinstance(kind, type) and hasattr(kind, "fit") and hasattr(kind, "set_params")):
        raise ValueError(f"{name!r} is not a scikit-learn estimator class")
    return kind(**defaults)


def _values(estimator: Any, name: str, text: str) -> list[Any]:
    """Commas outside brackets separate values, unless the parameter takes a sequence."""
    from polytomy._sklearn import check_parameters

    parts = [""]
    for piece in text.split(","):
        is_open = sum(map(parts[-1].count, "([{")) > sum(map(parts[-1].count, ")]}"))
        parts += [f"{parts.pop()},{piece}" if is_open else piece]
    if isinstance(whole := _value(text), tuple) and not set(text) & set("(["):
        with suppress(ValueError, AttributeError):
            check_parameters(copy(estimator).set_params(**{name: whole}))
            return [whole]
    return [_value(part.strip()) for part in parts if part.strip()] or [text]


def _value(text: str) -> Any:
    words = {"true": True, "false": False, "none": None, "inf": float("inf")}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
