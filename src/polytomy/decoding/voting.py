"""The one-vs-one vote. Scores are (columns, rows), results (classes, rows)."""

import numpy as np

from polytomy._types import Array
from polytomy.codebooks import CodeMatrix
from polytomy.decoding.tally import bounded, signs, tally


def tie_break(confidence: Array) -> Array:
    """A class's summed scores, squeezed into (-1/3, 1/3) so that they never outweigh a vote."""
    return confidence / (3 * (np.abs(confidence) + 1))


def contested(votes: Array) -> Array | None:
    """The classes between which confidence decides, if there are any: (classes, rows) of bool."""
    close = votes >= votes.max(axis=0) - 0.5
    if np.count_nonzero(close) == votes.shape[1]:
        return None
    return close & (close.sum(axis=0) > 1)


class Vote:
    """One vote to the winner of each pair, half to each in a draw, and `tie_break` on top."""

    def __init__(self, code: CodeMatrix) -> None:
        self._code = code
        self._net_wins, self._confidence = tally(code, signs), tally(code, bounded)

    def __call__(self, scores: Array) -> Array:
        votes = self._votes(scores)
        return self._settle(votes + tie_break(self._confidence(scores)), votes, scores)

    def leaders(self, scores: Array) -> Array:
        """The votes, with confidence added only where it decides."""
        votes = self._votes(scores)
        return self._settle(votes, votes, scores)

    def _votes(self, scores: Array) -> Array:
        return (self._net_wins(scores) + (self._code.n_classes - 1)) / 2

    def _settle(self, results: Array, votes: Array, scores: Array) -> Array:
        """Score the contested classes, adding up their confidence strictly in column order.

        Rounding then picks the same winner in any batch, in `leaders` and in the lazy vote.
        """
        close = contested(votes)
        if close is not None:
            classes, rows = close.nonzero()
            games, g = self._code.by_class, len(votes)
            terms = bounded(scores[games.indices.reshape(g, -1)[classes], rows[:, None]])
            terms *= games.data.reshape(g, -1)[classes]
            confidence = terms.cumsum(axis=1, out=terms)[:, -1]
            results[classes, rows] = votes[classes, rows] + tie_break(confidence)
        return results
