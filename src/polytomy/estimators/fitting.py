"""From a model's parameters and its training data to a `Fitted`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from polytomy import _sklearn
from polytomy._checks import listing
from polytomy._rows import as_numbers, count_rows, finite, indexable
from polytomy._types import Array
from polytomy.codebooks import Codebook, CodeMatrix
from polytomy.decoding import Decoder
from polytomy.engines import BinaryModels, Engine, Kept, Problems, Targets, choose_engine, fit_banks
from polytomy.engines.generic.arguments import mark_validation_sets
from polytomy.engines.identity import digest
from polytomy.estimators import learner as learners
from polytomy.estimators import reuse
from polytomy.estimators.copies import find_originals
from polytomy.estimators.cross_fitting import calibrate
from polytomy.estimators.fitted import Fitted, Multilabel, live_columns, restrict
from polytomy.estimators.labels import (
    Labels,
    apply_class_weight,
    class_numbers,
    read_indicator,
    read_labels,
    read_weights,
)
from polytomy.probability import Fold, Stages, checked_groups, cost_matrix, make_folds

if TYPE_CHECKING:
    from polytomy.estimators.reduction import Reduction

DEFAULT_CACHE_MB = 1024


@dataclass(frozen=True)
class Training:
    """One call's data, after the checks that every kind of fit shares."""

    X: Any
    weights: Array | None
    groups: Any
    params: dict[str, Any]
    n_features: int | None
    feature_names: Array | None

    @classmethod
    def read(
        cls, model: "Reduction", method: str, X: Any, weights: Any, groups: Any, params: Any
    ) -> "Training":
        _check_options(model)
        X = indexable(X)
        weights, params = learners.route(model, method, weights, groups, params)
        weights = read_weights(weights, count_rows(X))
        return cls(X, weights, groups, params, *_sklearn.describe_features(X))

    def check_rows(self, n_labels: int, learner: Any) -> None:
        n_rows = count_rows(self.X)
        if n_rows != n_labels:
            raise ValueError(
                f"Found inconsistent numbers of samples: X has {n_rows} rows and y has {n_labels}."
            )
        if n_rows == 0:
            raise ValueError("Found array with 0 sample(s): there is nothing to fit.")
        if _sklearn.tags_of(learner).input_tags.pairwise and self.n_features != n_rows:
            finite(as_numbers(self.X, learner), learner)
            raise ValueError(
                f"A precomputed kernel must be a square matrix; X is {n_rows} x {self.n_features}."
            )


def fit(model: "Reduction", data: Training, y: Any, earlier: Fitted | None = None) -> Fitted:
    """Fit every column, or with `earlier` only those that differ from its columns."""
    indicator = read_indicator(y) if model._is_one_vs_rest() else None
    if indicator is not None:
        return _fit_multilabel(model, data, indicator, sparse.issparse(y))
    labels = read_labels(y)
    data.check_rows(len(labels.numbers), learners.default_if_none(model.estimator))
    data = replace(data, weights=apply_class_weight(model.class_weight, labels, data.weights))
    totals = np.bincount(labels.numbers, data.weights).astype(np.float64)
    present = np.flatnonzero(totals)
    _check_classes(labels.classes, present)
    codebook = model._make_codebook(labels, data.X)
    learner = prepare_learner(model, codebook)
    live = live_columns(codebook.splits, totals)[: 1 if len(present) == 2 else None]
    code = restrict(codebook.splits, present, live)
    renumber = np.where(totals > 0, np.cumsum(totals > 0) - 1, -1)
    targets = Targets(renumber[labels.numbers], code)
    stages, folds = _plan_calibration(model, learner, data, labels, targets)

    def encode(y: Any) -> Targets:
        known = np.union1d(labels.classes, (earlier.codebook if earlier else codebook).classes)
        numbers = np.full(len(known), -1)  # a removed class has no part in any column
        numbers[np.searchsorted(known, labels.classes)] = renumber
        return Targets(numbers[class_numbers(y, known, "A validation set")], code)

    engine_type = choose_engine(learner, model.engine, data.params)
    problems = pose(model, engine_type, learner, data, targets, codebook, live, encode, folds)
    keeps_rows = engine_type.name == "kernel_svm" or _sklearn.tags_of(learner).input_tags.pairwise
    fitted = Fitted(
        learner=learner,
        engine=engine_type.name,
        codebook=codebook,
        models=None,
        columns=live,
        class_totals=totals,
        first_rows=first_rows(labels, data.weights),
        n_features=data.n_features,
        feature_names=data.feature_names,
        labels=np.where(targets.labels < 0, -1, labels.numbers) if keeps_rows else live[:0],
        fingerprints=reuse.fingerprints(problems, present, len(totals)),
    )
    kept = reuse.kept_columns(earlier, _with_identity(fitted)) if earlier else None
    if kept is None:
        models, *fold_banks = run(model, engine_type(problems))
    else:  # the folds are drawn anew, so only the columns on all rows can be kept
        (models,) = run(model, engine_type(replace(problems, subsets=problems.subsets[:1])), kept)
        in_folds = replace(problems, subsets=problems.subsets[1:])
        fold_banks = run(model, engine_type(in_folds)) if folds else []
    calibrator = calibrate(stages, folds, fold_banks, problems, model.n_jobs) if stages else None
    return _with_identity(replace(fitted, models=models, calibrator=calibrator))


