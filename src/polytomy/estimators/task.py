"""What a model is asked to tell apart. `Multiclass` and `Multilabel` are the two kinds of task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polytomy._checks import expect, expect_array
from polytomy._types import Array
from polytomy.codebooks import Codebook
from polytomy.engines import Targets


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """Only the columns that have rows on both sides are fitted. Engines, models, decoders and
    calibrators all number those from 0, and `columns` gives their numbers in the codebook.
    """

    codebook: Codebook
    columns: Array  # ascending

    def column_name(self, column: int) -> str:
        return self.codebook.column_name(int(self.columns[column]))

    @abstractmethod
    def targets(self, y: Any, removed: Array | None = None) -> Targets:
        """A validation set's sides in the fitted columns. `removed` classes are on neither."""

    @abstractmethod
    def all_targets(self, y: Any) -> Targets:
        """The sides of rows in all the codebook's columns."""

    @abstractmethod
    def constant_scores(self) -> Array:
        """For each of the codebook's columns, its score if it is not fitted."""

    @abstractmethod
    def sides_have_meaning(self) -> bool:
        """Whether 1 always means "this class", so that the learner may weight the two sides."""

    def validate(self) -> None:
        expect(isinstance(self.codebook, Codebook), "codebook")
        expect_array(self.columns, "columns", (None,), "i")
        steps = np.diff(self.columns, prepend=-1, append=self.codebook.shape[1])
        expect(np.all(steps > 0), "columns")


class Supervision(NamedTuple):
    """A training set's y, read as a task."""

    task: Task
    targets: Targets
    weights: Array | None  # with the classes' weights
    row_classes: Array  # in the codebook
