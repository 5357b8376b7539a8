"""scikit-learn's own estimator checks, and agreement with its wrappers."""

import numpy as np
import pytest
from samples import blobs, name_of
from sklearn import multiclass
from sklearn.base import clone
from sklearn.datasets import load_digits, make_multilabel_classification
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import polytomy
from polytomy import (
    CodebookClassifier,
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
)

CLASSES = [CodebookClassifier, OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier]
MODELS = [
    *(kind(SVC(), engine=engine) for kind in CLASSES for engine in ("shared", "generic")),
    *(kind(LogisticRegression()) for kind in CLASSES),
    OneVsRestClassifier(GaussianNB()),
    OneVsOneClassifier(SVC(kernel="precomputed")),
    OneVsOneClassifier(SVC(), probability=True),
]


def expected_failures(model):
    if not isinstance(model.estimator, SVC):
        return {}
    reason = "SVC fails it too: gamma='scale' ignores weights, and SMO stops at a tolerance"
    return {
        f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")
    }


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(MODELS, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    return X[:500] / 16, np.array(list("abcdefghij"))[y[:500]], X[500:900] / 16


MARGIN_LEARNERS = [SVC(), LinearSVC(), SGDClassifier(random_state=0), LogisticRegression()]


@pytest.mark.parametrize("name", ["OneVsOneClassifier", "OneVsRestClassifier"])
@pytest.mark.parametrize("learner", MARGIN_LEARNERS, ids=name_of)
def test_generic_engine_equals_scikit_learn(name, learner, digits):
    X, y, X_test = digits
    ours = getattr(polytomy, name)(learner, engine="generic").fit(X, y)
    theirs = getattr(multiclass, name)(learner).fit(X, y)
    np.testing.assert_array_equal(ours.predict(X_test), theirs.predict(X_test))
    np.testing.assert_allclose(ours.decision_function(X_test), theirs.decision_function(X_test))
    assert hasattr(ours, "predict_proba") == hasattr(theirs, "predict_proba")
    for mine, other in zip(ours.estimators_, theirs.estimators_, strict=True):
        np.testing.assert_allclose(mine.decision_function(X_test), other.decision_function(X_test))


@pytest.mark.parametrize("name", ["OneVsOneClassifier", "OneVsRestClassifier"])
def test_shared_engine_equals_scikit_learn_within_tolerance(name, digits):
    X, y, X_test = digits
    ours = getattr(polytomy, name)(SVC()).fit(X, y)
    theirs = getattr(multiclass, name)(SVC()).fit(X, y)
    margins = np.column_stack([model.decision_function(X_test) for model in theirs.estimators_])
    assert ours.engine_ == "kernel_svm"
    np.testing.assert_allclose(ours.column_scores(X_test), margins, atol=2e-3)
    is_clear = np.abs(margins).min(axis=1) > 2e-3
    np.testing.assert_array_equal(ours.predict(X_test)[is_clear], theirs.predict(X_test)[is_clear])


@pytest.mark.parametrize(
    "learner",
    [
        LogisticRegression(),
        GaussianNB(),
        GradientBoostingClassifier(n_estimators=5, random_state=0),
    ],
    ids=name_of,
)
def test_one_vs_rest_probabilities_equal_scikit_learn(learner):
    X, y = blobs()
    ours = OneVsRestClassifier(learner, engine="generic").fit(X, y)
    theirs = multiclass.OneVsRestClassifier(learner).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("engine", ["auto", "generic"])
@pytest.mark.parametrize("learner", [LogisticRegression(tol=1e-9), SVC(tol=1e-7)], ids=name_of)
@pytest.mark.parametrize("n_labels", [2, 5])
def test_multilabel_equals_scikit_learn(learner, engine, n_labels):
    X, Y = make_multilabel_classification(80, 6, n_classes=n_labels, n_labels=1, random_state=0)
    ours = OneVsRestClassifier(learner, engine=engine).fit(X / 10, Y)
    theirs = multiclass.OneVsRestClassifier(learner).fit(X / 10, Y)
    assert ours.multilabel_
    np.testing.assert_array_equal(ours.predict(X / 10), theirs.predict(X / 10))
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


def test_a_regressor_is_fitted_on_minus_one_and_one():
    X, y = blobs()
    ours = OneVsRestClassifier(Ridge()).fit(X, y)
    expected = [clone(Ridge()).fit(X, np.where(y == label, 1, -1)).predict(X) for label in range(4)]
    np.testing.assert_allclose(ours.decision_function(X), np.column_stack(expected))


def test_presets_keep_their_namesakes_attributes():
    X, y = blobs()
    ovr = OneVsRestClassifier(SVC()).fit(X, y)
    assert (ovr.n_classes_, ovr.multilabel_, len(ovr.estimators_)) == (4, False, 4)
    np.testing.assert_array_equal(ovr.label_binarizer_.transform(y).toarray(), np.eye(4)[y])
    ours = OneVsOneClassifier(SVC(kernel="precomputed")).fit(X @ X.T, y)
    theirs = multiclass.OneVsOneClassifier(SVC(kernel="precomputed")).fit(X @ X.T, y)
    for mine, other in zip(ours.pairwise_indices_, theirs.pairwise_indices_, strict=True):
        np.testing.assert_array_equal(mine, other)
    assert set(OutputCodeClassifier(SVC()).fit(X, y).code_book_.ravel()) == {-1, 1}
    assert set(OutputCodeClassifier(GaussianNB()).fit(X, y).code_book_.ravel()) == {0, 1}
