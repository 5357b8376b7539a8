"""Exact Newton steps for a piecewise quadratic loss on dense X.

A Hessian is 1 + scale * the Gram matrix of the *free* rows, those with any curvature. Few rows join
or leave them in a step, so that matrix is updated instead of formed again.
"""

from typing import NamedTuple

import numpy as np

from polytomy._compiled import compiled, like
from polytomy._threads import ThreadPool, spans
from polytomy._types import Array
from polytomy.engines.linear.batch import Batch
from polytomy.engines.linear.cg_loops import add, dot, solve_factored_one
from polytomy.engines.linear.factors import (
    SCRATCH_ROWS,
    WORK_PER_TASK,
    add_rows,
    cholesky,
    clear,
    scale_rows,
)
from polytomy.engines.linear.lapack import TRANSPOSED, UPPER, syrk
from polytomy.engines.linear.matrices import Dense
from polytomy.engines.linear.preconditioner import factor_size

_WORK_PER_CALL = 10**10  # a fraction of a second: Ctrl-C waits for a call


class _Grams(NamedTuple):
    X: Array
    rows: Array  # problem p has X[rows[p]], or one line serves all
    costs: Array
    matrices: Array  # empty if no problem has enough rows to need one
    members: Array  # problems x rows: whether the row is in the matrix


class _Scratch(NamedTuple):
    chosen: Array  # a place for each row, and a spare one
    scaled: Array  # rows of X
    factor: Array
    small: Array  # the Gram matrix of a few rows, and a vector for them
    ones: Array


class Hessians:
    def __init__(self, batch: Batch, threads: ThreadPool) -> None:
        matrices = batch.matrices
        assert isinstance(matrices, Dense)
        self.size, width, self.threads = factor_size(batch), len(batch.penalty), threads
        grams = np.zeros((len(batch), *[width * (self.size == width)] * 2), batch.dtype)
        members = np.zeros(batch.costs.shape, bool)
        self.grams = _Grams(matrices.X, matrices.rows_of_X, batch.costs, grams, members)
        self.is_first = True
        self.per_task = max(WORK_PER_TASK // (self.size**2 * width + 10 * members.shape[1]), 1)

    def solve(self, problems: Array, scales: Array, curvatures: Array, residual: Array) -> Array:
        """The arguments have a row for each of `problems`. A negative problem is skipped."""
        steps, places = np.zeros_like(residual), np.flatnonzero(problems >= 0)

        def solve(span: slice) -> None:
            system, scratch = (problems, scales, curvatures, residual), self._scratch()
            while not _solve(self.grams, system, places[span], scratch, steps):
                self.threads.check()

        if self.is_first and len(places) > 1 and self._are_alike():
            solve(slice(1))
            self.grams.matrices[1:] = self.grams.matrices[0]
            self.grams.members[1:] = self.grams.members[0]
        self.is_first = False
        self.threads.map(solve, spans(len(places), self.per_task))
        return steps

    def _are_alike(self) -> bool:
        """From zero, one-vs-rest's problems all start with the Gram matrix of every row."""
        costs = np.abs(self.grams.costs)
        return len(self.grams.rows) == 1 and bool(np.all(costs == costs[0]))

    def _scratch(self) -> _Scratch:
        (_, height), (_, width) = self.grams.costs.shape, self.grams.X.shape
        few, dtype = min(height, width // 2), self.grams.X.dtype
        return _Scratch(
            np.empty(height + 1, np.intp),
            np.empty((max(few, SCRATCH_ROWS), width), dtype),
            np.empty((self.size, self.size), dtype),
            np.empty((few + 1, few), dtype),
            np.ones(self.size, dtype),
        )


@compiled
def _solve(
    grams: _Grams, system: tuple[Array, ...], places: Array, scratch: _Scratch, out: Array
) -> bool:
    """Returns whether it has finished. If not, the same call goes on with it."""
    problems, scales, curvatures, residuals = system
    for place in places:
        p, curvature, step = problems[place], curvatures[place], out[place]
        count, rows = 0, grams.rows[p if len(grams.rows) > 1 else 0]
        for t in range(len(curvature)):
            count += curvature[t] > 0
        if 2 * count < len(step):
            _solve_by_rows(grams.X, rows, curvature, residuals[place], scratch, step)
            continue
        if not _update(grams, p, rows, curvature, count, scratch):
            return False
        cholesky(grams.matrices[p], scales[place], scratch.ones, scratch.factor)
        solve_factored_one(scratch.factor, residuals[place], step)
    return True


@compiled
def _solve_by_rows(
    X: Array, rows: Array, curvatures: Array, residual: Array, scratch: _Scratch, out: Array
) -> None:
    """Woodbury's identity, for few free rows."""
    (chosen, scaled, factor, small, ones), count = scratch, 0
    for t in range(len(curvatures)):
        chosen[count] = t
        count += curvatures[t] > 0
    width, image = len(out), small[len(small) - 1, :count]
    for a in range(width):
        out[a] = residual[a]
    if count:
        scale_rows(X, rows, curvatures, chosen[:count], scaled)
        syrk((UPPER, TRANSPOSED, count, width, 1.0, scaled, width, 0.0, small, small.shape[1]))
        cholesky(small, 1.0, ones[:count], factor)
        for k in range(count):
            image[k] = like(image, dot(scaled[k], residual))
        solve_factored_one(factor, image, image)
        for k in range(count):
            add(out, -np.float64(image[k]), scaled[k])


@compiled
def _update(
    grams: _Grams, p: int, rows: Array, curvatures: Array, n_free: int, scratch: _Scratch
) -> bool:
    """Bring a Gram matrix up to date, or nearer to that. Returns whether it is."""
    gram, members, chosen, n_changed = grams.matrices[p], grams.members[p], scratch.chosen, 0
    for t in range(len(members)):
        n_changed += members[t] != (curvatures[t] > 0)
    if n_changed > n_free:
        clear(gram)
        for t in range(len(members)):
            members[t] = False
    most = _WORK_PER_CALL // gram.size + 1
    for sign in range(-1, 2, 2):
        count, joins = 0, sign > 0
        for t in range(len(members)):
            if members[t] != (curvatures[t] > 0) and members[t] != joins and count < most:
                chosen[count], members[t], count = t, joins, count + 1
        add_rows(grams.X, rows, grams.costs[p], chosen[:count], sign * 1.0, scratch.scaled, gram)
    return n_changed <= most
