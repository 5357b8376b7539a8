"""`GenericModels.scores` and `log_odds` on tensors. skl2onnx converts each learner."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from polytomy import _sklearn
from polytomy.engines.generic import trees
from polytomy.engines.generic.models import _CERTAIN, _TINY, GenericModels
from polytomy.tensors import ExportError
from polytomy.tensors.operations import finite
from polytomy.tensors.steps import as_matrix, call, is_trees, transformed, unwrapped

_WEIGHTS = "theta_", "feature_log_prob_", "coefs_"  # of naive Bayes and of neural networks
_SINGLE = 1e-5  # the relative error in what skl2onnx's operators give, most of which use float32


def scores(models: GenericModels, X: Sequence[Any], log_odds: bool) -> Any:
    """X has one tensor for each of the graph's inputs."""
    score = _log_odds if log_odds and not models.logistic else _scores
    columns = [score(models, column, X) for column in range(models.n_columns)]
    return np.concatenate([column.reshape(1, -1) for column in columns])


def _ask(models: GenericModels, column: int, method: str, X: Sequence[Any]) -> Any:
    model = models.learners[column]
    if model is None:
        raise ExportError("partial_fit has had no rows yet for one of its binary models")
    if models.rows is not None:
        X = [X[0][:, models.rows[column]]]
    steps, model = unwrapped(model)
    answer = call(model, method, _as_read_by(model, transformed(steps, X)))
    return answer[:, -1] if method == "decision_function" else answer  # it has one for each side


def _as_read_by(model: Any, X: Sequence[Any]) -> Sequence[Any]:
    """In the precision that it computes in, which decides where its probabilities underflow."""
    if is_trees(model) or type(model).__module__ == "sklearn.ensemble._gb":
        X = [as_matrix(X).astype(np.float32)]
    elif weights := [getattr(model, name)[0] for name in _WEIGHTS if hasattr(model, name)]:
        X = [as_matrix(X).astype(np.result_type(as_matrix(X).dtype, *weights))]
    is_matrix = len(X) == 1 and X[0].dtype.kind == "f"
    return [finite(X[0])] if is_matrix and not _takes_nan(model) else X


def _takes_nan(model: Any) -> bool:
    """In its graph. The trees inside other ensembles than forests would send it the wrong way."""
    is_ensemble = hasattr(model, "estimators_") and not is_trees(model)
    return _sklearn.tags_of(model).input_tags.allow_nan and not is_ensemble


def _scores(models: GenericModels, column: int, X: Sequence[Any]) -> Any:
    if models.regresses:
        return _ask(models, column, "predict", X)
    if models.kind == "margin":
        return _ask(models, column, "decision_function", X)
    if models.kind == "probability":
        against, favour = _probabilities(models, column, X)
        return favour - against
    return 2 * _ask(models, column, "predict", X) - 1


def _probabilities(models: GenericModels, column: int, X: Sequence[Any]) -> tuple[Any, Any]:
    model = models.learners[column]
    if not trees.is_plain(model):
        both = _ask(models, column, "predict_proba", X)
        return both[:, 0], both[:, 1]
    # Whole votes are made whole again, or float32 would turn a draw into a win and 1 into less.
    n_trees = len(trees.trees_of(model))
    votes = n_trees * _ask(models, column, "predict_proba", X)
    votes = np.where(abs(votes - np.rint(votes)) < _SINGLE * n_trees, np.rint(votes), votes)
    return votes[:, 0] / n_trees, votes[:, 1] / n_trees


def _log_odds(models: GenericModels, column: int, X: Sequence[Any]) -> Any:
    against, favour = (np.maximum(p, _TINY) for p in _probabilities(models, column, X))
    log_odds = np.log(favour / against)
    if models.kind != "margin":
        return log_odds
    margins, sides = _scores(models, column, X), np.sign(log_odds)
    is_certain = np.minimum(against, favour) <= _TINY
    log_odds = np.where(is_certain, sides * np.maximum(sides * margins, _CERTAIN), log_odds)
    is_link = (abs(expit(margins) - favour) <= _SINGLE) & ~is_certain
    arcsinh = np.sign(margins) * np.log(abs(margins) + np.sqrt(np.square(margins) + 1))
    return np.where(is_link, margins, log_odds + 1e-10 * arcsinh)
