"""Learning a label tree by balanced spherical 2-means, as in Parabel (Prabhu et al. 2018)."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from polytomy._compiled import compiled, like
from polytomy._threads import ThreadPool, spans
from polytomy._types import Array
from polytomy.codebooks.label_tree import LabelTree

_MOST_ROUNDS = 20
_LEAST_GAIN = 1e-3  # in the summed cosines, relatively
_LABELS_AT_ONCE = 512


class Shape(NamedTuple):
    """The classifier's parameters of these names. With the number of labels they fix all of a
    forest but which label is at which leaf.
    """

    arity: int
    leaf_size: int
    n_trees: int

    def edges(self, start: int, stop: int) -> list[int]:
        """Where the children begin and end, of a node that has this range of the leaves."""
        size = stop - start
        count = size if size <= self.leaf_size else min(self.arity, -(-size // self.leaf_size))
        return [start + size * k // count for k in range(count + 1)]

    def forest(self, orders: list[Array]) -> LabelTree:
        """`orders` has each tree's labels from left to right."""

        def children(node: tuple[list[int], int, int]) -> list[Any]:
            order, start, stop = node
            pieces = pairwise(self.edges(start, stop))
            return [order[low] if high == low + 1 else (order, low, high) for low, high in pieces]

        return LabelTree.grow([(order.tolist(), 0, len(order)) for order in orders], children)


class Vectors(NamedTuple):
    """One sparse row of length 1, or 0, for each label."""

    starts: Array
    features: Array
    values: Array
    width: int


def label_vectors(X: Any, holders: sparse.csr_array, threads: ThreadPool) -> Vectors:
    """The direction of each label's summed rows. `holders` is labels x rows, with their weights."""

    def directions(labels: slice) -> tuple[Array, Array, Array]:
        sums = sparse.csr_array(holders[labels] @ X)
        _normalise(sums.indptr, sums.data)
        return np.diff(sums.indptr), sums.indices.astype(np.uint32), sums.data.astype(np.float32)

    pieces = threads.map(directions, spans(holders.shape[0], _LABELS_AT_ONCE))
    sizes, features, values = map(np.concatenate, zip(*pieces, strict=True))
    return Vectors(np.append(0, sizes.cumsum()).astype(np.uint64), features, values, X.shape[1])


def learn(vectors: Vectors, shape: Shape, seed: int, threads: ThreadPool) -> LabelTree:
    """Each split has a seed of its own, so that the result doesn't depend on the threads."""
    n_labels = len(vectors.starts) - 1
    orders = [np.arange(n_labels) for _ in range(shape.n_trees)]

    def divide(job: tuple[int, list[int]]) -> None:
        tree, edges = job
        start, stop = edges[0], edges[-1]
        if len(edges) == 2:
            if stop - start <= shape.leaf_size:
                return
            edges = shape.edges(start, stop)
        middle, rng = len(edges) // 2, np.random.default_rng([seed, tree, start, stop])
        labels = orders[tree][start:stop]
        is_right = _two_means(vectors, labels, edges[middle] - start, rng)
        labels[:] = labels[np.argsort(is_right, kind="stable")]
        threads.map(divide, [(tree, edges[: middle + 1]), (tree, edges[middle:])])

    threads.map(divide, [(tree, [0, n_labels]) for tree in range(shape.n_trees)])
    return shape.forest(orders)


def _two_means(vectors: Vectors, labels: Array, n_left: int, rng: np.random.Generator) -> Array:
    """Which of the labels go right. Only those that change sides are added to the sums again."""
    sums, products = np.zeros((vectors.width, 2), np.float32), np.empty((2, len(labels)))
    sides, wanted, last_fit = np.full(len(labels), -1), np.full(len(labels), -1), 0.0
    wanted[rng.choice(len(labels), 2, replace=False)] = 0, 1
    for _ in range(_MOST_ROUNDS):
        _move(vectors, labels, sides, wanted, sums)
        fit = _cosines(vectors, labels, sides, sums, products)
        wanted[:] = 1
        wanted[np.argpartition(products[1] - products[0], n_left)[:n_left]] = 0
        if fit - last_fit <= _LEAST_GAIN * fit and sides.min() == 0:
            break
        last_fit = fit
    return wanted.astype(bool)


@compiled
def _normalise(starts: Array, values: Array) -> None:
    for row in range(len(starts) - 1):
        vector, squares = values[starts[row] : starts[row + 1]], 1e-300
        for value in vector:
            squares += float(value) * float(value)
        factor = like(values, 1 / np.sqrt(squares))
        for k in range(len(vector)):
            vector[k] *= factor


@compiled
def _move(vectors: Vectors, labels: Array, sides: Array, wanted: Array, sums: Array) -> None:
    """Put labels on their `wanted` sides, where -1 is neither. `sums` is features x 2."""
    starts, features, values, _ = vectors
    for k, label in enumerate(labels):
        if sides[k] != wanted[k]:
            left = like(sums, int(wanted[k] == 0) - int(sides[k] == 0))
            right = like(sums, int(wanted[k] == 1) - int(sides[k] == 1))
            for entry in range(starts[label], starts[label + 1]):
                sums[features[entry], 0] += left * values[entry]
                sums[features[entry], 1] += right * values[entry]
            sides[k] = wanted[k]


@compiled
def _cosines(vectors: Vectors, labels: Array, sides: Array, sums: Array, out: Array) -> float:
    """Each label's cosine with both sums. Returns the total of those with the label's own."""
    starts, features, values, _ = vectors
    left_square, right_square = 1e-30, 1e-30  # a sum's square is its members' products with it
    for k, label in enumerate(labels):
        left, right = like(sums, 0), like(sums, 0)
        for entry in range(starts[label], starts[label + 1]):
            left += sums[features[entry], 0] * values[entry]
            right += sums[features[entry], 1] * values[entry]
        out[0, k], out[1, k] = left, right
        left_square += left * (sides[k] == 0)
        right_square += right * (sides[k] == 1)
    left_length, right_length = np.sqrt(abs(left_square)), np.sqrt(abs(right_square))
    for k in range(len(labels)):
        out[0, k], out[1, k] = out[0, k] / left_length, out[1, k] / right_length
    return left_length + right_length
