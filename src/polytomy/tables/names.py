"""Column names: making them, and finding them again however they are typed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

from polytomy._checks import listing
from polytomy.tables.cells import spell

USUAL_TARGETS = ("target", "label", "class")


def unnamed(position: int) -> str:
    """The name of a column without one. Positions count from 0 here, and from 1 for people."""
    return f"column {position + 1}"


def column_names(header: Sequence[Any]) -> tuple[str, ...]:
    """Distinct names for the cells of a header.

    >>> column_names(["", "size ", "size"])
    ('column 1', 'size', 'size (2)')
    """
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for position, cell in enumerate(header):
        name = stem = " ".join(spell(cell).split()) or unnamed(position)
        while name in names:
            repeats[stem] += 1
            name = f"{stem} ({repeats[stem] + 1})"
        names[name] = None
    return tuple(names)


def fold(name: str) -> str:
    """What remains of a name without letter case and the ways to separate words.

    >>> fold("Bill Length (mm)"), fold("billLength_mm"), fold("x_1.1")
    ('billlengthmm', 'billlengthmm', 'x1 1')
    """
    spaced = re.sub(r"[\s_.#()\[\]-]+", " ", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced)


def match_names(wanted: Sequence[str], present: Sequence[str]) -> dict[str, int]:
    """The position of each wanted name: exact matches first, then loose ones that are unique."""
    positions = {name: position for position, name in enumerate(present)}
    found = {name: positions.pop(name) for name in wanted if name in positions}
    unmatched = [name for name in wanted if name not in found]
    seekers, offers = Counter(map(fold, unmatched)), Counter(map(fold, positions))
    loose = {fold(name): position for name, position in positions.items()}
    return found | {
        name: loose[key] for name in unmatched if seekers[key := fold(name)] == offers[key] == 1
    }


def find_columns(reference: str, names: Sequence[str]) -> list[str]:
    """One column, or several with commas between them, where `a..c` is a range.

    >>> find_columns("d,1..b", list("abcd")), find_columns("a,b", ["a", "b", "a,b"])
    (['d', 'a', 'b'], ['a,b'])
    """
    found: list[str] = []
    for part in [reference] if match_names([spell(reference)], names) else reference.split(","):
        ends = [part] if match_names([spell(part)], names) else part.split("..", 1)
        places = [names.index(find_column(end.strip(), names)) for end in ends]
        found += names[min(places) : max(places) + 1]
    return list(dict.fromkeys(found))


def find_column(reference: str, names: Sequence[str]) -> str:
    """The column that a name, or else a position from 1, refers to.

    >>> find_column("2", ["a", "b"]), find_column("A", ["a", "b"])
    ('b', 'a')
    """
    for position in match_names([spell(reference)], names).values():
        return names[position]
    if reference.isdecimal() and 1 <= int(reference) <= len(names):
        return names[int(reference) - 1]
    raise ValueError(
        f"there is no column {reference!r}; give a position from 1 to {len(names)} "
        f"or one of {listing(names, 20)}"
    )
