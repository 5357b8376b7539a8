"""Remarks about a table that its owner should see, but that stop nothing."""

import warnings


class TableNote(UserWarning):
    """Something was skipped, assumed or looks wrong in a table."""


def note(message: str) -> None:
    warnings.warn(message, TableNote, stacklevel=3)


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row"), counted(2, "class")
    ('1 row', '1,200 rows', '2 classes')
    """
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"
