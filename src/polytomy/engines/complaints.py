"""Errors and warnings from binary problems, named by their classes and reported once."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from polytomy._checks import listing
from polytomy._threads import ProcessWide
from polytomy.engines.seam import Complaint, Problems

_current = threading.local()


@contextmanager
def _divert_warnings() -> Iterator[None]:
    """Not `catch_warnings`: if another thread's overlapped it, it would never be undone."""
    show, filters = warnings.showwarning, warnings.filters
    entry = "always", None, Warning, None, 0

    def divert(message: Any, category: type[Warning], *where: Any) -> None:
        problem = getattr(_current, "problem", None)
        if problem is None:
            show(message, category, *where)
        else:
            problem[1].append(Complaint(problem[0], category, str(message)))

    with warnings.catch_warnings():  # only to make Python forget which warnings it has shown
        pass
    filters.insert(0, entry)  # type: ignore[attr-defined]
    warnings.showwarning = divert  # type: ignore[assignment]
    try:
        yield
    finally:
        warnings.showwarning = show
        for current in (filters, warnings.filters):
            current[:] = [item for item in current if item is not entry]  # type: ignore[index]


_diverted = ProcessWide(_divert_warnings)


@contextmanager
def blaming(problems: Problems, column: int, complaints: list[Complaint]) -> Iterator[None]:
    """Collect this thread's warnings as one column's, and name that column in any error."""
    outer = getattr(_current, "problem", None)
    _current.problem = column, complaints
    try:
        with _diverted:
            yield
    except Exception as error:
        name_in_error(error, problems.name(column))
        raise
    finally:
        _current.problem = outer


def name_in_error(error: Exception, name: str) -> None:
    """Add to the message and keep the type, which callers may be catching."""
    where = f"(in the binary problem {name!r})"
    if len(error.args) == 1 and isinstance(error.args[0], str):
        error.args = (f"{error.args[0]} {where}",)
    else:
        error.add_note(where)


def report(complaints: list[Complaint], problems: Problems) -> None:
    """Give each distinct warning once, with the columns that it came from."""
    sources: dict[tuple[type[Warning], str], set[int]] = {}
    for column, category, message in complaints:
        sources.setdefault((category, message), set()).add(column)
    for (category, message), columns in sources.items():
        names = listing([problems.name(column) for column in sorted(columns)[:6]])
        count = f"{len(columns)} of {problems.targets.splits.n_columns} binary problems"
        more = ", ..." if len(columns) > 6 else ""
        warnings.warn(f"{message} (in {count}: {names}{more})", category, stacklevel=2)
