"""What the second stage looks at: summaries of the columns' log-odds, one number a class."""

import numpy as np
from scipy.special import log_expit

from polytomy._types import Array
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.probability.arrays import log_normalize
from polytomy.probability.coupling import by_class
from polytomy.probability.pairwise import price


def default_estimates(log_odds: Array, code: CodeMatrix) -> Array:
    """Two sets of log-probabilities, (2, classes, rows), at a cost linear in the columns.

    The first is a coupling, which judges a class by its worst games. The second is the product of
    the probabilities of all its sides, as if the columns were independent.
    """
    if code.is_one_vs_one:
        coupled, product = _pairwise_estimates(log_odds, code)
    elif code.is_one_vs_rest:
        product = by_class(log_odds, code)  # up to a term that all classes share
        coupled = log_expit(product)
    else:
        log_wins = log_expit(log_odds)
        coupled, product = price(log_odds, code), code.class_totals(log_wins, log_wins - log_odds)
    return np.array([log_normalize(coupled), log_normalize(product)])


def summed_estimate(log_odds: Array, code: CodeMatrix) -> Array:
    """Each class's mean log-odds in its favour, (1, classes, rows): linear in the columns."""
    return (code.class_totals(log_odds, -log_odds) / np.maximum(code.row_sizes, 1))[None]


def _pairwise_estimates(log_odds: Array, code: CodeMatrix) -> tuple[Array, Array]:
    """Price's solution, moved by one sweep of Wu, Lin and Weng's equations; and the product.

    The sweep weights each game by how probable the opponent is. It gives nearly all that the
    exact solution does, without a linear system for every row.
    """
    from polytomy.probability import pair_loops  # only now, as it imports Numba

    assert code.pairs is not None
    g, n_rows = code.n_classes, log_odds.shape[1]
    games = log_odds, *code.pairs, np.empty_like(log_odds)
    (against, product), divisors = np.zeros((2, g, n_rows)), np.ones((g, n_rows))
    pair_loops.first_sweep(*games, against, product, divisors, np.zeros(g, np.int64))
    p = 1 / (1 + against)
    # The quarters are each class's drawn game against itself, which keeps the sweep from swinging.
    support, defeats = p / 4, np.full_like(p, 1 / 4)
    pair_loops.second_sweep(*games, p, support, defeats, np.empty((2, n_rows)))
    return np.log(support / defeats), product - np.log(divisors)
