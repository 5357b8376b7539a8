"""The compiled loops: kernel values, SMO, and sums over support vectors.

They all start from *products*: squared distances for the RBF kernel, dot products for the others.
Products don't depend on gamma, so every column and fold can share them.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from polytomy._compiled import aligned, compiled, fast_exp, like, operation
from polytomy._types import Array

IDENTITY, POLY, RBF, SIGMOID = range(4)
LANES = 8  # problems are padded to a multiple of this, to spare each loop its scalar tail
_OVERSHOOT = 1.4
_EPS32 = float(np.finfo(np.float32).eps)

Form = tuple[int, int, float]  # one of the four kinds, degree, coef0
Function = tuple[Form, float]  # with its gamma
AS_GIVEN: Form = IDENTITY, 1, 0.0

# What is recorded of a solution. `violation` includes rounding; `rounding` is the likely error of
# a margin computed in float32.
OUTCOME = np.dtype(
    [
        ("first", "i8"),  # its place among the support vectors of all the solutions
        ("n_support", "i8"),
        ("steps", "i8"),
        ("intercept", "f8"),
        ("violation", "f8"),
        ("rounding", "f8"),
    ]
)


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


class BlockProblems(NamedTuple):
    """A block's problems. Its points are the rows that it draws on, sorted by class.

    A point's bound is its weight times its side's cost.
    """

    form: Form
    starts: Array  # of each class among the points
    weights: Array  # variants x points
    signs: Array  # columns x classes
    costs: Array  # variants x columns x 2
    gammas: Array  # variants x columns


class Batch(NamedTuple):
    """Some small problems of a block, to be solved in one call."""

    chosen: Array  # the variant and the column of each
    norms: Array  # of the points
    stop: Stop


class Terms(NamedTuple):
    """The terms of some decision functions. Support vector v has those from starts[v] on."""

    form: Form
    starts: Array
    columns: Array
    coefs: Array
    gammas: Array  # one for each term, or just one


class Solutions(NamedTuple):
    """Each problem's outcome, and their support vectors end to end."""

    outcomes: Array
    support: Array
    coefs: Array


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
_ranked, _ranked_if_positive = _ranking(order_negatives=True), _ranking(order_negatives=False)


@compiled
def evaluate(products: Array, form: Form, gamma: float, out: Array) -> None:
    """Kernel values from products. `out` must not overlap `products`."""
    kind, degree, coef0 = form
    scale, shift, one = like(out, gamma), like(out, coef0), like(out, 1)
    if kind == RBF:
        for t in range(len(products)):
            out[t] = fast_exp(-abs(scale * products[t]))  # rounding can leave a distance below 0
    elif kind == SIGMOID:
        for t in range(len(products)):
            argument = scale * products[t] + shift
            decay = fast_exp(-abs(argument + argument))
            out[t] = np.copysign((one - decay) / (one + decay), argument)
    elif kind == IDENTITY:
        for t in range(len(products)):
            out[t] = products[t]
    else:
        for t in range(len(products)):
            out[t] = scale * products[t] + shift if degree else one
        for _ in range(degree - 1):
            for t in range(len(products)):
                out[t] *= scale * products[t] + shift


@compiled
def _add_kernel(products: Array, kernel: Function, coef: float, work: Array, total: Array) -> None:
    """total += coef * kernel values; for the RBF kernel, in one pass."""
    form, gamma = kernel
    factor, scale = like(products, coef), like(products, gamma)
    if form[0] == RBF:
        for t in range(len(total)):
            total[t] += factor * fast_exp(-abs(scale * products[t]))
    elif form[0] == IDENTITY:
        for t in range(len(total)):
            total[t] += factor * products[t]
    else:
        evaluate(products, form, gamma, work)
        for t in range(len(total)):
            total[t] += factor * work[t]


