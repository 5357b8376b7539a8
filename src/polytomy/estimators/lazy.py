"""Prediction that asks each model only about the rows that need it.

The answers are those of scoring every column, so the costs here need only be rough.
"""

from typing import Any

import numpy as np

from polytomy._rows import count_rows, take_rows
from polytomy._threads import spans
from polytomy._types import Array
from polytomy.codebooks import CodeMatrix
from polytomy.decoding import lazy_vote, walk_dag
from polytomy.engines import BinaryModels
from polytomy.estimators.multiclass import Multiclass
from polytomy.estimators.scoring import checked

_FEWEST_CLASSES, _LONG_WALK = 12, 47
_BLOCK_GAMES = 2**27  # rows x columns that the lazy vote keeps track of at once

# What the lazy vote costs: its calls for each column of a large batch, and its bookkeeping.
_CALLS_PER_COLUMN = 2.1
_SECONDS_PER_VOTE, _SECONDS_PER_REQUEST, _SECONDS_PER_GAME = 3e-3, 2e-5, 1.4e-8


def clear_winners(
    task: Multiclass, models: BinaryModels, method: str, X: Any, n_jobs: int | None
) -> Array | None:
    """Each row's winner where the models can name it cheaply, and else -1. None if they can't."""
    code = task.code
    # Under these methods, the winner follows from who wins each pair, and by how much.
    is_clear = code.is_one_vs_one and method in ("vote", "hamming", "dag")
    is_clear |= code.is_one_vs_rest and method == "argmax"
    if method == "dag" and code.n_classes > _LONG_WALK and getattr(X, "dtype", None) == np.float32:
        return None  # so many of its games are close that most blocks would be scored again
    return models.clear_winners(X, code, method, n_jobs) if is_clear else None


def is_close_call(code: CodeMatrix, scores: Array, errors: Array, contenders: Array) -> Array:
    """The rows in which errors of this size could flip a contender's column, or a tie-break.

    `contenders` is rows x classes.
    """
    is_unsure = (np.abs(scores) < errors).T.astype(np.float64)
    has_unsure = code.class_totals(is_unsure, is_unsure).T > 0
    totals = np.where(contenders, code.class_totals(scores.T, -scores.T).T, np.nan)
    are_level = np.diff(np.sort(totals)) < errors.max() * np.sqrt(code.n_classes)
    return (has_unsure & contenders).any(axis=1) | are_level.any(axis=1)


def pays(task: Multiclass, models: BinaryModels, method: str, n_rows: int) -> bool:
    cost, n_classes = models.scoring_cost, len(task.present)
    if cost is None or n_rows == 0 or not task.code.is_one_vs_one:
        return False
    if method != "vote" or n_classes < _FEWEST_CLASSES:
        return method == "dag"
    asked = n_rows * (8 / n_classes + 0.04)  # the rows that each column is asked about
    calls = min(1.5 * asked, _CALLS_PER_COLUMN) * (cost.per_call + _SECONDS_PER_REQUEST)
    bookkeeping = _SECONDS_PER_VOTE / len(task.columns) + n_rows * _SECONDS_PER_GAME
    return calls + asked * cost.per_row + bookkeeping < cost.per_call + 0.8 * n_rows * cost.per_row


def rank(task: Multiclass, models: BinaryModels, method: str, X: Any) -> Array:
    """Class scores with the same leaders as the decoder's on all the column scores."""
    blocks = spans(count_rows(X), _BLOCK_GAMES // len(task.columns))
    return np.concatenate([_rank(task, models, method, take_rows(X, span)) for span in blocks])


def _rank(task: Multiclass, models: BinaryModels, method: str, X: Any) -> Array:
    score = models.scorer(X)

    def check(column: int, scores: Array) -> Array:
        return checked(scores[:, None], lambda _: task.column_name(column))[:, 0]

    def ask(requests: list[tuple[int, Array]]) -> list[Array]:
        return list(map(check, [column for column, _ in requests], score(requests)))

    return (walk_dag if method == "dag" else lazy_vote)(ask, count_rows(X), task.code)
