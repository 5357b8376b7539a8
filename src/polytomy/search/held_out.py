"""What a scorer gets in place of a fitted candidate."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any

from polytomy.estimators.reduction import Reduction
from polytomy.search.answers import Responses

_RESPONSES = "predict", "decision_function", "predict_proba", "predict_log_proba"


class HeldOutModel:
    """It answers about X from shared work. Asked anything else, it fits the candidate after all."""

    def __init__(self, unfitted: Any, X: Any, responses: Responses, fit: Callable[[], Any]) -> None:
        self._unfitted, self._X, self._responses, self._fit = unfitted, X, responses, fit
        self.classes_ = responses.classifier.classes_

    @cached_property
    def _fitted(self) -> Any:
        return self._fit()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._unfitted)

    def __sklearn_tags__(self) -> Any:
        return self._unfitted.__sklearn_tags__()

    def __getitem__(self, step: Any) -> Any:
        return self._fitted[step]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            return getattr(self._unfitted, name)
        if name not in _RESPONSES:
            return getattr(self._fitted, name)
        getattr(self._responses.classifier, name)  # which raises if there is no such method

        @wraps(getattr(Reduction, name))
        def respond(X: Any, **params: Any) -> Any:
            if X is self._X and not params:
                return self._responses.get(name)
            return getattr(self._fitted, name)(X, **params)

        return respond

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Any:
        if X is self._X and not params:
            return self._responses.classifier.score(self._responses.questions, y, sample_weight)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._fitted.score(X, y, **weights, **params)
