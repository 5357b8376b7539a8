"""The compiled loops: kernel values, SMO, and sums over support vectors.

They all start from *base values*: squared distances for the RBF kernel, dot products for the
others. Base values don't depend on gamma, so every column and fold can share them. Where
all share one matrix and one gamma, the base values are the kernel values themselves.

The dual is written in beta = y * alpha. It asks for lower <= beta <= upper and sum(beta) = 0, and
with residual = y - K @ beta it is solved when no beta that can rise has a larger residual than
one that can fall.
"""

import numpy as np

from polytomy._compiled import POSITION_MASK, compiled, fast_exp, like, ranked, ranked_if_positive
from polytomy._types import Array

IDENTITY, POLY, RBF, SIGMOID = range(4)
LARGEST_PROBLEM = POSITION_MASK + 1
LANES = 8  # problems are padded to a multiple of this, to spare each loop its scalar tail
_OVERSHOOT = 1.4

# What is recorded of a solution. Its SIZE is sum(beta^2), and WEIGHTED_SIZE sum(beta^2 |x|^2).
SUMMARY = COUNT, INTERCEPT, STEPS, CONVERGED, SIZE, WEIGHTED_SIZE = range(6)

Form = tuple[int, int, float]  # one of the four kinds, degree, coef0
Scratch = tuple[Array, Array, Array]  # 5 + features by rows; rows * rows; rows integers


@compiled
def evaluate(base: Array, form: Form, gamma: float, out: Array) -> None:
    """Kernel values from base values. `out` must not overlap `base`."""
    kind, degree, coef0 = form
    scale, shift, one = like(out, gamma), like(out, coef0), like(out, 1)
    if kind == RBF:
        for t in range(len(base)):
            out[t] = fast_exp(-abs(scale * base[t]))  # rounding can leave a distance below 0
    elif kind == SIGMOID:
        for t in range(len(base)):
            argument = scale * base[t] + shift
            decay = fast_exp(-abs(argument + argument))
            out[t] = np.copysign((one - decay) / (one + decay), argument)
    elif kind == IDENTITY:
        for t in range(len(base)):
            out[t] = base[t]
    else:
        for t in range(len(base)):
            out[t] = scale * base[t] + shift if degree else one
        for _ in range(degree - 1):
            for t in range(len(base)):
                out[t] *= scale * base[t] + shift


@compiled
def _add_kernel(
    base: Array, form: Form, gamma: float, coef: float, scratch: Array, total: Array
) -> None:
    """total += coef * kernel values; for the RBF kernel, in one pass."""
    factor, scale = like(total, coef), like(base, gamma)
    if form[0] == RBF:
        for t in range(len(total)):
            total[t] += factor * fast_exp(-abs(scale * base[t]))
    elif form[0] == IDENTITY:
        for t in range(len(total)):
            total[t] += factor * base[t]
    else:
        evaluate(base, form, gamma, scratch)
        for t in range(len(total)):
            total[t] += factor * scratch[t]


@compiled
def evaluate_in_place(values: Array, stride: int, form: Form, gamma: float, scratch: Array) -> None:
    """Turn rows as long as `scratch`, which start `stride` apart, into kernel values."""
    for start in range(0, len(values), stride):
        row = values[start : start + len(scratch)]
        evaluate(row, form, gamma, scratch)
        for t in range(len(row)):
            row[t] = scratch[t]


