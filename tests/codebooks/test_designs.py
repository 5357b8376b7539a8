import math
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import linalg, sparse, stats
from scipy.spatial.distance import cdist

from polytomy.codebooks import Codebook, resolve

LENGTHS = {
    "one_vs_rest": lambda g: g,
    "one_vs_one": lambda g: g * (g - 1) // 2,
    "ordinal": lambda g: g - 1,
    "tree": lambda g: g - 1,
    "exhaustive": lambda g: 2 ** (g - 1) - 1,
    "ternary_complete": lambda g: (3**g - 2 ** (g + 1) + 1) // 2,
    "hadamard": lambda g: 2 ** math.ceil(math.log2(g)) - 1,
    "dense_random": lambda g: min(math.ceil(10 * math.log2(g)), LENGTHS["exhaustive"](g)),
    "sparse_random": lambda g: min(math.ceil(15 * math.log2(g)), LENGTHS["ternary_complete"](g)),
}
RANDOM = ["dense_random", "sparse_random"]


def assert_sound(codebook):
    """Two-sided columns, none repeated or mirrored, and every two classes opposed somewhere."""
    matrix = codebook.matrix.astype(float)
    g, length = matrix.shape
    assert np.all((matrix.min(axis=0) == -1) & (matrix.max(axis=0) == 1))
    assert len({tuple(column) for column in np.hstack([matrix, -matrix]).T}) == 2 * length
    pairs, products = np.triu_indices(g, 1), matrix @ matrix.T
    assert np.all((products < abs(matrix) @ abs(matrix).T)[pairs])
    assert codebook.min_distance == (length - products[pairs].max()) / 2


def test_three_class_tables():
    assert Codebook.one_vs_rest(3).matrix.tolist() == [[1, -1, -1], [-1, 1, -1], [-1, -1, 1]]
    assert Codebook.one_vs_one(3).matrix.tolist() == [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]


@pytest.mark.parametrize("design", LENGTHS)
def test_every_design_is_sound(design):
    build = getattr(Codebook, design)
    assert build(2).matrix.tolist() == build(["b", "a"]).matrix.tolist() == [[-1], [1]]
    for g in range(3, 10):
        assert build(g).shape == (g, LENGTHS[design](g))
        assert_sound(build(g))
    assert build(list("cab")).classes.tolist() == list("cab")
    assert not build(np.int64(3)).has_labels
    with pytest.raises(ValueError, match="at least two classes"):
        build(1)


def test_complete_designs_hold_every_split():
    for design, signs in [("exhaustive", (-1, 1)), ("ternary_complete", (-1, 0, 1))]:
        matrix = getattr(Codebook, design)(5).matrix
        expected = {word for word in product(signs, repeat=5) if {-1, 1} <= set(word)}
        assert {tuple(column) for column in np.hstack([matrix, -matrix]).T} == expected


def test_hadamard_is_sylvesters_matrix():
    assert np.array_equal(Codebook.hadamard(300).matrix, linalg.hadamard(512)[:300, 1:])
    assert Codebook.hadamard(300).min_distance == 256


def test_ordinal_takes_the_order_of_a_categorical():
    dtype = pd.CategoricalDtype(["low", "medium", "high"], ordered=True)
    y = pd.Series(["high", "low", "medium", "low"], dtype=dtype)
    assert Codebook.ordinal(y) == Codebook.ordinal(dtype) == Codebook.ordinal(dtype.categories)


