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
from polytomy.engines.linear.plan import STIFFEST_IN_FLOAT32, WIDEST_FOR_MULTIPLIERS, Solver
from polytomy.engines.linear.preconditioner import factor_capacity, factor_size
from polytomy.engines.linear.trail import Trail

_NEWTON_STEPS = 60  # cost about what the interior-point method does, however hard the problem
_NEWTON_STEPS_OF_SVM = 15  # on dense X, where the method of multipliers can take over
_MULTIPLIER_STEPS = 200  # it needs 10 to 80, unless rounding is in the way
_INTERIOR_VALUES = 2**18  # in one of its two dozen arrays

Start = tuple[Array, Array] | None  # w and the slopes


def minimise(
    batch: Batch, progress: Progress, first: Solver, trail: Trail, threads: ThreadPool
) -> None:
    """Work on the open problems. In float32 some may be left for float64."""
    is_new, start = not progress.steps.any(), None
    trail = trail if is_new else Trail()
    # For logistic regression sweeps only find a start, and a path has a better one.
    if first == "coordinate descent" and is_new and (batch.objective.is_svm or not trail.points):
        start = dual.descend(batch, progress, trail, threads)
    if batch.objective.is_svm and isinstance(batch.matrices, Dense) and factor_capacity(batch):
        if first != "interior point":
            _dense_svm(batch, progress, first, trail, start, threads)
    elif first != "interior point" and batch.objective.loss != losses.HINGE:
        most = min(_NEWTON_STEPS, batch.objective.max_steps)
        _newton(batch, progress, trail, start, most, threads)
        # Again for failed proofs, and for problems whose factors didn't all fit.
        _resume_newton(batch, progress, None, most, factor_capacity(batch), threads)
    if batch.dtype == np.float64 and not progress.converged.all():
        _interior_point(batch, progress, threads)
        progress.accept_default_accuracy(batch)


def _open_problems(batch: Batch, progress: Progress, most_steps: int, size: int) -> list[Array]:
    """In groups of at most `size`, or in one if that is 0."""
    problems = np.flatnonzero(~progress.converged & (progress.steps < most_steps))
    return [problems[span] for span in spans(len(problems), size or len(batch))]


def _dense_svm(
    batch: Batch, progress: Progress, first: Solver, trail: Trail, start: Start, threads: ThreadPool
) -> None:
    is_wide = first == "coordinate descent" and factor_size(batch) > WIDEST_FOR_MULTIPLIERS
    if batch.objective.loss != losses.HINGE and (first == "Newton" or is_wide):
        most = min(_NEWTON_STEPS_OF_SVM, batch.objective.max_steps)
        _newton(batch, progress, trail, start, most, threads)
        start = None
    elif trail.points and not start:
        start = trail.primal(batch)[0], trail.dual(batch)[1]
    if batch.dtype == np.float32 and batch.stiffness.max() > STIFFEST_IN_FLOAT32:
        return
    # From 0 every row is free, so that the problems can share their first Gram matrix.
    w, slopes = start or (progress.w * progress.slopes.any(), progress.slopes)
    most = min(_MULTIPLIER_STEPS, batch.objective.max_steps)
    for problems in _open_problems(batch, progress, most, factor_capacity(batch)):
        part, steps = batch.take(problems), progress.steps[problems]
        method = MethodOfMultipliers(part, w[problems], slopes[problems].astype(w.dtype), threads)
        progress.offer(part, problems, *method.minimise(steps, most))
        progress.steps[problems] = steps


def _newton(
    batch: Batch, progress: Progress, trail: Trail, start: Start, most: int, threads: ThreadPool
) -> None:
    """From `start`; or on all problems, from where the trail leads and with its factors."""
    if start or progress.steps.any():
        _resume_newton(batch, progress, start[0] if start else None, most, len(batch), threads)
        return
    w, guess = trail.primal(batch) if trail.points else (progress.w.copy(), None)
    newton = Newton(batch, w, threads)
    if guess is not None:
        newton.move_toward(guess)
    (preconditioner := newton.solver.preconditioner).inherit(trail.factors)
    point = newton.minimise(progress.steps, most)
    progress.offer(batch, np.arange(len(batch)), *point)
    trail.factors = preconditioner.latest


def _resume_newton(
    batch: Batch, progress: Progress, guess: Array | None, most: int, size: int, threads: ThreadPool
) -> None:
    for problems in _open_problems(batch, progress, most, size):
        part, steps = batch.take(problems), progress.steps[problems]
        newton = Newton(part, progress.w[problems], threads)
        if guess is not None:
            newton.move_toward(guess[problems])
        point = newton.minimise(steps, most)
        progress.offer(part, problems, *point)
        progress.steps[problems] = steps


def _interior_point(batch: Batch, progress: Progress, threads: ThreadPool) -> None:
    n_wide = row_basis.capacity(batch)
    size = n_wide or factor_capacity(batch) or len(batch)
    size = min(size, _INTERIOR_VALUES // batch.costs.shape[1] + 1)
    for problems in _open_problems(batch, progress, batch.objective.max_steps, size):
        part, steps = batch.take(problems), progress.steps[problems]
        basis = row_basis.RowBasis(part) if n_wide else None
        point = InteriorPoint(basis.batch if basis else part, threads).minimise(steps)
        progress.offer(part, problems, *(basis.restore(*point) if basis else point))
        progress.steps[problems] = steps
