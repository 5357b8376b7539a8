"""A pipeline whose steps are shared gives what a clone for each column gives."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from samples import Recorder, blobs, logistic
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge, RidgeClassifier, SGDClassifier
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.svm import SVC, LinearSVC
from sklearn.utils import all_estimators

import polytomy
from polytomy import CodebookClassifier, OneVsOneClassifier, OneVsRestClassifier
from polytomy.engines.pipeline import allowlist
from polytomy.engines.pipeline.models import PipelineModels

X, y = blobs(4, spread=2)
_rng = np.random.default_rng(0)
WEIGHTS = _rng.integers(4, size=len(y)).astype(float)
TEXTS = [" ".join(f"w{word}" for word in _rng.integers(12, size=6) + 4 * label) for label in y]
FRAME = pd.DataFrame(X, columns=list("abc"), index=np.arange(len(y))[::-1]).assign(
    colour=_rng.choice(["red", "blue"], len(y)), note=TEXTS
)
svc, ridge = SVC(tol=1e-8, class_weight="balanced"), RidgeClassifier(solver="cholesky")
linear_svc = LinearSVC(tol=1e-9, max_iter=100_000)
columns = ColumnTransformer(
    [
        ("numbers", make_pipeline(SimpleImputer(), StandardScaler()), ["a", "b"]),
        ("colour", OneHotEncoder(), make_column_selector("colour")),
        ("note", TfidfVectorizer(), "note"),
    ],
    remainder="passthrough",
)

# Each pipeline, its X, and its engine in one-vs-rest.
CASES = {
    "text": (make_pipeline(TfidfVectorizer(min_df=3), linear_svc), TEXTS, "linear"),
    "hashed": (make_pipeline(HashingVectorizer(n_features=64), svc), TEXTS, "kernel_svm"),
    "bayes": (make_pipeline(TfidfVectorizer(), MultinomialNB()), FRAME["note"], "generic"),
    "kernel": (make_pipeline(StandardScaler(), "passthrough", svc), X, "kernel_svm"),
    "one step": (make_pipeline(svc), FRAME[["a", "b"]], "kernel_svm"),
    "precomputed": (make_pipeline(SVC(kernel="precomputed", tol=1e-8)), X @ X.T, "kernel_svm"),
    "seeded": (make_pipeline(Nystroem(n_components=9), logistic(1, tol=1e-10)), X, "linear"),
    "columns": (make_pipeline(columns, linear_svc), FRAME, "linear"),
    "union": (make_pipeline(make_union(PCA(0.9), MinMaxScaler()), ridge), X, "linear"),
    "nested": (make_pipeline(Normalizer(), make_pipeline(StandardScaler(), ridge)), X, "linear"),
    "supervised": (make_pipeline(StandardScaler(), SelectKBest(k=2), ridge), X, "generic"),
    "stacked": (make_pipeline(StandardScaler(), SGDClassifier()), X, "generic"),
    "regressor": (make_pipeline(StandardScaler(), Ridge()), X, "generic"),
    "frames": (make_pipeline(StandardScaler(), ridge).set_output(transform="pandas"), X, "linear"),
}


def both(learner, codebook="ovr", **params):
    model = CodebookClassifier(learner, codebook=codebook, random_state=0, **params)
    return model, clone(model).set_params(engine="generic")


def shares(model):
    return isinstance(model._fit.models, PipelineModels)


def assert_alike(model, oracle, X, method="column_scores", atol=3e-4):
    np.testing.assert_allclose(getattr(model, method)(X), getattr(oracle, method)(X), atol=atol)


@pytest.mark.parametrize("weights", [None, (WEIGHTS + 1) * (y != 1)])
@pytest.mark.parametrize("case", CASES)
def test_shared_steps_give_the_clones_scores_and_whole_pipelines(case, weights):
    learner, X, engine = CASES[case]
    model, oracle = (item.fit(X, y, weights) for item in both(learner))
    assert (model.engine_, shares(model), shares(oracle)) == (engine, True, False)
    assert_alike(model, oracle, X)
    np.testing.assert_array_equal(model.predict(X), oracle.predict(X))
    ours, theirs = model.estimators_[2], oracle.estimators_[2]
    assert [(n, type(s)) for n, s in ours.steps] == [(n, type(s)) for n, s in theirs.steps]
    if case != "precomputed" or weights is None:
        assert_alike(ours, theirs, X, "predict")
    for name in ("class_weight_", "n_features_in_", "feature_names_in_"):
        np.testing.assert_equal(getattr(ours[-1], name, None), getattr(theirs[-1], name, None))


@pytest.mark.parametrize("case", CASES)
def test_each_fold_has_its_own_steps(case):
    learner, X, _ = CASES[case]
    model, oracle = (item.fit(X, y, WEIGHTS + 1) for item in both(learner, probability=True, cv=3))
    assert_alike(model, oracle, X, "predict_proba")


def test_the_steps_are_fitted_once_for_each_set_of_rows_and_applied_once(monkeypatch):
    calls = []
    for name in ("fit_transform", "transform"):
        original = getattr(TfidfVectorizer, name)

        def counted(self, texts, *args, name=name, method=original):
            calls.append((name, len(texts)))
            return method(self, texts, *args)

        monkeypatch.setattr(TfidfVectorizer, name, counted)
    for last in (LinearSVC(), MultinomialNB()):
        calls.clear()
        model = OneVsRestClassifier(make_pipeline(TfidfVectorizer(), last), probability=True, cv=2)
        model.fit(TEXTS, y).predict(TEXTS)
        sizes = [len(y), len(y) // 2, len(y) // 2]
        assert sorted(calls) == sorted(
            (n, s) for n in ("fit_transform", "transform") for s in sizes
        )


@pytest.mark.parametrize("codebook", ["ovo", "ordinal", "sparse_random", "hadamard"])
@pytest.mark.parametrize("case", ["hashed", "one step", "kernel", "nested", "precomputed"])
def test_in_other_designs_only_steps_that_learn_nothing_are_shared(case, codebook):
    learner, X, engine = CASES[case]
    model, oracle = (item.fit(X, y) for item in both(learner, codebook, probability=True, cv=2))
    needs_own = case in ("kernel", "nested") and codebook in ("ovo", "sparse_random")
    assert model.engine_ == ("generic" if needs_own else engine)
    assert_alike(model, oracle, X)
    assert_alike(model, oracle, X, "predict_proba", atol=1e-3)


def test_the_reason_shows_the_faster_spelling():
    model = OneVsOneClassifier(make_pipeline(StandardScaler(), SVC())).fit(X, y)
    assert (
        "make_pipeline(StandardScaler(...), OneVsOneClassifier(SVC(...)))" in model.engine_reason_
    )
    with pytest.raises(ValueError, match="StandardScaler learns from the rows"):
        model.set_params(engine="shared").fit(X, y)


@pytest.mark.filterwarnings("ignore:Label 1 is present")
def test_multilabel_with_a_constant_label():
    Y = np.column_stack([y < 2, np.ones(len(y)), y % 2]).astype(int)
    learner = CASES["text"][0]
    model, oracle = (OneVsRestClassifier(learner, engine=name) for name in ("shared", "generic"))
    assert_alike(model.fit(TEXTS, Y), oracle.fit(TEXTS, Y), TEXTS, "decision_function")


@pytest.mark.parametrize("last", [ridge, GaussianNB()])
def test_rows_that_no_column_or_fold_uses_never_reach_the_steps(last):
    spoilt = np.where(y[:, None] == 1, np.inf, X)
    learner = make_pipeline(StandardScaler(), last)
    models = both(learner, probability=True, cv=list(TimeSeriesSplit(2).split(X)))
    if isinstance(last, GaussianNB):  # whose folds are scored on all the rows that they hold out
        spoilt = np.where(y[:, None] == 1, 1e6, X)
    assert_alike(*(item.fit(spoilt, y, y != 1) for item in models), X, "predict_proba")


def test_a_step_that_writes_to_its_input_gets_a_copy():
    given = X.copy()
    step = make_union(StandardScaler(copy=False))
    model = OneVsRestClassifier(make_pipeline(step, ridge), probability=True).fit(given, y)
    model.predict(given)
    np.testing.assert_array_equal(given, X)


def test_bad_rows_are_refused():
    model = OneVsOneClassifier(make_pipeline(SVC())).fit(FRAME[["a", "b"]], y)
    for rows, words in (
        (FRAME[["b", "a"]], "same order"),
        (FRAME[["a", "b"]] * np.nan, "NaN"),
        (FRAME[["a"]], "feature names"),
    ):
        with pytest.raises(ValueError, match=words):
            model.predict(rows)
    with pytest.raises(ValueError, match="expecting 3 features"):
        model.fit(X, y).predict(X[:, :2])
    with pytest.raises(ValueError, match="NaN"):
        OneVsRestClassifier(make_pipeline(StandardScaler(), ridge)).fit(
            np.where(X > 3, np.nan, X), y
        )


def test_fit_arguments_reach_their_steps():
    learner = Pipeline([("scale", StandardScaler()), ("last", Recorder())])
    model = OneVsRestClassifier(learner).fit(X, y, last__mark=np.arange(len(y)))
    assert shares(model)
    np.testing.assert_array_equal(model.estimators_[0][-1].params_["mark"], np.arange(len(y)))
    model.fit(X, y, scale__sample_weight=WEIGHTS)
    np.testing.assert_allclose(model.estimators_[0][0].mean_, np.average(X, 0, WEIGHTS))


def test_routed_weights_go_only_where_they_are_requested():
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        learner = make_pipeline(scaler, clone(ridge).set_fit_request(sample_weight=True))
        model = OneVsRestClassifier(learner).fit(X, y, sample_weight=WEIGHTS)
        np.testing.assert_allclose(model.estimators_[0][0].mean_, X.mean(axis=0))
        assert model.fit(X, y).engine_ == "linear"


class Scaler(StandardScaler):
    pass


def with_attribute(step):
    step.uses_y = True
    return step


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (Scaler(), "not known"),
        (with_attribute(StandardScaler()), "unknown setting"),
        (TruncatedSVD(), "random_state"),
        (PCA(2), "random_state"),
        (TfidfVectorizer(tokenizer=str.split), "tokenizer"),
        (TfidfVectorizer(input="file"), "files"),
        (FunctionTransformer(np.frompyfunc(abs, 1, 1)), "func"),
        (make_union(make_pipeline(Normalizer(), SelectKBest())), "SelectKBest"),
        (ColumnTransformer([], remainder=TargetEncoder()), "TargetEncoder"),
        (ColumnTransformer([("some", "passthrough", lambda X: [0])]), "columns"),
    ],
)
def test_steps_that_may_read_y_or_vary_are_not_shared(step, words):
    assert words in allowlist.obstacle(step)


def test_every_listed_step_is_known_in_this_version_of_scikit_learn():
    classes = dict(all_estimators())
    for name in allowlist._PARAMETERS:
        step = classes[name](*[[]] * (name in ("Pipeline", "FeatureUnion", "ColumnTransformer")))
        if hasattr(step, "random_state"):
            step.random_state = 0
        assert allowlist.obstacle(step) is None
    assert allowlist.obstacle(FunctionTransformer(np.log1p)) is None


@pytest.mark.parametrize("case", ["text", "hashed", "bayes", "nested", "supervised"])
def test_saving_and_pickling(case, tmp_path):
    learner, X, _ = CASES[case]
    model = OneVsRestClassifier(learner).fit(X, y)
    polytomy.save(model, tmp_path / "model")
    trusted = ["sklearn.feature_selection._univariate_selection.f_classif"]
    for copy in (
        pickle.loads(pickle.dumps(model)),
        polytomy.load(tmp_path / "model", trusted=trusted),
    ):
        assert_alike(copy, model, X, atol=0)
        assert_alike(copy.estimators_[1], model.estimators_[1], X, "predict", atol=0)


@pytest.mark.parametrize("codebook", ["ovr", "ovo"])
@pytest.mark.parametrize("last", [svc, ridge, GaussianNB()])
@pytest.mark.parametrize("step", [Normalizer(), StandardScaler()])
def test_adding_and_removing_classes_equals_a_new_fit(codebook, step, last):
    model, oracle = both(make_pipeline(step, last), codebook)
    model.fit(X[y < 2], y[y < 2])
    for n_classes in (3, 4):
        data = X[y < n_classes], y[y < n_classes]
        assert_alike(model.add_classes(*data), oracle.fit(*data), X)
    assert_alike(oracle.set_params(engine="auto").add_classes(X, y), model, X)
    model.remove_classes([0], *((X, y) if codebook == "ovr" else ()))
    assert_alike(model, oracle.fit(X[y > 0], y[y > 0]), X)
    assert_alike(model.remove_classes([1], X[y > 0], y[y > 0]), oracle.fit(X[y > 1], y[y > 1]), X)


@pytest.mark.parametrize("last", [ridge, GaussianNB()])
def test_both_kinds_of_memory_follow_the_data(last, tmp_path):
    learner = make_pipeline(StandardScaler(), last, memory=str(tmp_path / "steps"))
    model, oracle = both(learner, probability=True, cv=2)
    model.set_params(memory=tmp_path / "blocks")
    for rows in (X, X, X**2):
        assert_alike(model.fit(rows, y), oracle.fit(rows, y), X, "predict_proba")
    assert not hasattr(model._fit.learner[0], "mean_")
