"""A fitted model as the equivalent wrapper from `sklearn.multiclass`."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import multiclass
from sklearn.base import clone
from sklearn.preprocessing import LabelBinarizer

from polytomy import _sklearn
from polytomy._types import Array
from polytomy.codebooks import Codebook
from polytomy.engines import Targets
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.inspection import Estimators
from polytomy.estimators.label_prediction import LabelPredictor
from polytomy.estimators.prediction import ClassPredictor
from polytomy.estimators.trees.models import TreeModels

_USUAL = {"OneVsOneClassifier": "vote", "OutputCodeClassifier": "euclidean"}


def to_sklearn(predictor: ClassPredictor | LabelPredictor, name: str) -> Any:
    """`name` is the classifier's, which chooses among the wrappers where all would do."""
    fitted = predictor.fitted
    if obstacle := _obstacle(predictor):
        raise ValueError(f"sklearn.multiclass has no equivalent of this model: {obstacle}.")
    is_multilabel = isinstance(predictor, LabelPredictor)
    wrapper = _for_labels(predictor) if is_multilabel else _for_classes(predictor, name)
    if fitted.n_features is not None:
        wrapper.n_features_in_ = fitted.n_features
    if fitted.feature_names is not None:
        wrapper.feature_names_in_ = fitted.feature_names
    return wrapper


def _obstacle(predictor: ClassPredictor | LabelPredictor) -> str | None:
    fitted = predictor.fitted
    if isinstance(fitted.models, TreeModels):
        return "it has no label trees"
    if fitted.is_calibrated:
        return "its wrappers can't calibrate, so fit with probability=False"
    if fitted.models is not None and fitted.models.kind == "label":
        return "its wrappers need a learner with decision_function or predict_proba"
    if _sklearn.tags_of(fitted.learner).estimator_type == "regressor":
        return "its wrappers read a regressor's output on another scale"
    if isinstance(predictor, LabelPredictor):
        is_plain = not (predictor.asks_learner or predictor.fewest or predictor.cutoffs.any())
        return None if is_plain else "its wrappers have no threshold or min_labels"
    if predictor.costs is not None:
        return "its wrappers have no costs"
    if predictor.asks_learner and not predictor.decodes:
        return "with two classes, its wrappers may ignore the learner's own threshold"
    if len(predictor.task.present) < predictor.n_classes or fitted.pending:
        return "some of its classes have had no training rows of any weight"
    return None


def _for_labels(predictor: Any) -> Any:
    fitted, constants = predictor.fitted, predictor.task.constants
    models = [
        _sklearn.constant_predictor(int(constant > 0), fitted.n_features) if constant else model
        for model, constant in zip(_models(fitted), constants, strict=True)
    ]
    return _one_vs_rest(fitted, models, np.zeros((1, len(models)), dtype=int))


def _for_classes(predictor: Any, name: str) -> Any:
    fitted, code, g = predictor.fitted, predictor.task.code, predictor.n_classes
    method = predictor.decoder.method if predictor.decodes else _USUAL.get(name, "argmax")
    if method == "argmax" and code.same_as(Codebook.one_vs_rest(g).splits):
        return _one_vs_rest(fitted, _models(fitted), fitted.task.codebook.classes.repeat(3))
    if method == "vote" and (g == 2 or code.same_as(-Codebook.one_vs_one(g).splits)):
        return _one_vs_one(fitted)
    if method == "euclidean" and np.all(code.row_sizes == code.n_columns):
        return _output_code(fitted)
    raise ValueError(
        f"sklearn.multiclass has no equivalent of this model: it decodes its codebook by {method!r}"
        ". Its wrappers have 'argmax' on OneVsRestClassifier's codebook, 'vote' on "
        "OneVsOneClassifier's, and 'euclidean' on one without zeros."
    )


def _models(fitted: Fitted) -> list[Any]:
    """Copies, so that a later `partial_fit` of one model leaves the other alone."""
    return deepcopy(list(Estimators(fitted)))


def _one_vs_rest(fitted: Fitted, models: list[Any], y: Any) -> Any:
    wrapper = multiclass.OneVsRestClassifier(clone(fitted.learner))
    wrapper.estimators_, wrapper.classes_ = models, fitted.task.codebook.classes
    wrapper.label_binarizer_ = LabelBinarizer(sparse_output=True).fit(y)
    return wrapper


def _one_vs_one(fitted: Fitted) -> Any:
    wrapper, codebook = multiclass.OneVsOneClassifier(clone(fitted.learner)), fitted.task.codebook
    wrapper.estimators_, wrapper.classes_ = _models(fitted), codebook.classes
    wrapper.pairwise_indices_ = pairwise_indices(fitted)
    for model in wrapper.estimators_:  # this wrapper checks the names itself, and passes on arrays
        for part in (model, *model.get_params().values()):
            getattr(part, "__dict__", {}).pop("feature_names_in_", None)
    return wrapper


def _output_code(fitted: Fitted) -> Any:
    n_classes, n_columns = fitted.task.codebook.shape
    wrapper = multiclass.OutputCodeClassifier(
        clone(fitted.learner), code_size=n_columns / n_classes
    )
    wrapper.estimators_, wrapper.classes_ = _models(fitted), fitted.task.codebook.classes
    wrapper.code_book_ = code_book(fitted)
    return wrapper


def pairwise_indices(fitted: Fitted) -> list[Array] | None:
    if not fitted.is_pairwise:
        return None
    targets = Targets(fitted.row_classes, fitted.task.codebook.splits)
    return [targets.rows(column)[0] for column in range(targets.code.n_columns)]


def code_book(fitted: Fitted) -> Array:
    matrix = fitted.task.codebook.matrix.astype(np.float64)
    return matrix if hasattr(fitted.learner, "decision_function") else np.maximum(matrix, 0)
