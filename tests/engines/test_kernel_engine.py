"""The shared SVM solver against the optimality conditions, LIBSVM and published results."""

import re

import numpy as np
import pytest
from samples import blobs
from scipy import sparse
from scipy.spatial.distance import cdist
from shared_data import load_split
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from polytomy import CodebookClassifier, OneVsOneClassifier, OneVsRestClassifier
from polytomy.engines.kernel_svm import engine, solver
from polytomy.engines.kernel_svm.gram_loops import mirror
from polytomy.engines.kernel_svm.plan import Plan, Sizes, make_plan


def kernel_matrix(svc, X):
    if svc.kernel == "rbf":
        return np.exp(-svc._gamma * cdist(X, X, "sqeuclidean"))
    if svc.kernel == "linear":
        return (X - X[0]) @ (X - X[0]).T
    inner = svc._gamma * X @ X.T + svc.coef0
    return inner**svc.degree if svc.kernel == "poly" else np.tanh(inner)


def betas(svc, n_rows):
    beta = np.zeros(n_rows)
    beta[svc.support_] = sparse.csr_array(svc.dual_coef_).toarray()[0]
    return beta


def assert_optimal(svc, X, y, codebook="ovo", against_libsvm=True, **options):
    """Every column is feasible, meets the stopping rule, and has LIBSVM's objective or better."""
    model = CodebookClassifier(svc, codebook=codebook, engine="shared", **options).fit(X, y)
    X = sparse.csr_array(X).toarray().astype(np.float64)
    for column, ours in zip(model.codebook_.matrix.T, model.estimators_, strict=True):
        rows = np.flatnonzero(column[y])
        signs, K, beta = column[y[rows]], kernel_matrix(ours, X[rows]), betas(ours, len(rows))
        assert abs(beta.sum()) < 1e-9 * max(svc.C, 1)
        assert np.all((signs * beta >= 0) & (signs * beta <= svc.C))
        residual = signs - K @ beta
        can_rise, can_fall = (
            beta < np.maximum(signs * svc.C, 0),
            beta > np.minimum(signs * svc.C, 0),
        )
        assert residual[can_rise].max() - residual[can_fall].min() < 1.1 * svc.tol
        if against_libsvm:
            theirs = SVC(**svc.get_params()).fit(X[rows], signs)
            other = betas(theirs, len(rows))
            dual, reference = (signs @ b - b @ K @ b / 2 for b in (beta, other))
            assert ours._gamma == pytest.approx(theirs._gamma, rel=1e-9) or svc.kernel == "linear"
            assert dual >= reference - 1e-5 * abs(reference)
    return model


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize("C", [1e-4, 1.0, 100.0])
@pytest.mark.parametrize("form", [np.float64, np.float32, sparse.csr_matrix])
def test_every_kernel_is_optimal(kernel, C, form):
    X, y = blobs(rows=30)
    assert_optimal(SVC(kernel=kernel, C=C, coef0=0.5), form(X), y)


@pytest.mark.parametrize("codebook", ["ovo", "ovr", "sparse_random"])
@pytest.mark.parametrize("features", [5, 60])
@pytest.mark.parametrize("cache_size", [0.3, 4, None])
def test_every_memory_budget_reaches_the_optimum(codebook, features, cache_size):
    X, y = blobs(3, rows=200, features=features, spread=features**0.5)
    assert_optimal(SVC(C=10), X, y, codebook, cache_size=cache_size)


ROOMY = Plan(
    small=64,
    stores_tiles=False,
    stores_all=False,
    caches_rows=False,
    concurrency=2,
    memory=2**24,
)
PLANS = {
    "batches that multiply": ROOMY._replace(small=2400),
    "batches on tiles": ROOMY._replace(small=2400, stores_tiles=True),
    "one Gram matrix": ROOMY._replace(stores_all=True),
    "rows recomputed": ROOMY,
    "rows cached": ROOMY._replace(caches_rows=True),
    "rows evicted": ROOMY._replace(caches_rows=True, memory=2**19),
    "free points outgrow memory": ROOMY._replace(memory=2**14),
}


@pytest.mark.parametrize("name", PLANS)
@pytest.mark.parametrize("codebook", ["ovo", "sparse_random"])
@pytest.mark.parametrize(("gamma", "tol"), [("scale", 1e-3), (0.1, 1e-3), (0.1, 1e-9)])
def test_every_plan_reaches_the_optimum(monkeypatch, name, codebook, gamma, tol):
    monkeypatch.setattr(engine, "make_plan", lambda *_: PLANS[name])
    X, y = blobs(3, rows=250, features=6, spread=2.5)
    assert_optimal(SVC(C=10, gamma=gamma, tol=tol), X, y, codebook)