def _with_identity(fitted: Fitted) -> Fitted:
    """Mix the learner as it is now into the checksums of the classes.

    Any but a shared engine's learner may share state with the user's, such as a frozen step or a
    global variable. Comparing the two learners later would not show that this has changed.
    """
    if fitted.fingerprints is None or fitted.engine != "generic":
        return fitted
    identity = digest(fitted.learner)
    mixed = None if identity is None else fitted.fingerprints ^ int(identity[:15], 16)
    return replace(fitted, fingerprints=mixed)


def _plan_calibration(
    model: "Reduction", learner: Any, data: Training, labels: Labels, targets: Targets
) -> tuple[Stages | None, list[Fold]]:
    if not model.probability:
        return None, []
    own = learners.has_probabilities(learner)
    stages = Stages(targets.code, model.coupling, model.calibration, own_probabilities=own)
    if not stages.needs_folds:
        return stages, []
    numbers = np.maximum(targets.labels, 0)  # unused rows have no weight, so any class will do
    y = labels.classes[labels.numbers]
    groups = checked_groups(data.groups, len(numbers))
    is_pairwise = _sklearn.tags_of(learner).input_tags.pairwise
    originals = find_originals(data.X, numbers, data.weights, groups, is_pairwise)
    seed = model.random_state
    return stages, make_folds(
        model.cv, numbers, data.weights, groups, seed, y=y, originals=originals
    )


def _fit_multilabel(
    model: "Reduction", data: Training, indicator: sparse.csc_array, sparse_output: bool
) -> Fitted:
    for option in ("probability", "costs", "class_weight"):
        if getattr(model, option) is not None and getattr(model, option) is not False:
            raise ValueError(f"{option} is for one class per row, but y is multilabel.")
    learner = learners.prepare(model.estimator, model.random_state, sides_have_meaning=True)
    n_rows, n_labels = indicator.shape
    data.check_rows(n_rows, learner)
    counted = np.ones(n_rows, dtype=bool) if data.weights is None else data.weights > 0
    holders = indicator.T @ counted.astype(np.float64)
    constants = (holders == counted.sum()).astype(np.int8) - (holders == 0)
    if not counted.any():
        raise ValueError("Every sample weight is zero: there is nothing to fit.")
    if constants.any():
        warnings.warn(_constant_labels(constants), stacklevel=4)
    live = np.flatnonzero(constants == 0)
    code = CodeMatrix.against_rest(sparse.eye_array(n_labels, format="csc"))
    codebook = Codebook.from_code_matrix(code, np.arange(n_labels))

    def encode(y: Any) -> Targets:
        members = sparse.csc_array(y)[:, live] > 0
        return Targets(np.arange(members.shape[0]), CodeMatrix.against_rest(members))

    engine_type = choose_engine(learner, model.engine, data.params)
    problems = pose(model, engine_type, learner, data, encode(indicator), codebook, live, encode)
    return Fitted(
        learner=learner,
        engine=engine_type.name,
        codebook=codebook,
        models=run(model, engine_type(problems))[0] if len(live) else None,
        columns=live,
        class_totals=np.ones(n_labels),
        first_rows=np.arange(n_labels),
        n_features=data.n_features,
        feature_names=data.feature_names,
        labels=np.zeros(n_rows, dtype=np.int8),
        multilabel=Multilabel(constants, sparse_output),
    )


