"""Binary losses, as functions of u: a column's score times the class's sign in that column."""

import math
from collections.abc import Callable

import numpy as np

from polytomy._types import Array

Loss = Callable[[Array], Array]


def hamming(u: Array) -> Array:
    return (1 - np.sign(u)) / 2


def hinge(u: Array) -> Array:
    return np.maximum(1 - u, 0) / 2


def linear(u: Array) -> Array:
    return (1 - u) / 2


def quadratic(u: Array) -> Array:
    return np.square(1 - u) / 2


def exponential(u: Array) -> Array:
    """Capped at exp(500), so that sums stay finite. The decoder redoes such sums in log space."""
    return np.exp(-u.clip(-500, 500)) / 2


def logit(u: Array) -> Array:
    # log(1 + exp(-u)) without overflow. Unlike np.logaddexp, these functions are vectorised.
    return (np.log1p(np.exp(-np.abs(u))) - np.minimum(u, 0)) / (2 * math.log(2))


def binodeviance(u: Array) -> Array:
    return logit(2 * u)


LOSSES: dict[str, Loss] = {
    loss.__name__: loss
    for loss in (hamming, hinge, linear, quadratic, exponential, logit, binodeviance)
}


def checked(loss: Loss) -> Loss:
    """Wrap a user's loss, and try it at once."""

    def checked_loss(u: Array) -> Array:
        values = np.asarray(loss(u), dtype=np.float64)
        if values.shape != u.shape:
            raise ValueError(
                f"loss must return one value for each it is given, but it turned shape {u.shape} "
                f"into {values.shape}."
            )
        if not np.isfinite(values).all():
            raise ValueError("loss returned NaN or infinity.")
        return values

    try:
        checked_loss(np.array([[-0.5, 0.0, 0.5]]))
    except (TypeError, ValueError) as error:
        raise ValueError(
            "A callable loss takes one array, of scores times signs, and returns their losses, "
            f"like lambda u: np.maximum(0, 1 - u). This one failed: {error}"
        ) from error
    return checked_loss
