"""`predict_top` against a full sort."""

import tracemalloc

import numpy as np
import pytest
from samples import LabelsOnly, blobs
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import SVC

from polytomy import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier

MODELS = [
    OneVsOneClassifier(SVC()),
    OneVsOneClassifier(LabelsOnly(), decoding="hamming"),
    OneVsOneClassifier(RidgeClassifier(), probability=True),
    OneVsRestClassifier(LogisticRegression()),
    OneVsRestClassifier(LabelsOnly()),
    OutputCodeClassifier(RidgeClassifier(), random_state=0),
]


def full_scores(model, X):
    scores = getattr(model, "predict_proba", model.decision_function)(X)
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores


def assert_is_top(model, X, k, full):
    labels, scores = model.predict_top(X, k)
    np.testing.assert_allclose(scores, -np.sort(-full)[:, :k], atol=1e-12)
    places = np.searchsorted(model.classes_, labels)
    np.testing.assert_allclose(np.take_along_axis(full, places, axis=1), scores, atol=1e-12)
    assert np.diff(np.sort(places)).all()
    return labels


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize(("n_classes", "k"), [(2, 2), (6, 1), (6, 3), (6, 6)])
def test_top_is_the_start_of_a_full_sort(model, n_classes, k):
    X, y = blobs(n_classes, spread=2)
    model.fit(X, np.array(list("uvwxyz"))[y])
    labels = assert_is_top(model, X, k, full_scores(model, X))
    np.testing.assert_array_equal(labels[:, 0], model.predict(X))


def test_costs_rank_by_expected_cost():
    X, y = blobs(spread=3)
    costs = np.abs(np.subtract.outer(range(4), range(4))) ** 2
    model = OneVsRestClassifier(LogisticRegression(), costs=costs).fit(X, y)
    assert_is_top(model, X, 2, -model.predict_proba(X) @ costs)


@pytest.mark.parametrize("learner", [LogisticRegression(), SVC()], ids=repr)
def test_what_is_never_predicted_comes_last(learner):
    X, y = blobs()
    labels, _ = OneVsRestClassifier(learner).fit(X, y, y != 1).predict_top(X, 4)
    assert np.all(labels[:, -1] == 1)
    X, Y = make_multilabel_classification(60, 5, n_classes=4, random_state=0)
    model = OneVsRestClassifier(learner).fit(X, Y)
    expected = assert_is_top(model, X, 4, full_scores(model, X))
    with pytest.warns(UserWarning, match="Label not 4, 5"):
        model.fit(X, np.column_stack([Y, np.zeros(60), np.ones(60)]))
    labels, _ = model.predict_top(X, 6)
    np.testing.assert_array_equal(labels, np.column_stack([[5] * 60, expected, [4] * 60]))


@pytest.mark.parametrize("k", [0, 5, 1.0, True, None])
def test_a_bad_k_is_refused(k):
    X, y = blobs()
    with pytest.raises(ValueError, match="from 1 to the number of classes, 4"):
        OneVsRestClassifier(RidgeClassifier()).fit(X, y).predict_top(X, k)


@pytest.mark.parametrize("is_multilabel", [False, True])
def test_memory_does_not_follow_rows_times_classes(is_multilabel):
    X, y = blobs(400, rows=3)
    model = OneVsRestClassifier(RidgeClassifier(), n_jobs=1)
    model.fit(X, [{label} for label in y] if is_multilabel else y)
    rows = np.tile(X, (10, 1))
    tracemalloc.start()
    model.predict_top(rows, 2), model.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(rows) * 400 * 8 / 5
