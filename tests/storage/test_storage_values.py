"""Values inside a model come back as they were."""

import numpy as np
import pandas as pd
import pytest
from samples import blobs
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from polytomy import GridSearchCV, OneVsOneClassifier, load, save

MIXED = pd.DataFrame({"n": [2**60 + 1, 2], "x": [0.5, 1], "is": [True, False], "text": ["a", "b"]})
LEVELS = pd.MultiIndex.from_arrays([["a", "a"], [1, 2]], names=["group", None])


def reloaded(value, folder):
    save(GridSearchCV(OneVsOneClassifier(), {"costs": [value]}), folder / "model")
    return load(folder / "model").param_grid["costs"][0]


@pytest.mark.parametrize(
    "frame",
    [
        MIXED,
        MIXED[["n", "x", "n"]],
        MIXED.set_axis([7, 7]),
        MIXED[["n", "x"]].set_axis(LEVELS).set_axis(LEVELS, axis=1),
        pd.DataFrame(np.eye(2), LEVELS, LEVELS),
    ],
)
def test_a_frame_keeps_its_dtypes_and_levels(frame, tmp_path):
    pd.testing.assert_frame_equal(reloaded(frame, tmp_path), frame, check_exact=True)
    pd.testing.assert_series_equal(reloaded(frame.iloc[:, 0], tmp_path), frame.iloc[:, 0])


@pytest.mark.parametrize("number", [2**63, -(2**63) - 1, np.uint64(2**64 - 1), 2**63 - 1])
def test_a_long_dict_keeps_large_integers(number, tmp_path):
    terms = {f"term {k}": k for k in range(200)} | {"large": number}
    assert reloaded(terms, tmp_path) == terms


def test_an_imputer_needs_no_trust(tmp_path):
    X, y = blobs()
    X = np.where(np.eye(*X.shape), np.nan, X)
    model = make_pipeline(SimpleImputer(), OneVsOneClassifier()).fit(X, y)
    save(model, tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict(X), model.predict(X))
