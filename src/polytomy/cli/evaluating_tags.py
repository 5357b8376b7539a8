"""`polytomy evaluate` for a model of tags."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from polytomy._checks import counted, listing
from polytomy.cli.messages import say
from polytomy.cli.predictions import predictions
from polytomy.cli.printing import print_records
from polytomy.tables import Table, TableModel
from polytomy.tables.labels import in_natural_order
from polytomy.tables.names import match_names
from polytomy.tables.notes import note
from polytomy.tables.tags import joined_tags, tags_of

_RANKS = 1, 3, 5
_TAGS_SHOWN = 30


def report(model: TableModel, table: Table, columns: list[str], separator: str) -> dict[str, Any]:
    """From running totals, so that a file of any length is scored in bounded memory."""
    ranks = [k for k in _RANKS if k <= len(model.classes_)]
    true, given, hits, totals = (Counter[Any]() for _ in range(4))
    for tags, guess, best in _labelled_rows(model, table, columns, separator, ranks[-1]):
        true.update(tags)
        given.update(guess)
        hits.update(tags.intersection(guess))
        totals.update(rows=1, right=tags == set(guess))
        totals.update({k: len(tags.intersection(best[:k])) for k in ranks})
    _check_tags(set(true), set(model.classes_), columns)
    names = in_natural_order({*true, *given})
    n_true, n_given, n_hits = (pd.Series([c[n] for n in names]) for c in (true, given, hits))
    scores = {"precision": n_hits / n_given, "recall": n_hits / n_true}
    scores["f1"] = 2 * n_hits / (n_true + n_given)
    return {
        "rows": totals["rows"],
        "micro_f1": 2 * hits.total() / (true.total() + given.total()),
        "macro_f1": np.mean(scores["f1"]),
        **{f"precision_at_{k}": totals[k] / (k * totals["rows"]) for k in ranks},
        "accuracy": totals["right"] / totals["rows"],
        "tags": pd.DataFrame({"tag": names, "rows": n_true} | scores).to_dict("records"),
    }


def _labelled_rows(
    model: TableModel, table: Table, columns: list[str], separator: str, k: int
) -> Iterator[tuple[set[str], Any, list[str]]]:
    """Each row's true tags, its predicted ones, and its k best."""
    classes, schema, n_unlabelled = model.classes_.tolist(), model.schema, 0
    names = {columns[place]: tag for tag, place in match_names(classes, columns).items()}
    if not table.has_header and len(columns) == len(schema.targets):
        names = dict(zip(columns, schema.targets, strict=True))
    for part in predictions(model, table, False, columns, k):
        targets = part.cells[columns].rename(columns=names)
        truth = tags_of(table, targets, schema.no_label, separator, classes)
        for tags, guess, best in zip(truth, part.labels, part.top[0].tolist(), strict=True):
            n_unlabelled += tags is None
            if tags is not None:
                yield set(tags), guess, best
    if n_unlabelled:
        say(f"left out {counted(n_unlabelled, 'row')} without a label")


def _check_tags(tags: set[str], classes: set[str], columns: list[str]) -> None:
    unknown = in_natural_order(tags - classes)
    joined = joined_tags(unknown, classes)
    if joined and not any(joined[1] in tag for tag in classes):
        raise ValueError(f"{joined[0]!r} may be several tags; give --tag-sep {joined[1]!r}")
    if not tags & classes:
        raise ValueError(
            f"no tag in {listing(columns, 3)} is one of the model's: the data has "
            f"{listing(unknown, 3) if unknown else 'none'}, the model {listing(sorted(classes), 3)}"
        )
    if unknown:
        note(f"the model doesn't know {listing(unknown)}; such tags count as missed")


def print_report(report: dict[str, Any]) -> None:
    print_records([{name: value for name, value in report.items() if name != "tags"}], n_left=0)
    commonest = sorted(report["tags"], key=lambda tag: -tag["rows"])[:_TAGS_SHOWN]
    print_records(commonest, n_left=1, is_first=False)
    if len(commonest) < len(report["tags"]):
        say(f"these are the commonest of {len(report['tags']):,} tags; --json lists all")
