"""The parts of docstrings that the classifiers and their methods share."""

from collections.abc import Callable
from inspect import cleandoc
from string import Template
from typing import TypeVar

Documented = TypeVar("Documented")

_SHARED = {
    "estimator": """
        estimator : object, optional
            Any binary classifier or regressor. The default is `SVC()`.""",
    "decoding": """
        decoding : str, default="auto"
            "argmax", "vote", "dag", "hamming", "loss_based", "loss_weighted" or "euclidean". The
            default is "argmax" for one-vs-rest, "vote" for one-vs-one and else "loss_weighted".
            It can be changed after fitting, and has no effect with `probability=True`.""",
    "loss": """
        loss : str or callable, default="auto"
            For loss-based and loss-weighted decoding. The default is hinge for margins, quadratic
            for probabilities and Hamming for labels.""",
    "prune": """
        Drop a linear learner's small weights as each block of columns is fitted: those that are
        under `prune` when multiplied by the length of the longest row that has their feature.""",
    "common": """
        probability : bool, default=False
            Fit calibrated probabilities, and predict the most probable class.
        coupling : str or None, default="auto"
            How binary probabilities are combined: "hastie_tibshirani", "wu_lin_weng", "price",
            "bradley_terry" or "normalize". None calibrates straight from the column scores.
        calibration : str or None, default="auto"
            The second stage: "multinomial", "temperature" or None. With a multilabel y,
            "ensemble" predicts with the mean of the folds' linear models, "refit" with a fit on all
            rows, and None keeps a learner's own probabilities.
        cv : int, splitter or iterable, default=5
            The folds whose held-out scores are calibrated on.
        class_weight : dict or "balanced", optional
            Weights by original label. With a multilabel y, a label's weight is for the rows that
            have it in its own binary problem, and "balanced" balances each of those.
        costs : array-like or DataFrame, optional
            True class by predicted class. `predict` then minimises the expected cost, which needs
            probabilities. It can be changed after fitting.
        engine : {"auto", "generic", "shared"}, default="auto"
            "generic" always clones the learner; "shared" insists on an engine whose binary
            problems share their work, and says why if there is none.
        cache_size : float, optional
            MB that a shared engine may use. The default is 1024, or the learner's if larger.
        memory : str or joblib.Memory, optional
            Where finished blocks of columns are kept, so that a killed fit resumes.
        n_jobs : int, optional
            Threads in a shared engine, where the default is as many as BLAS may use. In the
            generic engine it is joblib's `n_jobs`.
        random_state : int or RandomState, optional
            Seeds random designs, the folds, and a learner that has no seed of its own.
        verbose : int, default=0
            1 shows a progress bar, and prints why the generic engine runs if it does. 2 also
            prints a shared engine's plan.""",
    "label_options": """
        threshold : float, array-like, dict or "f1", optional
            For a multilabel y, the score that a label must exceed: its probability if the model
            has `predict_proba`, and else its margin. Give one for all labels or one for each, or
            "f1" to have them chosen out of fold for macro F1. The default is 0.5 or 0, or the
            learner's own if it is a `FixedThresholdClassifier` or `TunedThresholdClassifierCV`.
            Numbers can be set after fitting.
        min_labels : int, default=0
            For a multilabel y: a row with fewer labels above their thresholds gains the best of
            its others. It can be changed after fitting.""",
    "attributes": """
        classes_ : ndarray of shape (n_classes,)
            The labels, sorted; or the names of a multilabel DataFrame's columns.
        n_classes_ : int
            The number of classes.
        codebook_ : Codebook
            The codebook that was fitted, with its rows in the order of `classes_`.
        estimators_ : sequence of length n_columns
            Each column's fitted learner, for which 1 is the +1 side.
        engine_ : {"generic", "kernel_svm", "linear"}
            The engine that fitted the binary models.
        engine_reason_ : str or None
            Why the generic engine ran, and what would avoid it. None if a shared engine ran.
        n_features_in_ : int
            The number of features in `fit`. Only where X had such a number.
        feature_names_in_ : ndarray of shape (n_features_in_,)
            The names of the features in `fit`. Only where X had names.
        thresholds_ : ndarray of shape (n_classes,)
            The probability, or else the margin, that each label must exceed. Only for a
            multilabel model, and not where its learner has thresholds of its own.
        coef_ : ndarray or sparse array of shape (n_columns, n_features_in_)
            Each binary model's weights, sparse where most are 0. Only for a linear learner.
        intercept_ : ndarray of shape (n_columns,)
            Each binary model's intercept. Only for a linear learner.""",
    "reference": """
        E. Allwein, R. Schapire and Y. Singer (2000). Reducing multiclass to binary: a unifying
        approach for margin classifiers. Journal of Machine Learning Research 1, 113-141.""",
    "X": """
        X : array-like, sparse matrix, DataFrame or sequence of length n_rows
            Rows, in any form that the learner takes.""",
    "y": """
        y : array-like of shape (n_rows,)
            Labels. One-vs-rest also takes several in a row: a list or set of tags for each row, an
            indicator matrix, or a DataFrame of 0 and 1 with a column for each label.""",
    "sample_weight": """
        sample_weight : array-like of shape (n_rows,), optional
            Each row's weight. By default they are equal.""",
    "groups": """
        groups : array-like of shape (n_rows,), optional
            Rows of one group stay in one calibration fold.""",
    "fit_params": """
        **fit_params : dict
            For the learner. Per-row values are cut to each column's rows, and validation sets
            (`eval_set`, `eval_X` and `eval_y`, `X_val` and `y_val`) are cut and recoded.""",
    "returns_self": """
        Returns
        -------
        self : object
            This classifier. If the call fails, it is left as it was.""",
}
_PARTS = {name: cleandoc(text) for name, text in _SHARED.items()}
_PARTS["options"] = f"{_PARTS['loss']}\n{_PARTS['common']}"
_PARTS["prune"] = _PARTS["prune"].replace("\n", "\n    ")  # it goes under a parameter's name


def fill_from(parts: dict[str, str]) -> Callable[[Documented], Documented]:
    """A decorator that replaces each `$name` in a docstring with the part of that name."""

    def fill(documented: Documented) -> Documented:
        if documented.__doc__:  # `python -OO` drops them
            documented.__doc__ = Template(cleandoc(documented.__doc__)).substitute(parts)
        return documented

    return fill


fill_docstring = fill_from(_PARTS)
