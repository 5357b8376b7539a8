"""compare and scaling_study, against scikit-learn's cross-validation and the classic experiment."""

from functools import partial

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from shared_data import load_split
from sklearn import multiclass
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import load_iris, make_blobs
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score, log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import ShuffleSplit, StratifiedKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from polytomy import Codebook, CodebookClassifier, OneVsOneClassifier, compare, scaling_study
from polytomy.studies import clock, growth_exponents, noise

X, y = make_blobs([60, 40, 30, 20], n_features=3, cluster_std=5, random_state=0)
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def scores(table):
    return table.filter(regex="accuracy|log_loss").to_numpy()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_fold_without_test_weight_is_left_out():
    first, *others = FOLDS.split(X, y)
    weights = np.isin(np.arange(len(y)), first[0])
    run = partial(compare, X, y, GaussianNB(), "ovr", sample_weight=weights)
    assert_allclose(scores(run(cv=[first, *others])), scores(run(cv=others)))


def test_plain_scores_equal_scikit_learns():
    table = compare(X, y, RidgeClassifier(), probability=False)
    assert table["learners"].to_dict() == {"ovr": 4, "ovo": 6}
    assert "log_loss" not in table
    assert (table[["fit_time", "predict_time"]] > 0).all(axis=None)
    wrappers = {"ovr": multiclass.OneVsRestClassifier, "ovo": multiclass.OneVsOneClassifier}
    for name, wrapper in wrappers.items():
        measures = ["accuracy", "balanced_accuracy"]
        truth = cross_validate(wrapper(RidgeClassifier()), X, y, cv=FOLDS, scoring=measures)
        for measure in measures:
            folds = truth[f"test_{measure}"]
            found = table.loc[name, [measure, f"{measure}_std"]].tolist()
            assert_allclose(found, [folds.mean(), folds.std(ddof=1)])


def test_with_probabilities_a_row_is_the_calibrated_model():
    table = compare(X, y, SVC(), "ovo", preprocessor=StandardScaler())
    model = make_pipeline(StandardScaler(), CodebookClassifier(probability=True, random_state=0))
    truth = cross_validate(model, X, y, cv=FOLDS, scoring=["accuracy", "neg_log_loss"])
    folds = pd.DataFrame(table.attrs["folds"])
    assert_allclose(folds["accuracy"], truth["test_accuracy"])
    assert_allclose(folds["log_loss"], -truth["test_neg_log_loss"])
    assert table.loc["ovo", "engine"] != "generic"


@pytest.mark.parametrize("form", ["classes", "tags", "kernel"])
def test_copies_of_a_row_do_not_vouch_for_each_other(form):
    rng = np.random.default_rng(0)
    noise_only = np.tile(rng.normal(size=(100, 5)), (3, 1))
    labels = np.tile(rng.integers(3, size=100), 3)
    learner = SVC(kernel="precomputed") if form == "kernel" else KNeighborsClassifier(1)
    rows = rbf_kernel(noise_only, gamma=2) if form == "kernel" else noise_only
    target = np.eye(3, dtype=int)[labels] if form == "tags" else labels
    table = compare(rows, target, learner, ["ovr"], probability=False)
    assert table.loc["ovr", "accuracy"] < 0.5  # chance is a third


def test_weights_reach_fits_and_scores():
    weight = np.random.default_rng(0).uniform(size=len(y))
    train, test = next(FOLDS.split(X, y))
    row = compare(X, y, codebooks=GaussianNB(), cv=[(train, test)], sample_weight=weight).iloc[0]
    model = GaussianNB().fit(X[train], y[train], weight[train])
    for measure, metric, output in [
        ("accuracy", accuracy_score, model.predict),
        ("balanced_accuracy", balanced_accuracy_score, model.predict),
        ("log_loss", log_loss, model.predict_proba),
    ]:
        assert_allclose(row[measure], metric(y[test], output(X[test]), sample_weight=weight[test]))