def test_shrinking_reaches_the_optimum(monkeypatch):
    sizes, solve = [], solver.Solver._solve_active_set

    def recorded(self, points, *arguments):
        sizes.append(len(points))
        solve(self, points, *arguments)

    monkeypatch.setattr(solver.Solver, "_solve_active_set", recorded)
    X, y = blobs(2, rows=1200, features=4, spread=2.5)
    assert_optimal(SVC(C=10, gamma=0.3), X, y, cache_size=0.25)
    assert sizes
    assert max(sizes) <= len(y) / 2


@pytest.mark.parametrize("n_rows", [100, 5000, 15_000, 200_000])
@pytest.mark.parametrize("n_features", [2, 800])
@pytest.mark.parametrize("budget", [2**20, 2**30])
def test_a_plan_stays_within_the_budget(n_rows, n_features, budget):
    plan = make_plan(Sizes(n_rows, n_features, 10, 1, n_rows, is_pairs=False), budget)
    assert plan.concurrency * plan.memory + plan.stores_all * 4 * n_rows**2 <= budget


def test_the_progress_bar_moves_within_one_problem(monkeypatch, capsys):
    from tqdm.auto import tqdm

    counts, update = [], tqdm.update
    monkeypatch.setattr(tqdm, "update", lambda bar, n: (update(bar, n), counts.append(bar.n)))
    OneVsOneClassifier(cache_size=4, verbose=1).fit(*blobs(2, rows=1000, spread=3))
    assert 0 < counts[0] < 1
    assert counts == sorted(counts)
    assert re.search(r"100%.* 1(\.0)?/1 ", capsys.readouterr().err)


@pytest.mark.parametrize("cache_size", [0.3, None])
def test_wide_sparse_data_with_a_dense_offset_feature(cache_size):
    _, y = blobs(3, rows=100)
    X = sparse.random_array((len(y), 300), density=0.03, random_state=0).toarray()
    X[:, 0] = 1e9 + y + X[:, 1]
    svc = SVC(gamma=0.5, C=10)
    model = assert_optimal(svc, sparse.csr_array(X), y, against_libsvm=False, cache_size=cache_size)
    np.testing.assert_allclose(model.column_scores(X), model.column_scores(sparse.csc_array(X)))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_feature_near_1e9_changes_nothing(kernel):
    X, y = blobs()
    X = X.round(3)
    svc, shift = SVC(kernel=kernel, gamma=0.3, tol=1e-6), np.array([1e9, 0, 0])
    plain = OneVsOneClassifier(svc, engine="generic").fit(X, y).column_scores(X)
    shifted = OneVsOneClassifier(svc).fit(X + shift, y).column_scores(X + shift)
    np.testing.assert_allclose(shifted, plain, atol=1e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("gamma", "codebook"), [("scale", "ovo"), (0.1, "ovo"), (0.1, "ovr")])
def test_a_feature_with_two_far_clusters(form, gamma, codebook):
    X, y = blobs()
    X = np.hstack([X, np.zeros((len(y), 40))])
    X[y >= 2, 0] += 1e9
    model = assert_optimal(SVC(gamma=gamma), form(X), y, codebook, against_libsvm=False)
    svc = model.estimators_[-1]
    vectors = sparse.csr_array(svc.support_vectors_).toarray()
    kernel = np.exp(-svc._gamma * cdist(X, vectors, "sqeuclidean"))
    expected = kernel @ sparse.csr_array(svc.dual_coef_).toarray()[0] + svc.intercept_
    np.testing.assert_allclose(model.column_scores(form(X))[:, -1], expected, atol=1e-9)


