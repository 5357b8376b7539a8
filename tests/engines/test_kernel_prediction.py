"""Every route to a kernel model's scores and classes gives the same answers."""

import pickle
import tracemalloc

import numpy as np
import pytest
from dirty_data import dirty
from samples import blobs
from scipy import sparse
from sklearn.svm import SVC, LinearSVC

from polytomy import CodebookClassifier, OneVsOneClassifier
from polytomy.engines.kernel_svm import models, scorer, winners

SCORING = {
    "row by row": {"_ROWS_TO_VECTORISE": np.inf},
    "sparse sums": {"_DENSE_TERMS": np.inf},
    "sums in float64": {"_DENSE_TERMS": np.inf, "_LONG_SUM": 0},
    "dense sums": {"_DENSE_TERMS": 0, "_DENSE_SHARE": 0},
    "small pieces of both kinds": {"_DENSE_TERMS": 0, "_DENSE_SHARE": 0.7, "_VECTORS_AT_ONCE": 7},
}


@pytest.fixture(params=["candidates", "products", "all columns"])
def search(request, monkeypatch):
    """Force one way to the winners, however small the job."""
    monkeypatch.setattr(models, "_LITTLE_WORK", 1)
    monkeypatch.setattr(winners, "_PER_CALL", 0 if request.param == "candidates" else np.inf)
    monkeypatch.setattr(winners, "_WORTH_TRYING", np.inf)
    if request.param == "candidates":
        monkeypatch.setattr(winners.WinnerSearch, "_saving", lambda *job: np.inf)
    monkeypatch.setattr(winners, "_ROUNDS", 0 if request.param == "products" else np.inf)
    return request.param


def proved(model, X):
    fitted = model._fit
    method = fitted.decoder(model.decoding, "auto").method
    return np.mean(fitted.models.clear_winners(X, fitted.task.code, method, 1) >= 0)


def assert_decoded(model, X):
    expected = model.classes_[model.decision_function(X).argmax(axis=1)]
    np.testing.assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize("route", SCORING)
@pytest.mark.parametrize("gamma", ["scale", 0.3])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_scoring_route_agrees_with_libsvm(monkeypatch, route, gamma, dtype):
    for name, value in SCORING[route].items():
        monkeypatch.setattr(scorer, name, value)
    X, y = blobs(5, spread=2)
    model = OneVsOneClassifier(SVC(gamma=gamma)).fit(X, y)
    X = X.astype(dtype)
    expected = np.column_stack([svc.decision_function(X) for svc in model.estimators_])
    np.testing.assert_allclose(model.column_scores(X), expected, atol=1e3 * np.finfo(dtype).eps)


@pytest.mark.parametrize("n_classes", [3, 4, 15])
@pytest.mark.parametrize("gamma", ["scale", 0.3])
@pytest.mark.parametrize("decoding", ["vote", "hamming", "dag", "argmax"])
def test_clear_winners_are_the_decoders(search, n_classes, gamma, decoding):
    X, y = blobs(n_classes, spread=3)
    codebook = "ovr" if decoding == "argmax" else "ovo"
    model = CodebookClassifier(SVC(gamma=gamma), codebook=codebook, decoding=decoding).fit(X, y)
    rows = np.random.default_rng(0).normal(X.mean(axis=0), X.std(axis=0), (1000, X.shape[1]))
    assert proved(model, rows) > 0.5
    assert_decoded(model, rows)


def test_candidates_alone_settle_most_rows(search):
    X, y = blobs(8, spread=2)
    model = OneVsOneClassifier().fit(X, y)
    assert (proved(model, X.astype(np.float32)) > 0.8) == (search != "all columns")


@pytest.mark.parametrize("codebook", ["ovo", "ovr"])
def test_calls_too_close_for_float32_are_left_to_float64(search, codebook):
    X, y = blobs(4, spread=2)
    model = CodebookClassifier(SVC(C=10, gamma=0.3), codebook=codebook).fit(X, y)
    left, right = X[y == 0][:20], X[y == 1][:20]
    differs = model.predict(left) != model.predict(right)
    left, right, first = left[differs], right[differs], model.predict(left[differs])
    for _ in range(32):  # bisect down to the boundary
        middle = (left + right) / 2
        is_left = (model.decision_function(middle).argmax(axis=1) == first)[:, None]
        left, right = np.where(is_left, middle, left), np.where(is_left, right, middle)
    if search != "products":  # which goes on in float64
        assert proved(model, np.vstack([left, right])) == 0
    assert_decoded(model, np.vstack([left, right]))


@pytest.mark.parametrize("codebook", ["ovo", "ovr"])
def test_tied_classes_and_classes_without_weight(search, codebook):
    X, y = blobs(4)
    X, y = np.vstack([X, X[y == 1]]), np.append(y, y[y == 1] + 3)
    for unweighted in ([], [0], [0, 2, 3]):
        model = CodebookClassifier(SVC(), codebook=codebook)
        assert_decoded(model.fit(X, y, sample_weight=~np.isin(y, unweighted)), X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(40))
