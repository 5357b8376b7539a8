"""The compiled steps of `SiblingEngine`: setting a batch up, sweeping it, and its proof."""

from polytomy._compiled import compiled
from polytomy._types import Array
from polytomy.engines.linear.lanes import Lanes, if_positive, load, magnitude, store, zero_like
from polytomy.engines.linear.sparse_loops import row_product
from polytomy.engines.linear.sweeps import (
    GAPS,
    Rows,
    State,
    add_with_constant,
    advance,
    squares,
    svm_terms,
)

_SUMMED_ROWS = 256  # are added up in float32; those sums in float64


@compiled
def descend(rows: Rows, state: State, goals: Array, done: int, most: int) -> tuple[int, bool]:
    """Sweep until each gap seems to be under its goal times |w|^2, or `most` sweeps are `done`.

    Returns how many are done, and whether the goals are reached.
    """
    work = state.work
    for number in range(done + 1, most + 1):
        advance(rows, state, number)
        store(work, GAPS, load(work, GAPS) - load(goals, 0) * squares(state.w[:-1]))
        is_reached = True
        for excess in work[GAPS]:
            is_reached &= not excess > 0
        if is_reached:
            return number, True
    return most, False


@compiled
def _add_up(lanes: Lanes, scratch: Array, totals: Array) -> None:
    store(scratch, 0, lanes)
    for lane in range(len(totals)):
        totals[lane] += scratch[0, lane]


@compiled
def measure(rows: Rows, state: State, drift: Array, out: Array) -> None:
    """Add the losses, duality gaps and |w|^2 to `out`, from products that are computed afresh.

    `drift` is scratch, for how far w has come apart from duals @ X.
    """
    loss, costs, duals, _, w, _, work = state
    for feature in range(len(w)):
        store(drift, feature, 0 - load(w, feature))
    for row in range(len(duals)):
        add_with_constant(rows, row, load(duals, row), drift)
    _add_up(0.5 * squares(drift), work, out[1])
    intercept = rows.constant * load(w, len(w) - 1)
    for first in range(0, len(duals), _SUMMED_ROWS):
        losses = gaps = zero_like(w)
        for row in range(first, min(first + _SUMMED_ROWS, len(duals))):
            cost, z = load(costs, row), row_product(rows.X, row, w) + intercept
            alpha, margin = magnitude(load(duals, row)), if_positive(cost, z, 0 - z)
            penalty, gap = svm_terms(loss, magnitude(cost), alpha, margin)
            losses, gaps = losses + penalty, gaps + gap
        _add_up(losses, work, out[0])
        _add_up(gaps, work, out[1])
    _add_up(squares(w[:-1]), work, out[2])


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
def weigh_norms(norms: Array, costs: Array, out: Array) -> None:
    """`out` gets each problem's stiffness: the sum of cost * |x|^2."""
    total = zero_like(costs)
    for row in range(len(norms)):
        total += norms[row] * magnitude(load(costs, row))
    store(out, 0, total)
