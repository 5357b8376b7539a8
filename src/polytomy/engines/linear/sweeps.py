"""Dual coordinate descent over all the rows of a sparse X, for 16 problems in SIMD lanes."""

from typing import NamedTuple, Self

import numpy as np

from polytomy._compiled import compiled, prefetch
from polytomy._types import Array
from polytomy.engines.linear.hinge_loops import shuffle
from polytomy.engines.linear.lanes import (
    Lanes,
    exp,
    if_positive,
    load,
    magnitude,
    store,
    zero_like,
    zeros,
)
from polytomy.engines.linear.losses import HINGE, LOGISTIC
from polytomy.engines.linear.sparse_loops import add_row, row_product
from polytomy.engines.sparse_product import Compressed

_OVERSHOOT = 1.25  # as in successive over-relaxation
# A stiff problem needs sweeps in proportion to C. Momentum, every few sweeps, saves most of them.
_PLAIN_SWEEPS, _PERIOD = 24, 4
# The rows of `State.work`. An SVM's sweep fills the first two, with each row's part as it was then.
GAPS, OBJECTIVES, _STREAK, _EARLIER_SQUARES = range(4)


class Rows(NamedTuple):
    X: Compressed
    norms: Array  # squared, with the constant
    constant: float  # one more feature, which X doesn't store


class State(NamedTuple):
    """Arrays have one column for each problem."""

    loss: int
    costs: Array  # of each row, with y as their sign
    duals: Array  # the same
    earlier: Array  # the duals' sizes some sweeps ago
    w: Array  # duals @ X, with the constant's coefficient last
    order: Array  # in which the rows were last visited
    work: Array

    @classmethod
    def blank(cls, loss: int, shape: tuple[int, int], dtype: type | np.dtype) -> Self:
        n_rows, n_features = shape
        costs, duals, w, work = (zeros(size, dtype) for size in (n_rows, n_rows, n_features + 1, 4))
        earlier = np.zeros(duals.shape, dtype)  # its pages are mostly never touched
        return cls(loss, costs, duals, earlier, w, np.arange(n_rows, dtype=np.uint64), work)


@compiled
def advance(rows: Rows, state: State, number: int) -> None:
    """Do the sweep of this number, counting from 1."""
    if number > _PLAIN_SWEEPS and number % _PERIOD == 1 and state.loss != LOGISTIC:
        _extrapolate(rows, state)
    shuffle(state.order, number)
    _sweep(rows, state)


@compiled
def _sweep(rows: Rows, state: State) -> None:
    (X, norms, constant), (loss, costs, duals, _, w, order, work) = rows, state
    intercept, last = constant * load(w, len(w) - 1), len(order) - 1
    gap = objective = zero_like(w)
    for turn in range(len(order)):
        row, later = order[turn], np.int64(order[min(turn + 8, last)])
        prefetch(X[0], later)
        prefetch(norms, later)
        prefetch(costs, later * costs.shape[1])
        prefetch(duals, later * costs.shape[1])
        ahead = np.int64(X[0][order[min(turn + 4, last)]])
        for line in range(2):
            prefetch(X[1], ahead + 16 * line)
            prefetch(X[2], ahead + 16 * line)
        cost, old, z = load(costs, row), load(duals, row), row_product(X, row, w) + intercept
        size, alpha, margin = magnitude(cost), magnitude(old), if_positive(cost, z, 0 - z)
        if loss == LOGISTIC:
            new = _logistic_step(size, alpha, margin, norms[row])
        else:
            new = _svm_step(loss, size, alpha, margin, norms[row])
            penalty, part = svm_terms(loss, size, alpha, margin)
            gap, objective = gap + part, objective + (penalty + 0.5 * alpha * margin)
        new = if_positive(cost, new, 0 - new)
        store(duals, row, new)
        add_row(X, row, new - old, w)
        intercept += constant * constant * (new - old)
    store(w, len(w) - 1, intercept / (constant or 1.0))
    store(work, GAPS, gap)
    store(work, OBJECTIVES, objective)


