"""Products with a sparse X for 16 problems in SIMD lanes, so that one pass serves them all."""

from polytomy._compiled import compiled
from polytomy._types import Array
from polytomy.engines.linear.lanes import SIMD_WIDTH, Lanes, load, store, zero_like
from polytomy.engines.sparse_product import Compressed

PIECE = 128  # rows that are transposed at a time, within the first-level cache


@compiled
def row_product(X: Compressed, row: int, w: Array) -> Lanes:
    (starts, features, values), total = X, zero_like(w)
    for entry in range(starts[row], starts[row + 1]):
        total += values[entry] * load(w, features[entry])
    return total


@compiled
def add_row(X: Compressed, row: int, amount: Lanes, w: Array) -> None:
    starts, features, values = X
    for entry in range(starts[row], starts[row + 1]):
        store(w, features[entry], load(w, features[entry]) + values[entry] * amount)


@compiled
def multiply(A: Compressed, vectors: Array, scratch: Array, out: Array) -> None:
    """out = vectors @ A.T. `scratch` is A's columns + PIECE, by SIMD_WIDTH."""
    width, height = vectors.shape[1], out.shape[1]
    for first in range(0, width, PIECE):
        piece = scratch[first : min(first + PIECE, width)]
        for p in range(SIMD_WIDTH):
            vector = vectors[min(p, len(vectors) - 1), first:]
            for t in range(len(piece)):
                piece[t, p] = vector[t]
    totals = scratch[width:]
    for first in range(0, height, PIECE):
        count = min(PIECE, height - first)
        for t in range(count):
            store(totals, t, row_product(A, first + t, scratch))
        for p in range(len(out)):
            result = out[p, first:]
            for t in range(count):
                result[t] = totals[t, p]
