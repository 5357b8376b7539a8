"""The classes that a kernel model predicts, proved from the scores of as few columns as will do.

One-vs-one holds a tournament. With many classes its games are sums over kept products (`games.py`).
With few, a class's pairs need only some of the support vectors, so the rows that have the same
candidate are scored together, on those. A win counts only if it exceeds the rounding error. Rows
that are left without a proof get -1, and must be scored in full.
"""

from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._compiled import compiled
from polytomy._threads import Memo, ThreadPool, spans, vector_spans
from polytomy._types import Array
from polytomy.codebooks import CodeMatrix
from polytomy.engines.kernel_svm.games import Games
from polytomy.engines.kernel_svm.points import DensePoints, Points, Preprocessor
from polytomy.engines.kernel_svm.scorer import Scorer
from polytomy.engines.tournament import Tournament

_ROWS_AT_ONCE, _VALUES_AT_ONCE, _SAMPLED_ROWS = 256, 2**22, 128
_KEPT_VALUES = 2**24  # in the classes' copies of their pairs' support vectors
_LARGEST_ERROR = 0.25  # beyond which too few rows would be proved
_WORTH_TRYING = 0.7  # the most that a shortcut may cost, as a share of scoring all columns
# Rough nanoseconds, which only choose between equal results.
_PER_CALL, _PER_FEATURE, _PER_EXP, _PER_TERM, _PER_GUESS = 150_000, 0.022, 0.45, 0.1, 300
_READING_ROWS, _GATHERING_ROWS = 8, 30  # the rows whose products cost as much as that does
_PER_LONE_TERM, _ROUNDS = 1.0, 3  # a term that is read for one row alone; a usual tournament


