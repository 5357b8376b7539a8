"""Saving and loading gives back the same model."""

import datetime
import json
import os
import subprocess
import sys
import tracemalloc
from collections import OrderedDict
from zipfile import ZipFile

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from model_files.editing import edited, nodes
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit, RepeatedKFold, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import polytomy
from polytomy import (
    Codebook,
    CodebookClassifier,
    ModelFileError,
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
    load,
    save,
)
from polytomy.estimators.labels import read_labels
from polytomy.storage.logistic import with_penalty, without_penalty

X, y = load_iris(return_X_y=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.polytomy"


def reloaded(model, path, **options):
    save(model, path)
    return load(path, **options)


def reloaded_with_trust(model, path):
    try:
        return reloaded(model, path)
    except ModelFileError as error:
        return load(path, trusted=error.untrusted)


def uses_skops(path):
    with ZipFile(path) as archive:
        return any(name.startswith("skops/") for name in archive.namelist())


def assert_same_answers(first, second, X):
    assert type(first) is type(second)
    for method in ("predict", "decision_function", "predict_proba"):
        assert hasattr(first, method) == hasattr(second, method)
        if hasattr(first, method):
            assert_array_equal(getattr(first, method)(X), getattr(second, method)(X), strict=True)


def linear_kernel(A, B):
    return A @ B.T


class Subclass(OneVsOneClassifier):
    pass


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("preset", [OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier])
@pytest.mark.parametrize(
    "learner", [SVC(C=3), LogisticRegression(), LinearSVC(), RidgeClassifier()], ids=repr
)
def test_shared_engines_need_no_skops(learner, preset, probability, path):
    model = preset(learner, probability=probability, engine="shared", random_state=0).fit(X, y)
    loaded = reloaded(model, path)
    assert not uses_skops(path)
    assert_same_answers(model, loaded, X)
    assert repr(loaded) == repr(model)
    assert_array_equal(*(m.estimators_[1].decision_function(X) for m in (model, loaded)))
    assert_same_answers(model, clone(loaded).fit(X, y), X)


@pytest.mark.parametrize("learner", [SVC(), LogisticRegression(), GaussianNB(), Ridge()], ids=repr)
def test_generic_learners(learner, path):
    model = OneVsOneClassifier(learner, engine="generic").fit(X, y)
    assert_same_answers(model, reloaded(model, path), X)


def test_more_learners_than_one_skops_batch_holds(path):
    model = OneVsOneClassifier(GaussianNB()).fit(X, np.arange(len(X)) % 7)
    assert_array_equal(reloaded(model, path).column_scores(X), model.column_scores(X))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["007", "é", "a b"])[y],
        np.array(["", "nul\0", "\U0001f600"], dtype=object)[y],
        np.array(["2020-01-01", "2021-01-01", "2022-01-01"], dtype="datetime64[D]")[y],
        y.astype(np.uint8),
        y == 0,
        pd.Categorical.from_codes(y, ["low", "mid", "high"], ordered=True),
        np.column_stack([y == 0, y == 1, y > 0]),
    ],
    ids=["text", "objects", "dates", "uint8", "bool", "ordered", "multilabel"],
)
def test_labels(labels, path):
    model = OneVsRestClassifier(RidgeClassifier()).fit(X, labels)
    assert_same_answers(model, reloaded(model, path), X)
    assert not uses_skops(path)


@pytest.mark.parametrize(
    ("learner", "data"),
    [
        (SVC(), sparse.csr_array(X)),
        (SVC(), X.astype(np.float32)),
        (SVC(kernel="precomputed"), X @ X.T),
        (RidgeClassifier(), pd.DataFrame(X, columns=list("abcd"))),
        (LinearSVC(), sparse.hstack([sparse.csr_array(X), sparse.csr_array((150, 2000))], "csr")),
    ],
    ids=["sparse", "float32", "precomputed", "frame", "wide"],
)
def test_kinds_of_data(learner, data, path):
    model = OneVsOneClassifier(learner).fit(data, y)
    assert_same_answers(model, reloaded(model, path), data)


def test_partial_fit_continues_after_loading(path):
    model = OneVsOneClassifier(GaussianNB()).partial_fit(X[::2], y[::2], classes=[0, 1, 2])
    loaded = reloaded(model, path)
    assert_same_answers(*(m.partial_fit(X[1::2], y[1::2]) for m in (model, loaded)), X)


