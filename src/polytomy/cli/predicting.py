"""`polytomy predict`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from polytomy._types import Array
from polytomy.cli.inputs import load_model
from polytomy.cli.matching import opened_for
from polytomy.cli.messages import say
from polytomy.cli.outputs import check_output, writing
from polytomy.cli.predictions import Predicted, predictions
from polytomy.cli.writers import Block, write_csv, write_json
from polytomy.tables import TableModel
from polytomy.tables.cells import as_text
from polytomy.tables.labels import in_natural_order
from polytomy.tables.names import column_names, find_column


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
    reading["ignore_weights"] = True  # no prediction depends on them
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


def _block(part: Predicted, kept: Sequence[str], places: Array) -> Block:
    probabilities: Any = [] if part.probabilities is None else part.probabilities.T[places]
    ranks = [column for pair in zip(*(item.T for item in part.top), strict=True) for column in pair]
    answers = np.where(part.is_unsure, np.array(None), part.labels)
    return [*(as_text(part.cells[name], ()) for name in kept), answers, *ranks, *probabilities]


def _tag_separator(model: TableModel) -> str | None:
    """That of training or a bar, unless a tag holds it."""
    separator = model.schema.tag_separator or "|"
    return None if any(separator in tag for tag in model.classes_) else separator
