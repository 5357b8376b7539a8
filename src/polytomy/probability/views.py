"""What the second stage looks at: summaries of the columns' log-odds, one number a class."""

import numpy as np
from scipy.special import log_expit

from polytomy._types import Array
from polytomy.probability.coupling import by_class
from polytomy.probability.pairwise import price
from polytomy.probability.sides import Sides, log_normalize


def default_views(log_odds: Array, sides: Sides) -> Array:
    """Two sets of log-probabilities, (2, classes, rows), at a cost linear in the columns.

    The first is a coupling, which judges a class by its worst games. The second is the product of
    the probabilities of all its sides, as if the columns were independent.
    """
    if sides.splits.is_one_vs_one:
        coupled, product = _pairwise_views(log_odds, sides)
    elif sides.splits.is_one_vs_rest:
        product = by_class(log_odds, sides.splits)  # up to a term that all classes share
        coupled = log_expit(product)
    else:
        log_wins = log_expit(log_odds)
        coupled, product = price(log_odds, sides), sides.total(log_wins, log_wins - log_odds)
    return np.array([log_normalize(coupled), log_normalize(product)])


def summed_view(log_odds: Array, sides: Sides) -> Array:
    """Each class's mean log-odds in its favour, (1, classes, rows): linear in the columns."""
    n_played = sides.plus.sum(axis=1) + sides.minus.sum(axis=1)
    return (sides.total(log_odds, -log_odds) / np.maximum(n_played, 1)[:, None])[None]


def _pairwise_views(log_odds: Array, sides: Sides) -> tuple[Array, Array]:
    """Price's solution, moved by one sweep of Wu, Lin and Weng's equations; and the product.

    The sweep weights each game by how probable the opponent is. It gives nearly all that the
    exact solution does, without a linear system for every row.
    """
    assert sides.splits.pairs is not None
    plus, minus = sides.splits.pairs
    odds = np.exp(log_odds)
    p = 1 / (1 + sides.total(1 / odds, odds))
    loses = 1 / (1 + odds)
    wins = np.multiply(odds, loses, out=odds)
    closeness = wins * loses
    # The quarters are each class's drawn game against itself, which keeps the sweep from swinging.
    support = sides.total(closeness * p[minus], closeness * p[plus]) + p / 4
    defeats = sides.total(loses**2, wins**2) + 1 / 4
    log_loses = np.log(loses, out=loses)
    return np.log(support / defeats), sides.total(log_loses + log_odds, log_loses)
