"""The classifiers' methods that learn."""

from typing import Any, ClassVar, Self

from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping

from polytomy._sklearn import check_feature_names
from polytomy.estimators import fitting, incremental, updating
from polytomy.estimators.availability import only_if
from polytomy.estimators.base import BaseReduction
from polytomy.estimators.docstrings import fill_docstring
from polytomy.estimators.learner import route
from polytomy.estimators.training import Training


class FitMethods(BaseReduction):
    # Weights are routed by the learner's request; groups are for our own folds.
    __metadata_request__fit: ClassVar = {"sample_weight": UNUSED, "groups": True}
    __metadata_request__partial_fit: ClassVar = {"sample_weight": UNUSED, "classes": True}

    def _read(self, method: str, X: Any, weights: Any, groups: Any, params: Any) -> Training:
        weights, params = route(self, method, weights, groups, params)
        return Training.read(X, weights, groups, params)

    def _learns_in_batches(self) -> None:
        fitted = vars(self).get("_fit")
        if self.probability or (fitted and fitted.is_calibrated):
            raise AttributeError("batches can't be calibrated, so it needs probability=False")
        learner = fitted.learner if fitted else self._learner
        if not hasattr(learner, "partial_fit"):
            name = type(learner).__name__
            raise AttributeError(f"{name!r} object has no attribute 'partial_fit'")

    @fill_docstring
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **fit_params: Any
    ) -> Self:
        """Fit one binary model for each column of the codebook.

        Parameters
        ----------
        $X
        $y
        $sample_weight
        $groups
        $fit_params

        $returns_self

        Raises
        ------
        ValueError
            If a parameter or the data is invalid, the codebook does not match the classes, or
            `engine="shared"` has no engine for the learner.
        """
        data = self._read("fit", X, sample_weight, groups, fit_params)
        self._fit = fitting.fit(self._options(), data, y)
        return self

    @only_if(_learns_in_batches)
    @fill_docstring
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, **fit_params: Any
    ) -> Self:
        """Learn from one more batch. The first call needs `classes`, the list of all labels.

        A batch may lack classes. A column abstains until it has seen both of its sides, and a
        class is not predicted until it has been seen. A multilabel y needs `classes` only if it
        is tags.

        Parameters
        ----------
        $X
        $y
        classes : array-like of shape (n_classes,), optional
            All the labels that any batch will have.
        $sample_weight
        $fit_params

        Returns
        -------
        self : object
            This classifier.

        Raises
        ------
        ValueError
            If the first call lacks `classes`, or y has a label that is not among them.
        """
        data = self._read("partial_fit", X, sample_weight, None, fit_params)
        if earlier := vars(self).get("_fit"):  # the batch may reach only learners that can't tell
            check_feature_names(self, data.X)
        self._fit = incremental.partial_fit(self._options(), earlier, data, y, classes)
        return self

    @fill_docstring
    def add_classes(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **fit_params: Any
    ) -> Self:
        """Fit on the whole training set, new classes included, keeping the unchanged columns.

        The result equals `fit(X, y)`. In one-vs-one only the new pairs are fitted, and the pairs
        of any class whose rows have changed. With a multilabel y on the same X, only the labels
        that are new or have changed are fitted. With `probability=True` the folds are all refitted.

        Parameters
        ----------
        $X
        $y
        $sample_weight
        $groups
        $fit_params

        $returns_self

        Raises
        ------
        NotFittedError
            If the classifier has not been fitted.
        """
        data = self._read("fit", X, sample_weight, groups, fit_params)
        self._fit = updating.add_classes(self._options(), self._fitted, data, y)
        return self

    @fill_docstring
    def remove_classes(
        self,
        labels: Any,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Forget some classes.

        One-vs-one just drops their pairs. Other designs, and models with `probability=True`, need
        everything that was passed to `fit`, weights included, and refit on the other classes. A
        multilabel one-vs-rest model just drops the labels, with or without probabilities.

        Parameters
        ----------
        labels : label or list of labels
            The classes to forget.
        X, y : array-like, optional
            The training set, as `fit` took it.
        $sample_weight
        $groups
        $fit_params

        $returns_self

        Raises
        ------
        ValueError
            If a label is not in `classes_`, or the training set is needed and was not given.
        """
        data = None
        if X is not None:
            data = self._read("fit", X, sample_weight, groups, fit_params)
        self._fit = updating.remove_classes(self._options(), self._fitted, labels, data, y)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """How `fit` and `partial_fit` pass metadata on to the learner.

        Returns
        -------
        MetadataRouter
            The routes, for scikit-learn's meta-estimators.
        """
        mapping = MethodMapping().add(caller="fit", callee="fit")
        mapping.add(caller="partial_fit", callee="partial_fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self._learner, method_mapping=mapping)
