"""What the candidates of a path predict for held-out rows, without any model being built."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np

from polytomy._threads import Memo
from polytomy._types import Array
from polytomy.engines import BinaryModels, FittedPath
from polytomy.estimators.reduction import Reduction
from polytomy.search.bare import changed
from polytomy.search.candidates import Member, key_of
from polytomy.search.folds import Fold

_KEPT_SCORES = 2**22  # up to this many, all variants are scored together
_SHARE_OF_CACHE = 1 / 8  # unless they would take more of `cache_size` than this
_BLOCK_SCORES = 2**18


@dataclass(frozen=True, eq=False)
class PathModels(BinaryModels):
    """A path's solutions, which can score only `rows`.

    In their X, a row is the number of a variant and a place in `rows`. A classifier that holds
    them decodes and calibrates as always.
    """

    path: FittedPath
    rows: Array
    shape: tuple[int, int]  # columns, variants
    budget: int  # `cache_size`, in bytes

    @property
    def n_columns(self) -> int:
        return self.shape[0]

    @property
    def is_stacked(self) -> bool:
        return False

    def block_rows(self) -> int:
        return max(_BLOCK_SCORES // self.n_columns // 32, 1) * 32

    def questions(self, variant: int) -> Array:
        return np.column_stack([np.full(len(self.rows), variant), np.arange(len(self.rows))])

    def scores(self, X: Array) -> Array:
        variant, places = int(X[0, 0]), slice(X[0, 1], X[-1, 1] + 1)
        if self._table is None:
            return self.path.scores(slice(variant, variant + 1), self.rows[places])[:, 0].T
        return self._table[:, variant, places].copy().T

    @cached_property
    def _table(self) -> Array | None:
        most = min(_KEPT_SCORES, _SHARE_OF_CACHE * self.budget / 8)
        is_small = len(self.rows) * self.shape[0] * self.shape[1] <= most
        return self.path.scores(slice(None), self.rows) if is_small else None

    def _only_scores(self, *arguments: Any) -> NoReturn:
        raise NotImplementedError("A search keeps no models.")

    take = estimator = as_linear = check_shape = _only_scores  # type: ignore[assignment]


class Responses:
    """One candidate's answers about one set of rows, each worked out once."""

    def __init__(self, classifier: Reduction, questions: Array) -> None:
        self.classifier, self.questions = classifier, questions
        self._known: dict[str, Any] = {}

    def get(self, method: str) -> Any:
        if method not in self._known:
            self._known[method] = getattr(self.classifier, method)(self.questions)
        return self._known[method].copy()  # a scorer may change it


class PathAnswers:
    """Members with the same solutions and options share their responses."""

    def __init__(self, fold: Fold, path: FittedPath) -> None:
        self.classifier, self.has_failed, self.warnings = (
            fold.classifier,
            path.has_failed,
            path.warnings,
        )
        shape = len(fold.fitted.task.columns), len(path.repeats)
        self.models = [
            PathModels(path, rows, shape, fold.problems.budget) for rows in fold.places[1:]
        ]
        empty = replace(fold.fitted, n_features=2, feature_names=None)
        self.fits = [replace(empty, models=models) for models in self.models]
        self.originals = np.maximum.accumulate(~path.repeats * np.arange(len(path.repeats)))
        self.variant, self.known = 0, Memo()

    def of(self, member: Member, variant: int) -> list[Responses]:
        """For each set of rows to score; none if the member's fit would fail."""
        if self.has_failed[variant]:
            return []
        if self.originals[variant] != self.variant:
            self.variant, self.known = int(self.originals[variant]), Memo()
        return self.known.get(key_of(member.options), partial(self._responses, member))

    def _responses(self, member: Member) -> list[Responses]:
        return [
            Responses(
                changed(self.classifier, **member.options, _fit=fit, n_jobs=1),
                models.questions(self.variant),
            )
            for fit, models in zip(self.fits, self.models, strict=True)
        ]
