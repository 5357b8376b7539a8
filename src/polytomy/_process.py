"""Changing global state safely, however threads overlap."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Generic, TypeVar

T = TypeVar("T")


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
