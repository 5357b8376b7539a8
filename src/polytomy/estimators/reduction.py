"""The public methods and attributes of every reduction."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.exceptions import NotFittedError
from sklearn.svm import SVC
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping

from polytomy._checks import expect
from polytomy._parts import from_plain, to_plain
from polytomy._sklearn import RequestsWeights, check_feature_names, is_pairwise, tags_of
from polytomy._types import Array
from polytomy.codebooks import Codebook, resolve
from polytomy.estimators import fitting, forms, incremental, inspection, updating, wrappers
from polytomy.estimators.availability import only_if
from polytomy.estimators.docstrings import fill_docstring
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.label_prediction import LabelPredictor
from polytomy.estimators.labels import Labels, read_weights
from polytomy.estimators.learner import default_if_none, has_probabilities, route
from polytomy.estimators.multilabel import Multilabel
from polytomy.estimators.options import Options
from polytomy.estimators.prediction import ClassPredictor, make_predictor
from polytomy.estimators.scoring import all_scores, map_rows, read_X, stack_rows, through_steps
from polytomy.estimators.training import Training


class Reduction(RequestsWeights, MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """What all four classifiers do. They differ in where the codebook comes from."""

    # Weights are routed by the learner's request; groups are for our own folds.
    __metadata_request__fit: ClassVar = {"sample_weight": UNUSED, "groups": True}
    __metadata_request__partial_fit: ClassVar = {"sample_weight": UNUSED, "classes": True}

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

    def _keep(self, parameters: dict[str, Any]) -> None:
        """Store a constructor's `locals()` untouched, as scikit-learn asks."""
        for name, value in parameters.items():
            if name != "self":
                setattr(self, name, value)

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
            pairwise=is_pairwise(default_if_none(self.estimator)),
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
        names = Options.__annotations__.keys() - {"name", "normalises"}
        return Options(
            name=type(self).__name__,
            make_codebook=self._make_codebook,
            is_one_vs_rest=self._is_one_vs_rest(),
            normalises=self._normalises(),
            **{name: value for name, value in vars(self).items() if name in names},
        )

    def _read(self, method: str, X: Any, weights: Any, groups: Any, params: Any) -> Training:
        weights, params = route(self, method, weights, groups, params)
        return Training.read(X, weights, groups, params)

    def _gives_probabilities(self) -> None:
        fitted = vars(self).get("_fit")
        calibrated = fitted.is_calibrated if fitted else self.probability
        if not (calibrated or self._normalises(fitted)):
            raise AttributeError("fit it with probability=True, on itself and not on its learner")

    def _learns_in_batches(self) -> None:
        fitted = vars(self).get("_fit")
        if self.probability or (fitted and fitted.is_calibrated):
            raise AttributeError("batches can't be calibrated, so it needs probability=False")
        learner = fitted.learner if fitted else default_if_none(self.estimator)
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

    @fill_docstring
    def predict(self, X: Any) -> Any:
        """The class of highest `decision_function`; for a multilabel model, each row's labels.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels from `classes_`. A multilabel model answers in the form that its y had: an
            indicator matrix, a DataFrame, or a list or set of tags for each row.
        """
        predicted, task = self._predict(X), self._fit.task
        if isinstance(task, Multilabel):
            return forms.write(predicted, self.classes_, task.form, X)
        return predicted

    @fill_docstring
    def predict_top(self, X: Any, k: int) -> tuple[Array, Array]:
        """Each row's k best classes and their scores, best first.

        Rows are scored in blocks, so memory follows rows x k and not rows x classes. With one
        class in each row, the first is what `predict` gives.

        Parameters
        ----------
        $X
        k : int
            From 1 to the number of classes.

        Returns
        -------
        labels : ndarray of shape (n_rows, k)
            From `classes_`.
        scores : ndarray of shape (n_rows, k)
            Probabilities if the model has `predict_proba`, and else as in `decision_function`.
            With `costs` they are negated expected costs. A label that every training row had, or
            none, comes first or last with an infinite margin.

        Raises
        ------
        ValueError
            If k is not a whole number from 1 to the number of classes.
        """
        n_classes = self.n_classes_
        if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= k <= n_classes:
            raise ValueError(f"k must be from 1 to the number of classes, {n_classes}; got {k!r}.")
        predictor, X = self._predictor_for(X)
        blocks = map_rows(
            lambda block, _: predictor.top(block, k), predictor.fitted, X, self.n_jobs
        )
        numbers, scores = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
        return self.classes_[numbers], scores

    @fill_docstring
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. For a multilabel model, a row is right only if all its labels are.

        Parameters
        ----------
        $X
        $y
        $sample_weight

        Returns
        -------
        float
            The share of the rows, by weight, that are predicted rightly.
        """
        if not isinstance(task := self._fitted.task, Multilabel):
            return super().score(X, y, sample_weight)
        is_right = task.exact_matches(y, self._predict(X))
        return float(np.average(is_right, weights=read_weights(sample_weight, len(is_right))))

    @fill_docstring
    def decision_function(self, X: Any) -> Array:
        """A score for each class, where higher wins; with two classes, one signed score.

        They are the decoder's scores, or log-probabilities with `probability=True`, or negated
        expected costs with `costs`. A multilabel model gives each label's log-odds if it has
        probabilities and else its margin, whatever `threshold` is.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`. With two classes the shape is (n_rows,), and a positive
            score favours the second.
        """
        return self._stack(lambda predictor, block: predictor.decision_function(block), X)

    @only_if(_gives_probabilities)
    @fill_docstring
    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, in the order of `classes_`.

        It exists with `probability=True`, and for one-vs-rest over a learner that has it.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Each row sums to 1, unless the model is multilabel.
        """
        return self._stack(lambda predictor, block: predictor.predict_proba(block, log=False), X)

    @only_if(_gives_probabilities)
    @fill_docstring
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, accurate where that would round to 0.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Natural logarithms, in the order of `classes_`.
        """
        return self._stack(lambda predictor, block: predictor.predict_proba(block, log=True), X)

    @fill_docstring
    def column_scores(self, X: Any) -> Array:
        """Each binary model's score, rows x columns. Positive favours the column's +1 side.

        A score is the learner's margin, or else 2p - 1 for its probability p, or else -1 or +1.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_rows, n_columns)
            In the order of the columns of `codebook_`.
        """
        fitted, X = self._fit_for(X)
        return stack_rows(partial(all_scores, fitted), fitted, X, self.n_jobs)

    @fill_docstring
    def explain(self, X: Any) -> Any:
        """A DataFrame with each row's `winner`, `runner_up`, the winner's `lead`, and `deciders`.

        The deciders are the binary models that have those two classes on opposite sides, as a
        dict from column name to column score. A positive score favours the side named first.

        For a multilabel model it has `labels`, a dict of the predicted labels' scores with the best
        first, and the best label left out: `runner_up`, `runner_up_score`, `runner_up_threshold`.

        Parameters
        ----------
        $X

        Returns
        -------
        DataFrame
            One row for each row of X, with X's index if it has one.

        Raises
        ------
        ValueError
            If the model knows only one class.
        """
        table = inspection.explain(*self._predictor_for(X))
        return table.set_axis(X.index) if hasattr(X, "iloc") else table

    @fill_docstring
    def column_report(self, X: Any, y: Any) -> Any:
        """A DataFrame of each binary problem's classes, rows and error on (X, y), hardest first.

        Parameters
        ----------
        $X
        $y

        Returns
        -------
        DataFrame
            Indexed by column number, with `name`, the `positive` and `negative` classes, `rows`,
            `errors` and the `error` rate. A score of 0 is half an error.
        """
        return inspection.column_report(*self._fit_for(X), y, self.n_jobs)

    def to_sklearn(self) -> Any:
        """The equivalent fitted wrapper from `sklearn.multiclass`, for tools that know only those.

        It holds copies of the binary models and nothing of this library. It breaks ties in its own
        way, and predicts an indicator matrix for any multilabel y.

        Returns
        -------
        OneVsRestClassifier, OneVsOneClassifier or OutputCodeClassifier
            scikit-learn's, whichever has this model's codebook and decoder.

        Raises
        ------
        ValueError
            If there is none, as with `probability=True` or `costs`.
        """
        return wrappers.to_sklearn(self._predictor(self._fitted), type(self).__name__)

    # skl2onnx asks for these three, so that it needn't have been told of us beforehand.

    def onnx_parser(self) -> None:
        """For skl2onnx: register the options of the converters."""
        resolve_name("polytomy.export.converters")

    def onnx_shape_calculator(self) -> Any:
        """For skl2onnx: the function that sets the types of the outputs."""
        return resolve_name("polytomy.export.converters:set_shapes")

    def onnx_converter(self) -> Any:
        """For skl2onnx: the function that writes the nodes."""
        return resolve_name("polytomy.export.converters:convert")

    def _fit_for(self, X: Any) -> tuple[Fitted, Any]:
        """The fit that scores X, and X as it takes it. The two must be used together."""
        return through_steps(self._fitted, read_X(self, self._fitted, X))

    def _predictor_for(self, X: Any) -> tuple[ClassPredictor | LabelPredictor, Any]:
        fitted, X = self._fit_for(X)
        return self._predictor(fitted), X

    def _predictor(self, fitted: Fitted) -> ClassPredictor | LabelPredictor:
        options = self.decoding, self.loss, self._normalises(fitted), self.costs, self.n_jobs
        return make_predictor(fitted, *options, self.threshold, self.min_labels)

    def _predict(self, X: Any) -> Any:
        predictor, X = self._predictor_for(X)
        return predictor.predict(X)

    def _stack(self, function: Callable[[Any, Any], Any], X: Any) -> Any:
        """`function` of the predictor and each block of X."""
        predictor, X = self._predictor_for(X)
        return stack_rows(partial(function, predictor), predictor.fitted, X, self.n_jobs)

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

    @property
    def classes_(self) -> Array:
        """The labels, sorted; or the names of a multilabel DataFrame's columns."""
        return self._fitted.task.codebook.classes

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self.classes_)

    @property
    def codebook_(self) -> Codebook:
        """The codebook that was fitted, with its rows in the order of `classes_`."""
        return self._fitted.task.codebook

    @property
    def engine_(self) -> str:
        """`"generic"`, `"kernel_svm"` or `"linear"`."""
        return self._fitted.engine

    @property
    def engine_reason_(self) -> str | None:
        """Why the generic engine ran, and what would avoid it; None if a shared one did."""
        return self._fitted.engine_reason

    @property
    def estimators_(self) -> Sequence[Any]:
        """Each column's fitted learner, for which 1 is the +1 side."""
        return inspection.Estimators(self._fitted)

    @property
    def n_features_in_(self) -> int:
        """The number of features in `fit`, where X had such a number."""
        return _if_known(self._fitted.n_features, "n_features_in_")

    @property
    def feature_names_in_(self) -> Array:
        """The names of the features in `fit`, where X had names."""
        return _if_known(self._fitted.feature_names, "feature_names_in_")

    @feature_names_in_.setter
    def feature_names_in_(self, names: Any) -> None:
        """SHAP sets None on a copy, so that it takes arrays without a warning."""
        names = None if names is None else np.asarray(names, dtype=object)
        if names is not None and names.shape != (self.n_features_in_,):
            raise ValueError(f"feature_names_in_ needs {self.n_features_in_} names, or None.")
        self._fit = replace(self._fitted, feature_names=names)

    @property
    def thresholds_(self) -> Array:
        """For a multilabel model, the probability or the margin that each label must exceed."""
        if not isinstance(predictor := self._predictor(self._fitted), LabelPredictor):
            raise AttributeError("thresholds_ exists only for a multilabel model.")
        if predictor.asks_learner:
            raise AttributeError("This model's thresholds are its learners': see estimators_.")
        return predictor.as_scores(predictor.cutoffs)

    @property
    def coef_(self) -> Any:
        """For a linear learner, columns x features; sparse where most of it is 0."""
        return inspection.linear_terms(self._fitted)[0]

    @property
    def intercept_(self) -> Array:
        """For a linear learner, one for each column."""
        return inspection.linear_terms(self._fitted)[1]

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), tags_of(default_if_none(self.estimator))
        tags.input_tags = copy(inner.input_tags)
        tags.non_deterministic = inner.non_deterministic
        tags.classifier_tags.poor_score = getattr(inner.classifier_tags, "poor_score", False)
        tags.classifier_tags.multi_label = self._is_one_vs_rest()
        return tags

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
        return router.add(estimator=default_if_none(self.estimator), method_mapping=mapping)


def _if_known(value: Any, name: str) -> Any:
    if value is None:
        raise AttributeError(f"This model has no {name}: its X had none.")
    return value
