"""A classifier's tree parameters, and what they change in a fit. Reading this imports no Numba."""

from dataclasses import dataclass
from numbers import Integral
from pkgutil import resolve_name
from typing import Any

from polytomy.engines import Choice, Problems, choose_engine
from polytomy.estimators.structure import Structure
from polytomy.estimators.task import Supervision
from polytomy.estimators.thresholds import has_own_threshold

_NO_KERNELS = "In a label tree only linear learners share their work (use LinearSVC)."


def check_count(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}; got {value!r}.")
    return int(value)


@dataclass(frozen=True)
class TreeOptions(Structure):
    is_flat = False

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

    def choose_engine(
        self, learner: Any, wanted: str, fit_params: dict[str, Any], supervision: Supervision
    ) -> Choice:
        engine, reason, _ = choose_engine(learner, wanted, fit_params)
        if engine.is_shared and not engine.has_linear_models:
            if wanted == "shared":
                raise ValueError(f"{_NO_KERNELS} Or use engine='auto'.")
            reason = _NO_KERNELS
        name = "GenericTreeEngine" if reason else "LinearTreeEngine"
        return Choice(resolve_name(f"polytomy.estimators.trees.engine:{name}"), reason)

    def arrange(self, problems: Problems, random_state: Any, n_jobs: int | None) -> Problems:
        from polytomy.estimators.trees.growing import grow  # it needs Numba

        sizes = self.arity, self.leaf_size, self.n_trees
        return grow(problems, sizes, self.taxonomy, self.beam, random_state, n_jobs)

    @staticmethod
    def check_learner_decides(learner: Any) -> None:
        if has_own_threshold(learner):
            raise ValueError(
                "A label tree decides on whole paths, so it can't use its learner's own threshold. "
                "Pass the learner without it, and set threshold on the tree."
            )
