"""Which engine fits a learner, and why. A shared engine is imported only once it is chosen."""

import warnings
from pkgutil import resolve_name
from typing import Any, NamedTuple

from polytomy._known import stock_name
from polytomy._sklearn import is_replaced
from polytomy._types import Array
from polytomy.codebooks import CodeMatrix
from polytomy.engines.allowlist import try_out
from polytomy.engines.generic.engine import GenericEngine
from polytomy.engines.interface import Engine
from polytomy.engines.kernel_svm import learners as kernel_svm
from polytomy.engines.linear import learners as linear
from polytomy.engines.pipeline.engine import AFTER_STEPS
from polytomy.engines.pipeline.split import is_pipeline, split, why_whole

_ASKED_FOR = "engine='generic' was asked for (leave that out)"
_OFFERS = {name: offer for offer in (kernel_svm, linear) for name in offer.RULES}


class Choice(NamedTuple):
    engine: type[Engine]
    reason: str | None  # why it is not a shared one
    cause: str | None = None  # the same as a clause, for another sentence


def choose_engine(
    learner: Any,
    wanted: str,
    fit_params: dict[str, Any],
    code: CodeMatrix | None = None,
    weights: Array | None = None,
) -> Choice:
    """`wanted` is the value of the `engine` parameter.

    A pipeline's steps are shared only if the job's `code` and `weights` are given.
    """
    if wanted == "generic":
        return Choice(GenericEngine, f"{_ASKED_FOR}.", _ASKED_FOR)
    if code is None or not is_pipeline(learner):
        cause = _obstacle(learner, fit_params)
    elif parts := split(learner, code, weights, fit_params):
        rest = choose_engine(parts.rest, wanted, parts.fit_params, code, weights)
        return rest._replace(engine=AFTER_STEPS[rest.engine.name])
    else:
        cause = why_whole(learner, code, weights, fit_params)
    if cause:
        reason = f"No shared engine can fit this learner: {cause}."
        if wanted == "shared":
            raise ValueError(f"{reason} Or use engine='auto'.")
        return Choice(GenericEngine, reason, cause)
    for category, message in try_out(learner).warnings:  # its own fit would have given them
        warnings.warn(message, category, stacklevel=4)
    return Choice(resolve_name(_OFFERS[type(learner).__name__].ENGINE), None)


def _obstacle(learner: Any, fit_params: dict[str, Any]) -> str | None:
    name = type(learner).__name__
    rules = _OFFERS[name].RULES[name] if name in _OFFERS else None
    if rules and is_replaced(getattr(rules.home, name)):
        return f"scikit-learn's {name} has been replaced (leave out patch_sklearn)"
    if rules is None or not stock_name(type(learner)):
        return f"it is a {name} (use exactly one of scikit-learn's {', '.join(_OFFERS)})"
    if fit_params:
        return f"it is given the fit argument {next(iter(fit_params))!r} (leave that out)"
    return rules.obstacle(learner)
