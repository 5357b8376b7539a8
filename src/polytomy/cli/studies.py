"""`polytomy compare` and `polytomy scaling`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from polytomy import studies
from polytomy.cli.cluster import cluster
from polytomy.cli.designs import design_name, find_codebook, with_class_order
from polytomy.cli.fitting import choose_learner
from polytomy.cli.inputs import read_training_set
from polytomy.cli.learners import make_learner
from polytomy.cli.messages import say, shows_progress
from polytomy.cli.outputs import check_figure, save_figure
from polytomy.cli.printing import print_json, print_table
from polytomy.studies.measures import MEASURES, TIMES
from polytomy.tables import Encoding, TableEncoder, TrainingSet

_LONG_JOB = 200_000  # rows times classes


def compare(
    *,
    data: str,
    learner: str | None,
    params: dict[str, str],
    codebooks: Sequence[str],
    folds: int,
    probability: bool,
    rank_by: str,
    balanced: bool,
    seed: int,
    jobs: int | None,
    scheduler: str | None,
    plot: Path | None,
    as_json: bool,
    **reading: Any,
) -> None:
    if rank_by == "log_loss" and not probability:
        raise ValueError("with --no-probability there is no log loss to rank by")
    check_figure(plot, data, *codebooks)
    designs = {text: find_codebook(text) for text in _separately(codebooks)}
    rows = read_training_set(data, **reading)
    _check_folds(folds, rows)
    # Learnt on all rows only to choose the learner. Each fold learns its own.
    encoding = Encoding.learn(rows.features, rows.schema.kinds)
    estimator = choose_learner(learner, params, rows, encoding)
    if probability and len(rows.labels) * len(rows.classes) > _LONG_JOB:
        say("note: log loss takes five more fits in each fold; --no-probability is quicker")
    with cluster(scheduler):
        table = studies.compare(
            rows.features,
            rows.labels,
            estimator,
            {text: with_class_order(design, rows.classes) for text, design in designs.items()},
            preprocessor=TableEncoder(rows.schema.kinds, sparse_output=encoding.is_sparse),
            cv=folds,
            probability=probability,
            rank_by=rank_by,
            class_weight="balanced" if balanced else None,
            random_state=seed,
            n_jobs=jobs,
            verbose=shows_progress(),
        )
    if as_json:
        print_json(table.reset_index().to_dict("records"))
    else:
        _print_comparison(table, folds, rank_by)
    save_figure(plot, lambda plots: plots.comparison(table))


def _separately(values: Sequence[str]) -> list[str]:
    """`--codebook ovr,ovo` is short for giving the option twice."""
    return [
        part for text in values for part in ([text] if Path(text).exists() else text.split(","))
    ]


def _check_folds(folds: int, rows: TrainingSet) -> None:
    if (largest := pd.Series(rows.labels).value_counts().max()) < folds:
        raise ValueError(
            f"{folds} folds need a class of {folds} rows, and the largest has {largest}; "
            "give fewer --folds or more data"
        )


def _print_comparison(table: pd.DataFrame, folds: int, rank_by: str) -> None:
    """A column for each design, because the measures side by side are wider than a terminal."""
    rows = [[MEASURES[name], *_with_spread(table, name)] for name in MEASURES if name in table]
    rows += [[name, *table[name]] for name in ("learners", "engine", "verdict")]
    print_table(["", *table.index], rows)
    say(f"mean ± standard deviation of {folds} folds; the verdict is on {MEASURES[rank_by]}")


def _with_spread(table: pd.DataFrame, measure: str) -> list[str]:
    digits = 3 if measure in TIMES else 4
    pairs = zip(table[measure], table[f"{measure}_std"], strict=True)
    return [f"{mean:.{digits}f} ± {spread:.{digits}f}" for mean, spread in pairs]


def scaling(
    *,
    learner: str | None,
    params: dict[str, str],
    codebooks: Sequence[str],
    classes: str | None,
    rows: int,
    seed: int,
    plot: Path | None,
    as_json: bool,
) -> None:
    check_figure(plot)
    study = studies.scaling_study(
        make_learner(learner or "svm", params),
        list(dict.fromkeys(map(design_name, _separately(codebooks)))),
        n_classes=None if classes is None else _class_counts(classes, rows),
        n_samples=rows,
        random_state=seed,
        verbose=shows_progress(),
    )
    if as_json:
        print_json(study.to_dict("records"))
    else:
        _print_scaling(study)
    save_figure(plot, lambda plots: plots.scaling(study))


def _class_counts(text: str, n_rows: int) -> list[int]:
    counts = text.replace(",", " ").split()
    if not counts or not all(count.isdecimal() and 2 <= int(count) <= n_rows for count in counts):
        raise ValueError(f"--classes takes numbers from 2 to --rows, like 4,8,16, not {text!r}")
    return list(map(int, counts))


def _print_scaling(study: pd.DataFrame) -> None:
    steps = study[["engine", "codebook", "n_classes", "learners", "fit_time", "error"]]
    print_table(
        ["engine", "codebook", "classes", "learners", "fit time (s)", "test error"],
        ([*row, f"{time:.4f}", f"{error:.3f}"] for *row, time, error in steps.to_numpy()),
        n_left=2,
    )
    exponents = studies.growth_exponents(study).dropna()
    if len(exponents):
        print()
        print_table(
            ["engine", "codebook", "time grows as", "learners grow as"],
            ([*curve, *(f"classes^{a:.2f}" for a in row)] for curve, row in exponents.iterrows()),
            n_left=2,
        )
