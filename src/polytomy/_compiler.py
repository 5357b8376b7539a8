"""Numba's compiler, arranged so that a first fit waits less for it and knows why it waits.

Numba gives every function a Python wrapper, optimises it three times and makes machine code of it,
and does most of that again in each function that calls it. Here a kernel that another one calls is
only a *part*, which is optimised once, with the whole that Python calls.
"""

import gc
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from llvmlite import binding
from numba.core import codegen, compiler, registry, types

from polytomy._compile_cache import cached_on_disk
from polytomy._progress import say

# The classes below override private methods, so other versions compile in Numba's own way.
_IS_KNOWN = (0, 62) <= numba.version_info.short <= (0, 68)


@cache
def _announce() -> None:
    if sys.stderr and sys.stderr.isatty():
        say("polytomy is compiling for this machine. It takes some seconds, and is kept for later.")


class _Compiler(compiler.Compiler):
    library_class: Any = None

    def compile_extra(self, func: Any) -> Any:
        _announce()
        if self.library_class:
            self.state.library = self.library_class(self.state.targetctx.codegen(), func.__name__)
            self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # it would search all of the program's objects, many times over
        try:
            return super().compile_extra(func)
        finally:
            if was_collecting:
                gc.enable()


class _Part(codegen.JITCodeLibrary):
    """LLVM code that is only ever linked into other code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, name: str, environment: Any) -> None:
        """Only code that handles Python's objects reads its environment."""


class _Whole(codegen.JITCodeLibrary):
    """One round of optimisation. Unrolled loops would take longer to compile and run no faster."""

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = binding.Linkage.internal
        tuning = binding.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization, tuning.slp_vectorization = True, False
        tuning.loop_unrolling = False
        builder = binding.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _PartCompiler(_Compiler):
    library_class = _Part


class _WholeCompiler(_Compiler):
    library_class = _Whole


class _Kernel(registry.CPUDispatcher):
    part: Any

    @property
    def _numba_type_(self) -> Any:
        """What another kernel sees."""
        return types.Dispatcher(self.part)


def kernel(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """`numba.njit(cache=True, **options)`."""
    # Numba's own rounds of optimisation are what removes reference counts.
    if not _IS_KNOWN or options["_nrt"] or numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return cached_on_disk(numba.njit(pipeline_class=_Compiler, **options)(function))
    whole = numba.njit(pipeline_class=_WholeCompiler, **options)(function)
    whole.__class__ = _Kernel
    options = {**options, "no_cpython_wrapper": True}
    whole.part = numba.njit(pipeline_class=_PartCompiler, **options)(function)
    return cached_on_disk(whole)
