"""The generalised Bradley-Terry model of Huang, Weng and Lin (2006), for any codebook.

With q+ and q- the probability on a column's two sides, and r its P(+1 side), minimise

    sum of n [log(q+ + q-) - r log q+ - (1 - r) log q-]

The paper's multiplicative updates can take thousands of rounds, so this is Newton's method in
log p, damped as Levenberg and Marquardt do because the objective is not always convex.
"""

import numpy as np
from scipy.special import expit

from polytomy._types import Array
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.probability.arrays import log_normalize, row_blocks

# A trace of the paper's barrier, -sum(log p), keeps an optimum on the boundary at a finite log p.
_BARRIER = 1e-12
_MAX_STEP = 3.0


def bradley_terry(log_odds: Array, code: CodeMatrix, weights: Array) -> Array:
    """Log-probabilities (classes, rows) from log-odds (columns, rows)."""
    matrix = code.dense().T
    # Three sets of classes for each column, and the coefficient of the log of each set's mass.
    sets = np.vstack([matrix > 0, matrix < 0, matrix != 0]).astype(np.float64)
    shares = np.vstack([expit(log_odds), expit(-log_odds), -np.ones_like(log_odds)])
    counts = shares.T * np.tile(weights, 3)
    blocks = row_blocks(len(counts), sets.size // 8 + 1)
    return log_normalize(np.vstack([_maximize(counts[block], sets) for block in blocks]).T)


def _maximize(counts: Array, sets: Array) -> Array:
    """Log p (rows, classes) that maximises the sum of counts * log(mass of each set)."""
    log_p = np.full((len(counts), sets.shape[1]), -np.log(sets.shape[1]))
    loss, damping = _loss(log_p, counts, sets), np.full(len(counts), 0.1)
    active = np.arange(len(counts))
    for _ in range(300):
        step = _newton_step(log_p[active], counts[active], sets, damping[active])
        trial = log_normalize((log_p[active] - np.clip(step, -_MAX_STEP, _MAX_STEP)).T).T
        trial_loss = _loss(trial, counts[active], sets)
        better = trial_loss <= loss[active] + 1e-14 * np.abs(counts[active]).sum(axis=1)
        moved = np.abs(np.exp(trial) - np.exp(log_p[active])).max(axis=1)
        growing = (trial - log_p[active]).max(axis=1) > 0.01  # a tiny p may still be on its way up
        settled = (moved < 1e-10) & ~growing & (damping[active] < 1e-3)
        log_p[active[better]], loss[active[better]] = trial[better], trial_loss[better]
        damping[active] = np.clip(damping[active] * np.where(better, 0.1, 30), 1e-11, 1e6)
        active = active[~settled]
        if not len(active):
            break
    return log_p


def _loss(log_p: Array, counts: Array, sets: Array) -> Array:
    return -(counts * np.log(np.exp(log_p) @ sets.T)).sum(axis=1) - _BARRIER * log_p.sum(axis=1)


def _newton_step(log_p: Array, counts: Array, sets: Array, damping: Array) -> Array:
    p = np.exp(log_p)
    mass = p @ sets.T
    gradient = -p * ((counts / mass) @ sets) - _BARRIER * (1 - p.shape[1] * p)
    hessian = (sets.T * (counts / mass**2)[:, None, :]) @ sets * p[:, :, None] * p[:, None, :]
    # The exact Hessian has the gradient on its diagonal. Its absolute value is the same at the
    # optimum, and on the way there it keeps a small p that should grow from shrinking.
    scale = p * ((np.maximum(counts, 0) / mass) @ sets) + _BARRIER
    diagonal = np.arange(p.shape[1])
    hessian[:, diagonal, diagonal] += np.abs(gradient) + _BARRIER + damping[:, None] * scale
    hessian += p[:, :, None] * p[:, None, :]  # fixes the sum of p, which the loss ignores
    return np.linalg.solve(hessian, gradient[..., None])[..., 0]
