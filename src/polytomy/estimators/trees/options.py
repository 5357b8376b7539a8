"""A classifier's tree parameters, and what they change in a fit. Reading this imports no Numba."""

from dataclasses import dataclass
from numbers import Integral
from pkgutil import resolve_name
from typing import Any

from polytomy.engines import Choice, choose_engine

_ENGINES = {"linear": "LinearTreeEngine", "generic": "GenericTreeEngine"}
_NO_KERNELS = "In a label tree only linear learners share their work (use LinearSVC)."


def check_count(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}; got {value!r}.")
    return int(value)


@dataclass(frozen=True)
class TreeOptions:
    arity: int
    leaf_size: int
    beam: int
    n_trees: int
    taxonomy: Any

    def __post_init__(self) -> None:
        for name, least in {"arity": 2, "leaf_size": 1, "beam": 1, "n_trees": 1}.items():
            object.__setattr__(self, name, check_count(name, getattr(self, name), least))
        if self.taxonomy is not None and self.n_trees > 1:
            raise ValueError("A taxonomy is one tree, so it needs n_trees=1.")


def choose_tree_engine(learner: Any, wanted: str, fit_params: dict[str, Any]) -> Choice:
    engine, reason = choose_engine(learner, wanted, fit_params)
    if (name := engine.name) not in _ENGINES:
        if wanted == "shared":
            raise ValueError(f"{_NO_KERNELS} Or use engine='auto'.")
        name, reason = "generic", _NO_KERNELS
    return Choice(resolve_name(f"polytomy.estimators.trees.engine:{_ENGINES[name]}"), reason)
