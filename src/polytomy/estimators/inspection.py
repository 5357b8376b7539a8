"""Questions for a fitted model: its binary models, its reasons, and its hardest problems."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.dummy import DummyClassifier

from polytomy._extras import require
from polytomy._rows import count_rows
from polytomy._types import Array
from polytomy.codebooks import CodeMatrix
from polytomy.engines import Targets
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.labels import class_numbers, read_indicator
from polytomy.estimators.prediction import Predictor
from polytomy.estimators.scoring import all_scores, live_scores, map_rows


class BinaryModels(Sequence[Any]):
    """Each column's fitted learner, built when it is asked for; None for one that has no rows."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted

    def __len__(self) -> int:
        return self._fitted.codebook.shape[1]

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[column] for column in chosen]
        fitted = self._fitted
        place = int(np.searchsorted(fitted.columns, chosen))
        if fitted.models is None or chosen not in fitted.columns[place : place + 1]:
            return _constant_model(fitted, chosen)
        rows = Targets(fitted.labels, fitted.codebook.splits).rows(chosen)[0]
        model = fitted.models.estimator(place, fitted.learner, rows)
        if fitted.engine != "generic" and fitted.feature_names is not None:
            model.feature_names_in_ = fitted.feature_names
        return model

    def __repr__(self) -> str:
        return f"<{len(self)} fitted {type(self._fitted.learner).__name__} models>"


def _constant_model(fitted: Fitted, column: int) -> Any:
    if fitted.multilabel is None:
        return None
    label = int(fitted.multilabel.constants[column] > 0)
    return DummyClassifier(strategy="constant", constant=label).fit([[0], [0]], [0, 1])


def linear_terms(fitted: Fitted) -> tuple[Any, Array]:
    """The coefficients and intercepts of all columns. One that abstains has zeros."""
    linear = fitted.models.as_linear() if fitted.models else None
    if linear is None:
        raise AttributeError("coef_ and intercept_ exist only for a linear learner.")
    n_columns = fitted.codebook.shape[1]
    if len(fitted.live) == n_columns:
        return linear.coef, linear.intercept
    places = np.searchsorted(fitted.columns, fitted.live)
    ones = np.ones(len(places), dtype=linear.coef.dtype)
    spread = sparse.csr_array((ones, (fitted.live, places)), shape=(n_columns, linear.n_columns))
    constants = fitted.multilabel.constants if fitted.multilabel else 0
    return spread @ linear.coef, spread @ linear.intercept + constants


def explain(predictor: Predictor, X: Any, n_jobs: int | None) -> Any:
    pandas = require("pandas", extra="tables", purpose="explain")
    fitted = predictor.fitted
    if fitted.multilabel or len(fitted.present) < 2:
        raise ValueError("explain needs a model that chooses one class out of several.")

    name = cache(fitted.column_name)

    def named_scores(scores: Array, opposed: Array) -> dict[str, float]:
        return {name(column): float(scores[column]) for column in np.flatnonzero(opposed).tolist()}

    def explain_block(block: Any, _: slice) -> tuple[Array, Array, Array, list[Any]]:
        scores = predictor.scores(block)
        ranking = predictor.rank(scores)
        rows = np.arange(len(ranking))
        winners = predictor.winners(ranking)
        others = ranking.copy()
        others[rows, winners] = -np.inf
        seconds = predictor.winners(others)
        if predictor.is_probabilistic and fitted.has_probabilities:  # these were log-odds
            scores = live_scores(fitted, block)
        opposed = fitted.code.rows(winners) * fitted.code.rows(seconds) < 0
        deciders = list(map(named_scores, scores, opposed))
        return winners, seconds, ranking[rows, winners] - ranking[rows, seconds], deciders

    winners, seconds, leads, deciders = _joined(map_rows(explain_block, fitted, X, n_jobs))
    classes = fitted.codebook.classes[fitted.present]
    pair = {"winner": classes[winners], "runner_up": classes[seconds]}
    return pandas.DataFrame(pair | {"lead": leads, "deciders": deciders})


def column_report(fitted: Fitted, X: Any, y: Any, n_jobs: int | None) -> Any:
    pandas = require("pandas", extra="tables", purpose="column_report")
    codebook = fitted.codebook
    labels, code = _true_sides(fitted, y)
    if len(labels) != count_rows(X):
        raise ValueError(f"X has {count_rows(X)} rows and y has {len(labels)}.")

    def count_errors(block: Any, rows: slice) -> Any:
        signs, scores = code.rows(labels[rows]), all_scores(fitted, block)
        # An undecided score is half an error. Sparse, as a block's rows reach few pairs.
        errors = (signs * scores < 0).sum(axis=0) + ((signs != 0) & (scores == 0)).sum(axis=0) / 2
        return np.flatnonzero(errors), errors[errors > 0]

    columns, counts = _joined(map_rows(count_errors, fitted, X, n_jobs))
    errors = np.bincount(columns, counts, minlength=code.n_columns)
    plus, minus = Targets(labels, code).side_totals(np.ones(len(labels)))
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


def _true_sides(fitted: Fitted, y: Any) -> tuple[Array, CodeMatrix]:
    """Each row's class, and each class's sides. A multilabel row is a class of its own."""
    if not fitted.multilabel:
        return class_numbers(y, fitted.codebook.classes), fitted.codebook.splits
    indicator, n_labels = read_indicator(y), fitted.codebook.shape[1]
    if indicator is None or indicator.shape[1] != n_labels:
        raise ValueError(
            f"This model is multilabel, so y must be an indicator matrix with {n_labels} columns; "
            f"its shape is {np.shape(y)}."
        )
    return np.arange(indicator.shape[0]), CodeMatrix.against_rest(indicator)


def _joined(blocks: Iterable[tuple[Any, ...]]) -> list[Array]:
    """Each of the blocks' results, over all rows."""
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def _side(code: CodeMatrix, classes: Array, sign: int) -> list[tuple[Any, ...]]:
    labels = classes.astype(object)
    if code.pairs is not None:
        return [(label,) for label in labels[code.pairs[sign < 0]]]
    return [tuple(labels[code.column(column) == sign]) for column in range(code.n_columns)]
