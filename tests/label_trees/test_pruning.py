"""Pruning, in trees and in flat one-vs-rest."""

import numpy as np
import pytest
from samples import logistic, name_of
from scipy import sparse
from sklearn.linear_model import RidgeClassifier, SGDClassifier
from sklearn.svm import LinearSVC
from tagged import texts

from polytomy import LabelTreeClassifier, OneVsRestClassifier

X, Y, y = texts()
T, _, y_test = texts(400, seed=1)
LEARNERS = [LinearSVC(), logistic(1), RidgeClassifier(), SGDClassifier(random_state=0)]


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.mark.parametrize("kind", [OneVsRestClassifier, LabelTreeClassifier])
@pytest.mark.parametrize("learner", LEARNERS, ids=name_of)
def test_exactly_the_weights_of_small_reach_are_dropped(kind, learner):
    rows = X.toarray() * np.random.default_rng(0).uniform(0.5, 2, (len(y), 1))
    longest = (np.linalg.norm(rows, axis=1)[:, None] * (rows != 0)).max(axis=0)
    whole, pruned = (
        dense(kind(learner, prune=prune).fit(sparse.csr_array(rows), y % 8).coef_)
        for prune in (0, 0.2)
    )
    reach = np.abs(whole) * longest
    is_kept = reach > 0.2 * np.minimum(reach.max(axis=1, keepdims=True), 1)
    assert 0 < is_kept.mean() < 0.8
    np.testing.assert_array_equal(pruned, whole * is_kept)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("scale", "C"), [(1, 1), (1e3, 1e-6), (1e-3, 1e6), (1, 1e-3), ("mixed", 1)]
)
def test_the_default_costs_no_accuracy_in_any_units(scale, C):
    units = sparse.diags_array(
        np.where(np.arange(1200) % 3, 1, 30.0) if scale == "mixed" else np.full(1200, float(scale))
    )
    pruned, whole = (
        LabelTreeClassifier(LinearSVC(C=C, fit_intercept=False), leaf_size=10, prune=prune).fit(
            X @ units, y
        )
        for prune in ("auto", 0)
    )
    assert pruned.coef_.nnz < 0.9 * whole.coef_.nnz
    assert pruned.score(T @ units, y_test) > whole.score(T @ units, y_test) - 0.02


def test_dense_rows_are_not_pruned_by_default():
    rows = X[:, :240].toarray()
    assert np.all(LabelTreeClassifier(RidgeClassifier()).fit(rows, y % 4).coef_ != 0)


def test_batches_are_not_pruned():
    with pytest.raises(ValueError, match="partial_fit can't prune"):
        OneVsRestClassifier(SGDClassifier(), prune=0.1).partial_fit(X, y, np.unique(y))


def test_a_model_too_large_is_refused_with_advice_that_fits():
    wide = sparse.csr_array((np.ones(300_000), np.arange(300_000), np.arange(10_001) * 30))
    labels = sparse.eye_array(10_000, format="csr")
    with pytest.raises(ValueError, match=r"Use LabelTreeClassifier.*with prune=0\.1"):
        OneVsRestClassifier(LinearSVC()).fit(wide, labels)
    with pytest.raises(ValueError, match=r"10,000 columns.*Set prune=0\.1"):
        LabelTreeClassifier(leaf_size=10_000, prune=0).fit(wide, labels)
    found = LabelTreeClassifier().fit(wide / 5, labels).predict_top(wide[:100] / 5, 1)[0]
    assert np.mean(found[:, 0] == np.arange(100)) > 0.9
