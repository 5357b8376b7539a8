"""Shortcuts take only the learners that they know, and hide nothing that a learner would say."""

import importlib.util
import threading
import warnings

import numpy as np
import pytest
from samples import Troubled, blobs, name_of, python
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Perceptron, RidgeClassifier, SGDClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from polytomy import OneVsOneClassifier, OneVsRestClassifier
from polytomy.engines import allowlist, choice
from polytomy.engines.generic import trees

X, y = blobs()
SHARED = [SVC, LogisticRegression, LinearSVC, RidgeClassifier]
STACKED = [*SHARED[1:], SGDClassifier, Perceptron]


@pytest.fixture(autouse=True)
def _forget_trials():
    allowlist._trial.cache_clear()
    yield
    allowlist._trial.cache_clear()


def as_in_a_later_version(monkeypatch, kind, method, **attributes):
    original = getattr(kind, method)

    def extended(self, *args, **kwargs):
        vars(self).update(attributes)
        return original(self, *args, **kwargs)

    extended.__wrapped__ = original  # scikit-learn reads the parameters off the signature
    monkeypatch.setattr(kind, method, extended)


LATER = pytest.mark.parametrize(("method", "name"), [("__init__", "novel"), ("fit", "novel_")])


@LATER
@pytest.mark.parametrize("kind", SHARED)
def test_an_unknown_attribute_means_the_generic_engine(monkeypatch, kind, method, name):
    assert OneVsOneClassifier(kind()).fit(X, y).engine_ != "generic"
    allowlist._trial.cache_clear()
    as_in_a_later_version(monkeypatch, kind, method, **{name: 1})
    assert OneVsOneClassifier(kind()).fit(X, y).engine_ == "generic"
    with pytest.raises(ValueError, match=f"unknown.*'{name}'"):
        OneVsOneClassifier(kind(), engine="shared").fit(X, y)


def test_an_unknown_word_or_a_lost_parameter_is_an_obstacle(monkeypatch):
    monkeypatch.setattr(SVC, "_validate_params", lambda self: None)
    assert "gamma='median'" in choice._obstacle(SVC(gamma="median"), {})
    without_degree = SVC()
    del without_degree.degree
    assert "lost the parameter 'degree'" in choice._obstacle(without_degree, {})


@LATER
@pytest.mark.parametrize("kind", STACKED)
def test_an_unknown_attribute_stops_the_stacking(monkeypatch, kind, method, name):
    model = OneVsOneClassifier(kind(), engine="generic", random_state=0)
    stacked = clone(model).fit(X, y)
    as_in_a_later_version(monkeypatch, kind, method, **{name: 1})
    model.set_params(estimator=kind()).fit(X, y)
    assert stacked._fit.models.is_stacked
    assert not model._fit.models.is_stacked
    np.testing.assert_array_equal(model.coef_, stacked.coef_)
    np.testing.assert_allclose(model.column_scores(X), stacked.column_scores(X))


@LATER
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, RandomForestClassifier])
def test_an_unknown_attribute_stops_the_walking_of_trees(monkeypatch, kind, method, name):
    assert trees.is_plain(kind(max_depth=1).fit(X, y == 0))
    as_in_a_later_version(monkeypatch, kind, method, **{name: 1})
    assert not trees.is_plain(kind(max_depth=1).fit(X, y == 0))


@pytest.mark.skipif(not hasattr(LogisticRegression, "set_callbacks"), reason="needs 1.9")
def test_callbacks_see_every_binary_fit():
    fits = []

    from sklearn.callback import FitCallback

    class Callback(FitCallback):
        def setup(self, estimator, context):
            fits.append(estimator)

        def teardown(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context): ...
        def on_fit_task_end(self, estimator, context): ...

    OneVsRestClassifier(LogisticRegression(solver="lbfgs").set_callbacks(Callback())).fit(X, y)
    assert len(fits) == 4