def test_the_preprocessor_is_fitted_once_per_fold_and_groups_stay_together():
    seen = []

    class Spy(TransformerMixin, BaseEstimator):
        def fit(self, X, y):
            seen.append(X["group"].value_counts())
            return self

        def transform(self, X):
            return X.drop(columns="group").to_numpy()

    frame = pd.DataFrame(X).assign(group=np.arange(len(y)) // 10)
    compare(frame, y, preprocessor=Spy(), groups=frame["group"], cv=3, probability=False)
    assert [set(counts) for counts in seen] == [{10}] * 3
    assert sum(map(len, seen)) == 2 * 15


@pytest.mark.parametrize(
    ("data", "kernel"),
    [
        (X @ X.T, "precomputed"),
        (sparse.coo_array(X), "linear"),
        (X.tolist(), "linear"),
        (pd.DataFrame(X, index=np.arange(len(X))[::-1]), "linear"),
    ],
    ids=["kernel", "coo", "list", "frame"],
)
def test_kinds_of_data(data, kernel):
    def run(data, labels, kernel):
        return compare(data, labels, SVC(kernel=kernel, C=0.01, tol=1e-6), probability=False, cv=3)

    labels = pd.Series(np.array(list("abcd"))[y], index=np.arange(len(y))[::-1])
    assert_allclose(scores(run(data, labels, kernel)), scores(run(X, y, "linear")))


def test_text():
    texts = [f"row{row} class{label}" for row, label in enumerate(y)]
    table = compare(texts, y, RidgeClassifier(), preprocessor=TfidfVectorizer(), cv=2)
    assert table["accuracy"].tolist() == [1, 1]


def test_ordered_categoricals_keep_their_order():
    labels = pd.Categorical.from_codes(y, ["low", "mid", "high", "extreme"], ordered=True)
    found, truth = (
        compare(X, target, RidgeClassifier(), "ordinal", probability=False)
        for target in (labels, y)
    )
    assert_allclose(scores(found), scores(truth))


def test_a_class_of_one_row_also_with_a_users_codebook():
    labels = np.array(list("abcde"))[np.append(4, y[1:])]
    matrix = Codebook.one_vs_one(5).matrix
    designs = {
        "name": "ovo",
        "array": matrix,
        "codebook": Codebook.one_vs_one(list("abcde")),
        "frame": pd.DataFrame(matrix, list("abcde"))[::-1],
    }
    with pytest.warns(UserWarning, match="no training rows of: 'e'") as caught:
        table = compare(X, labels, RidgeClassifier(), designs, cv=3)
    assert len(caught) == 1
    assert np.isfinite(scores(table)).all()
    assert_allclose(scores(table), scores(table)[[0] * 4])


def test_abalone():
    data, rings, _, _ = load_split("abalone")
    rings = rings.astype(int)
    with pytest.warns(UserWarning, match="no training rows"):
        table = compare(data[:800], rings[:800], RidgeClassifier(), ["ovr", "ordinal"], cv=3)
    assert (table["log_loss"] < np.log(len(set(rings[:800])))).all()


def test_a_call_that_compiles_is_not_the_one_timed():
    double, calls = numba.njit(lambda value: 2 * value), []

    def call(value):
        calls.append(value)
        return double(value)

    for value in (1, 2, 0.5, 0.25):
        assert clock.timed(partial(call, value))[0] == 2 * value
    assert calls == [1, 1, 2, 0.5, 0.5, 0.25]


def test_verdicts():
    designs = {"ovo": "ovo", "same": OneVsOneClassifier(SVC()), "guess": DummyClassifier()}
    table = compare(*load_iris(return_X_y=True), codebooks=designs, probability=False)
    assert table["verdict"].tolist() == ["best", "within noise", "worse"]
    assert table["learners"].tolist() == [3, 3, 1]
    one_split = compare(X, y, cv=ShuffleSplit(1, random_state=0), probability=False)
    assert sorted(one_split["verdict"]) == ["best", "untested"]


def test_ranking_by_log_loss():
    table = compare(X, y, codebooks=[DummyClassifier(), GaussianNB(), SVC()], rank_by="log_loss")
    assert table["verdict"].to_dict() == {
        "DummyClassifier": "worse",
        "GaussianNB": "best",
        "SVC": "untested",
    }


def test_the_corrected_test_is_the_t_test_with_a_wider_error():
    gaps = np.random.default_rng(0).normal(0.02, 0.02, size=10)
    plain = stats.ttest_1samp(gaps, 0)
    assert_allclose(noise.corrected_p_value(gaps, 0), plain.pvalue)
    corrected = plain.statistic / np.sqrt(1 + 10 / 9)
    assert_allclose(noise.corrected_p_value(gaps, 1 / 9), 2 * stats.t.sf(corrected, 9))


def test_one_row_in_every_fold_is_noise_and_twenty_are_not():
    assert noise.counting_p_value(np.full(5, 1 / 100), 1 / 4, n_test=100) > 0.05
    assert noise.counting_p_value(np.full(3, 20 / 100), 1 / 2, n_test=100) < 0.001


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"codebooks": []}, "empty"),
        ({"codebooks": ["ovo", "ovo"]}, "same name"),
        (
            {"estimator": {"a": None, "b": None}, "codebooks": {"ovr": "ovr", "a ovr": SVC()}},
            "same name",
        ),
        ({"codebooks": [RidgeClassifier()], "rank_by": "log_loss"}, "No design has a log loss"),
        ({"sample_weight": 0 * y}, "zero in every test row"),
        ({"codebooks": ["nonsense"]}, "nonsense"),
        ({"rank_by": "f1"}, "rank_by"),
        ({"rank_by": "log_loss", "probability": False}, "probability=True"),
        ({"y": np.eye(4)[y], "codebooks": "ovo", "probability": False}, "only one-vs-rest"),
        ({"y": np.where(y == 0, np.nan, y)}, "NaN"),
        ({"y": y[1:]}, "inconsistent numbers"),
        ({"estimator": SVC(kernel="precomputed")}, "square"),
    ],
)
def test_compare_refuses(options, message):
    with pytest.raises(ValueError, match=message):
        compare(**{"X": X, "y": y, **options})


