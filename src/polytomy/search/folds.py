"""A split's training rows, read as the candidates' own `fit` would read them."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone

from polytomy import _sklearn
from polytomy._rows import count_rows
from polytomy._types import Array
from polytomy.engines import Engine, Problems
from polytomy.engines.pipeline.split import is_pipeline, last_step
from polytomy.estimators import fitting
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.options import Options
from polytomy.estimators.reduction import Reduction
from polytomy.estimators.thresholds import is_f1
from polytomy.estimators.training import Training
from polytomy.search import bare
from polytomy.search.candidates import Family, earlier_steps, key_of
from polytomy.search.trials import Sample, Setup, Split


class Features(NamedTuple):
    """What a pipeline's last step is given on one split."""

    training: Sample
    scored: list[Any]  # X of each sample to score; empty if there are no earlier steps


@dataclass(frozen=True, eq=False)
class Fold:
    """One family on one split, ready to solve."""

    split: Split
    classifier: Reduction  # unfitted
    data: Training  # without X
    y: Any
    fitted: Fitted  # without models
    engine: type[Engine]
    problems: Problems  # without X; row k is the k-th training row
    scale_gamma: float | None  # for a bare SVC
    # The training rows, and each set of rows to score, as places in the X that is solved on.
    places: list[Array]

    def resolved(self, setting: dict[str, Any]) -> dict[str, Any]:
        is_scaled = setting.get("gamma", getattr(self.problems.learner, "gamma", 0)) == "scale"
        return setting | {"gamma": self.scale_gamma} if self.scale_gamma and is_scaled else setting


def has_steps(model: Any) -> bool:
    return bool(earlier_steps(model))


def features(setup: Setup, model: Any, split: Split) -> Features:
    training = setup.training(model, split[0])
    if not is_pipeline(model):
        return Features(training, [])
    # The pipeline runs as it always does, with its own cache and routing, up to the last `fit`.
    pipeline, given = clone(model), []
    last_step(pipeline).fit = lambda X, y, **params: given.append(Sample(X, y, params))
    pipeline.fit(training.X, training.y, **training.params)
    scored = [sample.X for sample in setup.to_score(model, split)] if has_steps(model) else []
    for step in earlier_steps(pipeline):
        scored = [step.transform(X) if hasattr(step, "transform") else X for X in scored]
    return Features(given[0], scored)


def read_fold(setup: Setup, family: Family, split: Split, given: Features) -> tuple[Fold, Any]:
    """Also returns the X that the fold's places refer to, unless that is the search's own."""
    (X, y, params), last = given.training, clone(last_step(family.model))
    if not len(split[1]):
        raise ValueError("a split has no test rows")
    params, side_weights, scale_gamma = dict(params), None, None
    weights, is_bare = params.pop("sample_weight", None), not isinstance(last, Reduction)
    if is_bare:
        data = Training.read(X, weights, None, params)
        last, side_weights = bare.restate(last, y, data.weights)
    else:
        data = last._read("fit", X, weights, params.pop("groups", None), params)
    fitted, engine, problems = _read(last, family, data, y)
    if is_bare:
        problems = replace(problems, side_weights=side_weights)
    if is_bare and hasattr(problems.learner, "gamma") and not fitted.is_pairwise:
        scale_gamma = bare.scale_gamma(problems.X)
    places, stacked = [split[0], *setup.scored(split)], None
    if given.scored:
        _check_alike([X, *given.scored], places)
        parts = [problems.X, *(engine.read_X(X, fitted.learner) for X in given.scored)]
        is_sparse = any(map(sparse.issparse, parts))
        stacked = sparse.vstack(parts, format="csr") if is_sparse else np.vstack(parts)
        places = end_to_end(places)
    data, problems = replace(data, X=None, feature_names=None), replace(problems, X=None)
    return Fold(split, last, data, y, fitted, engine, problems, scale_gamma, places), stacked


def _read(
    classifier: Reduction, family: Family, data: Training, y: Any
) -> tuple[Fitted, type[Engine], Problems]:
    """It raises whatever any member's `fit` would before it starts to solve."""
    options = replace(own_options(classifier, family.members[0].options), verbose=0)
    supervision, learner, choice = fitting.prepare_fit(options, data, y)
    for changes in {key_of(member.options): member.options for member in family.members}.values():
        if changes:
            fitting.prepare_learner(own_options(classifier, changes), supervision.task)
    if choice.reason or not len(supervision.task.columns):
        raise ValueError(choice.reason or "a split has nothing to learn")
    job = options, data, supervision, learner, choice
    return fitting.without_models(*job), choice.engine, fitting.make_problems(*job)


def own_options(classifier: Reduction, changes: dict[str, Any]) -> Options:
    """With a generator of their own, as a clone would have."""
    seed = deepcopy(classifier.random_state)
    return bare.changed(classifier, **changes, random_state=seed)._options()


def has_own_folds(family: Family) -> bool:
    last = last_step(family.model)
    if not isinstance(last, Reduction):
        return False
    thresholds = [member.options.get("threshold", last.threshold) for member in family.members]
    return bool(last.probability) or any(map(is_f1, thresholds))


def _check_alike(outputs: list[Any], rows: list[Array]) -> None:
    """As a fitted learner would. `get_dummies`, for one, gives other columns for other rows."""
    names = [_sklearn.describe_features(X)[1] for X in outputs]
    for X, own, some in zip(outputs, names, rows, strict=True):
        if count_rows(X) != len(some):
            raise ValueError("its earlier steps change the number of rows")
        if own is not None and names[0] is not None and not np.array_equal(own, names[0]):
            raise ValueError("its earlier steps give other columns for other rows")


def end_to_end(sets: list[Array]) -> list[Array]:
    sizes = list(map(len, sets))
    return np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
