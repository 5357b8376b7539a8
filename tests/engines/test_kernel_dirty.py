"""On dirty data an SVM is optimal, or it says that it is not."""

import warnings

import numpy as np
import pytest
from dirty_data import dirty
from scipy import sparse
from scipy.optimize import linprog
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from polytomy import CodebookClassifier, OneVsOneClassifier
from polytomy.engines.kernel_svm import solver

KERNELS = ["linear", "rbf", "poly", "sigmoid"]


def exact_kernel(svc, X):
    X = X.astype(np.longdouble)
    if svc.kernel == "rbf":
        return np.exp(-svc._gamma * ((X[:, None] - X) ** 2).sum(axis=2))
    if svc.kernel == "linear":
        X = X - np.median(X, axis=0)
        return X @ X.T
    inner = svc._gamma * (X @ X.T) + svc.coef0
    return inner**svc.degree if svc.kernel == "poly" else np.tanh(inner)


def assert_solved(svc, X, signs, costs):
    """The KKT conditions hold, and the duality gap is as small as they imply."""
    K, beta = exact_kernel(svc, X), np.zeros(len(X), np.longdouble)
    beta[svc.support_] = sparse.csr_array(svc.dual_coef_).toarray()[0]
    assert np.all((signs * beta >= 0) & (signs * beta <= costs * (1 + 1e-15)))
    assert abs(beta.sum()) <= 1e-11 * np.abs(beta).sum()
    # The last bits of sum(beta) make the linear kernel depend a little on its centre.
    tol = svc.tol + (svc.kernel == "linear") * 4 * abs(beta.sum()) * np.abs(K).max()
    gradient, bounds = signs - K @ beta, signs * costs
    top = gradient[beta < np.maximum(bounds, 0) * (1 - 1e-15)].max()
    assert top - gradient[beta > np.minimum(bounds, 0) * (1 - 1e-15)].min() < tol
    if svc.kernel != "linear":  # whose intercept is for uncentred rows
        shortfall = signs * (gradient - svc.intercept_[0])
        gap = costs @ np.maximum(shortfall, 0) - np.abs(beta) @ shortfall
        assert gap < tol * costs.sum()


@pytest.mark.parametrize("seed", range(160))
def test_a_fit_is_optimal_unless_float64_cannot_hold_its_margins(seed):
    X, y, weights, C, _ = dirty(seed, 150, 8 if seed % 3 else 30, 3, 1 if seed % 5 else 0.3)
    svc = SVC(kernel=KERNELS[seed % 4], C=C, coef0=seed // 4 % 2)
    design, cache_size = "ovr" if seed % 7 < 2 else "ovo", 0.05 if seed % 11 < 3 else None
    model = CodebookClassifier(svc, codebook=design, cache_size=cache_size)
    dense = sparse.csr_array(X).toarray().astype(np.float64)
    costs = C * (np.ones(len(y)) if weights is None else weights)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            model.fit(X, y, sample_weight=weights)
    except (ConvergenceWarning, ValueError) as refusal:
        svc._gamma, message = 1 / (X.shape[1] * dense.var()), str(refusal)
        assert "Scale the features" in message
        assert np.abs(exact_kernel(svc, dense)).max() * costs.max() > 1e10
        return
    for column, fitted in zip(model.codebook_.matrix.T, model.estimators_, strict=True):
        rows = np.flatnonzero(column[y])
        assert_solved(fitted, dense[rows], column[y[rows]], costs[rows])


@pytest.mark.filterwarnings("ignore:.*rounding errors exceed tol")
@pytest.mark.parametrize("scale", [1e3, 1e5, 1e6])
def test_a_linear_kernel_on_large_values_reaches_the_least_hinge_loss(scale):
    """The penalty is then negligible, so a linear program gives the optimum."""
    X, y = (part[50:] for part in load_iris(return_X_y=True))
    signs = 2 * y - 3
    constraints = -np.column_stack([signs[:, None] * X, signs, np.eye(100)])
    bounds = [(None, None)] * 5 + [(0, None)] * 100
    least = linprog([0] * 5 + [1] * 100, constraints, -np.ones(100), bounds=bounds).fun
    model = OneVsOneClassifier(SVC(kernel="linear")).fit(X * scale, y)
    margins = signs * model.column_scores(X * scale)[:, 0] * model.codebook_.matrix[1, 0]
    assert np.maximum(1 - margins, 0).sum() == pytest.approx(least, rel=2e-3)
    assert model.estimators_[0].n_iter_[0] < 50_000


@pytest.mark.parametrize(
    ("kernel", "scale"), [("linear", 1e20), *((kernel, 1e200) for kernel in KERNELS)]
)
def test_values_too_large_to_compute_with_are_an_error(kernel, scale):
    X, y = load_iris(return_X_y=True)
    with pytest.raises(ValueError, match="too large to compute with"):
        OneVsOneClassifier(SVC(kernel=kernel)).fit(X * scale, y)


def test_a_hard_margin_between_overlapping_classes_is_an_error():
    with pytest.raises(ValueError, match="or C, are too large"):
        OneVsOneClassifier(SVC(kernel="linear", C=np.inf)).fit(*load_iris(return_X_y=True))


def test_a_tolerance_below_rounding_warns():
    with pytest.warns(ConvergenceWarning, match="rounding errors exceed tol"):
        OneVsOneClassifier(SVC(tol=1e-20)).fit(*load_iris(return_X_y=True))


def test_a_solver_that_makes_no_progress_warns(monkeypatch):
    monkeypatch.setattr(solver.Solver, "_solve_working_set", lambda *_: None)
    with pytest.warns(ConvergenceWarning, match="no progress"):
        OneVsOneClassifier(cache_size=0.05).fit(*load_iris(return_X_y=True))
