"""What a model remembers about the table that it was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from polytomy._checks import counted, expect, expect_strings, listing
from polytomy._types import Array
from polytomy.tables import cells
from polytomy.tables.names import match_names
from polytomy.tables.notes import note

KINDS = ("number", "date", "category", "text", "sparse")


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns of a training table, and how to find and read them in another.

    Attributes
    ----------
    columns : tuple of str
        Every column, used or not, in the file's order.
    has_header : bool
    target : str
        The column of labels, or the first of `tag_columns`.
    kinds : dict
        The kind of each column that the model uses.
    date_layouts : dict
        The `strptime` format of each column of dates.
    no_label : tuple of str
        What, beside an empty cell, marks a row without a label.
    tag_columns : tuple of str
        The target's columns of 0 and 1, if it has one for each tag.
    tag_separator : str
        What stood between the tags in a cell, if anything did.
    """

    columns: tuple[str, ...]
    has_header: bool
    target: str
    kinds: dict[str, str]
    date_layouts: dict[str, str]
    no_label: tuple[str, ...]
    tag_columns: tuple[str, ...] = ()
    tag_separator: str = ""

    @property
    def targets(self) -> tuple[str, ...]:
        return self.tag_columns or (self.target,)

    def locate(
        self, present: Sequence[str], has_header: bool, ends_blank: bool = False
    ) -> dict[str, int]:
        """Where our columns are among another table's. Every feature must be there."""
        found = match_names(self.columns, present) if has_header else {}
        missing = [name for name in self.kinds if name not in found]
        extra = set(present).difference(self.columns)
        if twice := [name for name in self.kinds if f"{name} (2)" in extra]:
            raise ValueError(f"the data has more than one column named {listing(twice)}")
        if not missing:
            return found
        if not (has_header and self.has_header):
            if has_header != self.has_header and len(present) > 1:
                note("matched columns by their order, as only one of the tables has a header")
            return self._locate_by_order(len(present), ends_blank)
        raise ValueError(
            f"the model needs {counted(len(missing), 'column')} that the data lacks: "
            f"{listing(missing)}; it has {listing(present)}"
        )

    def _locate_by_order(self, width: int, ends_blank: bool) -> dict[str, int]:
        without_target = [name for name in self.columns if name not in self.targets]
        for names in (self.columns, without_target, self.kinds):
            if len(names) == width:
                if ends_blank and (last := list(names)[-1]) not in self.targets:
                    note(f"each line ends in a separator, so {last!r} is taken to be missing")
                return {name: position for position, name in enumerate(names)}
        if ends_blank:
            return self._locate_by_order(width - 1, False)
        raise ValueError(
            f"without a header columns go by their order, so there must be {len(self.columns)} as "
            f"in training, or {len(without_target)} without the target, but there are {width}"
        )

    def features(
        self, frame: pd.DataFrame, positions: dict[str, int], decimal: str | None = None
    ) -> pd.DataFrame:
        """The columns that the model uses, under its names, with numbers and dates as floats."""
        chosen = frame.take([positions[name] for name in self.kinds], axis=1)
        chosen.columns = list(self.kinds)
        is_parsed = not self.date_layouts and all(dtype == "float64" for dtype in chosen.dtypes)
        if is_parsed and not (np.abs(values := chosen.to_numpy()) > cells.LARGEST).any():
            return pd.DataFrame(values, frame.index, chosen.columns, copy=False)
        return pd.DataFrame(
            {name: self._read(name, column, decimal) for name, column in chosen.items()},
            index=frame.index,
        )

    def _read(self, name: str, column: pd.Series, decimal: str | None) -> Array:
        if name in self.date_layouts:
            return cells.as_days(column, self.date_layouts[name])
        return cells.as_numbers(column, decimal) if self.kinds[name] == "number" else column.array

    def validate(self) -> None:
        expect_strings(self.columns, "column names")
        expect_strings(self.no_label, "missing labels")
        expect(isinstance(self.has_header, bool) and self.target in self.columns, "target column")
        expect_strings(self.tag_columns, "target column")
        expect(set(self.targets) <= set(self.columns), "target column")
        expect(isinstance(self.tag_separator, str), "target column")
        expect(isinstance(self.kinds, dict) and isinstance(self.date_layouts, dict), "column kinds")
        expect(set(self.kinds) <= set(self.columns) - set(self.targets), "column kinds")
        expect(all(kind in KINDS for kind in self.kinds.values()), "column kinds")
        dates = {name for name, kind in self.kinds.items() if kind == "date"}
        expect(set(self.date_layouts) == dates, "date columns")
        layouts = self.date_layouts.values()
        expect(all(isinstance(layout, str) for layout in layouts), "date columns")
