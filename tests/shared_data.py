"""Real data sets for acceptance tests. They are not part of the project, so tests skip without."""

import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("POLYTOMY_TEST_DATA", Path(__file__).parents[2] / "shared"))


def shared_path(name):
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"{name} is not available")
    return path


def load_split(name):
    """X_train, y_train, X_test, y_test of a tabular data set."""
    import pandas as pd

    table = pd.read_parquet(shared_path(f"data/{name}.parquet"))
    X, y = table.drop(columns=["label", "split"]).to_numpy(float), table["label"].to_numpy()
    train, test = (table["split"] == "train").to_numpy(), (table["split"] == "test").to_numpy()
    return X[train], y[train], X[test], y[test]
