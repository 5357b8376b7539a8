"""Text that a spreadsheet would run, for everything that writes CSV."""

import re

_OPENING = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-][$€£¥]?[.,]?\d[\d.,' ]*([eE][+-]?\d+)?[%$€£¥]?")


def is_formula(text: str) -> bool:
    """Whether a cell needs a leading apostrophe to stay text in a spreadsheet.

    >>> [is_formula(text) for text in ("=1+1", "-1+1", "@x", "-1.5e3", "a=b")]
    [True, True, True, False, False]
    """
    return bool(_OPENING.match(text)) and not _SIGNED_NUMBER.fullmatch(text)