@pytest.mark.parametrize(
    ("design", "arguments", "message"),
    [
        ("exhaustive", (30,), "536,870,911 columns.*'dense_random'"),
        ("exhaustive", (10**9,), r"2\^999999999 - 1 columns"),
        ("ternary_complete", (14,), "2,375,101 columns.*'sparse_random'"),
        ("one_vs_one", (10_000,), "49,995,000 columns.*'one_vs_rest'"),
        ("one_vs_rest", (10**10,), "limited to"),
        ("hadamard", (5000,), "8,191 columns"),
        ("ordinal", (10**6,), "999,999 columns"),
        ("tree", (10**9,), "limited to"),
        ("dense_random", (10**9,), "limited to 10,000 classes"),
        ("sparse_random", (100, 10**9), "length of at most 500,000"),
    ],
)
def test_a_design_too_large_is_refused(design, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(Codebook, design)(*arguments)


@pytest.mark.parametrize("design", RANDOM)
def test_random_designs_are_sound_at_any_length(design):
    rng, build = np.random.default_rng(0), getattr(Codebook, design)
    available = LENGTHS["exhaustive" if design == "dense_random" else "ternary_complete"]
    for g in [3, 4, 5, 6, 8, 9, 16, 17, 33]:
        shortest = math.ceil(math.log2(g))
        for length in {shortest, shortest + 1, int(1.5 * g), int(rng.integers(shortest, 100))}:
            codebook = build(g, length, rng)
            assert codebook.shape == (g, min(length, available(g)))
            assert_sound(codebook)
        with pytest.raises(ValueError, match=f"at least {shortest} columns"):
            build(g, shortest - 1)
    assert build(4, 10**12).shape == (4, available(4))
    with pytest.raises(TypeError, match="whole number"):
        build(10, 12.5)


@pytest.mark.parametrize("design", RANDOM)
def test_random_designs_are_seeded(design):
    build = getattr(Codebook, design)
    for state in (int, np.random.RandomState, np.random.default_rng):
        assert build(12, random_state=state(1)) == build(12, random_state=state(1))
        assert build(12, random_state=state(1)) != build(12, random_state=state(2))


def best_of_draws(design, g, length, n_draws=10_000):
    """The usual method, drawing from the columns that the complete design has."""
    complete = Codebook.exhaustive if design == "dense_random" else Codebook.ternary_complete
    columns = complete(g).matrix.T.astype(np.float32)
    rng = np.random.default_rng(0)
    odds = 0.5 ** np.count_nonzero(columns, axis=1)  # half the entries are 0
    keys = rng.exponential(size=(n_draws, len(columns))) / odds
    codes = columns[np.argpartition(keys, length - 1)[:, :length]]
    first, second = np.triu_indices(g, 1)
    products = (codes.mT @ codes)[:, first, second]
    separable = np.all(products < (abs(codes).mT @ abs(codes))[:, first, second], axis=1)
    return (length - products[separable].max(axis=1).min()) / 2


@pytest.mark.parametrize(
    ("design", "g", "length"),
    [("dense_random", *size) for size in [(4, 6), (5, 7), (6, 5), (6, 20), (8, 12), (10, 34)]]
    + [("sparse_random", *size) for size in [(3, 4), (4, 7), (5, 12), (5, 35), (6, 9), (6, 39)]],
)
def test_small_random_designs_match_the_best_of_10000_draws(design, g, length):
    found = [getattr(Codebook, design)(g, length, seed).min_distance for seed in range(5)]
    assert min(found) >= best_of_draws(design, g, length)


@pytest.mark.parametrize("design", RANDOM)
@pytest.mark.parametrize(("g", "length"), [(30, None), (30, 500), (100, None), (1000, None)])
def test_large_random_designs_are_out_of_reach_of_10000_draws(design, g, length):
    codebook = getattr(Codebook, design)(g, length, random_state=0)
    length, distance = codebook.shape[1], codebook.min_distance
    assert_sound(codebook)
    # Each column of a draw adds 0, 1/2 or 1 to a pair's distance; pairs are nearly independent.
    zeros = 0.5 if design == "sparse_random" else 0
    shared = np.arange(length + 1)
    opposed = np.floor(distance - (length - shared) / 2)
    odds = stats.binom.pmf(shared, length, (1 - zeros) ** 2) @ stats.binom.cdf(opposed, shared, 0.5)
    assert 10_000 * (1 - odds) ** (g * (g - 1) / 2) < 0.001
    assert np.mean(codebook.matrix == 0) == pytest.approx(zeros, abs=0.02)


def test_a_given_tree():
    codebook = Codebook.tree([[["a", "b"], "c"], ("d", ["e"])])
    assert codebook.classes.tolist() == list("abcde")
    assert codebook.matrix.T.tolist() == [
        [-1, -1, -1, 1, 1],
        [-1, -1, 1, 0, 0],
        [-1, 1, 0, 0, 0],
        [0, 0, 0, -1, 1],
    ]
    assert Codebook.tree(np.arange(4)) == Codebook.tree([[0, 1], [2, 3]])


def test_a_tree_may_be_deeper_than_pythons_stack():
    nested = 0
    for label in range(1, 1500):
        nested = [nested, label]
    assert Codebook.tree(nested).column_name(-1) == "1 vs 0"


@pytest.mark.parametrize(
    ("nested", "message"),
    [
        ([["a", "b"], ["a", "c"]], "Repeated: 'a'"),
        ([["a", "b"], []], "empty group"),
        ([["a"]], "1 class"),
        ("abc", "nested list"),
        ([{"a", "b"}, "c"], "single value"),
    ],
)
def test_a_bad_tree_is_refused(nested, message):
    with pytest.raises(ValueError, match=message):
        Codebook.tree(nested)


def families():
    """Classes 0 and 2 are alike, as are 1 and 3. One feature is loud noise, and one constant."""
    rng = np.random.default_rng(0)
    y = np.arange(200) % 4
    centres = np.array([[0, 0, 0], [9, 9, 9], [1, 0, 0], [9, 9, 10]])
    X = centres[y] + 0.3 * rng.normal(size=(200, 3))
    return np.column_stack([X, 1e6 * rng.normal(size=200), np.ones(200)]), y


def with_gaps(X):
    X = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    X[0::4, 3], X[:, 4] = np.nan, np.nan
    return X


FORMS = {
    "dense": lambda X: X,
    "offset": lambda X: X + 1e9,
    "lists": lambda X: X.tolist(),
    "images": lambda X: X[:, :4].reshape(-1, 2, 2),
    "sparse": sparse.coo_matrix,
    "gaps": with_gaps,
    "pandas": lambda X: pd.DataFrame(with_gaps(X), dtype="Float64").assign(note="text"),
    "categories": lambda X: pd.DataFrame({"size": pd.Categorical(np.where(X[:, 1] > 4, "L", "S"))}),
    "polars": lambda X: pl.DataFrame(X).with_columns(note=pl.lit("text")),
    "kernel": lambda X: np.exp(-0.1 * cdist(X[:, :3], X[:, :3], "sqeuclidean")),
    "distances": lambda X: cdist(X[:, :3], X[:, :3]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_learned_tree_keeps_similar_classes_together(form):
    X, y = families()
    codebook = Codebook.learn_tree(FORMS[form](X), y, pairwise=form in ("kernel", "distances"))
    root = codebook.matrix[:, 0]
    assert (root * root[0]).tolist() == [1, -1, 1, -1]
    assert_sound(codebook)


def test_a_learned_tree_is_not_a_chain():
    # Each class has a word of its own, and each is a little rarer than the one before.
    y = np.repeat(np.arange(32), np.arange(40, 8, -1))
    codebook = Codebook.learn_tree(np.eye(32)[y], y)
    assert np.count_nonzero(codebook.matrix, axis=1).tolist() == [5] * 32
    assert_sound(codebook)


def test_a_tree_is_learned_from_a_batch_that_lacks_classes():
    X, y = families()
    assert_sound(resolve("tree", np.arange(7), X=X, labels=y))


@pytest.mark.parametrize(
    ("X", "pairwise", "message"),
    [
        (["some text", "more text", "words"], False, "numeric features"),
        (pd.Series(["some text", "more text", "words"]), False, "numeric features"),
        (pd.DataFrame({"text": ["a", "b", "c"]}), False, "numeric features"),
        ([{"a": 1}, {"b": 2}, {"c": 3}], False, "numeric features"),
        (np.ones((2, 2)), False, "2 rows, but y has 3"),
        (np.ones((3, 2)), True, "square"),
    ],
)
def test_a_tree_is_not_learned_from_what_is_not_numbers(X, pairwise, message):
    with pytest.raises(ValueError, match=message):
        Codebook.learn_tree(X, [0, 1, 2], pairwise=pairwise)


@pytest.mark.parametrize(
    "y",
    [["a", np.nan, "b"], pd.Series(["a", None, "b"]), pd.array([1, None, 2]), [1.0, np.nan, 2.0]],
)
def test_a_missing_label_is_refused_and_never_becomes_a_class(y):
    with pytest.raises(ValueError, match="label is missing"):
        Codebook.learn_tree(np.eye(3), y)
    with pytest.raises(ValueError, match="label is missing"):
        Codebook.ordinal(y)


def test_a_tree_is_not_learned_from_text_mixed_with_numbers():
    with pytest.raises(ValueError, match="y mixes labels"):
        Codebook.learn_tree(np.eye(3), pd.Series(["a", 1, "b"]))


def test_dates_match_in_any_unit():
    days = np.arange(3).astype("datetime64[D]")
    codebook = Codebook.ordinal(days[::-1].astype("datetime64[ns]"))
    assert np.array_equal(codebook.reorder(days).matrix, codebook.matrix[::-1])
