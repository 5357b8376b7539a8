"""The shared grid search against scikit-learn's own."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn
from samples import blobs, logistic
from scipy import sparse
from sklearn import model_selection
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.datasets import make_multilabel_classification
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GroupKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from polytomy import CodebookClassifier, GridSearchCV, OneVsOneClassifier, OneVsRestClassifier
from polytomy.engines.kernel_svm import engine, plan
from polytomy.search import answers

X, Y = blobs(4, rows=25, features=4, spread=2)
NAMES = np.array(["ant", "bee", "cat", "dog"])[Y]
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(Y)).astype(float)
C = [0.1, 30, 2]  # out of order on purpose


def svc(**params):
    return SVC(tol=1e-8, **params)


def linear_svc(**params):
    return LinearSVC(tol=1e-9, max_iter=100_000, **params)


def margin(model, X, y, sample_weight=None):
    """A score that shows any change in the decision function."""
    scores = model.decision_function(X)
    return float(np.mean(scores * np.random.default_rng(0).normal(size=scores.shape)))


BOTH = {"accuracy": "accuracy", "margin": margin}


def compare(estimator, grid, X=X, y=NAMES, fit=None, engine=None, atol=2e-5, **options):
    scoring = margin if "sample_weight" in (fit or {}) else BOTH  # a dict needs real scorers then
    options = {"scoring": scoring, "refit": False, "cv": 3, "error_score": "raise"} | options
    ours, theirs = (
        search(estimator, grid, **options).fit(X, y, **(fit or {}))
        for search in (GridSearchCV, model_selection.GridSearchCV)
    )
    assert ours.engine_ == engine if engine else ours.engine_reason_ is None, ours.engine_reason_
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key, expected in theirs.cv_results_.items():
        if key.startswith("split"):
            np.testing.assert_allclose(ours.cv_results_[key], expected, atol=atol, err_msg=key)
    return ours, theirs


@pytest.mark.parametrize(
    ("learner", "grid"),
    [
        (svc(), {"C": C, "gamma": [0.05, 1, "scale", "auto"]}),
        (svc(decision_function_shape="ovo"), {"C": C}),
        (svc(break_ties=True), {"gamma": [0.1, 1]}),
        (svc(), {"C": [2, 30], "class_weight": [None, "balanced", {"bee": 3}]}),
        (svc(), [{"kernel": ["linear"], "C": C}, {"kernel": ["poly"], "degree": [2, 3]}]),
        (linear_svc(), {"C": C, "class_weight": [None, "balanced", {"cat": 4}]}),
        (linear_svc(), {"C": [0.01, 0.1], "loss": ["hinge", "squared_hinge"]}),
        (RidgeClassifier(), {"alpha": C, "class_weight": [None, "balanced"]}),
    ],
)
@pytest.mark.parametrize("fit", [{}, {"sample_weight": WEIGHTS + 0.5}], ids=["plain", "weighted"])
@pytest.mark.filterwarnings("ignore:The scoring")
def test_a_bare_learner_scores_as_it_does_in_scikit_learn(learner, grid, fit):
    compare(learner, grid, fit=fit, atol=2e-4)


@pytest.mark.parametrize("learner", [svc(), linear_svc(), RidgeClassifier()], ids=repr)
def test_a_bare_learner_on_two_classes(learner):
    name = "alpha" if hasattr(learner, "alpha") else "C"
    grid = {name: C, "class_weight": [None, {0: 1, 1: 3}]}
    compare(learner, grid, y=Y % 2, scoring=BOTH | {"auc": "roc_auc", "f1": "f1"})


@pytest.mark.parametrize("design", ["ovo", "ovr", "tree", "sparse_random"])
@pytest.mark.parametrize("learner", [svc(), logistic(1, tol=1e-9)], ids=["kernel", "linear"])
@pytest.mark.filterwarnings("ignore:The scoring")
def test_our_classifiers_score_as_their_own_fits_do(design, learner):
    model = CodebookClassifier(learner, codebook=design, random_state=0)
    name = "alpha" if hasattr(learner, "alpha") else "C"
    grid = {f"estimator__{name}": C, "decoding": ["auto", "euclidean"]}
    compare(model, grid, fit={"sample_weight": WEIGHTS}, return_train_score=True)


@pytest.mark.parametrize("reduction", [OneVsOneClassifier, OneVsRestClassifier])
def test_probabilities_are_calibrated_inside_each_fold(reduction):
    grid = {"estimator__C": C, "coupling": ["auto", None]}
    scoring = ["neg_log_loss", "accuracy"]
    compare(reduction(svc(), probability=True, cv=3), grid, scoring=scoring, atol=2e-3)


@pytest.mark.parametrize("threshold", [None, "f1"])
def test_multilabel(threshold):
    X, Y = make_multilabel_classification(90, n_classes=4, random_state=0)
    model = OneVsRestClassifier(linear_svc(), threshold=threshold)
    compare(model, {"estimator__C": C}, X, Y, scoring=["f1_micro", "average_precision"])
    compare(
        model,
        {"estimator__C": C},
        X,
        [set(np.flatnonzero(row)) for row in Y],
        scoring=None,
        cv=ShuffleSplit(2, random_state=0),
    )


@pytest.mark.parametrize(
    "cv",
    [
        ShuffleSplit(3, train_size=0.4, test_size=0.2, random_state=0),
        TimeSeriesSplit(3),
        [(np.random.default_rng(0).integers(0, 70, 70), np.arange(70, 100))] * 2,  # a bootstrap
        [(np.flatnonzero(Y > 0)[:60], np.arange(60, 100)), (np.arange(50), np.arange(50, 100))],
        [(np.arange(len(Y)) < 70, np.arange(len(Y)) >= 50)],  # masks, which overlap
    ],
)
def test_any_splits(cv):
    compare(svc(), {"C": C}, cv=cv)


def test_groups_and_routed_weights():
    groups = np.arange(len(Y)) % 7
    compare(svc(), {"C": C}, cv=GroupKFold(3), fit={"groups": groups})
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        model = make_pipeline(scaler, svc().set_fit_request(sample_weight="fit_weight"))
        scoring = make_scorer(accuracy_score).set_score_request(sample_weight="test_weight")
        fit = {"groups": groups, "fit_weight": WEIGHTS + 1, "test_weight": WEIGHTS}
        compare(model, {"svc__C": C}, cv=GroupKFold(3), fit=fit, scoring=scoring)


@pytest.mark.parametrize(
    "convert", [sparse.csc_matrix, pd.DataFrame, np.ndarray.tolist, np.float32]
)
def test_any_container(convert):
    compare(svc(), {"C": C}, convert(np.where(X > 1, X, 0)), pd.Series(NAMES), scoring="f1_macro")


def test_a_precomputed_kernel():
    compare(svc(kernel="precomputed"), {"C": C}, rbf_kernel(X), return_train_score=True)


def test_dirty_features():
    dirty = np.column_stack([X, 1e6 * (Y % 2), np.full(len(Y), 7.0)])
    dirty[::9] = dirty[1::9][: len(dirty[::9])]  # copies, some with other labels
    compare(
        OneVsOneClassifier(svc()),
        {"estimator__C": C, "estimator__gamma": [1e-12, 0.1]},
        dirty,
        atol=1e-3,
        scoring=margin,
    )


class Counted(TransformerMixin, BaseEstimator):
    fits = 0

    def __init__(self, factor=1):
        self.factor = factor

    def fit(self, X, y):
        type(self).fits += 1
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        return self.factor * (X - self.mean_)


def test_earlier_steps_are_fitted_once_for_each_fold_and_setting():
    grid = {"counted__factor": [1, 3], "svc__C": C, "svc__kernel": ["rbf", "poly"]}
    model, Counted.fits = make_pipeline(Counted(), svc()), 0
    GridSearchCV(model, grid, cv=3, refit=False).fit(X, Y)
    assert Counted.fits == 2 * 3
    compare(model, grid, return_train_score=True, atol=2e-4)


def test_pipelines_with_text_supervised_steps_and_swapped_learners():
    text = [f"w{y} w{(y + k) % 5} x{k % 7}" for k, y in enumerate(Y)]
    steps = [("words", TfidfVectorizer()), ("best", SelectKBest(k=6)), ("last", linear_svc())]
    grid = [
        {"last__C": C, "best": [SelectKBest(k=4), "passthrough"]},
        {"last": [OneVsOneClassifier(svc())], "last__estimator__C": C},
    ]
    ours, _ = compare(Pipeline(steps), grid, text, scoring=margin)
    assert ours.engine_ == "kernel_svm+linear"


def test_a_pipeline_that_ends_in_a_pipeline():
    model = make_pipeline(StandardScaler(), make_pipeline(SelectKBest(), svc()))
    grid = {"pipeline__selectkbest__k": [2, 3], "pipeline__svc__C": C}
    compare(model, grid, fit={"pipeline__svc__sample_weight": WEIGHTS + 1}, scoring=margin)


@pytest.mark.parametrize("change", [lambda X: X[X.columns[::-1]], lambda X: X[1:]])
def test_held_out_rows_that_the_steps_treat_differently_are_refused(change):
    step = FunctionTransformer(lambda X: change(X) if len(X) < 50 else X)
    search = GridSearchCV(make_pipeline(step, svc()), {"svc__C": C}, error_score="raise")
    with pytest.raises(ValueError, match=r"feature names should match|inconsistent numbers"):
        search.fit(pd.DataFrame(X, columns=list("abcd")), Y)


def test_memory_does_not_hold_a_copy_of_the_rows_for_each_split():
    wide = np.tile(X, 500)
    cv = ShuffleSplit(40, random_state=0)
    search = GridSearchCV(SVC(), {"C": [1]}, cv=cv, return_train_score=True, n_jobs=1)
    search.fit(X, Y)  # which compiles
    tracemalloc.start()
    search.fit(wide, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * wide.nbytes


def test_a_small_cache_size_keeps_few_held_out_scores():
    rows, y = blobs(30, rows=30)
    model, grid = OneVsOneClassifier(SVC(), cache_size=1), {"estimator__C": 2.0 ** np.arange(12)}
    cv = ShuffleSplit(1, test_size=0.8, random_state=0)
    search = GridSearchCV(model, grid, cv=cv, refit=False, n_jobs=1)
    search.fit(rows, y)  # which compiles
    tracemalloc.start()
    search.fit(rows, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15e6  # all the scores take 30 MB


def test_held_out_rows_leave_no_trace():
    train, test = np.arange(70), np.arange(70, len(Y))
    other_X, other_y = X.copy(), Y.copy()
    other_X[test[1:]], other_y[test[1:]] = 1e3, 0

    def first_row(model, X, y):
        return model.decision_function(X)[0, 0]

    search = GridSearchCV(
        SVC(), {"C": C}, cv=[(train, test), (test, train)], scoring=first_row, refit=False
    )
    search.set_params(cv=[(train, test), (np.arange(20, len(Y)), np.arange(20))])
    one, other = (clone(search).fit(*data).cv_results_ for data in ((X, Y), (other_X, other_y)))
    np.testing.assert_allclose(one["split0_test_score"], other["split0_test_score"], atol=2e-3)


@pytest.mark.parametrize("route", ["tiles", "large", "one variant at a time"])
@pytest.mark.parametrize("reduction", [OneVsOneClassifier, OneVsRestClassifier])
def test_every_route_of_the_kernel_engine(monkeypatch, route, reduction):
    changes = {"tiles": {"small": 40, "stores_all": False}, "large": {"small": 8}}.get(route, {})
    monkeypatch.setattr(engine, "make_plan", lambda *job: plan.make_plan(*job)._replace(**changes))
    if not changes:
        monkeypatch.setattr(answers, "_KEPT_SCORES", 0)
    compare(reduction(SVC(tol=1e-4)), {"estimator__C": [*C, 1e3, 1e4]}, scoring=margin, atol=2e-3)


def test_a_scorer_that_looks_inside_gets_a_real_fit():
    def sparsity(model, X, y):
        assert isinstance(model, Pipeline)
        return model.score(X[:9], y[:9]) - model[-1].n_support_.sum()

    compare(make_pipeline(StandardScaler(), svc()), {"svc__C": C}, scoring=sparsity)


def blinded(model, X, y):
    X[:, 0] = 0
    return model.score(X, y)


def relabelled(model, X, y):
    y += 1
    return np.mean(model.predict(X) == y - 1)


def reshaped(model, X, y):
    model.decision_function_shape = "ovo"
    return margin(model, X, y)


@pytest.mark.parametrize(
    "scorer",
    [
        blinded,
        relabelled,
        reshaped,
        lambda model, X, y: pickle.loads(pickle.dumps(model)).score(X, y),
        lambda model, X, y: clone(model).C + vars(model)["C"] + model._gamma + len(repr(model)),
    ],
)
def test_a_scorer_may_copy_or_change_what_it_is_given(scorer):
    compare(svc(), {"C": C}, y=Y, scoring=scorer)


def test_a_pipeline_is_fitted_as_far_as_a_scorer_can_tell():
    def n_steps(model, X, y):
        check_is_fitted(model)
        return len(model)

    compare(make_pipeline(StandardScaler(), svc()), {"svc__C": C}, scoring=n_steps)


@pytest.mark.filterwarnings("ignore:The scoring")
def test_negative_weights_mean_what_they_do_in_scikit_learn():
    compare(svc(), {"C": C}, fit={"sample_weight": WEIGHTS - 0.5}, scoring=None, engine="generic")


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array, pd.DataFrame, np.ndarray.tolist])
def test_ordinary_scorers_fit_nothing_but_the_winner(monkeypatch, convert):
    sizes, fit = [], SVC.fit
    monkeypatch.setattr(SVC, "fit", lambda self, X, y: sizes.append(len(y)) or fit(self, X, y))
    scoring = {"a": "accuracy", "b": "balanced_accuracy", "c": margin, "d": "top_k_accuracy"}
    search = GridSearchCV(SVC(), {"C": C}, scoring=scoring, refit="b").fit(convert(X), Y)
    assert [size for size in sizes if size > 2] == [len(X)]
    assert type(search.best_estimator_) is SVC


@pytest.mark.parametrize("refit", [True, False, lambda results: 2])
def test_the_attributes_are_scikit_learns(refit):
    frame = pd.DataFrame(X, columns=list("abcd"))
    ours, theirs = compare(svc(), {"C": C}, frame, scoring=None, refit=refit)
    public = [{name for name in vars(s) if name[-1] == "_" != name[0]} for s in (ours, theirs)]
    assert public[0] == public[1] | {"engine_", "engine_reason_"}
    assert (ours.best_index_, ours.best_params_) == (theirs.best_index_, theirs.best_params_)
    if refit is True:
        copy = pickle.loads(pickle.dumps(ours))
        assert copy.score(frame, NAMES) == theirs.score(frame, NAMES)


def test_other_estimators_run_as_in_scikit_learn_and_say_so():
    tree = DecisionTreeClassifier(random_state=0)
    ours, _ = compare(tree, {"max_depth": [1, 3]}, scoring=None, engine="generic")
    assert "DecisionTreeClassifier" in ours.engine_reason_
    grid = {"penalty": ["l1", "l2"]}
    ours, _ = compare(linear_svc(random_state=0), grid, engine="generic+linear")
    assert "penalty is not L2" in ours.engine_reason_


def test_failed_fits_get_the_error_score():
    grid = {"estimator__gamma": [0.1, 1e60], "estimator__C": [1]}
    search = GridSearchCV(OneVsOneClassifier(SVC(kernel="poly")), grid, error_score=-7, cv=2)
    with pytest.warns(FitFailedWarning, match="2 fits failed"):
        scores = search.fit(X, Y).cv_results_["mean_test_score"]
    assert scores[0] > 0.5
    assert scores[1] == -7
    with pytest.raises(ValueError, match="not finite"):
        search.set_params(error_score="raise").fit(X, Y)
    assert search.best_index_ == 0  # the earlier search is kept
    with pytest.raises(ValueError, match="NaN"):
        GridSearchCV(SVC(), {"C": C}).fit(np.where(X > 3, np.nan, X), Y)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"last__estimator__c": [1]}, "Invalid parameter 'c'"),
        ({"last__estimator__C": [1, -1]}, "'C' parameter"),
        ({"last__estimator__gamma": [1, "wide"]}, "'gamma' parameter"),
        ({"last__decoding": ["vote", "poll"]}, "Unknown decoding"),
        ({"last__probability": [True], "last__coupling": ["auto", "x"]}, "Unknown coupling"),
        ({"last__probability": [True], "last__calibration": [None, "x"]}, "Unknown calibration"),
        ({"last__cache_size": [10, -1]}, "cache_size"),
        ({"last__estimator__C": []}, "non-empty"),
    ],
)
def test_a_bad_grid_is_refused_before_any_fitting(grid, message):
    model, Counted.fits = Pipeline([("first", Counted()), ("last", OneVsOneClassifier())]), 0
    with pytest.raises(ValueError, match=message):
        GridSearchCV(model, grid).fit(X, Y)
    assert Counted.fits == 0


def test_memory_resumes_a_search(tmp_path, monkeypatch):
    search = GridSearchCV(SVC(), {"C": C}, memory=tmp_path, refit=False)
    first = clone(search).fit(X, Y).cv_results_["mean_test_score"]
    with monkeypatch.context() as patch:
        patch.setattr(engine.KernelEngine, "fit_path", None)
        again = clone(search).fit(X, Y)
    assert again.engine_reason_ is None
    np.testing.assert_array_equal(again.cv_results_["mean_test_score"], first)
    assert not np.array_equal(search.fit(X[:, :2], Y).cv_results_["mean_test_score"], first)


def test_threads_change_nothing_and_the_bar_fills(capsys):
    searches = (GridSearchCV(SVC(), {"C": C}, scoring=margin, n_jobs=n, verbose=1) for n in (1, 2))
    one, two = (search.fit(X, Y).cv_results_["mean_test_score"] for search in searches)
    np.testing.assert_array_equal(one, two)
    assert "100%" in (shown := capsys.readouterr().err)
    assert "kernel_svm engine" in shown
