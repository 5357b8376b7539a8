"""The compiled loops for problems that each have the rows of two classes.

In the dense products, a row of `plan` is (top, bottom, first, last): X[top:bottom] is one class,
it takes part in problems[first:last], and its rows begin at offsets[first:last] in each of those.
"""

import numpy as np

from polytomy._compiled import compiled, compiled_with_blas
from polytomy._types import Array


@compiled
def _add(target: Array, source: Array, keep: bool) -> None:
    for t in range(len(source)):
        target[t] = target[t] + source[t] if keep else source[t]


@compiled_with_blas
def forward(
    X: Array, plan: Array, problems: Array, offsets: Array, scratch: Array, w: Array, z: Array
) -> None:
    for c in range(len(plan)):
        top, bottom, first, last = plan[c, 0], plan[c, 1], plan[c, 2], plan[c, 3]
        count, height, width = last - first, bottom - top, X.shape[1]
        given = scratch[0, : count * width].reshape((count, width))
        result = scratch[1, : count * height].reshape((count, height))
        for k in range(count):
            _add(given[k], w[problems[first + k]], False)
        np.dot(given, X[top:bottom].T, result)
        for k in range(count):
            _add(z[problems[first + k], offsets[first + k] :], result[k], False)


@compiled_with_blas
def backward(
    X: Array, plan: Array, problems: Array, offsets: Array, scratch: Array, r: Array, total: Array
) -> None:
    for c in range(len(plan)):
        top, bottom, first, last = plan[c, 0], plan[c, 1], plan[c, 2], plan[c, 3]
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
def copy_pairs(
    spans: Array,
    columns: Array,
    values: Array,
    seen: Array,
    features: Array,
    counts: Array,
    new_columns: Array,
    new_values: Array,
) -> None:
    """Copy each problem's entries end to end, numbering its features in order of appearance.

    Problem p has the entries spans[p, side, 0]:spans[p, side, 1]. `features[p, :counts[p]]` gets
    the old numbers; feature 0 keeps its own. `seen` is all -1, before and after.
    """
    copied = 0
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
