"""Sequential minimal optimisation, in loops that LLVM vectorises."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from polytomy._compiled import aligned, compiled, like, operation
from polytomy._types import Array
from polytomy.engines.kernel_svm.kernel_loops import (
    SIGMOID,
    Form,
    Function,
    evaluate,
    gather,
    multiply,
)

LANES = 8  # problems are padded to a multiple of this, to spare each loop its scalar tail
_OVERSHOOT = 1.4


class Dual(NamedTuple):
    """Maximise y @ beta - beta @ K @ beta / 2, with lower <= beta <= upper and sum(beta) = 0.

    Here beta = y * alpha, and gradient = y - K @ beta. At the optimum (the KKT conditions), no
    beta that can rise has a larger gradient than one that can fall.
    """

    gradient: Array
    beta: Array
    lower: Array
    upper: Array


class Gram(NamedTuple):
    """The product of points s and t is values[s, t], or values[s] @ factors[t] if there are any."""

    values: Array
    factors: Array
    form: Form  # what is left to apply to a product


class Stop(NamedTuple):
    tol: float
    max_steps: int


class Buffers(NamedTuple):
    """SMO's working memory. Without `rows`, it reads whole kernel rows from the Gram matrix."""

    vectors: Array  # 5 + factors x points
    rows: Array  # points * points
    places: Array  # of each point's row
    dual: Array  # in a batch, 6 x points: a `Dual`, and the two results of `noise`


