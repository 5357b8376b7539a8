"""`polytomy evaluate`."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from polytomy._checks import counted, listing
from polytomy.cli import evaluating_tags
from polytomy.cli.inputs import load_model
from polytomy.cli.matching import opened_for
from polytomy.cli.messages import say
from polytomy.cli.predictions import predictions
from polytomy.cli.printing import print_json, print_records
from polytomy.studies.measures import SCORES, row_losses
from polytomy.tables import Table, TableModel
from polytomy.tables.labels import in_natural_order, labels_of
from polytomy.tables.names import find_columns
from polytomy.tables.notes import note
from polytomy.tables.training import without_remarks

_CONFUSION = ["class", "predicted", "rows"]
_CONFUSIONS_SHOWN = 5


def evaluate(
    *,
    model: Path,
    data: str,
    target: str | None,
    tag_separator: str,
    as_json: bool,
    trust: Sequence[str],
    **reading: Any,
) -> None:
    fitted = load_model(model, trust)
    with opened_for(fitted, data, **reading) as (fitted, table):
        columns = (
            _targets_in(table, fitted) if target is None else find_columns(target, table.columns)
        )
        table = without_remarks(table, columns[0], set(fitted.classes_))
        if fitted.has_tags:
            separator = tag_separator or fitted.schema.tag_separator
            report = evaluating_tags.report(fitted, table, columns, separator)
        elif tag_separator or len(columns) > 1:
            raise ValueError(f"{model} gives one class for each row, so it can't be scored on tags")
        else:
            report = _score(fitted, table, columns[0])
    as_table = evaluating_tags.print_report if fitted.has_tags else _print_report
    (print_json if as_json else as_table)(report)


def _score(model: TableModel, table: Table, column: str) -> dict[str, Any]:
    classes, proba = pd.Index(model.classes_), hasattr(model, "predict_proba")
    # Running totals, so that a file of any length is scored in bounded memory.
    pairs, loss, n_answered, n_wrong = Counter[tuple[str, str]](), 0.0, 0, 0
    for part in predictions(model, table, proba, [column]):
        truth = labels_of(table, part.cells[column], model.schema.no_label, classes.tolist())
        pairs.update(zip(truth, part.labels.tolist(), strict=True))
        is_wrong = (truth != part.labels)[(truth != "") & ~part.is_unsure]
        n_answered, n_wrong = n_answered + len(is_wrong), n_wrong + int(is_wrong.sum())
        if part.probabilities is not None:
            loss += row_losses(part.probabilities, classes.get_indexer(truth)).sum()
    counts = pd.DataFrame([(*pair, n) for pair, n in pairs.most_common()], columns=_CONFUSION)
    if n_unlabelled := counts["rows"][counts["class"] == ""].sum():
        say(f"left out {counted(n_unlabelled, 'row')} without a label")
    counts = counts[counts["class"] != ""]
    _check_labels(set(counts["class"]), classes, column)
    log_loss = loss / counts["rows"][counts["class"].isin(classes)].sum() if proba else None
    report = _report(counts, log_loss)
    if model.cutoff is not None:
        report["answered"] = n_answered / report["rows"]
        report["error_rate"] = n_wrong / n_answered if n_answered else np.nan
    return report


def _report(counts: pd.DataFrame, log_loss: float | None) -> dict[str, Any]:
    """The scores, from the number of rows with each pair of true and predicted label."""
    truth, guess, rows = (counts[name] for name in _CONFUSION)
    labels = in_natural_order({*truth, *guess})
    precision, recall, f1, support = precision_recall_fscore_support(
        truth, guess, labels=labels, sample_weight=rows, average=None, zero_division=np.nan
    )
    scores = {"rows": support.astype(int), "precision": precision, "recall": recall, "f1": f1}
    return {
        "rows": int(rows.sum()),
        "accuracy": np.average(truth == guess, weights=rows),
        "balanced_accuracy": np.nanmean(recall),
        "log_loss": log_loss,
        "classes": pd.DataFrame({"class": labels} | scores).to_dict("records"),
        "confusions": counts[truth != guess].to_dict("records"),
    }


def _targets_in(table: Table, model: TableModel) -> list[str]:
    positions = model.schema.locate(table.columns, table.has_header, table.ends_blank)
    if missing := [name for name in model.schema.targets if name not in positions]:
        raise ValueError(
            f"the data lacks the target {listing(missing)}; give the true classes as --target"
        )
    return [table.columns[positions[name]] for name in model.schema.targets]


def _check_labels(labels: set[str], classes: pd.Index, column: str) -> None:
    unknown = in_natural_order(labels.difference(classes))
    if not labels:
        raise ValueError(f"no row has a label in {column!r}")
    for label in unknown:
        if sum(part.strip() in classes for part in re.split("[,;|]", label)) > 1:
            raise ValueError(f"{label!r} in {column!r} is several labels, but the model gives one")
    if len(unknown) == len(labels):
        raise ValueError(
            f"no label in {column!r} is a class of the model: the data has {listing(unknown, 3)}, "
            f"the model {listing(classes, 3)}"
        )
    if unknown:
        note(
            f"the model doesn't know {listing(unknown)}; such rows count as errors and are left "
            "out of log loss"
        )


def _print_report(report: dict[str, Any]) -> None:
    names = "rows", *SCORES, "answered", "error_rate"
    summary = {name: report[name] for name in names if report.get(name) is not None}
    print_records([summary], n_left=0)
    print_records(report["classes"], n_left=1, is_first=False)
    print_records(report["confusions"][:_CONFUSIONS_SHOWN], n_left=2, is_first=False)