@compiled
def _logistic_step(size: Lanes, alpha: Lanes, margin: Lanes, norm: float) -> Lanes:
    """Shalev-Shwartz and Zhang (2013), with the largest curvature on the way to the goal."""
    odds, old = exp(0 - magnitude(margin)), alpha / (size + 1e-30)
    goal = if_positive(margin, odds, 1) / (1 + odds)
    high, low = if_positive(goal - old, goal, old), if_positive(goal - old, old, goal)
    share = if_positive(0.5 - high, high, if_positive(low - 0.5, low, 0.5))
    return alpha + size * (goal - old) / (1 + norm * size * share * (1 - share))


@compiled
def _svm_step(loss: int, size: Lanes, alpha: Lanes, margin: Lanes, norm: float) -> Lanes:
    """Hsieh et al. (2008)."""
    softness = 1e-30 if loss == HINGE else 0.5  # squaring adds this over size to the diagonal
    pull = size - size * margin - softness * alpha
    return _feasible(loss, size, alpha + pull * (_OVERSHOOT / (size * norm + softness)))


@compiled
def _feasible(loss: int, size: Lanes, alpha: Lanes) -> Lanes:
    alpha = if_positive(alpha, alpha, 0)
    return if_positive(alpha - size, size, alpha) if loss == HINGE else alpha


@compiled
def svm_terms(loss: int, size: Lanes, alpha: Lanes, margin: Lanes) -> tuple[Lanes, Lanes]:
    """A row's loss, and its part of the duality gap, in a form where nothing cancels."""
    shortfall = 1 - margin
    hinge = if_positive(shortfall, shortfall, 0)
    beyond, excess = alpha * (hinge - shortfall), size * hinge - 0.5 * alpha
    if loss == HINGE:
        return size * hinge, (size - alpha) * hinge + beyond
    return size * hinge * hinge, excess * (excess / if_positive(size, size, 1)) + beyond


@compiled
def _extrapolate(rows: Rows, state: State) -> None:
    """Go on in the direction that the duals have moved since the last call, as Nesterov does.

    The momentum builds up while the dual objective rises, and starts anew when it doesn't.
    """
    loss, costs, duals, earlier, w, _, work = state
    streak = if_positive(_rise(state), load(work, _STREAK) + 1, 0)
    momentum = if_positive(streak, (streak - 1) / (streak + 2), 0)
    store(work, _STREAK, streak)
    for row in range(len(duals)):
        cost, old = load(costs, row), load(duals, row)
        alpha = magnitude(old)
        new = _feasible(loss, magnitude(cost), alpha + momentum * (alpha - load(earlier, row)))
        new = if_positive(cost, new, 0 - new)
        store(earlier, row, alpha)
        store(duals, row, new)
        add_with_constant(rows, row, new - old, w)


@compiled
def _rise(state: State) -> Lanes:
    """How much higher the dual objective is than at the earlier duals."""
    loss, costs, duals, earlier, w, _, work = state
    total, bend = zero_like(w), 0.0 if loss == HINGE else 0.25
    for row in range(len(duals)):
        size, new, old = (
            magnitude(load(costs, row)),
            magnitude(load(duals, row)),
            load(earlier, row),
        )
        total += (new - old) * (1 - bend * (new + old) / if_positive(size, size, 1))
    before, now = load(work, _EARLIER_SQUARES), squares(w)
    store(work, _EARLIER_SQUARES, now)
    return total - 0.5 * (now - before)


@compiled
def add_with_constant(rows: Rows, row: int, amount: Lanes, w: Array) -> None:
    add_row(rows.X, row, amount, w)
    store(w, len(w) - 1, load(w, len(w) - 1) + rows.constant * amount)


@compiled
def squares(w: Array) -> Lanes:
    total = zero_like(w)
    for feature in range(len(w)):
        total += load(w, feature) * load(w, feature)
    return total
