"""Predictions that need only the labels that a tree's search has reached, not a score for each."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import log_expit

from polytomy._rows import finite
from polytomy._types import Array
from polytomy.decoding import top_k, with_at_least
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.label_prediction import LabelPredictor
from polytomy.estimators.prediction import ClassPredictor
from polytomy.estimators.trees.models import TreeModels
from polytomy.estimators.trees.options import TreeOptions


def searching(predictor: Any, beam: int) -> ClassPredictor | LabelPredictor:
    fitted = predictor.fitted
    if not isinstance(models := fitted.models, TreeModels):
        return predictor
    if beam != models.beam:
        fitted = replace(fitted, models=replace(models, beam=beam))
    given = {item.name: getattr(predictor, item.name) for item in fields(predictor)}
    kind = _Classes if isinstance(predictor, ClassPredictor) else _Labels
    return kind(**given | {"fitted": fitted})


def _leaders(fitted: Fitted, X: Any, k: int, floor: float = np.inf) -> sparse.csr_array:
    assert isinstance(fitted.models, TreeModels)
    if fitted.models.is_stacked:
        finite(X, fitted.learner)
    return fitted.models.leaders(X, k, floor)


def _renumbered(scores: sparse.csr_array, numbers: Array, width: int) -> sparse.csr_array:
    parts = scores.data, numbers[scores.indices], scores.indptr
    return sparse.csr_array(parts, shape=(scores.shape[0], width))


@dataclass(frozen=True)
class _Classes(ClassPredictor):
    @property
    def _keeps_order(self) -> bool:
        """Whether the classes rank as their scores do."""
        return not self.fitted.calibrator and self.costs is None and len(self.task.present) > 2

    def _best(self, X: Any, k: int) -> tuple[Array, Array]:
        """Places among the present classes, or -1 where the search reached under k."""
        order = self.task.precedence
        ranks, scores = top_k(_renumbered(_leaders(self.fitted, X, k), self._ranks, len(order)), k)
        return np.where(ranks < 0, -1, order[ranks]), scores

    @cached_property
    def _ranks(self) -> Array:
        ranks = np.empty_like(self.task.precedence)
        ranks[self.task.precedence] = np.arange(len(ranks))
        return ranks

    def _block_winners(self, X: Any) -> Array:
        return self._best(X, 1)[0][:, 0] if self._keeps_order else super()._block_winners(X)

    def top(self, X: Any, k: int) -> tuple[Array, Array]:
        if self._keeps_order:
            places, scores = self._best(X, k)
            if places.min() >= 0:
                scores = self._shares(X, scores) if self.normalises else scores
                return self.task.present[places], scores
        return super().top(X, k)

    def _shares(self, X: Any, log_odds: Array) -> Array:
        """The probabilities of each row's best classes, as shares of those of all its classes."""
        assert isinstance(self.fitted.models, TreeModels)
        reached, others = self.fitted.models.reach(X)
        best, counts = log_expit(log_odds[:, 0]), np.diff(reached.indptr)
        totals = np.add.reduceat(
            np.exp(log_expit(reached.data) - best.repeat(counts)), reached.indptr[:-1]
        )
        totals += (reached.shape[1] - counts) * np.exp(log_expit(others) - best)
        return np.exp(log_expit(log_odds) - best[:, None]) / totals[:, None]


@dataclass(frozen=True)
class _Labels(LabelPredictor):
    def _candidates(self, X: Any, k: int, floor: float) -> sparse.csr_array:
        """Rows x classes, where a label that every training row had scores infinity."""
        constants, fitted = self.task.constants, self.fitted
        if calibrator := fitted.label_calibrator:  # any label that was reached may then come first
            found = _leaders(fitted, X, len(self.task.columns))
            found.data = calibrator.log_odds(found.data, found.indices)
        else:
            found = _leaders(fitted, X, k, floor)
        found = _renumbered(found, self.task.columns, len(constants))
        if not len(always := np.flatnonzero(constants > 0)):
            return found
        places = found.indptr[1:].repeat(len(always))
        labels = np.insert(found.indices, places, np.tile(always, found.shape[0]))
        starts = found.indptr + len(always) * np.arange(len(found.indptr))
        return sparse.csr_array(
            (np.insert(found.data, places, np.inf), labels, starts), found.shape
        )

    def indicator(self, X: Any) -> sparse.csr_array:
        if self.asks_learner:  # `threshold` has been unset since the fit
            TreeOptions.check_learner_decides(self.fitted.learner)
        floor = self.cutoffs[self.task.columns].min()
        chosen = self.decide(X, self._candidates(X, max(self.fewest, 1), floor))
        if np.diff(chosen.indptr).min() < self.fewest:  # the search reached too few
            return with_at_least(chosen, self.ranking(X), self.fewest)
        return chosen

    def top(self, X: Any, k: int) -> tuple[Array, Array]:
        labels, scores = top_k(self._candidates(X, k, np.inf), k)
        if labels.min() < 0:
            return super().top(X, k)
        return labels, self.as_scores(scores)
