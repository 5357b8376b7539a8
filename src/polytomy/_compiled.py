"""How Numba kernels are declared, and the scalar operations that let LLVM vectorise them."""

import math
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numba.extending
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.polynomial import Chebyshev, Polynomial

from polytomy._compiler import kernel
from polytomy._types import Array


@cache
def _revision(module: str) -> int:
    """A checksum of a module's file, and of the files whose kernels and operations it imports.

    Numba's cache sees changes to a kernel's own file only, so this goes into its name there.
    """
    contents = vars(sys.modules[module])
    kinds = type(like), numba.core.dispatcher.Dispatcher
    imported = {item.__module__ for item in list(contents.values()) if isinstance(item, kinds)}
    others = sorted({__name__, *imported} - {module})
    sources = repr([*map(_revision, others)]).encode() + Path(contents["__file__"]).read_bytes()
    return zlib.crc32(sources)


# An operation is written as a function of its types that emits LLVM code, and called with values.
operation: Callable[..., Any] = numba.extending.intrinsic


def compiled(function: Callable[..., Any], counts_references: bool = False) -> Any:
    """Compile a kernel that releases the GIL, and cache it on disk where that is possible.

    A kernel allocates nothing, which spares it reference counts in inner loops. It may call the
    kernels and operations of its own file, and those that its file imports by name.
    """
    function.__qualname__ += f"_{_revision(function.__module__):x}"
    options: dict[str, Any] = {
        "nogil": True,
        "fastmath": {"reassoc", "contract", "nsz"},  # NaN and infinity keep their meaning
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "_nrt": counts_references,
    }
    return kernel(function, options)


def compiled_with_blas(function: Callable[..., Any]) -> Any:
    """The same, for a kernel that calls `np.dot`."""
    return compiled(function, counts_references=True)


@operation
def like(context: Any, array: Any, value: Any) -> Any:
    """`value` in `array`'s dtype. A bare literal would turn float32 arithmetic into float64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.cast(builder, args[1], value, array.dtype)

    return array.dtype(array, value), emit


@operation
def epsilon(context: Any, array: Any) -> Any:
    """The relative rounding of `array`'s dtype. `np.finfo` would take a while to compile."""
    value = float(np.finfo(str(array.dtype)).eps)
    return types.float64(array), lambda context, *_: context.get_constant(types.float64, value)


@operation
def prefetch(context: Any, array: Any, index: Any) -> Any:
    """Start fetching the element `index` of a C-ordered array into the processor's cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(prefetch, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.none(array, index), emit


def _economised(series: Any, domain: list[float], terms: int) -> list[float]:
    """A power series with its high powers folded into the low ones, as Chebyshev showed."""
    folded = Polynomial(series).convert(kind=Chebyshev, domain=domain).truncate(terms)
    return folded.convert(kind=Polynomial).coef.real.tolist()


def emit_function(builder: Any, name: str, *operands: Any) -> Any:
    """A call of one of LLVM's own functions, on numbers or on vectors of them."""
    real = operands[0].type
    is_vector = isinstance(real, ir.VectorType)
    suffix = f"v{real.count}{real.element.intrinsic_name}" if is_vector else real.intrinsic_name
    form = ir.FunctionType(real, [real] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, form, f"llvm.{name}.{suffix}")
    return builder.call(function, operands)


def _multiply_add(builder: Any, *operands: Any) -> Any:
    return emit_function(builder, "fmuladd", *operands)


def _polynomial(builder: Any, coefficients: list[float], power: Any) -> Any:
    """Estrin's scheme: unlike Horner's, its steps don't each wait for the last."""
    series = [power.type(term) for term in coefficients]
    while len(series) > 1:
        pairs = zip(series[::2], series[1::2], strict=False)
        odd_one = series[len(series) // 2 * 2 :]
        series = [_multiply_add(builder, high, power, low) for low, high in pairs] + odd_one
        power = builder.fmul(power, power, flags=("contract",))
    return series[0]


@operation
def fast_exp(context: Any, x: Any) -> Any:
    """exp(x) for x <= 0, to a few ulps, without the library call that would stop vectorising.

    Results under 1e-30 (float32) or 1e-260 (float64) are 0, because denormals are slow.
    """
    return x(x), lambda context, builder, _, args: emit_exp(builder, args[0], x.bitwidth)


def emit_exp(builder: Any, value: Any, bits: int) -> Any:
    mantissa, bias, limit, terms = (23, 127, 69.0, 7) if bits == 32 else (52, 1023, 600.0, 12)
    taylor, half = [1 / math.factorial(power) for power in range(1, 20)], math.log(2) / 2
    series = [1.0, *_economised(taylor, [-half, half], terms - 1)]  # exactly 1 at 0
    real, whole = value.type, ir.IntType(bits)
    if isinstance(real, ir.VectorType):
        whole = ir.VectorType(whole, real.count)
    # Adding this rounds x / ln 2 to a whole number k, left in the low bits with the bias.
    rounder = real(1.5 * 2.0**mantissa + bias)
    shifted = _multiply_add(builder, value, real(1 / math.log(2)), rounder)
    k = builder.fsub(shifted, rounder, flags=("contract",))
    rest = _polynomial(builder, series, _multiply_add(builder, k, real(-math.log(2)), value))
    two_to_k = builder.shl(builder.bitcast(shifted, whole), whole(mantissa))
    result = builder.fmul(rest, builder.bitcast(two_to_k, real), flags=("contract",))
    return builder.select(builder.fcmp_ordered("<", value, real(-limit)), real(0.0), result)


@operation
def fast_log1p(context: Any, x: Any) -> Any:
    """log(1 + x) for x in [0, 1], to a few ulps. It is 2 artanh(s), where s = x / (2 + x)."""
    series = _economised(2 / np.arange(1, 50, 2), [0, 1 / 9], 5 if x.bitwidth == 32 else 10)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (value,) = args
        s = builder.fdiv(value, builder.fadd(value, value.type(2.0)))
        # The floor changes no digit, and keeps the powers of the square from being denormal.
        square = _multiply_add(builder, s, s, value.type(1e-9 if x.bitwidth == 32 else 1e-18))
        return builder.fmul(s, _polynomial(builder, series, square))

    return x(x), emit


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An uninitialised array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    skip = -raw.__array_interface__["data"][0] % 64
    return raw[skip : skip + size].view(dtype).reshape(shape)
