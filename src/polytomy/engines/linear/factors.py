"""Compiled Gram matrices and Cholesky factors. Only their upper triangles are read or written."""

from typing import NamedTuple

import numpy as np

from polytomy._compiled import compiled, epsilon, like
from polytomy._types import Array
from polytomy.engines.linear.lapack import AS_IS, UPPER, potrf, syrk

SCRATCH_ROWS = 256  # are enough for BLAS to reach its full speed
WORK_PER_TASK = 2 * 10**7  # multiplications, which make it worth waking an idle thread


class Sample(NamedTuple):
    X: Array
    rows: Array  # problem p has X[rows[p]], or one line serves all
    curvatures: Array
    floors: Array  # a row with no more curvature than its problem's floor is left out
    stride: int  # one row stands for so many


@compiled
def scale_rows(X: Array, rows: Array, weights: Array, chosen: Array, out: Array) -> None:
    """out = X[rows[chosen]] * sqrt(|weights[chosen]|)."""
    for k in range(len(chosen)):
        row, root = rows[chosen[k]], np.sqrt(abs(weights[chosen[k]]))
        for a in range(X.shape[1]):
            out[k, a] = root * X[row, a]


@compiled
def add_rows(
    X: Array, rows: Array, weights: Array, chosen: Array, scale: float, scratch: Array, gram: Array
) -> None:
    """Add `scale` times the Gram matrix of what `scale_rows` gives."""
    width = X.shape[1]
    for first in range(0, len(chosen), SCRATCH_ROWS):
        part = chosen[first : first + SCRATCH_ROWS]
        scale_rows(X, rows, weights, part, scratch)
        syrk((UPPER, AS_IS, width, len(part), scale, scratch, width, 1.0, gram, width))


@compiled
def cholesky(gram: Array, scale: float, diagonal: Array, out: Array) -> None:
    """Factor scale * gram + diag(diagonal).

    A factor only proposes steps, so the diagonal can be raised until rounding no longer breaks it.
    """
    size, boost = len(diagonal), 32 * epsilon(gram)
    while True:
        factor, is_hopeless = like(gram, scale), boost > 1
        for a in range(size):
            source, target = gram[a, a:size], out[a, a:size]
            for b in range(len(target)):
                target[b] = like(gram, 0) if is_hopeless else factor * source[b]
            out[a, a] = (factor * gram[a, a] + diagonal[a] + 1e-20) * (1 + boost)
        if not potrf((UPPER, size, out, out.shape[1], 0)) or is_hopeless:
            return
        boost *= 100


@compiled
def factorise(
    sample: Sample, penalty: Array, span: slice, chosen: Array, scratch: Array, out: Array
) -> None:
    """Factor penalty + X' diag(curvatures) X for a span of the problems.

    `chosen` has a place for each row. `scratch` has SCRATCH_ROWS rows, and one for each feature.
    """
    (X, rows, curvatures, floors, stride), gram = sample, scratch[SCRATCH_ROWS:]
    for p in range(span.start, span.stop):
        count, mine = 0, rows[p if len(rows) > 1 else 0]
        for t in range(0, len(mine), stride):
            chosen[count] = t
            count += curvatures[p, t] > floors[p]
        clear(gram)
        add_rows(X, mine, curvatures[p], chosen[:count], 1.0, scratch, gram)
        cholesky(gram, np.float64(stride), penalty, out[p])


@compiled
def clear(gram: Array) -> None:
    for a in range(len(gram)):
        for b in range(len(gram)):
            gram[a, b] = 0
