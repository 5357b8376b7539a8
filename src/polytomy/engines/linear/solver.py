"""Minimising a batch's objectives: the quickest solver first, and sturdier ones for the rest."""

import numpy as np

from polytomy._threads import Crew, spans
from polytomy._types import Array
from polytomy.engines.linear import dual, losses, row_space
from polytomy.engines.linear.batch import Batch, Progress
from polytomy.engines.linear.interior_point import InteriorPoint
from polytomy.engines.linear.newton import Newton
from polytomy.engines.linear.preconditioner import factor_room

_NEWTON_STEPS = 30
_INTERIOR_VALUES = 2**18  # in one of its two dozen arrays


def minimise(batch: Batch, progress: Progress, crew: Crew) -> None:
    """Work on the open problems. In float32 some may be left for float64."""
    guess = None if progress.steps.any() else dual.descend(batch, progress, crew)
    room = factor_room(batch)
    most_steps = min(_NEWTON_STEPS, batch.objective.max_steps)
    if batch.objective.loss != losses.HINGE:
        # The second time is for failed proofs, and for problems whose factors didn't all fit.
        for size in (len(batch), room or len(batch)):
            for problems in _open_problems(progress, most_steps, size):
                start = None if guess is None else guess[problems]
                _newton(batch.take(problems), problems, start, most_steps, progress, crew)
            guess = None
    if batch.dtype == np.float64 and not progress.converged.all():
        wide_room = row_space.room(batch)
        size = min(wide_room or room or len(batch), _INTERIOR_VALUES // batch.costs.shape[1])
        for problems in _open_problems(progress, batch.objective.max_steps, size):
            _interior_point(batch.take(problems), problems, wide_room > 0, progress, crew)
        progress.accept_default_accuracy(batch)


def _open_problems(progress: Progress, most_steps: int, size: int) -> list[Array]:
    problems = np.flatnonzero(~progress.converged & (progress.steps < most_steps))
    return [problems[span] for span in spans(len(problems), size)]


def _newton(
    batch: Batch,
    problems: Array,
    guess: Array | None,
    most_steps: int,
    progress: Progress,
    crew: Crew,
) -> None:
    newton, steps = Newton(batch, progress.w[problems], crew), progress.steps[problems]
    if guess is not None:
        newton.move_toward(guess)
    progress.offer(batch, problems, *newton.minimise(steps, most_steps))
    progress.steps[problems] = steps


def _interior_point(
    batch: Batch, problems: Array, is_wide: bool, progress: Progress, crew: Crew
) -> None:
    space, steps = row_space.RowSpace(batch) if is_wide else None, progress.steps[problems]
    point = InteriorPoint(space.batch if space else batch, crew).minimise(steps)
    progress.offer(batch, problems, *(space.restore(*point) if space else point))
    progress.steps[problems] = steps
