"""Classes that no fold could hold out, such as those of one row.

Held-out rows never belong to them, so a fit would only learn to rule them out. They are left out
of the second stage, and given their share of the probability afterwards.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, logsumexp

from polytomy._types import Array
from polytomy.probability.multinomial import Multinomial, Sample

_MOST_LOST = 0.01  # the share of held-out rows that an intercept may bring near to changing class
_NEAR = 1.0  # in log-odds
_SLACK = 2.0  # times their share, which the classes may take from the rows of others


def among(sample: Sample, seen: Array) -> Sample:
    """The sample as if there were only the classes of the mask `seen`."""
    if seen.all():
        return sample
    return replace(
        sample, estimates=sample.estimates[:, seen], labels=(np.cumsum(seen) - 1)[sample.labels]
    )


def widened(model: Multinomial, seen: Array) -> Multinomial:
    """A model of the seen classes as one of all, in which the others have no corrections."""

    def widen(values: Array) -> Array:
        wide = np.zeros((len(seen), *values.shape[1:]))
        wide[seen] = values
        return wide

    intercepts, own_slopes, mixing = map(widen, (model.intercepts, model.own_slopes, model.mixing))
    return replace(model, intercepts=intercepts, own_slopes=own_slopes, mixing=mixing)


def intercept_for_share(
    log_p: Array, labels: Array, weights: Array, seen: Array, share: float
) -> float:
    """What to add to the logits of the unseen classes, whose share of the weight is `share`.

    If probabilities are right, the odds of these classes, averaged over the rows of all others,
    are the odds of their share.
    """
    log_odds = logsumexp(log_p[~seen], axis=0) - logsumexp(log_p[seen], axis=0)
    shares = weights / weights.sum()
    wanted = logit(share) - logsumexp(log_odds, b=shares)
    if wanted < 0:  # one mislabelled row can make the mean odds huge, but not the mean probability
        return min(0.0, float(np.log(_SLACK * share / (shares @ expit(log_odds)))))
    # The mean rests on rare, large odds, so a sample tends to ask for too much.
    leads = log_p[labels, np.arange(len(labels))] - log_p[~seen].max(axis=0)
    leads[log_p.argmax(axis=0) != labels] = np.inf
    room = np.quantile(leads, _MOST_LOST, weights=shares, method="inverted_cdf") - _NEAR
    return float(min(wanted, max(room, 0)))
