"""Preprocessing steps give scikit-learn's answers, alone and inside a `ColumnTransformer`."""

import numpy as np
import pandas as pd
import pytest
from graphs import assert_agrees, run
from samples import blobs, logistic
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)

from polytomy import OneVsRestClassifier

X, y = blobs(spread=1.5)
HOLED = np.where(np.random.default_rng(0).random(X.shape) < [0.3, 0, 1], np.nan, X)
TABLE = pd.DataFrame(
    {
        "colour": np.array(["red", "green", "blue"], object)[(y + (X[:, 0] > 0)) % 3],
        "count": 2**40 + np.rint(X[:, 1]).astype(int),
        "size": HOLED[:, 0].round() + 1e9,
    }
)
nested = pytest.mark.parametrize("is_nested", [False, True])


def fitted(step, X, is_nested=False):
    step = make_column_transformer((step, list(range(X.shape[1])))) if is_nested else step
    return make_pipeline(step, OneVsRestClassifier(logistic(1))).fit(X, y)


def by_column(frame):
    return {name: frame[[name]].to_numpy() for name in frame}


@nested
@pytest.mark.parametrize("scaler", [MinMaxScaler(), RobustScaler(), StandardScaler()], ids=repr)
def test_float32_at_a_large_offset_rounds_as_in_scikit_learn(scaler, is_nested):
    assert_agrees(fitted(scaler, X + 1e6, is_nested), np.float32(X + 1e6), 1e-5)


@nested
@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-9)])
@pytest.mark.parametrize(
    ("step", "rows"),
    [
        (SimpleImputer(add_indicator=True), HOLED),
        (SimpleImputer(add_indicator=True), X),
        (SimpleImputer(strategy="constant", fill_value=0.1, keep_empty_features=True), HOLED),
        (SimpleImputer(missing_values=0, strategy="median"), X.round()),
        (PolynomialFeatures(), X / 3),
        (PolynomialFeatures((2, 3), interaction_only=True, include_bias=False), X / 3),
        (Binarizer(), X.round()),
        (OrdinalEncoder(), X.round()),
    ],
)
def test_steps_in_either_precision(step, rows, dtype, tolerance, is_nested):
    assert_agrees(fitted(step, rows, is_nested), rows.astype(dtype), tolerance)


@nested
@pytest.mark.parametrize("new", [{"colour": "mauve"}, {"count": 2**41}, {"size": 1e9 + 0.5}])
def test_a_new_category_fails_the_run_unless_it_has_a_code(new, is_nested):
    rows, options = pd.concat([TABLE, TABLE.assign(**new)]), {"encoded_missing_value": -3}
    model = fitted(OrdinalEncoder(**options), TABLE, is_nested)
    graph = assert_agrees(model, TABLE, feed=by_column(TABLE))
    with pytest.raises(Exception, match="X holds a new category"):
        run(graph, by_column(rows))
    options |= {"handle_unknown": "use_encoded_value", "unknown_value": -2, "min_frequency": 5}
    assert_agrees(fitted(OrdinalEncoder(**options), TABLE, is_nested), rows, feed=by_column(rows))


def test_a_table_of_text_integers_and_gaps():
    table = TABLE.assign(count=TABLE["count"] % 4)
    filling = SimpleImputer(missing_values="red", strategy="most_frequent")
    step = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["count", "size"]),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), ["count"]),
        (make_pipeline(filling, OneHotEncoder()), ["colour"]),
        (make_pipeline(filling, OrdinalEncoder(), StandardScaler()), ["colour"]),
    )
    assert_agrees(fitted(step, table), table, feed=by_column(table))