def outcome(fit):
    """The error, or else the warnings, without what a reduction adds to them."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            fit()
        except ValueError as error:
            return str(error).partition(" (in ")[0]
    return [(item.category, str(item.message).partition(" (in ")[0]) for item in caught]


SETTINGS = [
    (LogisticRegression, {}),
    (LogisticRegression, {"C": 2.0}),
    (LogisticRegression, {"alpha": 4.0}),
    (LogisticRegression, {"C": 2.0, "alpha": 4.0}),
    (LogisticRegression, {"penalty": "l2"}),
    (LogisticRegression, {"l1_ratio": None}),
    (LogisticRegression, {"multi_class": "ovr"}),
    (LogisticRegression, {"dual": True}),
    (LogisticRegression, {"solver": "liblinear", "intercept_scaling": 3.0}),
    (LogisticRegression, {"solver": "newton-cd"}),
    (LinearSVC, {"loss": "hinge", "dual": False}),
    (RidgeClassifier, {"solver": "lbfgs"}),
    (SVC, {"probability": False}),
]


@pytest.mark.parametrize(
    "learner",
    [
        kind(tol=1e-9, max_iter=10_000, **params)
        for kind, params in SETTINGS
        if params.keys() <= kind().get_params().keys()
    ],
    ids=repr,
)
def test_a_learners_own_warnings_and_errors_come_once_and_its_settings_hold(learner):
    alone, model = clone(learner), OneVsRestClassifier(learner)
    expected = outcome(lambda: alone.fit(X, y == 1))
    assert outcome(lambda: model.fit(X, y)) == outcome(lambda: model.fit(X, y)) == expected
    if isinstance(expected, list):
        assert model.engine_ != "generic"
        assert outcome(lambda: model.estimators_[1]) == []
        margins = model.estimators_[1].decision_function(X)
        np.testing.assert_allclose(margins, alone.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("learner", [SVC(verbose=True), LinearSVC(verbose=1)], ids=name_of)
def test_trying_a_learner_out_prints_nothing_and_draws_no_random_number(learner, capfd):
    state = np.random.get_state()  # noqa: NPY002
    assert OneVsOneClassifier(learner).fit(X, y).estimators_[0].verbose
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002
    assert capfd.readouterr() == ("", "")


def test_another_threads_warning_is_not_blamed_on_a_binary_problem():
    class Interrupted(Troubled):
        def fit(self, X, y):
            assert warnings.showwarning is show
            other = threading.Thread(target=warnings.warn, args=["elsewhere"])
            other.start()
            other.join()
            return super().fit(X, y)

    with warnings.catch_warnings(record=True, action="always") as caught:
        show, filters = warnings.showwarning, list(warnings.filters)
        OneVsRestClassifier(Interrupted()).fit(X, y)
        assert warnings.filters == filters
    *others, ours = (str(item.message) for item in caught)
    assert others == ["elsewhere"] * 4
    assert ours.startswith("uneasy (in 4 of 4")


@pytest.mark.skipif(not importlib.util.find_spec("sklearnex"), reason="needs intelex")
def test_after_patch_sklearn(tmp_path):
    code = """if True:
        import os, numpy as np, pytest, scipy.sparse, sklearnex
        from sklearn import datasets, ensemble, linear_model, svm
        from polytomy import OneVsOneClassifier, load, save
        (X, y), path = datasets.load_iris(return_X_y=True), os.environ["MODEL"]

        def check(model, X):
            save(model, path)
            for each in (model, load(path, trusted=["scipy.sparse._csr.csr_matrix"])):
                margins = np.transpose([pair.decision_function(X) for pair in each.estimators_])
                np.testing.assert_allclose(margins, model.column_scores(X), atol=1e-6)

        earlier = OneVsOneClassifier(svm.SVC()).fit(X, y)
        sklearnex.patch_sklearn(verbose=False)
        check(earlier, X)
        for learner in (svm.SVC(), svm.SVC(kernel="poly"), linear_model.LogisticRegression()):
            for form in (np.asarray, scipy.sparse.csr_matrix):
                model = OneVsOneClassifier(learner).fit(form(X), y)
                assert model.engine_ == "generic"
                check(model, form(X))
        with pytest.raises(TypeError, match="patch_sklearn"):
            save(OneVsOneClassifier(ensemble.RandomForestClassifier(2)).fit(X, y), path)
    """
    python(code, MODEL=str(tmp_path / "model"))
