"""Holding BLAS to one thread while our own threads call it, and giving its threads back."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from polytomy._process import ProcessWide

# joblib sets these in its worker processes. Accelerate, which has no controller, reads the first.
_LIMIT_VARIABLES = "VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"


@cache
def _libraries() -> tuple[list[Any], list[Any]]:
    """Those whose limit is known to be the whole process's, and those where it may be a thread's.

    MKL's and OpenMP's are a thread's own. Any other library is safe among them too: a thread gives
    back only what it took.
    """
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    shared = [
        library
        for library in found
        if library.internal_api == "openblas" and library.threading_layer != "openmp"
    ]
    return shared, [library for library in found if library not in shared]


def _set_threads(library: Any, threads: int) -> None:
    # From threadpoolctl 3.8, the thread that sets OpenBLAS's limit owns it, and other threads'
    # calls do nothing. Our first thread in need not be our last one out, so none may own it.
    disown = getattr(library, "clear_controlling_thread", lambda force: None)
    disown(force=True)
    library.set_num_threads(threads)
    disown(force=True)


@contextmanager
def _one_thread(libraries: list[Any]) -> Iterator[list[int]]:
    """Yields how many threads each library had."""
    before = [(library, library.get_num_threads()) for library in libraries]
    parallel = [(library, threads) for library, threads in before if (threads or 1) > 1]
    try:
        for library, _ in parallel:
            _set_threads(library, 1)
        yield [threads for _, threads in before if threads]
    finally:
        for library, threads in parallel:
            if library.get_num_threads() == 1:  # or else someone has set a limit since
                _set_threads(library, threads)


_serial_in_process = ProcessWide(lambda: _one_thread(_libraries()[0]))


def serial_in_this_thread() -> AbstractContextManager[list[int]]:
    """For a thread that works on behalf of one inside `serial_blas`."""
    return _one_thread(_libraries()[1])


@contextmanager
def serial_blas() -> Iterator[int | None]:
    """Give every BLAS one thread, and yield how many it was allowed before, if there is a limit."""
    with _serial_in_process as shared, serial_in_this_thread() as own:
        yield min(shared + own or _limits_in_environment(), default=None)


def _limits_in_environment() -> list[int]:
    values = (os.environ.get(name, "") for name in _LIMIT_VARIABLES)
    return [int(value) for value in values if value.isdecimal() and int(value) > 0]
