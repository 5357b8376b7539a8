"""Sparse loops with one problem in each SIMD lane, so that one pass over X serves them all."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from polytomy._compiled import aligned, compiled, fast_exp, like, operation, prefetch
from polytomy._types import Array
from polytomy.engines.linear.losses import LOGISTIC, SQUARED_HINGE
from polytomy.engines.sparse_product import Compressed

SIMD_WIDTH = 16  # float32 values in a cache line
PIECE = 128  # rows that are transposed at a time, within the first-level cache


class State(NamedTuple):
    """Arrays have one column for each problem."""

    costs: Array
    alphas: Array
    w: Array
    work: Array  # four rows. For an SVM, the last two add up the duality gap and the objective


def zeros(n_rows: int, dtype: Any) -> Array:
    """Rows x SIMD_WIDTH, with each row on cache lines of its own."""
    array = aligned((n_rows, SIMD_WIDTH), dtype)
    array[:] = 0
    return array


def _as_vectors(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """A C-ordered array's data, as a pointer to vectors of `SIMD_WIDTH` values."""
    vector = ir.VectorType(context.get_value_type(array_type.dtype), SIMD_WIDTH)
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(data, vector.as_pointer())


def _for_entries(context: Any, builder: Any, signature: Any, args: Any, body: Any) -> None:
    """Emit `body(row of the matrix, value in every lane)` for each entry of a sparse row."""
    columns, values = (
        context.make_array(signature.args[k])(context, builder, args[k]) for k in (0, 1)
    )
    matrix = _as_vectors(context, builder, signature.args[2], args[2])
    vector = matrix.type.pointee
    with cgutils.for_range(builder, values.nitems) as loop:
        column = builder.load(builder.gep(columns.data, [loop.index]))
        value = builder.load(builder.gep(values.data, [loop.index]))
        first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
        everywhere = builder.shuffle_vector(
            first, first, ir.VectorType(ir.IntType(32), SIMD_WIDTH)(None)
        )
        body(builder.gep(matrix, [builder.zext(column, ir.IntType(64))]), everywhere)


def _multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=("contract",)), addend, flags=("contract",))


# LLVM unrolls a loop of 16 instead of vectorising it, so these two spell the vectors out.
@operation
def _gather(context: Any, columns: Any, values: Any, matrix: Any, out: Any) -> Any:
    """out = values @ matrix[columns]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        result = _as_vectors(context, builder, signature.args[3], args[3])
        total = cgutils.alloca_once_value(builder, result.type.pointee(None))

        def add(row: Any, value: Any) -> None:
            term = builder.load(row, align=4)
            builder.store(_multiply_add(builder, value, term, builder.load(total)), total)

        _for_entries(context, builder, signature, args, add)
        builder.store(builder.load(total), result, align=4)

    return types.none(columns, values, matrix, out), emit


@operation
def _scatter(context: Any, columns: Any, values: Any, matrix: Any, amounts: Any) -> Any:
    """matrix[columns] += outer(values, amounts)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        amount = builder.load(_as_vectors(context, builder, signature.args[3], args[3]), align=4)

        def add(row: Any, value: Any) -> None:
            total = _multiply_add(builder, value, amount, builder.load(row, align=4))
            builder.store(total, row, align=4)

        _for_entries(context, builder, signature, args, add)

    return types.none(columns, values, matrix, amounts), emit


@compiled
def multiply(A: Compressed, vectors: Array, scratch: Array, out: Array) -> None:
    """out = vectors @ A.T. `scratch` is A's columns + PIECE, by SIMD_WIDTH."""
    starts, columns, values = A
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
            entries = slice(starts[first + t], starts[first + t + 1])
            _gather(columns[entries], values[entries], scratch, totals[t])
        for p in range(len(out)):
            result = out[p, first:]
            for t in range(count):
                result[t] = totals[t, p]


@compiled
def descend(X: Compressed, norms: Array, order: Array, loss: int, state: State) -> None:
    """One sweep of dual coordinate descent over the rows `order`."""
    (starts, columns, values), (costs, alphas, w, work) = X, state
    z, moves, gaps, objectives = work[0], work[1], work[2], work[3]
    zero, one, half, tiny = like(w, 0), like(w, 1), like(w, 0.5), like(w, 1e-30)
    squared = loss == SQUARED_HINGE
    softness, reach = (half, like(w, 1e20)) if squared else (zero, one)
    for turn in range(len(order)):
        row, later = order[turn], order[min(turn + 4, len(order) - 1)]
        for line in range(3):
            prefetch(columns, np.int64(starts[later]) + 16 * line)
            prefetch(values, np.int64(starts[later]) + 16 * line)
        prefetch(costs, later * SIMD_WIDTH)
        prefetch(alphas, later * SIMD_WIDTH)
        entries = slice(starts[row], starts[row + 1])
        _gather(columns[entries], values[entries], w, z)
        cost, alpha, norm, moved = costs[row], alphas[row], norms[row] + tiny, zero
        if loss == LOGISTIC:
            # Shalev-Shwartz and Zhang (2013), with the largest curvature on the way to the goal.
            for p in range(len(z)):
                size, old = abs(cost[p]), alpha[p]
                odds = fast_exp(-abs(z[p]))
                goal = (odds if cost[p] * z[p] > zero else one) / (one + odds)
                high, low = (goal, old) if goal > old else (old, goal)
                share = high if high < half else (low if low > half else half)
                change = (goal - old) / (one + norm * size * share * (one - share))
                alpha[p], moves[p] = old + change, change * cost[p]
            moved = one
        else:
            for p in range(len(z)):  # Hsieh et al. (2008)
                size, old = abs(cost[p]), alpha[p]
                margin = z[p] if cost[p] > zero else -z[p]
                hinge = one - margin if margin < one else zero
                ridge = softness / (size + tiny)  # what squaring adds to the dual's diagonal
                new = old + (one - margin - ridge * old) / (norm + ridge)
                new = new if new < size * reach else size * reach
                new = new if new > zero else zero
                penalty = size * (hinge * hinge if squared else hinge)
                gaps[p] += penalty - old * (one - margin - half * ridge * old)
                objectives[p] += penalty + half * old * margin
                alpha[p], moves[p] = new, new - old if cost[p] > zero else old - new
                moved += abs(new - old)
        if moved > zero:
            _scatter(columns[entries], values[entries], w, moves)
