"""The winners of the one-vs-one vote, from a fraction of its games.

A class that has lost more games than another has lost in all can't win, so its other games needn't
be played (Park and Fuernkranz, 2007). Choosing game by game would call each learner many times,
so all rows go through three stages together, and each stage calls a learner at most once:

1. A knockout leaves a few finalists in each row.
2. The finalists play everybody. The best of them sets the record to beat.
3. Every class that could still reach that record plays on, until it can't or has played everybody.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from polytomy._types import Array, Ask
from polytomy.codebooks import CodeMatrix
from polytomy.decoding.pairings import Pairings, ask_each
from polytomy.decoding.tally import bounded, signs
from polytomy.decoding.voting import contested, tie_break

# A knockout down to one would call every learner again; stopping at 8 calls about one in 8.
_FINALISTS = 8
# A finalist this far behind the best one (two games) waits for the last stage.
_FAR_BEHIND = 4


def lazy_vote(ask: Ask, n_rows: int, code: CodeMatrix) -> Array:
    """Class scores with exactly the top classes of `Decoder(code, "vote")`.

    Parameters
    ----------
    ask : callable
        Takes a list of (column, row numbers) and returns a list with the scores of each. No score
        is asked for twice. All are kept until the end, so the arrays must not be reused.
    n_rows : int
    code : CodeMatrix
        A one-vs-one design.

    Returns
    -------
    ndarray of shape (n_rows, n_classes)
        Below the top, a class has the votes that it could still have reached.
    """
    tournament = _Tournament(ask, n_rows, Pairings(code))
    if n_rows:
        finalists = tournament.knock_out()
        record = tournament.play_finalists(finalists)
        tournament.play_challengers(record)
    return tournament.standings().T


class _Tournament:
    """The games played so far in every row. Arrays are (classes, rows)."""

    def __init__(self, ask: Ask, n_rows: int, pairings: Pairings) -> None:
        self.ask, self.pairings = ask, pairings
        # A lost game counts 2 and a draw 1.
        self.losses = np.zeros((pairings.n_classes, n_rows), dtype=np.int16)
        self.played: dict[int, list[tuple[Array, Array]]] = {}  # column: its rows and scores
        self.row_type = np.min_scalar_type(n_rows)

    def knock_out(self) -> Array:
        """Halve the field until only the finalists are left."""
        g, n_rows = self.losses.shape
        field = np.broadcast_to(np.arange(g, dtype=np.int16)[:, None], (g, n_rows))
        while len(field) > _FINALISTS:
            n_playing = len(field) // 2 * 2
            first, second = field[0:n_playing:2], field[1:n_playing:2]
            columns = self.pairings.column[first, second]
            lead = ask_each(self.play, columns) * self.pairings.sign[first, second]
            field = np.vstack([field[n_playing:], np.where(lead < 0, second, first)])
        finalists = np.zeros((g, n_rows), dtype=bool)
        finalists[field, np.arange(n_rows)] = True
        return finalists

    def play_finalists(self, finalists: Array) -> Array:
        """The fewest losses of a finalist in each row."""
        for columns in self.sweeps():
            self.play_for(finalists, columns)
            record = np.where(finalists, self.losses, np.int16(2**15 - 1)).min(axis=0)
            finalists = finalists & (self.losses <= record + _FAR_BEHIND)
        return record

    def play_challengers(self, record: Array) -> None:
        """Half a vote behind is close enough to win on confidence."""
        for columns in self.sweeps():
            self.play_for(self.losses <= record + 1, columns)

    def sweeps(self) -> Iterator[Array]:
        """All columns, in batches that double, as most classes drop out after their first games."""
        g = self.pairings.n_classes
        rounds = (self.pairings.plus + self.pairings.minus) % g  # a class plays once a round
        start = 0
        while start < g:
            stop = 2 * start + 2
            yield np.flatnonzero((start <= rounds) & (rounds < stop))
            start = stop

    def play_for(self, active: Array, columns: Array) -> None:
        """Play each column in the rows where it is new and one of its classes is active."""
        plus, minus = self.pairings.plus, self.pairings.minus
        anywhere = np.asarray(active.any(axis=1))
        requests = []
        for column in columns[anywhere[plus[columns]] | anywhere[minus[columns]]].tolist():
            wanted = active[plus[column]] | active[minus[column]]
            for rows, _ in self.played.get(column, ()):
                wanted[rows] = False
            if len(rows := wanted.nonzero()[0]):
                requests.append((column, rows))
        if requests:
            self.play(requests)

    def play(self, requests: list[tuple[int, Array]]) -> Sequence[Array]:
        answers = self.ask(requests)
        for (column, rows), scores in zip(requests, answers, strict=True):
            outcome = signs(scores)
            self.losses[self.pairings.plus[column]][rows] += 1 - outcome
            self.losses[self.pairings.minus[column]][rows] += 1 + outcome
            self.played.setdefault(column, []).append((rows.astype(self.row_type), scores))
        return answers

    def standings(self) -> Array:
        votes = self.pairings.n_classes - 1 - self.losses / 2
        close = contested(votes)
        if close is not None:
            votes[close] += tie_break(self.confidence(close)[close])
        return votes

    def confidence(self, wanted: Array) -> Array:
        """The summed scores of the wanted classes, added in column order as the full vote does."""
        totals = np.zeros(self.losses.shape)
        in_row, of_class = np.asarray(wanted.any(axis=0)), np.asarray(wanted.any(axis=1))
        for column in sorted(self.played):
            plus, minus = self.pairings.plus[column], self.pairings.minus[column]
            for rows, scores in self.played[column] if of_class[plus] or of_class[minus] else ():
                kept = in_row[rows].nonzero()[0]
                kept_rows, terms = rows[kept], bounded(scores[kept])
                totals[plus][kept_rows] += terms
                totals[minus][kept_rows] -= terms
        return totals
