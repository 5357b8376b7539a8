"""The tournament names the decoder's winner, or none, and reads only a few classes' games."""

import numpy as np
import pytest
from samples import blobs, logistic
from scipy import sparse
from sklearn.linear_model import RidgeClassifier
from sklearn.svm import SVC, LinearSVC

from polytomy import Codebook, OneVsOneClassifier, decode
from polytomy.engines import linear_models
from polytomy.engines.kernel_svm import models, winners
from polytomy.engines.tournament import Tournament

METHODS = "vote", "hamming", "dag"


def hold(scores, codebook, method, error=1e-12):
    """The winners, and the rounds that a row took on average."""
    tournament = Tournament(codebook.splits, np.full(scores.shape[1], error))
    played = []

    def play(rows, candidates):
        played.append(len(rows))
        return scores[rows[:, None], tournament.columns[candidates]]

    found = tournament.winners(play, np.zeros(len(scores)), np.ones(len(scores)), method)
    return found, sum(played) / len(scores)


def noisy_games(n_classes, noise, seed=0):
    """Pairs in any order and with any signs, whose scores follow the classes' strengths."""
    rng = np.random.default_rng(seed)
    matrix = rng.permutation(Codebook.one_vs_one(n_classes).matrix, axis=1)
    matrix = matrix * rng.choice([-1, 1], matrix.shape[1])
    scores = rng.normal(size=(300, n_classes)) @ matrix
    return scores + noise * rng.normal(size=scores.shape), Codebook(matrix)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_classes", [3, 7, 60])
@pytest.mark.parametrize("noise", [0, 0.5, 5])
@pytest.mark.parametrize("step", [1e-9, 0.5])
def test_a_winner_survives_any_errors_within_the_limit(method, n_classes, noise, step):
    scores, codebook = noisy_games(n_classes, noise)
    scores = np.round(scores / step) * step  # coarse scores give draws and ties
    errors = np.random.default_rng(1).choice([-0.0099, 0.0099], scores.shape)
    found, _ = hold(scores + errors, codebook, method, error=0.01)
    ranking, rows = decode(scores, codebook, method), np.flatnonzero(found >= 0)
    np.testing.assert_array_equal(found[rows], ranking[rows].argmax(axis=1))
    if method != "hamming":  # which gives a tie to the first class
        assert np.all(np.diff(np.sort(ranking[rows]))[:, -1] > 0)
    assert len(rows) or noise == 5


@pytest.mark.parametrize("method", METHODS)
def test_rows_with_no_unbeaten_class_are_settled_in_a_few_rounds(method):
    scores, codebook = noisy_games(100, 0.5)
    found, rounds = hold(scores, codebook, method)
    assert np.mean(decode(scores, codebook).max(axis=1) < 98.5) > 0.3
    expected = decode(scores, codebook, method).argmax(axis=1)
    assert np.all((found == expected) | (found < 0))
    assert np.mean(found < 0) <= (0.02 if method == "dag" else 0)  # a few walks are too long
    assert rounds < (12 if method == "dag" else 6)


@pytest.fixture
def always(monkeypatch):
    """Hold a tournament however small the job."""
    for name in ("_MANY_CLASSES", "_CLASSES_PER_LOOK_UP", "_MANY_SCORES"):
        monkeypatch.setattr(linear_models, name, 0)
    monkeypatch.setattr(models, "_LITTLE_WORK", 1)
    monkeypatch.setattr(winners, "_WORTH_TRYING", np.inf)


def check(model, X, least_proved):
    fitted = model._fit
    found = fitted.models.clear_winners(X, fitted.task.code, "vote", 1)
    assert np.mean(found >= 0) >= least_proved
    for method in METHODS:
        expected = model.set_params(decoding=method).decision_function(X).argmax(axis=1)
        np.testing.assert_array_equal(model.predict(X), model.classes_[expected])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [None, 6, 5000])
@pytest.mark.parametrize(
    "learner",
    [
        logistic(1),
        SVC(),
        SVC(gamma=0.05),
        SVC(kernel="linear", C=0.1),
        SVC(kernel="poly", coef0=1),
        SVC(kernel="sigmoid", gamma=0.01),
    ],
    ids=repr,
)
def test_predict_is_the_argmax_for_dense_and_sparse_rows(always, learner, width, dtype):
    X, y = blobs(20, rows=8, features=6, spread=4)
    X = X.astype(dtype)
    if width:
        X = sparse.csr_array(np.pad(X * (X > -2), ((0, 0), (0, width - 6))))
    check(OneVsOneClassifier(learner).fit(X[::2], y[::2]), X, 0.7)


def test_twin_classes_absent_classes_and_rows_on_every_boundary(always):
    X, y = blobs(12)
    X, y = np.vstack([X, X[y == 1]]), np.append(y, y[y == 1] + 11)
    for engine in ("shared", "generic"):
        model = OneVsOneClassifier(RidgeClassifier(fit_intercept=False), engine=engine)
        check(model.fit(X, y, sample_weight=y != 3), np.vstack([X, 0 * X[:5]]), 0.5)


def test_huge_rows_are_scored_in_full_and_nan_is_refused(always):
    X, y = blobs(6)
    model = OneVsOneClassifier(LinearSVC()).fit(X, y)
    X[:3, 0] = 1e15, 1e100, 1e200
    check(model, X, 0.9)
    for value, word in ((np.inf, "infinity"), (np.nan, "NaN")):
        X[5, 1] = value
        with pytest.raises(ValueError, match=word):
            model.predict(X)