def _constant_labels(constants: Array) -> str:
    """In scikit-learn's words, which programs filter by: "not 3" is the absence of label 3."""
    names = [f"{'not ' if constants[k] < 0 else ''}{k}" for k in np.flatnonzero(constants).tolist()]
    shown = ", ".join(names[:10]) + ", ..." * (len(names) > 10)
    return f"Label {shown} is present in all training examples, and so in every prediction."


def prepare_learner(model: "Reduction", codebook: Codebook) -> Any:
    """The learner to clone, once everything that can be refused before fitting has been."""
    singles = codebook.splits.singles
    sides_have_meaning = (
        model._is_one_vs_rest()
        or (singles is not None and bool(np.all(singles[1] > 0)))
        or codebook.classes.tolist() == [0, 1]
    )
    learner = learners.prepare(model.estimator, model.random_state, sides_have_meaning)
    if model.decoding != "auto" or model.loss != "auto":
        Decoder(codebook.splits, model.decoding, model.loss)
    if model.costs is not None:
        if not (model.probability or model._normalises()):
            raise ValueError("costs needs probabilities: set probability=True.")
        cost_matrix(model.costs, codebook.classes)
    return learner


def pose(
    model: "Reduction",
    engine_type: type[Engine],
    learner: Any,
    data: Training,
    targets: Targets,
    codebook: Codebook,
    columns: Array,
    encode: Callable[[Any], Targets],
    folds: Any = (),
) -> Problems:
    cache_mb, is_shared = model.cache_size, engine_type.is_shared
    if cache_mb is None:
        cache_mb = max(DEFAULT_CACHE_MB, getattr(learner, "cache_size", 0) if is_shared else 0)
    return Problems(
        learner=learner,
        X=finite(as_numbers(data.X, learner), learner) if is_shared else data.X,
        targets=targets,
        weights=data.weights,
        subsets=np.array([np.ones(len(targets.labels), bool), *(fold.train for fold in folds)]),
        codebook=codebook,
        columns=columns,
        budget=int(cache_mb * 2**20),
        fit_params=mark_validation_sets(data.params, encode),
    )


def run(model: "Reduction", engine: Engine, kept: Kept | None = None) -> list[BinaryModels]:
    return fit_banks(
        engine, n_jobs=model.n_jobs, memory=model.memory, verbose=model.verbose, kept=kept
    )


def first_rows(labels: Labels, weights: Array | None) -> Array:
    """The first row of each class that has any weight; the number of rows if there is none."""
    n_rows = len(labels.numbers)
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    first = np.full(len(labels.classes), n_rows)
    np.minimum.at(first, labels.numbers[rows], rows)
    return first


def _check_classes(classes: Array, present: Array) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {listing(classes)}. Nothing can be learnt when only one class "
            "is present."
        )
    if len(present) < 2:
        raise ValueError(
            f"The weights are zero for all classes{' but one' if len(present) else ''}; "
            "at least two classes need a positive weight."
        )


def _check_options(model: "Reduction") -> None:
    size, jobs = model.cache_size, model.n_jobs
    rules = {
        "engine": (model.engine in ("auto", "generic", "shared"), "'auto', 'generic' or 'shared'"),
        "probability": (isinstance(model.probability, bool | np.bool_), "True or False"),
        "cache_size": (
            size is None or (isinstance(size, Real) and 0 < size < np.inf),
            "MB above 0",
        ),
        "n_jobs": (
            jobs is None or (isinstance(jobs, Integral) and jobs != 0),
            "a non-zero integer",
        ),
        "random_state": (
            isinstance(model.random_state, Integral | np.random.RandomState | None),
            "an integer, a RandomState or None",
        ),
        "verbose": (isinstance(model.verbose, Integral | np.bool_), "an integer"),
    }
    for name, (holds, expected) in rules.items():
        if not holds:
            raise ValueError(f"{name} must be {expected}; got {getattr(model, name)!r}.")
