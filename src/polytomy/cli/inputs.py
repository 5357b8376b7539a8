"""Opening what the command reads, and saying what was found."""

import os
import re
import shlex
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from polytomy._checks import counted, listing
from polytomy.cli.messages import say
from polytomy.storage import ModelFileError, load
from polytomy.tables import ReadOptions, Table, TableModel, TrainingSet, training_set
from polytomy.tables.files import open_table
from polytomy.tables.labels import class_sizes

_EMPTY_CELLS = "; if an empty cell means not yet labelled, give --no-label ''"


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
    tag_separator: str,
    **reading: Any,
) -> TrainingSet:
    names = [part for part in re.split(r",|\.\.", target or "") if not part.isdecimal()]
    options = ReadOptions(**reading, known_names=(target, *names) if target else ())
    labels: dict[str, Any] = {
        "no_label": no_label,
        "single_label": single_label,
        "tag_separator": tag_separator,
    }
    with opened(data, options) as table:
        rows = training_set(table, target, drop=drop, kinds=kinds, **labels)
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
    sizes, what = class_sizes(rows.labels), "tags" if rows.has_tags else "classes"
    span = " to ".join(f"{size:,}" for size in sorted({sizes.min(), sizes.max()}))
    target = listing(schema.targets, 3)
    say(f"target {target}: {len(sizes):,} {what} of {span} rows: {listing(rows.classes)}")
    if n_untagged := sum(not tags for tags in rows.labels):
        hint = "" if "" in schema.no_label or schema.tag_columns else _EMPTY_CELLS
        say(f"learning that {counted(n_untagged, 'row')} should get no tag{hint}")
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
