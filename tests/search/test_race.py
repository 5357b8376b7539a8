"""The race against the exhaustive search, and its rules one by one."""

import numpy as np
import pytest
from samples import blobs, logistic
from sklearn.datasets import load_digits, make_multilabel_classification
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from polytomy import (
    GridSearchCV,
    LabelTreeClassifier,
    OneVsOneClassifier,
    OneVsRestClassifier,
    RaceSearchCV,
)
from polytomy.search import race

X, Y = blobs(4, rows=60, features=4, spread=2)
FOLDS = StratifiedKFold(4, shuffle=True, random_state=0)


def test_it_is_nearly_as_good_as_a_wide_grid_for_a_fraction_of_the_fits():
    X, y = load_digits(return_X_y=True)
    grid = {"C": 4.0 ** np.arange(-2, 7), "gamma": 4.0 ** np.arange(-9, 0)}
    exact = GridSearchCV(SVC(), grid, cv=FOLDS, refit=False).fit(X[:600], y[:600])
    for ranges in (grid, "auto"):
        raced = RaceSearchCV(SVC(), ranges, cv=FOLDS).fit(X[:600], y[:600])
        assert raced.best_score_ > exact.best_score_ - 0.007
        assert raced.cv_results_["n_splits"].sum() < 0.55 * 81 * 4


@pytest.mark.parametrize("scoring", [None, "f1_macro"])
@pytest.mark.parametrize(
    "model",
    [
        SVC(kernel="linear", tol=1e-6),
        RidgeClassifier(),
        make_pipeline(StandardScaler(), OneVsOneClassifier()),
        OneVsRestClassifier(logistic(1)),
        OneVsRestClassifier(make_pipeline(StandardScaler(), LinearSVC())),
    ],
    ids=["bare", "ridge", "steps", "logistic", "steps inside"],
)
def test_the_best_score_is_the_winners_cross_validated_score(model, scoring):
    raced = RaceSearchCV(model, cv=FOLDS, scoring=scoring).fit(X, Y)
    expected = cross_val_score(raced.best_estimator_, X, Y, cv=FOLDS, scoring=scoring).mean()
    assert raced.best_score_ == pytest.approx(expected, abs=0.005)
    assert raced.cv_results_["rank_test_score"][raced.best_index_] == 1


def test_the_ranges_follow_the_scale_of_the_data():
    plain, scaled = (RaceSearchCV(SVC()).fit(factor * X, Y) for factor in (1, 2.0**20))
    assert scaled.best_params_ == plain.best_params_ | {
        "gamma": plain.best_params_["gamma"] / 2**40
    }


def test_a_range_widens_when_its_best_value_is_at_the_edge():
    X = np.random.default_rng(0).uniform(0, 1, (900, 1))
    y = (30 * X[:, 0]).astype(int) % 2  # stripes far narrower than the data
    raced = RaceSearchCV(SVC()).fit(X, y)
    first_gammas = [params["gamma"] for params in raced.cv_results_["params"][:16]]
    assert raced.best_params_["gamma"] > max(first_gammas)
    assert raced.best_score_ > 0.9


def test_listed_values_are_the_only_ones_tried():
    raced = RaceSearchCV(SVC(), {"C": [1e-3, 1e-2], "gamma": "auto"}).fit(X, Y)
    assert set(raced.cv_results_["param_C"]) == {1e-3, 1e-2}
    assert len(set(raced.cv_results_["param_gamma"])) >= 4


def test_each_listed_step_and_kernel_gets_a_range_of_its_own():
    drowned = np.column_stack([X, np.random.default_rng(0).normal(0, 1e6, len(Y))])
    grid = {
        "standardscaler": ["passthrough", StandardScaler()],
        "svc__kernel": ["sigmoid", "rbf"],
        "svc__C": "auto",
        "svc__gamma": "auto",  # which only one of the kernels has a range for
    }
    model = make_pipeline(StandardScaler(), SVC())
    raced = RaceSearchCV(model, grid).fit(drowned, Y)
    results = raced.cv_results_
    is_raw = results["param_standardscaler"] == "passthrough"
    gammas = results["param_svc__gamma"]
    assert gammas[is_raw].max() < 1e-8 < gammas[~is_raw].min()
    assert raced.best_params_["standardscaler"] != "passthrough"


def test_smoothness_does_not_choose_between_kernels():
    scores = {("rbf", 2): [0.9, 0.9], ("rbf", 1): [0.1, 0.1], ("linear", 1): [0.7, 1.0]}

    def listed(model, X, y):
        return scores[model.kernel, model.C].pop()

    grids = [{"kernel": ["rbf"], "C": [1, 2]}, {"kernel": ["linear"], "C": [1]}]
    raced = RaceSearchCV(SVC(), grids, scoring=listed, cv=2).fit(X, Y)
    assert raced.best_params_ == {"kernel": "rbf", "C": 2}


def test_the_range_follows_the_scale_of_a_precomputed_kernel():
    small = X / 2**12
    raced = RaceSearchCV(SVC(kernel="precomputed"), cv=FOLDS).fit(small @ small.T, Y)
    assert (
        raced.best_params_
        == RaceSearchCV(SVC(kernel="linear"), cv=FOLDS).fit(small, Y).best_params_
    )


