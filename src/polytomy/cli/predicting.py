"""`polytomy predict`, and the stream of predictions that `polytomy evaluate` shares."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.cli.inputs import load_model
from polytomy.cli.matching import opened_for
from polytomy.cli.messages import say, shows_progress
from polytomy.cli.outputs import check_output, writing
from polytomy.cli.writers import Block, write_csv, write_json
from polytomy.estimators.abstention import predict_if_sure
from polytomy.tables import Table, TableModel
from polytomy.tables.cells import as_text
from polytomy.tables.names import column_names, find_column
from polytomy.tables.notes import counted, note
from polytomy.tables.training import in_natural_order


class Predicted(NamedTuple):
    cells: pd.DataFrame
    labels: Array
    probabilities: Array | None
    top: tuple[Array, ...]  # the best labels and their scores, if any were asked for
    is_unsure: Array  # `labels` has the best guess there


def predict(
    *,
    model: Path,
    data: str,
    output: Path | None,
    proba: bool,
    top: int | None,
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
    top = min(top or 0, len(fitted.classes_))
    ranks = [f"{name}_{rank + 1}" for rank in range(top) for name in ("top", "score")]
    with opened_for(fitted, data, **reading) as (fitted, table):
        kept = [find_column(name, table.columns) for name in keep]
        # Our own columns claim their names first; a kept column of the same name gets a number.
        ours = ["prediction", *ranks, *(f"p_{label}" for label in classes)]
        names = [*column_names([*ours, *kept])[len(ours) :], *ours]
        places = pd.Index(fitted.classes_).get_indexer(classes)
        parts = predictions(fitted, table, proba, kept, top)
        blocks = (_block(part, kept, places) for part in parts)
        with writing(output) as file:
            if as_json:
                write_json(file, names, blocks)
            else:
                write_csv(file, names, blocks, _tag_separator(fitted))
    if output:
        say(f"wrote {output}")


def predictions(
    model: TableModel, table: Table, proba: bool, kept: Sequence[str], top: int = 0
) -> Iterator[Predicted]:
    """Predict a file of any length in bounded memory. The `kept` columns stay as typed."""
    positions = model.schema.locate(table.columns, table.has_header, table.ends_blank)
    ours = {table.columns[place]: model.schema.kinds.get(name) for name, place in positions.items()}
    numbers = [name for name, kind in ours.items() if kind == "number" and name not in kept]
    unknown = [name for name in table.columns if name not in ours and name not in kept]
    if unknown and table.has_header:
        note(f"ignored {listing(unknown)}, which the model doesn't know")
    n_rows = n_unsure = 0
    with tqdm(unit=" rows", unit_scale=True, leave=False, disable=not shows_progress()) as bar:
        for batch in table.batches(*numbers):
            for cells in model.blocks(batch):
                X = model.encoding.encode(model.schema.features(cells, positions, table.decimal))
                yield (part := _predicted(model, cells, X, proba, top))
                n_rows, n_unsure = n_rows + len(cells), n_unsure + int(part.is_unsure.sum())
                bar.update(len(cells))
    say(f"read {counted(n_rows, 'row')} ({table.description})")
    if model.cutoff is not None:
        say(f"left {counted(n_unsure, 'row')} unanswered")


def _predicted(model: TableModel, cells: pd.DataFrame, X: Any, proba: bool, top: int) -> Predicted:
    classifier = model.classifier
    chances = classifier.predict_proba(X) if proba else None
    if model.cutoff is not None:
        labels: Any = predict_if_sure(classifier, X, model.cutoff)
    elif chances is None or model.has_tags:
        labels = classifier.predict(X)
    else:  # the command sets no costs, so `predict` would give the same again
        labels = model.classes_[chances.argmax(axis=1)]
    best = classifier.predict_top(X, top) if top else ()
    return Predicted(cells, np.ma.getdata(labels), chances, best, np.ma.getmaskarray(labels))


def _block(part: Predicted, kept: Sequence[str], places: Array) -> Block:
    probabilities: Any = [] if part.probabilities is None else part.probabilities.T[places]
    ranks = [column for pair in zip(*(item.T for item in part.top), strict=True) for column in pair]
    answers = np.where(part.is_unsure, np.array(None), part.labels)
    return [*(as_text(part.cells[name], ()) for name in kept), answers, *ranks, *probabilities]


def _tag_separator(model: TableModel) -> str | None:
    """That of training or a bar, unless a tag holds it."""
    separator = model.schema.tag_separator or "|"
    return None if any(separator in tag for tag in model.classes_) else separator
