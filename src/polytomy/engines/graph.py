"""`LinearModels.scores` on tensors. Each engine's `graph.py` gives scores as (columns, rows)."""

from typing import Any

import numpy as np

from polytomy._types import Array
from polytomy.engines.linear_models import LinearModels
from polytomy.tensors.operations import dense, is_worth_dense, product


def linear_block_rows(models: LinearModels) -> int:
    """A sparse product holds a value for each coefficient and row."""
    n_values = models.n_columns if is_worth_dense(models.coef) else models.coef.nnz
    return int(np.clip(2**22 // max(n_values, 1), 1, 256))


def linear_scores(models: LinearModels, X: Any) -> Any:
    return affine(
        X.astype(np.result_type(X.dtype, models.coef.dtype)), models.coef, models.intercept
    )


def affine(X: Any, coef: Any, intercept: Array) -> Any:
    """(columns, rows) from X (rows, features) and `coef` (columns, features), in X's dtype."""
    intercept = intercept.astype(X.dtype)
    if is_worth_dense(coef):  # a runtime packs a constant once only if it is on the right
        return (X @ dense(coef, X.dtype).T + intercept).T
    return product(coef, X.T) + intercept[:, None]