@pytest.fixture(scope="module")
def study():
    return scaling_study(n_classes=[4, 8, 16], n_samples=300, repeats=1)


def test_the_study_has_both_engines_with_the_same_errors(study):
    assert study["learners"].tolist() == [4, 8, 16, 6, 28, 120] * 2
    assert (study["engine"] == "generic").tolist() == [True] * 6 + [False] * 6
    assert_allclose(study["error"][:6], study["error"][6:], atol=0.02)


def test_one_vs_one_nears_the_bayes_error(study):
    rows = study[study["codebook"] == "ovo"]
    bayes = 2 * stats.norm.sf(2) * (1 - 1 / rows["n_classes"])
    assert_allclose(rows["error"], bayes, atol=0.04)


def test_exponents(study):
    assert_allclose(study.loc[study["codebook"] == "ovr", "learners_exponent"], 1)
    exponents = growth_exponents(study.assign(fit_time=3 * study["n_classes"] ** 1.5))
    assert_allclose(exponents["time_exponent"], [1.5] * 4)


def test_a_learner_without_a_shared_engine_is_measured_once():
    designs = {"tree": Codebook.tree, "ovr": "ovr"}
    study = scaling_study(GaussianNB(), designs, n_classes=[5], n_samples=100, repeats=1)
    assert study[["engine", "learners"]].to_numpy().tolist() == [["generic", 4], ["generic", 5]]


def test_own_data():
    study = scaling_study(RidgeClassifier(), "ovr", data=(X, y), n_samples=100, engines="auto")
    assert study["learners"].tolist() == [1, 3, 4]
    assert study["n_samples"].iloc[-1] == 100

    def blobs(n_rows, n_classes, random_state):
        return make_blobs(n_rows, 20, centers=n_classes, shuffle=False, random_state=random_state)

    study = scaling_study(data=blobs, n_classes=[3, 5], n_samples=50, engines="auto")
    assert study["error"].tolist() == [0] * 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_classes": 10}, "must list"),
        ({"n_classes": [1, 2]}, "from 2 up"),
        ({"n_samples": 20}, "more than n_samples"),
        ({"data": (X, y), "n_classes": [5]}, "classes in data"),
        ({"data": X}, "pair"),
        ({"codebooks": [Codebook.one_vs_one(3)]}, "fixed number"),
        ({"engine": "generic"}, "engines="),
    ],
)
def test_scaling_study_refuses(options, message):
    with pytest.raises(ValueError, match=message):
        scaling_study(**options)
