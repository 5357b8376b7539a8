"""Remarks about a table that its owner should see, but that stop nothing."""

import warnings


class TableNote(UserWarning):
    """Something was skipped, assumed or looks wrong in a table."""


def note(message: str) -> None:
    warnings.warn(message, TableNote, stacklevel=3)
