"""Solving many small problems in one compiled call."""

from typing import NamedTuple

from polytomy._compiled import compiled, epsilon
from polytomy._types import Array
from polytomy.engines.kernel_svm.kernel_loops import Form, noise
from polytomy.engines.kernel_svm.smo import Buffers, Dual, Gram, Stop, smo
from polytomy.engines.kernel_svm.solutions import Solutions, describe, violation_ends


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
    used, eps, work = 0, epsilon(gram.values), buffers.dual
    for p in range(len(batch.chosen)):
        gamma, points = problems.gammas[batch.chosen[p, 0], batch.chosen[p, 1]], out.support[used:]
        n = load_problem(problems, batch, p, flip, points, work)
        dual, outcome = Dual(work[0, :n], work[1, :n], work[2, :n], work[3, :n]), out.outcomes[p]
        outcome["steps"] = smo(gram, points[:n], gamma, dual, batch.stop, buffers)[0]
        top, bottom = violation_ends(dual, work[5], eps * describe(dual, work[4], work[5], outcome))
        outcome["violation"], outcome["intercept"] = top - bottom, flip * outcome["intercept"]
        outcome["first"] = used
        for t in range(n):
            if dual.beta[t] != 0:
                out.support[used], out.coefs[used] = points[t], flip * dual.beta[t]
                used += 1
