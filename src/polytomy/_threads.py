"""Threads for work that releases the GIL."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import joblib

from polytomy._blas import serial_blas, serial_in_this_thread

T = TypeVar("T")

_cpu_count = cache(joblib.cpu_count)


class ThreadPool:
    """Up to `size` threads, the caller's included. Nested maps use whichever are idle.

    Callers cut their work into pieces without regard to `size`, so results don't depend on it.
    """

    def __init__(self, size: int = 1) -> None:
        self.size = size
        self._idle = threading.Semaphore(size - 1)
        # It starts threads only as they are needed. Those that wait don't count toward `size`.
        self._executor = ThreadPoolExecutor(2**10, "polytomy")
        self._stopped = False

    def check(self) -> None:
        """Stop here if another thread has failed or the user has interrupted."""
        if self._stopped:
            raise CancelledError

    def map(
        self, function: Callable[[Any], T], items: Sequence[Any], limit: int | None = None
    ) -> list[T]:
        """`function` of each item, in order, with at most `limit` running at once."""
        results: list[Any] = [None] * len(items)
        queue = enumerate(items)
        errors: list[BaseException] = []
        assistants: list[Future[None]] = []
        most = min(limit or self.size, self.size) - 1

        def work(before_each: Callable[[int], None] = lambda index: None) -> None:
            try:
                for index, item in queue:
                    self.check()
                    before_each(index)
                    results[index] = function(item)
            except BaseException as error:
                errors.append(error)
                self._stopped = True

        def recruit(index: int) -> None:
            wanted = min(most, len(assistants) + len(items) - index - 1)
            while len(assistants) < wanted and self._idle.acquire(blocking=False):
                done: Future[None] = Future()
                try:
                    self._executor.submit(self._assist, work, done)
                except RuntimeError:  # the system has no thread to give, so we do without
                    if done.cancel():  # the call stays queued, for any thread that falls free
                        return
                assistants.append(done)

        work(recruit)
        if assistants:
            with self.resting():
                wait(assistants)
        if errors:
            raise min(errors, key=lambda error: isinstance(error, CancelledError))
        return results

    @contextmanager
    def resting(self) -> Iterator[None]:
        """Leave this thread's core to the others while it waits. After an error, for good."""
        self._idle.release()
        yield
        self._idle.acquire()

    def _assist(self, work: Callable[[], None], done: Future[None]) -> None:
        try:
            if done.set_running_or_notify_cancel():
                with serial_in_this_thread():
                    work()
        finally:
            self._idle.release()
            if done.running():
                done.set_result(None)

    def close(self) -> None:
        """Stop, and wait for any threads that an interrupt has left at work."""
        self._stopped = True
        self._executor.shutdown()


@contextmanager
def thread_pool(n_jobs: int | None) -> Iterator[ThreadPool]:
    """A pool of `n_jobs` threads, or of as many as BLAS may use, while BLAS itself uses one."""
    with serial_blas() as blas_threads:
        if n_jobs is None:
            size = blas_threads or _cpu_count()
        else:
            size = n_jobs if n_jobs > 0 else _cpu_count() + 1 + n_jobs
        threads = ThreadPool(max(1, min(size, _cpu_count())))
        try:
            yield threads
        finally:
            threads.close()


def spans(total: int, most: int) -> list[slice]:
    """Cut `range(total)` into the fewest near-equal slices of at most `most`.

    >>> [(span.start, span.stop) for span in spans(10, 4)]
    [(0, 3), (3, 6), (6, 10)]
    """
    count = -(-total // max(most, 1))
    return [slice(total * k // count, total * (k + 1) // count) for k in range(count)]


def vector_spans(n_rows: int, most: int) -> list[slice]:
    """Near-equal blocks, all but the last a multiple of 16 rows, which suits vector loops."""
    unit = 16 if most >= 16 else 1
    groups = spans(-(-n_rows // unit), most // unit)
    return [slice(unit * span.start, min(unit * span.stop, n_rows)) for span in groups]


class Memo:
    """Values that threads share, each computed once. A copy sent elsewhere starts empty."""

    def __init__(self) -> None:
        self._values: dict[Any, Any] = {}
        self._locks: dict[Any, threading.Lock] = {}

    def get(self, key: Any, compute: Callable[[], T], threads: ThreadPool | None = None) -> T:
        """If `compute` works with a pool, naming it lets the waiting threads' cores help."""
        lock = self._locks.setdefault(key, threading.Lock())
        if threads and lock.locked():
            # Holding the lock while waiting for a core could deadlock.
            with threads.resting(), lock:
                pass
        with lock:
            if key not in self._values:
                self._values[key] = compute()
            return self._values[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()
