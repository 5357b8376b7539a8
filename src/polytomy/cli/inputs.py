"""Opening what the command reads, and saying what was found."""

import os
import shlex
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import pandas as pd

from polytomy._checks import listing
from polytomy.cli.messages import say
from polytomy.storage import ModelFileError, load
from polytomy.tables import ReadOptions, Table, TableModel, TrainingSet, training_set
from polytomy.tables.files import open_table
from polytomy.tables.notes import counted


@contextmanager
def opened(data: str, options: ReadOptions) -> Iterator[Table]:
    """Open DATA. What can be read only once, such as a pipe, goes through a temporary file."""
    if data != "-" and not Path(data).is_fifo():
        yield open_table(data, options)
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "data")
        with click.open_file(data, "rb") as stream, copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        yield open_table(copy, options)


def read_training_set(
    data: str,
    *,
    target: str | None,
    drop: Sequence[str],
    kinds: dict[str, str],
    no_label: Sequence[str],
    single_label: bool,
    **reading: Any,
) -> TrainingSet:
    options = ReadOptions(**reading, known_names=(target,) if target else ())
    with opened(data, options) as table:
        rows = training_set(
            table, target, drop=drop, kinds=kinds, no_label=no_label, single_label=single_label
        )
    _describe(os.path.basename(data), table, rows)
    return rows


def _describe(name: str, table: Table, rows: TrainingSet) -> None:
    schema, n_rows = rows.schema, len(rows.labels) + rows.n_unlabelled
    has_columns = "sparse" not in table.kinds.values()
    width = f", {counted(len(schema.columns), 'column')}" if has_columns else ""
    say(f"read {name}: {counted(n_rows, 'row')}{width} ({table.description})")
    for kind, count in Counter(schema.kinds.values()).items():
        if kind != "sparse":
            names = [name for name in schema.kinds if schema.kinds[name] == kind]
            say(f"columns: {count} {kind}: {listing(names, 4)}")
    sizes = pd.Series(rows.labels).value_counts()
    span = " to ".join(f"{size:,}" for size in sorted({sizes.min(), sizes.max()}))
    say(f"target {schema.target!r}: {len(sizes):,} classes of {span} rows: {listing(rows.classes)}")
    if rows.n_unlabelled:
        say(f"left out {counted(rows.n_unlabelled, 'row')} without a label")


def load_model(path: Path, trust: Sequence[str]) -> TableModel:
    try:
        model = load(path, trusted=trust)
    except ModelFileError as error:
        if not error.untrusted:
            raise
        raise ValueError(
            f"{path} holds types that aren't trusted by default; if you know where it comes from, "
            f"add {trust_options(error.untrusted)}"
        ) from error
    if not isinstance(model, TableModel):
        raise ValueError(
            f"{path} holds a {type(model).__name__} saved from Python, which doesn't say how to "
            "read a table; the command needs a file from `polytomy fit`"
        )
    return model


def trust_options(names: Sequence[str]) -> str:
    return " ".join(f"--trust {shlex.quote(name)}" for name in names)
