"""Prediction that asks each model only about the rows that need it.

The answers are those of scoring every column, so the costs here need only be rough.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from polytomy._rows import count_rows, take_rows
from polytomy._threads import spans
from polytomy._types import Array
from polytomy.decoding import lazy_vote, walk_dag
from polytomy.engines import BinaryModels
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.multiclass import Multiclass
from polytomy.estimators.scoring import checked

_FEWEST_CLASSES = 12
_BLOCK_GAMES = 2**27  # rows x columns that the lazy vote keeps track of at once

# What the lazy vote costs: its calls for each column of a large batch, and its bookkeeping.
_CALLS_PER_COLUMN = 2.1
_SECONDS_PER_VOTE, _SECONDS_PER_REQUEST, _SECONDS_PER_GAME = 3e-3, 2e-5, 1.4e-8


def clear_winners_first(
    fitted: Fitted, method: str, X: Any, decode: Callable[[Any], Array], n_jobs: int | None
) -> Array:
    """Each row's winner. `decode` gets the rows for which the models can't name one cheaply."""
    find, code = getattr(fitted.models, "clear_winners", None), fitted.multiclass().code
    # Under these methods, a class that beats all others in its pairs is the winner.
    is_clear = code.is_one_vs_one and method in ("vote", "hamming", "dag")
    is_clear |= code.is_one_vs_rest and method == "argmax"
    winners = find(X, code, n_jobs) if find and is_clear else None
    if winners is None:
        return decode(X)
    if len(rest := np.flatnonzero(winners < 0)):
        winners[rest] = decode(take_rows(X, rest))
    return winners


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