@compiled
def evaluate_rows(products: Array, kernel: Function, out: Array, rows: Array, left: int) -> None:
    """Write a block's kernel values into out[rows, left:]."""
    for k in range(len(products)):
        evaluate(products[k], *kernel, out[rows[k], left : left + products.shape[1]])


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

    lowest = _ranked(like(work, -np.inf), 0, mask)
    small_enough = _ranked(like(work, stop.tol), 0, mask)
    row_i = row_j = diagonal
    move, level = zero, zero
    n_rows, steps, converged = 0, 0, False

    def kernel_row(point: int) -> Array:
        nonlocal n_rows
        if places[point] < 0:
            places[point], n_rows = n_rows * width, n_rows + 1
            if len(kernel_rows):
                if len(features):
                    _multiply(values[points[point]], features, gathered)
                else:
                    gather(values[points[point]], points, gathered)
                evaluate(gathered, form, gamma, kernel_rows[places[point] : places[point] + width])
        if not len(kernel_rows):
            return values[point, :width]
        return kernel_rows[places[point] : places[point] + width]

    while True:
        # Apply the last move and find the next i. Ranking against `level`, where the last pair
        # met, keeps the low bits that `_ranked` drops far below the remaining gap.
        top = lowest
        for t in range(width):
            gradient[t] -= move * (row_i[t] - row_j[t])
            top = max(top, _ranked(gradient[t] - level + stuck_up[t], t, mask))
        i = top & mask
        if i >= n or stuck_up[i] != 0:
            converged = True
            break
        row_i = kernel_row(i)

        # Find the j that gains most with i, and the widest gap.
        level, own = gradient[i], diagonal[i]
        best = widest = _ranked(zero, 0, mask)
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
        row_j = kernel_row(j)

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


@compiled
def gather(values: Array, places: Array, out: Array) -> None:
    for t in range(len(places)):
        out[t] = values[places[t]]


@compiled
def _multiply(row: Array, features: Array, out: Array) -> None:
    """out = row @ features, six features at a time, as stores are the bottleneck."""
    for t in range(len(out)):
        out[t] = 0
    for k in range(0, len(features), 6):
        (a, u), (b, v) = _term(row, features, k), _term(row, features, k + 1)
        (c, w), (d, x) = _term(row, features, k + 2), _term(row, features, k + 3)
        (e, y), (f, z) = _term(row, features, k + 4), _term(row, features, k + 5)
        for t in range(len(out)):
            out[t] += a * u[t] + b * v[t] + c * w[t] + d * x[t] + e * y[t] + f * z[t]


@compiled
def _term(row: Array, features: Array, k: int) -> tuple[float, Array]:
    """One beyond the last feature counts for nothing."""
    return (row[k], features[k]) if k < len(features) else (like(row, 0), features[0])


@compiled
def gather_rows(matrix: Array, rows: Array, columns: Array, out: Array) -> None:
    for k in range(len(rows)):
        gather(matrix[rows[k]], columns, out[k])


@compiled
def mirror(matrix: Array, rows: slice, left: int, right: int) -> None:
    """Copy matrix[rows, left:right], which lies above the diagonal, across it."""
    for top in range(rows.start, rows.stop, 16):  # few enough rows to stay in cache
        for column in range(left, right):
            target = matrix[column, top : min(top + 16, rows.stop)]
            for k in range(len(target)):
                target[k] = matrix[top + k, column]


@compiled
def move_points(gram: Array, size: int, old: Array, new: Array, n_kept: int) -> None:
    """Move some rows and columns of a Gram matrix to places among its first `n_kept`."""
    for k in range(len(old)):
        source, target = gram[old[k]], gram[new[k]]
        for t in range(size):
            target[t] = source[t]
    for s in range(n_kept):
        row = gram[s]
        for k in range(len(old)):
            row[new[k]] = row[old[k]]


@compiled
def noise(norm: float, form: Form, gamma: float) -> tuple[float, float]:
    """How a point of this squared norm magnifies rounding, as a support vector and as a target.

    The error of K(s, t) is about eps times the first for s, times the second for t.
    """
    kind, degree, coef0 = form
    if kind in (RBF, SIGMOID):
        return 1 + gamma * norm, 1.0
    root = np.sqrt(max(degree, 1) * (gamma * norm + abs(coef0)) ** degree)
    return root, root


@compiled
def fill_noise(norms: Array, form: Form, gamma: float, as_vector: Array, as_target: Array) -> None:
    for t in range(len(norms)):
        as_vector[t], as_target[t] = noise(norms[t], form, gamma)


