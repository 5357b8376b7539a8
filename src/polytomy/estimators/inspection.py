"""Questions for a fitted model: its binary models, its reasons, and its hardest problems."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier

from polytomy._extras import require
from polytomy._rows import count_rows
from polytomy._types import Array
from polytomy.codebooks import CodeMatrix
from polytomy.engines import Targets
from polytomy.engines.generic.models import is_linear
from polytomy.engines.linear_models import all_terms
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.label_prediction import LabelPredictor
from polytomy.estimators.prediction import ClassPredictor
from polytomy.estimators.scoring import all_scores, join_rows, joined, map_rows


class Estimators(Sequence[Any]):
    """Each column's fitted learner, built when it is asked for; None for one that has no rows."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted

    def __len__(self) -> int:
        return self._fitted.task.codebook.shape[1]

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[column] for column in chosen]
        fitted, task = self._fitted, self._fitted.task
        place = int(np.searchsorted(task.columns, chosen))
        if fitted.models is None or chosen not in task.columns[place : place + 1]:
            return fitted.pending.get(chosen, _constant_model(task.constant_scores()[chosen]))
        rows, signs = Targets(fitted.row_classes, task.codebook.splits).rows(chosen)
        model = fitted.models.estimator(place, fitted.learner, rows, signs)
        if fitted.models.is_stacked and fitted.feature_names is not None:
            model.feature_names_in_ = fitted.feature_names
        return model

    def __repr__(self) -> str:
        return f"<{len(self)} fitted {type(self._fitted.learner).__name__} models>"


def _constant_model(score: int) -> Any:
    if not score:
        return None
    return DummyClassifier(strategy="constant", constant=int(score > 0)).fit([[0], [0]], [0, 1])


def linear_terms(fitted: Fitted) -> tuple[Any, Array]:
    """The coefficients and intercepts of all columns. An unfitted one has only a constant."""
    constants = fitted.task.constant_scores()
    if fitted.models is None and is_linear(fitted.learner):
        return np.zeros((len(constants), fitted.n_features or 0)), constants.astype(np.float64)
    return all_terms(fitted.models, fitted.task.columns, constants)


def explain(predictor: ClassPredictor | LabelPredictor, X: Any) -> Any:
    pandas = require("pandas", extra="tables", purpose="explain")
    if isinstance(predictor, LabelPredictor):
        names = "labels", "runner_up", "runner_up_score", "runner_up_threshold"
        explain_block = partial(_explain_labels, predictor)
    elif len(predictor.task.present) < 2:
        raise ValueError("explain needs a model that chooses one class out of several.")
    else:
        names = "winner", "runner_up", "lead", "deciders"
        explain_block = partial(_explain_classes, predictor, cache(predictor.task.column_name))
    columns = join_rows(explain_block, predictor.fitted, X, predictor.n_jobs)
    return pandas.DataFrame(dict(zip(names, columns, strict=True)))


def _explain_classes(
    predictor: ClassPredictor, name: Callable[[int], str], X: Any
) -> tuple[Any, ...]:
    task, ranking = predictor.task, predictor.rank(scores := predictor.scores(X))
    rows, winners, others = np.arange(len(ranking)), predictor.winners(ranking), ranking.copy()
    others[rows, winners] = -np.inf
    seconds = predictor.winners(others)

    def named_scores(scores: Array, opposed: Array) -> dict[str, float]:
        return {name(column): float(scores[column]) for column in np.flatnonzero(opposed).tolist()}

    opposed = task.code.rows(winners) * task.code.rows(seconds) < 0
    deciders = list(map(named_scores, predictor.column_scores(X, scores), opposed))
    classes, leads = task.codebook.classes, ranking[rows, winners] - ranking[rows, seconds]
    return classes[task.present[winners]], classes[task.present[seconds]], leads, deciders


def _explain_labels(predictor: LabelPredictor, X: Any) -> tuple[Any, ...]:
    names, ranking = predictor.task.codebook.classes.astype(object), predictor.ranking(X)
    chosen = predictor.indicator(X).toarray()

    def named_scores(row: Array, is_chosen: Array) -> dict[Any, float]:
        labels = np.flatnonzero(is_chosen)[np.argsort(-row[is_chosen], kind="stable")]
        return dict(zip(names[labels], predictor.as_scores(row[labels]).tolist(), strict=True))

    others = np.where(chosen, -np.inf, ranking)
    seconds, scores = others.argmax(axis=1), others.max(axis=1)
    cutoffs = (
        np.full(len(seconds), np.nan) if predictor.asks_learner else predictor.cutoffs[seconds]
    )
    figures = np.where(scores > -np.inf, predictor.as_scores(np.array([scores, cutoffs])), np.nan)
    runners_up = np.where(scores > -np.inf, names[seconds], np.array(None))
    return list(map(named_scores, ranking, chosen)), runners_up, *figures


def column_report(fitted: Fitted, X: Any, y: Any, n_jobs: int | None) -> Any:
    pandas = require("pandas", extra="tables", purpose="column_report")
    codebook, targets = fitted.task.codebook, fitted.task.all_targets(y)
    labels, code = targets.labels, targets.code
    if len(labels) != count_rows(X):
        raise ValueError(f"X has {count_rows(X)} rows and y has {len(labels)}.")

    def count_errors(block: Any, rows: slice) -> Any:
        signs, scores = code.rows(labels[rows]), all_scores(fitted, block)
        # An undecided score is half an error. Sparse, as a block's rows reach few pairs.
        errors = (signs * scores < 0).sum(axis=0) + ((signs != 0) & (scores == 0)).sum(axis=0) / 2
        return np.flatnonzero(errors), errors[errors > 0]

    columns, counts = joined(map_rows(count_errors, fitted, X, n_jobs))
    errors = np.bincount(columns, counts, minlength=code.n_columns)
    plus, minus = targets.side_totals(np.ones(len(labels)))
    n_rows = plus + minus
    table = pandas.DataFrame(
        {
            "name": codebook.column_names,
            "positive": _side(codebook.splits, codebook.classes, 1),
            "negative": _side(codebook.splits, codebook.classes, -1),
            "rows": n_rows.astype(np.int64),
            "errors": errors,
            "error": np.divide(errors, n_rows, out=np.full(len(errors), np.nan), where=n_rows > 0),
        }
    )
    return table.rename_axis("column").sort_values("error", ascending=False, kind="stable")


def _side(code: CodeMatrix, classes: Array, sign: int) -> list[tuple[Any, ...]]:
    labels = classes.astype(object)
    if code.pairs is not None:
        return [(label,) for label in labels[code.pairs[sign < 0]]]
    return [tuple(labels[code.column(column) == sign]) for column in range(code.n_columns)]
