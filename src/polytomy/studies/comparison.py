"""Cross-validate several designs on the same folds."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils import check_consistent_length

from polytomy._checks import listing
from polytomy._progress import tracked
from polytomy._rows import indexable
from polytomy._sklearn import is_pairwise
from polytomy._types import Array
from polytomy.codebooks import Codebook, resolve
from polytomy.estimators.labels import Labels, read_labels, read_weights
from polytomy.estimators.multiclass import restrict, two_sided_columns
from polytomy.studies.measures import SCORES, accuracies, log_loss
from polytomy.studies.ranking import summary
from polytomy.studies.trials import Rows, classifier_for, import_pandas, named_designs, run_trial

if TYPE_CHECKING:
    from pandas import DataFrame


def compare(
    X: Any,
    y: Any,
    estimator: Any = None,
    codebooks: Any = ("ovr", "ovo"),
    *,
    preprocessor: Any = None,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    probability: bool = True,
    rank_by: str = "accuracy",
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
    **options: Any,
) -> "DataFrame":
    """Cross-validate several reductions of one learner on the same folds.

    Every number in a row describes one model. With `probability=True` that is the calibrated
    model: its accuracy is that of the most probable class, and its fit time includes the
    calibration folds. With `probability=False` it is the plain reduction, which has no log loss.

    Parameters
    ----------
    X, y : array-like
        Any data that the learner takes, and one label per row.
    estimator : object, optional
        Any binary classifier or regressor. The default is `SVC()`.
    codebooks : sequence or dict, default=("ovr", "ovo")
        Names of designs, codebooks, or whole classifiers, which keep their own settings.
        A dict gives them names.
    preprocessor : transformer, optional
        Fitted once on each fold's training rows and shared by the designs. It is not timed.
    cv : int, splitter or iterable of splits, default=5
        A number means shuffled stratified folds.
    groups, sample_weight : array of shape (n_rows,), optional
        A group stays in one fold, and in one calibration fold. Weights apply to the classifiers'
        fits and to the scores.
    probability : bool, default=True
        Measure calibrated models, and their log loss.
    rank_by : {"accuracy", "balanced_accuracy", "log_loss"}, default="accuracy"
        The score behind `p_value` and `verdict`.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the models.
    n_jobs : int, optional
        Given to each model. Fits run one after another, so that they don't slow each other.
    verbose : int, default=0
        1 shows a progress bar.
    **options : dict
        Further parameters of `CodebookClassifier`, such as `class_weight` or `engine`.

    Returns
    -------
    DataFrame
        One row per design, in the order given. `accuracy`, `balanced_accuracy`, `log_loss`,
        `fit_time` and `predict_time` (seconds per fold, without compilation) are means over the
        folds, each with a standard deviation in `<name>_std`. `learners` and `engine` describe the
        model. `verdict` is "best", "within noise" or "worse", from the corrected paired test in
        `p_value` ("untested" with one split). `attrs["folds"]` lists every fold's figures.

    Raises
    ------
    ValueError
        If y is multilabel, two designs have one name, or `rank_by` is not among the scores.

    References
    ----------
    C. Nadeau and Y. Bengio (2003). Inference for the generalization error. Machine Learning 52,
    239-281.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> table = compare(*load_iris(return_X_y=True), GaussianNB(), probability=False)
    >>> table["learners"].to_dict(), table.loc["ovo", "verdict"]
    ({'ovr': 3, 'ovo': 3}, 'best')
    """
    if rank_by not in SCORES:
        raise ValueError(f"rank_by must be one of {listing(SCORES)}, not {rank_by!r}.")
    if rank_by == "log_loss" and not probability:
        raise ValueError("rank_by='log_loss' needs probability=True.")
    data, labels = _read_data(X, y, sample_weight, groups)
    options.update(probability=probability, random_state=random_state, n_jobs=n_jobs)
    designs = named_designs(codebooks)
    models = {name: classifier_for(design, estimator, options) for name, design in designs.items()}
    splits = _splits(cv, data, labels, random_state)
    _warn_of_unseen_classes(labels, splits)

    fits = _fits(models, _folds(data, splits, models, preprocessor), labels.classes, probability)
    records = list(tracked(fits, "compare", len(splits) * len(models), "fits", verbose))
    table = summary(import_pandas().DataFrame(records), splits, rank_by)
    table.attrs.update(folds=records, probability=probability, rank_by=rank_by)
    return table


def _read_data(X: Any, y: Any, weight: Any, groups: Any) -> tuple[Rows, Labels]:
    if hasattr(X, "fit"):
        raise TypeError("compare takes the data first: compare(X, y, estimator).")
    if np.ndim(y) == 2 and np.shape(y)[1] > 1:
        raise ValueError(f"compare needs one label per row, but y has shape {np.shape(y)}.")
    labels = read_labels(y)
    check_consistent_length(X, labels.numbers, groups)
    y = y if labels.order else labels.classes[labels.numbers]  # an ordered y must stay ordered
    groups = None if groups is None else np.asarray(groups)
    return Rows(indexable(X), y, read_weights(weight, len(y)), groups), labels


def _splits(cv: Any, data: Rows, labels: Labels, random_state: Any) -> list[tuple[Array, Array]]:
    if isinstance(cv, Integral):
        splitter = StratifiedKFold if data.groups is None else StratifiedGroupKFold
        cv = splitter(cv, shuffle=True, random_state=random_state)
    rows = np.arange(len(labels.numbers))
    cv = check_cv(cv, labels.numbers, classifier=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # rare classes are fine
        splits = list(cv.split(data.X, labels.numbers, data.groups))
    if not splits:
        raise ValueError("cv gave no splits.")
    return [(rows[train], rows[test]) for train, test in splits]  # a split may be a pair of masks


def _warn_of_unseen_classes(labels: Labels, splits: list[tuple[Array, Array]]) -> None:
    missing = [np.setdiff1d(labels.numbers[test], labels.numbers[train]) for train, test in splits]
    unseen = labels.classes[np.unique(np.concatenate(missing))]
    if len(unseen):
        warnings.warn(
            f"Some folds test classes that they have no training rows of: "
            f"{listing(unseen)}. Those rows count as errors and are left out of log loss.",
            stacklevel=3,
        )


def _folds(
    data: Rows, splits: list[tuple[Array, Array]], models: dict[str, Any], preprocessor: Any
) -> Iterator[tuple[Rows, Rows]]:
    """Training and test rows, one fold at a time, so that only one copy of the data is alive."""
    kinds = set(map(is_pairwise, models.values()))
    if len(kinds) > 1:
        raise ValueError("Either all the models must take a precomputed kernel, or none.")
    is_kernel = kinds.pop() if preprocessor is None else is_pairwise(preprocessor)
    for split in splits:
        train, test = data.split(*split, is_kernel)
        if preprocessor is not None:
            fitted = clone(preprocessor)
            train = replace(train, X=fitted.fit_transform(train.X, train.y))
            test = replace(test, X=fitted.transform(test.X))
        yield train, test


def _fits(
    models: dict[str, Any], folds: Iterator[tuple[Rows, Rows]], classes: Array, probability: bool
) -> Iterator[dict[str, Any]]:
    for number, (train, test) in enumerate(folds):
        present = np.isin(classes, read_labels(train.y).classes)
        for name, unfitted in models.items():
            model, predicted, figures = run_trial(_adapted(unfitted, classes, present), train, test)
            scores = accuracies(test, predicted)
            if probability:
                scores["log_loss"] = log_loss(test, model)
            yield {"codebook": name, "fold": number, **scores, **figures}


def _adapted(model: Any, classes: Array, present: Array) -> Any:
    """A user's codebook loses the classes that a fold lacks, and the columns left one-sided."""
    if present.all() or isinstance(getattr(model, "codebook", ""), str):
        return model
    code = resolve(model.codebook, classes, X=None, labels=np.arange(len(classes))).splits
    kept = restrict(code, np.flatnonzero(present), two_sided_columns(code, present))
    return clone(model).set_params(codebook=Codebook.from_code_matrix(kept, classes[present]))
