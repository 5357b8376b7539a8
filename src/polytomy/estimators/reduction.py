"""The classifiers' common class, with the attributes and methods that show a fitted model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np
from sklearn.preprocessing import LabelBinarizer, MultiLabelBinarizer

from polytomy._types import Array
from polytomy.codebooks import Codebook
from polytomy.estimators import inspection, wrappers
from polytomy.estimators.docstrings import fill_docstring
from polytomy.estimators.fit_methods import FitMethods
from polytomy.estimators.label_prediction import LabelPredictor
from polytomy.estimators.multilabel import Multilabel, binarizer
from polytomy.estimators.predict_methods import PredictMethods
from polytomy.estimators.scoring import all_scores, stack_rows


class Reduction(FitMethods, PredictMethods):
    """What all the classifiers do. They differ in where the codebook comes from."""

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


class AgainstRest(Reduction):
    """A reduction with a problem for each label, so that y may have several in a row."""

    def _design(self, n_classes: int) -> str:
        return "ovr"

    def _is_one_vs_rest(self) -> bool:
        return True

    @property
    def multilabel_(self) -> bool:
        """Whether y was multilabel."""
        return isinstance(self._fitted.task, Multilabel)

    @property
    def label_binarizer_(self) -> LabelBinarizer | MultiLabelBinarizer:
        """Turns labels into the columns' targets and back."""
        return binarizer(self._fitted.task)


def _if_known(value: Any, name: str) -> Any:
    if value is None:
        raise AttributeError(f"This model has no {name}: its X had none.")
    return value