def make_buffers(n_points: int, gram: Gram, *, keeps_rows: bool) -> Buffers:
    width, dtype = (n_points // LANES + 1) * LANES, gram.values.dtype
    vectors = aligned((5 + gram.factors.shape[1], width), dtype)
    rows = aligned((n_points * width * keeps_rows,), dtype)
    return Buffers(vectors, rows, np.empty(width, np.int64), np.empty((6, n_points)))


def _ranking(order_negatives: bool) -> Any:
    def rank(context: Any, value: Any, position: Any, mask: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            whole = ir.IntType(value.bitwidth)
            bits = builder.bitcast(args[0], whole)
            if order_negatives:
                flip = builder.lshr(builder.ashr(bits, whole(value.bitwidth - 1)), whole(1))
                bits = builder.xor(bits, flip)
            place = context.cast(builder, args[1], position, signature.return_type)
            low_bits = context.cast(builder, args[2], mask, signature.return_type)
            return builder.or_(builder.and_(bits, builder.not_(low_bits)), place)

        return types.Integer.from_bitwidth(value.bitwidth)(value, position, mask), emit

    return operation(rank)


# An integer that sorts as a value does, with a position in the low bits of `mask`. LLVM vectorises
# an integer maximum but not an argmax; the maximum of these gives both. The second is cheaper, and
# puts negative values last in no useful order.
ranked, _ranked_if_positive = _ranking(order_negatives=True), _ranking(order_negatives=False)


class _Rows(NamedTuple):
    """What makes a problem's kernel rows, and where they are kept."""

    values: Array
    points: Array
    features: Array
    products: Array  # scratch for one row
    kernel: Function
    kept: Array
    places: Array


@compiled
def _kernel_row(rows: _Rows, point: int, n_rows: int) -> tuple[Array, int]:
    """A point's row, and how many points have now been asked for."""
    (values, points, features, products, kernel, kept, places), width = rows, len(rows.products)
    is_new = places[point] < 0
    if is_new:
        places[point] = n_rows * width
    if not len(kept):
        return values[point, :width], n_rows + is_new
    row = kept[places[point] : places[point] + width]
    if is_new:
        _fill_row(values[points[point]], points, features, products, kernel, row)
    return row, n_rows + is_new


@compiled
def _fill_row(
    own: Array, points: Array, features: Array, products: Array, kernel: Function, out: Array
) -> None:
    if len(features):
        multiply(own, features, products)
    else:
        gather(own, points, products)
    evaluate(products, *kernel, out)


@compiled
def smo(
    gram: Gram, points: Array, gamma: float, dual: Dual, stop: Stop, buffers: Buffers
) -> tuple[int, bool]:
    """Second-order SMO (Fan, Chen and Lin 2005) on some of the Gram matrix's points.

    It updates `dual`, and returns its steps and whether it reached the tolerance.
    """
    values, factors, form = gram
    n, mask = len(points), LANES - 1
    while mask < n:
        mask = 2 * mask + 1
    width = -(-n // LANES) * LANES
    work, kernel_rows, places, _ = buffers
    # Adding `stuck_up` or `stuck_down` to a gradient rules a point out without a branch.
    gradient, stuck_up, stuck_down = work[0, :width], work[1, :width], work[2, :width]
    diagonal, gathered, features = work[3, :width], work[4, :width], work[5:]
    beta, lower, upper = dual.beta, dual.lower, dual.upper
    zero, two, tau = like(work, 0), like(work, 2), like(work, 1e-12)
    for t in range(width):
        real = t < n
        gradient[t] = dual.gradient[t] if real else 0.0
        stuck_up[t] = 0.0 if real and beta[t] < upper[t] else -np.inf
        stuck_down[t] = 0.0 if real and beta[t] > lower[t] else np.inf
        gathered[t] = values[points[t], points[t]] if real and not len(features) else 0.0
        for k in range(len(features)):
            features[k, t] = factors[points[t], k] if real else 0.0
            gathered[t] += features[k, t] * values[points[t if real else 0], k]
        places[t] = -1
    evaluate(gathered, form, gamma, diagonal)

    lowest = ranked(like(work, -np.inf), 0, mask)
    small_enough = ranked(like(work, stop.tol), 0, mask)
    row_i = row_j = diagonal
    move, level = zero, zero
    n_rows, steps, converged = 0, 0, False
    rows = _Rows(values, points, features, gathered, (form, gamma), kernel_rows, places)

    while True:
        # Apply the last move and find the next i. Ranking against `level`, where the last pair
        # met, keeps the low bits that `ranked` drops far below the remaining gap.
        top = lowest
        for t in range(width):
            gradient[t] -= move * (row_i[t] - row_j[t])
            top = max(top, ranked(gradient[t] - level + stuck_up[t], t, mask))
        i = top & mask
        if i >= n or stuck_up[i] != 0:
            converged = True
            break
        row_i, n_rows = _kernel_row(rows, i, n_rows)

        # Find the j that gains most with i, and the widest gap.
        level, own = gradient[i], diagonal[i]
        best = widest = ranked(zero, 0, mask)
        for t in range(width):
            gap = level - (gradient[t] + stuck_down[t])
            curvature = own + diagonal[t] - two * row_i[t]
            curvature = curvature if curvature > tau else tau
            best = max(best, _ranked_if_positive(gap * abs(gap) / curvature, t, mask))
            widest = max(widest, _ranked_if_positive(gap, 0, mask))
        j = best & mask
        converged = widest < small_enough
        if converged or steps == stop.max_steps or j >= n or j == i or stuck_down[j] != 0:
            break
        row_j, n_rows = _kernel_row(rows, j, n_rows)

        curvature = (own - row_i[j]) + (diagonal[j] - row_i[j])
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        step = np.float64((level - gradient[j]) / (curvature if curvature > zero else tau))
        # Coming back to the same points shows a narrow valley, where overshooting is quicker. The
        # sigmoid kernel is not convex, so there another path could end at another optimum.
        if steps > 10 + 2 * n_rows and form[0] != SIGMOID:
            step *= _OVERSHOOT
        step = min(step, room_i, room_j)
        beta[i] = upper[i] if step == room_i else beta[i] + step
        beta[j] = lower[j] if step == room_j else beta[j] - step
        stuck_up[i], stuck_down[i] = (0.0 if beta[i] < upper[i] else -np.inf), 0.0
        stuck_up[j], stuck_down[j] = 0.0, (0.0 if beta[j] > lower[j] else np.inf)
        move = like(work, step)
        steps += 1
    for t in range(n):
        dual.gradient[t] = gradient[t]
    return steps, converged
