"""Wall-clock time without the costs that a process pays only once."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from time import perf_counter
from typing import Any, TypeVar

Result = TypeVar("Result")


def timed(call: Callable[[], Result]) -> tuple[Result, float]:
    """A call's result and seconds. If it imported or compiled anything, those of a second call.

    A warm-up on a few rows would not do: engines choose their kernels by the size of the problem.
    """
    n_modules = len(sys.modules)
    with _compilations() as compilations:
        first = _timed_once(call)
    if len(sys.modules) == n_modules and not (compilations and compilations.buffer):
        return first
    del first  # it may be a large model
    return _timed_once(call)


def _timed_once(call: Callable[[], Result]) -> tuple[Result, float]:
    start = perf_counter()
    result = call()
    return result, perf_counter() - start


def _compilations() -> AbstractContextManager[Any]:
    """Record Numba's work, if it is in use. It takes this lock to read its disk cache too."""
    events = sys.modules.get("numba.core.event")
    return events.install_recorder("numba:compiler_lock") if events else nullcontext()
