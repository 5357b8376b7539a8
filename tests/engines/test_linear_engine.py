"""The shared linear solver against scikit-learn's objectives and coefficients."""

import warnings

import numpy as np
import pytest
from samples import blobs, logistic
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.svm import LinearSVC

from polytomy import CodebookClassifier, OneVsOneClassifier, OneVsRestClassifier
from polytomy.engines.linear import few_products, preconditioner

LEARNERS = {
    "lbfgs": logistic(10),
    "liblinear": LogisticRegression(solver="liblinear", intercept_scaling=3),
    "no intercept": LogisticRegression(fit_intercept=False),
    "squared hinge": LinearSVC(random_state=0),
    "hinge": LinearSVC(loss="hinge", random_state=0),
    "ridge": RidgeClassifier(alpha=0.5),
}


def objectives(model, X, y):
    learner, signs = model.estimator, model.codebook_.matrix[y]
    coef = sparse.csr_array(model.coef_).toarray().astype(np.float64)
    margins = signs * (X.astype(np.float64) @ coef.T + model.intercept_)
    if isinstance(learner, RidgeClassifier):
        losses = (1 - margins) ** 2 / (2 * learner.alpha)
    elif isinstance(learner, LinearSVC):
        losses = learner.C * np.maximum(1 - margins, 0) ** (1 if learner.loss == "hinge" else 2)
    else:
        losses = (1 / learner.alpha if learner.C == "deprecated" else learner.C) * np.logaddexp(
            0, -margins
        )
    penalty = (coef**2).sum(axis=1)
    if getattr(learner, "solver", "liblinear") == "liblinear":
        penalty += (model.intercept_ / learner.intercept_scaling) ** 2
    return penalty / 2 + (losses * (signs != 0)).sum(axis=0)


def awkward(kind, rows=30):
    X, y = blobs(6, rows=rows, features=8, spread=2.0)
    if kind == "unscaled":
        X = X * np.logspace(-2, 4, 8) + [0, 0, 1e6, 0, 0, 0, 0, 0]
    elif kind == "collinear":
        X = np.hstack([X, X[:, :3] * 100, X[:, :3] * 100 + 1e-3 * X[:, 3:6]])
    elif kind == "separable":
        X = X + 200 * np.eye(8)[y]
    elif kind == "unbalanced":
        X, y = (
            np.vstack([X, np.random.default_rng(0).normal(size=(2000, 8))]),
            np.append(y, [0] * 2000),
        )
        X, y = X[(y != 1) | (np.cumsum(y == 1) == 1)], y[(y != 1) | (np.cumsum(y == 1) == 1)]
    elif kind == "tall":  # with a feature that a sample of the rows would miss
        X, y = blobs(3, rows=4000, features=4, spread=3.0)
        X[:, 3] = 100 * np.isin(np.arange(len(y)), [1, 5003])
    elif kind == "wide":
        X = np.hstack([X, np.random.default_rng(0).normal(size=(len(y), 300))])
    elif kind == "wide unscaled":
        X, y = np.random.default_rng(0).normal(size=(90, 400)) * np.logspace(-2, 4, 400), y[:90]
    elif kind == "sparse wide unscaled":
        X = sparse.random_array((len(y), 800), density=0.02, random_state=0)
        X = sparse.csr_matrix(X * np.logspace(-2, 4, 800))
    elif kind == "float32":
        X = X.astype(np.float32)
    elif kind.startswith("sparse"):
        noise = sparse.random_array((len(y), 1500), density=0.004, random_state=0)
        scale = 1000 if kind == "sparse unscaled" else 0.1
        X = sparse.csr_matrix(sparse.hstack([sparse.csr_array(X[:, :2] * scale), noise]))
    return X, y


KINDS = "unscaled", "collinear", "separable", "unbalanced", "wide", "wide unscaled", "float32"


@pytest.mark.parametrize(
    "kind", [*KINDS, "tall", "sparse", "sparse unscaled", "sparse wide unscaled"]
)
@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("codebook", ["ovr", "ovo"])
def test_each_objective_is_no_worse_than_scikit_learns(kind, name, codebook):
    # Tiny jobs are solved exactly, which would leave the usual accuracy untested.
    X, y = awkward(kind, rows=30 if kind.startswith(("sparse", "wide")) else 720)
    ours = CodebookClassifier(LEARNERS[name], codebook=codebook, engine="shared")
    theirs = CodebookClassifier(LEARNERS[name], codebook=codebook, engine="generic")
    with warnings.catch_warnings(action="ignore"):
        theirs.fit(X, y)
    ratios = objectives(ours.fit(X, y), X, y) / objectives(theirs, X, y)
    assert ratios.max() < 1 + 1e-4


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("kind", ["plain", "sparse"])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("codebook", ["ovo", "ordinal"])
def test_coefficients_agree_at_a_tight_tolerance(name, kind, class_weight, codebook):
    X, y = awkward(kind)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    learner = type(LEARNERS[name])(**LEARNERS[name].get_params())
    learner.set_params(tol=1e-10, max_iter=10**6, class_weight=class_weight)
    ours, theirs = (
        CodebookClassifier(learner, codebook=codebook, engine=engine).fit(X, y, weights)
        for engine in ("shared", "generic")
    )
    assert abs(ours.coef_ - theirs.coef_).max() < 2e-4
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-3)
    scores = ours.column_scores(X)
    np.testing.assert_allclose(ours.estimators_[2].decision_function(X), scores[:, 2], atol=1e-9)
    np.testing.assert_array_equal(ours.estimators_[2].predict(X), scores[:, 2] > 0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(60, 130), (300, 130), (40, 20)])
