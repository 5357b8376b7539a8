"""Minimising an objective for a batch of problems, by the route that suits its loss."""

import numpy as np

from polytomy._threads import Crew
from polytomy._types import Array
from polytomy.engines.linear import dual, loops
from polytomy.engines.linear.matrices import Matrices
from polytomy.engines.linear.newton import Newton, Progress
from polytomy.engines.linear.objective import Objective

_STIFF = 300.0  # cost times squared norm
_SHARPEST = 1e6


def starting_point(costs: Array, width: int, objective: Objective) -> Progress:
    """Zero coefficients and the best intercept for them."""
    w = np.zeros((len(costs), width))
    if objective.intercept_is_free or objective.constant >= 1:
        total, excess = np.abs(costs).sum(axis=1, dtype=float), costs.sum(axis=1, dtype=float)
        lean = excess / (total + (not objective.intercept_is_free))
        best = 2 * np.arctanh(0.9999 * lean) if objective.loss == loops.LOGISTIC else lean
        w[:, 0] = best / objective.constant
    return Progress(w, np.zeros(len(w), dtype=np.int64), np.zeros(len(w), dtype=bool))


def minimise(
    matrices: Matrices, costs: Array, objective: Objective, progress: Progress, crew: Crew
) -> None:
    is_fresh = not progress.steps.any()
    alphas = dual.descend(matrices, costs, objective, progress, crew) if is_fresh else None
    problems = np.flatnonzero(~progress.converged)
    if not len(problems):
        return
    rest = progress.take(problems, costs.dtype)
    if len(problems) < len(costs):
        matrices, costs = matrices.take(problems), costs[problems]
    if objective.loss == loops.SMOOTHED_HINGE:
        anchors = (
            np.zeros_like(costs) if alphas is None else alphas[problems] / (np.abs(costs) + 1e-300)
        )
        _sharpen_hinge(matrices, costs, objective, anchors, rest, crew)
    else:
        if objective.is_svm and is_fresh and alphas is None:
            _stiffen(matrices, costs, objective, rest, crew)
        Newton(matrices, costs, objective, rest.w.copy()).minimise(objective.accuracy, rest, crew)
    progress.put(problems, rest)


def _stiffen(
    matrices: Matrices, costs: Array, objective: Objective, progress: Progress, crew: Crew
) -> None:
    """Approach a stiff squared hinge through softer ones. Met head on, it lets Newton's method
    find only about one support vector a step.
    """
    stiffness = objective.cost * float(matrices.spreads.sum(axis=1).max())
    softer = _STIFF
    while 10 * softer < min(stiffness, 1e20):
        softened = costs * (softer / stiffness)
        Newton(matrices, softened, objective, progress.w.copy()).minimise(1e-2, progress, crew)
        softer *= 30


def _sharpen_hinge(
    matrices: Matrices,
    costs: Array,
    objective: Objective,
    anchors: Array,
    progress: Progress,
    crew: Crew,
) -> None:
    """The method of multipliers: minimise ever sharper smoothings of the hinge, each anchored at
    the last one's dual solution. A smoothing's minimum is below the hinge's, which bounds the gap.
    """
    problems, sharpness = np.arange(len(costs)), 1.0
    best, lowest = progress.w.copy(), np.full(len(costs), np.inf)
    accuracy, gaps = max(objective.accuracy, 1e-13), np.ones(1)
    while len(problems):
        part = progress.take(problems, costs.dtype)
        inner = max(accuracy / 4, min(0.01 * gaps.min(), 1e-3))
        Newton(matrices, costs, objective, part.w.copy(), anchors, sharpness).minimise(
            inner, part, crew
        )
        reached = Newton(matrices, costs, objective, part.w, anchors, sharpness)
        shortfalls = 1 - np.sign(costs) * reached.z
        values = np.vecdot(part.w, part.w) / 2 + np.vecdot(np.abs(costs), np.maximum(shortfalls, 0))
        is_better = values < lowest[problems]
        improved = problems[is_better]
        best[improved], lowest[improved] = part.w[is_better], values[is_better]
        gaps = 1 - (1 - inner) * reached.values / values
        go_on = part.converged & (gaps > accuracy) & (part.steps < objective.max_steps)
        part.converged &= gaps <= accuracy
        part.steps += go_on
        progress.put(problems, part)
        anchors = np.clip(anchors + sharpness * shortfalls, 0, 1)[go_on]
        sharpness = min(2 * sharpness, _SHARPEST)
        if go_on.any() and not go_on.all():
            matrices = matrices.take(np.flatnonzero(go_on))
        problems, costs, gaps = problems[go_on], costs[go_on], gaps[go_on]
    progress.w[:] = best
