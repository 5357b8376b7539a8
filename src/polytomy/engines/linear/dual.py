"""Dual coordinate descent, where it gets further than Newton's method would in the same time."""

import numpy as np

from polytomy._threads import Crew, spans
from polytomy._types import Array
from polytomy.engines.linear import hinge_loops, lanes, loops
from polytomy.engines.linear.matrices import (
    CommonSparse,
    Dense,
    Matrices,
    aligned_lanes,
)
from polytomy.engines.linear.newton import Progress
from polytomy.engines.linear.objective import Objective

_SWEEPS = 100
_LOGISTIC_SWEEPS = 10
_ROUNDS = 12
_CHANCES = 2  # rounds that a problem may end by running out of visits
_EXTRA_VISITS = 20_000
_WORK_PER_CALL = 2 * 10**9  # visits x features, a fraction of a second: Ctrl-C waits for a call
_NARROW = 32
_STIFFEST = 2000  # cost times squared norm, beyond which sweeps get nowhere
_STIFFEST_DENSE = 1e6  # the same, where they visit only a few rows


def descend(
    matrices: Matrices, costs: Array, objective: Objective, progress: Progress, crew: Crew
) -> Array | None:
    """Solve the problems, or leave a start for Newton's method, or do nothing.

    Returns the dual variables, where they are worth starting from.
    """
    if isinstance(matrices, CommonSparse):
        n_sweeps = min(_useful_sweeps(matrices, objective), objective.max_steps)
        if n_sweeps:
            _in_lanes(matrices, costs, objective, n_sweeps, progress, crew)
    elif isinstance(matrices, Dense) and _suits_active_rows(matrices, costs, objective):
        return _on_active_rows(matrices, costs, objective, progress, crew)
    return None


def _suits_active_rows(matrices: Dense, costs: Array, objective: Objective) -> bool:
    """Sweeps are quick where the penalty is strong, or support vectors are not many more than
    features. Newton's factors are cheap on narrow data, though the plain hinge needs many of them.
    """
    width, is_squared = matrices.X.shape[1], objective.loss == loops.SQUARED_HINGE
    if not objective.is_svm or (is_squared and (width <= _NARROW or not objective.allows_float32)):
        return False
    stiffness = objective.cost * matrices.spreads.sum()
    if stiffness < (5 if is_squared else width / 2):
        return True
    sides = [np.count_nonzero(side, axis=1) for side in (costs > 0, costs < 0)]
    return stiffness < _STIFFEST_DENSE and np.minimum(*sides).mean() < max(3 * width, 100)


def _on_active_rows(
    matrices: Dense,
    costs: Array,
    objective: Objective,
    progress: Progress,
    crew: Crew,
) -> Array:
    X, rows, height = matrices.X, matrices.rows_of_X, costs.shape[1]
    w = np.zeros(progress.w.shape, costs.dtype)
    alphas, z = np.zeros_like(costs), np.zeros_like(costs)
    squared = objective.loss == loops.SQUARED_HINGE
    # A round may take ten sweeps, and many more on a small problem, where they are cheap. Newton's
    # method is good at the squared hinge, so there it takes over sooner.
    most_visits = 10 * height + (min(50 * height, _EXTRA_VISITS) if squared else _EXTRA_VISITS)
    settings, chances = (squared, objective.accuracy, most_visits), np.full(len(w), _CHANCES)
    per_call = _WORK_PER_CALL // (most_visits * X.shape[1])
    batches = spans(len(w), min(per_call, len(w) // 4))  # several, for any idle threads

    def advance(span: slice) -> None:
        given = X, rows[span] if len(rows) > 1 else rows, costs[span], z[span]
        updated = alphas[span], w[span], progress.converged[span], chances[span]
        hinge_loops.descend(*given, *settings, np.empty(height, np.uint64), *updated)

    for _ in range(min(_ROUNDS, objective.max_steps)):
        progress.steps += ~progress.converged
        crew.map(advance, batches)
        if np.all(progress.converged | (chances == 0)):
            break
        z = matrices.forward(w)
    progress.w[:] = w
    progress.steps *= progress.converged  # Newton gets the whole of max_iter
    return alphas


def _useful_sweeps(matrices: CommonSparse, objective: Objective) -> int:
    n_rows, n_features = matrices.X.shape
    if objective.is_svm and n_rows < n_features:  # the dual is then the better conditioned
        return 3 * _SWEEPS
    if objective.loss == loops.SQUARED or objective.cost * matrices.spreads.sum() > _STIFFEST:
        return 0
    return _SWEEPS if objective.is_svm else _LOGISTIC_SWEEPS


def _in_lanes(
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
    hinge = np.maximum(1 - np.sign(costs) * matrices.forward(w), 0)
    penalty = np.vecdot(w, w) / 2
    if not squared:
        return penalty + np.vecdot(sizes, hinge), alphas.sum(axis=1) - penalty
    dual_terms = alphas - alphas**2 / (4 * sizes + 1e-30)
    return penalty + np.vecdot(sizes, hinge**2), dual_terms.sum(axis=1) - penalty
