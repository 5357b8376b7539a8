"""The one-vs-one winners of linear models, from a tournament that scores only a few columns."""

from typing import Any

import numpy as np
from scipy import sparse

from polytomy._compiled import compiled, like, prefetch
from polytomy._rows import take_rows
from polytomy._threads import ThreadPool, spans
from polytomy._types import Array
from polytomy.codebooks import CodeMatrix
from polytomy.engines.sparse_product import Compressed, compressed
from polytomy.engines.tournament import Tournament

_GAMES_AT_ONCE = 2**21  # in a round. The more rows, the more of them share a class's coefficients.
_AHEAD = 6  # columns, which lie too far apart for the processor to foresee


class LinearSearch:
    """A score's rounding error is under its column's size times its row's scale."""

    def __init__(self, coef: Any, intercept: Array, sizes: Array, code: CodeMatrix) -> None:
        if sparse.issparse(coef) and not coef.has_sorted_indices:
            coef = coef.sorted_indices()
        self.coef, self.tournament = coef, Tournament(code, sizes)
        self.intercepts = intercept[self.tournament.columns]

    def __call__(self, X: Any, scales: Array, method: str, threads: ThreadPool) -> Array:
        def search(rows: slice) -> Array:
            return self._winners(take_rows(X, rows), scales[rows], method)

        blocks = spans(X.shape[0], _GAMES_AT_ONCE // len(self.intercepts))
        return np.concatenate(threads.map(search, blocks))

    def _winners(self, X: Any, scales: Array, method: str) -> Array:
        add_products, operands = self._operands(X)

        def play(rows: Array, candidates: Array) -> Array:
            scores = self.intercepts[candidates]
            add_products(*operands, (rows, candidates, self.tournament.columns), scores)
            return scores

        return self.tournament.winners(play, np.zeros(X.shape[0]), scales, method)

    def _operands(self, X: Any) -> tuple[Any, tuple[Any, Any]]:
        if sparse.issparse(self.coef):
            return _add_sparse, (compressed(sparse.csr_array(X)), compressed(self.coef))
        if sparse.issparse(X):
            return _add_gathered, (compressed(X), self.coef)
        return _add_dense, (np.ascontiguousarray(X), self.coef)


# Some rows, their candidates, and the column in which each two classes meet.
_Games = tuple[Array, Array, Array]


@compiled
def _add_dense(X: Array, coef: Array, games: _Games, scores: Array) -> None:
    rows, candidates, columns = games
    for place in range(len(rows)):
        x, own, line = X[rows[place]], columns[candidates[place]], scores[place]
        is_cached = place > 0 and candidates[place] == candidates[place - 1]
        for rival in range(len(own)):
            if not is_cached:
                later = coef[own[min(rival + _AHEAD, len(own) - 1)]]
                for feature in range(0, min(len(x), 128), 8):
                    prefetch(later, feature)
            w, total = coef[own[rival]], like(coef, 0)
            for feature in range(len(x)):
                total += w[feature] * x[feature]
            line[rival] += total


@compiled
def _add_gathered(X: Compressed, coef: Array, games: _Games, scores: Array) -> None:
    (rows, candidates, columns), (starts, features, values) = games, X
    for place in range(len(rows)):
        row, own, line = rows[place], columns[candidates[place]], scores[place]
        for entry in range(starts[row], starts[row + 1]):
            w, value = coef[:, features[entry]], np.float64(values[entry])
            for rival in range(len(own)):
                line[rival] += w[own[rival]] * value


@compiled
def _add_sparse(X: Compressed, coef: Compressed, games: _Games, scores: Array) -> None:
    (rows, candidates, columns), (starts, features, values) = games, X
    for place in range(len(rows)):
        row, own, line = rows[place], columns[candidates[place]], scores[place]
        for rival in range(len(own)):
            for entry in range(starts[row], starts[row + 1]):
                line[rival] += _look_up(coef, own[rival], features[entry]) * values[entry]


@compiled
def _look_up(coef: Compressed, column: int, feature: int) -> float:
    """A binary search, without branches that the processor would have to guess."""
    starts, features, values = coef
    at, size = np.int64(starts[column]), np.int64(starts[column + 1] - starts[column])
    while size > 1:
        half = size >> 1
        at += half * (features[np.uint64(at + half)] <= feature)
        size -= half
    return np.float64(values[at]) if size and features[at] == feature else 0.0
