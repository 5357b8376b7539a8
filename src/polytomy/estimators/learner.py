"""Getting the user's learner, and the arguments meant for it, ready to fit."""

from typing import Any

import sklearn
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing
from sklearn.utils.validation import has_fit_parameter

from polytomy._sklearn import is_search, tags_of


def has_probabilities(learner: Any) -> bool:
    return hasattr(learner, "predict_proba") and tags_of(learner).estimator_type != "regressor"


def prepare(estimator: Any, random_state: Any, sides_have_meaning: bool) -> Any:
    """A private, seeded copy of the learner."""
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise TypeError(
            f"estimator must be an object with a fit method, such as SVC(); got {estimator!r}."
        )
    learner = clone(estimator, safe=False)
    parameters = _parameters(learner)
    for name, value in _called(parameters, "class_weight").items():
        _check_class_weight(name, value, sides_have_meaning)
    unseeded = [name for name, seed in _called(parameters, "random_state").items() if seed is None]
    if unseeded and random_state is not None:
        # One seed for all columns, so that a column doesn't depend on which others there are.
        seed = int(check_random_state(random_state).randint(2**31 - 1))
        learner.set_params(**dict.fromkeys(unseeded, seed))
    return learner


def _parameters(learner: Any) -> dict[str, Any]:
    return learner.get_params() if hasattr(learner, "get_params") else {}


def _called(parameters: dict[str, Any], name: str) -> dict[str, Any]:
    """The parameters of that name, at any depth."""
    return {key: value for key, value in parameters.items() if key.rpartition("__")[2] == name}


def _check_class_weight(name: str, weights: Any, sides_have_meaning: bool) -> None:
    if not isinstance(weights, dict):
        return
    if not weights.keys() <= {0, 1}:
        cause = "the learner only ever sees the labels 0 and 1"
    elif weights.get(0, 1) != weights.get(1, 1) and not sides_have_meaning:
        cause = "outside one-vs-rest, 0 and 1 stand for different classes in each binary problem"
    else:
        return
    raise ValueError(
        f"The learner's {name}={weights} would weight the wrong classes: {cause}. "
        "Set class_weight on the reduction instead, where it is by original label."
    )


def route(
    model: Any, method: str, sample_weight: Any, groups: Any, params: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """The sample weights and the other arguments that are meant for the learner."""
    learner = model._learner
    if not sklearn.get_config()["enable_metadata_routing"]:
        wants_groups = groups is not None and _uses_groups(learner)
        return sample_weight, params | ({"groups": groups} if wants_groups else {})
    params = params | ({} if groups is None else {"groups": groups})
    if sample_weight is not None and _declines_weights(model, method, sample_weight):
        sample_weight = None
    routed = dict(process_routing(model, method, **params).estimator[method]) if params else {}
    return routed.pop("sample_weight", sample_weight), routed


def _uses_groups(learner: Any) -> bool:
    """Most learners with a `cv` refuse groups, so they get them only if their folds need them."""
    splitter = get_routing_for_object(getattr(learner, "cv", None))
    return (
        has_fit_parameter(learner, "groups")
        or is_search(learner)
        or bool(splitter.consumes("split", ["groups"]))
    )


def _declines_weights(model: Any, method: str, sample_weight: Any) -> bool:
    """Whether the learner has said no to weights. Having said nothing is not a no."""
    try:
        routed = process_routing(model, method, sample_weight=sample_weight)
    except UnsetMetadataPassedError:
        return False
    except TypeError:  # nothing asks for them, which is a no only if the learner could have
        return has_fit_parameter(model._learner, "sample_weight")
    return "sample_weight" not in routed.estimator[method]
