"""The linear engine along a search's path: warm starts must end where cold ones do."""

from unittest import mock

import numpy as np
import pytest
from linear_routes import ROUTES, force
from oracles.linear import LEARNERS, objective
from samples import blobs, logistic
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import StratifiedKFold

from polytomy import CodebookClassifier, GridSearchCV
from polytomy.engines.linear import engine, newton, plan, ridge, solver
from polytomy.engines.linear import objective as objectives
from polytomy.search import answers

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

X, Y = blobs(5, rows=25, features=10, spread=3.0)
X = X * (np.random.default_rng(0).random(X.shape) < 0.5)
TRAIN, TEST = np.split(np.random.default_rng(0).permutation(len(Y)), [90])
C = [1e-3, 0.01, 0.02, 0.5, 8.0]  # uneven, so that some guesses are poor


def searched(model, grid, X, y=Y, cv=((TRAIN, TEST),), **params):
    """Each candidate's column scores of its training rows and its held-out rows, split by split."""
    seen, original = [], answers.PathModels.scores

    def scores(*args):
        seen.append(original(*args))
        return seen[-1].copy()

    options = {"refit": False, "n_jobs": 1, "return_train_score": True, "error_score": "raise"}
    with mock.patch.object(answers.PathModels, "scores", scores):
        search = GridSearchCV(model, grid, cv=cv, **options).fit(X, y, **params)
    assert search.engine_ == "linear"
    assert len(seen) == 2 * len(cv) * len(search.cv_results_["params"])
    return seen[1::2], seen[::2]


def grid_of(make):
    learners = [make(cost).get_params() for cost in C]
    (name,) = (name for name, value in learners[0].items() if learners[1][name] != value)
    return {f"estimator__{name}": [learner[name] for learner in learners]}


@pytest.mark.parametrize(("name", "form", "first", "dtype"), ROUTES)
def test_a_path_reaches_the_minima_of_cold_fits(monkeypatch, name, form, first, dtype):
    make, loss, penalises = LEARNERS[name]
    if name == "logistic":
        make = logistic
    model = CodebookClassifier(make(1.0), codebook="ovo" if "pairs" in form else "ovr", n_jobs=1)
    cold = [clone(model).set_params(estimator=make(cost)).fit(X[TRAIN], Y[TRAIN]) for cost in C]
    force(monkeypatch, form, first, dtype)
    rows, penalty = np.column_stack([np.ones(len(Y)), X]), np.append(float(penalises), np.ones(10))
    found = searched(model, grid_of(make), sparse.csr_array(X))
    for cost, fit, trained, held_out in zip(C, cold, *found, strict=True):
        warm = np.linalg.lstsq(rows[TRAIN], trained)[0]
        np.testing.assert_allclose(held_out, rows[TEST] @ warm, atol=1e-6)
        exact = np.vstack([fit.intercept_, fit.coef_.T])
        for column, signs in enumerate(fit.codebook_.matrix[Y[TRAIN]].T):
            ours, theirs = (
                objective(loss, signs * (rows[TRAIN] @ w), cost * np.abs(signs), penalty * w)
                for w in (warm[:, column], exact[:, column])
            )
            assert ours == pytest.approx(theirs, rel=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["squared hinge", "hinge", "ridge", "logistic"])
def test_held_out_rows_leave_no_trace(monkeypatch, name, form):
    monkeypatch.setattr(plan, "_DENSE_FROM", 1)
    make = logistic if name == "logistic" else LEARNERS[name][0]
    other_X, other_y, cv = X.copy(), Y.copy(), [(TRAIN, TEST), (TEST, TRAIN)]
    other_X[TEST], other_y[TEST] = 30 * X[TEST] + 1, Y[TEST[::-1]]
    model, grid = CodebookClassifier(make(1.0), codebook="ovr"), grid_of(make)
    one, other = (searched(model, grid, form(X), y, cv)[0] for X, y in [(X, Y), (other_X, other_y)])
    # Folds that ride in one batch share their preconditioning, which moves only the last digits.
    rides = form is np.asarray and name in ("squared hinge", "logistic")
    np.testing.assert_allclose(one[: len(C)], other[: len(C)], rtol=0, atol=1e-7 * rides)


@pytest.mark.parametrize("codebook", ["ovr", "ordinal"])
def test_folds_in_one_batch_get_their_own_solutions(monkeypatch, codebook):
    model = CodebookClassifier(logistic(1.0, class_weight="balanced"), codebook=codebook)
    cv = list(StratifiedKFold(7, shuffle=True, random_state=0).split(X, Y))
    batches = counted(monkeypatch, engine.LinearEngine, "_solve_batch")
    together = searched(model, grid_of(logistic), X, cv=cv)[1]
    assert len(batches) == 2 * len(C)
    monkeypatch.setattr(plan, "_MOST_FOLDS", 1)
    for one, other in zip(together, searched(model, grid_of(logistic), X, cv=cv)[1], strict=True):
        np.testing.assert_allclose(one, other, atol=1e-7)


def counted(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(1) or original(*args))
    return calls


def test_warm_starts_save_steps(monkeypatch):
    monkeypatch.setattr(objectives, "_TINY_JOB", 0)
    steps = counted(monkeypatch, newton.Newton, "_step")
    job = CodebookClassifier(LEARNERS["squared hinge"][0](1.0), codebook="ovr")
    grid = {"estimator__C": 4.0 ** np.arange(-4, 5)}
    searched(job, grid, X)
    warm = len(steps)
    monkeypatch.setattr(solver.Trail, "extend", lambda *_: None)
    searched(job, grid, X)
    assert warm < 0.7 * (len(steps) - warm)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_features", [10, 200])
def test_ridge_has_one_gram_matrix_for_all_alphas(monkeypatch, n_features, fit_intercept):
    grams, steps = counted(monkeypatch, ridge, "_gram"), counted(monkeypatch, solver, "Newton")
    rng, alphas = np.random.default_rng(0), [100, 1, 1e-3]
    X, weights = rng.normal(1, size=(len(Y), n_features)), rng.integers(0, 4, len(Y))
    learner = RidgeClassifier(fit_intercept=fit_intercept)
    model = CodebookClassifier(learner, codebook="ovr")
    found = searched(model, {"estimator__alpha": alphas}, X, sample_weight=weights)[1]
    assert (len(grams), len(steps)) == (1, 0)
    for alpha, scores in zip(alphas, found, strict=True):
        learner.set_params(alpha=alpha).fit(X[TRAIN], Y[TRAIN], weights[TRAIN])
        np.testing.assert_allclose(scores, learner.decision_function(X[TEST]), atol=1e-8)
