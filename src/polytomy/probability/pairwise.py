"""Coupling of pairs: from log-odds (columns, rows) to log-probabilities (classes, rows)."""

import numpy as np

from polytomy._types import Array
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.probability.arrays import bounded, log_normalize, row_blocks

# The iterative couplers have no finite optimum at a probability of 0 or 1. This is about 1e-13.
_SURE_LOG_ODDS = 30.0


def price(log_odds: Array, code: CodeMatrix) -> Array:
    """Price et al. (1995): the odds against a class are the sum of its columns' odds against it."""
    against = np.exp(-log_odds)
    return log_normalize(-np.log1p(code.class_totals(against, 1 / against)))


def wu_lin_weng(log_odds: Array, code: CodeMatrix) -> Array:
    """The second method of Wu, Lin and Weng (2004), solved directly."""
    n_classes = code.n_classes
    odds = np.exp(log_odds)
    loses = 1 / (1 + odds)
    wins = odds * loses
    system = _symmetric(1 - wins * loses, 1 + code.class_totals(loses**2, wins**2), code)
    p = np.linalg.solve(system, np.ones((n_classes, 1)))[..., 0].T
    # The solution is accurate to about one rounding error, and can be that far below zero.
    return log_normalize(np.log(np.maximum(p, np.finfo(np.float64).eps)))


def hastie_tibshirani(log_odds: Array, code: CodeMatrix, weights: Array) -> Array:
    """Hastie and Tibshirani (1998), by Newton's method in log p from Price's solution."""
    log_odds = np.clip(log_odds, -_SURE_LOG_ODDS, _SURE_LOG_ODDS)
    log_p = price(log_odds, code)
    for block in row_blocks(log_p.shape[1], len(log_p) ** 2):
        active = np.arange(*block.indices(log_p.shape[1]))
        for _ in range(200):
            step = _newton_step(log_p[:, active], log_odds[:, active], code, weights[:, None])
            # A logistic loss's curvature changes by at most exp(reach) along a step, so a step
            # shortened like this always descends and needs no line search.
            reach = np.ptp(step, axis=0) + 1e-300
            log_p[:, active] -= step * (np.log1p(reach) / reach)
            active = active[reach > 1e-5]  # what remains after a step is about its square
            if not len(active):
                break
    return log_normalize(log_p)


def _newton_step(log_p: Array, log_odds: Array, code: CodeMatrix, weights: Array) -> Array:
    plus, minus = code.sides
    fitted_odds = np.exp(bounded(plus.T @ log_p - minus.T @ log_p))
    odds = np.exp(log_odds)
    # Fitted minus given probability, in a form that keeps its digits near both 0 and 1.
    excess = weights * (fitted_odds - odds) / ((1 + fitted_odds) * (1 + odds))
    curvature = weights * fitted_odds / (1 + fitted_odds) ** 2
    # The likelihood ignores a shift of log p. A trace of ridge makes the system solvable.
    diagonal = code.class_totals(curvature, curvature) * (1 + 1e-9) + 1e-18
    gradient = code.class_totals(excess, -excess)
    return np.linalg.solve(_symmetric(-curvature, diagonal, code), gradient.T[..., None])[..., 0].T


def _symmetric(by_pair: Array, diagonal: Array, code: CodeMatrix) -> Array:
    """One symmetric classes x classes matrix for each row."""
    assert code.pairs is not None
    plus, minus = code.pairs
    n_classes, n_rows = diagonal.shape
    matrices = np.empty((n_classes, n_classes, n_rows))
    matrices[plus, minus] = matrices[minus, plus] = by_pair
    matrices[np.diag_indices(n_classes)] = diagonal
    return matrices.transpose(2, 0, 1)
