"""What a search is given, and one candidate's trial on one split in scikit-learn's own way."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sklearn.base import clone

from polytomy import _sklearn
from polytomy._rows import count_rows, take_columns, take_rows
from polytomy._types import Array
from polytomy.engines import Schedule
from polytomy.search.candidates import Candidate

Split = tuple[Array, Array]  # the numbers of the training rows and of the test rows
Result = dict[str, Any]  # the scores and times of one trial, under scikit-learn's names


class Trial(NamedTuple):
    candidate: int
    split: int


class Sample(NamedTuple):
    """Some of the rows, as the caller gave them, with the arguments that go with them."""

    X: Any
    y: Any
    params: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Setup:
    estimator: Any
    X: Any
    y: Any
    fit_params: dict[str, Any]
    scorer: Any
    score_params: dict[str, Any]
    error_score: Any
    return_train_score: bool
    schedule: Schedule

    def training(self, model: Any, train: Array) -> Sample:
        return self._sample(model, train, train, self.fit_params)

    def to_score(self, model: Any, split: Split) -> list[Sample]:
        """The test rows, and the training rows if their scores are wanted too."""
        return [
            self._sample(model, rows, split[0], self.score_params) for rows in self.scored(split)
        ]

    def scored(self, split: Split) -> list[Array]:
        return [split[1], split[0]][: 1 + self.return_train_score]

    def _sample(self, model: Any, rows: Array, train: Array, params: dict[str, Any]) -> Sample:
        X = take_rows(self.X, rows)
        if _sklearn.is_pairwise(model):
            if X.shape[1:] != (count_rows(self.X),):
                raise ValueError("X should be a square kernel matrix")
            X = take_columns(X, train)
        return Sample(X, take_rows(self.y, rows), _sklearn.cut_params(self.X, params, rows))

    def try_alone(self, params: Candidate, split: Split) -> Result:
        return _sklearn.fit_and_score(
            clone(self.estimator),
            self.X,
            self.y,
            scorer=self.scorer,
            train=split[0],
            test=split[1],
            verbose=0,
            parameters=params,
            fit_params=self.fit_params,
            score_params=self.score_params,
            return_train_score=self.return_train_score,
            return_times=True,
            error_score=self.error_score,
        )
