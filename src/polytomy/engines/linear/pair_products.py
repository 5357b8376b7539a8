"""The compiled loops for problems that each have the rows of two classes."""

from typing import NamedTuple

import numpy as np

from polytomy._compiled import compiled, compiled_with_blas
from polytomy._types import Array
from polytomy.engines.sparse_product import Compressed


class Classes(NamedTuple):
    """A row of `runs` is (top, bottom, first, last): X[top:bottom] is one class, it takes part in
    problems[first:last], and its rows begin at offsets[first:last] in each of those.
    """

    runs: Array
    problems: Array
    offsets: Array
    scratch: Array


class Copy(NamedTuple):
    features: Array  # features[p, : counts[p]] are problem p's features, by their numbers in X
    counts: Array
    columns: Array
    values: Array


@compiled
def _add(target: Array, source: Array, keep: bool) -> None:
    for t in range(len(source)):
        target[t] = target[t] + source[t] if keep else source[t]


@compiled_with_blas
def forward(X: Array, classes: Classes, w: Array, z: Array) -> None:
    runs, problems, offsets, scratch = classes
    for c in range(len(runs)):
        top, bottom, first, last = runs[c, 0], runs[c, 1], runs[c, 2], runs[c, 3]
        count, height, width = last - first, bottom - top, X.shape[1]
        given = scratch[0, : count * width].reshape((count, width))
        result = scratch[1, : count * height].reshape((count, height))
        for k in range(count):
            _add(given[k], w[problems[first + k]], False)
        np.dot(given, X[top:bottom].T, result)
        for k in range(count):
            _add(z[problems[first + k], offsets[first + k] :], result[k], False)


@compiled_with_blas
def backward(X: Array, classes: Classes, r: Array, total: Array) -> None:
    runs, problems, offsets, scratch = classes
    for c in range(len(runs)):
        top, bottom, first, last = runs[c, 0], runs[c, 1], runs[c, 2], runs[c, 3]
        count, height, width = last - first, bottom - top, X.shape[1]
        given = scratch[0, : count * height].reshape((count, height))
        result = scratch[1, : count * width].reshape((count, width))
        for k in range(count):
            offset = offsets[first + k]
            _add(given[k], r[problems[first + k], offset : offset + height], False)
        np.dot(given, X[top:bottom], result)
        for k in range(count):
            _add(total[problems[first + k]], result[k], True)


@compiled
def copy_pairs(X: Compressed, spans: Array, seen: Array, out: Copy) -> None:
    """Copy each problem's entries end to end, numbering its features in order of appearance.

    Problem p has the entries spans[p, side, 0]:spans[p, side, 1]. Feature 0 keeps its number.
    `seen` is all -1, before and after.
    """
    (_, columns, values), (features, counts, new_columns, new_values), copied = X, out, 0
    for p in range(len(counts)):
        seen[0], count = 0, 1
        for side in range(2):
            for entry in range(spans[p, side, 0], spans[p, side, 1]):
                feature = columns[entry]
                if seen[feature] < 0:
                    seen[feature], features[p, count] = count, feature
                    count += 1
                new_columns[copied], new_values[copied] = seen[feature], values[entry]
                copied += 1
        counts[p] = count
        for k in range(count):
            seen[features[p, k]] = -1
