"""One heat of a race: candidates meet on the same splits, and those that are behind drop out."""

from typing import Any

import numpy as np
from scipy import special

from polytomy._types import Array
from polytomy.search.evaluation import Evaluator
from polytomy.search.ranges import Point, Space
from polytomy.search.trials import Result, Trial

_CONFIDENCE = 0.975  # one-sided, that a candidate that is dropped is behind the leader
_FEWEST_TERMS = 3  # for a paired test


class Heat:
    """Every candidate that is `running` has been tried on the first `n_rounds` splits."""

    def __init__(self, space: Space, evaluator: Evaluator, entrants: list[Point]) -> None:
        self.space, self.evaluator = space, evaluator
        self.results: dict[Point, list[Result]] = {point: [] for point in entrants}
        self.running, self.n_rounds = list(entrants), 0
        self.void: set[int] = set()  # splits on which every score is NaN, as an AUC may be

    @property
    def can_compare(self) -> bool:
        return self.n_rounds > len(self.void) and len(self._terms(self.leader)) >= _FEWEST_TERMS

    @property
    def leader(self) -> Point:
        """Of equals, the one that entered first."""
        return max(self.running, key=lambda point: np.nan_to_num(self.mean(point), nan=-np.inf))

    def scores(self, point: Point) -> list[float]:
        return list(map(float, self._counted(point)))

    def mean(self, point: Point) -> float:
        return sum(self.scores(point)) / max(self.n_rounds - len(self.void), 1)

    def run_round(self) -> None:
        """Try one more split. The leader's neighbours enter too, which widens a range."""
        self.n_rounds += 1
        self._catch_up()
        if all(np.isnan(self.results[point][-1]["test_scores"]) for point in self.running):
            self.void.add(self.n_rounds - 1)
            return
        while new := [p for p in self.space.around(self.leader) if p not in self.results]:
            self.results |= {point: [] for point in new}
            self.running += new
            self._catch_up()
        if self.can_compare:
            leader = self.leader
            limit = special.stdtrit(len(self._terms(leader)) - 1, _CONFIDENCE)
            self.running = [
                p for p in self.running if p == leader or self._is_within(p, leader, limit)
            ]

    def winner(self) -> Point:
        """The smoothest candidate of the leader's kind that is within one standard error of it."""
        leader, kind = self.leader, self.space.kind
        alike = [point for point in self.running if kind(point) == kind(leader)]
        close = [leader, *(p for p in alike if self._is_within(p, leader, 1.0))]
        return min(close, key=lambda point: (self.space.roughness(point), -self.mean(point)))

    def _catch_up(self) -> None:
        behind = [point for point in self.running if len(self.results[point]) < self.n_rounds]
        trials = [
            Trial(number, split)
            for number, point in enumerate(behind)
            for split in range(len(self.results[point]), self.n_rounds)
        ]
        candidates = dict(enumerate(map(self.space.params, behind)))
        families = self.evaluator.routing.shared_families(candidates)
        results = self.evaluator.run(candidates, families, trials)
        for trial in trials:
            if isinstance(results[trial]["test_scores"], dict):
                raise ValueError("A race needs one score; use GridSearchCV for several.")
            self.results[behind[trial.candidate]].append(results[trial])

    def _counted(self, point: Point) -> list[Any]:
        results = enumerate(self.results[point])
        return [result["test_scores"] for split, result in results if split not in self.void]

    def _terms(self, point: Point) -> Array:
        """One for each test row if the score is their mean, and else one for each split."""
        scores = self._counted(point)
        if all(hasattr(score, "terms") for score in scores):
            return np.concatenate([score.terms for score in scores], dtype=np.float64)
        return np.array(scores, dtype=np.float64)

    def _is_within(self, point: Point, leader: Point, n_errors: float) -> bool:
        """Whether it trails by no more than so many standard errors of the paired differences."""
        ahead, own = self._terms(leader), self._terms(point)
        if len(own) != len(ahead):  # a fit failed, which leaves only `error_score`
            ahead, own = np.array(self.scores(leader)), np.array(self.scores(point))
        with np.errstate(invalid="ignore"):
            gaps = ahead - own
            error = gaps.std() / np.sqrt(max(len(gaps) - 1, 1))
            return bool(gaps.mean() <= n_errors * error)
