import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles.ternary import DESIGNS, consistent, one_vs_one, one_vs_rest, tree
from scipy.optimize import minimize

from polytomy import couple
from polytomy.probability import normalize_log_odds

CASES = json.loads((Path(__file__).parents[1] / "oracles" / "coupling.json").read_text())
SUITED = [
    *[("ovo", method) for method in ("wu_lin_weng", "hastie_tibshirani", "price")],
    ("ovr", "normalize"),
    *[(design, method) for design in DESIGNS for method in ("bradley_terry", "auto")],
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_matches_the_exact_solutions(case):
    matrix, exact = one_vs_one(case["g"]), case["exact"]
    for method in ("hastie_tibshirani", "wu_lin_weng", "price"):
        assert_allclose(couple(case["r_upper"], matrix, method), exact[method], atol=1e-9)
    sizes = np.abs(matrix).T @ case["class_counts"]
    for method in ("hastie_tibshirani", "bradley_terry", "auto"):
        weighted = couple(case["r_upper"], matrix, method, weights=sizes)
        assert_allclose(weighted, exact["hastie_tibshirani_weighted"], atol=1e-9)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_the_general_solver_matches_the_exact_pairwise_solutions(case):
    # One more column, of no weight to speak of, hides that the codebook is one-vs-one.
    matrix = np.column_stack([one_vs_one(case["g"]), one_vs_rest(case["g"])[:, 0]])
    weights = np.append(np.ones(len(case["r_upper"])), 1e-14)
    p = couple([*case["r_upper"], 0.5], matrix, "bradley_terry", weights)
    assert_allclose(p, case["exact"]["hastie_tibshirani"], atol=1e-7)


def test_the_example_of_huang_weng_and_lin():
    root = np.sqrt(33)
    expected = np.array([15 - root, 15 - root, 2 * root - 6]) / 24
    assert_allclose(couple([0.75, 0.75, 0.5], "ovr", "bradley_terry"), expected, atol=1e-8)


def test_on_a_tree_bradley_terry_is_the_product_along_the_path():
    matrix = tree(9)
    r = np.random.default_rng(0).uniform(size=(50, 1, 8))
    expected = np.where(matrix > 0, r, np.where(matrix < 0, 1 - r, 1)).prod(axis=2)
    assert_allclose(couple(r[:, 0], matrix), expected, atol=1e-7)


@pytest.mark.parametrize("design", DESIGNS)
def test_no_general_optimiser_beats_bradley_terry(design):
    random, matrix = np.random.default_rng(1), DESIGNS[design](5)
    weights = random.uniform(1, 4, matrix.shape[1])

    def loss(p, r):
        fitted = consistent(p, matrix)
        return -weights @ (r * np.log(fitted) + (1 - r) * np.log1p(-fitted))

    for r in random.uniform(size=(6, matrix.shape[1])):
        rival = minimize(loss, np.full(5, 0.2), args=(r,), bounds=[(1e-9, 1)] * 5, tol=1e-13)
        assert loss(couple(r, matrix, "bradley_terry", weights), r) <= rival.fun + 1e-8


@pytest.mark.parametrize(("design", "method"), SUITED)
class TestEveryMethod:
    def test_consistent_inputs_give_back_their_probabilities(self, design, method):
        p, matrix = np.random.default_rng(2).dirichlet(np.full(6, 0.5), 40), DESIGNS[design](6)
        assert_allclose(couple(consistent(p, matrix), matrix, method), p, atol=1e-7)

    def test_the_order_of_classes_and_columns_and_their_signs_do_not_matter(self, design, method):
        random, matrix = np.random.default_rng(3), DESIGNS[design](6)
        r = random.uniform(size=(20, matrix.shape[1]))
        classes, columns = random.permutation(6), random.permutation(matrix.shape[1])
        signs = random.choice([-1, 1], matrix.shape[1])
        moved_r, moved = np.where(signs > 0, r, 1 - r)[:, columns], (matrix * signs)[:, columns]
        expected = couple(r, matrix, method)[:, classes]
        assert_allclose(couple(moved_r, moved[classes], method), expected, atol=1e-7)

    def test_zeros_and_ones_are_fine(self, design, method):
        matrix = DESIGNS[design](6)
        r = np.random.default_rng(4).choice([0.0, 1.0], (30, matrix.shape[1]))
        r[0], r[1] = 0, 1
        r[2:8] = np.where(matrix == 0, r[2:8], matrix > 0)
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            p = couple(r, matrix, method)
        assert np.all(p >= 0)
        assert_allclose(p.sum(axis=1), 1)
        assert_allclose(p[2:8], np.eye(6), atol=1e-6)

    def test_a_row_does_not_depend_on_its_batch(self, design, method):
        matrix = DESIGNS[design](5)
        r = np.random.default_rng(5).uniform(size=(6, matrix.shape[1]))
        alone = [couple(row, matrix, method) for row in r]
        assert_allclose(couple(r, matrix, method), alone, atol=1e-9)
        assert couple(r[:0], matrix, method).shape == (0, 5)

    def test_two_classes_keep_their_probability(self, design, method):
        assert_allclose(couple([[0.2], [1]], [[-1], [1]], method), [[0.8, 0.2], [0, 1]], atol=1e-15)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"probabilities": [0.5, np.nan, 0.5]}, "NaN"),
        ({"probabilities": [0.5, 1.5, 0.5]}, r"\[0, 1\], but it holds 1.5"),
        ({"probabilities": [0.5, -np.inf, 0.5]}, r"\[0, 1\]"),
        ({"probabilities": [0.5, 0.5]}, "columns"),
        ({"probabilities": np.zeros((1, 1, 3))}, "shape"),
        ({"method": "kernlab"}, "Unknown coupling 'kernlab'"),
        ({"method": "normalize"}, "needs a one-vs-rest"),
        ({"method": "price", "codebook": one_vs_rest(3)}, "needs a one-vs-one"),
        ({"method": "price", "weights": [1, 1, 1]}, "takes no weights"),
        ({"weights": [1, 1]}, "shape"),
        ({"weights": [1, 0, 1]}, "positive"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        couple(**{"probabilities": [0.5, 0.5, 0.5], "codebook": one_vs_one(3), **arguments})


def test_normalizing_log_odds_divides_by_the_sum_even_when_no_model_claims_the_row():
    log_odds = np.array([[0.0, np.log(3)], [-1000, -1000 + np.log(3)], [-np.inf, -np.inf]])
    assert_allclose(np.exp(normalize_log_odds(log_odds)), [[0.4, 0.6], [0.25, 0.75], [0.5, 0.5]])
