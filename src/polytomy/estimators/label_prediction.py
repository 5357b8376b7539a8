"""From a block of X to the labels, scores and probabilities of a multilabel model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit

from polytomy._types import Array
from polytomy.decoding import above, top_k, with_at_least
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.multilabel import Multilabel
from polytomy.estimators.scoring import fitted_scores, learners_sides, stack_rows
from polytomy.estimators.thresholds import is_f1, read_min_labels, read_threshold


@dataclass(frozen=True)
class LabelPredictor:
    """A fit, with the parameters that may change after it. Each label is decided alone.

    Everything follows from `ranking`: log-odds if the model has probabilities, and else margins.
    """

    fitted: Fitted
    task: Multilabel
    n_jobs: int | None
    threshold: Any = None
    min_labels: Any = 0

    @property
    def is_probabilistic(self) -> bool:
        return self.fitted.is_calibrated or self.fitted.has_probabilities

    @property
    def asks_learner(self) -> bool:
        """Whether each label is decided by its learner's `predict`, and not by `cutoffs`."""
        return self.threshold is None and self.fitted.has_own_threshold

    @cached_property
    def cutoffs(self) -> Array:
        """The `ranking` that each label must exceed."""
        if not is_f1(self.threshold):
            return read_threshold(self.threshold, self.task.codebook.classes, self.is_probabilistic)
        if self.fitted.f1_thresholds is None:
            raise ValueError(
                "threshold='f1' chooses thresholds during fit, so fit the model again."
            )
        cutoffs = np.zeros(len(self.task.constants))
        cutoffs[self.task.columns] = self.fitted.f1_thresholds
        return cutoffs

    def as_scores(self, ranking: Array) -> Array:
        """As users see them: probabilities, if there are any."""
        return expit(ranking) if self.is_probabilistic else ranking

    def ranking(self, X: Any) -> Array:
        """Rows x labels. It is infinite for a constant label."""
        scores = fitted_scores(self.fitted, X, self.fitted.has_probabilities)
        if self.fitted.label_calibrator:
            scores = self.fitted.label_calibrator.log_odds(scores)
        return self._widen(scores)

    def _widen(self, scores: Array) -> Array:
        if scores.shape[1] == len(constants := self.task.constants):
            return scores.astype(np.float64, copy=False)
        wide = np.tile(np.copysign(np.inf, constants), (len(scores), 1))
        wide[:, self.task.columns] = scores
        return wide

    def predict(self, X: Any) -> sparse.csr_array:
        """The indicator matrix of all of X, where the other methods take a block."""
        return stack_rows(self.indicator, self.fitted, X, self.n_jobs)

    def indicator(self, X: Any) -> sparse.csr_array:
        return self.decide(X, self.ranking(X))

    def decide(self, X: Any, ranking: Any) -> sparse.csr_array:
        """`ranking` is dense, or CSR with each row's candidates."""
        chosen = self._learners_answers(X) if self.asks_learner else above(ranking, self.cutoffs)
        return with_at_least(chosen, ranking, self.fewest)

    @property
    def fewest(self) -> int:
        return min(read_min_labels(self.min_labels), len(self.task.constants))

    def _learners_answers(self, X: Any) -> sparse.csr_array:
        sides = self._widen(learners_sides(self.fitted, X))
        return above(sides, np.zeros(len(self.task.constants)))

    def top(self, X: Any, k: int) -> tuple[Array, Array]:
        """The numbers of each row's k best labels, and their scores."""
        labels, ranking = top_k(self.ranking(X), k)
        return labels, self.as_scores(ranking)

    def decision_function(self, X: Any) -> Array:
        return np.where(self.task.constants != 0, self.task.constants, self.ranking(X))

    def predict_proba(self, X: Any, log: bool) -> Array:
        return log_expit(self.ranking(X)) if log else expit(self.ranking(X))
