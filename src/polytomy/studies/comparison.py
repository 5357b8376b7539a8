"""Cross-validate several designs on the same folds."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_consistent_length

from polytomy._checks import listing
from polytomy._progress import tracked
from polytomy._rows import count_rows, indexable
from polytomy._sklearn import is_pairwise
from polytomy._types import Array
from polytomy.codebooks import Codebook, resolve
from polytomy.estimators import tags
from polytomy.estimators.labels import Labels, read_labels, read_weights
from polytomy.estimators.multiclass import restrict, two_sided_columns
from polytomy.studies import multilabel
from polytomy.studies.entrants import Entrant, entrants
from polytomy.studies.measures import LABEL_SCORES, SCORES, accuracies, log_loss
from polytomy.studies.ranking import summary
from polytomy.studies.splits import make_splits, with_test_weight
from polytomy.studies.trials import Rows, import_pandas, named_designs

if TYPE_CHECKING:
    from pandas import DataFrame


def compare(
    X: Any,
    y: Any,
    estimator: Any = None,
    codebooks: Any = None,
    *,
    param_grid: Any = None,
    preprocessor: Any = None,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    probability: bool = True,
    rank_by: str | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
    **options: Any,
) -> "DataFrame":
    """Cross-validate several reductions and learners on the same folds.

    Every number in a row describes one model. With `probability=True` that is the calibrated
    model: its accuracy is that of the most probable class, and its fit time includes the
    calibration folds. With `probability=False` it is the plain reduction, which has no log loss.

    Parameters
    ----------
    X, y : array-like
        Any data that the learner takes, and one label per row or a multilabel y in any form.
    estimator : object or dict, optional
        Any binary classifier or regressor. The default is `SVC()`. A dict names several, each of
        which is tried with each design.
    codebooks : sequence or dict, optional
        Names of designs, "label_tree", codebooks, or whole classifiers, which keep their settings.
        A dict gives them names. The default is "ovr" and "ovo", or for a multilabel y "ovr".
    param_grid : "auto" or dict, optional
        Tunes each learner on each fold's training rows, as `RaceSearchCV` does, before any
        calibration. A dict has values or "auto" under the learners' own names, such as "C", and
        each learner takes those that it has. Tuning is not timed.
    preprocessor : transformer, optional
        Fitted once on each fold's training rows and shared by the designs. It is not timed.
    cv : int, splitter or iterable of splits, default=5
        A number means shuffled stratified folds, with the copies of a row in one fold.
    groups, sample_weight : array of shape (n_rows,), optional
        A group stays in one fold, and in one calibration fold. Weights apply to the classifiers'
        fits and to the scores, and a fold whose test rows have none is left out.
    probability : bool, default=True
        Measure calibrated models, and their log loss.
    rank_by : str, optional
        The score behind `p_value` and `verdict`: "accuracy" (the default), "balanced_accuracy" or
        "log_loss". For a multilabel y: "micro_f1" (the default), "macro_f1", "precision_at_1",
        "accuracy" or "log_loss".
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
        With `param_grid`, `params` has the values that were chosen most often.
        A multilabel y has the scores listed under `rank_by`. Its accuracy is the share of rows
        with every label right, and its log loss is summed over a row's labels.

    Raises
    ------
    ValueError
        If two designs have one name, or `rank_by` is not among the scores, or no learner has a
        parameter of `param_grid`.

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
    if hasattr(X, "fit"):
        raise TypeError("compare takes the data first: compare(X, y, estimator).")
    is_multilabel = tags.is_multilabel(y)
    rank_by = _read_rank_by(rank_by, LABEL_SCORES if is_multilabel else SCORES, probability)
    data, labels = _read_data(X, y, sample_weight, groups, is_multilabel)
    options.update(probability=probability, random_state=random_state, n_jobs=n_jobs)
    usual = ["ovr"] if is_multilabel else ["ovr", "ovo"]
    designs = named_designs(usual if codebooks is None else codebooks)
    models = entrants(designs, estimator, param_grid, options)
    is_kernel = _is_kernel(models, preprocessor)
    splits = with_test_weight(make_splits(cv, data, labels, is_kernel, random_state), data.weight)
    folds = _folds(data, splits, is_kernel, preprocessor)
    if isinstance(labels, Labels):
        _warn_of_unseen_classes(labels, splits)
        fits = _fits(models, folds, labels.classes, probability)
    else:
        fits = multilabel.fits(models, folds, labels, probability)
    records = list(tracked(fits, "compare", len(splits) * len(models), "fits", verbose))
    table = summary(import_pandas().DataFrame(records), splits, rank_by)
    table.attrs.update(folds=records, probability=probability, rank_by=rank_by)
    return table


def _read_rank_by(rank_by: str | None, scores: dict[str, str], probability: bool) -> str:
    if rank_by is not None and rank_by not in scores:
        raise ValueError(f"rank_by must be one of {listing(scores)}, not {rank_by!r}.")
    if rank_by == "log_loss" and not probability:
        raise ValueError("rank_by='log_loss' needs probability=True.")
    return rank_by or next(iter(scores))


def _read_data(
    X: Any, y: Any, weight: Any, groups: Any, is_multilabel: bool
) -> tuple[Rows, Labels | tags.Tagging]:
    labels = tags.read_tagging(y) if is_multilabel else read_labels(y)
    if isinstance(labels, Labels):
        y = y if labels.order else labels.classes[labels.numbers]  # an ordered y must stay ordered
    else:
        y = multilabel.divisible(y, labels)
    check_consistent_length(X, y, groups)
    groups = None if groups is None else np.asarray(groups)
    return Rows(indexable(X), y, read_weights(weight, count_rows(y)), groups), labels


def _warn_of_unseen_classes(labels: Labels, splits: list[tuple[Array, Array]]) -> None:
    missing = [np.setdiff1d(labels.numbers[test], labels.numbers[train]) for train, test in splits]
    unseen = labels.classes[np.unique(np.concatenate(missing))]
    if len(unseen):
        warnings.warn(
            f"Some folds test classes that they have no training rows of: "
            f"{listing(unseen)}. Those rows count as errors and are left out of log loss.",
            stacklevel=3,
        )


def _is_kernel(models: dict[str, Entrant], preprocessor: Any) -> bool:
    kinds = {is_pairwise(entrant.model) for entrant in models.values()}
    if len(kinds) > 1:
        raise ValueError("Either all the models must take a precomputed kernel, or none.")
    return kinds.pop() if preprocessor is None else is_pairwise(preprocessor)


def _folds(
    data: Rows, splits: list[tuple[Array, Array]], is_kernel: bool, preprocessor: Any
) -> Iterator[tuple[Rows, Rows]]:
    """Training and test rows, one fold at a time, so that only one copy of the data is alive."""
    for split in splits:
        train, test = data.split(*split, is_kernel)
        if preprocessor is not None:
            fitted = clone(preprocessor)
            train = replace(train, X=fitted.fit_transform(train.X, train.y))
            test = replace(test, X=fitted.transform(test.X))
        yield train, test


def _fits(
    models: dict[str, Entrant],
    folds: Iterator[tuple[Rows, Rows]],
    classes: Array,
    probability: bool,
) -> Iterator[dict[str, Any]]:
    for number, (train, test) in enumerate(folds):
        present = np.isin(classes, read_labels(train.y).classes)
        for name, entrant in models.items():
            adapted = entrant._replace(model=_adapted(entrant.model, classes, present))
            model, predicted, figures = adapted.run(train, test)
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
