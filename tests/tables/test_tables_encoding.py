"""Column kinds and preprocessing, against scikit-learn's transformers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from polytomy import CodebookClassifier
from polytomy.tables import Encoding, Table, TableEncoder, TableModel, TableNote, training_set
from polytomy.tables.cells import as_days
from polytomy.tables.kinds import find_date_format, find_kind
from polytomy.tables.names import match_names

RNG = np.random.default_rng(0)
SENTENCES = [" ".join(RNG.choice([f"Word{i}" for i in range(200)], 7)) for _ in range(80)]


def table_of(frame):
    return Table("frame", tuple(frame), lambda: iter([frame]))


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["1.5", "?", "2", "-"], "number"),
        (["2", "3", "4", "5more"] * 10, "category"),
        (["0", "1", "2", "0", "1", "0", "3+"] * 10, "category"),
        (["New York City", "Rio de Janeiro"] * 20, "category"),
        ([True, False] * 20, "category"),
        (SENTENCES, "text"),
        ([f"我的卡{chr(0x4E00 + i)}在哪里" for i in range(30)], "text"),
        ([f"AB_{i}" for i in range(30)], "identifier"),
        (range(1, 31), "row number"),
        (range(1, 6), "number"),
        (["2024-01-31", "", "2023-12-01 10:00"], "date"),
        (["", "NA"], "empty"),
        ([""] * 50_000 + ["rare", "rare"], "category"),
    ],
)
def test_kinds(values, kind):
    assert find_kind(pd.Series(values, name="x")) == kind


@pytest.mark.parametrize("name", ["id", "patient_id", "Order ID", "customerId"])
def test_a_numbered_id_cannot_give_the_class_away(name):
    frame = pd.DataFrame({name: range(5000, 5280, 7), "x": 0.5, "y": ["a"] * 20 + ["b"] * 20})
    with pytest.warns(TableNote, match=f"left out '{name}'"):
        assert list(training_set(table_of(frame), "y").schema.kinds) == ["x"]
    assert find_kind(pd.Series([3, 7] * 20, name=name)) == "number"  # not one for each row


def test_labels_that_differ_only_in_their_unicode_form_are_pointed_out():
    frame = pd.DataFrame({"c": ["a", "b"] * 2, "y": ["A1", "\uff211"] * 2})
    with pytest.warns(TableNote, match="look alike"):
        assert len(training_set(table_of(frame), "y").classes) == 2


def test_suspicious_columns_are_pointed_out():
    with pytest.warns(TableNote, match="'price index' looks like an identifier"):
        assert find_kind(pd.Series(RNG.choice(999, 30, False), name="price index")) == "number"
    with pytest.warns(TableNote, match="'10 kg' isn't a plain number"):
        find_kind(pd.Series([f"{i} kg" for i in range(10, 25)] * 2, name="mass"))
    frame = pd.DataFrame({"c": ["Red", "red"] * 2, "y": ["1", "1.0"] * 2})
    with pytest.warns(TableNote, match="look alike"):
        assert training_set(table_of(frame), "y").classes == ["1", "1.0"]


@pytest.mark.parametrize("layout", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"])
def test_dates_are_days_since_1970(layout):
    column = pd.Series(pd.to_datetime(["1970-01-31", "1970-02-01"]).strftime(layout))
    assert as_days(column, find_date_format(column)).tolist() == [30, 31]


def test_numbers_and_categories_match_scikit_learn():
    numbers = np.where(RNG.random((60, 3)) < 0.2, np.nan, RNG.normal(5, 3, (60, 3)))
    numbers[:, 2] = 0.1
    frame = pd.DataFrame(numbers, columns=list("abc")).assign(d=RNG.choice(list("xyz"), 60))
    encoder = TableEncoder(dict.fromkeys("abc", "number") | {"d": "category"}).fit(frame[:40])
    scaler = make_pipeline(StandardScaler(), SimpleImputer()).fit(numbers[:40])
    dummies = OneHotEncoder(sparse_output=False).fit_transform(frame[["d"]])
    expected = np.hstack([scaler.transform(numbers), dummies])
    np.testing.assert_allclose(encoder.transform(frame), expected, atol=1e-12)


def test_text_matches_scikit_learn():
    frame = pd.DataFrame({"t": [*SENTENCES, None]})
    encoded = TableEncoder({"t": "text"}).fit(frame[:50]).transform(frame)
    reference = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit(SENTENCES[:50])
    assert sparse.issparse(encoded)
    assert encoded.indices.dtype == np.int32  # LIBLINEAR takes no other
    np.testing.assert_allclose(encoded.toarray(), reference.transform([*SENTENCES, ""]).toarray())


def test_new_categories_and_features_count_as_nothing():
    kinds = {"c": "category", "p": "sparse"}
    encoding = Encoding.learn(pd.DataFrame({"c": ["Köln", "TRUE"], "p": ["2:4", "9:1"]}), kinds)
    new = pd.DataFrame({"c": ["Ko\u0308ln", True, "new"], "p": ["2:2 2000000000:1", "", "5:1"]})
    with pytest.warns(TableNote, match="weren't in training"):
        assert encoding.encode(new).tolist() == [[1, 0, 0.5, 0], [0, 1, 0, 0], [0, 0, 0, 0]]


def test_names_match_loosely_only_where_that_is_safe():
    assert match_names(["bill_mm", "x"], ["X", "Bill (mm)"]) == {"bill_mm": 1, "x": 0}
    assert match_names(["a", "A"], ["A"]) == {"A": 0}
    assert match_names(["a_b"], ["A B", "a-b"]) == {}
    assert match_names(["x1.1"], ["x11"]) == {}


@pytest.fixture(scope="module")
def frame():
    y = np.repeat(["01", "02", "10"], 20)
    size = y.astype(float) + RNG.normal(0, 0.1, 60)
    return pd.DataFrame({"size": size, "code": RNG.choice(["1", "2", "x"], 60), "y": y})


@pytest.fixture(scope="module")
def model(frame):
    data = training_set(table_of(frame), "y")
    encoding = Encoding.learn(data.features, data.schema.kinds)
    classifier = CodebookClassifier(GaussianNB()).fit(encoding.encode(data.features), data.labels)
    return TableModel(data.schema, encoding, classifier)


def test_model_finds_columns_and_keeps_their_kinds(model, frame):
    rows = frame[frame["code"] != "x"]
    retyped = pd.DataFrame({"other": 0, "CODE ": rows["code"].astype(int), "size": rows["size"]})
    before = retyped.copy()
    assert model.predict(retyped).tolist() == rows["y"].tolist()
    pd.testing.assert_frame_equal(retyped, before)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(ValueError, match="needs 1 column that the data lacks: 'code'"):
        model.predict(frame[["size"]])
    with pytest.raises(TypeError, match="DataFrame"):
        model.predict(frame.to_numpy())


def test_validation_refuses_parts_that_do_not_fit_together(model):
    model.validate()
    numbers, codes = model.encoding.parts
    for parts in [
        (replace(numbers, scales=np.zeros(1)), codes),
        (replace(numbers, means=np.zeros(2)), codes),
        (numbers, replace(codes, values=("1", "2"))),
        (numbers, replace(codes, values=("1", "1", "x"))),
        (numbers, replace(codes, name="other")),
        (numbers, "codes"),
    ]:
        with pytest.raises(ValueError, match="inconsistent"):
            replace(model, encoding=Encoding(parts, False)).validate()
    with pytest.raises(ValueError, match="inconsistent"):
        replace(model, schema=replace(model.schema, target="size")).validate()
