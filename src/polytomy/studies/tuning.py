"""Racing a learner's parameters as one step of a larger job, which a failed race must not stop."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from polytomy._rows import count_rows
from polytomy._sklearn import check_parameters
from polytomy.estimators import tags
from polytomy.estimators.thresholds import is_f1
from polytomy.search import RaceSearchCV
from polytomy.search.accuracy import Mean
from polytomy.search.ranges import tunable

AUTOMATIC = dict.fromkeys(("C", "gamma", "alpha"), "auto")
FEWEST_ROWS = 50  # on fewer, a race of automatic ranges would only follow the noise
_RARE = 0.1  # the share of the rows that an average tag has
_LEARNER, _PREPROCESSOR = "model__estimator__", "preprocessor__"

Grid = Mapping[str, Any]  # for each of the learner's parameters, its values or "auto"


class Choice(NamedTuple):
    params: dict[str, Any]  # of the learner
    preprocessing: dict[str, Any]
    measure: str
    score: float  # the mean over the folds
    n_rows: int  # that each fold trained on
    n_candidates: int


def grids_for(learner: Any, grid: Grid, n_rows: int) -> list[dict[str, Any]]:
    """The part of a grid that applies to a learner. Which ranges exist depends on its kernel.

    >>> from sklearn.svm import SVC
    >>> grids_for(SVC(), {"gamma": "auto", "kernel": ["rbf", "linear"], "depth": [3]}, 100)
    [{'kernel': ['rbf'], 'gamma': 'auto'}, {'kernel': ['linear']}]
    """
    listed = {k: v for k, v in grid.items() if k in learner.get_params() and not is_auto(v)}
    for setting in ParameterGrid(listed):
        if hasattr(learner, "_parameter_constraints"):
            check_parameters(clone(learner).set_params(**setting))
    ordered = {name: listed.pop(name) for name in AUTOMATIC if name in listed}
    grids = []
    for setting in ParameterGrid(listed):
        first = clone(learner).set_params(**setting, **{k: v[0] for k, v in ordered.items()})
        free = [name for name in tunable(first) if is_auto(grid.get(name))]
        automatic = dict.fromkeys(free if n_rows >= FEWEST_ROWS else (), "auto")
        grids.append({name: [value] for name, value in setting.items()} | ordered | automatic)
    return grids


def is_auto(values: Any) -> bool:
    return isinstance(values, str) and values == "auto"


def first_values(grids: list[dict[str, Any]]) -> dict[str, Any]:
    """What stands in for the winner where there can be no race."""
    return {name: values[0] for name, values in grids[0].items() if not is_auto(values)}


def with_params(model: Any, params: Mapping[str, Any]) -> Any:
    return clone(model).set_params(**{f"estimator__{k}": value for k, value in params.items()})


def without_folds(model: Any) -> Any:
    """Calibration and fitted thresholds cost five more fits, and are left to the winner."""
    threshold = None if is_f1(model.threshold) or model.probability else model.threshold
    return clone(model).set_params(probability=False, threshold=threshold, verbose=0)


def race(
    model: Any,
    grids: list[dict[str, Any]],
    X: Any,
    y: Any,
    preprocessor: Any = None,
    preprocessings: tuple[dict[str, Any], ...] = ({},),
    max_rows: int | None = None,
    **fit_params: Any,
) -> Choice | None:
    """The best of the grids' candidates, or None with a warning if the rows allow no race.

    The preprocessor is fitted inside each fold, with each of its settings in `preprocessings`.
    """
    plain = without_folds(model)
    if is_f1(model.threshold) and tags.is_multilabel(y):
        plain.min_labels = max(plain.min_labels, _usual_count(y))
    measure, scorer = _measure(model, y)
    prefix = _LEARNER if preprocessor else "estimator__"
    search = RaceSearchCV(
        Pipeline([("preprocessor", preprocessor), ("model", plain)]) if preprocessor else plain,
        [
            {prefix + name: values for name, values in grid.items()}
            | {_PREPROCESSOR + name: [value] for name, value in preprocessing.items()}
            for preprocessing in preprocessings
            for grid in grids
        ],
        scoring=scorer,
        refit=False,
        max_rows=max_rows or most_rows(model.estimator, count_rows(y)),
        random_state=model.random_state,
        verbose=model.verbose,
    )
    try:
        with warnings.catch_warnings(action="ignore"):  # the winner's own fit will give its own
            search.fit(X, y, **fit_params)
        if np.isnan(search.best_score_):
            raise ValueError("No candidate could be fitted on every fold.")
    except Exception as error:  # if the rows are at fault, the fit itself will say so
        cause = str(error).strip().rpartition("\n")[2]
        warnings.warn(f"The learner was not tuned, as the race failed. {cause}", stacklevel=2)
        return None
    params, preprocessing = (
        {k.removeprefix(start): v for k, v in search.best_params_.items() if k.startswith(start)}
        for start in (prefix, _PREPROCESSOR)
    )
    n_rows = search.cv_results_["n_rows"]
    score, trained_on = search.best_score_, int(n_rows[search.best_index_])
    return Choice(params, preprocessing, measure, score, trained_on, len(n_rows))


def tuned(model: Any, grid: Grid, X: Any, y: Any, **fit_params: Any) -> tuple[Any, dict[str, Any]]:
    """The unfitted model with the values that win on these rows, and those values."""
    grids = grids_for(model.estimator, grid, count_rows(y))
    choice = race(model, grids, X, y, **fit_params) if any(grids) else None
    params = choice.params if choice else first_values(grids)
    return with_params(model, params), params


def most_rows(learner: Any, n_rows: int) -> int:
    """That a candidate is trained on. A kernel's best width moves with the rows, so they grow."""
    return min(max(6_000, n_rows // 25), 18_000) if hasattr(learner, "kernel") else 30_000


def _usual_count(y: Any) -> int:
    """Of rare tags in a row. Few of them pass a margin of 0, and least under a strong penalty.

    Fitted thresholds will make up for that, so until then each row gets so many of its best.
    """
    indicator = tags.read_tagging(y).indicator
    return round(indicator.nnz / indicator.shape[0]) if indicator.mean() < _RARE else 0


def _measure(model: Any, y: Any) -> tuple[str, Any]:
    """Each scorer has a term for each row, so that one fold is enough to drop most candidates."""
    if tags.is_multilabel(y):
        return "micro F1", _micro_f1
    if isinstance(model.class_weight, str):
        return "balanced accuracy", _balanced_accuracy
    return "accuracy", None


def _balanced_accuracy(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
    codes = np.unique(np.asarray(y), return_inverse=True)[1]
    weights = np.ones(len(codes)) if sample_weight is None else sample_weight
    shares = weights / np.bincount(codes, weights).clip(1e-300)[codes]
    return _mean(np.asarray(model.predict(X)) == np.asarray(y), np.ones(len(codes)), shares)


def _micro_f1(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
    truth = tags.read_tagging(y)
    guess = tags.read_for_model(model.predict(X), truth.classes, truth.form)
    hits = truth.indicator.multiply(guess.among(truth.classes)).sum(axis=1)
    sizes = truth.indicator.sum(axis=1) + guess.indicator.sum(axis=1)
    return _mean(2 * hits, sizes, 1.0 if sample_weight is None else sample_weight)


def _mean(gains: Any, sizes: Any, weights: Any) -> Mean:
    """The ratio of two weighted sums, with each row's first-order effect on it as its term."""
    gains, sizes = gains * weights, sizes * weights
    usual = max(sizes.mean(), 1e-300)
    score = Mean(gains.mean() / usual)
    score.terms = score + (gains - score * sizes) / usual
    return score
