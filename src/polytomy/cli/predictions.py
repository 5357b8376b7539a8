"""The stream of predictions that `polytomy predict` writes and `polytomy evaluate` scores."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from polytomy._checks import counted, listing
from polytomy._types import Array
from polytomy.cli.messages import say, shows_progress
from polytomy.estimators.abstention import predict_if_sure
from polytomy.tables import Table, TableModel
from polytomy.tables.notes import note


class Predicted(NamedTuple):
    cells: pd.DataFrame
    labels: Array
    probabilities: Array | None
    top: tuple[Array, ...]  # the best labels and their scores, if any were asked for
    is_unsure: Array  # `labels` has the best guess there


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
