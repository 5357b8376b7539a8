"""Sparse loops with `LANES` problems as the vector lanes: one pass over X serves them all."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from polytomy._compiled import compiled, like, operation
from polytomy._types import Array

LANES = 16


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


@compiled
def multiply(
    starts: Array, columns: Array, values: Array, vectors: Array, lanes: Array, out: Array
) -> None:
    """out = vectors @ A.T for a CSR matrix A. `lanes` is scratch: A's columns + 1, by LANES."""
    for t in range(vectors.shape[1]):
        for p in range(len(vectors)):
            lanes[t, p] = vectors[p, t]
    total = lanes[len(lanes) - 1]
    for row in range(out.shape[1]):
        entries = slice(starts[row], starts[row + 1])
        _gather(columns[entries], values[entries], lanes, total)
        for p in range(len(out)):
            out[p, row] = total[p]


@compiled
def descend(
    starts: Array,
    columns: Array,
    values: Array,
    norms: Array,
    order: Array,
    costs: Array,
    squared: bool,
    alphas: Array,
    w: Array,
    work: Array,
    gaps: Array,
) -> None:
    """One sweep of the SVM's dual coordinate descent (Hsieh et al. 2008), over the rows `order`.

    `costs` and `alphas` are rows x LANES, and `w` is features x LANES. Each row's share of the
    duality gap, as the sweep finds it, is added to `gaps`.
    """
    z, moves = work[0], work[1]
    zero, one, half = like(w, 0), like(w, 1), like(w, 0.5)
    tiny = like(w, 1e-30)
    for row in order:
        entries = slice(starts[row], starts[row + 1])
        _gather(columns[entries], values[entries], w, z)
        cost, alpha, norm, moved = costs[row], alphas[row], norms[row] + tiny, zero
        for p in range(len(z)):
            size, old = abs(cost[p]), alpha[p]
            shortfall = one - (z[p] if cost[p] > zero else -z[p])
            hinge = shortfall if shortfall > zero else zero
            if squared:
                new = old + (size * shortfall - half * old) / (size * norm + half)
                gaps[p] += size * hinge * hinge - old * (
                    shortfall - half * half * old / (size + tiny)
                )
            else:
                new = old + shortfall / norm
                new = new if new < size else size
                gaps[p] += size * hinge - old * shortfall
            new = new if new > zero else zero
            alpha[p] = new
            moves[p] = new - old if cost[p] > zero else old - new
            moved += abs(new - old)
        if moved > zero:
            _scatter(columns[entries], values[entries], w, moves)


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