@pytest.mark.parametrize(
    "value",
    [
        {0: 1.5, "a": None, (1, 2): [True], np.int8(3): float("inf")},
        {datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2, 3), b"\xff", frozenset([1])},
        np.asfortranarray(X.astype(np.float32))[:5],
        np.array([[1, "a"], [None, 2.5]], dtype=object),
        np.ma.array([1, 2, 3], mask=[False, True, False]),
        np.empty((0, 3)),
        pd.DataFrame(np.eye(2), pd.Index(["a", "b"], name="true"), [3, 4]),
        pd.Series([1.0, 2.0], ["a", "b"]),
        StratifiedKFold(3, shuffle=True, random_state=1),
        RepeatedKFold(n_splits=3, n_repeats=2),
        PredefinedSplit([0, 1, -1]),
        SVC(C=np.float32(2), class_weight={0: 1, 1: 2}),
        OneVsOneClassifier(LinearSVC(C=2), decoding="dag"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_parameter_values(value, path):
    loaded = reloaded(value, path)
    assert not uses_skops(path)
    assert type(loaded) is type(value)
    assert loaded == value if isinstance(value, set) else repr(loaded) == repr(value)


def test_a_refit_uses_the_saved_parameters(path, tmp_path):
    names = np.array(["a", "b", "c"])
    model = CodebookClassifier(
        codebook=pd.DataFrame([[1, -1, -1], [-1, 1, 1], [0, 1, -1]], index=["c", "a", "b"]),
        costs=pd.DataFrame([[0, 1, 9], [1, 0, 1], [1, 5, 0]], names, names),
        class_weight={"a": 2, "b": 1, "c": 1},
        probability=True,
        cv=StratifiedKFold(3, shuffle=True, random_state=0),
        random_state=np.random.RandomState(0),
        memory=joblib.Memory(tmp_path / "cache", verbose=0),
    ).fit(X, names[y])
    loaded = reloaded(model, path)
    assert not uses_skops(path)
    assert loaded.memory == str(tmp_path / "cache")
    assert loaded.random_state.rand() == model.random_state.rand()
    assert_same_answers(model, loaded, X)
    assert_same_answers(model.fit(X, names[y]), loaded.fit(X, names[y]), X)


def test_metadata_requests_survive(path):
    with sklearn.config_context(enable_metadata_routing=True):
        learner = SVC().set_fit_request(sample_weight="importance")
    loaded = reloaded(OneVsOneClassifier(learner), path)
    assert loaded.estimator.get_metadata_routing().fit.requests == {"sample_weight": "importance"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"C": 2}, {"C": 2}),
        ({"penalty": "l1"}, {"l1_ratio": 1}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"penalty": None}, {"C": np.inf}),
    ],
)
def test_logistic_penalties_translate_between_versions(old, new):
    assert without_penalty(old, defaults={"penalty": "l2"}) == new
    assert without_penalty(new, defaults={}) == new
    assert with_penalty(new) == old


def test_a_parameter_that_scikit_learn_dropped(path):
    def add_parameter(manifest):
        (params,) = nodes(manifest, "dict")[:1]
        params["fields"]["keys"].append("gone")
        params["fields"]["values"].append(1)

    save(SVC(C=2), path)
    with pytest.warns(UserWarning, match="no parameter 'gone'"):
        assert load(edited(path, add_parameter)).C == 2


def test_text_pipeline(path):
    words = np.array([f"w{number}" for number in range(300)]).reshape(3, 100)
    texts = [" ".join(np.random.default_rng(row).choice(words[c], 8)) for row, c in enumerate(y)]
    model = make_pipeline(TfidfVectorizer(max_features=200), OneVsRestClassifier(LinearSVC()))
    loaded = reloaded(model.fit(texts, y), path)
    assert_same_answers(model, loaded, texts)
    assert loaded[0].vocabulary_ == model[0].vocabulary_


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(CodebookClassifier(), {"codebook": [Codebook.one_vs_one(3), "ovr"]}, cv=2),
        CalibratedClassifierCV(OneVsOneClassifier(), cv=2),
        OneVsRestClassifier(make_pipeline(OneVsOneClassifier())),
        VotingClassifier([("a", OneVsOneClassifier()), ("b", GaussianNB())]),
        Subclass(),
    ],
    ids=["search", "calibrated", "nested", "voting", "subclass"],
)
def test_our_parts_inside_other_objects_never_go_to_skops(model, path):
    loaded = reloaded_with_trust(model.fit(X, y), path)
    assert_same_answers(model, loaded, X)
    with ZipFile(path) as archive:
        assert nodes(json.loads(archive.read("model.json")), "fit")
        assert b'"polytomy.' not in archive.read("skops/0.skops")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (polytomy.GridSearchCV, {}),
        (polytomy.GridSearchCV, {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"}),
        (polytomy.RaceSearchCV, {"scoring": "f1_macro", "cv": StratifiedKFold(3)}),
    ],
)
def test_our_searches_need_no_trust(kind, options, path):
    grid = {"estimator__C": np.array([0.01, 1]), "class_weight": [None, "balanced"]}
    search = kind(OneVsOneClassifier(SVC()), grid, **options)
    assert vars(reloaded(search, path)).keys() == vars(search).keys()
    frame = pd.DataFrame(X, columns=list("abcd"))
    loaded = reloaded(search.fit(frame, y), path)
    assert not uses_skops(path)
    assert vars(loaded).keys() == vars(search).keys()
    assert_same_answers(search, loaded, frame)
    assert loaded.score(frame[40:], y[40:]) == search.score(frame[40:], y[40:])
    assert pd.DataFrame(loaded.cv_results_).equals(pd.DataFrame(search.cv_results_))


