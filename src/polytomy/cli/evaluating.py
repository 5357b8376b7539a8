"""`polytomy evaluate`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.cli.inputs import load_model
from polytomy.cli.matching import opened_for
from polytomy.cli.messages import say
from polytomy.cli.predicting import Predicted, predictions
from polytomy.cli.printing import print_json, print_table
from polytomy.studies.measures import SCORES, row_losses
from polytomy.tables import Table, TableModel
from polytomy.tables.labels import labels_of
from polytomy.tables.names import find_column
from polytomy.tables.notes import counted, note
from polytomy.tables.training import in_natural_order

_CONFUSIONS_SHOWN = 5


@dataclass
class Tally:
    """Running totals, so that a file of any length is scored in bounded memory."""

    classes: pd.Index
    pairs: Counter[tuple[str, str]] = field(default_factory=Counter)  # true and predicted label
    n_unlabelled: int = 0
    loss: float = 0.0
    n_losses: int = 0

    def add(self, truth: Array, part: Predicted) -> None:
        labelled = truth != ""
        self.n_unlabelled += int(np.count_nonzero(~labelled))
        self.pairs.update(zip(truth[labelled], part.labels[labelled].tolist(), strict=True))
        if part.probabilities is not None:
            losses = row_losses(part.probabilities, self.classes.get_indexer(truth))
            self.loss += float(losses.sum())
            self.n_losses += len(losses)

    def per_class(self) -> list[dict[str, Any]]:
        actual, predicted = Counter[str](), Counter[str]()
        for (truth, guess), count in self.pairs.items():
            actual[truth] += count
            predicted[guess] += count
        return [
            {
                "class": label,
                "rows": actual[label],
                "precision": _share(self.pairs[label, label], predicted[label]),
                "recall": _share(self.pairs[label, label], actual[label]),
                "f1": _share(2 * self.pairs[label, label], actual[label] + predicted[label]),
            }
            for label in in_natural_order(actual | predicted)
        ]

    def report(self) -> dict[str, Any]:
        classes = self.per_class()
        errors = Counter({pair: n for pair, n in self.pairs.items() if pair[0] != pair[1]})
        return {
            "rows": self.pairs.total(),
            "accuracy": 1 - errors.total() / self.pairs.total(),
            "balanced_accuracy": float(np.mean([row["recall"] for row in classes if row["rows"]])),
            "log_loss": _share(self.loss, self.n_losses),
            "classes": classes,
            "confusions": [
                {"class": truth, "predicted": guess, "rows": count}
                for (truth, guess), count in errors.most_common()
            ],
        }


def evaluate(
    *,
    model: Path,
    data: str,
    target: str | None,
    as_json: bool,
    trust: Sequence[str],
    **reading: Any,
) -> None:
    fitted = load_model(model, trust)
    tally = Tally(pd.Index(fitted.classes_))
    with opened_for(fitted, data, **reading) as (fitted, table):
        column = _target_in(table, fitted) if target is None else find_column(target, table.columns)
        classes = fitted.classes_.tolist()
        for part in predictions(fitted, table, fitted.has_probabilities, [column]):
            tally.add(labels_of(table, part.cells[column], fitted.schema.no_label, classes), part)
    _check_labels(tally, column)
    (print_json if as_json else _print_report)(tally.report())


def _target_in(table: Table, model: TableModel) -> str:
    positions = model.schema.locate(table.columns, table.has_header, table.ends_blank)
    if model.schema.target not in positions:
        raise ValueError(
            f"the data lacks the target {model.schema.target!r}; give the true classes as --target"
        )
    return table.columns[positions[model.schema.target]]


def _check_labels(tally: Tally, column: str) -> None:
    labels = {truth for truth, _ in tally.pairs}
    unknown = in_natural_order(labels.difference(tally.classes))
    if not labels:
        raise ValueError(f"no row has a label in {column!r}")
    for label in unknown:
        if sum(part.strip() in tally.classes for part in re.split("[,;|]", label)) > 1:
            raise ValueError(f"{label!r} in {column!r} is several labels, but the model gives one")
    if len(unknown) == len(labels):
        raise ValueError(
            f"no label in {column!r} is a class of the model: the data has {listing(unknown, 3)}, "
            f"the model {listing(tally.classes, 3)}"
        )
    if unknown:
        note(
            f"the model doesn't know {listing(unknown)}; such rows count as errors and are left "
            "out of log loss"
        )
    if tally.n_unlabelled:
        say(f"left out {counted(tally.n_unlabelled, 'row')} without a label")


def _share(part: float, whole: int) -> float | None:
    return part / whole if whole else None


def _print_report(report: dict[str, Any]) -> None:
    summary = {name: report[name] for name in ("rows", *SCORES) if report[name] is not None}
    _print_records([summary], n_left=0)
    for records, n_left in ((report["classes"], 1), (report["confusions"][:_CONFUSIONS_SHOWN], 2)):
        if records:
            print()
            _print_records(records, n_left)


def _print_records(records: list[dict[str, Any]], n_left: int) -> None:
    def shown(value: Any) -> Any:
        return "-" if value is None else f"{value:.4f}" if isinstance(value, float) else value

    header = [name.replace("_", " ") for name in records[0]]
    print_table(header, ([*map(shown, record.values())] for record in records), n_left)
