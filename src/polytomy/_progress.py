"""Progress bars for `verbose`."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")
Advance = Callable[[int], Any]

# Work is reported in fractions of a unit, which move the bar but make no readable count.
_BAR = "{l_bar}{bar}| {n:.0f}/{total} {unit} [{elapsed}<{remaining}]"
_COUNTER = "{desc}: {n:.0f} {unit} [{elapsed}]"


def say(message: str) -> None:
    print(message, file=sys.stderr)  # where the bars go


@contextmanager
def progress(title: str, total: int | None, unit: str, verbose: int) -> Iterator[Advance]:
    """Yields a function that any thread may call with the number of units that it has done."""
    if not verbose:
        yield lambda count: None
        return
    from tqdm.auto import tqdm  # not sooner: in a notebook without widgets, the import warns

    lock = threading.Lock()
    form = _BAR if total else _COUNTER
    with tqdm(total=total, desc=title, unit=unit, bar_format=form, smoothing=0, miniters=0) as bar:

        def advance(count: int) -> None:
            with lock:
                bar.update(count)

        yield advance


def tracked(items: Iterable[T], title: str, total: int, unit: str, verbose: int) -> Iterator[T]:
    with progress(title, total, unit, verbose) as advance:
        for item in items:
            yield item
            advance(1)
