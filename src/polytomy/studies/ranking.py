"""From every fold's figures to one row for each design, with a verdict against the best."""

from typing import TYPE_CHECKING

import numpy as np

from polytomy._types import Array
from polytomy.studies import noise
from polytomy.studies.measures import MEASURES

if TYPE_CHECKING:
    from pandas import DataFrame


def summary(folds: "DataFrame", code: list[tuple[Array, Array]], rank_by: str) -> "DataFrame":
    designs = folds.groupby("codebook", sort=False)
    table = designs.agg({"learners": "max", "engine": "first"})
    for measure in folds.columns.intersection(list(MEASURES)):
        table[measure], table[f"{measure}_std"] = designs[measure].mean(), designs[measure].std()
    scores = folds.pivot(index="fold", columns="codebook", values=rank_by)[table.index]
    best = table[rank_by].idxmin() if rank_by == "log_loss" else table[rank_by].idxmax()
    table["p_value"] = _p_values(scores, best, code, counts_rows=rank_by != "log_loss")
    table["verdict"] = table["p_value"].map(noise.verdict).mask(table.index == best, "best")
    return table


def _p_values(
    scores: "DataFrame", best: str, code: list[tuple[Array, Array]], counts_rows: bool
) -> dict[str, float]:
    """Each design against the best, with Bonferroni's correction for the number of such tests."""
    n_train, n_test = np.mean([(len(train), len(test)) for train, test in code], axis=0)
    rivals = scores.columns.drop(best)
    p_values = {best: np.nan}
    for name in rivals:
        gaps = (scores[best] - scores[name]).dropna().to_numpy()
        p_value = noise.corrected_p_value(gaps, n_test / n_train)
        if counts_rows:
            p_value = max(p_value, noise.counting_p_value(gaps, n_test / n_train, n_test))
        p_values[name] = np.minimum(p_value * len(rivals), 1.0)
    return p_values
