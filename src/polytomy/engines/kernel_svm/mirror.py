"""Filling one half of a symmetric matrix from the other."""

from typing import Any

from llvmlite import ir
from numba import types

from polytomy._compiled import compiled, operation
from polytomy._types import Array

_SIDE = 8
_PANEL = 64  # rows that are read side by side, so that whole cache lines are written


@operation
def _flip(context: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Copy the 8 x 8 square at (row, column) of a C-ordered matrix across the diagonal."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        array = context.make_array(matrix)(context, builder, args[0])
        width = builder.extract_value(array.shape, 1)
        vector = ir.VectorType(context.get_value_type(matrix.dtype), _SIDE)

        def line(first: Any, k: int, start: Any) -> Any:
            place = builder.add(builder.mul(builder.add(first, first.type(k)), width), start)
            return builder.bitcast(builder.gep(array.data, [place]), vector.as_pointer())

        def zipped(left: Any, right: Any, half: int) -> Any:
            order = [4 * half + k // 2 + _SIDE * (k % 2) for k in range(_SIDE)]
            return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), _SIDE)(order))

        lines = [builder.load(line(args[1], k, args[2]), align=4) for k in range(_SIDE)]
        for _ in range(3):  # three perfect shuffles transpose it
            lines = [zipped(lines[k // 2], lines[k // 2 + 4], k % 2) for k in range(_SIDE)]
        for k, values in enumerate(lines):
            builder.store(values, line(args[2], k, args[1]), align=4)

    return types.none(matrix, types.intp, types.intp), emit


@compiled
def mirror(matrix: Array, top: int, bottom: int, left: int, right: int) -> None:
    """Copy matrix[top:bottom, left:right], which lies above the diagonal, across it."""
    if min(bottom - top, right - left) < _SIDE:
        for row in range(top, bottom):
            for column in range(left, right):
                matrix[column, row] = matrix[row, column]
        return
    for first in range(top, bottom, _PANEL):
        for column in range(left, right, _SIDE):
            for row in range(first, min(first + _PANEL, bottom), _SIDE):
                _flip(matrix, min(row, bottom - _SIDE), min(column, right - _SIDE))  # edges overlap
