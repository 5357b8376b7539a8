import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier
from sklearn.multiclass import OneVsOneClassifier, OutputCodeClassifier
from sklearn.naive_bayes import MultinomialNB

from polytomy.codebooks import Codebook, CodeMatrix
from polytomy.decoding import LOSSES, METHODS, Decoder, decode

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FORMULAS = {
    "hamming": lambda u: (1 - np.sign(u)) / 2,
    "hinge": lambda u: np.maximum(0, 1 - u) / 2,
    "linear": lambda u: (1 - u) / 2,
    "quadratic": lambda u: (1 - u) ** 2 / 2,
    "exponential": lambda u: np.exp(-u) / 2,
    "logit": lambda u: np.logaddexp(0, -u) / (2 * np.log(2)),
    "binodeviance": lambda u: np.logaddexp(0, -2 * u) / (2 * np.log(2)),
}
# Between them: dense and sparse sums, and every kind of column.
CODEBOOKS = {
    "two": Codebook.one_vs_one(2),
    "ovr": Codebook.one_vs_rest(5),
    "large ovr": -Codebook.one_vs_rest(100),
    "ovo": Codebook.one_vs_one(6),
    "large ovo": Codebook.one_vs_one(130),
    "dense": Codebook.dense_random(12, random_state=0),
    "sparse": Codebook.sparse_random(12, random_state=0),
    "tree": Codebook.tree(150),
    "joined": Codebook.one_vs_one(60).join(Codebook.one_vs_rest(60), Codebook.ordinal(60)),
}
every_codebook = pytest.mark.parametrize("codebook", CODEBOOKS.values(), ids=CODEBOOKS)


def random_scores(codebook, n_rows=5, seed=0):
    rng = np.random.default_rng(seed)
    shape = n_rows, codebook.shape[1]
    return rng.normal(size=shape) * (rng.random(shape) < 0.9)


def shuffled(codebook, seed=0):
    """The same design with other column order and signs, and how to bring scores along."""
    rng = np.random.default_rng(seed)
    order, signs = rng.permutation(codebook.shape[1]), rng.choice([-1, 1], codebook.shape[1])
    return Codebook(codebook.matrix[:, order] * signs), lambda scores: scores[:, order] * signs


def tops(class_scores):
    return class_scores == class_scores.max(axis=1, keepdims=True)


def test_the_example_of_allwein_schapire_and_singer():
    matrix = [
        [-1, 0, -1, -1, 1, -1, -1],
        [1, -1, 0, 1, 1, 1, -1],
        [1, 0, -1, -1, -1, 1, 1],
        [-1, -1, 1, 0, -1, -1, 1],
    ]
    scores = [[0.5, -7, -1, -2, -10, -12, 9]]
    hamming = decode(scores, matrix, "hamming")
    exponential = decode(scores, matrix, "loss_based", "exponential")
    assert (-hamming).tolist() == [[3.5, 4.5, 1.5, 2.5]]
    assert_allclose(-2 * exponential[0, :3], [30133, 192893, 162757], atol=0.5)
    assert_allclose(-2 * exponential[0, 3], 5.4, atol=0.05)
    assert (hamming.argmax(), exponential.argmax()) == (2, 3)


@every_codebook
def test_losses_and_distances_follow_their_formulas(codebook):
    scores, matrix = random_scores(codebook, 2), codebook.matrix
    assert LOSSES.keys() == FORMULAS.keys()
    for name, formula in [*FORMULAS.items(), (np.cos, np.cos)]:
        losses = formula(scores[:, None] * matrix)
        assert_allclose(decode(scores, codebook, "loss_based", name), -losses.sum(2), atol=1e-9)
        weighted = losses.mean(axis=2, where=matrix != 0)
        assert_allclose(decode(scores, codebook, "loss_weighted", name), -weighted, atol=1e-9)
    assert_allclose(decode(scores, codebook, "euclidean"), -cdist(scores, matrix))
    assert_array_equal(
        decode(scores, codebook, "hamming"), decode(scores, codebook, "loss_based", "hamming")
    )


@every_codebook
def test_huge_margins_keep_their_order(codebook):
    scores, matrix = 1000 * random_scores(codebook, 3).clip(-1, 1), codebook.matrix
    for name, formula in FORMULAS.items():
        found = decode(scores, codebook, "loss_weighted", name)
        u = scores[:, None] * matrix
        if name == "exponential":
            losses = logsumexp(-u, axis=2, b=abs(matrix) / abs(matrix).sum(1, keepdims=True))
        else:
            losses = formula(u).mean(axis=2, where=matrix != 0)
        assert np.isfinite(found).all()
        assert np.diff(np.take_along_axis(losses, np.argsort(-found), axis=1)).min() > -1e-6


