"""Sparse loops with `LANES` problems as the vector lanes: one pass over X serves them all."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from polytomy._compiled import compiled, fast_exp, like, operation
from polytomy._types import Array
from polytomy.engines.linear.losses import LOGISTIC, SQUARED_HINGE

LANES = 16
PIECE = 128  # rows that are transposed at a time


def _lanes(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """A C-ordered array's data, as a pointer to vectors of `LANES` values."""
    vector = ir.VectorType(context.get_value_type(array_type.dtype), LANES)
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(data, vector.as_pointer())


def _for_entries(context: Any, builder: Any, signature: Any, args: Any, body: Any) -> None:
    """Emit `body(row of the matrix, value in every lane)` for each entry of a sparse row."""
    columns, values = (
        context.make_array(signature.args[k])(context, builder, args[k]) for k in (0, 1)
    )
    matrix = _lanes(context, builder, signature.args[2], args[2])
    vector = matrix.type.pointee
    with cgutils.for_range(builder, values.nitems) as loop:
        column = builder.load(builder.gep(columns.data, [loop.index]))
        value = builder.load(builder.gep(values.data, [loop.index]))
        first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
        everywhere = builder.shuffle_vector(
            first, first, ir.VectorType(ir.IntType(32), LANES)(None)
        )
        body(builder.gep(matrix, [builder.zext(column, ir.IntType(64))]), everywhere)


def _multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=("contract",)), addend, flags=("contract",))


# LLVM unrolls a loop of 16 instead of vectorising it, so these two spell the vectors out.
@operation
def _gather(context: Any, columns: Any, values: Any, matrix: Any, out: Any) -> Any:
    """out = values @ matrix[columns]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        result = _lanes(context, builder, signature.args[3], args[3])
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
        amount = builder.load(_lanes(context, builder, signature.args[3], args[3]), align=4)

        def add(row: Any, value: Any) -> None:
            total = _multiply_add(builder, value, amount, builder.load(row, align=4))
            builder.store(total, row, align=4)

        _for_entries(context, builder, signature, args, add)

    return types.none(columns, values, matrix, amounts), emit


@operation
def _prefetch(context: Any, array: Any, index: Any) -> Any:
    """Start fetching the element `index` of a C-ordered array into the processor's cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(prefetch, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.none(array, index), emit


@compiled
def multiply(
    starts: Array, columns: Array, values: Array, vectors: Array, lanes: Array, out: Array
) -> None:
    """out = vectors @ A.T for a CSR matrix A. `lanes` is scratch: A's columns + PIECE, by LANES."""
    width, height = vectors.shape[1], out.shape[1]
    for first in range(0, width, PIECE):
        piece = lanes[first : min(first + PIECE, width)]
        for p in range(LANES):
            vector = vectors[min(p, len(vectors) - 1), first:]
            for t in range(len(piece)):
                piece[t, p] = vector[t]
    totals = lanes[width:]
    for first in range(0, height, PIECE):
        count = min(PIECE, height - first)
        for t in range(count):
            entries = slice(starts[first + t], starts[first + t + 1])
            _gather(columns[entries], values[entries], lanes, totals[t])
        for p in range(len(out)):
            result = out[p, first:]
            for t in range(count):
                result[t] = totals[t, p]


@compiled
def descend(
    starts: Array,
    columns: Array,
    values: Array,
    norms: Array,
    order: Array,
    costs: Array,
    loss: int,
    alphas: Array,
    w: Array,
    work: Array,
) -> None:
    """One sweep of dual coordinate descent over the rows `order`.

    `costs` and `alphas` are rows x LANES, and `w` is features x LANES. For an SVM, the last two of
    `work`'s four rows add up the duality gap and the objective, as the sweep finds them.
    """
    z, moves, gaps, objectives = work[0], work[1], work[2], work[3]
    zero, one, half, tiny = like(w, 0), like(w, 1), like(w, 0.5), like(w, 1e-30)
    squared = loss == SQUARED_HINGE
    softness, reach = (half, like(w, 1e20)) if squared else (zero, one)
    for turn in range(len(order)):
        row, later = order[turn], order[min(turn + 4, len(order) - 1)]
        for line in range(3):
            _prefetch(columns, np.int64(starts[later]) + 16 * line)
            _prefetch(values, np.int64(starts[later]) + 16 * line)
        _prefetch(costs, later * LANES)
        _prefetch(alphas, later * LANES)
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
