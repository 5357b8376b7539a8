"""Changing and questioning a fitted model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from samples import ALL_DESIGNS, Recorder, blobs, name_of
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from polytomy import Codebook, CodebookClassifier, OneVsOneClassifier, OneVsRestClassifier
from polytomy.engines.generic import trees
from polytomy.estimators import lazy

LEARNERS = [
    SVC(tol=1e-8),
    SVC(kernel="linear", tol=1e-8),
    LogisticRegression(),
    SGDClassifier(random_state=0),
    DecisionTreeClassifier(random_state=0),
]


def fits_during(call):
    before = Recorder.fits
    call()
    return Recorder.fits - before


def test_a_101st_class_fits_exactly_100_models():
    X, y = blobs(101, rows=1)
    model = OneVsOneClassifier(Recorder()).fit(X[y != 40], y[y != 40])
    assert fits_during(lambda: model.add_classes(X, y)) == 100


def test_with_probabilities_only_the_folds_are_refitted():
    X, y = blobs(5)
    model = OneVsOneClassifier(Recorder(), probability=True, cv=2).fit(X[y < 4], y[y < 4])
    assert fits_during(lambda: model.add_classes(X, y)) == 4 + 2 * 10


def test_removing_a_class_cuts_the_fit_arguments():
    X, y = blobs()
    arguments = {"offsets": y, "eval_set": [(X, y)]}
    model = OneVsRestClassifier(Recorder()).fit(X, y, **arguments)
    params = model.remove_classes([1], X, y, **arguments).estimators_[1].params_
    np.testing.assert_array_equal(params["offsets"], y[y != 1])
    np.testing.assert_array_equal(params["eval_set"][0][1], y[y != 1] == 2)


def test_changed_rows_weights_or_parameters_are_refitted():
    X, y = blobs(5)
    model = OneVsOneClassifier(Recorder()).fit(pd.DataFrame(X[y < 4]), y[y < 4])
    X[np.argmax(y == 0), 0] += 1
    assert fits_during(lambda: model.add_classes(pd.DataFrame(X), y)) == 4 + 3
    assert fits_during(lambda: model.add_classes(pd.DataFrame(X), y, 1.0 + (y == 2))) == 4
    model = OneVsOneClassifier(SVC()).fit(X[y < 4], y[y < 4]).set_params(estimator__C=0.01)
    np.testing.assert_array_equal(
        model.add_classes(X, y).column_scores(X), clone(model).fit(X, y).column_scores(X)
    )


@pytest.mark.parametrize("learner", LEARNERS, ids=name_of)
@pytest.mark.parametrize(
    "options", [{}, {"probability": True}, {"codebook": "ovr"}, {"class_weight": "balanced"}]
)
def test_adding_and_removing_equal_a_full_refit(learner, options):
    X, y = blobs(5)
    old = y != 2
    model = CodebookClassifier(learner, **options)
    small, full = clone(model).fit(X[old], y[old]), clone(model).fit(X, y)
    model.fit(X[old], y[old]).add_classes(X, y)
    np.testing.assert_allclose(model.decision_function(X), full.decision_function(X), atol=1e-5)
    if options:
        with pytest.raises(ValueError, match="Pass the training data"):
            model.remove_classes([2])
    model.remove_classes([2], *((X, y) if options else ()))
    np.testing.assert_allclose(model.decision_function(X), small.decision_function(X), atol=1e-5)
    assert model.codebook_ == small.codebook_


@pytest.mark.parametrize("engine", ["auto", "generic"])
def test_adding_a_class_to_a_precomputed_kernel(engine):
    X, y = blobs()
    old = y != 1
    model = OneVsOneClassifier(SVC(kernel="precomputed", tol=1e-8), engine=engine)
    K = (X @ X.T).round(6)
    expected = clone(model).fit(K, y).column_scores(K)
    model.fit(K[old][:, old], y[old]).add_classes(K, y)
    np.testing.assert_allclose(model.column_scores(K), expected, atol=1e-5)


@pytest.mark.parametrize("kind", [CodebookClassifier, OneVsOneClassifier])
def test_removing_down_to_two_classes(kind):
    X, y = blobs(3)
    model = kind(LogisticRegression()).fit(X, y).remove_classes(1)
    expected = kind(LogisticRegression()).fit(X[y != 1], y[y != 1]).decision_function(X)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-7)
    with pytest.raises(ValueError, match="fewer than two"):
        model.remove_classes([0])
    with pytest.raises(ValueError, match="contains 9"):
        model.remove_classes([9])
    with pytest.raises(ValueError, match="no row of 0"):
        model.add_classes(X[y > 0], y[y > 0])


def test_the_decoder_and_the_costs_change_without_a_refit():
    X, y = blobs(spread=2)
    model = OneVsOneClassifier(SVC()).fit(X, y).set_params(decoding="loss_based", loss="linear")
    np.testing.assert_array_equal(
        model.decision_function(X), clone(model).fit(X, y).decision_function(X)
    )
    model = OneVsOneClassifier(SVC(), probability=True).fit(X, y)
    costs = (1 - np.eye(4)) * [[50], [1], [1], [1]]
    plain = model.predict(X)
    careful = model.set_params(costs=costs).predict(X)
    np.testing.assert_array_equal(careful, (model.predict_proba(X) @ costs).argmin(axis=1))
    assert np.sum(careful == 0) > np.sum(plain == 0)


@pytest.mark.parametrize("design", [name for name in ALL_DESIGNS if name != "tree"] + ["nested"])
def test_partial_fit_with_batches_that_lack_classes(design):
    X, y = blobs()
    names = np.array(["a", "b", "c", "d"])
    given = {"ordinal": Codebook.ordinal(names), "nested": Codebook.tree([["a", "c"], ["b", "d"]])}
    model = CodebookClassifier(
        GaussianNB(var_smoothing=1e-12), codebook=given.get(design, design), random_state=0
    )
    expected = clone(model).fit(X, names[y])
    with np.errstate(all="ignore"):
        model.partial_fit(X[y == 2], names[y[y == 2]], classes=names)
        assert not model.column_scores(X).any()
        assert set(model.predict(X)) == {"c"}
        model.partial_fit(X[y == 0], names[y[y == 0]])
        assert set(model.predict(X)) == {"a", "c"}
    model.partial_fit(X[y % 2 == 1], names[y[y % 2 == 1]])
    np.testing.assert_allclose(model.column_scores(X), expected.column_scores(X), atol=1e-6)


def test_partial_fit_goes_on_from_fit_and_survives_a_bad_batch():
    X, y = blobs()
    model = OneVsRestClassifier(SGDClassifier(random_state=0)).fit(X, y)
    before = model.coef_.copy()
    for bad_X, bad_y, cause in [
        (X, y + 1, r"contains \[1 2 3 4\] while"),
        (X * np.nan, y, "NaN"),
        (X[:, :2], y, "features"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(bad_X, bad_y)
    np.testing.assert_array_equal(model.coef_, before)
    alone = SGDClassifier(random_state=0).fit(X, y == 0).partial_fit(X, y == 0)
    np.testing.assert_allclose(model.partial_fit(X, y).coef_[0], alone.coef_[0])


@pytest.mark.parametrize(("decoding", "pays"), [("vote", True), ("vote", False), ("dag", True)])
def test_lazy_prediction_equals_the_full_decoder(decoding, pays, monkeypatch):
    monkeypatch.setattr(lazy, "pays", lambda *_: pays)
    X, y = blobs(20, spread=2)
    X_test = 3 * np.random.default_rng(0).normal(size=(600, 3))
    model = OneVsOneClassifier(DecisionTreeClassifier(random_state=0), decoding=decoding).fit(X, y)
    full = model.decision_function(X_test).argmax(axis=1)
    asked, predict_proba = [], trees.predict_proba
    monkeypatch.setattr(
        trees, "predict_proba", lambda tree, X: asked.append(len(X)) or predict_proba(tree, X)
    )
    np.testing.assert_array_equal(model.predict(X_test), full)
    assert 19 * 600 <= sum(asked) < 0.6 * 190 * 600 if pays else sum(asked) == 190 * 600
    np.testing.assert_array_equal(model.predict(X_test[:1]), full[:1])


@pytest.mark.parametrize("options", [{}, {"codebook": "ovr"}, {"probability": True}])
def test_explain(options):
    X, y = blobs()
    X = pd.DataFrame(X, index=np.arange(len(y)) + 100)
    model = CodebookClassifier(**options).fit(X, y)
    table, scores = model.explain(X), model.decision_function(X)
    assert table.index.equals(X.index)
    np.testing.assert_array_equal(table[["runner_up", "winner"]], np.argsort(scores)[:, -2:])
    np.testing.assert_allclose(table["lead"], np.diff(np.sort(scores)[:, -2:]).ravel())
    row, matrix = table.iloc[0], model.codebook_.matrix
    columns = np.flatnonzero(matrix[row["winner"]] * matrix[row["runner_up"]] < 0)
    expected = {model.codebook_.column_name(k): model.column_scores(X)[0, k] for k in columns}
    assert row["deciders"] == pytest.approx(expected)


@pytest.mark.parametrize("design", ["ovo", "sparse_random"])
def test_column_report(design):
    X, y = blobs(spread=2)
    model = CodebookClassifier(codebook=design, random_state=0).fit(X, y)
    report, scores = model.column_report(X, y), model.column_scores(X)
    assert report["error"].is_monotonic_decreasing
    for column, line in report.iterrows():
        rows = np.isin(y, line["positive"] + line["negative"])
        assert line["rows"] == rows.sum()
        assert line["error"] == np.mean(
            (scores[rows, column] > 0) != np.isin(y[rows], line["positive"])
        )


@pytest.mark.parametrize(
    ("name", "for_classes"),
    [("codebook", Codebook.one_vs_rest), ("costs", lambda g: 1 - np.eye(g))],
)
def test_a_parameter_written_for_the_old_classes_says_to_set_it_first(name, for_classes):
    X, y = blobs(4)
    model = CodebookClassifier(GaussianNB(), codebook="ovr", probability=True, cv=2)
    model.set_params(**{name: for_classes(3)}).fit(X[y < 3], y[y < 3])
    with pytest.raises(ValueError, match=rf"set_params\({name}="):
        model.add_classes(X, y)
    assert model.set_params(**{name: for_classes(4)}).add_classes(X, y).n_classes_ == 4
    with pytest.raises(ValueError, match=rf"set_params\({name}="):
        model.remove_classes(3, X, y)
    assert model.set_params(**{name: for_classes(3)}).remove_classes(3, X, y).n_classes_ == 3


def test_a_weight_for_a_removed_class_says_to_set_it_first():
    X, y = blobs(4)
    model = OneVsRestClassifier(GaussianNB(), class_weight={3: 2}).fit(X, y)
    with pytest.raises(ValueError, match=r"names 3.*set_params\(class_weight="):
        model.remove_classes(3, X, y)


@pytest.mark.parametrize("name", ["sample_weight", "groups"])
@pytest.mark.parametrize("is_multilabel", [False, True])
def test_removing_a_class_never_forgets_weights_or_groups(name, is_multilabel):
    X, y = blobs(4)
    given = {name: 1 + np.arange(len(y)) % 5}
    y = np.eye(4)[y] if is_multilabel else y
    model = pickle.loads(pickle.dumps(OneVsRestClassifier(GaussianNB()).fit(X, y, **given)))
    with pytest.raises(ValueError, match=f"fitted with {name}"):
        model.remove_classes(3, X, y)
    assert model.remove_classes(3, X, y, **given).classes_.tolist() == [0, 1, 2]


def test_removing_one_class_never_loses_another():
    X, y = blobs(4)
    model = OneVsRestClassifier(GaussianNB()).fit(X, y)
    with pytest.raises(ValueError, match="no row of 0"):
        model.remove_classes(3, X[y > 0], y[y > 0])
    assert model.remove_classes(3, X[y < 3], y[y < 3]).classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_a_date_can_be_removed(unit):
    X, y = blobs(4)
    days = pd.date_range("2020-01-01", periods=4, unit=unit)
    model = OneVsOneClassifier(GaussianNB()).fit(X, days[y])
    model.remove_classes(days[0]).remove_classes(model.classes_[:1])
    assert np.array_equal(model.classes_, days[2:])


def test_a_multilabel_report_needs_every_label():
    X, y = blobs(4)
    indicator = np.eye(4)[y]
    model = OneVsRestClassifier(GaussianNB()).fit(X, indicator)
    for wrong in (y, indicator[:, :3]):
        with pytest.raises(ValueError, match="indicator matrix with 4 columns"):
            model.column_report(X, wrong)


def test_coefficients_are_zero_until_a_second_class_is_seen():
    X, y = blobs()
    model = OneVsRestClassifier(SGDClassifier()).partial_fit(X[y == 0], y[y == 0], np.unique(y))
    np.testing.assert_array_equal(model.coef_, np.zeros((4, X.shape[1])))
    np.testing.assert_array_equal(model.intercept_, np.zeros(4))


def test_constant_labels_have_their_scores_as_intercepts():
    X, Y = blobs()[0][:2], [[1, 0, 1], [1, 0, 1]]
    with pytest.warns(UserWarning, match="present in all"):
        fitted = OneVsRestClassifier(SGDClassifier()).fit(X, Y)
    for model in (fitted, OneVsRestClassifier(SGDClassifier()).partial_fit(X, Y)):
        np.testing.assert_array_equal(X @ model.coef_.T + model.intercept_, [[1, -1, 1]] * 2)


def test_a_multilabel_model_refuses_costs_that_are_set_after_the_fit():
    X, y = blobs()
    model = OneVsRestClassifier(GaussianNB()).fit(X, np.eye(4)[y])
    with pytest.raises(ValueError, match="costs is for one class per row"):
        model.set_params(costs=1 - np.eye(4)).predict(X)


def test_a_binary_svm_shows_its_balanced_class_weights():
    X, y = blobs()
    model = OneVsRestClassifier(SVC(class_weight="balanced")).fit(X, y)
    alone = SVC(class_weight="balanced").fit(X, y == 1)
    np.testing.assert_allclose(model.estimators_[1].class_weight_, alone.class_weight_)
