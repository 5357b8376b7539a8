"""`memory` and `add_classes` reuse a model only if it is the same learner's, on the same data."""

import functools
import sys
import threading
import types

import joblib
import numpy as np
import pytest
from samples import blobs, name_of, python
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from polytomy import OneVsOneClassifier, load, save
from polytomy.engines.identity import digest

X, y = blobs()


@pytest.fixture
def fits(monkeypatch):
    """Counts the fits of `GaussianNB`, and interrupts the one numbered `stop_at`."""
    tally, fit = types.SimpleNamespace(count=0, stop_at=None), GaussianNB.fit

    def counted(self, X, y):
        if tally.count == tally.stop_at:
            raise KeyboardInterrupt
        tally.count += 1
        return fit(self, X, y)

    monkeypatch.setattr(GaussianNB, "fit", counted)
    return tally


def test_a_killed_fit_resumes_from_its_finished_blocks(tmp_path, fits):
    model = OneVsOneClassifier(GaussianNB(), memory=tmp_path)
    fits.stop_at = 7
    with pytest.raises(KeyboardInterrupt):
        model.fit(*blobs(5))
    fits.stop_at = None
    model.fit(*blobs(5))
    assert fits.count == 10


@pytest.mark.parametrize(
    ("learner", "change"),
    [
        (SVC(), {"C": 0.1}),
        (LogisticRegression(), {"fit_intercept": False}),
        (GaussianNB(), {"var_smoothing": 0.1}),
    ],
    ids=name_of,
)
def test_changed_data_or_parameters_never_hit_the_cache(learner, change, tmp_path):
    changed = clone(learner).set_params(**change)
    cases = [
        (learner, X, y, None),
        (learner, X + np.eye(*X.shape), y, None),
        (learner, X, y[::-1], None),
    ]
    for estimator, *data in [*cases, (learner, X, y, y + 1.0), (changed, X, y, None), cases[0]]:
        cached = OneVsOneClassifier(estimator, memory=str(tmp_path)).fit(*data)
        fresh = OneVsOneClassifier(estimator).fit(*data)
        np.testing.assert_array_equal(cached.column_scores(X), fresh.column_scores(X))
    assert len(list(tmp_path.rglob("output.pkl"))) % 5 == 0


# Notebook cells that define `scale`. Running one again with another N must count as a change.
CELLS = {
    "constant": "def scale(X): return X * {N}",
    "lambda": "scale = lambda X: X * {N}",
    "default": "def scale(X, by={N}): return X * by",
    "keyword-only default": "def scale(X, *, by={N}): return X * by",
    "global": "BY = {N}\ndef scale(X): return X * BY",
    "global in a comprehension": "BY = {N}\ndef scale(X): return np.array([x * BY for x in X])",
    "helper": "def by(): return {N}\ndef scale(X): return X * by()",
    "recursion": "def scale(X, again=True): return scale(X, False) if again else X * {N}",
    "closure": "scale = (lambda by: lambda X: X * by)({N})",
    "partial": "scale = functools.partial(np.multiply, {N})",
    "attribute of a function": "def scale(X): return X * scale.by\nscale.by = {N}",
    "class attribute": "class S:\n by = {N}\n def __call__(s, X): return X * s.by\nscale = S()",
    "base class": "class B:\n def f(s, X): return X * {N}\nclass S(B): pass\nscale = S().f",
    "property": "class S:\n by = property(lambda s: {N})\n def f(s, X): return X * s.by\n"
    "scale = S().f",
    "dataclass": "@dataclasses.dataclass\nclass S:\n by: int = {N}\n"
    " def __call__(s, X): return X * s.by\nscale = S()",
}


def run_cell(cell, number, namespace):
    namespace |= {"np": np, "functools": functools, "__name__": "__main__"}
    exec("import dataclasses\n" + cell.format(N=number), namespace)
    return make_pipeline(FunctionTransformer(namespace["scale"]), GaussianNB())


@pytest.mark.parametrize("cell", CELLS.values(), ids=CELLS)
def test_only_an_edit_makes_a_refit(cell, fits):
    namespace, old = {}, y < 3
    for number, expected in [(2, 3), (3, 6)]:
        model = OneVsOneClassifier(run_cell(cell, 2, namespace)).fit(X[old], y[old])
        fits.count = 0
        model.set_params(estimator=run_cell(cell, number, namespace)).add_classes(X, y)
        assert fits.count == expected


@pytest.mark.parametrize("in_place", [False, True])
def test_a_retrained_frozen_step(tmp_path, in_place):
    def learner(pca):
        return make_pipeline(FrozenEstimator(pca), RidgeClassifier())

    pca, noise = PCA(2), np.random.default_rng(1).normal(size=X.shape)
    cached = OneVsOneClassifier(learner(pca.fit(noise)), memory=tmp_path).fit(X, y)
    grown = OneVsOneClassifier(learner(pca)).fit(X[y < 3], y[y < 3])
    new = learner((pca if in_place else PCA(2)).fit(X))
    expected = OneVsOneClassifier(new).fit(X, y).column_scores(X)
    cached.set_params(estimator=new).fit(X, y)
    grown.set_params(estimator=new).add_classes(X, y)
    np.testing.assert_array_equal(cached.column_scores(X), expected)
    np.testing.assert_array_equal(grown.column_scores(X), expected)


@functools.cache
def memoised():
    return 2


@pytest.mark.parametrize("hidden", [threading.Lock(), types.ModuleType("helpers"), memoised])
def test_a_learner_that_cannot_be_identified_is_always_refitted(hidden, tmp_path, fits):
    learner = make_pipeline(FunctionTransformer(lambda X: hidden and X), GaussianNB())
    model = OneVsOneClassifier(learner, memory=tmp_path)
    with pytest.warns(UserWarning, match="memory is not used"):
        model.fit(X, y).fit(X, y).add_classes(X, y)
    assert fits.count == 3 * 6


def test_a_librarys_version_is_part_of_the_identity(monkeypatch):
    before = digest(SVC(kernel=np.inner))
    monkeypatch.setattr(sys.modules["numpy"], "__version__", "99")
    assert digest(SVC(kernel=np.inner)) not in (before, None)


def test_the_identity_is_the_same_in_every_process():
    code = """if True:
        from sklearn.svm import SVC
        from polytomy.engines.identity import digest
        class Mine(SVC):
            def stop(self, word): return word in {"a", "an", "the", "of"}
        print(digest([Mine(), {"x", "y", "z"}]))
    """
    assert python(code, PYTHONHASHSEED="1") == python(code, PYTHONHASHSEED="2") != "None"


def test_a_saved_model_keeps_its_columns(tmp_path, fits):
    save(OneVsOneClassifier(GaussianNB()).fit(X[y < 3], y[y < 3]), tmp_path / "model")
    load(tmp_path / "model").add_classes(X, y)
    assert fits.count == 6


def test_models_from_a_memory_mapped_cache_can_be_saved(tmp_path):
    memory = joblib.Memory(tmp_path, mmap_mode="r", verbose=0)
    model = OneVsOneClassifier(GaussianNB(), memory=memory).fit(X, y)
    assert isinstance(model.estimators_[0].theta_, np.memmap)
    save(model, tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").column_scores(X), model.column_scores(X))
