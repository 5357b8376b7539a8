"""Dual coordinate descent for the squared hinge (Hsieh et al. 2008), whole and in SIMD lanes."""

from typing import NamedTuple

import numpy as np

from polytomy._compiled import compiled, prefetch
from polytomy._types import Array
from polytomy.engines.linear.lanes import Lanes, if_positive, load, magnitude, repeated, store

_OVERSHOOT = 1.25  # as in successive over-relaxation
# A stiff problem needs sweeps in proportion to C. Momentum, every few sweeps, saves most of them.
_PLAIN_SWEEPS, _PERIOD = 35, 5
_SUMMED_ROWS = 256  # are added up in float32; those sums in float64


class Rows(NamedTuple):
    """A sparse X, without its constant feature."""

    starts: Array
    features: Array
    values: Array
    norms: Array  # squared, with the constant
    constant: float


class State(NamedTuple):
    """Arrays have one column for each problem."""

    costs: Array  # of each row, with y as their sign
    duals: Array  # the same
    earlier: Array  # the duals some sweeps ago
    w: Array  # duals @ X, with the constant's coefficient last
    order: Array  # in which the rows were last visited
    work: Array  # three rows: results, and the streak and the earlier |w|^2 of `_extrapolate`


@compiled
def _product(X: Rows, row: int, w: Array) -> Lanes:
    total = repeated(0)
    for entry in range(X.starts[row], X.starts[row + 1]):
        total += X.values[entry] * load(w, X.features[entry])
    return total


@compiled
def _add(X: Rows, row: int, amount: Lanes, w: Array) -> None:
    for entry in range(X.starts[row], X.starts[row + 1]):
        feature = X.features[entry]
        store(w, feature, load(w, feature) + X.values[entry] * amount)


@compiled
def _add_with_constant(X: Rows, row: int, amount: Lanes, w: Array) -> None:
    _add(X, row, amount, w)
    store(w, len(w) - 1, load(w, len(w) - 1) + X.constant * amount)


@compiled
def _terms(cost: Lanes, dual: Lanes, z: Lanes) -> tuple[Lanes, Lanes]:
    """A row's loss, and its part of the duality gap, in a form where nothing cancels."""
    size, alpha, shortfall = magnitude(cost), magnitude(dual), if_positive(cost, 1 - z, 1 + z)
    hinge = if_positive(shortfall, shortfall, 0)
    excess = size * hinge - 0.5 * alpha
    gap = excess * (excess / if_positive(size, size, 1)) + alpha * (hinge - shortfall)
    return size * hinge * hinge, gap


@compiled
def _shuffle(items: Array, seed: int) -> None:
    for t in range(1, len(items)):
        seed = (seed * 1664525 + 1013904223) & 0xFFFFFFFF
        other = (seed * (t + 1)) >> 32
        items[t], items[other] = items[other], items[t]


@compiled
def _sweep(X: Rows, state: State) -> Lanes:
    """Visit each row. Returns the gap, with each row's part as it was at the time."""
    costs, duals, _, w, order, _ = state
    intercept, gap, last = X.constant * load(w, len(w) - 1), repeated(0), len(order) - 1
    for turn, row in enumerate(order):
        later, next_row = np.int64(order[min(turn + 8, last)]), order[min(turn + 4, last)]
        prefetch(X.starts, later)
        prefetch(X.norms, later)
        prefetch(costs, later * costs.shape[1])
        prefetch(duals, later * costs.shape[1])
        prefetch(X.features, X.starts[next_row])
        prefetch(X.values, X.starts[next_row])
        cost, old, z = load(costs, row), load(duals, row), _product(X, row, w) + intercept
        double = 2 * magnitude(cost)
        new = old + (2 * cost - old - double * z) * (_OVERSHOOT / (double * X.norms[row] + 1))
        new = if_positive(new * cost, new, 0)
        store(duals, row, new)
        _add(X, row, new - old, w)
        intercept += X.constant * X.constant * (new - old)
        gap += _terms(cost, old, z)[1]
    store(w, len(w) - 1, intercept / (X.constant or 1.0))
    return gap


@compiled
def _rise(state: State) -> Lanes:
    """How much higher the dual objective is than at the earlier duals."""
    costs, duals, earlier, w, _, work = state
    total = repeated(0)
    for row in range(len(duals)):
        size, new, old = magnitude(load(costs, row)), load(duals, row), load(earlier, row)
        new, old = magnitude(new), magnitude(old)
        total += (new - old) * (1 - (new + old) / if_positive(size, 4 * size, 1))
    before = load(work, 2)
    store(work, 2, _all_squares(w))
    return total - 0.5 * (load(work, 2) - before)


