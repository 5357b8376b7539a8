"""Errors and warnings from binary problems, named by their classes and reported once."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from polytomy._checks import listing
from polytomy._warnings import collected_warnings
from polytomy.engines.interface import ColumnWarning
from polytomy.engines.problems import Problems


@contextmanager
def attributed_to(
    problems: Problems, column: int, column_warnings: list[ColumnWarning]
) -> Iterator[None]:
    """Collect this thread's warnings as one column's, and name that column in any error."""
    try:
        with collected_warnings() as collected:
            yield
    except Exception as error:
        name_in_error(error, problems.name(column))
        raise
    column_warnings.extend(ColumnWarning(column, *warning) for warning in collected)


def name_in_error(error: Exception, name: str) -> None:
    """Add to the message and keep the type, which callers may be catching."""
    where = f"(in the binary problem {name!r})"
    if len(error.args) == 1 and isinstance(error.args[0], str):
        error.args = (f"{error.args[0]} {where}",)
    else:
        error.add_note(where)


def report(column_warnings: list[ColumnWarning], problems: Problems) -> None:
    """Give each distinct warning once, with the columns that it came from."""
    sources: dict[tuple[type[Warning], str], set[int]] = {}
    for column, category, message in column_warnings:
        sources.setdefault((category, message), set()).add(column)
    for (category, message), columns in sources.items():
        names = listing([problems.name(column) for column in sorted(columns)[:6]])
        count = f"{len(columns)} of {problems.n_columns} binary problems"
        more = ", ..." if len(columns) > 6 else ""
        warnings.warn(f"{message} (in {count}: {names}{more})", category, stacklevel=2)
