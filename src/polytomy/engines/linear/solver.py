"""Minimising an objective for a batch of problems, by the route that suits its loss."""

import numpy as np

from polytomy._threads import Crew
from polytomy._types import Array
from polytomy.engines.linear import lanes, loops
from polytomy.engines.linear.matrices import CommonSparse, Matrices, aligned_lanes
from polytomy.engines.linear.newton import Newton, Progress
from polytomy.engines.linear.objective import Objective

_SWEEPS = 100
_LOGISTIC_SWEEPS = 10
_STIFFEST = 2000  # cost times squared norm, beyond which sweeps get nowhere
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
    if isinstance(matrices, CommonSparse) and not progress.steps.any():
        n_sweeps = min(_useful_sweeps(matrices, objective), objective.max_steps)
        if n_sweeps:
            _descend_dual(matrices, costs, objective, n_sweeps, progress, crew)
    problems = np.flatnonzero(~progress.converged)
    if not len(problems):
        return
    rest = progress.take(problems, costs.dtype)
    if len(problems) < len(costs):
        matrices, costs = matrices.take(problems), costs[problems]
    if objective.loss == loops.SMOOTHED_HINGE:
        _sharpen_hinge(matrices, costs, objective, rest, crew)
    else:
        Newton(matrices, costs, objective, rest.w.copy()).minimise(objective.accuracy, rest, crew)
    progress.put(problems, rest)


def _useful_sweeps(matrices: CommonSparse, objective: Objective) -> int:
    n_rows, n_features = matrices.X.shape
    if objective.is_svm and n_rows < n_features:  # the dual is then the better conditioned
        return 3 * _SWEEPS
    if objective.loss == loops.SQUARED or objective.cost * matrices.spreads.sum() > _STIFFEST:
        return 0
    return _SWEEPS if objective.is_svm else _LOGISTIC_SWEEPS


def _descend_dual(
    matrices: CommonSparse,
    costs: Array,
    objective: Objective,
    n_sweeps: int,
    progress: Progress,
    crew: Crew,
) -> None:
    """Sparse rows overlap little, so a few sweeps of the dual finish an SVM, or nearly finish a
    logistic regression.
    """
    (n_problems, n_rows), dtype = costs.shape, costs.dtype
    sizes = n_rows, n_rows, matrices.X.shape[1], 4
    by_row, alphas, w, work = (aligned_lanes(size, dtype) for size in sizes)
    by_row[:, :n_problems] = costs.T
    w[0, :n_problems] = objective.intercept_is_free * progress.w[:, 0]
    rng = np.random.default_rng(0)
    for sweep in range(1, n_sweeps + 1):
        crew.check()
        work[:] = 0
        arguments = matrices.norms, rng.permutation(n_rows), by_row, objective.loss, alphas, w, work
        lanes.descend(*matrices.by_row, *arguments)
        if objective.is_svm and np.all(work[2] <= objective.accuracy * work[3]):
            squared, found = objective.loss == loops.SQUARED_HINGE, w.T[:n_problems].copy()
            values, duals = _primal_and_dual(matrices, costs, squared, found, alphas.T[:n_problems])
            if np.all(values - duals <= objective.accuracy * values):
                progress.converged[:], progress.steps[:] = True, sweep
                break
    progress.w[:] = w.T[:n_problems]


def _primal_and_dual(
    matrices: Matrices, costs: Array, squared: bool, w: Array, alphas: Array
) -> tuple[Array, Array]:
    sizes, alphas = np.abs(costs), alphas.copy()
    hinge = np.maximum(_shortfalls(matrices, costs, w), 0)
    penalty = np.vecdot(w, w) / 2
    if not squared:
        return penalty + np.vecdot(sizes, hinge), alphas.sum(axis=1) - penalty
    dual_terms = alphas - alphas**2 / (4 * sizes + 1e-30)
    return penalty + np.vecdot(sizes, hinge**2), dual_terms.sum(axis=1) - penalty


def _shortfalls(matrices: Matrices, costs: Array, w: Array) -> Array:
    return 1 - np.sign(costs) * matrices.forward(w)


def _sharpen_hinge(
    matrices: Matrices, costs: Array, objective: Objective, progress: Progress, crew: Crew
) -> None:
    """The method of multipliers: minimise ever sharper smoothings of the hinge, each anchored at
    the last one's dual solution. A smoothing's minimum is below the hinge's, which bounds the gap.
    """
    problems, anchors, sharpness = np.arange(len(costs)), np.zeros_like(costs), 1.0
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
        best[problems[is_better]], lowest[problems[is_better]] = (
            part.w[is_better],
            values[is_better],
        )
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
