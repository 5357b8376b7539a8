"""Opening new data for a model, with what the model knows: its columns, classes and indices."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from polytomy.cli.inputs import opened
from polytomy.tables import Pairs, ReadOptions, Table, TableModel
from polytomy.tables.cells import as_text
from polytomy.tables.features import parse_pairs
from polytomy.tables.tags import tags_of

_ROWS_TO_JUDGE = 1000


@contextmanager
def opened_for(
    model: TableModel, data: str, shift_indices: int | None, **reading: Any
) -> Iterator[tuple[TableModel, Table]]:
    """DATA, and the model to apply to it."""
    schema = model.schema
    options = ReadOptions(
        **reading,
        known_names=(*schema.kinds, *schema.targets) if schema.has_header else (),
        header_likely=schema.has_header,
        text_classes=tuple(model.classes_) if list(schema.kinds.values()) == ["text"] else (),
    )
    with opened(data, options) as table:
        pairs = model.encoding.parts[0]
        first_rows = (batch.iloc[:_ROWS_TO_JUDGE] for batch in islice(table.batches(), 1))
        if isinstance(pairs, Pairs) and pairs.name in table.kinds:
            for rows in first_rows if shift_indices is None else ():
                _check_index_base(pairs, rows)
            parts = (replace(pairs, indices=pairs.indices - (shift_indices or 0)),)
            model = replace(model, encoding=replace(model.encoding, parts=parts))
        elif shift_indices:
            raise ValueError("--shift-indices is for LIBSVM files")
        elif not (schema.tag_columns or (table.has_header and schema.has_header)):
            for rows in first_rows:
                _check_order(model, table, rows, options.header)
        yield model, table


def _check_index_base(pairs: Pairs, rows: pd.DataFrame) -> None:
    """LIBSVM files count from 0 or from 1, so stop if the indices fit much better one off."""
    indices = parse_pairs(rows[pairs.name]).nonzero()[1]
    n_unknown = {n: np.isin(indices + n, pairs.indices, invert=True).sum() for n in (0, 1, -1)}
    shift = min(n_unknown, key=n_unknown.__getitem__)
    if n_unknown[shift] < n_unknown[0] / 2:
        raise ValueError(
            f"the feature indices run from {indices.min()} to {indices.max()}, and the model's "
            f"from {pairs.indices[0]} to {pairs.indices[-1]}, as if one file counted from 0 and "
            f"the other from 1; give --shift-indices {shift} if so, or --shift-indices 0"
        )


def _check_order(model: TableModel, table: Table, rows: pd.DataFrame, header: bool | None) -> None:
    """Columns that go by their order must have the classes where the target is, and only there."""
    schema, classes = model.schema, set(model.classes_)
    place = schema.locate(table.columns, table.has_header, table.ends_blank).get(schema.target)
    # A file without an unused column, such as a key, is as wide as one without the target.
    used = [name for name in schema.columns if name in schema.kinds or name == schema.target]
    if place is None and len(used) != len(table.columns):
        return
    suspect = used.index(schema.target) if place is None else place
    first, *others = as_text(rows.iloc[:, suspect], schema.no_label)
    if model.has_tags:  # a cell stands for one of its tags
        lists = tags_of(table, rows.iloc[:, [suspect]], schema.no_label, schema.tag_separator)
        first, *others = (tags[0] if tags else "" for tags in lists)
    labels, below = {first, *others} - {""}, set(others) - {""}
    if len(labels) > 1 and (labels <= classes if place is None else not labels & classes):
        has, holds = ("lacks", "the") if place is None else ("has", "none of the")
        raise ValueError(
            f"by its number of columns the data {has} the target, but column {suspect + 1} holds "
            f"{holds} model's classes; give all the columns of training, or only the features"
        )
    is_heading = place is not None and below and below <= classes and not labels <= classes
    if is_heading and header is None and not table.has_header:
        raise ValueError(f"{first!r} may be a heading or a new class; give --header or --no-header")
