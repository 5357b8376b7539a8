"""Cutting a pipeline into the steps that all columns can share, and the rest."""

from itertools import takewhile
from typing import Any, NamedTuple

import sklearn
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from polytomy._rows import private_copy
from polytomy._sklearn import is_pairwise
from polytomy._types import Array
from polytomy.codebooks import CodeMatrix
from polytomy.engines.generic.arguments import is_weighted_step
from polytomy.engines.pipeline import allowlist


class Split(NamedTuple):
    head: Pipeline  # the shared steps, and then "passthrough"
    rest: Any  # the last step, or a pipeline if more are left
    fit_params: dict[str, Any]  # as `rest` takes them

    @property
    def is_stateless(self) -> bool:
        return allowlist.is_stateless(self.head)

    def fit_head(self, X: Any, weights: Array | None) -> tuple[list[Any], Any]:
        """The fitted steps and their output. They get weights as they would in each column."""
        head = clone(self.head)
        weighted = (name for name, step in head.steps if is_weighted_step(step))
        params = {f"{name}__sample_weight": weights for name in weighted if weights is not None}
        X = head.fit_transform(private_copy(X), **params)
        return [step for _, step in head.steps[:-1]], X


def split(
    learner: Any, code: CodeMatrix, weights: Array | None, fit_params: dict[str, Any]
) -> Split | None:
    """None if each column has to fit the whole learner."""
    if not is_pipeline(learner) or _whole_obstacle(learner, weights, fit_params):
        return None
    shared = list(takewhile(lambda s: not _obstacle(s, code, fit_params), learner.steps[:-1]))
    (name, rest), *later = learner.steps[len(shared) :]
    if later and not shared:
        return None
    head = _with_steps(learner, [*shared, (name, "passthrough")])
    if later:
        return Split(head, learner[len(shared) :], fit_params)
    return Split(head, rest, {key.partition("__")[2]: item for key, item in fit_params.items()})


def is_pipeline(learner: Any) -> bool:
    """Whether it is scikit-learn's own, and in order. A faulty one is left to say what is wrong."""
    if type(learner) is not Pipeline or not learner.steps:
        return False
    names, last = [name for name, _ in learner.steps], learner.steps[-1][1]
    return hasattr(last, "fit") and len(set(names)) == len(names)


def last_step(learner: Any) -> Any:
    return last_step(learner.steps[-1][1]) if is_pipeline(learner) else learner


def have_same_rows(code: CodeMatrix) -> bool:
    """Whether every column uses every class."""
    plus, minus = code.side_sizes
    return bool((plus + minus == code.n_classes).all())


def why_whole(
    pipeline: Pipeline, code: CodeMatrix, weights: Array | None, fit_params: dict[str, Any]
) -> str:
    """For a pipeline with no `split`: the cause, and the spelling that would avoid it."""
    cause = _whole_obstacle(pipeline, weights, fit_params)
    cause = cause or _obstacle(pipeline.steps[0], code, fit_params)
    *steps, last = (
        f"{type(step).__name__}(...)" for _, step in pipeline.steps if hasattr(step, "fit")
    )
    reduction = "Codebook"
    if code.is_one_vs_one or code.is_one_vs_rest:
        reduction = "OneVsOne" if code.is_one_vs_one else "OneVsRest"
    spelling = ", ".join([*steps, f"{reduction}Classifier({last})"])
    return (
        f"it is a Pipeline that each binary problem fits for itself, because {cause} (to fit the "
        f"steps once on all rows, which is another model, use make_pipeline({spelling}))"
    )


def joined(pipeline: Pipeline, steps: list[Any], rest: Any) -> Pipeline:
    """A pipeline like the given one, from its fitted shared steps and its fitted rest."""
    names = [name for name, _ in pipeline.steps]
    later = [rest] if len(steps) == len(names) - 1 else [step for _, step in rest.steps]
    return _with_steps(pipeline, list(zip(names, steps + later, strict=True)))


def _with_steps(pipeline: Pipeline, steps: list[tuple[str, Any]]) -> Pipeline:
    return Pipeline(**pipeline.get_params(deep=False) | {"steps": steps})


def _whole_obstacle(
    pipeline: Pipeline, weights: Array | None, fit_params: dict[str, Any]
) -> str | None:
    has_metadata = weights is not None or fit_params
    if has_metadata and sklearn.get_config()["enable_metadata_routing"]:
        return "metadata routing decides what its steps are given"
    prefixes = tuple(f"{name}__" for name, _ in pipeline.steps)
    if strays := [key for key in fit_params if not key.startswith(prefixes)]:
        return f"it is given the fit argument {strays[0]!r}"
    if len(pipeline.steps) > 1 and is_pairwise(last_step(pipeline)):
        return "its last step takes a precomputed kernel"
    return allowlist.own_obstacle(pipeline)


def _obstacle(entry: tuple[str, Any], code: CodeMatrix, fit_params: dict[str, Any]) -> str | None:
    name, step = entry
    if given := [key for key in fit_params if key.startswith(f"{name}__")]:
        return f"it is given the fit argument {given[0]!r}"
    if cause := allowlist.obstacle(step):
        return cause
    if not (allowlist.is_stateless(step) or have_same_rows(code)):
        return f"{type(step).__name__} learns from the rows, and each problem has other rows"
    return None