@compiled
def violation(dual: Dual, errors: Array, scale: float) -> tuple[float, float]:
    """The two ends of the worst KKT violation, if each gradient may be off by scale * errors.

    A gradient that is not finite makes the first end NaN.
    """
    top = bottom = _ranked(-np.inf, 0, 0)
    poison = 0.0
    for t in range(len(dual.beta)):
        gradient, error = dual.gradient[t], scale * errors[t]
        rising = gradient + error if dual.beta[t] < dual.upper[t] else -np.inf
        falling = error - gradient if dual.beta[t] > dual.lower[t] else -np.inf
        top, bottom = max(top, _ranked(rising, 0, 0)), max(bottom, _ranked(falling, 0, 0))
        poison += 0 * (gradient + error)
    return _unranked(top) + poison, -_unranked(bottom)


@compiled
def _unranked(rank: int) -> float:
    """The float64 that has this rank, with no position in it."""
    return float(np.int64(rank if rank >= 0 else rank ^ (2**63 - 1)).view(np.float64))


@compiled
def _intercept(dual: Dual) -> float:
    """The free points' mean gradient, or else the middle of the feasible range."""
    total, n_free, highest, lowest = 0.0, 0, -np.inf, np.inf
    for t in range(len(dual.beta)):
        gradient, beta = dual.gradient[t], dual.beta[t]
        dust = 1e-13 * abs(beta)  # a rounding error away from its bound doesn't make a point free
        can_rise, can_fall = beta + dust < dual.upper[t], beta - dust > dual.lower[t]
        if can_rise and can_fall:
            total, n_free = total + gradient, n_free + 1
        elif can_rise and not gradient <= highest:
            highest = gradient
        elif can_fall and not gradient >= lowest:
            lowest = gradient
    return total / n_free if n_free else (highest + lowest) / 2


@compiled
def describe(dual: Dual, as_vector: Array, as_target: Array, outcome: Any) -> float:
    """Record a solution's size, intercept and rounding. Returns the noise of its whole sum."""
    count, size, variance, reach = 0, 0.0, 0.0, 0.0
    for t in range(len(dual.beta)):
        beta = dual.beta[t]
        if beta != 0:
            count, size = count + 1, size + beta * beta
            variance += (beta * as_vector[t]) ** 2
            reach += (beta * as_target[t]) ** 2
    outcome["n_support"], outcome["intercept"] = count, _intercept(dual)
    outcome["rounding"] = _EPS32 * np.sqrt(variance) * np.sqrt(reach / max(size, 1e-300))
    return np.sqrt(variance)


@compiled
def load_problem(
    problems: BlockProblems, batch: Batch, p: int, flip: int, points: Array, out: Array
) -> int:
    """List a problem's points, and fill `out` as `Buffers.dual` for beta = 0. Returns its size."""
    variant, column = batch.chosen[p]
    n, gamma, starts = 0, problems.gammas[variant, column], problems.starts
    for c, sign in enumerate(problems.signs[column]):
        if sign == 0:
            continue
        cost = flip * sign * problems.costs[variant, column, 1 if sign > 0 else 0]
        for point in range(starts[c], starts[c + 1]):
            bound = problems.weights[variant, point] * cost
            if bound != 0:
                points[n], out[0, n], out[1, n] = point, flip * sign, 0.0
                out[2, n], out[3, n] = min(bound, 0.0), max(bound, 0.0)
                out[4, n], out[5, n] = noise(batch.norms[point], problems.form, gamma)
                n += 1
    return n


@compiled
def solve_batch(
    gram: Gram, problems: BlockProblems, batch: Batch, buffers: Buffers, out: Solutions
) -> None:
    """Solve each problem from zero."""
    # LIBSVM's signs are the opposite of ours, and this function alone uses them. They decide the
    # first step, and so which optimum a kernel that is not positive definite ends at.
    flip = -1
    used, eps, work = 0, np.finfo(gram.values.dtype).eps, buffers.dual
    for p in range(len(batch.chosen)):
        gamma, points = problems.gammas[batch.chosen[p, 0], batch.chosen[p, 1]], out.support[used:]
        n = load_problem(problems, batch, p, flip, points, work)
        dual, outcome = Dual(work[0, :n], work[1, :n], work[2, :n], work[3, :n]), out.outcomes[p]
        outcome["steps"] = smo(gram, points[:n], gamma, dual, batch.stop, buffers)[0]
        top, bottom = violation(dual, work[5], eps * describe(dual, work[4], work[5], outcome))
        outcome["violation"], outcome["intercept"] = top - bottom, flip * outcome["intercept"]
        outcome["first"] = used
        for t in range(n):
            if dual.beta[t] != 0:
                out.support[used], out.coefs[used] = points[t], flip * dual.beta[t]
                used += 1


