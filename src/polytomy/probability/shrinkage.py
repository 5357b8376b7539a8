"""How far to free a group of parameters from a simpler model, judged from the data."""

import numpy as np

from polytomy._types import Array

FIXED = 1e12  # a precision that keeps a parameter where the simpler model has it
_LOG_FACTORS = np.linspace(-7, 7, 15)
_SPREAD = 1.5  # standard deviation of the log of the precision, before seeing data


def earned_precision(gradient: Array, noise: Array, curvature: Array, usual: float) -> float:
    """The ridge penalty for a group of parameters, or `FIXED` if they wouldn't help new rows.

    The arguments are taken at the simpler model, with one entry a parameter: the sum of the rows'
    gradients, the sum of their squares, and the loss's curvature.

    A Newton step on the other rows gains a row the product of its gradient and theirs. Summed over
    rows that is `gradient**2 - noise`, to which no row can contribute alone, however heavy it is.
    """
    precision = prior_precision(gradient, curvature, usual)
    step, squares = 1 / (curvature + precision), gradient**2
    gain = np.sum(step * (squares - noise - squares * step * curvature / 2))
    return precision if gain > 0 else FIXED


def prior_precision(gradient: Array, curvature: Array, usual: float) -> float:
    """The ridge penalty by empirical Bayes. It stays near `usual` where the data says little.

    If the parameters were drawn with precision k, then at zero the loss's gradient in each has
    variance h + h^2 / k, where h is its curvature. This is the posterior mean of log k.
    """
    stride = 1 + gradient.size // 20_000  # plenty for one number
    squares, curvature = gradient.ravel()[::stride] ** 2, curvature.ravel()[::stride]
    totals = usual * np.exp(_LOG_FACTORS)[:, None] + curvature
    log_evidence = (squares / totals + np.log1p(-curvature / totals)).sum(axis=1) / 2
    log_posterior = log_evidence - (_LOG_FACTORS / _SPREAD) ** 2 / 2
    posterior = np.exp(log_posterior - log_posterior.max())
    return usual * float(np.exp(posterior @ _LOG_FACTORS / posterior.sum()))


def as_evidence(weights: Array) -> Array:
    """Weights rescaled to add up to their effective number of rows (Kish's)."""
    return weights * (weights.sum() / (weights @ weights)) if len(weights) else weights


def excess_weight(totals: Array, squares: Array) -> Array:
    """Half of what a typical row of each set weighs above one observation.

    Two rows that are weighted to stand for a large class can't show all that the class holds. So
    as with Jeffreys's half count, this much of it is expected to turn up where the scores say not.
    """
    return np.maximum(squares / np.maximum(totals, 1e-300) - 1, 0) / 2
