"""How Numba kernels are declared, and the scalar operations that let LLVM vectorise them."""

import math
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numba.extending
from llvmlite import ir

# Numba's cache sees changes to a kernel's own file only. Kernels inline the operations below, so
# this file's checksum goes into their cache names.
_REVISION = zlib.crc32(Path(__file__).read_bytes())

# An operation is written as a function of its types that emits LLVM code, and called with values.
operation: Callable[..., Any] = numba.extending.intrinsic

POSITION_BITS = 12
POSITION_MASK = (1 << POSITION_BITS) - 1


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a kernel that releases the GIL, and cache it on disk where that is possible.

    A kernel allocates nothing, which spares it reference counts in inner loops. It may call
    kernels of its own file and the operations of this one.
    """
    function.__qualname__ += f"_{_REVISION:x}"
    options: dict[str, Any] = {
        "nogil": True,
        "fastmath": {"reassoc", "contract", "nsz"},  # NaN and infinity keep their meaning
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "_nrt": False,
    }
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder for the cache is writable
        return numba.njit(**options)(function)


@operation
def like(context: Any, array: Any, value: Any) -> Any:
    """`value` in `array`'s dtype. A bare literal would turn float32 arithmetic into float64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.cast(builder, args[1], value, array.dtype)

    return array.dtype(array, value), emit


@operation
def fast_exp(context: Any, x: Any) -> Any:
    """exp(x) to a few ulps, in x's precision, without the library call that stops vectorising.

    Results under 1e-30 (float32) or 1e-260 (float64) are 0, because denormals are slow, and
    results stop growing at the reciprocals of those.
    """
    mantissa, bias, limit, terms = (23, 127, 69.0, 8) if x.bitwidth == 32 else (52, 1023, 600.0, 13)
    ln2_high, ln2_low = 0.693145751953125, 1.42860682030941723212e-6

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (value,) = args
        real, whole = value.type, ir.IntType(x.bitwidth)
        fmuladd = builder.module.declare_intrinsic(
            "llvm.fmuladd", [real], ir.FunctionType(real, [real] * 3)
        )
        too_small = builder.fcmp_ordered("<", value, real(-limit))
        value = builder.select(builder.fcmp_ordered(">", value, real(limit)), real(limit), value)
        # Adding this rounds x / ln 2 to a whole number k, left in the low bits with the bias.
        rounder = real(1.5 * 2.0**mantissa + bias)
        shifted = builder.call(fmuladd, [value, real(1 / math.log(2)), rounder])
        k = builder.fsub(shifted, rounder, flags=("contract",))
        rest = builder.call(fmuladd, [k, real(-ln2_high), value])
        rest = builder.call(fmuladd, [k, real(-ln2_low), rest])
        series = real(1 / math.factorial(terms - 1))
        for power in reversed(range(terms - 1)):
            series = builder.call(fmuladd, [series, rest, real(1 / math.factorial(power))])
        two_to_k = builder.shl(builder.bitcast(shifted, whole), whole(mantissa))
        result = builder.fmul(series, builder.bitcast(two_to_k, real))
        return builder.select(too_small, real(0.0), result)

    return x(x), emit


@operation
def ranked(context: Any, value: Any, position: Any) -> Any:
    """An integer that sorts as `value` does, with `position` in place of its lowest bits.

    LLVM vectorises an integer maximum but not an argmax; the maximum of these gives both.
    """
    width = value.bitwidth

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = ir.IntType(width)
        bits = builder.bitcast(args[0], whole)
        flip = builder.lshr(builder.ashr(bits, whole(width - 1)), whole(1))
        order = builder.and_(builder.xor(bits, flip), whole(~POSITION_MASK))
        return builder.or_(order, context.cast(builder, args[1], position, signature.return_type))

    return numba.types.Integer.from_bitwidth(width)(value, position), emit
