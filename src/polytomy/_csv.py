"""What data files and codebook files share: their separator, and cells that look like formulas."""

import re
from collections import Counter

from polytomy._extras import require

SPACES = " "  # runs of spaces and tabs
ONE_COLUMN = "\x1f"  # a control character that no line holds
_MARKS = ",;\t|"
_QUOTED = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_SAMPLE_CHARACTERS = 20_000
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-][$€£¥]?[.,]?\d[\d.,' ]*([eE][+-]?\d+)?[%$€£¥]?")


def is_formula(text: str) -> bool:
    """Whether a cell needs a leading apostrophe to stay text in a spreadsheet.

    >>> [is_formula(text) for text in ("=1+1", "-1+1", "@x", "-1.5e3", "a=b")]
    [True, True, True, False, False]
    """
    return bool(_FORMULA.match(text)) and not _SIGNED_NUMBER.fullmatch(text)


def find_separator(text: str) -> str:
    r"""A comma, semicolon, tab, bar or `SPACES`, or `ONE_COLUMN` if the lines hold one cell each.

    >>> find_separator("1,5;2\n3;4,5\n"), find_separator('1  "a, b"\n2 c\n')
    (';', ' ')

    Raises
    ------
    ValueError
        If several fit equally well.
    """
    lines = [line for line in re.split("[\r\n]", _QUOTED.sub("0", text)) if line.strip()]
    marks = [mark for mark in _MARKS if sum(mark in line for line in lines) > 0.3 * len(lines)]
    widths = Counter(len(line.split()) for line in lines)
    if marks == ["\t"] and len(widths) == 1 and _is_aligned(lines):
        return SPACES
    if marks:
        return marks[0] if len(marks) == 1 else _best(marks, lines)
    is_regular = any(width > 1 and n > 0.7 * len(lines) for width, n in widths.items())
    return SPACES if is_regular else ONE_COLUMN


def _is_aligned(lines: list[str]) -> bool:
    """Whether the tabs in lines of equally many words are padding, rather than one to a cell."""
    gaps = [re.findall(r"(?<=\S) +(?=\S)", line) for line in lines]
    is_uneven = len({line.count("\t") for line in lines}) > 1
    return (is_uneven and not any(gaps)) or all("  " in max(row, default="") for row in gaps)


def _best(marks: list[str], lines: list[str]) -> str:
    clevercsv = require("clevercsv", extra="tables", purpose="Choosing among several separators")
    sample = "\n".join(lines[: max(5, _SAMPLE_CHARACTERS // max(map(len, lines)))])
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), marks)
    if dialect is None or not dialect.delimiter:
        raise ValueError(f"the separator may be {' or '.join(map(repr, marks))}")
    return dialect.delimiter
