"""What ONNX has no operator for: sparse products, blocks of rows, and refusing bad input."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._types import Array
from polytomy.tensors.tensor import Body, ExportError, Tensor, constant

MOST_BYTES = 2**31 - 1  # in an ONNX file
_GATHERING = 32  # multiplications of a dense product that cost as much as one term of a sparse one
_ALWAYS_DENSE = 2**14  # cells


def dense(matrix: Any, dtype: Any) -> Array:
    """A constant for the graph, refused before it is built if no file could hold it."""
    n_rows, n_columns = matrix.shape
    if n_rows * n_columns * np.dtype(dtype).itemsize > MOST_BYTES:
        raise ExportError(
            f"it needs a {n_rows:,} x {n_columns:,} matrix, and an ONNX file holds only 2 GB"
        )
    matrix = matrix.astype(dtype, copy=False)
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def is_worth_dense(matrix: Any) -> bool:
    if not sparse.issparse(matrix):
        return True
    return matrix.shape[0] * matrix.shape[1] <= max(_ALWAYS_DENSE, _GATHERING * matrix.nnz)


def product(matrix: Any, x: Any) -> Any:
    """`matrix @ x` in the dtype of x, at a cost that follows a sparse matrix's non-zeros."""
    if is_worth_dense(matrix):
        return dense(matrix, x.dtype) @ x
    return sparse_product(sparse.csr_array(matrix), x)


def sparse_product(
    matrix: sparse.csr_array, x: Any, term: Callable[[Any, Array], Any] | None = None
) -> Any:
    """`matrix @ x`, by gathering. `term(values, rows)` changes what those rows of it multiply."""
    counts = np.diff(matrix.indptr)
    longest = max(counts.max(), 1)
    is_even = longest * len(counts) <= 1.5 * matrix.nnz or longest <= 4
    size = longest if is_even else max(2, matrix.nnz // (3 * len(counts)))
    entries, rows = runs(counts, size)
    values = x[np.append(matrix.indices, 0)[entries]]
    weights = np.append(matrix.data, 0).astype(x.dtype)[entries, None]
    sums = ((term(values, rows) if term else values) * weights).sum(axis=0)
    return sums if len(rows) == len(counts) else product(adding(rows, len(counts)), sums)


def runs(counts: Array, size: int) -> tuple[Array, Array]:
    """Cut groups of neighbouring entries into runs of one size, which -1 fills up.

    Returns the entries, as size x runs, and each run's group.

    >>> entries, groups = runs(np.array([3, 0, 1]), 2)
    >>> entries.T.tolist(), groups.tolist()
    ([[0, 1], [2, -1], [-1, -1], [3, -1]], [0, 0, 1, 2])
    """
    n_runs = np.maximum(-(-counts // size), 1)
    groups = np.repeat(np.arange(len(counts)), n_runs)
    starts = size * (np.arange(len(groups)) - (np.cumsum(n_runs) - n_runs)[groups])
    places = starts + np.arange(size)[:, None]
    firsts = np.cumsum(counts) - counts
    return np.where(places < counts[groups], firsts[groups] + places, -1), groups


def adding(groups: Array, n_groups: int, weights: Array | None = None) -> sparse.csr_array:
    """The matrix that adds each item to its group."""
    weights = np.ones(len(groups)) if weights is None else weights
    return sparse.csr_array((weights, (groups, np.arange(len(groups)))), (n_groups, len(groups)))


def spread(values: Any, columns: Array, width: int, fill: Any) -> Any:
    """A wider matrix with `values` in these columns. `fill` is a number, or one for each row."""
    if len(columns) == width:
        return values
    places = np.full(width, len(columns))
    places[columns] = np.arange(len(columns))
    filling = fill if isinstance(fill, Tensor) else 0 * np.sign(values[:, :1]) + fill
    return np.concatenate([values, filling], axis=1)[:, places]


def by_blocks(function: Callable[[Any], Any], X: Any, n_features: int, size: int) -> Any:
    """`function(X)`, from matrix to matrix, on at most `size` rows at once, and only finite ones.

    Blocks bound the memory, and keep it in the cache. A few ordinary rows go straight through,
    as every node adds to their latency.
    """
    is_few = Tensor("Size", [X], np.int64) <= size * n_features
    is_ordinary = X.apply("ReduceSumSquare", keepdims=0) < np.inf
    straight, looped = function(X), _looped(function, finite(X), n_features, size)
    branches = {"then_branch": Body([], straight), "else_branch": Body([], looped)}
    return Tensor("If", [is_few & is_ordinary], straight.dtype, **branches)


def _looped(function: Callable[[Any], Any], X: Any, n_features: int, size: int) -> Any:
    n_rows, block = Tensor("Shape", [X], np.int64)[:1], Tensor("Input", [], X.dtype)
    padding = (-n_rows).apply("Mod", size) * np.array([0, 0, 1, 0])  # zeros fill the last block
    blocks = X.apply("Pad", padding).reshape(-1, size, n_features)
    body = Body([block], function(block))
    results = Tensor("Scan", [blocks], body.output.dtype, body=body, num_scan_inputs=1)
    return results.apply("Flatten", axis=2).apply("Slice", [0], n_rows, [0])


def finite(X: Any) -> Any:
    """X, in a graph whose run fails if X holds NaN or infinity, as `predict` does.

    ONNX has no assertion, so this is an index out of range in a node that is named for the cause.
    """
    is_bad = np.isnan((X - X).apply("ReduceSum", keepdims=0)).astype(np.int64)
    shape = constant([[0, 0]]).apply("Gather", is_bad, name="X holds NaN or infinity")
    return X.apply("Reshape", shape)  # a 0 keeps the length of its axis
