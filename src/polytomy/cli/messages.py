"""Lines for standard error, which never carry results."""

import re
import sys

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    r"""Text from the data, made unable to move the cursor, change colours or reverse a line.

    >>> print(printable("\x1b[31mred\n"))
    \x1b[31mred\n
    """
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    print(printable(re.sub(r"\s*\n\s*", " ", message).strip()), file=sys.stderr)


def shows_progress() -> int:
    """The `verbose` to pass on: a bar would only litter a log file."""
    return int(sys.stderr.isatty())