@compiled
def _extrapolate(X: Rows, state: State) -> None:
    """Go on in the direction that the duals have moved since the last call, as Nesterov does.

    The momentum builds up while the dual objective rises, and starts anew when it doesn't.
    """
    costs, duals, earlier, w, _, work = state
    streak = if_positive(_rise(state), load(work, 1) + 1, 0)
    momentum = if_positive(streak, (streak - 1) / (streak + 2), 0)
    store(work, 1, streak)
    for row in range(len(duals)):
        old = load(duals, row)
        new = old + momentum * (old - load(earlier, row))
        new = if_positive(new * load(costs, row), new, 0)
        store(earlier, row, old)
        store(duals, row, new)
        _add_with_constant(X, row, new - old, w)


@compiled
def _squares(w: Array) -> Lanes:
    """Without the constant's coefficient."""
    total = repeated(0)
    for feature in range(len(w) - 1):
        total += load(w, feature) * load(w, feature)
    return total


@compiled
def _all_squares(w: Array) -> Lanes:
    return _squares(w) + load(w, len(w) - 1) * load(w, len(w) - 1)


@compiled
def descend(X: Rows, state: State, goals: Array, done: int, most: int) -> tuple[int, bool]:
    """Sweep until each gap seems to be under its goal times |w|^2, or `most` sweeps are `done`.

    Returns how many are done, and whether the goals are reached.
    """
    for sweep in range(done + 1, most + 1):
        _shuffle(state.order, sweep)
        gap = _sweep(X, state)
        store(state.work, 0, gap - load(goals, 0) * _squares(state.w))
        is_reached = True
        for excess in state.work[0]:
            is_reached &= not excess > 0
        if is_reached:
            return sweep, True
        if sweep >= _PLAIN_SWEEPS and sweep % _PERIOD == 0:
            _extrapolate(X, state)
    return most, False


@compiled
def _add_up(lanes: Lanes, scratch: Array, totals: Array) -> None:
    store(scratch, 0, lanes)
    for lane in range(len(totals)):
        totals[lane] += scratch[0, lane]


@compiled
def measure(X: Rows, state: State, drift: Array, out: Array) -> None:
    """Add the losses, duality gaps and |w|^2 to `out`, from products that are computed afresh.

    `drift` is scratch, for how far w has come apart from duals @ X.
    """
    costs, duals, _, w, _, work = state
    for feature in range(len(w)):
        store(drift, feature, 0 - load(w, feature))
    for row in range(len(duals)):
        _add_with_constant(X, row, load(duals, row), drift)
    _add_up(0.5 * _all_squares(drift), work, out[1])
    intercept = X.constant * load(w, len(w) - 1)
    for first in range(0, len(duals), _SUMMED_ROWS):
        losses, gaps = repeated(0), repeated(0)
        for row in range(first, min(first + _SUMMED_ROWS, len(duals))):
            loss, gap = _terms(load(costs, row), load(duals, row), _product(X, row, w) + intercept)
            losses, gaps = losses + loss, gaps + gap
        _add_up(losses, work, out[0])
        _add_up(gaps, work, out[1])
    _add_up(_squares(w), work, out[2])


@compiled
def list_features(features: Array, places: Array, out: Array) -> int:
    """Put the distinct features in `out`, and return their number. `places` starts as zeros."""
    count = 0
    for feature in features:
        out[count] = feature
        count += places[feature] == 0
        places[feature] = 1
    return count


@compiled
def add_squares(starts: Array, values: Array, out: Array) -> None:
    for row in range(len(out)):
        for entry in range(starts[row], starts[row + 1]):
            out[row] += values[entry] * values[entry]


@compiled
def fill_costs(
    starts: Array, rows: Array, columns: Array, sides: Array, weights: Array, out: Array
) -> None:
    """`starts` and `rows` list each column's +1 rows. `sides` has the costs of -1 and of +1."""
    for row in range(len(out)):
        store(out, row, -weights[row] * load(sides, 0))
    for lane, column in enumerate(columns):
        for row in rows[starts[column] : starts[column + 1]]:
            out[row, lane] = weights[row] * sides[1, lane]


@compiled
def weigh_norms(X: Rows, state: State) -> None:
    """`work` gets each problem's stiffness: the sum of cost * |x|^2."""
    total = repeated(0)
    for row in range(len(X.norms)):
        total += X.norms[row] * magnitude(load(state.costs, row))
    store(state.work, 0, total)
