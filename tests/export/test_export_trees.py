"""A label tree's graph reaches the labels that its beam search does, and gives their scores."""

import numpy as np
import pytest
from graphs import assert_agrees, run
from samples import blobs, logistic, name_of
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from polytomy import LabelTreeClassifier, to_onnx

X, y = blobs(30, rows=5, features=6, spread=1.5)
NEW = 2.5 * np.random.default_rng(1).normal(size=(300, 6))
LEARNERS = [LinearSVC(), logistic(10)]


def tree(learner, **options):
    return LabelTreeClassifier(learner, arity=3, leaf_size=3, beam=2, random_state=0, **options)


@pytest.mark.parametrize("options", [{}, {"n_trees": 3}, {"probability": True, "cv": 2}], ids=str)
@pytest.mark.parametrize("learner", LEARNERS, ids=name_of)
def test_one_label_in_a_row(learner, options):
    model = tree(learner, **options).fit(X, y)
    for beam in (1, 2, 50):
        assert_agrees(model.set_params(beam=beam), NEW, 1e-8)


def test_an_uneven_taxonomy_of_pipelines():
    taxonomy = [0, [1, [2, [3, 4, 5]], [6, 7]], [[8, 9], list(range(10, 30))]]
    model = tree(make_pipeline(StandardScaler(), LinearSVC()), taxonomy=taxonomy).fit(X, y)
    assert_agrees(model, NEW, 1e-8)
    with pytest.raises(ValueError, match="no label trees"):
        model.to_sklearn()


@pytest.mark.filterwarnings("ignore:Label")
@pytest.mark.parametrize("decides", [{}, {"threshold": 1e-9}, {"min_labels": 12}], ids=str)
@pytest.mark.parametrize("learner", LEARNERS, ids=name_of)
def test_many_labels_in_a_row(learner, decides):
    Y = np.eye(30, dtype=int)[y] | np.eye(30, dtype=int)[y // 2]
    Y[:, 20], Y[:, 25], Y[:, 3] = 0, 1, Y[:, 4]  # constant labels, and constant nodes
    model = tree(learner, **decides).fit(sparse.csr_matrix(X), Y)
    labels, values = run(to_onnx(model, NEW[:2]), NEW)
    method = getattr(model, "predict_proba", model.decision_function)
    np.testing.assert_allclose(values, method(NEW), atol=1e-8)
    np.testing.assert_array_equal(labels, model.predict(NEW))


def test_calibrated_labels_that_the_search_misses():
    Y = np.eye(30, dtype=int)[y] | (np.random.default_rng(0).random((len(y), 30)) < 0.05)
    model = tree(LinearSVC(), probability=True, threshold="f1", cv=2).fit(X, Y)
    labels, values = run(to_onnx(model, NEW[:2]), NEW)
    np.testing.assert_allclose(values, model.predict_proba(NEW), atol=1e-8)
    np.testing.assert_array_equal(labels, model.predict(NEW))
    assert values.min() > 1e-3
