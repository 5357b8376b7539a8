"""What a comparison measures, and how a model's predictions are scored."""

from typing import Any

import numpy as np

from polytomy._types import Array
from polytomy.studies.trials import Rows, import_pandas

# The columns of a comparison, with their headings in tables and figures.
SCORES = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "log_loss": "log loss"}
TIMES = {"fit_time": "fit time (s)", "predict_time": "predict time (s)"}
LABEL_SCORES = {
    "micro_f1": "micro F1",
    "macro_f1": "macro F1",
    "precision_at_1": "precision at 1",
    "accuracy": "accuracy",
    "log_loss": "log loss",
}
MEASURES = SCORES | LABEL_SCORES | TIMES


def accuracies(test: Rows, predicted: Array) -> dict[str, float]:
    truth = np.asarray(test.y)
    weight = np.ones(len(truth)) if test.weight is None else test.weight
    codes = import_pandas().factorize(truth)[0]
    right, total = np.bincount(codes, weight * (truth == predicted)), np.bincount(codes, weight)
    recalls = right[total > 0] / total[total > 0]
    return {
        "accuracy": float(right.sum() / total.sum()),
        "balanced_accuracy": float(recalls.mean()),
    }


def log_loss(test: Rows, model: Any) -> float:
    """Over the rows whose class the model has seen: for the others it would be infinite."""
    columns = import_pandas().Index(model.classes_).get_indexer(np.asarray(test.y))
    is_known = columns >= 0
    if not hasattr(model, "predict_proba") or not is_known.any():
        return np.nan
    weight = None if test.weight is None else test.weight[is_known]
    return float(np.average(row_losses(model.predict_proba(test.X), columns), weights=weight))


def row_losses(probabilities: Array, columns: Array) -> Array:
    """Each row's log loss, given the column of its class. Rows with -1 there are left out.

    >>> row_losses(np.full((3, 2), 0.5), np.array([0, -1, 1])).round(3)
    array([0.693, 0.693])
    """
    rows = np.flatnonzero(columns >= 0)
    chances = probabilities[rows, columns[rows]].astype(np.float64)
    return -np.log(chances.clip(np.finfo(np.float64).eps))
