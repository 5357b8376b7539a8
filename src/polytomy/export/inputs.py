"""A graph's inputs, and a sample as a runtime takes it."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer

from polytomy._types import Array
from polytomy.tensors import ExportError

Feed = dict[str, Array]


def has_named_inputs(model: Any, X: Any) -> bool:
    """Whether each column of a DataFrame needs an input of its own."""
    if not hasattr(X, "columns"):
        return False
    by_name = any(isinstance(part, ColumnTransformer) for part in model.get_params().values())
    return by_name or any(_as_input(X[name]).dtype == object for name in X.columns)


def feed_of(X: Any, by_name: bool) -> Feed:
    if by_name:
        return {str(name): _as_input(X[name])[:, None] for name in X.columns}
    values = _as_input(X.toarray() if sparse.issparse(X) else X)
    if values.ndim != 2 and not (values.ndim == 1 and values.dtype == object):
        raise ExportError(f"a graph takes a table or texts, and X has shape {values.shape}")
    return {"X": values.astype(np.float64) if values.dtype.kind in "bi" else values}


def _as_input(X: Any) -> Array:
    """Text as objects, and numbers in float32, float64 or int64."""
    values = np.asarray(X)
    if values.dtype.kind in "OUT" and any(isinstance(item, str) for item in values.flat):
        if not all(isinstance(item, str) for item in values.flat):
            name = f"the column {X.name!r}" if hasattr(X, "name") else "the sample"
            raise ExportError(
                f"{name} has text mixed with numbers or with missing values, which ONNX's text "
                "can't hold. Write missing text as '' before fitting, and when serving"
            )
        return values.astype(object)
    if values.dtype.kind in "biu":
        return values.astype(np.int64)
    if values.dtype.kind not in "fO":
        raise ExportError(f"ONNX has no type for the sample's {values.dtype} values")
    return values if values.dtype == np.float32 else values.astype(np.float64)
