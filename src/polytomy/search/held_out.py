"""What a scorer gets in place of a fitted candidate."""

import operator
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from scipy import sparse

from polytomy.estimators.reduction import Reduction
from polytomy.search.answers import Responses

_RESPONSES = "predict", "decision_function", "predict_proba", "predict_log_proba"


class _Candidate:
    """It answers about X from shared work until it is fitted, since a scorer may then change it."""

    def __init__(self, unfitted: Any, X: Any, responses: Responses, fit: Callable[[], Any]) -> None:
        self.unfitted, self.X, self.responses, self.fit = unfitted, X, responses, fit
        self.model: Any = None

    def fitted(self) -> Any:
        if self.model is None:
            self.model = self.fit()
        return self.model

    def knows(self, X: Any) -> bool:
        return self.model is None and (X is self.X or _is_copy(X, self.X))


class HeldOutModel:
    """It answers about X from shared work. Asked anything else, it fits the candidate after all."""

    __slots__ = ("_candidate",)  # so that `vars` is the candidate's
    _candidate: _Candidate

    def __init__(self, unfitted: Any, X: Any, responses: Responses, fit: Callable[[], Any]) -> None:
        object.__setattr__(self, "_candidate", _Candidate(unfitted, X, responses, fit))

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._candidate.unfitted)

    def __sklearn_tags__(self) -> Any:
        return self._candidate.unfitted.__sklearn_tags__()

    def __getattr__(self, name: str) -> Any:
        candidate = self._candidate
        if name == "_estimator_type":
            return getattr(candidate.unfitted, name)
        if candidate.model is not None or name not in (*_RESPONSES, "classes_"):
            return getattr(candidate.fitted(), name)
        own = getattr(candidate.responses.classifier, name)  # which raises if there is none
        if name == "classes_":
            return own

        @wraps(getattr(Reduction, name))
        def respond(X: Any, **params: Any) -> Any:
            if candidate.knows(X) and not params:
                return candidate.responses.get(name)
            return getattr(candidate.fitted(), name)(X, **params)

        return respond

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Any:
        if self._candidate.knows(X) and not params:
            responses = self._candidate.responses
            return responses.classifier.score(responses.questions, y, sample_weight)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._candidate.fitted().score(X, y, **weights, **params)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._candidate.fitted(), name, value)

    def __getitem__(self, step: Any) -> Any:
        return self._candidate.fitted()[step]

    def __len__(self) -> int:
        return len(self._candidate.fitted())

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return repr(self._candidate.fitted())

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._candidate.fitted().__reduce_ex__(protocol)


def _is_copy(X: Any, original: Any) -> bool:
    if type(X) is not type(original) or getattr(X, "shape", 0) != getattr(original, "shape", 0):
        return False
    if isinstance(X, np.ndarray):
        return X.dtype == original.dtype and X.tobytes() == original.tobytes()
    if sparse.issparse(X):
        return not (original != X).nnz
    if hasattr(X, "equals"):
        return bool(X.equals(original))
    return len(X) == len(original) and all(map(operator.is_, X, original))
