"""What all threads of the process share: changes of global state, and threads kept for reuse."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

T = TypeVar("T")
Action = Callable[[], None]

_IDLE_SECONDS = 1.0


class ProcessWide(Generic[T]):
    """A change of global state that the first thread in makes and the last one out undoes."""

    def __init__(self, change: Callable[[], AbstractContextManager[T]]) -> None:
        self._change = change
        self._stack = ExitStack()
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)  # the users are not in the child

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._stack.close()

    def __enter__(self) -> T:
        with self._lock:
            if self._users == 0:
                self._value = self._stack.enter_context(self._change())
            self._users += 1
            return self._value

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users = max(self._users - 1, 0)
            if self._users == 0:
                self._stack.close()


class _Worker(threading.Thread):
    """Waits a moment for another job, because starting a thread takes as long as a small one."""

    def __init__(self) -> None:
        super().__init__(name="polytomy", daemon=True)
        self.jobs: SimpleQueue[tuple[Action, Action] | None] = SimpleQueue()

    def run(self) -> None:
        while job := self._next_job():
            work, on_done = job
            try:
                work()
                del job, work  # an idle thread must not keep a fit's data alive
                _idle.append(self)
            finally:
                on_done()
            del on_done

    def _next_job(self) -> tuple[Action, Action] | None:
        while True:
            with suppress(Empty):
                return self.jobs.get(timeout=_IDLE_SECONDS)
            with suppress(ValueError):  # it has just been taken, so a job is on its way
                _idle.remove(self)
                return None


_idle: list[_Worker] = []  # each operation on it is atomic, and a worker is whoever's removes it


def run_in_background(work: Action, on_done: Action) -> bool:
    """Call both on another thread. Returns False if the system has no thread to give."""
    try:
        worker = _idle.pop()
    except IndexError:
        worker = _Worker()
        try:
            worker.start()
        except RuntimeError:
            return False
    worker.jobs.put((work, on_done))
    return True


def _end_idle_workers() -> None:
    """From 3.12, Python warns of a fork in a process that has other threads."""
    with suppress(IndexError):
        while worker := _idle.pop():
            worker.jobs.put(None)
            worker.join()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_end_idle_workers, after_in_child=_idle.clear)
