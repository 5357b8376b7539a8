"""Solving a column for one C after another, each from the solution before.

A small problem's kernel values are computed once, in float64. A search always includes values of C
at which float32 is too coarse, and starting again in float64 there costs what float32 would save.
"""

from typing import NamedTuple

import numpy as np

from polytomy._compiled import aligned, compiled
from polytomy._types import Array
from polytomy.engines.kernel_svm.batches import Batch, BlockProblems, load_problem
from polytomy.engines.kernel_svm.kernel_loops import AS_GIVEN, RBF, evaluate, gather
from polytomy.engines.kernel_svm.newton import Basis, iterate, make_basis
from polytomy.engines.kernel_svm.smo import LANES, Buffers, Dual, Gram, Stop, make_buffers, smo
from polytomy.engines.kernel_svm.solutions import Solutions, describe, violation_ends
from polytomy.engines.kernel_svm.working_set import count

STEP_OVERHEAD = 200  # an SMO step costs as much as this many more points would
_NEWTON_PER_SMO = 4  # Newton's multiplications that take as long as one point in one SMO step
_EPS64 = float(np.finfo(np.float64).eps)


class Workspace(NamedTuple):
    """Room for one column at a time."""

    points: Array
    numbers: Array  # 0, 1, 2...
    kernel: Array  # flat
    vectors: Array  # 5 x points: the gradient, beta, and three for Newton's method
    buffers: Buffers
    basis: Basis


def make_workspace(n_points: int, gram: Gram) -> Workspace:
    return Workspace(
        points=np.empty(n_points, np.uint32),
        numbers=np.arange(n_points, dtype=np.uint32),
        kernel=aligned((n_points * (n_points + LANES),), np.float64),
        vectors=np.empty((5, n_points)),
        buffers=make_buffers(n_points, gram, keeps_rows=False),
        basis=make_basis(n_points, np.float64),
    )


@compiled
def solve_paths(
    gram: Gram, problems: BlockProblems, batch: Batch, space: Workspace, out: Solutions
) -> None:
    """`batch` lists all the variants of one column, and then those of the next."""
    used, is_inside, points, loaded = 0, False, space.points, space.buffers.dual
    for p in range(len(batch.chosen)):
        variant, column = batch.chosen[p]
        if variant and is_inside:  # no bound is active, so wider ones change nothing
            out.outcomes[p] = out.outcomes[p - 1]
            continue
        n = load_problem(problems, batch, p, 1, points, loaded)
        width = -(-n // LANES) * LANES
        kernel, signs = space.kernel[: n * width].reshape(n, width), loaded[0, :n]
        dual = Dual(space.vectors[0, :n], space.vectors[1, :n], loaded[2, :n], loaded[3, :n])
        if variant:
            rescale(signs, dual)
        else:
            _fill(gram, problems.gammas[0, column], points[:n], space.buffers.vectors[0], kernel)
            _copy(signs, dual.gradient)
            _copy(loaded[1, :n], dual.beta)
        outcome = out.outcomes[p]
        outcome["steps"] = _solve(Gram(kernel, gram.factors, AS_GIVEN), dual, batch.stop, space)
        noise = _EPS64 * describe(dual, loaded[4], loaded[5], outcome)
        top, bottom = violation_ends(dual, loaded[5], noise)
        outcome["violation"], outcome["first"] = top - bottom, used
        is_inside = top - bottom < batch.stop.tol
        for t in range(n):
            if dual.beta[t] != 0:
                out.support[used], out.coefs[used] = points[t], dual.beta[t]
                is_inside &= dual.lower[t] < dual.beta[t] < dual.upper[t]
                used += 1


@compiled
def _copy(source: Array, target: Array) -> None:
    for t in range(len(source)):
        target[t] = source[t]


@compiled
def _fill(gram: Gram, gamma: float, points: Array, products: Array, kernel: Array) -> None:
    width = kernel.shape[1]
    for t in range(len(points), width):
        products[t] = 0
    for s in range(len(points)):
        gather(gram.values[points[s]], points, products)
        # With a huge gamma the margins are far smaller than the rounding in a point's distance from
        # itself, which would reach the intercept.
        if gram.form[0] == RBF:
            products[s] = 0
        evaluate(products[:width], gram.form, gamma, kernel[s])


@compiled
def rescale(signs: Array, dual: Dual) -> float:
    """Scale beta up to its new bounds, if that raises the objective. Returns the factor."""
    scale, linear, square = np.inf, 0.0, 0.0
    for t in range(len(signs)):
        beta = dual.beta[t]
        if beta != 0:
            scale = min(scale, (dual.lower[t] + dual.upper[t]) / beta)
            linear, square = linear + beta * signs[t], square + beta * (signs[t] - dual.gradient[t])
    if not 2 * linear > (1 + scale) * square:
        return 1.0
    for t in range(len(signs)):
        beta, bound = scale * dual.beta[t], dual.lower[t] + dual.upper[t]
        dual.beta[t] = bound if abs(beta) > (1 - 1e-14) * abs(bound) else beta
        dual.gradient[t] = signs[t] - scale * (signs[t] - dual.gradient[t])
    return scale


@compiled
def _solve(gram: Gram, dual: Dual, stop: Stop, space: Workspace) -> int:
    """SMO, with a turn for Newton's method whenever SMO has cost as much as that would."""
    n, steps = len(dual.beta), 0
    tol = 0.9 * stop.tol  # the rest is left for rounding
    while steps < stop.max_steps:
        most = min(max(n + 50, steps // 2), stop.max_steps - steps)
        taken, is_solved = smo(gram, space.numbers[:n], 1.0, dual, Stop(tol, most), space.buffers)
        steps += taken
        if is_solved or taken < most:
            break
        n_free = count(dual)[0]
        spent = _NEWTON_PER_SMO * steps * (n + STEP_OVERHEAD)
        if n_free**2 * (n + 4 * n_free) < spent and n_free < len(space.basis.points):
            left = Stop(tol, stop.max_steps - steps)
            steps += iterate(gram.values, dual, left, 8 * spent, space.basis, space.vectors[2:])
    return steps
