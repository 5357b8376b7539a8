"""A Numba type for 16 float32 values in SIMD registers, with the arithmetic of a number.

LLVM unrolls a loop of 16 instead of vectorising it, and keeps a row of an array in memory.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from polytomy._compiled import operation
from polytomy.engines.linear.simd import SIMD_WIDTH

Lanes = Any  # in annotations
_VECTOR = ir.VectorType(ir.FloatType(), SIMD_WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _LanesType()


def _vectors(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The arguments, with any number repeated in every lane."""

    def vector(kind: Any, value: Any) -> Any:
        if kind == _LANES:
            return value
        number = context.cast(builder, value, kind, types.float32)
        first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), SIMD_WIDTH)(None))

    return list(map(vector, signature.args, args))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    row = context.cast(builder, args[1], signature.args[1], types.int64)
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


@operation
def load(context: Any, array: Any, row: Any) -> Any:
    """A row of a C-ordered float32 array that is `SIMD_WIDTH` wide."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _LANES(array, row), emit


@operation
def store(context: Any, array: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.none(array, row, lanes), emit


@operation
def repeated(context: Any, number: Any) -> Any:
    return _LANES(number), lambda *call: _vectors(*call)[0]


@operation
def if_positive(context: Any, test: Any, then: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        test, then, otherwise = _vectors(context, builder, signature, args)
        return builder.select(builder.fcmp_ordered(">", test, _VECTOR(None)), then, otherwise)

    return _LANES(test, then, otherwise), emit


@operation
def magnitude(context: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, name = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.fabs.v{SIMD_WIDTH}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return _LANES(lanes), emit


def _define(instruction: str, *symbols: Any) -> None:
    @operation
    def apply(context: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            operands = _vectors(context, builder, signature, args)
            return getattr(builder, instruction)(*operands, flags=("contract",))

        return _LANES(left, right), emit

    def implement(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures
        return (lambda left, right: apply(left, right)) if _LANES in (left, right) else None

    for symbol in symbols:
        overload(symbol)(implement)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
