"""Keeping the decoder's winner on top, where rows are too few to justify another.

Probabilities fitted to a handful of rows choose a better class than the decoder on average, but
now and then a much worse one, and those rows can't tell which has happened.
"""

from collections.abc import Callable

import numpy as np

from polytomy._types import Array
from polytomy.probability.arrays import MAX_LOG_ODDS

_STANDARD_ERRORS = 3  # more than the usual two, as the probabilities were fitted to the same rows


Decode = Callable[[Array], Array]  # from evidence (rows, columns) to class scores (rows, classes)


def decoded_winners(evidence: Array, decode: Decode) -> Array:
    return decode(evidence.astype(np.float64).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)).argmax(axis=1)


def with_winners_on_top(log_p: Array, winners: Array) -> Array:
    """The nearest log-probabilities (classes, rows) in which no class is above the row's winner.

    As in isotonic regression, the winner and the classes above it share their probability equally.
    """
    log_p, rows = log_p.copy(), np.flatnonzero(log_p.argmax(axis=0) != winners)
    others, places = np.exp(log_p[:, rows]), (winners[rows], np.arange(len(rows)))
    own, others[places] = others[places], 0
    pooled = own - np.sort(-others, axis=0).cumsum(axis=0)
    level = np.log((pooled / np.arange(2, len(log_p) + 2)[:, None]).max(axis=0))
    log_p[:, rows] = np.minimum(log_p[:, rows], level)
    log_p[winners[rows], rows] = level
    return log_p


def is_clear_gain(gains: Array, weights: Array, repeats: Array) -> bool:
    """McNemar's test on weighted rows, whose `gains` in being right are +1, -1 or 0."""
    variance = (weights * gains) ** 2 @ repeats + 1  # and one imaginary disagreement
    return bool(weights @ gains > _STANDARD_ERRORS * np.sqrt(variance))
