"""scikit-learn's named scores for a y of tags, which its own scorers take only as a matrix."""

from typing import Any

import numpy as np
from sklearn import metrics

from polytomy._types import Array
from polytomy.estimators.tags import read_tagging

_SCORES: dict[str, tuple[Any, dict[str, Any]]] = {"accuracy": (metrics.accuracy_score, {})} | {
    f"{name}_{average}": (
        getattr(metrics, f"{name}_score"),
        {"average": average, "zero_division": 0},
    )
    for name in ("f1", "precision", "recall", "jaccard")
    for average in ("micro", "macro", "weighted", "samples")
}


def tag_scorer(name: str, classes: Array) -> Any:
    """Averages are over `classes` and any other true tags, whatever a fold or candidate lacks."""
    if name not in _SCORES:
        raise ValueError(
            f"scoring={name!r} can't score lists of tags. Use 'accuracy', or f1, precision, recall "
            "or jaccard with an average, as in 'f1_micro'; or pass y as a DataFrame of 0 and 1."
        )
    return metrics.make_scorer(_tag_score, name=name, classes=classes)


def tag_scoring(scoring: Any, classes: Array) -> Any:
    """A search's `scoring`, with a scorer of tags in the place of each name."""
    if isinstance(scoring, list | tuple | set) and all(isinstance(name, str) for name in scoring):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        return {key: tag_scoring(scorer, classes) for key, scorer in scoring.items()}
    return tag_scorer(scoring, classes) if isinstance(scoring, str) else scoring


def _tag_score(
    y_true: Any, y_pred: Any, *, name: str, classes: Array, sample_weight: Any = None
) -> float:
    truth, guess = read_tagging(y_true, prefers_tags=True), read_tagging(y_pred, prefers_tags=True)
    classes = np.fromiter([*classes.tolist(), *truth.unknown(classes)], object)
    score, options = _SCORES[name]
    return score(truth.among(classes), guess.among(classes), sample_weight=sample_weight, **options)
