"""The winner of the one-vs-one vote, proved from the games of a few classes.

In each round, every row's most promising class plays all the others. That gives its own result,
and a loss to nearly all the rest. A row is done when none of the classes that have yet to play can
catch up (Park and Fuernkranz, 2007), so it takes a few more rounds than its winner has losses.

The scores here are not rounded as `decision_function`'s are. So results are intervals, which allow
for each score's error, and a row whose best intervals overlap is left undecided.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from polytomy._compiled import compiled
from polytomy._types import Array
from polytomy.codebooks import CodeMatrix

# From rows, sorted by their candidates, and those candidates, to the scores of the candidates'
# `columns`: rows x classes. A NaN gives the row up.
Play = Callable[[Array, Array], Array]

_PLAYED = 2**30  # as a number of losses
_LARGEST = 1e30


class _Standings(NamedTuple):
    """The first two are rows x classes. The others have a value for each row."""

    losses: Array  # those that are beyond doubt
    leads: Array  # summed over the games so far, to choose among classes with equal losses
    candidates: Array  # the next to play, or -1
    leaders: Array
    floors: Array  # the least that the leader's result can be
    ceilings: Array  # and the most
    rivals: Array  # the most that the result of any other class that has played can be


class Tournament:
    """`errors` limits the rounding error of each column, in a row whose scale is 1."""

    def __init__(self, code: CodeMatrix, errors: Array) -> None:
        assert code.pairs is not None
        (plus, minus), g = code.pairs, code.n_classes
        self.code = code
        # Where two classes meet, and the first one's sign there. The diagonal is never counted.
        self.columns, self.signs = np.zeros((g, g), np.uint32), np.zeros((g, g), np.int8)
        self.columns[plus, minus] = self.columns[minus, plus] = np.arange(code.n_columns)
        self.signs[plus, minus], self.signs[minus, plus] = 1, -1
        self.errors = errors[self.columns]

    def winners(self, play: Play, guesses: Array, scales: Array, method: str) -> Array:
        """Each row's class by "vote", "hamming" or "dag", or -1. `guesses` play first."""
        n_rows, g = len(guesses), self.code.n_classes
        candidates, leaders = guesses.astype(np.intp), np.full(n_rows, -1)
        rounds, games = self._rounds(play, candidates), (self.signs, self.errors, scales)
        if method == "dag":
            ends = np.tile([0, g - 1], (n_rows, 1))
            for rows, scores in rounds:
                _walk((ends, candidates, leaders), rows, scores, games)
            return leaders
        tallies = np.zeros((n_rows, g), np.int32), np.zeros((n_rows, g), np.float32)
        table = _Standings(*tallies, candidates, leaders, *np.full((3, n_rows), -1.0))
        for rows, scores in rounds:
            _record(table, rows, scores, games, method == "vote")
        is_proved = (candidates < 0) & (table.floors > table.rivals + 1e-15 * g)
        return np.where(is_proved, leaders, -1)

    def _rounds(self, play: Play, candidates: Array) -> Iterator[tuple[Array, Array]]:
        """The rows that have a candidate, and its scores. The caller changes `candidates`."""
        for _ in range(8 + self.code.n_classes // 8):  # or else scoring every column is cheaper
            if not len(rows := np.flatnonzero(candidates >= 0)):
                return
            rows = rows[np.argsort(candidates[rows], kind="stable")]
            yield rows, play(rows, candidates[rows])


@compiled
def _walk(state: tuple[Array, ...], rows: Array, scores: Array, games: tuple[Array, ...]) -> None:
    """Take the DAG on, in which the first and the last survivor meet, until the candidate loses."""
    (ends, candidates, winners), (signs, errors, scales) = state, games
    for place in range(len(rows)):
        row = rows[place]
        own, candidate, wins = scores[place], candidates[row], 0
        sign, error, scale = signs[candidate], errors[candidate], scales[row]
        for rival in range(len(own)):
            wins += own[rival] * sign[rival] > error[rival] * scale
        if wins == len(own) - 1:  # it will survive, whoever else does
            ends[row, 0] = ends[row, 1] = candidate
        first, last, following = ends[row, 0], ends[row, 1], ends[row, 0]
        while first < last and candidate in (first, last):
            following = first + last - candidate
            lead = own[following] * sign[following]
            if not error[following] * scale < abs(lead) < _LARGEST:
                following = -1
                break
            first_wins = (lead > 0) == (candidate == first)
            first, last = first + 1 - first_wins, last - first_wins
        ends[row, 0], ends[row, 1] = first, last
        is_given_up = np.isnan(own[0] + own[-1] + scale)
        candidates[row] = -1 if first == last or is_given_up else following
        winners[row] = first if first == last else -1


@compiled
def _record(
    table: _Standings, rows: Array, scores: Array, games: tuple[Array, ...], by_confidence: bool
) -> None:
    """Enter one round's scores, and choose the next candidates."""
    signs, errors, scales = games
    for place in range(len(rows)):
        row = rows[place]
        candidate, losses, leads = table.candidates[row], table.losses[row], table.leads[row]
        own = scores[place], signs[candidate], errors[candidate], scales[row]
        wins, defeats, confidence, error = _tally(own, losses, leads)
        losses[candidate] = _PLAYED
        if not abs(confidence) + error < _LARGEST:
            table.candidates[row] = table.leaders[row] = -1
            continue
        if not by_confidence:  # the first class wins a tie
            confidence, error = -np.float64(candidate), 0.0
        floor = wins + _tie_break(confidence - error)
        ceiling = len(losses) - 1 - defeats + _tie_break(confidence + error)
        if floor > table.floors[row]:
            table.leaders[row], table.floors[row] = candidate, floor
            ceiling, table.ceilings[row] = table.ceilings[row], ceiling
        table.rivals[row] = max(table.rivals[row], ceiling)
        table.candidates[row] = _challenger(losses, leads, table.floors[row])


@compiled
def _tally(
    games: tuple[Array, Array, Array, float], losses: Array, leads: Array
) -> tuple[int, int, float, float]:
    """One class's sure wins and defeats, and the sums of its leads and of their errors."""
    scores, signs, errors, scale = games
    wins, defeats, confidence, total_error = 0, 0, 0.0, 0.0
    for rival in range(len(scores)):
        lead, error = scores[rival] * signs[rival], errors[rival] * scale
        wins += lead > error
        defeats += lead < -error
        losses[rival] += np.int32(lead > error)
        leads[rival] -= np.float32(lead)
        confidence += lead
        total_error += error + 2e-16 * len(scores) * abs(lead)  # the sum is rounded too
    return wins, defeats, confidence, total_error


@compiled
def _tie_break(confidence: float) -> float:
    """As in the vote, which the tests hold this to."""
    return confidence / (3 * (abs(confidence) + 1))


@compiled
def _challenger(losses: Array, leads: Array, floor: float) -> int:
    """The class with the fewest losses and then the best lead, if it might yet reach `floor`."""
    fewest = losses[0]
    for rival in range(len(losses)):
        fewest = min(fewest, losses[rival])
    if len(losses) - 1 - fewest + 1 / 3 < floor:
        return -1
    best = -1
    for rival in range(len(losses)):
        if losses[rival] == fewest and (best < 0 or leads[rival] > leads[best]):
            best = rival
    return best
