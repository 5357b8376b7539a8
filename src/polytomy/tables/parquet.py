"""Parquet files."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from polytomy._checks import listing
from polytomy.tables.compression import open_bytes
from polytomy.tables.names import column_names
from polytomy.tables.notes import note
from polytomy.tables.table import ReadOptions, Table

_BATCH_CELLS, _BATCH_ROWS = 1 << 20, 1 << 15


def open_parquet(path: Path, options: ReadOptions) -> Table:
    if options.skip:
        raise ValueError("--skip counts lines, and a Parquet file has none")
    with open_bytes(path) as file:
        schema = pyarrow.parquet.read_schema(file)
    if nested := [field.name for field in schema if _is_nested(field.type)]:
        note(f"left out {listing(nested)}: a cell there holds several values")
    stored = [name for name in schema.names if name not in nested and "__index_level_" not in name]
    # pandas stores its index last, where it would be taken for the target.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    columns = column_names(stored := sorted(stored, key=lambda name: name not in index))
    kinds = {new: "row names" for old, new in zip(stored, columns, strict=True) if old in index}
    batches = partial(_batches, path, stored)
    return Table("Parquet", columns, batches, decimal=options.decimal, kinds=kinds)


def _is_nested(kind: Any) -> bool:
    """Whether a cell holds several values, other than a list that may be a row's labels."""
    item = getattr(kind := getattr(kind, "storage_type", kind), "value_type", kind)
    return pa.types.is_nested(kind) and (pa.types.is_nested(item) or pa.types.is_floating(item))


def _batches(path: Path, stored: list[str], *_: str) -> Iterator[pd.DataFrame]:
    row, size = 1, min(_BATCH_ROWS, _BATCH_CELLS // max(len(stored), 1) + 1)
    with open_bytes(path) as raw:
        file = pyarrow.parquet.ParquetFile(raw, pre_buffer=False, buffer_size=1 << 16)
        for batch in file.iter_batches(size, columns=stored):
            columns = zip(column_names(stored), map(_plain, batch.columns), strict=True)
            yield pd.DataFrame(dict(columns)).set_axis(range(row, row + len(batch)))
            row += len(batch)


def _plain(column: Any) -> pd.Series:
    """A column of a type that pandas can work with."""
    if pa.types.is_dictionary(column.type):
        return _plain(column.dictionary_decode())
    if getattr(column.type, "extension_name", "") == "pandas.period":
        return column.to_pandas().dt.start_time
    if isinstance(column.type, pa.BaseExtensionType) or re.search("list|view", str(column.type)):
        return pd.Series([tuple(c) if isinstance(c, list) else c for c in column.to_pylist()])
    return pd.Series(pd.arrays.ArrowExtensionArray(column))
