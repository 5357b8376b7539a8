"""Minimising a batch's objectives: the quickest solver first, and sturdier ones for the rest."""

import numpy as np

from polytomy._threads import ThreadPool, spans
from polytomy._types import Array
from polytomy.engines.linear import dual, losses, row_basis
from polytomy.engines.linear.batch import Batch, Progress
from polytomy.engines.linear.interior_point import InteriorPoint
from polytomy.engines.linear.matrices import Dense
from polytomy.engines.linear.multipliers import MethodOfMultipliers
from polytomy.engines.linear.newton import Newton
from polytomy.engines.linear.plan import STIFFEST_IN_FLOAT32, Solver
from polytomy.engines.linear.preconditioner import factor_capacity
from polytomy.engines.linear.trail import Trail

_NEWTON_STEPS = 60  # cost about what the interior-point method does, however hard the problem
_MULTIPLIER_STEPS = 200  # it needs 10 to 80, unless rounding is in the way
_INTERIOR_VALUES = 2**18  # in one of its two dozen arrays


def minimise(
    batch: Batch, progress: Progress, first: Solver, trail: Trail, threads: ThreadPool
) -> None:
    """Work on the open problems. In float32 some may be left for float64."""
    is_new, start = not progress.steps.any(), None
    is_warm = is_new and bool(trail.points)
    # For logistic regression sweeps only find a start, and a path has a better one.
    descends = first == "coordinate descent" and is_new and (batch.objective.is_svm or not is_warm)
    if descends:
        start = dual.descend(batch, progress, trail, threads)
    capacity = factor_capacity(batch)
    has_multipliers = batch.objective.is_svm and isinstance(batch.matrices, Dense) and capacity
    if batch.objective.loss != losses.HINGE and (first == "Newton" or not has_multipliers):
        if is_new and not descends:
            _newton_along(trail, batch, progress, threads)
        else:
            _newton(batch, progress, threads, size=len(batch), guess=start and start[0])
        if not has_multipliers:  # for failed proofs, and for problems whose factors didn't all fit
            _newton(batch, progress, threads, size=capacity or len(batch), guess=None)
    is_precise = batch.dtype == np.float64 or batch.stiffness.max() < STIFFEST_IN_FLOAT32
    if has_multipliers and is_precise and first != "interior point":
        if is_warm and first == "multipliers":
            start = trail.primal(batch)[0], trail.dual(batch)[1]
        elif not is_new or first == "Newton":
            start = progress.w, progress.slopes
        _multipliers(batch, progress, threads, size=capacity, start=start)
    if batch.dtype == np.float64 and not progress.converged.all():
        _interior_point(batch, progress, threads, size=capacity or len(batch))
        progress.accept_default_accuracy(batch)


def _open_problems(progress: Progress, most_steps: int, size: int) -> list[Array]:
    problems = np.flatnonzero(~progress.converged & (progress.steps < most_steps))
    return [problems[span] for span in spans(len(problems), size)]


def _newton(
    batch: Batch, progress: Progress, threads: ThreadPool, *, size: int, guess: Array | None
) -> None:
    most_steps = min(_NEWTON_STEPS, batch.objective.max_steps)
    for problems in _open_problems(progress, most_steps, size):
        part, steps = batch.take(problems), progress.steps[problems]
        newton = Newton(part, progress.w[problems], threads)
        if guess is not None:
            newton.move_toward(guess[problems])
        progress.offer(part, problems, *newton.minimise(steps, most_steps))
        progress.steps[problems] = steps


def _newton_along(trail: Trail, batch: Batch, progress: Progress, threads: ThreadPool) -> None:
    """On all problems, from where the trail leads and with its factors."""
    w, guess = trail.primal(batch) if trail.points else (progress.w.copy(), None)
    newton = Newton(batch, w, threads)
    if guess is not None:
        newton.move_toward(guess)
    (preconditioner := newton.solver.preconditioner).inherit(trail.factors)
    point = newton.minimise(progress.steps, min(_NEWTON_STEPS, batch.objective.max_steps))
    progress.offer(batch, np.arange(len(batch)), *point)
    trail.factors = preconditioner.latest


def _multipliers(
    batch: Batch,
    progress: Progress,
    threads: ThreadPool,
    *,
    size: int,
    start: tuple[Array, Array] | None,
) -> None:
    w, slopes = start or (np.zeros_like(progress.w), np.zeros_like(batch.costs))
    most_steps = min(_MULTIPLIER_STEPS, batch.objective.max_steps)
    for problems in _open_problems(progress, most_steps, size):
        part, steps = batch.take(problems), progress.steps[problems]
        method = MethodOfMultipliers(part, w[problems], slopes[problems].astype(w.dtype), threads)
        progress.offer(part, problems, *method.minimise(steps, most_steps))
        progress.steps[problems] = steps


def _interior_point(batch: Batch, progress: Progress, threads: ThreadPool, *, size: int) -> None:
    n_wide = row_basis.capacity(batch)
    size = min(n_wide or size, _INTERIOR_VALUES // batch.costs.shape[1])
    for problems in _open_problems(progress, batch.objective.max_steps, size):
        part, steps = batch.take(problems), progress.steps[problems]
        basis = row_basis.RowBasis(part) if n_wide else None
        point = InteriorPoint(basis.batch if basis else part, threads).minimise(steps)
        progress.offer(part, problems, *(basis.restore(*point) if basis else point))
        progress.steps[problems] = steps