class WinnerSearch:
    """`scorer` computes in float32."""

    def __init__(self, scorer: Scorer, preprocessor: Preprocessor, code: CodeMatrix) -> None:
        self.scorer, self.preprocessor, self.code = scorer, preprocessor, code
        self._shared = Memo()

    def from_products(
        self, X: Any, rows: Array, method: str, vectors: Points, threads: ThreadPool
    ) -> Array:
        """The winners of some rows among many classes, in the precision of `vectors`."""
        if not self.scorer.sparse_errors.max() * self.scorer.precision_of(vectors) < _LARGEST_ERROR:
            return np.full(len(rows), -1)
        games = self._games
        targets = self._shared.get(vectors.dtype, lambda: vectors.targets(slice(None)))

        def search(block: slice) -> Array:
            with np.errstate(over="ignore", invalid="ignore"):
                points = self.preprocessor.transform(X, vectors.dtype, rows[block])
                return games.winners(points, targets, method)

        most = min(_VALUES_AT_ONCE // self.scorer.coef.shape[0], _ROWS_AT_ONCE)
        return np.concatenate(threads.map(search, spans(len(rows), most)))

    def from_candidates(self, X: Any, rows: Array, method: str, threads: ThreadPool) -> Array:
        """The same among few classes, for the RBF kernel."""
        if not self._guessing_pays(X, rows):
            return np.full(len(rows), -1)

        def search(rows: Array) -> Array:
            guesses = threads.map(partial(self._guess, X), _in_blocks(rows, 4 * _ROWS_AT_ONCE))
            play = partial(self._play, X, rows, threads)
            scales = np.ones(len(rows))
            return self._tournament.winners(play, np.concatenate(guesses), scales, method)

        blocks = spans(len(rows), _VALUES_AT_ONCE // self.code.n_classes)
        return np.concatenate([search(rows[block]) for block in blocks])

    def from_all(self, X: Any, rows: Array, block_rows: int, threads: ThreadPool) -> Array:
        """The same from all the columns, where one class beats all others."""
        if not self.scorer.errors.max() < _LARGEST_ERROR:
            return np.full(len(rows), -1)
        return np.concatenate(threads.map(partial(self._unbeaten, X), _in_blocks(rows, block_rows)))

    @cached_property
    def _tournament(self) -> Tournament:
        return Tournament(self.code, self.scorer.sparse_errors)

    @cached_property
    def _games(self) -> Games:
        return Games(self.scorer, self._tournament)

    def _points(self, X: Any, rows: Array) -> Any:
        return self.preprocessor.transform(X, np.float32, rows)

    def _scores(self, scorer: Scorer, X: Any, rows: Array) -> Array:
        """Columns x rows. A row that float32 can't hold, or that isn't finite, gets NaN."""
        with np.errstate(over="ignore", invalid="ignore"):
            points = self._points(X, rows)
            scores = scorer(points, len(rows))
        scores[:, ~(points.norms < 1e20)] = np.nan
        return scores

    def _unbeaten(self, X: Any, rows: Array) -> Array:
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

    def _guessing_pays(self, X: Any, rows: Array) -> bool:
        """Judged by the first candidates of a sample."""
        is_possible = self.code.singles is None and isinstance(self.scorer.points, DensePoints)
        full_cost = len(rows) * _cost(self.scorer)
        if not is_possible or full_cost < 4 * _PER_CALL * self.code.n_classes:
            return False
        sample = rows[:: 1 + len(rows) // _SAMPLED_ROWS]
        candidates, counts = np.unique(self._guess(X, sample), return_counts=True)
        saved = sum(map(self._saving, candidates.tolist(), counts * len(rows) / len(sample)))
        return saved > len(rows) * _PER_GUESS + 0.1 * full_cost

    def _play(
        self, X: Any, all_rows: Array, threads: ThreadPool, rows: Array, candidates: Array
    ) -> Array:
        """A candidate with too few rows to be worth it gives them up."""
        scores = np.full((len(rows), self.code.n_classes), np.nan)

        def score(group: tuple[int, Array]) -> None:
            candidate, places = group
            block = scores[places[0] : places[-1] + 1]
            own = self._scores(self._pairs_of(candidate), X, all_rows[rows[places]]).T
            block[:, :candidate], block[:, candidate + 1 :] = own[:, :candidate], own[:, candidate:]
            block[:, candidate] = 0

        groups = [
            (candidate, block)
            for candidate in np.unique(candidates).tolist()
            for block in _in_blocks(np.flatnonzero(candidates == candidate), _ROWS_AT_ONCE)
            if self._saving(candidate, len(block))
        ]
        threads.map(score, groups)
        return scores

    def _saving(self, candidate: int, n_rows: float) -> float:
        """From scoring a candidate's pairs and not all the columns; 0 if it isn't worth trying."""
        scorer, full_cost = self._pairs_of(candidate), n_rows * _cost(self.scorer)
        reading_rows = _GATHERING_ROWS if scorer.gathers else _READING_ROWS
        reading = reading_rows * _PER_FEATURE * scorer.coef.shape[0] * scorer.width
        cost = _PER_CALL + reading + n_rows * _cost(scorer)
        is_precise = self._tournament.errors[candidate].max() < _LARGEST_ERROR
        return full_cost - cost if is_precise and cost < _WORTH_TRYING * full_cost else 0.0

    def _pairs_of(self, candidate: int) -> Scorer:
        def prepare() -> Scorer:
            columns = np.delete(self._tournament.columns[candidate], candidate)
            return self.scorer.take(columns, _KEPT_VALUES // self.code.n_classes)

        return self._shared.get(candidate, prepare)

    def _guess(self, X: Any, rows: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            points = self._points(X, rows)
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
    return [rows[span] for span in vector_spans(len(rows), most)]


def has_many_classes(scorer: Scorer, code: CodeMatrix) -> bool:
    """Whether a tournament on kept products costs much less than scoring all the columns."""
    per_term = _PER_LONE_TERM + (not scorer.has_one_gamma) * _PER_EXP
    products = scorer.coef.shape[0] * (_PER_FEATURE * scorer.width + _PER_EXP)
    cost = products + _ROUNDS * per_term * 2 * scorer.coef.nnz / code.n_classes
    return code.singles is None and cost < _WORTH_TRYING * _cost(scorer)


def _cost(scorer: Scorer) -> float:
    """Of one row."""
    n_vectors, n_terms = scorer.coef.shape[0], scorer.coef.nnz
    exps = n_vectors if scorer.has_one_gamma else n_terms
    return float(_PER_FEATURE * n_vectors * scorer.width + _PER_EXP * exps + _PER_TERM * n_terms)