@compiled
def add_weighted(
    products: Array, rows: Array, coefs: Array, kernel: Function, work: Array, out: Array, left: int
) -> None:
    """out += coefs @ kernel(products[rows, left : left + len(out)]).

    Only a few terms at a time are added in the precision of `products`, whose two rows `work` has.
    """
    total, right = work[0], left + len(out)
    for first in range(0, len(rows), 4):
        for t in range(len(total)):
            total[t] = 0
        for k in range(first, min(first + 4, len(rows))):
            _add_kernel(products[rows[k], left:right], kernel, coefs[k], work[1], total)
        for t in range(len(total)):
            out[t] += total[t]


@compiled
def add_recomputed(
    queries: Array, coefs: Array, targets: Array, kernel: Function, work: Array, out: Array
) -> None:
    """out += coefs @ kernel(queries @ targets.T), where no product leaves the first-level cache.

    `work` has three rows, and one more for each feature.
    """
    products, total, spare, features = work[0], work[1], work[2], work[3:]
    for left in range(0, len(targets), len(total)):
        sums = out[left : left + len(total)]
        for t in range(len(total)):
            for k in range(len(features)):
                features[k, t] = targets[left + min(t, len(sums) - 1), k]
        for first in range(0, len(queries), 4):
            for t in range(len(total)):
                total[t] = 0
            for k in range(first, min(first + 4, len(queries))):
                _multiply(queries[k], features, products)
                _add_kernel(products, kernel, coefs[k], spare, total)
            for t in range(len(sums)):
                sums[t] += total[t]


@compiled
def score_many_rows(products: Array, terms: Terms, first: int, work: Array, scores: Array) -> None:
    """Add the terms of the vectors from `first` on to `scores`, vectorised over the rows.

    `products` is vectors x rows, and `scores` is columns x rows.
    """
    form, starts, columns, coefs, gammas = terms
    for v in range(len(products)):
        start, stop = starts[first + v], starts[first + v + 1]
        is_shared = len(gammas) == 1 and stop - start > 1
        if is_shared:
            evaluate(products[v], form, gammas[0], work)
        for term in range(start, stop):
            total, coef = scores[columns[term]], like(work, coefs[term])
            if is_shared:
                for row in range(len(total)):
                    total[row] += coef * work[row]
            else:
                gamma = gammas[term] if len(gammas) > 1 else gammas[0]
                _add_kernel(products[v], (form, gamma), coef, work, total)


@compiled
def add_rows(terms: Array, columns: Array, scores: Array) -> None:
    """scores[columns] += terms."""
    for k in range(len(columns)):
        total, term = scores[columns[k]], terms[k]
        for row in range(len(total)):
            total[row] += term[row]


@compiled
def score_one_row(products: Array, terms: Terms, work: Array, scores: Array) -> None:
    """The same for a single row, vectorised over the terms instead.

    `work` has two rows, with room for every vector and for any one vector's terms.
    """
    (form, starts, columns, coefs, gammas), arguments, values = terms, work[0], work[1]
    if len(gammas) == 1:
        evaluate(products, form, gammas[0], values)
        for v in range(len(products)):
            value = values[v]
            for term in range(starts[v], starts[v + 1]):
                scores[columns[term]] += coefs[term] * value
        return
    first = starts[0]
    for v in range(len(products)):
        for term in range(starts[v], starts[v + 1]):
            arguments[term - first] = gammas[term] * products[v]
        stop = starts[v + 1]
        if v + 1 == len(products) or starts[v + 2] - first > len(arguments):
            evaluate(arguments[: stop - first], form, 1.0, values)
            for term in range(first, stop):
                scores[columns[term]] += coefs[term] * values[term - first]
            first = stop