DROWNED = np.column_stack([X, np.random.default_rng(0).normal(0, 1e5, len(Y))])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", [RidgeClassifier(), OneVsOneClassifier(SVC(kernel="linear"))])
def test_one_huge_feature_does_not_hide_the_others_from_a_linear_learner(model):
    raced = RaceSearchCV(model, cv=FOLDS).fit(DROWNED, Y)
    assert raced.best_score_ > cross_val_score(model, X, Y, cv=FOLDS).mean() - 0.03


def test_a_range_that_is_cut_short_for_libsvm_gives_a_warning():
    with pytest.warns(UserWarning, match="Scale the features, or race OneVsOneClassifier"):
        RaceSearchCV(SVC(kernel="linear"), cv=FOLDS, refit=False).fit(DROWNED, Y)


def test_a_label_tree_races_its_own_default_learner():
    raced = RaceSearchCV(LabelTreeClassifier(), cv=2).fit(X, Y)
    assert list(raced.best_params_) == ["estimator__C"]


@pytest.mark.filterwarnings("ignore:Only one class")
def test_a_split_without_any_score_is_left_out():
    y, cv = Y == 0, list(FOLDS.split(X, Y))
    one_class = cv[0][0], cv[0][1][y[cv[0][1]]]
    search = RaceSearchCV(SVC(), {"gamma": [1e4, 0.01]}, scoring="roc_auc", cv=cv)
    expected = search.fit(X, y).best_params_, search.best_score_
    with pytest.warns(UserWarning, match="NaN on 1 of the 5 splits"):
        search.set_params(cv=[one_class, *cv]).fit(X, y)
    assert (search.best_params_, search.best_score_) == expected
    with pytest.raises(ValueError, match="every score is NaN"):
        search.set_params(cv=[one_class]).fit(X, y)


def test_among_equals_the_smoothest_wins():
    X, y = blobs(3, spread=0.05)
    assert RaceSearchCV(SVC(), {"C": [100, 1, 10]}).fit(X, y).best_params_ == {"C": 1}
    assert RaceSearchCV(RidgeClassifier(), {"alpha": [1e-3, 0.1]}).fit(X, y).best_params_ == {
        "alpha": 0.1
    }


def test_large_data_starts_on_subsamples_that_have_every_class(monkeypatch):
    monkeypatch.setattr(race, "_FIRST_ROWS", 100)
    X, y = blobs(3, rows=400, spread=2)
    y[:3] = 9
    raced = RaceSearchCV(SVC()).fit(X, y)
    sizes = sorted(set(raced.cv_results_["n_rows"]))
    assert sizes[0] < 150
    assert raced.cv_results_["n_rows"][raced.best_index_] == sizes[-1] > 950
    assert raced.engine_reason_ is None
    assert RaceSearchCV(SVC(), max_rows=200).fit(X, y).cv_results_["n_rows"].max() == 200


def test_it_is_seeded():
    def scores(**options):
        return RaceSearchCV(SVC(), **options).fit(X, Y).cv_results_["mean_test_score"].tolist()

    assert scores() == scores(n_jobs=1)
    assert scores(random_state=3) == scores(random_state=3) != scores()


def test_neither_copies_nor_groups_are_split_between_folds():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(80, 5)), (3, 1)), np.tile(np.arange(80) % 2, 3)
    assert RaceSearchCV(SVC()).fit(X, y).best_score_ < 0.75
    near = X + 1e-3 * rng.normal(size=X.shape)
    assert RaceSearchCV(SVC()).fit(near, y).best_score_ > 0.9
    assert RaceSearchCV(SVC()).fit(near, y, groups=np.tile(np.arange(80), 3)).best_score_ < 0.75


def test_any_estimator_can_race_on_listed_values():
    raced = RaceSearchCV(KNeighborsClassifier(), {"n_neighbors": [9, 1]}).fit(X, Y)
    assert (raced.best_params_, raced.engine_) == ({"n_neighbors": 9}, "generic")
    assert raced.cv_results_["n_splits"].tolist()[0] == 5


def test_multilabel():
    X, Y = make_multilabel_classification(200, random_state=0)
    raced = RaceSearchCV(OneVsRestClassifier(LinearSVC()), scoring="f1_micro").fit(X, Y)
    assert raced.engine_ == "linear"
    assert raced.best_score_ > 0.6


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (RaceSearchCV(GaussianNB()), "no automatic ranges for a GaussianNB"),
        (RaceSearchCV(SVC(), {"degree": "auto"}), "no automatic range for 'degree'"),
        (RaceSearchCV(SVC(), "all"), "param_grid must be"),
        (RaceSearchCV(SVC(), {"C": [1, -1]}), "'C' parameter"),
        (RaceSearchCV(SVC(), scoring=["accuracy"]), "'scoring' parameter"),
        (RaceSearchCV(SVC(), max_rows=0), "'max_rows' parameter"),
    ],
)
def test_refusals_name_the_cause(search, message):
    with pytest.raises(ValueError, match=message):
        search.fit(X, Y)


@parametrize_with_checks(
    [
        GridSearchCV(
            OneVsRestClassifier(RidgeClassifier()),
            {"estimator__alpha": [1, 2]},
            cv=2,
            error_score="raise",
        ),
        RaceSearchCV(RidgeClassifier(), {"alpha": [1, 2]}, cv=2, error_score="raise"),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
