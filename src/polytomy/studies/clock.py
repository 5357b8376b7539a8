"""Wall-clock time without the costs that a process pays only once."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from time import perf_counter
from typing import Any, TypeVar

Result = TypeVar("Result")


def timed(call: Callable[[], Result]) -> tuple[Result, float]:
    """A call's result and seconds. If it imported or compiled anything, those of a second call.

    A warm-up on a few rows would not do: engines choose their kernels by the size of the problem.
    """
    events = sys.modules.get("numba.core.event")  # Numba takes its lock to read its cache too
    for _ in range(2):
        result: Any = None  # the first call's may be a large model
        n_modules, start = len(sys.modules), perf_counter()
        with events.install_recorder("numba:compiler_lock") if events else nullcontext() as locks:
            result, seconds = call(), perf_counter() - start
        if len(sys.modules) == n_modules and not (locks and locks.buffer):
            break
    return result, seconds
