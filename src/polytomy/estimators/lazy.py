"""One-vs-one prediction that asks each learner only about the rows that need it."""

from time import perf_counter
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._rows import count_rows, take_rows
from polytomy._threads import spans
from polytomy._types import Array
from polytomy.decoding import Decoder, lazy_vote, walk_dag
from polytomy.engines.generic.bank import GenericBank
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.scoring import checked

_FEWEST_CLASSES = 10
_FEWEST_ROWS = 500
_BLOCK_GAMES = 2**27  # rows x columns whose results the lazy vote keeps track of at once

# What the lazy vote costs, for each column: calls to its learner, and bookkeeping per row.
_CALLS_PER_COLUMN = 2.0
_SECONDS_PER_GAME = 2e-8


def applies(fitted: Fitted, method: str, X: Any) -> bool:
    """Stacked banks score every column for less than it would cost to choose among them."""
    bank = fitted.bank
    if not isinstance(bank, GenericBank) or bank.is_stacked or not fitted.splits.is_one_vs_one:
        return False
    if method == "dag":
        return count_rows(X) > 0
    if method != "vote" or len(fitted.present) < _FEWEST_CLASSES or count_rows(X) < _FEWEST_ROWS:
        return False
    return _vote_pays(fitted, X)


def _vote_pays(fitted: Fitted, X: Any) -> bool:
    """Time one learner on few rows and on many. The answers are the same either way."""
    n_rows = min(count_rows(X), _BLOCK_GAMES // len(fitted.live))
    n_timed = min(n_rows, 4096)
    many, one = (_seconds(fitted, take_rows(X, slice(count))) for count in (n_timed, 1))
    per_row = max(many - one, 0) / n_timed
    share_asked = min(6 / len(fitted.present) + 0.05, 1)
    lazy = _CALLS_PER_COLUMN * one + n_rows * (share_asked * per_row + _SECONDS_PER_GAME)
    return 1.2 * lazy < one + n_rows * per_row


def _seconds(fitted: Fitted, X: Any) -> float:
    def once() -> float:
        start = perf_counter()
        _ask(fitted, 0, X)
        return perf_counter() - start

    return min(once(), once())


def _ask(fitted: Fitted, live_column: int, X: Any) -> Array:
    assert isinstance(fitted.bank, GenericBank)
    column = int(fitted.live[live_column])
    scores = fitted.bank.column_scores(int(np.searchsorted(fitted.columns, column)), X)
    return checked(scores[:, None], lambda _: fitted.codebook.column_name(column))[:, 0]


def rank(fitted: Fitted, decoder: Decoder, X: Any) -> Array:
    """Class scores with the same leaders as the decoder's on all the column scores."""
    by_row = X.tocsr() if sparse.issparse(X) else X
    search = walk_dag if decoder.method == "dag" else lazy_vote

    def rank_block(span: slice) -> Array:
        def ask(requests: list[tuple[int, Array]]) -> list[Array]:
            return [_ask(fitted, column, rows_of(rows + span.start)) for column, rows in requests]

        return search(ask, span.stop - span.start, fitted.splits)

    def rows_of(rows: Array) -> Any:
        taken = take_rows(by_row, rows)
        return taken.asformat(X.format) if sparse.issparse(X) else taken

    blocks = spans(count_rows(X), _BLOCK_GAMES // len(fitted.live))
    return np.concatenate([rank_block(span) for span in blocks])
