"""One-vs-one prediction that asks each learner only about the rows that need it."""

from time import perf_counter
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._rows import count_rows, take_rows
from polytomy._threads import spans
from polytomy._types import Array
from polytomy.decoding import Decoder, lazy_vote, walk_dag
from polytomy.engines.generic.models import GenericModels
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.scoring import checked

_FEWEST_CLASSES = 12
_FEWEST_TIMED_ROWS = 500
_BLOCK_GAMES = 2**27  # rows x columns that the lazy vote keeps track of at once

# What the lazy vote costs: its calls for each column of a large batch, and its bookkeeping.
_CALLS_PER_COLUMN = 2.1
_SECONDS_PER_VOTE, _SECONDS_PER_REQUEST, _SECONDS_PER_GAME = 3e-3, 2e-5, 1.4e-8


def applies(fitted: Fitted, method: str, n_rows: int) -> bool:
    """Stacked banks score every column for less than it would cost to choose among them."""
    models = fitted.models
    if models is None or models.is_stacked or n_rows == 0 or not fitted.code.is_one_vs_one:
        return False
    if method == "vote" and len(fitted.present) >= _FEWEST_CLASSES:
        return _skips_most_learners(fitted, n_rows) or n_rows >= _FEWEST_TIMED_ROWS
    return method == "dag"


def _share_asked(fitted: Fitted) -> float:
    """Of a row's games, about how many the lazy vote plays."""
    return 8 / len(fitted.present) + 0.04


def _skips_most_learners(fitted: Fitted, n_rows: int) -> bool:
    """Whether so few rows leave enough learners uncalled to pay for the bookkeeping."""
    assert isinstance(fitted.models, GenericModels)
    call = fitted.models.least_seconds_per_call
    calls = 1.5 * n_rows * _share_asked(fitted) * (call + _SECONDS_PER_REQUEST)
    return calls + _SECONDS_PER_VOTE / len(fitted.live) < call


def _vote_pays(fitted: Fitted, n_rows: int, one_row: float, all_rows: float) -> bool:
    """Given the seconds that one learner takes. The answers are the same either way."""
    calls = _CALLS_PER_COLUMN * (one_row + _SECONDS_PER_REQUEST)
    scoring = _share_asked(fitted) * max(all_rows - one_row, 0)
    return 1.2 * (calls + scoring + n_rows * _SECONDS_PER_GAME) < all_rows


def rank(fitted: Fitted, decoder: Decoder, X: Any) -> Array:
    """Class scores with the same leaders as the decoder's on all the column scores."""
    blocks = spans(count_rows(X), _BLOCK_GAMES // len(fitted.live))
    return np.concatenate([_Games(fitted, take_rows(X, span)).rank(decoder) for span in blocks])


class _Games:
    """The pairs' scores on one block of rows, each computed when it is asked for."""

    def __init__(self, fitted: Fitted, X: Any) -> None:
        assert isinstance(fitted.models, GenericModels)
        self.fitted, self.models, self.n_rows = fitted, fitted.models, count_rows(X)
        self.places = np.searchsorted(fitted.columns, fitted.live).tolist()  # in the bank
        self.X = self.models.prepare(X)
        self.by_row = self.X.tocsr() if sparse.issparse(self.X) else self.X
        self.first_column: Array | None = None

    def rank(self, decoder: Decoder) -> Array:
        fitted, n_rows = self.fitted, self.n_rows
        if decoder.method == "dag":
            return walk_dag(self.ask, n_rows, fitted.code)
        if _skips_most_learners(fitted, n_rows) or _vote_pays(fitted, n_rows, *self._time()):
            return lazy_vote(self.ask, n_rows, fitted.code)
        blocks = spans(n_rows, self.models.block_rows())
        return np.concatenate([decoder.leaders(self._all_columns(span)) for span in blocks])

    def _time(self) -> tuple[float, float]:
        """Score the first column in three calls: one to warm up, one row, and all the others."""
        scores, clock = [], [perf_counter()]
        for rows in (slice(0, 1), slice(1, 2), slice(2, self.n_rows)):
            scores.append(self._score(0, rows))
            clock.append(perf_counter())
        self.first_column = np.concatenate(scores)
        return clock[2] - clock[1], clock[3] - clock[2]

    def _all_columns(self, rows: slice) -> Array:
        assert self.first_column is not None
        X, scores = self._take(rows), np.empty((len(self.places), rows.stop - rows.start))
        scores[0] = self.first_column[rows]
        for line, place in zip(scores[1:], self.places[1:], strict=True):
            line[:] = self.models.column_scores(place, X)
        return checked(scores.T, self.fitted.column_name)

    def ask(self, requests: list[tuple[int, Array]]) -> list[Array]:
        return [self._score(column, rows) for column, rows in requests]

    def _score(self, live_column: int, rows: Array | slice) -> Array:
        if live_column == 0 and self.first_column is not None:
            return self.first_column[rows]
        scores = self.models.column_scores(self.places[live_column], self._take(rows))
        return checked(scores[:, None], lambda _: self.fitted.column_name(live_column))[:, 0]

    def _take(self, rows: Array | slice) -> Any:
        X = take_rows(self.by_row, rows)
        return X.asformat(self.X.format) if sparse.issparse(X) else X
