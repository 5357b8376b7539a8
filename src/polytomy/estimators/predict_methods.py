"""The classifiers' methods that answer about rows."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from polytomy._types import Array
from polytomy.estimators import forms
from polytomy.estimators.availability import only_if
from polytomy.estimators.base import BaseReduction
from polytomy.estimators.docstrings import fill_docstring
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.label_prediction import LabelPredictor
from polytomy.estimators.labels import read_weights
from polytomy.estimators.multilabel import Multilabel, check_no_costs
from polytomy.estimators.prediction import ClassPredictor
from polytomy.estimators.scoring import join_rows, read_X, stack_rows, through_steps
from polytomy.estimators.thresholds import check_unused
from polytomy.probability import cost_matrix


class PredictMethods(BaseReduction):
    def _gives_probabilities(self) -> None:
        fitted = vars(self).get("_fit")
        calibrated = fitted.is_calibrated if fitted else self.probability
        if not (calibrated or self._normalises(fitted)):
            raise AttributeError("fit it with probability=True, on itself and not on its learner")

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
            return forms.write(predicted, task.codebook.classes, task.form, X)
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
        n_classes = len(classes := self._fitted.task.codebook.classes)
        if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= k <= n_classes:
            raise ValueError(f"k must be from 1 to the number of classes, {n_classes}; got {k!r}.")
        predictor, X = self._predictor_for(X)
        top = partial(predictor.top, k=k)
        numbers, scores = join_rows(top, predictor.fitted, X, self.n_jobs)
        return classes[numbers], scores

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

    def _fit_for(self, X: Any) -> tuple[Fitted, Any]:
        """The fit that scores X, and X as it takes it. The two must be used together."""
        return through_steps(self._fitted, read_X(self, self._fitted, X))

    def _predictor_for(self, X: Any) -> tuple[ClassPredictor | LabelPredictor, Any]:
        fitted, X = self._fit_for(X)
        return self._predictor(fitted), X

    def _predictor(self, fitted: Fitted) -> ClassPredictor | LabelPredictor:
        task, costs = fitted.task, self.costs
        if isinstance(task, Multilabel):
            check_no_costs(costs)
            return LabelPredictor(fitted, task, self.n_jobs, self.threshold, self.min_labels)
        check_unused(self.threshold, self.min_labels)
        normalises = self._normalises(fitted)
        if costs is not None:
            if not (fitted.calibrator or normalises):
                raise ValueError("costs needs probabilities: fit with probability=True.")
            costs = cost_matrix(costs, task.codebook.classes)
        return ClassPredictor(
            fitted, fitted.multiclass(), self.decoding, self.loss, normalises, costs, self.n_jobs
        )

    def _predict(self, X: Any) -> Any:
        predictor, X = self._predictor_for(X)
        return predictor.predict(X)

    def _stack(self, function: Callable[[Any, Any], Any], X: Any) -> Any:
        """`function` of the predictor and each block of X."""
        predictor, X = self._predictor_for(X)
        return stack_rows(partial(function, predictor), predictor.fitted, X, self.n_jobs)
