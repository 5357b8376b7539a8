"""From every fold's figures to one row for each design, with a verdict against the best."""

from typing import TYPE_CHECKING

import numpy as np

from polytomy._types import Array
from polytomy.studies import noise
from polytomy.studies.measures import MEASURES

if TYPE_CHECKING:
    from pandas import DataFrame

SIGNIFICANCE = 0.05


def summary(folds: "DataFrame", splits: list[tuple[Array, Array]], rank_by: str) -> "DataFrame":
    designs = folds.groupby("codebook", sort=False)
    table = designs.agg({"learners": "max", "engine": "first"})
    for measure in folds.columns.intersection(list(MEASURES)):
        table[measure], table[f"{measure}_std"] = designs[measure].mean(), designs[measure].std()
    if "params" in folds:
        table["params"] = [max(chosen, key=chosen.count) for chosen in designs["params"].agg(list)]
    if table[rank_by].isna().all():
        raise ValueError(f"No design has a {MEASURES[rank_by]} to be ranked by. Change rank_by.")
    scores = folds.pivot(index="fold", columns="codebook", values=rank_by)[table.index]
    best = table[rank_by].idxmin() if rank_by == "log_loss" else table[rank_by].idxmax()
    n_train, n_test = np.mean([(len(train), len(test)) for train, test in splits], axis=0)
    table["p_value"], table["verdict"] = np.nan, np.where(table.index == best, "best", "untested")
    for name in table.index.drop(best):
        if len(gaps := (scores[best] - scores[name]).dropna().to_numpy()) > 1:
            p_value = noise.corrected_p_value(gaps, n_test / n_train)
            if rank_by != "log_loss":  # the others count right answers
                p_value = max(p_value, noise.counting_p_value(gaps, n_test / n_train, n_test))
            p_value = min(p_value * (len(table) - 1), 1.0)  # Bonferroni's correction
            verdict = "worse" if p_value < SIGNIFICANCE else "within noise"
            table.loc[name, ["p_value", "verdict"]] = p_value, verdict
    return table
