"""A `LogisticRegression`'s settings, which scikit-learn's versions say in different words."""

import math

from polytomy.storage.values import Fields

_SOLVERS_WITH_ALPHA = "auto", "newton-cd", "newton-cd-gram"  # all new in 1.10


def as_installed(params: Fields, defaults: Fields) -> Fields:
    """Saved parameters, for the scikit-learn that has these defaults.

    >>> as_installed({"alpha": 4, "solver": "newton-cd"}, {"C": 1.0, "penalty": "l2"})
    {'C': 0.25}
    """
    params = dict(params)
    if params.get("l1_ratio", 0) is None:  # it means 0, and from 1.10 it is refused
        del params["l1_ratio"]
    if "alpha" not in defaults:
        if (alpha := params.pop("alpha", None)) is not None:
            params.setdefault("C", 1 / alpha if alpha else math.inf)
        if params.get("solver", "auto") in _SOLVERS_WITH_ALPHA:
            params.pop("solver", None)
            if params.get("l1_ratio"):
                params["solver"] = "saga"  # the one earlier solver for every penalty
    elif "C" in params and ("C" not in defaults or params["C"] == math.inf):
        params["alpha"] = 1 / params.pop("C")
    return with_penalty(params) if defaults.get("penalty") == "l2" else params


def without_penalty(params: Fields, defaults: Fields) -> Fields:
    """Say a logistic regression's `penalty` by `l1_ratio` and `C`, as scikit-learn 1.8 does.

    >>> without_penalty({"penalty": "l1", "C": 2}, {"penalty": "l2"})
    {'C': 2, 'l1_ratio': 1.0}
    """
    params = dict(params)
    penalty = params.pop("penalty", defaults.get("penalty", "deprecated"))
    if penalty in ("deprecated", "elasticnet"):
        return params
    params.pop("l1_ratio", None)  # the other penalties overrule it
    return params | {"l1": {"l1_ratio": 1.0}, None: {"C": math.inf}}.get(penalty, {})


def with_penalty(params: Fields) -> Fields:
    """The reverse, for scikit-learn before 1.8.

    >>> with_penalty({"l1_ratio": 0.5})
    {'penalty': 'elasticnet', 'l1_ratio': 0.5}
    """
    params = dict(params)
    ratio = params.pop("l1_ratio", None) or 0
    if params.get("C") == math.inf:
        del params["C"]
        return params | {"penalty": None}
    mixed = {"penalty": "elasticnet", "l1_ratio": ratio}
    return params | {0: {}, 1: {"penalty": "l1"}}.get(ratio, mixed)
