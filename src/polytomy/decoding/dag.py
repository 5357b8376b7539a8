"""The decision DAG of Platt, Cristianini and Shawe-Taylor (2000)."""

from collections.abc import Callable

import numpy as np

from polytomy._types import Array, Ask
from polytomy.codebooks import CodeMatrix
from polytomy.decoding.pairings import Pairings, ask_each


class Dag:
    """The games of each round. See `walk_dag` for the rules."""

    def __init__(self, code: CodeMatrix) -> None:
        pairings = Pairings(code)
        # The survivors are always neighbours, so a round's games lie on one diagonal.
        self._rounds = [
            (pairings.column.diagonal(gap), pairings.sign.diagonal(gap))
            for gap in range(code.n_classes - 1, 0, -1)
        ]

    def __call__(self, scores: Array) -> Array:
        rows = np.arange(scores.shape[1])
        return self.walk(lambda columns: scores[columns, rows], len(rows))

    def walk(self, score: Callable[[Array], Array], n_rows: int) -> Array:
        """Class scores (classes, rows). `score` takes one column number per row."""
        last = len(self._rounds)
        results = np.zeros((last + 1, n_rows))
        if last == 0 or n_rows == 0:
            return results
        firsts = np.zeros((last + 1, n_rows), dtype=np.intp)  # the first survivor, by round
        for number, (columns, signs) in enumerate(self._rounds):
            first = firsts[number]
            lead = score(columns[first]) * signs[first]
            np.add(first, lead < 0, out=firsts[number + 1])
        rounds, rows = np.arange(last + 1)[:, None], np.arange(n_rows)
        losers = firsts.copy()  # and the survivor, in the last line
        losers[:-1] += (firsts[1:] == firsts[:-1]) * (last - rounds[:-1])
        results[losers, rows] = rounds
        results[losers[-2], rows] += lead == 0
        return results


def walk_dag(ask: Ask, n_rows: int, code: CodeMatrix) -> Array:
    """Decode one-vs-one by the decision DAG, asking for only g - 1 scores a row.

    The first and the last surviving class meet, and the loser drops out, until one is left. After
    a draw the later class drops out, but a drawn final is a tie.

    Parameters
    ----------
    ask : callable
        Takes a list of (column, row numbers) and returns a list with the scores of each. No column
        is asked for twice.
    n_rows : int
        The number of rows to decode.
    code : CodeMatrix
        A one-vs-one design, as `Codebook.splits` gives it.

    Returns
    -------
    ndarray of shape (n_rows, n_classes)
        The round in which each class dropped out, counted from 0, and g - 1 for the survivor.

    References
    ----------
    Platt, Cristianini and Shawe-Taylor (2000). Large margin DAGs for multiclass classification.
    Advances in Neural Information Processing Systems 12, 547-553.
    """
    return Dag(code).walk(lambda columns: ask_each(ask, columns), n_rows).T
