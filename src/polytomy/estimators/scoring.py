"""Asking fitted models for column scores, block by block."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from polytomy import _sklearn
from polytomy._checks import has_finite_sum
from polytomy._rows import as_numbers, count_rows, finite, indexable, take_rows
from polytomy._threads import thread_pool, vector_spans
from polytomy._types import Array
from polytomy.engines import BinaryModels
from polytomy.engines.generic.models import GenericModels
from polytomy.engines.pipeline.models import PipelineModels
from polytomy.estimators.fitted import Fitted

T = TypeVar("T")
# So few rows, or so few values, are not worth starting threads or limiting BLAS for.
_FEW_ROWS, _FEW_VALUES = 8, 2048
_LARGEST_SCORE = 1e30  # stands for an infinite margin, which no sum would survive


def read_X(model: Any, fitted: Fitted, X: Any) -> Any:
    """X as the models take it. Where a learner does the scoring, X is for it to judge."""
    is_stacked = fitted.models is not None and fitted.models.is_stacked
    if fitted.models is not None and not is_stacked and not fitted.is_pairwise:
        return indexable(X)
    _sklearn.check_feature_names(model, X)
    X = as_numbers(X, fitted.learner) if is_stacked else indexable(X)
    n_features = X.shape[1] if is_stacked else _sklearn.describe_features(X)[0]
    if n_features is None and fitted.is_pairwise:
        raise ValueError("Reshape your data: a precomputed kernel is rows x training rows.")
    if n_features != fitted.n_features:
        if is_stacked:
            finite(X, fitted.learner)  # scikit-learn's checks expect that error first
        hint = " A precomputed kernel needs one for each training row." * fitted.is_pairwise
        raise ValueError(
            f"X has {n_features} features, but {type(model).__name__} is expecting "
            f"{fitted.n_features} features as input.{hint}"
        )
    return X


def through_steps(fitted: Fitted, X: Any) -> tuple[Fitted, Any]:
    """Apply a pipeline's shared steps to all of X, so that the rest is scored as if bare."""
    while isinstance(models := fitted.models, PipelineModels):
        fitted, X = fitted.after_steps, models.transform(X)
    return fitted, X


def map_blocks(
    function: Callable[[Any], T], blocks: Sequence[Any], threaded: bool, n_jobs: int | None
) -> list[T]:
    if not threaded:
        return [function(block) for block in blocks]
    with thread_pool(n_jobs) as threads:
        return threads.map(function, blocks)


def map_rows(
    function: Callable[[Any, slice], T], fitted: Fitted, X: Any, n_jobs: int | None
) -> list[T]:
    """`function` of each block of X and the rows that it covers."""
    n_rows, models = count_rows(X), fitted.models
    if models is None or n_rows <= _rows_at_once(models, X):
        return [function(X, slice(0, n_rows))]
    blocks = vector_spans(n_rows, models.block_rows())
    return map_blocks(
        lambda rows: function(take_rows(X, rows), rows), blocks, models.is_stacked, n_jobs
    )


def _rows_at_once(models: BinaryModels, X: Any) -> int:
    if not models.is_stacked:
        return models.block_rows()
    return max(_FEW_ROWS, _FEW_VALUES // max(X.shape[1], models.n_columns))


def stack_rows(
    function: Callable[[Any], Array], fitted: Fitted, X: Any, n_jobs: int | None
) -> Array:
    results = map_rows(lambda block, _: function(block), fitted, X, n_jobs)
    if len(results) == 1:
        return results[0]
    return sparse.vstack(results) if sparse.issparse(results[0]) else np.concatenate(results)


def join_rows(
    function: Callable[[Any], tuple[Any, ...]], fitted: Fitted, X: Any, n_jobs: int | None
) -> list[Array]:
    """`stack_rows` for a function with several results."""
    return joined(map_rows(lambda block, _: function(block), fitted, X, n_jobs))


def joined(blocks: Sequence[tuple[Any, ...]]) -> list[Array]:
    """Each of the blocks' results, over all rows."""
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def fitted_scores(fitted: Fitted, X: Any, log_odds: bool = False) -> Array:
    """Rows x fitted columns."""
    if fitted.models is None:
        return np.zeros((count_rows(X), 0))
    if fitted.models.is_stacked:  # here, where threads share it and the block then stays in cache
        finite(X, fitted.learner)
    scores = fitted.models.log_odds(X) if log_odds else fitted.models.scores(X)
    return checked(scores, fitted.task.column_name)


def learners_sides(fitted: Fitted, X: Any) -> Array:
    """Rows x fitted columns: +1 or -1, as each column's learner predicts."""
    sides, models = np.zeros((count_rows(X), len(fitted.task.columns))), fitted.models
    for column in range(sides.shape[1]):
        assert isinstance(models, GenericModels)
        sides[:, column] = np.where(models.ask(column, "predict", X).ravel() > 0, 1, -1)
    return sides


def all_scores(fitted: Fitted, X: Any) -> Array:
    """Rows x the codebook's columns."""
    scores, task = fitted_scores(fitted, X), fitted.task
    if len(task.columns) == task.codebook.shape[1]:
        return scores
    full = np.tile(task.constant_scores().astype(scores.dtype), (len(scores), 1))
    full[:, task.columns] = scores
    return full


def checked(scores: Array, name: Callable[[int], str]) -> Array:
    if has_finite_sum(scores):
        return scores
    undefined = np.isnan(scores).any(axis=0)
    if undefined.any():
        raise ValueError(f"The binary model {name(int(np.argmax(undefined)))!r} gave a NaN score.")
    return np.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE)
