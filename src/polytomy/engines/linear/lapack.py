"""SciPy's BLAS and LAPACK routines, for kernels to call in place and without the GIL."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address

from polytomy._compiled import operation

# Fortran reads a C-ordered array as its transpose, so its lower triangle is our upper one.
UPPER, AS_IS, TRANSPOSED = map(ord, "LNT")


def _routine(library: str, name: str) -> Any:
    """It takes the routine's arguments as a tuple, and returns what is left in the last number.

    It is linked by name, since an address would differ in the next process to load a kernel.
    """
    for prefix in "sd":
        address = get_cython_function_address(f"scipy.linalg.cython_{library}", prefix + name)
        binding.add_symbol(f"polytomy_{prefix}{name}", address)

    def call(context: Any, arguments: Any) -> Any:
        real = next(kind.dtype for kind in arguments if isinstance(kind, types.Array))

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pointers, values = [], cgutils.unpack_tuple(builder, args[0])
            for kind, value in zip(arguments, values, strict=True):
                if isinstance(kind, types.Array):
                    pointer = context.make_array(kind)(context, builder, value).data
                else:  # a little-endian int64 also serves as an int32 or a character
                    wanted = real if isinstance(kind, types.Float) else types.int64
                    number = context.cast(builder, value, kind, wanted)
                    pointer = last = cgutils.alloca_once_value(builder, number)
                pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
            symbol = f"polytomy_{'s' if real == types.float32 else 'd'}{name}"
            form = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
            builder.call(cgutils.get_or_insert_function(builder.module, form, symbol), pointers)
            return builder.load(last)

        return types.int64(arguments), emit

    return operation(call)


syrk = _routine("blas", "syrk")
potrf = _routine("lapack", "potrf")
