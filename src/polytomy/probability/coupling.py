"""From the probabilities of binary problems to the probabilities of classes."""

from typing import Any

import numpy as np
from scipy.special import log_expit, logit

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.codebooks import as_codebook
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.probability import pairwise
from polytomy.probability.arrays import bounded, log_normalize, row_blocks
from polytomy.probability.bradley_terry import bradley_terry

PAIRWISE_METHODS = ("wu_lin_weng", "hastie_tibshirani", "price")
WEIGHTED_METHODS = ("hastie_tibshirani", "bradley_terry")
METHODS = (*PAIRWISE_METHODS, "normalize", "bradley_terry")


def couple(probabilities: Any, codebook: Any, method: str = "auto", weights: Any = None) -> Array:
    """Class probabilities from each binary problem's probability of its +1 side.

    Parameters
    ----------
    probabilities : array-like of shape (rows, columns) or (columns,)
        P(+1 side) for each column of the codebook. Exactly 0 and 1 are allowed.
    codebook : Codebook, array-like, DataFrame, "ovo", "ovr" or "ordinal"
        The problems that the models were trained on.
    method : str, default "auto"
        For one-vs-one, "wu_lin_weng", "hastie_tibshirani" or "price". For one-vs-rest,
        "normalize". For any codebook, "bradley_terry". "auto" is the first of these that suits.
    weights : array-like of shape (columns,), optional
        How much each column counts in "hastie_tibshirani" and "bradley_terry", usually its number
        of training rows. With weights, "auto" is "bradley_terry", which on one-vs-one is the same
        as "hastie_tibshirani".

    Returns
    -------
    ndarray of shape (rows, classes) or (classes,)
        In the order of the codebook's rows.

    See Also
    --------
    decode : The same step for margins or labels.

    References
    ----------
    Wu, Lin and Weng (2004). Probability estimates for multi-class classification by pairwise
    coupling. Journal of Machine Learning Research 5, 975-1005. This is their second method.

    Hastie and Tibshirani (1998). Classification by pairwise coupling. Annals of Statistics 26(2),
    451-471.

    Price, Knerr, Personnaz and Dreyfus (1995). Pairwise neural network classifiers with
    probabilistic outputs. Advances in Neural Information Processing Systems 7.

    Huang, Weng and Lin (2006). Generalized Bradley-Terry models and multi-class probability
    estimates. Journal of Machine Learning Research 7, 85-115.

    Examples
    --------
    >>> couple([0.9, 0.4, 0.7], "ovo", method="hastie_tibshirani").round(3)
    array([0.481, 0.242, 0.277])
    """
    given = _checked_probabilities(probabilities)
    code = as_codebook(codebook, given.shape[-1]).splits
    method = "bradley_terry" if method == "auto" and weights is not None else method
    method = resolve_method(method, code)
    weights = _checked_weights(weights, method, code.n_columns)
    rows = np.atleast_2d(given)
    log_p = [
        log_couple(bounded(logit(rows[block].T, order="C")), code, method, weights).T
        for block in row_blocks(len(rows), code.n_columns, at_least=8)
    ]
    return np.exp(np.vstack(log_p)).reshape(*given.shape[:-1], code.n_classes)


def normalize_log_odds(log_odds: Array) -> Array:
    """Log of each class's one-vs-rest probability divided by their sum, for (rows, classes).

    >>> np.exp(normalize_log_odds(np.array([[-1000.0, -1000.0]])))
    array([[0.5, 0.5]])
    """
    finite = np.maximum(log_odds, np.finfo(np.float64).min, dtype=np.float64)
    return log_normalize(log_expit(finite).T).T


def check_method(method: str) -> None:
    if not isinstance(method, str) or method not in ("auto", *METHODS):
        raise ValueError(f"Unknown coupling {method!r}. Choose from {listing(('auto', *METHODS))}.")


def resolve_method(method: str, code: CodeMatrix) -> str:
    """The method's proper name, or an error if it doesn't suit the codebook."""
    check_method(method)
    suitable = suitable_methods(code)
    if method not in ("auto", *suitable):
        raise ValueError(
            f"The coupling {method!r} needs a "
            f"{'one-vs-one' if method in PAIRWISE_METHODS else 'one-vs-rest'} codebook. "
            f"This one takes {listing(('auto', *suitable))}."
        )
    return suitable[0] if method == "auto" else method


def suitable_methods(code: CodeMatrix) -> tuple[str, ...]:
    if code.is_one_vs_one:  # a single pair is also one class against the rest
        return METHODS if code.n_columns == 1 else (*PAIRWISE_METHODS, "bradley_terry")
    return ("normalize", "bradley_terry") if code.is_one_vs_rest else ("bradley_terry",)


def log_couple(log_odds: Array, code: CodeMatrix, method: str, weights: Array) -> Array:
    """Log-probabilities (classes, rows) from bounded log-odds (columns, rows)."""
    if method == "price" or code.n_columns == 1:  # on one pair, all methods agree
        return pairwise.price(log_odds, code)
    if method == "wu_lin_weng":
        return pairwise.wu_lin_weng(log_odds, code)
    if method == "normalize":
        return log_normalize(log_expit(by_class(log_odds, code)))
    solve = pairwise.hastie_tibshirani if code.is_one_vs_one else bradley_terry
    return solve(log_odds, code, weights / weights.mean())


def by_class(log_odds: Array, code: CodeMatrix) -> Array:
    """One-vs-rest log-odds in the order of the classes, and in their favour."""
    assert code.singles is not None
    classes, signs = code.singles
    return (log_odds * signs[:, None])[np.argsort(classes)]


def _checked_probabilities(probabilities: Any) -> Array:
    given = np.asarray(probabilities, dtype=np.float64)
    if given.ndim not in (1, 2):
        raise ValueError(f"probabilities must have shape (rows, columns), not {given.shape}.")
    if np.isnan(given).any():
        raise ValueError("probabilities holds NaN.")
    if (outside := given[(given < 0) | (given > 1)]).size:
        raise ValueError(f"probabilities must lie in [0, 1], but it holds {listing(outside, 3)}.")
    return given


def _checked_weights(weights: Any, method: str, n_columns: int) -> Array:
    if weights is None:
        return np.ones(n_columns)
    if method not in WEIGHTED_METHODS:
        raise ValueError(f"{method!r} takes no weights. Only {listing(WEIGHTED_METHODS)} do.")
    weights = np.asarray(weights, dtype=np.float64)
    if weights.shape != (n_columns,):
        raise ValueError(f"weights must have shape ({n_columns},), not {weights.shape}.")
    if not np.all(np.isfinite(weights) & (weights > 0)):
        raise ValueError("weights must be positive and finite.")
    return weights
