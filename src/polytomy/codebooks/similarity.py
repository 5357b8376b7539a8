"""A tree learned from data, in which similar classes part last."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._types import Array
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.codebooks.dichotomies import nested_tree
from polytomy.codebooks.validation import check_size

_BY_HAND = "Codebook.tree([['a', 'b'], ['c', 'd']])"


def learned_tree(X: Any, labels: Array, g: int, *, pairwise: bool) -> CodeMatrix:
    """Ward's clustering of the class means. `labels` holds each row's class number."""
    check_size("learned tree", g, 10_000, g - 1, "'one_vs_rest' or Codebook.tree(classes)")
    products = _products_of_means(numeric_features(X, _BY_HAND), labels, g, pairwise)
    norms = products.diagonal()
    # Precomputed distances in place of a kernel give the energy distance, with a minus sign.
    distances = np.sqrt(np.abs(norms[:, None] + norms - products - products.T))
    code, leaves = nested_tree(_clustered(distances))
    return code.take_classes(np.argsort(leaves))


def _clustered(distances: Array) -> list[Any]:
    """The clustering as a nested list, or just its order, to be halved, if it is near a chain.

    Means that are all about equally far apart, as those of texts are, join one at a time. A class
    then has to win dozens of lopsided problems, and accuracy collapses.
    """
    from scipy.cluster.hierarchy import leaves_list, linkage  # only now, as it loads slowly
    from scipy.spatial.distance import squareform

    g, merges = len(distances), linkage(squareform(distances, checks=False), "ward")
    nodes: list[Any] = list(range(g))
    depths = [0] * g
    for left, right in merges[:, :2].astype(int).tolist():
        nodes.append([nodes[left], nodes[right]])
        depths.append(1 + max(depths[left], depths[right]))
    balanced_depth = (g - 1).bit_length()
    return nodes[-1] if depths[-1] <= 2 * balanced_depth else leaves_list(merges).tolist()


def _products_of_means(X: Any, labels: Array, g: int, pairwise: bool) -> Array:
    n = len(labels)
    if X.shape[0] != n:
        raise ValueError(f"X has {X.shape[0]} rows, but y has {n}.")
    if pairwise and X.shape[1] != n:
        raise ValueError(f"A precomputed kernel must be square, but its shape is {X.shape}.")
    shares = 1 / np.bincount(labels)[labels]
    average = sparse.csr_array((shares, (labels, np.arange(n))), shape=(g, n))
    if pairwise:
        products = average @ (average @ X).T
    else:
        means = _sparse_means(X, average) if sparse.issparse(X) else _dense_means(X, average)
        products = means @ means.T
    return np.nan_to_num(products.toarray() if sparse.issparse(products) else products)


def _dense_means(X: Array, average: sparse.csr_array) -> Array:
    """Class means of standardised features. What a class never shows counts as average."""
    known = np.isfinite(X)
    counts = np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, X, 0)
    np.subtract(centred, centred.sum(axis=0) / counts, out=centred, where=known)
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / counts)
    return _ratio(_ratio(average @ centred, average @ known), spread)


def _sparse_means(X: sparse.csr_array, average: sparse.csr_array) -> sparse.csr_array:
    """The same without centring, which distances don't need. What is missing counts as 0."""
    X = X.copy()
    X.data[~np.isfinite(X.data)] = 0
    spread = np.sqrt(np.maximum((X * X).mean(axis=0) - X.mean(axis=0) ** 2, 0))
    return average @ X @ sparse.diags_array(_ratio(np.ones_like(spread), spread))


def _ratio(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)


def numeric_features(X: Any, by_hand: str) -> Any:
    """The features of X that are numbers, as a matrix of floats. `by_hand` shows, in the error
    for none, how to give a tree.
    """
    if sparse.issparse(X):
        return sparse.csr_array(X, dtype=np.float64)
    numbers = _frame_numbers(X) if hasattr(X, "select_dtypes") else _array_numbers(X)
    if numbers.size == 0:
        raise ValueError(
            "A tree is learned from numeric features, and X has none. Turn X into numbers first "
            "(for text, put the vectoriser before the classifier), or give the tree yourself: "
            f"{by_hand}."
        )
    return numbers


def _frame_numbers(frame: Any) -> Array:
    import pandas as pd

    usable = frame.infer_objects().select_dtypes(["number", "bool", "category"], "timedelta")
    if usable.empty:
        return np.empty(0)
    return pd.get_dummies(usable).to_numpy(dtype=np.float64, na_value=np.nan)


def _array_numbers(X: Any) -> Array:
    with suppress(TypeError, ValueError):
        numbers = np.asarray(X, dtype=np.float64)
        return numbers.reshape(len(numbers), -1)
    table, columns = np.asarray(X, dtype=object), []
    for column in table.T if table.ndim == 2 else ():
        with suppress(TypeError, ValueError):
            columns.append(column.astype(np.float64))
    return np.array(columns).T
