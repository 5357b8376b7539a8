"""A Numba type for 16 values in SIMD registers, with the arithmetic of a number.

LLVM unrolls a loop of 16 instead of vectorising it, and keeps a row of an array in memory.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from polytomy._compiled import aligned, emit_exp, emit_function, operation
from polytomy._types import Array

SIMD_WIDTH = 16  # float32 values in a cache line
Lanes = Any  # in annotations


def zeros(n_rows: int, dtype: Any) -> Array:
    """Rows x SIMD_WIDTH, with each row on cache lines of its own."""
    array = aligned((n_rows, SIMD_WIDTH), dtype)
    array[:] = 0
    return array


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        super().__init__(name=f"Lanes({dtype})")
        self.dtype = dtype


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        real = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(real, SIMD_WIDTH))


def _among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _LanesType)), None)


def _vector(context: Any, builder: Any, lanes: Any, kind: Any, value: Any) -> Any:
    """`value`, repeated in every lane if it is a number."""
    if kind == lanes:
        return value
    number, index = context.cast(builder, value, kind, lanes.dtype), ir.IntType(32)
    first = builder.insert_element(context.get_value_type(lanes)(None), number, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, SIMD_WIDTH)(None))


def _vectors(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    pairs = zip(signature.args, args, strict=True)
    return [_vector(context, builder, signature.return_type, *pair) for pair in pairs]


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    row = context.cast(builder, args[1], signature.args[1], types.int64)
    vector = ir.VectorType(context.get_value_type(signature.args[0].dtype), SIMD_WIDTH)
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [row])


@operation
def load(context: Any, array: Any, row: Any) -> Any:
    """A row of a C-ordered array that is `SIMD_WIDTH` wide."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _LanesType(array.dtype)(array, row), emit


@operation
def store(context: Any, array: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.none(array, row, lanes), emit


@operation
def zero_like(context: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return _LanesType(array.dtype)(array), emit


@operation
def if_positive(context: Any, test: Any, then: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        test, then, otherwise = _vectors(context, builder, signature, args)
        return builder.select(builder.fcmp_ordered(">", test, test.type(None)), then, otherwise)

    return test(test, then, otherwise), emit


@operation
def magnitude(context: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda context, builder, _, args: emit_function(builder, "fabs", *args)


@operation
def exp(context: Any, lanes: Any) -> Any:
    """As `fast_exp`."""
    bits = lanes.dtype.bitwidth
    return lanes(lanes), lambda context, builder, _, args: emit_exp(builder, args[0], bits)


def _define(instruction: str, *symbols: Any) -> None:
    @operation
    def apply(context: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            operands = _vectors(context, builder, signature, args)
            return getattr(builder, instruction)(*operands, flags=("contract",))

        return _among(left, right)(left, right), emit

    def implement(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures
        return (lambda left, right: apply(left, right)) if _among(left, right) else None

    for symbol in symbols:
        overload(symbol)(implement)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
