"""Codecs for fitted parts, classifiers, searches, learners and splitters."""

import inspect
import warnings
from functools import partial
from typing import Any

from sklearn import config_context

from polytomy._checks import expect, listing
from polytomy._parts import checked, restore, state_of
from polytomy.estimators.fitted import Fitted
from polytomy.storage.logistic import as_installed, without_penalty
from polytomy.storage.values import Codec, Fields

ROUTED_METHODS = ("fit", "partial_fit", "score")
SEARCH_RESULTS = (
    "best_estimator_",
    "best_index_",
    "best_params_",
    "best_score_",
    "cv_results_",
    "engine_",
    "engine_reason_",
    "feature_names_in_",
    "multimetric_",
    "n_splits_",
    "refit_time_",
)


def part(tag: str) -> Codec:
    """It is checked on saving too, so that no file is written that won't load."""
    return Codec(
        lambda value: True, lambda value: state_of(tag, checked(tag, value)), partial(restore, tag)
    )


def classifier(kind: type) -> Codec:
    """All its parameters, so that a later change of a default leaves saved models as they are."""

    def split(model: Any) -> Fields:
        fit = vars(model).get("_fit")
        return {"params": model.get_params(deep=False), "requests": _requests(model), "fit": fit}

    def build(fields: Fields) -> Any:
        model = _with_requests(kind(**fields["params"]), fields["requests"])
        if fields["fit"] is not None:
            expect(isinstance(fields["fit"], Fitted), "fitted state")
            model._fit = fields["fit"]
        return model

    return Codec(lambda model: True, split, build)


def search(kind: type) -> Codec:
    """Its scorer is made anew from `scoring`, so that a file need name no function."""

    def split(model: Any) -> Fields:
        results = {name: vars(model)[name] for name in SEARCH_RESULTS if name in vars(model)}
        fields = {"params": model.get_params(deep=False), "results": results}
        build(fields)  # so that no file is written that won't load
        return fields

    def build(fields: Fields) -> Any:
        model, results = kind(**fields["params"]), fields["results"]
        expect(type(results) is dict and results.keys() <= set(SEARCH_RESULTS), "search results")
        if results:
            vars(model).update(results, scorer_=model._public_scorer())
        return model

    return Codec(lambda model: True, split, build)


def learner(kind: type) -> Codec:
    """An unfitted learner: only the parameters that were set, so that any version can make it."""
    defaults, attributes = kind().get_params(), {*vars(kind()), "_metadata_request"}
    is_logistic = kind.__name__ == "LogisticRegression"

    def split(value: Any) -> Fields:
        params = value.get_params(deep=False)
        params = {name: item for name, item in params.items() if not _same(item, defaults[name])}
        if is_logistic:
            params = without_penalty(params, defaults)
        return {"params": params, "requests": _requests(value)}

    def build(fields: Fields) -> Any:
        params = as_installed(fields["params"], defaults) if is_logistic else fields["params"]
        if unknown := [name for name in params if name not in defaults]:
            warnings.warn(
                f"The installed {kind.__name__} has no parameter {listing(unknown)}, which the "
                "saved one set. The model predicts as before, but a refit will go without.",
                stacklevel=2,
            )
        known = {name: value for name, value in params.items() if name in defaults}
        return _with_requests(kind(**known), fields["requests"])

    return Codec(lambda value: set(vars(value)) <= attributes, split, build)


def _same(value: Any, default: Any) -> bool:
    return type(value) is type(default) and value == default


def _requests(estimator: Any) -> dict[str, Fields]:
    """What `set_fit_request` and its relatives were told."""
    request = vars(estimator).get("_metadata_request")
    if request is None:
        return {}
    asked = {method: getattr(request, method).requests for method in ROUTED_METHODS}
    return {
        method: {name: alias for name, alias in aliases.items() if alias is not None}
        for method, aliases in asked.items()
    }


def _with_requests(estimator: Any, requests: dict[str, Fields]) -> Any:
    with config_context(enable_metadata_routing=True):
        for method in ROUTED_METHODS:
            if requests.get(method):
                getattr(estimator, f"set_{method}_request")(**requests[method])
    return estimator


def splitter(kind: type) -> Codec:
    def split(value: Any) -> Fields:
        settings = vars(value) | getattr(value, "cvargs", {})  # where repeated folds keep n_splits
        return {name: settings[name] for name in inspect.signature(kind).parameters}

    return Codec(lambda value: True, split, lambda fields: kind(**fields))
