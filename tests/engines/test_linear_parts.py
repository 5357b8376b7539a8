"""The linear engine's building blocks, against plain NumPy."""

import numpy as np
import pytest
from oracles.linear import LEARNERS
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.svm import LinearSVC

from polytomy import OneVsOneClassifier, OneVsRestClassifier
from polytomy._threads import ThreadPool
from polytomy.engines.linear import engine, hessians, solver
from polytomy.engines.linear.batch import Batch
from polytomy.engines.linear.matrices import CommonDense
from polytomy.engines.linear.narrowing import Narrowing
from polytomy.engines.linear.objective import Objective


def dense_matrices(X):
    return CommonDense(X, np.arange(len(X)), np.mean(X**2, axis=0), ThreadPool())


@pytest.mark.parametrize("shape", [(600, 30), (20, 90), (50, 60)])
@pytest.mark.parametrize("are_alike", [True, False])
@pytest.mark.parametrize("is_interrupted", [True, False])
def test_updated_hessians_give_exact_steps(monkeypatch, shape, are_alike, is_interrupted):
    if is_interrupted:  # a compiled kernel has its constants built in
        monkeypatch.setattr(hessians, "_WORK_PER_CALL", 7 * shape[1] ** 2)
        for name in ("_solve", "_update"):
            monkeypatch.setattr(hessians, name, getattr(hessians, name).py_func)
    rng = np.random.default_rng(0)
    X, scales = rng.normal(size=shape), np.array([0.1, 1.0, 30.0])
    costs = rng.random((1 if are_alike else 3, len(X))) * rng.choice([-1, 1], (3, len(X)))
    objective = Objective.of(LinearSVC(), X, 3)
    batch = Batch(objective, dense_matrices(X), costs, np.ones(3), np.ones(3))
    systems, order = hessians.Hessians(batch, ThreadPool()), rng.random(costs.shape)
    for share in (1.0, 0.9, 0.3, 0.35, 0.01, 0.0, 0.6):
        order = (order + 0.03 * rng.random(order.shape)) % 1
        curvatures = scales[:, None] * np.abs(costs) * (order < share)
        residual = rng.normal(size=(3, shape[1]))
        steps = systems.solve(np.arange(3), scales, curvatures, residual)
        found = steps + (curvatures * (steps @ X.T)) @ X
        np.testing.assert_allclose(found, residual, atol=1e-9)


def test_one_pass_gives_both_products():
    rng = np.random.default_rng(0)
    X, w, weights = rng.normal(size=(2501, 500)), rng.normal(size=(3, 500)), rng.random((3, 2501))
    z, pulled_back = dense_matrices(X).there_and_back(w, weights)
    np.testing.assert_allclose(z, w @ X.T, atol=1e-10)
    np.testing.assert_allclose(pulled_back, (weights * z) @ X, atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_narrowing_keeps_products_and_norms(form):
    rng = np.random.default_rng(0)
    X, new = (
        sparse.random_array((40, 900), density=0.02, random_state=k, format="csr") for k in (0, 1)
    )
    X.data[:30] *= np.tile([0, 1e-200, -1], 10)
    narrowing = Narrowing(X, np.bincount(X.indices, minlength=900))
    narrow = narrowing.apply(X)
    assert narrow.shape[1] < 0.6 * len(narrowing.used)
    np.testing.assert_allclose((narrow @ narrow.T).toarray(), (X @ X.T).toarray(), atol=1e-14)
    w = rng.normal(size=(2, narrow.shape[1]))
    coef = sparse.csr_array(narrowing.restore(form(w))).toarray()
    np.testing.assert_allclose(np.linalg.norm(coef, axis=1), np.linalg.norm(w, axis=1))
    scores = new[:, narrowing.used] @ coef.T
    np.testing.assert_allclose(scores, narrowing.apply(new) @ w.T, atol=1e-14)


def test_sparse_pairs_keep_their_features_from_float32_to_float64(monkeypatch):
    minimise, dtypes = engine.minimise, set()

    def leave_one_open(batch, progress, *others):
        minimise(batch, progress, *others)
        dtypes.add(batch.dtype.name)
        progress.converged[0] &= batch.dtype == np.float64

    monkeypatch.setattr(engine, "minimise", leave_one_open)
    X, y = (
        sparse.random_array((200, 900), density=0.02, random_state=0, format="csr"),
        np.arange(200) % 5,
    )
    model = OneVsOneClassifier(LinearSVC()).fit(X, y)
    assert dtypes == {"float32", "float64"}
    for column, signs in zip(model.estimators_, model.codebook_.matrix[y].T, strict=True):
        truth = LinearSVC(tol=1e-8).fit(X.toarray()[signs != 0], signs[signs != 0])
        np.testing.assert_allclose(column.coef_, truth.coef_, atol=0.01)


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["hinge", "squared hinge"])
@pytest.mark.parametrize("scale", [0.1, 1, 1000])
def test_the_method_of_multipliers_finishes_unscaled_data(monkeypatch, name, scale):
    monkeypatch.delattr(solver, "InteriorPoint")
    X, y = load_digits(return_X_y=True)
    model = OneVsRestClassifier(LEARNERS[name][0](1.0)).fit(scale * X[:700], y[:700])
    assert max(column.n_iter_ for column in model.estimators_) < 80