def test_a_steep_callable_does_not_drown_small_losses():
    codebook = CODEBOOKS["tree"]
    scores = random_scores(codebook)
    scores[:, 0] = [60, -60, 60, -60, 60]
    expected = np.exp(-scores[:, None] * codebook.matrix).sum(axis=2)
    assert_allclose(decode(scores, codebook, "loss_based", lambda u: np.exp(-u)), -expected)


def test_infinite_scores_give_no_nan():
    codebook = Codebook.one_vs_one(4)
    scores = np.float32([[np.inf, np.inf, np.inf, -np.inf, np.inf, 1]])
    for method in ["vote", "dag", "hamming", "euclidean"]:
        assert np.isfinite(decode(scores, codebook, method)).all()
    for loss in LOSSES:
        found = decode(scores, codebook, "loss_weighted", loss)
        assert np.isfinite(found).all()
        assert found.argmax() == 0 or loss == "quadratic"  # which also punishes certainty


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    return X[:200], y[:200], X[200:]


def test_the_vote_is_scikit_learns(digits):
    X, y, X_test = digits
    model = OneVsOneClassifier(RidgeClassifier()).fit(X, y)
    scores = np.column_stack([each.decision_function(X_test) for each in model.estimators_])
    found = decode(scores, -Codebook.one_vs_one(10))
    assert_allclose(found, model.decision_function(X_test), rtol=0, atol=1e-12)
    assert_array_equal(found.argmax(axis=1), model.predict(X_test))


@pytest.mark.parametrize("learner", [RidgeClassifier(), MultinomialNB()])
def test_euclidean_predicts_as_scikit_learns_output_codes(digits, learner):
    X, y, X_test = digits
    model = OutputCodeClassifier(learner, code_size=2, random_state=0).fit(X, y)
    if hasattr(learner, "decision_function"):
        scores = [each.decision_function(X_test) for each in model.estimators_]
    else:
        scores = [2 * each.predict_proba(X_test)[:, 1] - 1 for each in model.estimators_]
    found = decode(np.transpose(scores), np.where(model.code_book_ > 0, 1, -1), "euclidean")
    assert_array_equal(found.argmax(axis=1), model.predict(X_test))


@pytest.mark.parametrize(
    ("name", "method"), [("ovr", "argmax"), ("ovo", "vote"), ("large ovo", "vote"), ("ovo", "dag")]
)
def test_column_order_and_signs_make_no_difference(name, method):
    codebook = CODEBOOKS[name]
    other, move = shuffled(codebook)
    scores = random_scores(codebook, 20)
    assert_allclose(decode(move(scores), other, method), decode(scores, codebook, method))
    assert Decoder(other.splits).method == method.replace("dag", "vote")


def test_argmax_gives_each_class_its_own_score():
    assert decode([[3, -1, 2]], "ovr").tolist() == [[3, -1, 2]]
    assert decode([[3], [-1]], "ovr").tolist() == [[-3, 3], [1, -1]]


def test_a_draw_is_half_a_vote_each():
    assert decode([[0, 0, 0]], "ovo").tolist() == [[1, 1, 1]]
    assert_allclose(decode([[0, 1, 1]], "ovo"), [[1.5 + 1 / 6, 1.5 + 1 / 6, -2 / 9]])
    # Class 1 is half a vote behind class 0, which is close enough for confidence to decide.
    scores = np.array([[0, 0.01, 0.01, 0.01, 99, 0, 0, 0, 0, 0]]) - np.eye(10)[3] * 9
    assert (
        decode(scores, "ovo").argmax()
        == Decoder(Codebook.one_vs_one(5).splits).leaders(scores).argmax()
        == 1
    )


def test_the_dag_is_platts():
    codebook = CODEBOOKS["ovo"]
    scores = random_scores(codebook, 200)
    for row, found in zip(scores, decode(scores, codebook, "dag"), strict=True):
        lead = np.zeros((6, 6))
        lead[np.triu_indices(6, 1)] = row
        left, dropped = list(range(6)), []
        while len(left) > 1:
            last_game = lead[left[0], left[-1]]
            dropped.append(left.pop(0 if last_game < 0 else -1))
        assert found[dropped + left].tolist() == [0, 1, 2, 3, 4 + (last_game == 0), 5]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("name", ["ovo", "dense", "sparse"])
def test_ties_between_labels_are_exact(name, loss):
    codebook = CODEBOOKS[name]
    scores = np.random.default_rng(0).choice([-1.0, 1.0], (200, codebook.shape[1]))
    wrong = (scores[:, None] * codebook.matrix < 0).mean(axis=2, where=codebook.matrix != 0)
    found = Decoder(codebook.splits, "loss_weighted", loss, kind="label")(scores)
    assert tops(-wrong).sum() > len(scores)
    assert_array_equal(tops(found), tops(-wrong))


