"""Fitting an imbalanced-learn pipeline with weights, which its own `fit` can't do.

It would hand the steps after a resampler the weights of the rows before it.
"""

from typing import Any

import numpy as np
import sklearn
from sklearn.pipeline import Pipeline

from polytomy._types import Array
from polytomy.engines.generic.arguments import is_weighted_step, weight_arguments

_WAY_OUT = "Use either the resampler, or sample_weight and class_weight."


def resamples(learner: Any) -> bool:
    steps = learner.steps if isinstance(learner, Pipeline) else ()
    return any(hasattr(step, "fit_resample") or resamples(step) for _, step in steps)


def fit_resampling(pipeline: Any, X: Any, y: Array, weights: Array, params: dict[str, Any]) -> None:
    """Fit the steps in turn, with each row's weight following it through the resamplers."""
    if sklearn.get_config()["enable_metadata_routing"]:
        raise ValueError(f"Metadata routing can't carry weights through a resampler. {_WAY_OUT}")
    *transformers, (last, model) = pipeline.steps
    by_step: dict[str, dict[str, Any]] = {name: {} for name, _ in pipeline.steps}
    for key, value in params.items():
        name, _, argument = key.partition("__")
        if name not in by_step:
            raise ValueError(f"The fit argument {key!r} must start with the name of a step.")
        by_step[name][argument] = value
    for name, step in transformers:
        if hasattr(step, "fit_resample"):
            X, labels = step.fit_resample(X, y, **by_step[name])
            y, weights = labels, _carried_weights(name, step, y, labels, weights)
        elif hasattr(step, "fit"):  # or else it is "passthrough"
            if is_weighted_step(step):
                by_step[name]["sample_weight"] = weights
            X = _fit_transform(step, X, y, by_step[name])
    if resamples(model):
        fit_resampling(model, X, y, weights, by_step[last])
    else:
        model.fit(X, y, **by_step[last], **dict.fromkeys(weight_arguments(model, "fit"), weights))


def _fit_transform(step: Any, X: Any, y: Array, params: dict[str, Any]) -> Any:
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y, **params)
    return step.fit(X, y, **params).transform(X)


def _carried_weights(name: str, step: Any, before: Array, after: Array, weights: Array) -> Array:
    """A row that was picked keeps its weight. One that was made up takes its side's, if any."""
    if hasattr(step, "sample_indices_"):
        return weights[step.sample_indices_]
    sides, first, places = np.unique(before, return_index=True, return_inverse=True)
    if not np.array_equal(weights, weights[first][places]):
        raise ValueError(
            f"The resampler {name!r} makes new rows from rows of unequal weight, so it can't carry "
            f"weights. {_WAY_OUT}"
        )
    return weights[first][np.searchsorted(sides, after)]
