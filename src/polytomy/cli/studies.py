"""`polytomy compare` and `polytomy scaling`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from polytomy import studies
from polytomy.cli import choosing
from polytomy.cli.cluster import cluster
from polytomy.cli.designs import design_name, find_codebook, with_class_order
from polytomy.cli.learners import grid_for, make_learners
from polytomy.cli.messages import say, shows_progress
from polytomy.cli.outputs import check_figure, save_figure
from polytomy.cli.preparing import check_designs, learners_for, prepare, usual_designs
from polytomy.cli.printing import print_json, print_records, print_table
from polytomy.studies.measures import MEASURES, TIMES
from polytomy.studies.trials import LABEL_TREE
from polytomy.tables import TableEncoder
from polytomy.tables.labels import class_sizes


def compare(
    *,
    learners: Sequence[str],
    params: dict[str, str],
    tune: bool,
    codebooks: Sequence[str],
    folds: int,
    probability: bool,
    rank_by: str | None,
    scheduler: str | None,
    plot: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    if rank_by == "log_loss" and not probability:
        raise ValueError("with --no-probability there is no log loss to rank by")
    check_figure(plot, given["data"], *codebooks)
    designs = {text: find_codebook(text) for text in _separately(codebooks)}
    rows, encoding, settings = prepare(tune=tune, **given)  # each fold learns its own encoding
    check_designs(designs.values(), rows)
    designs = designs or {name: name for name in usual_designs(rows, encoding)}
    is_tree = set(map(str, designs.values())) == {LABEL_TREE}
    chosen = learners_for(_separately(learners), params, rows, encoding, is_tree)
    if not learners and len(rows.labels) > choosing.LARGE and chosen[0].name == "svm":
        rows, chosen = rows.sample(choosing.LARGE, settings["random_state"]), chosen[:1]
        say(f"comparing with svm on {len(rows.labels):,} rows at random; --learner takes all rows")
    if class_sizes(rows.labels).max() < folds:
        raise ValueError(f"no class has {folds} rows; give fewer --folds or more data")
    with cluster(scheduler):
        table = studies.compare(
            rows.features,
            rows.labels,
            {item.name: item.estimator for item in chosen},
            codebooks={text: with_class_order(d, rows.classes) for text, d in designs.items()},
            preprocessor=TableEncoder(rows.schema.kinds, sparse_output=encoding.is_sparse),
            param_grid=grid_for(chosen, tune) or None,
            cv=folds,
            probability=probability,
            rank_by=rank_by,
            **settings,
        )
    if as_json:
        print_json(table.reset_index().to_dict("records"))
    else:
        _print_comparison(table, folds, table.attrs["rank_by"])
    save_figure(plot, lambda plots: plots.comparison(table))


def _separately(values: Sequence[str]) -> list[str]:
    """`--codebook ovr,ovo` is short for giving the option twice."""
    return [
        part for text in values for part in ([text] if Path(text).exists() else text.split(","))
    ]


def _print_comparison(table: pd.DataFrame, folds: int, rank_by: str) -> None:
    """A column for each design, because the measures side by side are wider than a terminal."""
    rows = [[MEASURES[name], *_with_spread(table, name)] for name in MEASURES if name in table]
    rows += [[name, *table[name]] for name in ("learners", "engine", "verdict")]
    if "params" in table and any(table["params"]):
        rows.insert(-1, ["chosen most often", *map(choosing.spell_params, table["params"])])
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
    classes: list[int] | None,
    rows: int,
    seed: int,
    plot: Path | None,
    as_json: bool,
) -> None:
    check_figure(plot)
    (chosen,) = make_learners([learner or "svm"], params)
    if grid_for([chosen], tune=False):
        raise ValueError("scaling doesn't tune, so each --param takes one value")
    study = studies.scaling_study(
        chosen.estimator,
        list(dict.fromkeys(map(design_name, _separately(codebooks or ["ovr,ovo"])))),
        n_classes=classes,
        n_samples=rows,
        random_state=seed,
        verbose=shows_progress(),
    )
    if as_json:
        print_json(study.to_dict("records"))
    else:
        _print_scaling(study)
    save_figure(plot, lambda plots: plots.scaling(study))


def _print_scaling(study: pd.DataFrame) -> None:
    steps = study[["engine", "codebook", "n_classes", "learners", "fit_time", "error"]]
    headings = {"n_classes": "classes", "fit_time": "fit time (s)", "error": "test error"}
    print_records(steps.rename(columns=headings).to_dict("records"), n_left=2)
    growth = studies.growth_exponents(study).dropna().map("classes^{:.2f}".format)
    growth.columns = ["time grows as", "learners grow as"]
    print_records(growth.reset_index().to_dict("records"), n_left=2, is_first=False)
