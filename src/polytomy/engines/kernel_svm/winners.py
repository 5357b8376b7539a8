"""The classes that an RBF model predicts, proved from float32 scores of as few columns as will do.

A class that beats every other wins the one-vs-one vote, whatever the other pairs say, and its own
pairs need only some of the support vectors. A win counts only if it exceeds the rounding error.
Rows that are left without a proof get -1, and must be scored in full.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._compiled import compiled
from polytomy._threads import Memo, ThreadPool, spans
from polytomy._types import Array
from polytomy.codebooks import CodeMatrix
from polytomy.engines.kernel_svm.points import DensePoints, Preprocessor
from polytomy.engines.kernel_svm.scorer import Scorer

_ROUNDS = 3  # a row that needs more has usually no class that beats all others
_ROWS_AT_ONCE = 256
_LARGEST_ERROR = 0.25  # beyond which float32 would prove too few rows
_WORTH_TRYING = 0.7  # the most that a candidate's pairs may cost, as a share of all pairs
# Rough nanoseconds, which only choose between equal results.
_PER_CALL, _PER_FEATURE, _PER_EXP, _PER_TERM, _GATHERING_ROWS = 150_000, 0.022, 0.45, 0.1, 30


class WinnerSearch:
    def __init__(self, scorer: Scorer, preprocessor: Preprocessor, code: CodeMatrix) -> None:
        self.scorer, self.preprocessor, self.code = scorer, preprocessor, code
        self._by_class = Memo()

    def __call__(self, X: Any, block_rows: int, tries_all: bool, threads: ThreadPool) -> Array:
        """`tries_all` says whether float32 scores of all the columns would save anything."""
        winners = np.full(X.shape[0], -1)
        if self._guessing_pays(len(winners)):
            self._try_candidates(X, winners, threads)
        rest = np.flatnonzero(winners < 0)
        if tries_all and len(rest) and _is_precise(self.scorer):
            blocks = _in_blocks(rest, block_rows)
            winners[rest] = np.concatenate(threads.map(lambda b: self._from_all(X, b), blocks))
        return winners

    def _scores(self, scorer: Scorer, X: Any, rows: Array) -> Array:
        """Columns x rows. A row that float32 can't hold, or that isn't finite, gets NaN."""
        with np.errstate(over="ignore", invalid="ignore"):
            points = self.preprocessor.transform(X, np.float32, rows)
            scores = scorer(points, len(rows))
        scores[:, ~(points.norms < 1e20)] = np.nan
        return scores

    def _from_all(self, X: Any, rows: Array) -> Array:
        scores, errors = self._scores(self.scorer, X, rows), self.scorer.errors
        if self.code.singles:
            classes, signs = self.code.singles
            scores *= signs[:, None]
            is_rival = ~(scores + errors[:, None] < (scores - errors[:, None]).max(axis=0))
            return np.where(is_rival.sum(axis=0) == 1, classes[is_rival.argmax(axis=0)], -1)
        doubts = np.zeros((self.code.n_classes, len(rows)), np.int32)
        _count_doubts(scores, errors.astype(scores.dtype), self._sides, doubts)
        return np.where(doubts.min(axis=0) == 0, doubts.argmin(axis=0), -1)

    @cached_property
    def _sides(self) -> Array:
        """The +1 class and the -1 class of each pair."""
        return np.array(self.code.pairs, np.intp)

    def _guessing_pays(self, n_rows: int) -> bool:
        is_possible = self.code.singles is None and isinstance(self.scorer.points, DensePoints)
        return is_possible and n_rows * _cost(self.scorer) > 4 * _PER_CALL * self.code.n_classes

    def _try_candidates(self, X: Any, winners: Array, threads: ThreadPool) -> None:
        """Start from the nearest class. If it loses, try the class that beat it by most."""
        rows = np.arange(len(winners))
        guesses = threads.map(lambda block: self._guess(X, block), _in_blocks(rows, _ROWS_AT_ONCE))
        candidates = np.concatenate(guesses)

        def play(group: tuple[int, Array]) -> None:
            candidate, rows = group
            scorer, signs, rivals = self._pairs_of(candidate)
            leads = self._scores(scorer, X, rows) * signs[:, None]
            winners[rows[np.all(leads > scorer.errors[:, None], axis=0)]] = candidate
            candidates[rows] = np.where(leads.min(axis=0) < 0, rivals[leads.argmin(axis=0)], -1)

        for _ in range(_ROUNDS):
            groups = [
                (candidate, block)
                for candidate in np.unique(candidates[candidates >= 0]).tolist()
                for block in _in_blocks(np.flatnonzero(candidates == candidate), _ROWS_AT_ONCE)
                if self._is_worth_trying(candidate, len(block))
            ]
            threads.map(play, groups)

    def _is_worth_trying(self, candidate: int, n_rows: int) -> bool:
        scorer = self._pairs_of(candidate)[0]
        gathering = _GATHERING_ROWS * _PER_FEATURE * scorer.coef.shape[0] * scorer.width
        cost = _PER_CALL + gathering + n_rows * _cost(scorer)
        return cost < _WORTH_TRYING * n_rows * _cost(self.scorer) and _is_precise(scorer)

    def _pairs_of(self, candidate: int) -> tuple[Scorer, Array, Array]:
        """A class's columns, its sign in each, and the classes that it meets there."""

        def prepare() -> tuple[Scorer, Array, Array]:
            pairs = self.code.by_class[[candidate]]
            rivals = self._sides[:, pairs.indices].sum(axis=0) - candidate
            return self.scorer.take(pairs.indices), pairs.data, rivals

        return self._by_class.get(candidate, prepare)

    def _guess(self, X: Any, rows: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            points = self.preprocessor.transform(X, np.float32, rows)
            return (points.points @ self._means.T).argmin(axis=1)

    @cached_property
    def _means(self) -> Array:
        """The mean of each class's support vectors, as a query."""
        coef, n_vectors = self.scorer.coef, self.scorer.coef.shape[0]
        first = np.minimum(coef.indptr[:-1], coef.nnz - 1)  # a term shows whose vector it is
        classes = self._sides[(coef.data[first] < 0) * 1, coef.indices[first]]
        shares = 1 / np.bincount(classes)[classes].astype(np.float32)
        shape = self.code.n_classes, n_vectors
        members = sparse.csr_array((shares, (classes, np.arange(n_vectors))), shape)
        means = members @ self.scorer.points.queries(slice(None))
        means[:, -1] = np.sum(means[:, :-2] ** 2, axis=1) / 4
        return means


@compiled
def _count_doubts(scores: Array, errors: Array, sides: Array, doubts: Array) -> None:
    """For each class and row, count the pairs that it doesn't win by more than the error."""
    for column in range(len(scores)):
        line, error = scores[column], errors[column]
        plus, minus = doubts[sides[0, column]], doubts[sides[1, column]]
        for row in range(len(line)):
            plus[row] += 0 if line[row] > error else 1
        for row in range(len(line)):
            minus[row] += 0 if line[row] < -error else 1


def _in_blocks(rows: Array, most: int) -> list[Array]:
    """All but the last are a multiple of 16 rows, which suits vector loops."""
    return [rows[16 * s.start : 16 * s.stop] for s in spans(-(-len(rows) // 16), most // 16)]


def _is_precise(scorer: Scorer) -> bool:
    return bool(scorer.errors.max() < _LARGEST_ERROR)


def _cost(scorer: Scorer) -> float:
    """Of one row."""
    exps = max(scorer.coef.shape[0], len(scorer.terms.gammas))
    products = scorer.coef.shape[0] * scorer.width
    return _PER_FEATURE * products + _PER_EXP * exps + _PER_TERM * scorer.coef.nnz
