"""On dirty data a linear fit is at its optimum, or warns; and it is never worse than a constant."""

import warnings

import numpy as np
import pytest
from dirty_data import dirty
from oracles.linear import LEARNERS, minimum, objective
from samples import blobs
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from polytomy import CodebookClassifier, OneVsOneClassifier, OneVsRestClassifier

# Rows, features, classes and density. All but the first are too large to be solved as tiny jobs.
SHAPES = {
    "tiny": (90, 5, 3, 1.0),
    "tall": (2400, 15, 6, 1.0),
    "square": (600, 60, 6, 1.0),
    "wide": (130, 140, 12, 1.0),
    "sparse tall": (2000, 50, 22, 0.1),
    "sparse wide": (200, 220, 42, 0.11),
}


def excesses(name, shape, seed):
    """Whether the fit warned, and for two columns how far the objective is above its minimum: as a
    share of that minimum, and of its gain over the constant model.
    """
    make, loss, penalises = LEARNERS[name]
    X, y, weights, C, _ = dirty(seed, *SHAPES[shape])
    model = CodebookClassifier(make(C), codebook=["ovr", "ovo"][seed % 2], engine="shared")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y, weights)
    assert {warning.category for warning in caught} <= {ConvergenceWarning, FutureWarning}
    X = np.column_stack([np.ones(len(y)), sparse.csr_array(X).toarray()])
    coef = np.column_stack([model.intercept_, sparse.csr_array(model.coef_).toarray()])
    penalty = np.append(float(penalises), np.ones(X.shape[1] - 1))
    shares = []
    for column in (0, len(coef) - 1):
        signs = model.codebook_.splits.column(column)[y]
        signed = (signs[:, None] * X)[signs != 0]
        costs = C * (np.ones(len(y)) if weights is None else weights)[signs != 0]
        value = objective(loss, signed @ coef[column], costs, penalty * coef[column])
        least = minimum(loss, signed, costs, penalty)
        constant = minimum(loss, signed[:, :1], costs, penalty[:1])
        gain = max(constant - least, 1e-7 * least)
        shares.append([(value - least) / least, (value - least) / gain])
    return any(warning.category is ConvergenceWarning for warning in caught), np.array(shares)


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("shape", SHAPES)
def test_on_dirty_data_the_objective_is_at_its_minimum(name, shape):
    first = 100 * list(SHAPES).index(shape) + 10 * list(LEARNERS).index(name)
    outcomes = [excesses(name, shape, seed) for seed in range(first, first + 3)]
    for warned, shares in outcomes:
        assert shares[:, 1].max() < 1 + 1e-6  # no worse than the constant model
        assert warned or shares.max() < 1e-4
    assert sum(warned for warned, _ in outcomes) <= 1


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["logistic", "squared hinge", "hinge"])
def test_missing_value_markers_do_not_stop_a_fit_early(name):
    X, y = blobs(6, rows=500, features=16, spread=2.0)
    X[np.random.default_rng(0).random(X.shape) < 2e-3] = -999999
    make, loss, penalises = LEARNERS[name]
    model = OneVsRestClassifier(make(1.0)).fit(X, y)
    signed = np.where(y == 2, 1, -1)[:, None] * np.column_stack([np.ones(len(y)), X])
    w, penalty = np.append(model.intercept_[2], model.coef_[2]), np.append(penalises, np.ones(16))
    found = objective(loss, signed @ w, np.ones(len(y)), penalty * w)
    assert found == pytest.approx(minimum(loss, signed, np.ones(len(y)), penalty), rel=1e-4)


@pytest.mark.parametrize("name", ["logistic", "squared hinge", "ridge"])
@pytest.mark.parametrize(("scale", "C"), [(1e-5, 1.0), (1.0, 1e-9)])
def test_under_a_strong_penalty_coefficients_follow_the_class_means(name, scale, C):
    """The margins are then near 0, where each loss has a known slope."""
    X, y = blobs(6, rows=500, features=16, spread=2.0)
    model = OneVsOneClassifier(LEARNERS[name][0](C)).fit(X * scale, y)
    slope = 0.5 if name == "logistic" else 2.0
    expected = C * slope * model.codebook_.matrix[y].T @ (X * scale)
    np.testing.assert_allclose(model.coef_, expected, atol=0.02 * np.abs(expected).max())


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_the_hinge_converges_on_many_rows_where_its_minimum_is_degenerate():
    """With a class in the middle of the others, the best model says "no" to every row."""
    X = np.random.default_rng(0).integers(0, 16, (8000, 12)).astype(float)
    y = np.linalg.norm(X - 7.5, axis=1) < 12
    model = OneVsRestClassifier(LinearSVC(loss="hinge")).fit(X, y)
    np.testing.assert_allclose(model.decision_function(X), -1, atol=1e-4)


@pytest.mark.parametrize("name", LEARNERS)
def test_values_too_large_to_square_are_refused(name):
    X, y = blobs()
    with pytest.raises(ValueError, match="too large"):
        OneVsRestClassifier(LEARNERS[name][0](1.0)).fit(X * 1e200, y)


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_noisy_word_counts_are_finished_by_coordinate_descent(loss, monkeypatch):
    """Any solver that factors a matrix of this size takes a hundred times as long."""
    rng, (n_rows, n_words) = np.random.default_rng(0), (1800, 1500)
    places = np.arange(n_rows).repeat(30), (n_words * rng.random(30 * n_rows) ** 3).astype(int)
    X = sparse.csr_matrix((rng.geometric(0.5, 30 * n_rows) * 1.0, places), (n_rows, n_words))
    scores = X @ rng.normal(size=n_words)
    y = scores + scores.std() * rng.normal(size=n_rows) > np.median(scores)
    monkeypatch.setattr("polytomy.engines.linear.preconditioner.Preconditioner.factorise", None)
    learner = LinearSVC(loss=loss, C=10)
    found = OneVsRestClassifier(learner).fit(X, y).decision_function(X)
    expected = (
        learner.set_params(tol=1e-7, max_iter=10**6, dual=True).fit(X, y).decision_function(X)
    )
    np.testing.assert_allclose(found, expected, atol=0.05)
