"""`polytomy predict`, and the stream of predictions that `polytomy evaluate` shares."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from tqdm import tqdm

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.cli.inputs import load_model
from polytomy.cli.matching import opened_for
from polytomy.cli.messages import say, shows_progress
from polytomy.cli.outputs import check_output, writing
from polytomy.cli.writers import Block, write_csv, write_json
from polytomy.tables import Table, TableModel
from polytomy.tables.cells import as_text
from polytomy.tables.names import column_names, find_column
from polytomy.tables.notes import counted, note
from polytomy.tables.training import in_natural_order


class Predicted(NamedTuple):
    cells: pd.DataFrame
    labels: Array
    probabilities: Array | None


def predict(
    *,
    model: Path,
    data: str,
    output: Path | None,
    proba: bool,
    keep: Sequence[str],
    as_json: bool,
    trust: Sequence[str],
    **reading: Any,
) -> None:
    check_output(output, model, data)
    if output and output.suffix.lower() in (".xlsx", ".xls", ".parquet", ".gz", ".zip"):
        raise ValueError(f"predictions are CSV or JSON text, so {output} would be misnamed")
    fitted = load_model(model, trust)
    if proba and not hasattr(fitted, "predict_proba"):
        raise ValueError(f"{model} has no probabilities; fit it with --probability")
    classes = in_natural_order(fitted.classes_) if proba else []
    with opened_for(fitted, data, **reading) as (fitted, table):
        kept = [find_column(name, table.columns) for name in keep]
        # Our own columns claim their names first; a kept column of the same name gets a number.
        ours = ["prediction", *(f"p_{label}" for label in classes)]
        names = [*column_names([*ours, *kept])[len(ours) :], *ours]
        places = pd.Index(fitted.classes_).get_indexer(classes)
        parts = predictions(fitted, table, proba, kept)
        blocks = (_block(part, kept, places) for part in parts)
        with writing(output) as file:
            (write_json if as_json else write_csv)(file, names, blocks)
    if output:
        say(f"wrote {output}")


def predictions(
    model: TableModel, table: Table, proba: bool, kept: Sequence[str]
) -> Iterator[Predicted]:
    """Predict a file of any length in bounded memory. The `kept` columns stay as typed."""
    positions = model.schema.locate(table.columns, table.has_header, table.ends_blank)
    ours = {table.columns[place]: model.schema.kinds.get(name) for name, place in positions.items()}
    numbers = [name for name, kind in ours.items() if kind == "number" and name not in kept]
    unknown = [name for name in table.columns if name not in ours and name not in kept]
    if unknown and table.has_header:
        note(f"ignored {listing(unknown)}, which the model doesn't know")
    n_rows = 0
    with tqdm(unit=" rows", unit_scale=True, leave=False, disable=not shows_progress()) as bar:
        for batch in table.batches(*numbers):
            for cells in model.blocks(batch):
                X = model.encoding.encode(model.schema.features(cells, positions, table.decimal))
                if proba:  # the command sets no costs, so `predict` would give the same again
                    chances = model.classifier.predict_proba(X)
                    yield Predicted(cells, model.classes_[chances.argmax(axis=1)], chances)
                else:
                    yield Predicted(cells, model.classifier.predict(X), None)
                n_rows += len(cells)
                bar.update(len(cells))
    say(f"read {counted(n_rows, 'row')} ({table.description})")


def _block(part: Predicted, kept: Sequence[str], places: Array) -> Block:
    probabilities: Any = [] if part.probabilities is None else part.probabilities.T[places]
    return [*(as_text(part.cells[name], ()) for name in kept), part.labels, *probabilities]
