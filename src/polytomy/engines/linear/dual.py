"""Dual coordinate descent, where it gets further than Newton's method would in the same time."""

import numpy as np

from polytomy._threads import Crew, spans
from polytomy._types import Array
from polytomy.engines.linear import hinge_loops, lanes, losses
from polytomy.engines.linear.batch import Batch, Progress
from polytomy.engines.linear.matrices import CommonSparse, Dense, SparsePairs, aligned_lanes
from polytomy.engines.sparse_product import compressed

_SWEEPS = 100
_LOGISTIC_SWEEPS = 10
_ROUNDS = 12
_CHANCES = 2  # rounds that a problem may end by running out of visits
_EXTRA_VISITS = 20_000
_WORK_PER_CALL = 2 * 10**9  # visits x features, a fraction of a second: Ctrl-C waits for a call
_NARROW = 32
_STIFFEST = 2000  # cost times squared norm, beyond which sweeps get nowhere
_STIFFEST_DENSE = 1e6  # the same, where they visit only a few rows


def descend(batch: Batch, progress: Progress, crew: Crew) -> Array | None:
    """Solve the problems, or return a guess at w for Newton's method, or do nothing."""
    if isinstance(batch.matrices, CommonSparse):
        n_sweeps = min(_useful_sweeps(batch), batch.objective.max_steps)
        return _in_lanes(batch, batch.matrices, n_sweeps, progress, crew) if n_sweeps else None
    return _on_active_rows(batch, progress, crew) if _suits_active_rows(batch) else None


def _suits_active_rows(batch: Batch) -> bool:
    """Sweeps are quick where the penalty is strong, or support vectors are not many more than
    features. Newton's factors are cheap on narrow data, though the plain hinge needs many of them.
    """
    objective, width = batch.objective, len(batch.penalty)
    is_squared = objective.loss == losses.SQUARED_HINGE
    if not objective.is_svm or (is_squared and (width <= _NARROW or not objective.allows_float32)):
        return False
    stiffness = objective.cost * batch.matrices.spreads.sum(axis=1).max()
    if stiffness < (5 if is_squared else width / 2) or batch.costs.shape[1] < width:
        return True
    sides = [np.count_nonzero(side, axis=1) for side in (batch.costs > 0, batch.costs < 0)]
    return stiffness < _STIFFEST_DENSE and np.minimum(*sides).mean() < max(3 * width, 100)


def _on_active_rows(batch: Batch, progress: Progress, crew: Crew) -> Array:
    costs, matrices, (n_problems, height) = batch.costs, batch.matrices, batch.costs.shape
    X, rows, entries = _rows_of(batch)
    w, slopes, z = np.zeros_like(progress.w), np.zeros_like(costs), np.zeros_like(costs)
    squared = batch.objective.loss == losses.SQUARED_HINGE
    # Newton's method is good at the squared hinge, so there it takes over soon. The plain hinge
    # gets about as long as the interior-point method would need.
    extra = min(50 * height, _EXTRA_VISITS) if squared else _EXTRA_VISITS + height * entries // 2
    most_visits = 10 * height + min(extra, _WORK_PER_CALL // entries)
    per_call = min(_WORK_PER_CALL // (most_visits * entries), n_problems // 4)  # for idle threads
    chances, rounds = np.full(n_problems, _CHANCES), np.zeros(n_problems, dtype=np.int64)

    def advance(problems: Array) -> None:
        active = np.empty(height, np.uint64)
        hinge_loops.descend(
            X, rows, costs, z, squared, most_visits, problems, active, slopes, w, chances
        )

    problems = np.arange(n_problems)
    for _ in range(min(_ROUNDS, batch.objective.max_steps)):
        rounds[problems] += 1
        crew.map(advance, [problems[span] for span in spans(len(problems), per_call)])
        z = matrices.forward(w)
        values = batch.evaluate(w, z)[0]
        allowed = batch.tolerance(values, batch.gains(w, values))
        problems = np.flatnonzero((batch.loss_gaps(z, slopes) > 0.7 * allowed) & (chances > 0))
        if not len(problems):
            break
    progress.offer(batch, np.arange(n_problems), w, slopes)
    progress.steps[:] = rounds * progress.converged  # the next solver gets the whole of max_iter
    return w


def _rows_of(batch: Batch) -> tuple[hinge_loops.Rows, Array, int]:
    """X as `hinge_loops` takes it, each problem's rows there, and the entries in a row."""
    matrices, none = batch.matrices, np.empty(0, batch.dtype)
    if isinstance(matrices, SparsePairs):
        rows = np.arange(batch.costs.size).reshape(batch.costs.shape)
        return (
            (none[None], *compressed(matrices.stacked)),
            rows,
            matrices.stacked.nnz // rows.size + 1,
        )
    assert isinstance(matrices, Dense)
    X = matrices.X, np.empty(0, np.uint64), np.empty(0, np.uint32), none
    return X, matrices.rows_of_X, matrices.X.shape[1]


def _useful_sweeps(batch: Batch) -> int:
    objective, n_rows, n_features = batch.objective, batch.costs.shape[1], len(batch.penalty)
    if objective.is_svm and n_rows < n_features:  # the dual is then the better conditioned
        return 3 * _SWEEPS
    stiffness = objective.cost * batch.matrices.spreads.sum()
    if objective.loss == losses.SQUARED or stiffness > _STIFFEST:
        return 0
    return _SWEEPS if objective.is_svm else _LOGISTIC_SWEEPS


def _in_lanes(
    batch: Batch, matrices: CommonSparse, n_sweeps: int, progress: Progress, crew: Crew
) -> Array:
    """Sparse rows overlap little, so a few sweeps of the dual finish an SVM, or nearly finish a
    logistic regression.
    """
    objective, (n_problems, n_rows) = batch.objective, batch.costs.shape
    sizes = n_rows, n_rows, matrices.X.shape[1], 4
    by_row, alphas, w, work = (aligned_lanes(size, batch.dtype) for size in sizes)
    by_row[:, :n_problems] = batch.costs.T
    w[0, :n_problems] = objective.intercept_is_free * progress.w[:, 0]
    rng, (gaps, values) = np.random.default_rng(0), work[2:, :n_problems]
    for sweep in range(1, n_sweeps + 1):
        crew.check()
        work[:] = 0
        arguments = matrices.norms, rng.permutation(n_rows), by_row, objective.loss, alphas, w, work
        lanes.descend(*matrices.by_row, *arguments)
        gains = np.maximum(batch.constant_values - values, 1e-3 * values)
        if objective.is_svm and (
            sweep == n_sweeps or np.all(gaps <= batch.tolerance(values, gains))
        ):
            slopes = np.copysign(alphas.T[:n_problems], -batch.costs, order="C")
            progress.offer(batch, np.arange(n_problems), w.T[:n_problems].copy(), slopes)
            progress.steps[progress.converged & (progress.steps == 0)] = sweep
            if progress.converged.all():
                break
    return w.T[:n_problems].copy()