def test_a_float32_row_that_overflows_is_scored_in_float64():
    X, y = blobs()
    model = OneVsOneClassifier().fit(X.astype(np.float32), y)
    X[0] = 3e38
    np.testing.assert_array_equal(model.predict(X.astype(np.float32)), model.predict(X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_unscaled_features_and_an_outlier(dtype):
    X, y = blobs(rows=40)
    X = X * [1, 100, 1e4]
    X[0] = 1e7
    assert_optimal(SVC(gamma=1e-6, C=10), X.astype(dtype), y)


@pytest.mark.parametrize("C", [1e-4, 1, 1e6])
def test_duplicate_rows_with_different_labels(C):
    X, y = blobs(3, rows=12)
    assert_optimal(SVC(C=C), np.vstack([X, X[:10]]), np.append(y, (y[:10] + 1) % 3))


def test_a_constant_X():
    y = np.arange(12) % 3
    model = assert_optimal(SVC(), np.ones((12, 2)), y)
    assert np.isfinite(model.column_scores(np.zeros((1, 2)))).all()


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0.5, 1: 3}])
@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_weights_equal_the_generic_engines(class_weight, kernel):
    X, y = blobs()
    X = np.exp(-cdist(X, X)) if kernel == "precomputed" else X
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    svc = SVC(kernel=kernel, class_weight=class_weight, tol=1e-7)
    shared = OneVsRestClassifier(svc).fit(X, y, sample_weight=weights)
    if kernel == "precomputed":  # LIBSVM misnumbers the rows once some have no weight
        weights = weights + 1
        shared.fit(X, y, sample_weight=weights)
    generic = OneVsRestClassifier(svc, engine="generic").fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(shared.column_scores(X), generic.column_scores(X), atol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_estimators_are_working_svcs(kernel, form):
    X, y = blobs()
    model = OneVsOneClassifier(SVC(kernel=kernel)).fit(form(X), y)
    scores = model.column_scores(X)
    for column, svc in enumerate(model.estimators_):
        np.testing.assert_allclose(svc.decision_function(form(X)), scores[:, column], atol=1e-9)
        np.testing.assert_array_equal(svc.predict(form(X)), scores[:, column] > 0)
    np.testing.assert_allclose(model.column_scores(X[:1]), scores[:1], atol=1e-12)
    if kernel == "linear":
        np.testing.assert_allclose(X @ model.coef_.T + model.intercept_, scores, atol=1e-9)
    else:
        assert not hasattr(model, "coef_")


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_many_classes_are_scored_alike_by_dense_blocks_and_row_by_row(kernel, dtype):
    X, y = blobs(60, rows=50, spread=5)
    X = (np.exp(-cdist(X, X)) if kernel == "precomputed" else X).astype(dtype)
    model = OneVsOneClassifier(SVC(kernel=kernel, gamma=0.3)).fit(X, y)
    one_by_one = np.vstack([model.column_scores(row[None]) for row in X[:20]])
    np.testing.assert_allclose(
        model.column_scores(X[:20]), one_by_one, atol=1e3 * np.finfo(dtype).eps
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("edges", [(0, 3, 40), (0, 35, 40), (2, 10, 18), (5, 80, 149)])
def test_mirror_transposes_its_rectangle_and_nothing_else(dtype, edges):
    top, bottom, right = edges
    base = np.random.default_rng(0).random((150, 150)).astype(dtype)
    expected = base.copy()
    expected[bottom:right, top:bottom] = base[top:bottom, bottom:right].T
    mirror(base, slice(top, bottom), bottom, right)
    np.testing.assert_array_equal(base, expected)


def test_max_iter_warns_once_and_is_kept():
    X, y = blobs()
    with pytest.warns(ConvergenceWarning, match="max_iter=3.*6 of 6") as caught:
        model = OneVsOneClassifier(SVC(max_iter=3)).fit(X, y)
    assert len(caught) == 1
    assert [svc.n_iter_[0] for svc in model.estimators_] == [3] * 6


@pytest.mark.parametrize("bad", [{"C": -1}, {"gamma": "wide"}, {"kernel": "cubic"}, {"tol": 0}])
def test_bad_parameters_are_refused_as_by_svc(bad):
    with pytest.raises(ValueError, match=f"'{next(iter(bad))}' parameter of SVC"):
        OneVsOneClassifier(SVC(**bad)).fit(*blobs())


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_non_finite_input_is_refused(value, word):
    X, y = blobs()
    model = OneVsOneClassifier().fit(X, y)
    X[3, 1] = value
    in_a_late_block = np.vstack([np.ones((5000, 3)), X])
    for call in (
        model.predict,
        lambda X: model.fit(X, y),
        lambda _: model.predict(in_a_late_block),
    ):
        with pytest.raises(ValueError, match=word):
            call(X)


def test_an_overflowing_kernel_is_an_error():
    X, y = blobs()
    with pytest.raises(ValueError, match="not finite"):
        OneVsOneClassifier(SVC(kernel="poly", gamma=1e100, degree=9)).fit(X, y)


@pytest.mark.parametrize(
    ("name", "C", "gamma", "errors"),
    [("dna", 8, 1 / 64, 54), ("satimage", 16, 1, 174), ("letter", 16, 4, 114)],
)
def test_published_error_counts(name, C, gamma, errors):
    """Hsu and Lin (2002) for dna and satimage; LIBSVM for letter."""
    X, y, X_test, y_test = load_split(name)
    if name != "dna":
        scaler = MinMaxScaler((-1, 1)).fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    model = OneVsOneClassifier(SVC(C=C, gamma=gamma), decoding="hamming").fit(X, y)
    assert abs(np.sum(model.predict(X_test) != y_test) - errors) <= 2


@pytest.mark.parametrize("name", PLANS)
def test_a_plan_reads_as_one_line(name):
    assert re.fullmatch(r"problems of up to [\d,]+ rows in batches, .* MB each", str(PLANS[name]))
