"""What a classifier holds: its parameters, as the steps of a fit take them, and its fit."""

from copy import copy
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.exceptions import NotFittedError
from sklearn.svm import SVC
from sklearn.utils import Tags

from polytomy._checks import expect
from polytomy._parts import from_plain, to_plain
from polytomy._sklearn import RequestsWeights, is_pairwise, tags_of
from polytomy.codebooks import Codebook, resolve
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.labels import Labels
from polytomy.estimators.learner import has_probabilities
from polytomy.estimators.options import Options


def keep(estimator: Any, attributes: dict[str, Any]) -> None:
    """Store a constructor's `locals()`, or any other values, untouched, as scikit-learn asks."""
    for name, value in attributes.items():
        if name != "self":
            setattr(estimator, name, value)


class BaseReduction(RequestsWeights, MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    _default_learner: ClassVar[type] = SVC
    estimator: Any
    decoding: str
    loss: Any
    probability: bool
    costs: Any
    threshold: Any = None  # these two are parameters of the classifiers that can be multilabel
    min_labels: Any = 0
    n_jobs: int | None
    random_state: Any

    def set_params(self, **params: Any) -> Self:
        """Set parameters, including the learner's as `estimator__C`.

        Parameters
        ----------
        **params : dict
            Values by name.

        Returns
        -------
        self : object
            This classifier.
        """
        if self.estimator is None and any(name.startswith("estimator__") for name in params):
            params = {"estimator": self._default_learner()} | params
        return super().set_params(**params)

    @property
    def _learner(self) -> Any:
        return self._default_learner() if self.estimator is None else self.estimator

    def _design(self, n_classes: int) -> Any:
        """A value that `codebook=` would take."""
        raise NotImplementedError

    def _is_one_vs_rest(self) -> bool:
        return False

    def _make_codebook(self, labels: Labels, X: Any) -> Codebook:
        return resolve(
            self._design(len(labels.classes)),
            labels.classes,
            X=X,
            labels=labels.numbers,
            order=labels.order,
            pairwise=is_pairwise(self._learner),
            random_state=self.random_state,
        )

    def _normalises(self, fitted: Fitted | None = None) -> bool:
        """Whether classes are ranked by the learner's own one-vs-rest probabilities."""
        if self.decoding not in ("auto", "argmax") or not self._is_one_vs_rest():
            return False
        if fitted is None:
            return has_probabilities(self.estimator)
        code = fitted.task.codebook.splits
        return fitted.has_probabilities and (code.n_classes == 2 or code.is_one_vs_rest)

    def _options(self) -> Options:
        names = Options.__annotations__.keys() - {"name", "normalises", "estimator"}
        return Options(
            name=type(self).__name__,
            make_codebook=self._make_codebook,
            is_one_vs_rest=self._is_one_vs_rest(),
            normalises=self._normalises(),
            estimator=self._learner,
            **{name: value for name, value in vars(self).items() if name in names},
        )

    @property
    def _fitted(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' first.")
        return self._fit

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_fit": to_plain(self._fit)} if "_fit" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        fit = {"_fit": from_plain(state["_fit"])} if "_fit" in state else {}
        expect(all(isinstance(value, Fitted) for value in fit.values()), "fitted state")
        super().__setstate__(state | fit)

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), tags_of(self._learner)
        tags.input_tags = copy(inner.input_tags)
        tags.non_deterministic = inner.non_deterministic
        tags.classifier_tags.poor_score = getattr(inner.classifier_tags, "poor_score", False)
        tags.classifier_tags.multi_label = self._is_one_vs_rest()
        return tags
