"""Whether a shared engine knows a learner well enough to stand in for it.

It must know the learner's class, every attribute, and every word among its settings. So what a
later scikit-learn adds costs speed, and never changes a model.
"""

from collections.abc import Callable
from functools import lru_cache
from types import ModuleType
from typing import Any, NamedTuple

from sklearn.exceptions import ConvergenceWarning

from polytomy import _sklearn
from polytomy._checks import listing
from polytomy._known import unknown_attributes
from polytomy._warnings import collected_warnings

NO_STEPS = "its max_iter is 0 (raise it)"
_UPGRADE = "a later polytomy may know it"


class Rules(NamedTuple):
    """What an engine knows about one class of learner."""

    home: ModuleType
    needs: str  # the parameters that are read without a default
    words: dict[str, str]  # for each parameter, the strings whose meaning we know
    limits: Callable[[Any], dict[str, bool]]  # known settings that the engine doesn't honour

    def obstacle(self, learner: Any) -> str | None:
        """Why the engine might not be the same as the learner, and what would avoid that."""
        _sklearn.check_parameters(learner)
        return _unknown(learner, self) or _unsupported(learner, self) or try_out(learner).obstacle


def _unknown(learner: Any, rules: Rules) -> str | None:
    settings = vars(learner)
    if _sklearn.has_callbacks(learner):
        return "it has callbacks, which only its own solver calls (leave out set_callbacks)"
    if names := unknown_attributes(learner):
        return f"it has the unknown setting {listing(sorted(names))} ({_UPGRADE})"
    for name in rules.needs.split():
        if name not in settings:
            return f"it has lost the parameter {name!r} ({_UPGRADE})"
    for name, value in settings.items():
        if isinstance(value, str) and value not in rules.words.get(name, "").split():
            return f"it has the unknown setting {name}={value!r} ({_UPGRADE})"
    return None


def _unsupported(learner: Any, rules: Rules) -> str | None:
    weights = learner.class_weight
    if isinstance(weights, dict) and not all(weight > 0 for weight in weights.values()):
        return "its class_weight is not positive (set zero weights on the reduction)"
    return next((reason for reason, applies in rules.limits(learner).items() if applies), None)


class Trial(NamedTuple):
    obstacle: str | None
    warnings: list[tuple[type[Warning], str]]


def try_out(learner: Any) -> Trial:
    """Fit two rows. Only the learner's own `fit` knows what it refuses and what it deprecates."""
    kind: Any = type(learner)
    return _trial(kind, **{name: getattr(learner, name) for name in _tried_parameters(kind)})


@lru_cache
def _tried_parameters(kind: Any) -> list[str]:
    return [name for name in kind().get_params() if name not in ("class_weight", "random_state")]


@lru_cache(maxsize=256, typed=True)
def _trial(kind: Any, **settings: Any) -> Trial:
    with collected_warnings() as collected:
        try:
            model = _sklearn.fit_two_rows(kind(**settings))
        except Exception as error:  # the generic engine will raise it
            return Trial(f"its own fit refuses its settings ({error})", [])
    if names := unknown_attributes(model):
        return Trial(f"its own fit sets the unknown {listing(sorted(names))} ({_UPGRADE})", [])
    return Trial(None, [item for item in collected if item[0] is not ConvergenceWarning])
