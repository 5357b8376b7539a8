"""An opened data file, and what can be said about one beforehand."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is None is worked out from its first rows."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip: int | None = None
    sheet: str | None = None
    # Hints for finding the header: names that it should hold, and whether to assume one when
    # nothing in the file tells.
    known_names: tuple[str, ...] = ()
    header_likely: bool = True


@dataclass(frozen=True)
class Table:
    """A file whose layout is known and whose cells are still as they were typed.

    `batches()` reads it from the start, in frames of bounded size that are indexed by line or row
    number. `target` and `kinds` are what the format itself says about its columns.
    `ends_blank` is whether the first lines all end in a separator.
    """

    format: str
    columns: tuple[str, ...]
    batches: Callable[[], Iterator[pd.DataFrame]]
    has_header: bool = True
    decimal: str | None = None
    ends_blank: bool = False
    target: str | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)

    @property
    def description(self) -> str:
        return self.format if self.has_header else f"{self.format}, no header"

    def read(self) -> pd.DataFrame:
        """All rows at once."""
        frames = list(self.batches())
        return pd.concat(frames) if frames else pd.DataFrame(columns=list(self.columns))