@pytest.mark.parametrize("method", ["argmax", "loss_weighted", "euclidean"])
def test_equal_one_vs_rest_scores_tie_exactly(method):
    scores = np.random.default_rng(0).integers(-10, 10, (200, 30)) / 10
    assert_array_equal(tops(decode(scores, "ovr", method)), tops(scores))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("g", [3, 7, 40, 130])
def test_leaders_are_those_of_the_full_vote_in_any_batch(g, dtype):
    codebook, _ = shuffled(Codebook.one_vs_one(g))
    # Tenths give ties that only rounding breaks.
    scores = (
        (np.random.default_rng(g).integers(-2, 3, (codebook.shape[1], 60)) / 10).astype(dtype).T
    )
    decoder = Decoder(codebook.splits, "vote")
    expected = tops(decoder(scores))
    assert_array_equal(tops(decoder.leaders(scores)), expected)
    assert_array_equal(tops(np.vstack([decoder(row[None]) for row in scores])), expected)


@pytest.mark.parametrize(
    ("kind", "loss"), [("margin", "hinge"), ("probability", "quadratic"), ("label", "hamming")]
)
def test_the_automatic_loss_suits_the_scores(kind, loss):
    codebook = CODEBOOKS["sparse"]
    decoder, scores = Decoder(codebook.splits, kind=kind), random_scores(codebook)
    assert decoder.method == "loss_weighted"
    assert_array_equal(decoder(scores), decode(scores, codebook, loss=loss))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_what_is_left_of_a_design(method):
    alone = Decoder(CodeMatrix.from_dense(np.empty((1, 0))), method)(np.empty((3, 0)))
    assert alone.shape == (3, 1)
    assert np.isfinite(alone).all()
    scores = np.array([[0.5], [-0.5], [0]])
    expected = [[False, True], [True, False], [True, True]]
    for matrix, signs in [([[-1], [1]], [1]), ([[1, -1, -1], [-1, 1, 1]], [-1, 1, 1])]:
        decoder = Decoder(CodeMatrix.from_dense(matrix), method)
        assert tops(decoder(scores * signs)).tolist() == expected
        assert tops(decoder.leaders(scores * signs)).tolist() == expected


def test_a_class_without_signs_is_undecided():
    decoder = Decoder(CodeMatrix.from_dense([[1], [-1], [0]]), "loss_weighted")
    assert decoder(np.array([[1.0]])).tolist() == [[0, -1, -0.5]]


@pytest.mark.parametrize("method", METHODS)
def test_a_decoder_leaves_its_input_alone_and_can_be_shared(method):
    codebook = CODEBOOKS["ovr" if method == "argmax" else "ovo"]
    scores = np.asfortranarray(random_scores(codebook, 50), dtype=np.float32)
    scores.flags.writeable = False
    decoder, expected = Decoder(codebook.splits, method), decode(scores, codebook, method)
    with ThreadPoolExecutor(4) as pool:
        blocks = list(pool.map(decoder, np.array_split(scores, 60)))
    assert blocks[0].dtype == np.float64
    assert_allclose(np.vstack(blocks), expected)
    assert_allclose(pickle.loads(pickle.dumps(decoder))(scores), expected)


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ([[1, 1, 1], [1, 1, np.nan]], {}, "NaN in row 1, column 2"),
        ([1, 1, 1], {}, r"reshape\(1, -1\)"),
        ([["a", "b", "c"]], {}, "real numbers"),
        ([[True, False, True]], {}, r"-1 and \+1"),
        ([[1, 1]], {}, "can't have 2 columns"),
        ([[1, 1, 1]], {"method": "best"}, "Unknown decoding method 'best'"),
        ([[1, 1, 1]], {"method": "argmax"}, "needs a one-vs-rest"),
        ([[1, 1, 1]], {"method": "vote", "codebook": "ovr"}, "needs a one-vs-one"),
        ([[1, 1, 1]], {"method": "dag", "codebook": "ordinal"}, "needs a one-vs-one"),
        ([[1, 1, 1]], {"loss": "huber"}, "Unknown loss 'huber'"),
        ([[1, 1, 1]], {"loss": lambda u: max(0, 1 - u)}, "takes one array"),
        ([[1, 1, 1]], {"loss": lambda y, f: y * f}, "takes one array"),
        ([[1, 1, 1]], {"loss": np.sum}, "one value for each"),
        (
            [[9, 1, 1]],
            {"method": "loss_based", "loss": lambda u: np.where(u > 5, np.nan, u)},
            "NaN",
        ),
    ],
)
def test_bad_input_is_refused(scores, options, message):
    with pytest.raises(ValueError, match=message):
        decode(scores, **{"codebook": "ovo", **options})


def test_decoding_needs_only_numpy_and_scipy():
    code = (
        "import sys, polytomy; polytomy.decode([[1, 1, 1]], 'ovo');"
        "print({'sklearn', 'numba', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
