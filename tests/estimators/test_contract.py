"""The behaviour that every model shows, across engines and designs."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from samples import (
    ALL_DESIGNS,
    LabelsOnly,
    Recorder,
    Troubled,
    blobs,
    import_lightgbm,
    logistic,
    name_of,
    shared_learners,
)
from scipy import sparse
from sklearn import multiclass
from sklearn.base import clone
from sklearn.datasets import make_multilabel_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils.validation import has_fit_parameter

from polytomy import CodebookClassifier, OneVsOneClassifier, OneVsRestClassifier

EVERY_KIND = [
    SVC(),
    LogisticRegression(),
    DecisionTreeClassifier(max_depth=3, random_state=0),
    SGDClassifier(loss="modified_huber", random_state=0),
    Ridge(),
    LabelsOnly(),
]


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("design", ALL_DESIGNS)
@pytest.mark.parametrize("learner", shared_learners(), ids=name_of)
def test_shared_engines_equal_the_generic_one(learner, design, probability):
    X, y = blobs(rows=10, spread=1.5)
    options = {"codebook": design, "probability": probability, "random_state": 0, "cv": 2}
    shared = CodebookClassifier(learner, engine="shared", **options).fit(X, y)
    generic = CodebookClassifier(learner, engine="generic", **options).fit(X, y)
    np.testing.assert_allclose(shared.column_scores(X), generic.column_scores(X), atol=1e-4)
    np.testing.assert_allclose(shared.decision_function(X), generic.decision_function(X), atol=1e-2)


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("design", ["ovr", "ovo", "dense_random", "tree"])
@pytest.mark.parametrize("learner", EVERY_KIND, ids=name_of)
def test_one_answer(learner, design, probability):
    X, y = blobs(spread=1.5)
    model = CodebookClassifier(
        learner, codebook=design, probability=probability, cv=2, random_state=0
    ).fit(X, y)
    X = np.vstack([X, 5 * np.random.default_rng(0).normal(size=(50, 3)), 1000 * X[:5]])
    predicted = model.predict(X)
    np.testing.assert_array_equal(predicted, model.decision_function(X).argmax(axis=1))
    np.testing.assert_array_equal(predicted[:7], [model.predict(row[None])[0] for row in X[:7]])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), predicted)
    assert hasattr(model, "predict_proba") == hasattr(clone(model), "predict_proba")
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(X)
        np.testing.assert_array_equal(predicted, probabilities.argmax(axis=1))
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
        np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), probabilities, atol=1e-12)


@pytest.mark.parametrize("design", ALL_DESIGNS)
@pytest.mark.parametrize("learner", [SVC(), GaussianNB()], ids=name_of)
def test_two_classes_are_the_bare_learner(learner, design):
    X, y = blobs(2, spread=3)
    model = CodebookClassifier(learner, codebook=design, engine="generic").fit(X, y)
    bare = clone(learner).fit(X, y)
    assert model.codebook_.matrix.tolist() == [[-1], [1]]
    np.testing.assert_array_equal(model.predict(X), bare.predict(X))
    if hasattr(bare, "decision_function"):
        np.testing.assert_allclose(model.decision_function(X), bare.decision_function(X))


OWN_THRESHOLDS = [
    FixedThresholdClassifier(logistic(1), threshold=0.2),
    make_pipeline(StandardScaler(), FixedThresholdClassifier(SVC(), threshold=0.7)),
    TunedThresholdClassifierCV(GaussianNB(), scoring="recall", cv=2, thresholds=4),
]


@pytest.mark.parametrize("kind", [OneVsOneClassifier, OneVsRestClassifier])
@pytest.mark.parametrize("learner", OWN_THRESHOLDS, ids=name_of)
def test_two_classes_follow_the_learners_own_threshold(learner, kind):
    X, y = blobs(2, spread=5)
    model, bare = kind(learner).fit(X, y), clone(learner).fit(X, y)
    expected = bare.predict(X)
    assert np.any((model.column_scores(X)[:, 0] > 0) != expected)
    np.testing.assert_array_equal(model.predict(X), expected)
    np.testing.assert_array_equal(model.decision_function(X) > 0, expected)
    labels, scores = model.predict_top(X, 2)
    np.testing.assert_array_equal(labels[:, 0], expected)
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(model.predict_proba(X), bare.predict_proba(X), atol=1e-9)
        np.testing.assert_allclose(scores, np.take_along_axis(model.predict_proba(X), labels, 1))


@pytest.mark.parametrize("learner", OWN_THRESHOLDS, ids=name_of)
def test_pairs_vote_by_the_learners_own_threshold(learner):
    X, y = blobs(4, spread=3)
    theirs = multiclass.OneVsOneClassifier(learner).fit(X, y).decision_function(X)
    ours = OneVsOneClassifier(learner).fit(X, y)
    np.testing.assert_array_equal(ours.decision_function(X).round(), theirs.round())
    np.testing.assert_array_equal(ours.predict(X), ours.decision_function(X).argmax(axis=1))


@pytest.mark.parametrize("kind", [OneVsOneClassifier, OneVsRestClassifier])
def test_no_class_gains_from_its_name(kind):
    X, y = blobs(5, spread=2.5)
    X_test = 3 * np.random.default_rng(1).normal(size=(500, 3))
    model, renamed = kind(KNeighborsClassifier(2)), np.array([3, 0, 4, 1, 2])
    plain = clone(model).fit(X, y)
    top_two = np.sort(plain.decision_function(X_test), axis=1)[:, -2:]
    assert np.isclose(*top_two.T).sum() > 10
    np.testing.assert_array_equal(
        model.fit(X, renamed[y]).predict(X_test), renamed[plain.predict(X_test)]
    )


def test_each_pair_has_its_own_gamma():
    rng = np.random.default_rng(0)
    y = rng.integers(40, size=2000)
    X = (2 * y + rng.normal(0, 0.5, len(y)))[:, None]
    assert OneVsOneClassifier(SVC()).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.93


def test_text_reaches_the_learner():
    texts, y = ["red apple", "green pear", "fast car", "slow car", "a dog", "a cat"], list("ffvvaa")
    model = OneVsOneClassifier(make_pipeline(TfidfVectorizer(), LogisticRegression())).fit(texts, y)
    assert model.predict(["the car", "one pear"]).tolist() == ["v", "f"]


CONTAINERS = {
    "pandas": lambda X: pd.DataFrame({"a": X[:, 0], "b": pd.Categorical(X[:, 1] > 0)}),
    "polars": lambda X: pl.DataFrame({"a": X[:, 0], "b": X[:, 1].astype(int)}),
    "3-D": lambda X: np.stack([X, X * np.nan], axis=2),
    "list": lambda X: X.tolist(),
    **{
        form: lambda X, form=form: sparse.coo_array(X).asformat(form)
        for form in ("coo", "csc", "lil")
    },
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("design", ["ovr", "ovo"])
def test_X_reaches_the_learner_as_given(container, design):
    X, y = blobs(3)
    X = CONTAINERS[container](X)
    model = CodebookClassifier(Recorder(), codebook=design).fit(X, y)
    model.predict(X)
    for seen in (model.estimators_[0].X_, model.estimators_[0].asked_):
        assert type(seen) is type(X)
        assert list(getattr(seen, "dtypes", [])) == list(getattr(X, "dtypes", []))


class Overwrites(LabelsOnly):
    def fit(self, X, y):
        X *= 2
        return super().fit(X, y)

    def predict(self, X):
        X *= 2
        return super().predict(X)


@pytest.mark.parametrize("frame", [np.array, pd.DataFrame])
def test_no_column_sees_anothers_changes(frame):
    X, y = blobs()
    given = frame(X + 5)
    in_place, copying = (
        OneVsRestClassifier(make_pipeline(StandardScaler(copy=copy), SVC())).fit(given, y)
        for copy in (False, True)
    )
    np.testing.assert_array_equal(in_place.column_scores(given), copying.column_scores(given))
    np.testing.assert_array_equal(given, X + 5)
    given = X.copy()
    expected = OneVsRestClassifier(LabelsOnly()).fit(X, y).predict(X)
    np.testing.assert_array_equal(
        OneVsRestClassifier(Overwrites()).fit(given, y).predict(given), expected
    )
    np.testing.assert_array_equal(given, X)


@pytest.mark.parametrize("engine", ["auto", "generic"])
def test_unsorted_sparse_input_in_parallel(engine):
    X, y = blobs()
    backwards = sparse.csr_matrix(X[:, ::-1])
    unsorted = sparse.csr_matrix((backwards.data, 2 - backwards.indices, backwards.indptr))
    before = unsorted.indices.copy()
    model = OneVsRestClassifier(SVC(), engine=engine, n_jobs=2)
    np.testing.assert_array_equal(
        model.fit(unsorted, y).predict(unsorted), model.fit(X, y).predict(X)
    )
    np.testing.assert_array_equal(unsorted.indices, before)


WEIGHED = [
    LogisticRegression(),
    GaussianNB(var_smoothing=0),
    make_pipeline(StandardScaler(), Ridge()),
]


@pytest.mark.parametrize("learner", WEIGHED, ids=name_of)
@pytest.mark.parametrize("design", ["ovr", "ovo"])
def test_whole_weights_equal_repeated_rows(learner, design):
    X, y = blobs()
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    model = CodebookClassifier(learner, codebook=design, class_weight={1: 2})
    weighted = clone(model).fit(X, y, sample_weight=weights)
    repeats = weights * np.where(y == 1, 2, 1)
    model.set_params(class_weight=None).fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    np.testing.assert_allclose(weighted.column_scores(X), model.column_scores(X), atol=1e-7)


@pytest.mark.parametrize(("request_", "is_weighted"), [(True, True), (None, True), (False, False)])
def test_weights_with_metadata_routing(request_, is_weighted):
    X, y = blobs()
    weights = 1 + 5.0 * (y == 0)
    expected = OneVsOneClassifier(SVC()).fit(X, y, weights if is_weighted else None)
    with sklearn.config_context(enable_metadata_routing=True):
        model = OneVsOneClassifier(SVC().set_fit_request(sample_weight=request_))
        search = GridSearchCV(model.set_score_request(sample_weight=True), {}, cv=2)
        for fitted in (
            clone(model).fit(X, y, weights),
            search.fit(X, y, sample_weight=weights).best_estimator_,
        ):
            np.testing.assert_array_equal(fitted.column_scores(X), expected.column_scores(X))


def test_routed_weights_are_never_dropped_in_silence():
    X, y = blobs()
    model = OneVsOneClassifier(make_pipeline(Recorder()))
    with (
        sklearn.config_context(enable_metadata_routing=True),
        pytest.raises(ValueError, match="not explicitly set"),
    ):
        model.fit(X, y, sample_weight=y + 1.0)


def test_an_aliased_weight_is_routed():
    X, y = blobs()
    with sklearn.config_context(enable_metadata_routing=True):
        model = OneVsOneClassifier(Recorder().set_fit_request(sample_weight="trust"))
        model.fit(X, y, trust=y + 1.0)
    assert set(model.estimators_[0].weights_) == {1, 2}


def test_class_weight_that_would_hit_the_wrong_classes_is_refused():
    X, y = blobs()
    with pytest.raises(ValueError, match="only ever sees the labels 0 and 1"):
        OneVsRestClassifier(SVC(class_weight={2: 5})).fit(X, y)
    with pytest.raises(ValueError, match=r"svc__class_weight.*on the reduction"):
        OneVsOneClassifier(make_pipeline(SVC(class_weight={0: 1, 1: 5}))).fit(X, y)
    with pytest.raises(ValueError, match="class_weight names 7"):
        OneVsOneClassifier(class_weight={7: 2}).fit(X, y)
    with pytest.raises(ValueError, match="takes no sample_weight"):
        OneVsOneClassifier(KNeighborsClassifier(), class_weight="balanced").fit(X, y)


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("kind", [OneVsOneClassifier, OneVsRestClassifier])
@pytest.mark.parametrize("learner", [SVC(), LogisticRegression(), GaussianNB()], ids=name_of)
@pytest.mark.parametrize("n_classes", [3, 5])
def test_a_class_of_zero_weight_disturbs_no_other(learner, kind, probability, n_classes):
    X, y = blobs(n_classes)
    model = kind(learner, probability=probability).fit(X, y, sample_weight=y != 1)
    without = clone(model).fit(X[y != 1], y[y != 1])
    assert model.classes_.tolist() == list(range(n_classes))
    np.testing.assert_array_equal(model.predict(X), without.predict(X))
    np.testing.assert_array_equal(model.decision_function(X).argmax(axis=1), model.predict(X))
    if hasattr(model, "predict_proba"):
        expected = np.insert(without.predict_proba(X), 1, 0, axis=1)
        np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-2)


def test_fit_arguments_are_cut_and_validation_sets_recoded():
    X, y = blobs(3)
    names = np.array(["a", "b", "c"])
    model = OneVsOneClassifier(Recorder()).fit(
        X, names[y], offsets=10 * y, rounds=5, eval_set=[(X[:20], names[y[:20]])],
        eval_sample_weight=[y[:20]],
    )  # fmt: skip
    params = model.estimators_[2].params_
    rows = np.flatnonzero(y[:20] > 0)
    assert (params["rounds"], set(params["offsets"])) == (5, {10, 20})
    np.testing.assert_array_equal(params["eval_set"][0][0], X[rows])
    np.testing.assert_array_equal(params["eval_set"][0][1], y[rows] == 2)
    np.testing.assert_array_equal(params["eval_sample_weight"][0], y[rows])


@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_boosters_stop_early():
    lightgbm = import_lightgbm()
    X, y = blobs(3, rows=100, spread=3)
    booster = lightgbm.LGBMClassifier(
        n_estimators=300, early_stopping_round=3, verbose=-1, n_jobs=1
    )
    model = OneVsOneClassifier(booster).fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])])
    assert all(0 < column.best_iteration_ < 300 for column in model.estimators_)
    booster = HistGradientBoostingClassifier(max_iter=300, early_stopping=True)
    if has_fit_parameter(booster, "X_val"):
        model = OneVsRestClassifier(booster).fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:])
        assert all(column.n_iter_ < 300 for column in model.estimators_)


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("learner", [SVC(C=100), logistic(C=100), GaussianNB()], ids=name_of)
def test_classes_of_one_row(learner, probability):
    X = np.array([[0.0, 0], [5, 0], [0, 5]])
    model = OneVsOneClassifier(learner, probability=probability).fit(X, ["x", "y", "z"])
    assert model.predict(X).tolist() == ["x", "y", "z"]


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_warnings_and_errors_name_their_classes_and_a_failed_fit_changes_nothing(n_jobs):
    X, y = blobs(3)
    names = np.array(["ant", "bee", "cat"])
    with pytest.warns(RuntimeWarning, match=r"uneasy.*3 of 3.*bee vs ant") as caught:
        model = OneVsOneClassifier(Troubled(), n_jobs=n_jobs).fit(X, names[y])
    assert len(caught) == 1
    before = pickle.dumps(model)
    with pytest.raises(FloatingPointError, match=r"too large.*'CAT vs (ANT|BEE)'"):
        model.fit(X[:, :2] + 1000 * (y == 2)[:, None], np.char.upper(names)[y])
    assert pickle.dumps(model) == before


def test_a_job_past_the_limit_is_refused_with_its_size_and_a_smaller_design():
    X = np.broadcast_to(np.float32(0), (1000, 5000))
    with pytest.raises(ValueError, match=r"2,497,500,000 coefficients.*'ovr' has 1,000 columns"):
        OneVsOneClassifier(LogisticRegression()).fit(X, np.arange(1000))


def test_a_nan_score_is_an_error():
    class Undefined(Ridge):
        def predict(self, X):
            return np.full(len(X), np.nan)

    X, y = blobs()
    with pytest.raises(ValueError, match="'0 vs rest' gave a NaN score"):
        OneVsRestClassifier(Undefined()).fit(X, y).predict(X)


def test_random_state_seeds_an_unseeded_learner():
    X, y = blobs(spread=3)
    first, again, other = (
        OneVsOneClassifier(make_pipeline(ExtraTreeClassifier()), random_state=seed)
        .fit(X, y)
        .column_scores(X + 1)
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_method_exists_only_if_it_will_work():
    assert hasattr(OneVsOneClassifier(SGDClassifier()), "partial_fit")
    assert not hasattr(OneVsOneClassifier(SGDClassifier(), probability=True), "partial_fit")
    assert not hasattr(OneVsOneClassifier(SVC()), "partial_fit")
    with pytest.raises(AttributeError, match="probability=True"):
        OneVsOneClassifier().predict_proba([[0]])


@pytest.mark.parametrize("learner", [LogisticRegression(), SVC(), GaussianNB()], ids=name_of)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_constant_label_warns_and_disturbs_no_other(learner, form):
    X, Y = make_multilabel_classification(60, 5, n_classes=3, random_state=0)
    padded = np.column_stack([np.ones(60, int), Y, np.zeros(60, int)])
    with pytest.warns(UserWarning, match="Label 0, not 4"):
        model = OneVsRestClassifier(learner).fit(X, form(padded))
    predicted = model.predict(X)
    assert sparse.issparse(predicted) == (form is not np.asarray)
    expected = np.column_stack([padded[:, 0], clone(model).fit(X, Y).predict(X), padded[:, -1]])
    np.testing.assert_array_equal(sparse.csr_array(predicted).toarray(), expected)
    with pytest.raises(ValueError, match="multilabel"):
        OneVsRestClassifier(learner, costs=np.ones((3, 3))).fit(X, Y)


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (["a", None, "b", "a"], "missing"),
        (["a", np.nan, "b", "a"], "missing"),
        (pd.array(["a", pd.NA, "b", "a"]), "missing"),
        (np.array(["a", 1, "b", "a"], dtype=object), "mixes text"),
        ([0.5, 1.5, 2.5, 0.5], "continuous"),
        ([1, 1, 1, 1], "one class"),
        ([0, 1, 2], "4 rows and y has 3"),
    ],
)
def test_bad_labels_are_refused(y, cause):
    with pytest.raises(ValueError, match=cause):
        OneVsOneClassifier().fit(np.eye(4), y)


def test_ordinal_follows_an_ordered_categorical():
    sizes = ["small", "medium", "large"]
    y = pd.Series(pd.Categorical(sizes * 3, categories=sizes, ordered=True))
    model = CodebookClassifier(codebook="ordinal").fit(np.tile([0.0, 1, 2], 3)[:, None], y)
    rows = dict(zip(model.classes_, model.codebook_.matrix.sum(axis=1), strict=True))
    assert rows["medium"] == 0 == rows["small"] + rows["large"]
