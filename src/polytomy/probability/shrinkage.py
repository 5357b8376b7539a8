"""How hard to pull a group of parameters toward a simpler model, judged from the data."""

import numpy as np

from polytomy._types import Array

_LOG_FACTORS = np.linspace(-7, 7, 15)
_SPREAD = 1.5  # standard deviation of the log of the precision, before seeing data


def prior_precision(gradient: Array, curvature: Array, usual: float) -> float:
    """The ridge penalty for a group of parameters that are zero in the simpler model.

    If the parameters were drawn with precision k, then at zero the loss's gradient in each has
    variance h + h^2 / k, where h is its curvature. This is the posterior mean of log k under
    that likelihood (empirical Bayes), and it stays near `usual` where the data says little.
    """
    stride = 1 + gradient.size // 20_000  # plenty for one number
    squares, curvature = gradient.ravel()[::stride] ** 2, curvature.ravel()[::stride]
    totals = usual * np.exp(_LOG_FACTORS)[:, None] + curvature
    log_evidence = (squares / totals + np.log1p(-curvature / totals)).sum(axis=1) / 2
    log_posterior = log_evidence - (_LOG_FACTORS / _SPREAD) ** 2 / 2
    posterior = np.exp(log_posterior - log_posterior.max())
    return usual * float(np.exp(posterior @ _LOG_FACTORS / posterior.sum()))
