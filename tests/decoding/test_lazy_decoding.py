import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from shared_data import load_split

from polytomy.codebooks import Codebook, CodeMatrix
from polytomy.decoding import Decoder, lazy_vote, walk_dag


class Counter:
    """Answers requests from a (rows, columns) table, and counts them."""

    def __init__(self, scores):
        self.scores, self.asked = scores, np.zeros(scores.shape, dtype=int)
        self.calls, self.sweeps = np.zeros(scores.shape[1], dtype=int), 0

    def __call__(self, requests):
        self.sweeps += 1
        for column, rows in requests:
            assert len(rows) > 0
            assert np.all(np.diff(rows) > 0)
            self.asked[rows, column] += 1
            self.calls[column] += 1
        return [self.scores[rows, column] for column, rows in requests]


def tops(class_scores):
    return class_scores == class_scores.max(axis=1, keepdims=True)


def random_games(g, noise, rng, n_rows=80):
    """One-vs-one in any column order and signs, between classes of random strength."""
    matrix = rng.permutation(Codebook.one_vs_one(g).matrix, axis=1)
    matrix *= rng.choice([-1, 1], matrix.shape[1])
    scores = rng.normal(size=(n_rows, g)) @ matrix
    return CodeMatrix.from_dense(matrix), scores + noise * rng.normal(size=scores.shape)


FORMS = {
    "margins": lambda scores: scores,
    "labels": np.sign,
    "tenths": lambda scores: np.round(scores).clip(-2, 2) / 10,
    "float32": lambda scores: (np.round(scores) / 7).astype(np.float32),
    "draws": lambda scores: scores * (abs(scores) > 3),
    "infinite": lambda scores: np.where(abs(scores) > 2, scores * np.inf, scores),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("g", [2, 3, 8, 9, 23])
def test_lazy_decoders_give_the_answers_of_the_full_ones(g, form):
    rng = np.random.default_rng(g)
    for noise in (0, 1, 5):
        code, scores = random_games(g, noise, rng)
        scores = FORMS[form](scores)

        ask = Counter(scores)
        expected = tops(Decoder(code, "vote")(scores))
        assert_array_equal(tops(lazy_vote(ask, len(scores), code)), expected)
        assert ask.asked.max() == 1
        assert ask.calls.max() <= 3

        ask = Counter(scores)
        assert_array_equal(walk_dag(ask, len(scores), code), Decoder(code, "dag")(scores))
        assert np.all(ask.asked.sum(axis=1) == g - 1)
        assert ask.calls.max() == 1


@pytest.mark.parametrize("search", [lazy_vote, walk_dag])
def test_nothing_is_asked_without_rows_or_rivals(search):
    assert search(None, 0, Codebook.one_vs_one(20).splits).shape == (0, 20)
    assert search(None, 2, CodeMatrix.from_dense(np.empty((1, 0)))).tolist() == [[0], [0]]
    with pytest.raises(ValueError, match="one-vs-one"):
        search(None, 2, Codebook.one_vs_rest(3).splits)


def test_one_row_leaves_most_learners_uncalled():
    code, scores = random_games(100, 0, np.random.default_rng(0), n_rows=1)
    ask = Counter(scores)
    lazy_vote(ask, 1, code)
    assert ask.calls.sum() <= 8 * 99  # at worst, each finalist plays everybody


def test_memory_follows_the_games_played():
    code, n_rows = Codebook.one_vs_one(100).splits, 20_000
    (plus, minus), strength = code.pairs, np.random.default_rng(0).normal(size=(100, n_rows))

    def ask(requests):
        return [strength[plus[at], rows] - strength[minus[at], rows] for at, rows in requests]

    tracemalloc.start()
    winners = lazy_vote(ask, n_rows, code).argmax(axis=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(winners, strength.argmax(axis=0))
    assert peak < 2 * n_rows * code.n_columns


def stump_forests(means, X, plus, minus, n_stumps=20):
    """Each stump cuts midway between two class means, on the best of 8 random features."""
    rng, gaps = np.random.default_rng(0), means[plus] - means[minus]
    columns, scores = np.arange(len(gaps)), np.zeros((len(X), len(gaps)))
    for _ in range(n_stumps):
        tried = rng.integers(X.shape[1], size=(8, len(gaps)))
        best = tried[abs(gaps[columns, tried]).argmax(axis=0), columns]
        cuts = (means[plus, best] + means[minus, best]) / 2
        scores += np.where(X[:, best] > cuts, 1, -1) * np.sign(gaps[columns, best])
    return scores / n_stumps


def test_forests_on_100_plant_species_are_asked_little():
    X, y, X_test, _ = load_split("plants100")
    code = Codebook.one_vs_one(100).splits
    means = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])
    scores = stump_forests(means / X.std(axis=0), X_test / X.std(axis=0), *code.pairs)
    ask = Counter(scores)
    found = lazy_vote(ask, len(scores), code)
    assert_array_equal(tops(found), tops(Decoder(code, "vote")(scores)))
    assert ask.asked.mean() < 0.11
    assert ask.calls.mean() < 2.1
    assert ask.sweeps <= 16
