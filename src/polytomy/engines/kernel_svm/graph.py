"""`KernelModels.scores` on tensors, as matrix products."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._types import Array
from polytomy.engines.graph import affine
from polytomy.engines.kernel_svm.kernel import Kernel
from polytomy.engines.kernel_svm.models import KernelModels
from polytomy.engines.kernel_svm.points import flattened
from polytomy.tensors.operations import adding, dense, is_worth_dense, runs, sparse_product

# A row this far out has kernel values of 0, and still a finite square.
_FARTHEST = {np.dtype(np.float32): 1e15, np.dtype(np.float64): 1e150}
_RUN = 16  # terms that are added up together
_SMALL_PRODUCT = 2**16  # multiplications that cost a row less than adding up runs would
_NARROW, _MOST_COPIED = 64, 2**22  # features, and values in all copies of the support vectors
_PER_PRODUCT = 20_000  # multiplications that cost as much as starting one more product
_VALUES_AT_ONCE = 2**19


def block_rows(models: KernelModels) -> int:
    """Few enough that their kernel values stay in the cache, but enough for a fast product."""
    n_values = models.coef.nnz if np.ptp(models.gammas) else len(models.rows)
    n_values += models.n_columns + len(models.rows) * len(_far(models))
    fewest = int(np.clip(2**24 // n_values, 1, 16 if models.n_features <= _NARROW else 64))
    return max(fewest, min(_VALUES_AT_ONCE // n_values // 16 * 16, 256))


def scores(models: KernelModels, X: Any) -> Any:
    kernel = models.kernel
    # Only the RBF kernel's values are bounded, so that float32 can't overflow on a new row.
    is_single = kernel.name == "rbf" and models._scores_in_float32(X)
    dtype = np.float32 if is_single else np.float64
    if kernel.name == "linear":
        return affine(
            X.astype(dtype) - flattened(models.centre), models._weights, models.intercepts
        )
    if not models.coef.nnz:
        return affine(
            X.astype(dtype),
            sparse.csr_array((models.n_columns, models.n_features)),
            models.intercepts,
        )
    if kernel.name == "precomputed":
        return _summed(models, X.astype(dtype)[:, models.rows])
    if not np.ptp(models.gammas):
        return _summed(models, _values(kernel, _products(models, X, dtype, models.gammas[0])))
    if _copies_pay(models):
        return _term_by_term(models, X, dtype)
    return _by_gathering(models, _products(models, X, dtype, 1.0))


def _far(models: KernelModels) -> Array:
    """The features that are subtracted pair by pair."""
    if models.vectors is None:
        return np.zeros(0, np.intp)
    far, features = models._preprocessor.far, models._preprocessor.features
    return far if features is None else features[far]


def _products(models: KernelModels, X: Any, dtype: Any, gamma: float) -> Any:
    """(rows, vectors): gamma times the dot products or, for RBF, minus the squared distances."""
    if models.kernel.name != "rbf":
        return X.astype(dtype) @ (gamma * dense(models.vectors, dtype).T)
    targets, queries = _points(models, X, dtype)
    products = _times(targets, gamma * queries)
    if not len(far := _far(models)):
        return products
    gaps = X[:, far].astype(np.float64)[:, :, None] - dense(models.vectors[:, far], np.float64).T
    return products - (np.square(gaps).sum(axis=1) * np.array([gamma])).astype(dtype)


def _points(models: KernelModels, X: Any, dtype: Any) -> tuple[Any, Array]:
    """Centred rows [x, |x|^2] and columns [2v, -1, -|v|^2] for the vectors, of near features."""
    near = np.delete(np.arange(models.n_features), _far(models))
    centre = flattened(models.centre)[near].astype(
        X.dtype
    )  # any centre will do, and this one is exact
    vectors = dense(models.vectors, np.float64)[:, near] - centre
    queries = np.vstack([2 * vectors.T, -np.ones(len(vectors)), -np.square(vectors).sum(axis=1)])
    X = X[:, near] if len(near) < models.n_features else X
    X = (X.astype(dtype) - centre).clip(-_FARTHEST[np.dtype(dtype)], _FARTHEST[np.dtype(dtype)])
    return np.concatenate([X, X.apply("ReduceSumSquare", axes=[1])], axis=1), queries


def _times(targets: Any, queries: Array) -> Any:
    """The last line of `queries` is added as it is."""
    queries = queries.astype(targets.dtype)
    return targets @ queries[:-1] + queries[-1]


def _values(kernel: Kernel, products: Any) -> Any:
    if kernel.name == "rbf":
        return np.exp(products)
    shifted = products + kernel.coef0
    return np.tanh(shifted) if kernel.name == "sigmoid" else shifted**kernel.degree


def _summed(models: KernelModels, values: Any) -> Any:
    """Scores from kernel values (rows, vectors) that all columns share.

    In one-vs-one, the vectors of a class have their terms in the same few columns, so each class
    gets a small dense product.
    """
    coef = models.coef
    edges = np.flatnonzero(np.diff(models.classes, prepend=-2, append=-2))
    spans = list(pairwise(edges.tolist()))
    columns = [np.unique(coef.indices[coef.indptr[a] : coef.indptr[b]]) for a, b in spans]
    work = np.diff(edges) @ [len(used) for used in columns] + _PER_PRODUCT * len(spans)
    if work >= (coef.shape[0] * coef.shape[1] if is_worth_dense(coef) else np.inf):
        return affine(values, coef.T, models.intercepts)
    sums = [
        values[:, a:b] @ dense(coef[a:b][:, used], values.dtype)
        for (a, b), used in zip(spans, columns, strict=True)
    ]
    adds = adding(np.concatenate(columns), models.n_columns)
    return affine(np.concatenate(sums, axis=1), adds, models.intercepts)


def _copies_pay(models: KernelModels) -> bool:
    n_features = models.n_features
    is_small = n_features <= _NARROW and models.coef.nnz * n_features <= _MOST_COPIED
    return is_small and models.kernel.name == "rbf" and not len(_far(models))


def _term_by_term(models: KernelModels, X: Any, dtype: Any) -> Any:
    """RBF scores with a gamma for each column, from one product that gives the log of every term.

    Each term has its own copy of its vector, with gamma and the size of its coefficient folded in.
    """
    targets, queries = _points(models, X, dtype)
    terms = models.coef.tocoo()
    sides = 2 * terms.col + (terms.data < 0)
    size = 1 if terms.nnz * models.n_columns <= _SMALL_PRODUCT else _RUN
    entries, run_sides = runs(np.bincount(sides, minlength=2 * models.n_columns), size)
    chosen = np.argsort(sides, kind="stable")[entries.ravel()]
    queries = queries[:, terms.row[chosen]] * models.gammas[terms.col[chosen]]
    sizes = np.abs(terms.data[chosen]) * (entries.ravel() >= 0)
    queries[-1] += np.log(np.maximum(sizes, 1e-300))
    values = np.exp(_times(targets, queries))
    adds = adding(run_sides // 2, models.n_columns, 1 - 2 * (run_sides % 2))
    sums = values.reshape(-1, *entries.shape).sum(axis=1) if size > 1 else values
    return affine(sums, adds, models.intercepts)


def _by_gathering(models: KernelModels, products: Any) -> Any:
    """Scores with a gamma for each column, from products (rows, vectors) that they share."""

    def values(products: Any, columns: Array) -> Any:
        return _values(
            models.kernel, products * models.gammas[columns, None].astype(products.dtype)
        )

    sums = sparse_product(models.coef.T.tocsr(), products.T, values)
    return sums + models.intercepts[:, None].astype(sums.dtype)
