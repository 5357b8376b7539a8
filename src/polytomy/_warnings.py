"""Collecting one thread's warnings while every other thread's go their usual way.

`catch_warnings` can't: it swaps the process's hooks, and if two threads overlap in it, the swap is
never undone. This adds one filter instead, which matches only in a thread that is collecting and
does nothing anywhere else. A warning that an earlier filter takes is not collected.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from polytomy._process import ProcessWide


class _Current(threading.local):
    collected: list[tuple[type[Warning], str]] | None = None
    message: str | None = None  # of the warning that is being matched


_current = _Current()


class _Matcher(type):
    """Python asks a filter's pattern about the message, and then its class about the category."""

    pattern = "(?!)"  # scikit-learn rebuilds filters from this; the copy matches nothing

    def match(cls, message: str) -> bool:
        _current.message = message
        return True

    def __subclasscheck__(cls, category: type) -> bool:
        message, _current.message = _current.message, None
        if message is None or _current.collected is None:
            return False
        _current.collected.append((category, message))
        return True


class _Collected(Warning, metaclass=_Matcher):
    """The pattern and the category of the filter."""


@contextmanager
def _with_filter() -> Iterator[None]:
    entry = "ignore", _Collected, _Collected, None, 0
    # Only a change made through Python's own functions has it forget the warnings it has shown.
    warnings.simplefilter("ignore", _Collected)
    filters: Any = warnings.filters
    filters.insert(0, entry)
    try:
        yield
    finally:
        lists: Any = filters, warnings.filters  # another thread may have put a copy in its place
        for current in lists:
            current[:] = [item for item in current if item[2] is not _Collected]


_filtering = ProcessWide(_with_filter)


@contextmanager
def collected_warnings() -> Iterator[list[tuple[type[Warning], str]]]:
    """Yields the category and message of each warning from this thread, and shows none of them.

    >>> with collected_warnings() as collected:
    ...     warnings.warn("uneasy")
    >>> collected
    [(<class 'UserWarning'>, 'uneasy')]
    """
    outer, _current.collected = _current.collected, []
    try:
        with _filtering:
            yield _current.collected
    finally:
        _current.collected = outer
