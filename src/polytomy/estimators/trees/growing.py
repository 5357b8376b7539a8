"""From the problems of the labels to their trees."""

from dataclasses import fields
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from polytomy._checks import has_finite_sum
from polytomy._threads import ThreadPool, thread_pool
from polytomy.codebooks import clustering
from polytomy.codebooks.similarity import numeric_features
from polytomy.codebooks.taxonomy import from_taxonomy
from polytomy.engines import Problems
from polytomy.estimators.trees.problems import TreeProblems, counted_rows, indicator, label_names


def grow(
    problems: Problems,
    sizes: tuple[int, int, int],
    taxonomy: Any,
    beam: int,
    random_state: Any,
    n_jobs: int | None,
) -> TreeProblems:
    """`sizes` are those of a `clustering.Shape`."""
    labels, variants = label_names(problems), range(len(problems.subsets))
    shape = clustering.Shape(*sizes)
    if taxonomy is not None:
        trees = [from_taxonomy(taxonomy, labels)] * len(variants)
    elif len(labels) <= shape.leaf_size:  # there is nothing to cluster, and no second way
        trees = [shape.forest([np.arange(len(labels))])] * len(variants)
    else:
        # Without a seed it is still the same tree each time, which lets `memory` resume a fit.
        X, seed = _features(problems.X), check_random_state(random_state or 0).randint(2**31 - 1)
        with thread_pool(n_jobs) as threads:
            vectors = (_label_vectors(X, problems, variant, threads) for variant in variants)
            trees = [clustering.learn(each, shape, seed, threads) for each in vectors]
    given = {item.name: getattr(problems, item.name) for item in fields(problems)}
    return TreeProblems(**given, trees=tuple(trees), beam=beam)


def _label_vectors(
    X: Any, problems: Problems, variant: int, threads: ThreadPool
) -> clustering.Vectors:
    """A fold has its own, or the held-out rows would find their labels too easily."""
    holders = indicator(problems.targets, counted_rows(problems, variant)).T.tocsr().astype(X.dtype)
    if problems.weights is not None:
        holders.data *= (problems.weights / problems.weights.max())[holders.indices]
    return clustering.label_vectors(X, holders, threads)


def _features(X: Any) -> Any:
    """X as numbers to cluster by. What is missing counts as 0."""
    is_matrix = sparse.issparse(X) or (isinstance(X, np.ndarray) and X.ndim == 2)
    if not is_matrix or X.dtype not in (np.float32, np.float64):
        X = numeric_features(X, "taxonomy=[['a', 'b'], ['c', 'd']]")
    X = sparse.csr_array(X) if sparse.issparse(X) else X
    if not has_finite_sum(X):
        X = X.copy()
        np.nan_to_num(X.data if sparse.issparse(X) else X, copy=False, posinf=0, neginf=0)
    return X