def test_untrusted_types_are_named_and_can_be_trusted(path):
    model = OneVsOneClassifier(SVC(kernel=linear_kernel)).fit(X, y)
    with pytest.raises(ModelFileError, match=r"trusted=\[.*linear_kernel") as caught:
        reloaded(model, path)
    assert_same_answers(model, load(path, trusted=caught.value.untrusted), X)
    with pytest.raises(TypeError, match="list of names"):
        load(path, trusted=True)


def test_trees(path):
    model = OneVsRestClassifier(DecisionTreeClassifier(), random_state=0).fit(X, y)
    assert_same_answers(model, reloaded(model, path, trusted=["sklearn.tree._tree.Tree"]), X)


def test_another_scikit_learn_warns_only_if_it_matters(path, recwarn):
    def make_old(manifest):
        manifest["scikit-learn"] = "1.0"

    save(OneVsOneClassifier().fit(X, y), path)
    load(edited(path, make_old))
    assert not recwarn
    save(OneVsOneClassifier(GaussianNB()).fit(X, y), path)
    load(edited(path, make_old))
    assert ["scikit-learn 1.0" in str(warning.message) for warning in recwarn] == [True]


def test_what_cannot_be_stored_is_refused_and_the_old_file_stays(path):
    class Local:
        pass

    loop = []
    loop.append(loop)
    save(Codebook.one_vs_one(3), path)
    before = path.read_bytes()
    hidden = OrderedDict(model=OneVsOneClassifier())
    for value in [SVC(kernel=lambda A, B: A @ B.T), Local(), (row for row in X), loop, hidden]:
        with pytest.raises(TypeError, match="Can't save"):
            save(OneVsOneClassifier(value), path)
        assert path.read_bytes() == before
        assert list(path.parent.iterdir()) == [path]


def test_a_part_that_the_format_lacks_is_refused(path):
    with pytest.raises(TypeError, match="no such part"):
        save(read_labels(y), path)


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_overwriting_keeps_the_mode_and_follows_links(path, tmp_path):
    save(1, path)
    path.chmod(0o600)
    (tmp_path / "link").symlink_to(path)
    save(2, tmp_path / "link")
    assert (load(path), path.stat().st_mode & 0o777) == (2, 0o600)


def test_bad_paths(tmp_path):
    with pytest.raises(FileNotFoundError, match="folder"):
        save(1, tmp_path / "nowhere" / "model")
    with pytest.raises(OSError, match="regular file"):
        save(1, tmp_path)
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "nothing")


def test_equal_models_give_equal_files(tmp_path):
    for name in "ab":
        save(OneVsOneClassifier().fit(X, y), tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_loading_a_linear_model_imports_nothing_heavy(path):
    save(OneVsOneClassifier(RidgeClassifier()).fit(X, y), path)
    script = "import sys, polytomy; polytomy.load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    assert not {"skops", "numba"} & set(modules)


def test_half_a_million_columns_take_little_more_memory_than_the_model(path):
    rng = np.random.default_rng(0)
    data, labels = rng.normal(size=(2000, 8)), np.arange(2000) % 1000
    model = OneVsOneClassifier(RidgeClassifier()).fit(data, labels)
    tracemalloc.start()
    try:
        loaded = reloaded(model, path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * path.stat().st_size
    assert_array_equal(loaded.column_scores(data[:2]), model.column_scores(data[:2]))
    assert len(loaded.estimators_) == 499_500


def test_the_next_save_removes_a_killed_ones_draft_and_spares_a_live_one(path):
    code = """if True:
        import pathlib, sys
        from polytomy.storage.atomic import replacing
        with replacing(pathlib.Path(sys.argv[1])):
            print(flush=True)
            input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, path], **pipes) as writer:
        writer.stdout.readline()
        (draft,) = path.parent.iterdir()
        save(Codebook.one_vs_one(3), path)
        assert draft.exists()
        writer.kill()
    save(Codebook.one_vs_one(3), path)
    assert list(path.parent.iterdir()) == [path]
