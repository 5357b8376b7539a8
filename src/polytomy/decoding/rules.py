"""The decoders that aren't tournaments. Scores are (columns, rows), results (classes, rows)."""

import numpy as np

from polytomy._types import Array, ScoreKind
from polytomy.codebooks import CodeMatrix
from polytomy.decoding import losses
from polytomy.decoding.losses import Loss
from polytomy.decoding.tally import Rule, bounded, signs, tally

# The log of the largest exponential loss that is reported as it is.
LOG_LIMIT = 400.0


def argmax(code: CodeMatrix) -> Rule:
    """Each class takes the score of its own column. Two classes share theirs."""
    if code.singles is None:
        total, n_columns = tally(code, bounded), max(code.n_columns, 1)
        return lambda scores: total(scores) / n_columns
    classes, sides = code.singles
    columns = np.argsort(classes)
    if np.all(classes[1:] > classes[:-1]) and np.all(sides > 0):
        return lambda scores: scores
    factors = sides[columns, None].astype(np.float64)
    return lambda scores: scores[columns] * factors


def euclidean(code: CodeMatrix) -> Rule:
    """Minus the distance from the scores to each class's row."""
    total, sizes = tally(code, np.asarray), code.row_sizes

    def rule(scores: Array) -> Array:
        scores = bounded(scores)
        squares = sizes - 2 * total(scores)
        squares += np.einsum("ij,ij->j", scores, scores)
        return -np.sqrt(np.maximum(squares, 0, out=squares), out=squares)

    return rule


def least_loss(code: CodeMatrix, loss: Loss, method: str, kind: ScoreKind) -> Rule:
    """Minus the loss: its mean over the signs of a class for "loss_weighted", or else its sum."""
    rounded, for_zeros, divisors = loss_terms(code, loss, method, kind)
    for_signs = _summed_loss(code, rounded, code.row_sizes)

    def rule(scores: Array) -> Array:
        totals = for_signs(scores)
        totals += for_zeros
        totals /= -divisors  # last, so that equal fractions are exactly equal
        if loss is losses.exponential:
            _redo_in_log_space(totals, scores, code, divisors)
        return totals

    return rule


def loss_terms(
    code: CodeMatrix, loss: Loss, method: str, kind: ScoreKind
) -> tuple[Loss, Array, Array]:
    """The loss to sum over a class's signs, what its zeros add, and what to divide the sum by."""
    sizes, is_mean = code.row_sizes, method == "loss_weighted"
    rounded = _on_a_grid(loss) if kind == "label" else loss
    # A class with no sign at all is as undecided as one with a single zero.
    counted = np.maximum(sizes, 1) if is_mean else np.full_like(sizes, code.n_columns)
    for_zeros = (counted - sizes) * rounded(np.zeros((1, 1)))
    return rounded, for_zeros, counted if is_mean else np.ones_like(sizes)


def _summed_loss(code: CodeMatrix, loss: Loss, sizes: Array) -> Rule:
    """Each class's loss, summed over the columns where it has a sign."""
    if loss in (losses.hamming, losses.linear):  # one signed sum serves both sides
        agreement = tally(code, signs if loss is losses.hamming else bounded)
        return lambda scores: (sizes - agreement(scores)) / 2
    plus = tally(code, lambda scores: loss(bounded(scores)), plus=1, minus=0)
    minus = tally(code, lambda scores: loss(-bounded(scores)), plus=0, minus=1)
    return lambda scores: plus(scores) + minus(scores)


def _on_a_grid(loss: Loss) -> Loss:
    """Round a loss so that its sums don't depend on their order, as labels often give ties."""
    if loss in (losses.hamming, losses.linear, losses.hinge, losses.quadratic):
        return loss  # for labels, these are multiples of 1/2 already
    return lambda u: loss(u).astype(np.float32)


def _redo_in_log_space(results: Array, scores: Array, code: CodeMatrix, divisors: Array) -> None:
    """Past the limit, let exponential losses grow with their logarithm, which keeps their order."""
    too_large = results < -np.exp(LOG_LIMIT)
    for index in np.flatnonzero(too_large.any(axis=1)).tolist():
        sides, rows = code.rows(np.array([index]))[0], np.flatnonzero(too_large[index])
        columns = np.flatnonzero(sides != 0)
        exponents = bounded(scores[np.ix_(columns, rows)]) * -sides[columns, None]
        logs = np.logaddexp.reduce(np.sort(exponents, axis=0)) - np.log(2 * divisors[index])
        excess = np.maximum(logs - LOG_LIMIT, 0)
        results[index, rows] = -np.exp(np.minimum(logs, LOG_LIMIT)) * (1 + excess)