def test_winners_on_dirty_data(search, seed):
    X, y, weights, C, _ = dirty(seed, 150, 8 if seed % 3 else 30, 4, 1 if seed % 5 else 0.05)
    model = CodebookClassifier(SVC(C=C), codebook="ovr" if seed % 4 == 0 else "ovo")
    X = X.astype(np.float64)
    model.fit(X, y, sample_weight=weights)
    if len(model.classes_) > 2:
        assert_decoded(model, X)
    else:
        np.testing.assert_array_equal(
            model.predict(X), model.classes_[(model.decision_function(X) > 0) * 1]
        )


def test_rows_beyond_float32_are_scored_in_full_and_infinity_is_refused(search):
    X, y = blobs()
    model = OneVsOneClassifier().fit(X, y)
    X[:3, 0] = 1e15, 1e30, 1e100
    assert_decoded(model, X)
    for value, word in ((np.inf, "infinity"), (np.nan, "NaN")):
        X[5, 1] = value
        with pytest.raises(ValueError, match=word):
            model.predict(X)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_hashed_features_cost_only_their_non_zeros(kernel):
    narrow = sparse.random_array((120, 900), density=0.02, random_state=0, format="csr")
    X = sparse.csr_array((narrow.data, narrow.indices * 2**14, narrow.indptr), (120, 2**24))
    y, svc = np.arange(90) % 3, SVC(kernel=kernel, gamma=0.2, tol=1e-8)
    generic = OneVsOneClassifier(svc, engine="generic").fit(narrow[:90].toarray(), y)
    model = OneVsOneClassifier(svc).fit(X[:90], y)
    assert len(pickle.dumps(model)) < 2**17
    tracemalloc.start()
    scores = model.column_scores(X[90:])  # these rows have features that no vector has
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24
    np.testing.assert_allclose(scores, generic.column_scores(narrow[90:].toarray()), atol=1e-5)


def test_a_linear_model_copies_nothing_as_wide_as_its_features_for_a_row():
    narrow = sparse.random_array((30, 900), density=0.02, random_state=0, format="csr")
    X = sparse.csr_array((narrow.data, narrow.indices * 2**10, narrow.indptr), (30, 2**20))
    model = OneVsOneClassifier(LinearSVC()).fit(X, np.arange(30) % 3)
    model.predict(X[:1])
    tracemalloc.start()
    model.predict(X[1:2])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


@pytest.mark.parametrize("after", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("before", [np.asarray, sparse.csr_array])
def test_kept_columns_follow_a_new_centre_in_either_storage(before, after):
    X, y = blobs(4, spread=1.5)
    X, svc = X + 5, SVC(kernel="linear", tol=1e-8)
    model = OneVsOneClassifier(svc).fit(before(X[y < 3]), y[y < 3]).add_classes(after(X), y)
    generic = OneVsOneClassifier(svc, engine="generic").fit(X, y)
    np.testing.assert_allclose(model.column_scores(X), generic.column_scores(X), atol=1e-3)
    np.testing.assert_allclose(
        model.intercept_, [e.intercept_[0] for e in generic.estimators_], atol=1e-3
    )


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_float32_rows_get_the_same_answers_from_a_nearly_constant_kernel(kernel):
    X, y = blobs(4, spread=1.5)
    X = X.astype(np.float32)
    model = OneVsOneClassifier(SVC(kernel=kernel, gamma=1e-9, coef0=1)).fit(X, y)
    exact = model.column_scores(X.astype(np.float64))
    np.testing.assert_allclose(model.column_scores(X), exact, atol=1e-3 * exact.std(axis=0).min())


def test_predicting_leaves_the_scores_alone(search):
    """Columns from several blocks leave the coefficients unsorted, and each has its own gamma."""
    X, y = blobs(7, spread=3)
    model = OneVsOneClassifier(cache_size=0.5).fit(X, y)
    assert not model._fit.models.coef.has_sorted_indices
    before = model.column_scores(X)
    assert_decoded(model, X)
    np.testing.assert_array_equal(model.column_scores(X), before)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_where_rounding_decides_predict_still_follows_decision_function(dtype):
    rng = np.random.default_rng(0)
    centres, y = 0.6 * rng.normal(size=(8, 100)), np.arange(2400) % 8
    X = centres[y] + rng.normal(size=(2400, 100))
    model = OneVsOneClassifier(SVC()).fit(np.r_[X, X[y < 3]], np.r_[y, y[y < 3] + 8])  # twins
    X = (centres[rng.integers(8, size=4000)] + rng.normal(size=(4000, 100))).astype(dtype)
    np.testing.assert_array_equal(model.predict(X), model.decision_function(X).argmax(axis=1))
