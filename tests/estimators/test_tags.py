"""The forms of a multilabel y."""

import datetime
import enum
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import multiclass
from sklearn.datasets import make_multilabel_classification
from sklearn.exceptions import DataConversionWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import accuracy_score

import polytomy
from polytomy import OneVsOneClassifier, OneVsRestClassifier

X, Y = make_multilabel_classification(80, 10, n_classes=4, random_state=0)
NAMES = np.array(["art", "law", "sea", "war"], dtype=object)
EXPECTED = multiclass.OneVsRestClassifier(RidgeClassifier()).fit(X, Y).predict(X)


def tags(Y, kind=list, names=NAMES):
    return [kind(names[row > 0].tolist()) for row in Y]


FORMS = {
    "dense": np.asarray,
    "sparse": sparse.csr_matrix,
    "lists": tags,
    "sets": lambda Y: tags(Y, set),
    "tuples": lambda Y: tags(Y, tuple),
    "numbers": lambda Y: tags(Y, names=np.array([0, 1, 7, 30])),
    "objects": lambda Y: np.fromiter(tags(Y), dtype=object),
    "series": lambda Y: pd.Series(tags(Y, frozenset)),
    "polars series": lambda Y: pl.Series(tags(Y)),
    "frame": lambda Y: pd.DataFrame(Y, columns=NAMES[::-1].tolist()),
    "sparse frame": lambda Y: pd.DataFrame.sparse.from_spmatrix(sparse.csr_matrix(Y)),
    "polars frame": lambda Y: pl.DataFrame(Y, NAMES.tolist(), orient="row"),
}


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    if hasattr(expected, "equals"):
        assert actual.equals(expected)
    elif sparse.issparse(expected):
        assert not (actual != expected).nnz
    elif isinstance(expected, np.ndarray):
        assert actual.tolist() == expected.tolist()
    else:
        assert actual == expected


def fit(y, X=X):
    return OneVsRestClassifier(RidgeClassifier()).fit(X, y)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_predictions_come_back_in_the_form_of_y(form, tmp_path):
    model, weights = fit(form(Y)), np.arange(len(Y))
    polytomy.save(model, tmp_path / "model")
    for copy in (model, polytomy.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_same(copy.predict(X), form(EXPECTED))
    accuracy = accuracy_score(Y, EXPECTED, sample_weight=weights)
    assert model.score(X, form(Y), weights) == pytest.approx(accuracy)
    assert model.score(X, Y, weights) == pytest.approx(accuracy)
    errors = model.column_report(X, form(Y)).sort_index()["errors"]
    np.testing.assert_array_equal(errors, (Y != EXPECTED).sum(axis=0))


def test_a_frame_names_the_classes_and_is_matched_by_name():
    frame, rows = FORMS["frame"](Y > 0), pd.DataFrame(X, index=np.arange(80) + 100)
    model = fit(frame, rows)
    assert model.classes_.tolist() == list(frame.columns)
    assert model.predict(rows).index.equals(rows.index)
    assert model.score(rows, frame[NAMES]) == accuracy_score(Y, EXPECTED)
    with pytest.raises(ValueError, match="has the columns 'other'"):
        model.score(rows, frame.rename(columns={"art": "other"}))


def test_tags_as_a_parquet_file_gives_them():
    column = pd.Series([np.array(row * 2, dtype=object) for row in tags(Y)])
    for y in (column, column.to_frame(), pl.DataFrame({"tags": tags(Y)})):
        model = fit(y)
        assert model.predict(X).to_list() == tags(EXPECTED)
    np.testing.assert_array_equal(model.label_binarizer_.transform(column).toarray(), Y)


def test_a_row_with_an_unknown_tag_is_wrong():
    model = fit(tags(Y))
    assert model.score(X[:2], [tags(EXPECTED)[0], [*tags(EXPECTED)[1], "new"]]) == 0.5


def test_lists_of_one_length_keep_scikit_learns_meanings():
    np.testing.assert_array_equal(fit(Y.tolist()).predict(X), EXPECTED)
    with pytest.warns(DataConversionWarning):
        assert not fit([["a"], ["b"]] * 40).multilabel_
    model = fit([{0}, {1}] * 40)
    assert model.score(X, [[0], [1]] * 40) == model.score(X, [{0}, {1}] * 40) > 0


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([["a"], None, ["b"], []], "row 1 is None"),
        (["a", ["a", "b"], ["b"], []], "row 0 is 'a'"),
        (pd.Series([["a"], np.nan, ["b"], []]), "row 1 is nan"),
        ([["a", None], ["b"], [], []], "missing"),
        ([[1, np.nan], [2], [], []], "NaN"),
        ([["a", 1], ["b"], [], []], "mixes text"),
        ([[["a"]], ["b"], [], []], "single value"),
        ([[0.5, 1.5], [2.5], [], []], "continuous"),
        ([[], [], [], []], "two different tags; it has none"),
        ([["a"], ["a"], [], []], "two different tags; it has 'a'"),
        ([["a"], ["b"], []], "inconsistent numbers"),
        (pd.DataFrame({"a": [0, 1, 1, 0], "b": [1, None, 0, 1]}), "'b' of y has a missing"),
        (pd.DataFrame([[0, 1], [1, 0]] * 2, columns=["a", "a"]), "Repeated: 'a'"),
        (pd.DataFrame({"a": [0, 1, 2, 0], "b": [1, 1, 0, 1]}), "Multioutput"),
    ],
)
def test_bad_tags_are_refused(y, cause):
    with pytest.raises(ValueError, match=cause):
        fit(y, X[:4])


def test_other_designs_point_to_one_vs_rest():
    with pytest.raises(ValueError, match="Use OneVsRestClassifier"):
        OneVsOneClassifier().fit(X, tags(Y))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([datetime.date(2020, 1, day) for day in (1, 2, 3, 4)], r"date objects.*str\(label\)"),
        (list(enum.Enum("Topic", NAMES.tolist())), r"Topic objects.*label\.name"),
    ],
)
def test_other_objects_are_refused_with_a_way_to_convert_them(names, message):
    names = np.array(names, dtype=object)
    for y in (tags(Y, names=names), names[Y.argmax(axis=1)]):
        with pytest.raises(ValueError, match=message):
            OneVsRestClassifier().fit(X, y)