@pytest.mark.parametrize("scales", [1, 10, np.logspace(-2, 3, 130)], ids=["1", "10", "mixed"])
def test_a_stiff_squared_hinge_reaches_the_optimum_of_its_dual(shape, scales):
    """liblinear gives up on these, but the dual is a non-negative least-squares problem."""
    (n_rows, n_features), C = shape, 100
    X, y = blobs(3, rows=n_rows // 3, features=130, spread=3.0)
    X = (X * scales)[:, -n_features:]
    model = OneVsRestClassifier(LinearSVC(C=C)).fit(X, y)
    for signs, found in zip(model.codebook_.matrix[y].T, objectives(model, X, y), strict=True):
        signed = np.column_stack([X, np.ones(len(y))]).T * signs
        system = np.vstack([signed, np.eye(len(y)) / np.sqrt(2 * C)])
        goal = np.append(np.zeros(len(signed)), np.full(len(y), np.sqrt(2 * C)))
        alphas = optimize.nnls(system, goal, maxiter=10**5)[0]
        optimum = alphas.sum() - np.sum((system @ alphas) ** 2) / 2
        assert found == pytest.approx(optimum, rel=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_ridge_from_one_gram_matrix_equals_scikit_learns(dtype, fit_intercept):
    X, y = blobs(5, rows=60, features=20, spread=3.0)
    weights = np.random.default_rng(0).integers(0, 3, len(y))
    ridge = RidgeClassifier(alpha=3, fit_intercept=fit_intercept)
    model = OneVsRestClassifier(ridge).fit(X.astype(dtype), y, weights)
    assert model.estimators_[0].n_iter_ == 0
    expected = ridge.fit(X, y, weights).decision_function(X)
    np.testing.assert_allclose(model.column_scores(X), expected, atol=1e3 * np.finfo(dtype).eps)


def test_rounding_does_not_pile_up_in_ridge_on_many_float32_rows():
    rng = np.random.default_rng(0)
    X = (rng.random((10**6, 3)) < 0.4).astype(np.float32)
    y = (X[:, 0] + X[:, 1] * (rng.random(len(X)) < 0.8)).astype(int)
    expected = RidgeClassifier().fit(X.astype(np.float64), y).coef_
    found = OneVsRestClassifier(RidgeClassifier()).fit(X, y).coef_
    np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.parametrize("learner", [LogisticRegression(), SGDClassifier(random_state=0)])
def test_pairs_on_wide_sparse_data_are_stored_sparse(learner):
    y = np.arange(200) % 20
    X = sparse.csr_matrix(sparse.random_array((200, 5000), density=0.001, random_state=0))
    model = OneVsOneClassifier(learner).fit(X, y)
    assert sparse.issparse(model.coef_)
    expected = X.toarray() @ model.coef_.toarray().T + model.intercept_
    for form in (X, X.toarray()):
        np.testing.assert_allclose(model.column_scores(form), expected, atol=1e-12)
    np.testing.assert_allclose(model.estimators_[7].decision_function(X), expected[:, 7])


def test_problems_whose_factors_do_not_fit_together_take_turns(monkeypatch):
    X, y = awkward("collinear", rows=200)
    model = OneVsOneClassifier(LogisticRegression(tol=1e-8))
    expected = objectives(model.fit(X, y), X, y)
    monkeypatch.setattr(preconditioner, "_FACTOR_BYTES", 4000)
    np.testing.assert_allclose(objectives(model.fit(X, y), X, y), expected, rtol=1e-9)


def test_columns_that_do_not_converge_are_named_in_one_warning():
    X, y = blobs()
    with pytest.warns(ConvergenceWarning, match="4 of 4 binary problems: '0 vs rest'") as caught:
        OneVsRestClassifier(logistic(100, max_iter=1)).fit(X, y)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("learner", "reason"),
    [
        (LinearSVC(penalty="l1"), "not L2"),
        (LinearSVC(multi_class="crammer_singer"), "Crammer-Singer"),
        (RidgeClassifier(positive=True), "positive"),
        (type("Mine", (LogisticRegression,), {})(), "it is a Mine"),
    ],
)
def test_what_the_engine_does_not_honour_goes_to_the_generic_one(learner, reason):
    X, y = blobs(spread=0.3)
    with pytest.raises(ValueError, match=reason):
        OneVsRestClassifier(learner, engine="shared").fit(X, y)
    with warnings.catch_warnings(action="ignore"):
        assert OneVsRestClassifier(learner).fit(X, y).engine_ == "generic"


@pytest.mark.parametrize("n_vectors", [2, 3, 8])
@pytest.mark.parametrize("rows", [slice(0, 23), slice(5, 6), slice(3, 19)])
def test_products_with_few_vectors_equal_numpys(n_vectors, rows):
    X, w, r = map(np.random.default_rng(0).random, [(23, 51), (n_vectors, 51), (n_vectors, 23)])
    z, expected, total = np.zeros_like(r), np.zeros_like(r), np.zeros((n_vectors + 1, 51))
    few_products.forward(X, rows.start, rows.stop, w, z)
    few_products.backward(X, rows.start, rows.stop, r, total)
    expected[:, rows] = w @ X[rows].T
    np.testing.assert_allclose(z, expected)
    np.testing.assert_allclose(total[:-1], r[:, rows] @ X[rows])
