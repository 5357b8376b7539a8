"""From a block of X to classes, class scores and probabilities that all give one answer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_expit

from polytomy._rows import count_rows, take_rows
from polytomy._types import Array
from polytomy.decoding import Decoder, top_k
from polytomy.estimators import lazy
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.multiclass import Multiclass
from polytomy.estimators.scoring import fitted_scores, learners_sides, map_rows, stack_rows
from polytomy.estimators.thresholds import to_sides
from polytomy.probability import normalize_log_odds

_ROUNDING = 1e-13  # log-probabilities this close are equal
_BY_SIDES = "vote", "hamming", "dag"  # the decoders that count wins


@dataclass(frozen=True)
class ClassPredictor:
    """A fit, with the parameters that may change after it.

    Everything follows from `ranking`: a score for each present class, where higher wins.
    """

    fitted: Fitted
    task: Multiclass
    decoding: str
    loss: Any
    normalises: bool  # one-vs-rest, ranked by the learner's own probabilities
    costs: Array | None
    n_jobs: int | None

    @cached_property
    def decoder(self) -> Decoder:
        return self.fitted.decoder(self.decoding, self.loss)

    @property
    def is_probabilistic(self) -> bool:
        return self.fitted.calibrator is not None or self.normalises

    @property
    def n_classes(self) -> int:
        return len(self.task.totals)

    @property
    def decodes(self) -> bool:
        """Whether the decoder has a say. With two classes there is only the margin."""
        return not self.is_probabilistic and self.n_classes > 2 and len(self.task.present) > 1

    @property
    def takes_log_odds(self) -> bool:
        return self.is_probabilistic and self.fitted.has_probabilities

    @property
    def asks_learner(self) -> bool:
        """Whether a learner with a threshold of its own says which side wins each column."""
        fitted = self.fitted
        if not fitted.has_own_threshold or fitted.calibrator or self.costs is not None:
            return False
        return self.decoder.method in _BY_SIDES if self.decodes else len(self.task.present) == 2

    def scores(self, X: Any) -> Array:
        """The column scores that `rank` takes."""
        scores = self._own_scores(X)
        return to_sides(scores, learners_sides(self.fitted, X)) if self.asks_learner else scores

    def _own_scores(self, X: Any) -> Array:
        return fitted_scores(self.fitted, X, self.takes_log_odds)

    def column_scores(self, X: Any, scores: Array) -> Array:
        """Those that users see, given `scores(X)`."""
        return fitted_scores(self.fitted, X) if self.takes_log_odds else scores

    def rank(self, scores: Array) -> Array:
        if self.decodes:
            return self.decoder(scores)
        ranking = self._evidence(scores)
        if self.costs is None:
            return ranking
        present = self.task.present
        return -np.exp(self._log_proba(ranking)) @ self.costs[np.ix_(present, present)]

    def _evidence(self, scores: Array) -> Array:
        """Class scores that need no decoder: log-probabilities, log-odds, or half the margin."""
        fitted = self.fitted
        if fitted.calibrator:
            log_proba = fitted.calibrator.log_proba(scores, fitted.evidence_decoder)
            return self._settle_ties(log_proba, scores)
        if len(self.task.present) == 1:
            return np.zeros((len(scores), 1))
        if len(self.task.present) == 2:
            return scores @ (self.task.code.dense(np.float64).T / (2 * scores.shape[1]))
        return fitted.decoder("argmax", "auto")(scores)

    def _settle_ties(self, log_proba: Array, scores: Array) -> Array:
        """Among equally probable classes, let the one win that the scores favour.

        Calibration holds scores within a limit, so it can make unequal ones equal.
        """
        is_best = log_proba >= log_proba.max(axis=1, keepdims=True) - _ROUNDING
        if np.count_nonzero(is_best) > len(is_best):
            rows = np.flatnonzero(is_best.sum(axis=1) > 1)
            plain = np.where(is_best[rows], self.fitted.evidence_decoder(scores[rows]), -np.inf)
            log_proba[rows, _first_best(plain, self.task.precedence)] += 2 * _ROUNDING
        return log_proba

    def _log_proba(self, evidence: Array) -> Array:
        if self.fitted.calibrator or evidence.shape[1] == 1:
            return evidence
        return log_expit(2 * evidence) if evidence.shape[1] == 2 else normalize_log_odds(evidence)

    def winners(self, ranking: Array) -> Array:
        """Each row's best class, as a place among the present ones."""
        if self.n_classes == 2 or (self.decodes and self.decoder.method == "hamming"):
            return ranking.argmax(axis=1)  # as the bare learner does, and LIBSVM
        return _first_best(ranking, self.task.precedence)

    def predict(self, X: Any) -> Array:
        """For all of X, where the other methods take a block."""
        return self.task.codebook.classes[self.task.present[self._all_winners(X)]]

    def _all_winners(self, X: Any) -> Array:
        fitted, task = self.fitted, self.task
        if fitted.models and self.decodes and not self.asks_learner:
            method = self.decoder.method
            if lazy.pays(task, fitted.models, method, count_rows(X)):
                return self.winners(lazy.rank(task, fitted.models, method, X))
            clear = lazy.clear_winners(task, fitted.models, method, X, self.n_jobs)
            if clear is not None and clear.max() >= 0:
                return self._complete(X, clear)
        return stack_rows(self._block_winners, fitted, X, self.n_jobs)

    def _complete(self, X: Any, winners: Array) -> Array:
        """Decode the rows whose winner is -1."""
        fitted, n_jobs = self.fitted, self.n_jobs
        if len(rest := np.flatnonzero(winners < 0)):
            winners[rest] = stack_rows(self._sure_winners, fitted, take_rows(X, rest), n_jobs)
        if winners.min() >= 0:
            return winners

        # Rounding depends on the block, so close calls are scored as `decision_function` would.
        def settle(block: Any, rows: slice) -> Array:
            return winners[rows] if winners[rows].min() >= 0 else self._block_winners(block)

        return np.concatenate(map_rows(settle, fitted, X, n_jobs))

    def _sure_winners(self, X: Any) -> Array:
        """-1 where rounding could change the winner."""
        assert self.fitted.models is not None
        ranking = self.rank(scores := self.scores(X))
        reach = 2.5 if self.decoder.method == "vote" else np.inf  # a flip moves a lead by 2 votes
        contenders = ranking >= ranking.max(axis=1, keepdims=True) - reach
        errors = self.fitted.models.score_errors(X)
        is_close = lazy.is_close_call(self.task.code, scores, errors, contenders)
        return np.where(is_close, -1, self.winners(ranking))

    def _block_winners(self, X: Any) -> Array:
        scores = self.scores(X)
        return self.winners(self.decoder.leaders(scores) if self.decodes else self.rank(scores))

    def decision_function(self, X: Any) -> Array:
        ranking = self.rank(self.scores(X))
        floor = ranking.min(axis=1, keepdims=True)
        scores = self._widen(_let_win(ranking, self.winners(ranking)), floor - 1 - np.abs(floor))
        return scores[:, 1] - scores[:, 0] if self.n_classes == 2 else scores

    def predict_proba(self, X: Any, log: bool) -> Array:
        evidence = self._evidence(self._own_scores(X))
        log_proba = self._log_proba(evidence)
        values = log_proba if log else np.exp(log_proba)
        return self._widen(_let_win(values, self.winners(evidence)), -np.inf if log else 0.0)

    def top(self, X: Any, k: int) -> tuple[Array, Array]:
        """The numbers of each row's k best classes, and their scores."""
        ranking, task = self.rank(self.scores(X)), self.task
        ranking = _let_win(ranking, self.winners(ranking))
        places = task.precedence[top_k(ranking[:, task.precedence], min(k, len(task.present)))[0]]
        values, last = ranking, -np.inf
        if self.costs is None and self.is_probabilistic:
            evidence = self._evidence(self._own_scores(X)) if self.asks_learner else ranking
            values, last = np.exp(self._log_proba(evidence)), 0.0
        elif self.costs is None and self.n_classes == 2:
            values = 2 * ranking  # the margin, for each class
        absent = np.tile(np.flatnonzero(task.totals == 0)[: k - places.shape[1]], (len(places), 1))
        scores = [np.take_along_axis(values, places, axis=1), np.full(absent.shape, last)]
        return np.hstack([task.present[places], absent]), np.hstack(scores)

    def _widen(self, values: Array, fill_value: Any) -> Array:
        """Add the classes that are never predicted."""
        if values.shape[1] == self.n_classes:
            return values
        wide = np.full((len(values), self.n_classes), fill_value)
        wide[:, self.task.present] = values
        return wide


def _first_best(ranking: Array, order: Array) -> Array:
    """Each row's highest column, and of equal ones the first in `order`."""
    if ranking.flags.c_contiguous or ranking.size < 2000:
        return order[ranking.take(order, axis=1).argmax(axis=1)]
    # Where columns are contiguous NumPy vectorises `max`, but `argmax` would transpose them.
    priority = np.argsort(order[::-1]).astype(np.min_scalar_type(len(order)))
    is_best = ranking == ranking.max(axis=1, keepdims=True)
    return order[::-1].take((is_best * priority).max(axis=1))


def _let_win(values: Array, winners: Array) -> Array:
    """Raise a tied winner by the least possible step, so that `argmax` finds it."""
    rows = np.flatnonzero(values.argmax(axis=1) != winners)
    if len(rows):
        top = values[rows].max(axis=1)
        values[rows, winners[rows]] = top + np.maximum(np.spacing(np.abs(top)), 1e-300)
    return values
