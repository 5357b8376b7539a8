"""An opened data file, and what can be said about one beforehand."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import pandas as pd

from polytomy.tables.cells import NO_LABEL


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is None is worked out from its first rows."""

    separator: str | None = None
    quotes: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip: int | None = None
    sheet: str | None = None
    ignore_weights: bool = False
    # What is known: names that the header should hold, whether to assume a header when nothing in
    # the file tells, and the classes of a model whose only feature is text.
    known_names: tuple[str, ...] = ()
    header_likely: bool = True
    text_classes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    """A file whose columns are known and whose cells are still as they were typed.

    `batches(*numbers)` reads it from the start, in frames of bounded size that are indexed by line
    or row number; the columns named in `numbers` may come already parsed. A list is a tuple there.
    `ends_blank` is whether the first lines all end in a separator. The fields after it are what
    the format itself says about its columns.
    """

    format: str
    columns: tuple[str, ...]
    batches: Callable[..., Iterator[pd.DataFrame]]
    has_header: bool = True
    decimal: str | None = None
    ends_blank: bool = False
    target: str | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)
    no_label: tuple[str, ...] = NO_LABEL

    @property
    def description(self) -> str:
        return self.format if self.has_header else f"{self.format}, no header"

    def read(self) -> pd.DataFrame:
        """All rows at once."""
        if not (frames := list(self.batches())):
            raise ValueError("the file has a header but no rows")
        return pd.concat(frames)