@compiled
def smo(
    base: Array,
    factors: Array,
    base_rows: Array,
    base_columns: Array,
    form: Form,
    gamma: float,
    state: Array,
    tol: float,
    max_steps: int,
    scratch: Scratch,
) -> tuple[int, bool]:
    """Second-order SMO (Fan, Chen and Lin 2005). Returns its steps and whether it converged.

    Points s and t have the base value base[base_rows[s], base_columns[t]], or if `factors` has any
    columns, base[base_rows[s]] @ factors[base_columns[t]]. The rows of `state` are residual, beta,
    lower and upper; the first two are updated.
    """
    n = len(base_rows)
    width = -(-n // LANES) * LANES
    work, kernel_rows, places = scratch
    # Adding `stuck_up` or `stuck_down` to a residual rules a point out without a branch.
    residual, stuck_up, stuck_down = work[0, :width], work[1, :width], work[2, :width]
    diagonal, gathered, features = work[3, :width], work[4, :width], work[5:]
    beta, lower, upper = state[1], state[2], state[3]
    zero, two, tau = like(work, 0), like(work, 2), like(work, 1e-12)
    for t in range(width):
        real = t < n
        residual[t] = state[0, t] if real else 0.0
        stuck_up[t] = 0.0 if real and beta[t] < upper[t] else -np.inf
        stuck_down[t] = 0.0 if real and beta[t] > lower[t] else np.inf
        gathered[t] = base[base_rows[t], base_columns[t]] if real and not len(features) else 0.0
        for k in range(len(features)):
            features[k, t] = factors[base_columns[t], k] if real else 0.0
            gathered[t] += features[k, t] * base[base_rows[t if real else 0], k]
        places[t] = -1
    evaluate(gathered, form, gamma, diagonal)

    lowest, small_enough = ranked(like(work, -np.inf), 0), ranked(like(work, tol), 0)
    row_i = row_j = diagonal
    move, level = zero, zero
    n_rows, steps, converged = 0, 0, False

    def kernel_row(point: int) -> Array:
        nonlocal n_rows
        if places[point] < 0:
            places[point], n_rows = n_rows * width, n_rows + 1
            _fetch(base[base_rows[point]], base_columns, features, gathered)
            evaluate(gathered, form, gamma, kernel_rows[places[point] : places[point] + width])
        return kernel_rows[places[point] : places[point] + width]

    while True:
        # Apply the last move and find the next i. Ranking against `level`, where the last pair
        # met, keeps the low bits that `ranked` drops far below the remaining gap.
        top = lowest
        for t in range(width):
            residual[t] -= move * (row_i[t] - row_j[t])
            top = max(top, ranked(residual[t] - level + stuck_up[t], t))
        i = top & POSITION_MASK
        if i >= n or stuck_up[i] != 0:
            converged = True
            break
        row_i = kernel_row(i)

        # Find the j that gains most with i, and the widest gap.
        level, own = residual[i], diagonal[i]
        best = widest = ranked(zero, 0)
        for t in range(width):
            gap = level - (residual[t] + stuck_down[t])
            curvature = own + diagonal[t] - two * row_i[t]
            curvature = curvature if curvature > tau else tau
            best = max(best, ranked_if_positive(gap * abs(gap) / curvature, t))
            widest = max(widest, ranked_if_positive(gap, 0))
        j = best & POSITION_MASK
        converged = widest < small_enough
        if converged or steps == max_steps or j >= n or j == i or stuck_down[j] != 0:
            break
        row_j = kernel_row(j)

        curvature = (own - row_i[j]) + (diagonal[j] - row_i[j])
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        step = np.float64((level - residual[j]) / (curvature if curvature > zero else tau))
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
        state[0, t] = residual[t]
    return steps, converged


@compiled
def _gather(values: Array, places: Array, out: Array) -> None:
    for t in range(len(places)):
        out[t] = values[places[t]]


@compiled
def _fetch(row: Array, places: Array, features: Array, out: Array) -> None:
    """One point's base values: gathered from its row, or its row times `features`."""
    if not len(features):
        _gather(row, places, out)
        return
    for t in range(len(out)):
        out[t] = 0
    for k in range(0, len(features) - 3, 4):  # four at a time, as stores are the bottleneck
        a, b, c, d = row[k], row[k + 1], row[k + 2], row[k + 3]
        first, second = features[k], features[k + 1]
        third, fourth = features[k + 2], features[k + 3]
        for t in range(len(out)):
            out[t] += a * first[t] + b * second[t] + c * third[t] + d * fourth[t]
    for k in range(len(features) // 4 * 4, len(features)):
        a, first = row[k], features[k]
        for t in range(len(out)):
            out[t] += a * first[t]


@compiled
def gather_rows(base: Array, rows: Array, columns: Array, out: Array) -> None:
    for k in range(len(rows)):
        _gather(base[rows[k]], columns, out[k])


@compiled
def offset(state: Array, n: int) -> float:
    """The intercept: the free points' mean residual, or else the middle of the feasible range."""
    total, n_free, highest, lowest = 0.0, 0, -np.inf, np.inf
    for t in range(n):
        residual, beta = state[0, t], state[1, t]
        dust = 1e-13 * abs(beta)  # a rounding error away from its bound doesn't make a point free
        can_rise, can_fall = beta + dust < state[3, t], beta - dust > state[2, t]
        if can_rise and can_fall:
            total, n_free = total + residual, n_free + 1
        elif can_rise and not residual <= highest:
            highest = residual
        elif can_fall and not residual >= lowest:
            lowest = residual
    return total / n_free if n_free else (highest + lowest) / 2


@compiled
def solve_many(
    base: Array,
    factors: Array,
    starts: Array,
    signs: Array,
    weights: Array,
    norms: Array,
    costs: Array,
    form: Form,
    gammas: Array,
    tol: float,
    max_steps: int,
    scratch: Scratch,
    members: Array,
    state: Array,
    support: Array,
    coefs: Array,
    summary: Array,
) -> int:
    """Solve small problems on one square of base values, whose points are sorted by class.

    Class c has the rows starts[c]:starts[c + 1], and the sign signs[p, c] in problem p. A row's
    bound is its weight times its side's cost. Non-zero betas are appended to `support` and
    `coefs`, whose used length is returned. Each problem fills a row of `summary`.
    """
    used = 0
    for p in range(len(signs)):
        n = 0
        for c in range(signs.shape[1]):
            sign = signs[p, c]
            for row in range(starts[c], starts[c + 1] if sign else starts[c]):
                bound = weights[row] * costs[p, 1 if sign > 0 else 0]
                if bound > 0:
                    members[n] = row
                    state[0, n], state[1, n] = sign, 0.0
                    state[2, n], state[3, n] = (0.0, bound) if sign > 0 else (-bound, 0.0)
                    n += 1
        steps, converged = smo(
            base, factors, members[:n], members[:n], form, gammas[p], state, tol, max_steps, scratch
        )
        first, size, weighted_size = used, 0.0, 0.0
        for t in range(n):
            beta = state[1, t]
            if beta != 0:
                support[used], coefs[used] = members[t], beta
                size += beta * beta
                weighted_size += beta * beta * norms[members[t]]
                used += 1
        summary[p, COUNT], summary[p, INTERCEPT] = used - first, offset(state, n)
        summary[p, STEPS], summary[p, CONVERGED] = steps, converged
        summary[p, SIZE], summary[p, WEIGHTED_SIZE] = size, weighted_size
    return used


@compiled
def subtract_rows(
    base: Array,
    rows: Array,
    coefs: Array,
    start: int,
    form: Form,
    gamma: float,
    work: Array,
    residual: Array,
) -> None:
    """residual -= coefs @ kernel(base[rows, start : start + len(residual)]).

    Only a few terms at a time are added in the precision of `base`, whose two rows `work` has.
    """
    total, stop = work[0], start + len(residual)
    for first in range(0, len(rows), 4):
        for t in range(len(total)):
            total[t] = 0
        for k in range(first, min(first + 4, len(rows))):
            _add_kernel(base[rows[k], start:stop], form, gamma, coefs[k], work[1], total)
        for t in range(len(total)):
            residual[t] -= total[t]


@compiled
def score_many_rows(
    base: Array,
    starts: Array,
    columns: Array,
    coefs: Array,
    form: Form,
    gammas: Array,
    values: Array,
    scores: Array,
) -> None:
    """Add each support vector's terms to `scores` (columns x rows), vectorised over the rows.

    `base` is vectors x rows, and vector v has the entries starts[v]:starts[v + 1]. `gammas` has
    one value for each entry, or just one.
    """
    for v in range(len(base)):
        is_shared = len(gammas) == 1 and starts[v + 1] - starts[v] > 1
        if is_shared:
            evaluate(base[v], form, gammas[0], values)
        for entry in range(starts[v], starts[v + 1]):
            total, coef = scores[columns[entry]], like(scores, coefs[entry])
            if is_shared:
                for row in range(len(total)):
                    total[row] += coef * values[row]
            else:
                gamma = gammas[entry] if len(gammas) > 1 else gammas[0]
                _add_kernel(base[v], form, gamma, coef, values, total)


@compiled
def add_rows(terms: Array, columns: Array, scores: Array) -> None:
    """scores[columns] += terms."""
    for k in range(len(columns)):
        total, term = scores[columns[k]], terms[k]
        for row in range(len(total)):
            total[row] += term[row]


@compiled
def score_one_row(
    base: Array,
    starts: Array,
    columns: Array,
    coefs: Array,
    form: Form,
    gammas: Array,
    work: Array,
    scores: Array,
) -> None:
    """The same for a single row, vectorised over the entries instead.

    `work` has two rows, with room for every vector and for any one vector's entries.
    """
    arguments, values = work[0], work[1]
    if len(gammas) == 1:
        evaluate(base, form, gammas[0], values)
        for v in range(len(base)):
            value = values[v]
            for entry in range(starts[v], starts[v + 1]):
                scores[columns[entry]] += coefs[entry] * value
        return
    first = starts[0]
    for v in range(len(base)):
        for entry in range(starts[v], starts[v + 1]):
            arguments[entry - first] = gammas[entry] * base[v]
        stop = starts[v + 1]
        if v + 1 == len(base) or starts[v + 2] - first > len(arguments):
            evaluate(arguments[: stop - first], form, 1.0, values)
            for entry in range(first, stop):
                scores[columns[entry]] += coefs[entry] * values[entry - first]
            first = stop
