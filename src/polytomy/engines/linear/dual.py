"""Dual coordinate descent, where it gets further than Newton's method would in the same time."""

import numpy as np

from polytomy._threads import ThreadPool, spans
from polytomy._types import Array
from polytomy.engines.linear import hinge_loops, losses, sweeps
from polytomy.engines.linear.batch import Batch, Progress
from polytomy.engines.linear.matrices import CommonSparse, Dense, SparsePairs
from polytomy.engines.linear.trail import Trail
from polytomy.engines.sparse_product import compressed

# Sweeps can finish an SVM. A logistic regression only gets a start for Newton's method from them.
_SVM_SWEEPS, _LOGISTIC_SWEEPS = 1000, 10
_PATIENCE = 100  # sweeps, in which some open problem's relative gap must halve
_ROUNDS = 12  # each cuts the largest violation tenfold
_CHANCES = 2  # rounds that a problem may end by running out of visits
_EXTRA_VISITS = 20_000  # about what starting another solver costs
_VISIT = 100  # what reaching a row costs, in entries
_WORK_PER_CALL = 2 * 10**9  # visits x features, a fraction of a second: Ctrl-C waits for a call


def descend(
    batch: Batch, progress: Progress, trail: Trail, threads: ThreadPool
) -> tuple[Array, Array]:
    """Solve what it can. Returns w and the slopes, as a start for the next solver."""
    start = trail.dual(batch) if trail.points else None
    if isinstance(batch.matrices, CommonSparse):
        start = _on_all_rows(batch, batch.matrices, progress, start, threads)
    w, slopes = start or (np.zeros_like(progress.w), np.zeros_like(batch.costs))
    if batch.objective.is_svm and not progress.converged.all():
        _on_active_rows(batch, progress, threads, w, slopes)
    return w, slopes


def _on_active_rows(
    batch: Batch, progress: Progress, threads: ThreadPool, w: Array, slopes: Array
) -> None:
    """Go on from `w` and `slopes`, in place."""
    costs, matrices, (n_problems, height) = batch.costs, batch.matrices, batch.costs.shape
    X, entries = _rows_of(batch)
    z = matrices.forward(w) if w.any() else np.zeros_like(costs)
    squared = batch.objective.loss == losses.SQUARED_HINGE
    extra = _visits_of_next_solver(batch, entries)
    work = entries + _VISIT
    most_visits = 10 * height + min(extra, _WORK_PER_CALL // work)
    per_call = min(_WORK_PER_CALL // (most_visits * work), n_problems // 4)  # for idle threads
    chances, rounds = np.full(n_problems, _CHANCES), np.zeros(n_problems, dtype=np.int64)
    state = hinge_loops.State(costs, z, slopes, w, chances, squared)

    def advance(problems: Array) -> None:
        hinge_loops.descend(X, state, problems, most_visits, np.empty(height, np.uint64))

    problems = np.flatnonzero(~progress.converged)
    for _ in range(min(_ROUNDS, batch.objective.max_steps)):
        rounds[problems] += 1
        threads.map(advance, [problems[span] for span in spans(len(problems), per_call)])
        z[:] = matrices.forward(w)
        values = batch.evaluate(w, z)[0]
        allowed = batch.tolerance(values, batch.gains(w, values))
        is_open = batch.loss_gaps(z, slopes) > 0.7 * allowed
        problems = problems[is_open[problems] & (chances[problems] > 0)]
        if not len(problems):
            break
    progress.offer(batch, np.arange(n_problems), w, slopes)
    progress.steps += rounds * progress.converged  # the next solver gets the whole of max_iter


def _visits_of_next_solver(batch: Batch, entries: int) -> int:
    """A round may take about as long as the solver that would take over."""
    height, is_squared = batch.costs.shape[1], batch.objective.loss == losses.SQUARED_HINGE
    size = min(height, len(batch.penalty))
    if isinstance(batch.matrices, Dense):
        return min(50 * height, _EXTRA_VISITS // 4) + size**2 // (8 if is_squared else 4)
    # A visit to a sparse row is cheap beside any factorisation.
    extra = min(50 * height, _EXTRA_VISITS) if is_squared else _EXTRA_VISITS + height * entries // 2
    return extra + isinstance(batch.matrices, CommonSparse) * height * size // 2


def _rows_of(batch: Batch) -> tuple[hinge_loops.Rows, int]:
    """X as `hinge_loops` takes it, and the entries in a row."""
    matrices, none = batch.matrices, np.empty(0, batch.dtype)
    if isinstance(matrices, SparsePairs):
        rows, stacked = np.arange(batch.costs.size).reshape(batch.costs.shape), matrices.stacked
        return hinge_loops.Rows(rows, none[None], compressed(stacked)), stacked.nnz // rows.size + 1
    if isinstance(matrices, CommonSparse):
        rows = np.arange(batch.costs.shape[1])[None]
        return hinge_loops.Rows(rows, none[None], matrices.by_row), matrices.X.nnz // rows.size + 1
    assert isinstance(matrices, Dense)
    unused = np.empty(0, np.uint64), np.empty(0, np.uint32), none
    return hinge_loops.Rows(matrices.rows_of_X, matrices.X, unused), matrices.X.shape[1]


def _on_all_rows(
    batch: Batch,
    matrices: CommonSparse,
    progress: Progress,
    start: tuple[Array, Array] | None,
    threads: ThreadPool,
) -> tuple[Array, Array]:
    """Sparse rows overlap little, so a few sweeps of the dual finish an SVM, or nearly finish a
    logistic regression.
    """
    objective, n_problems = batch.objective, len(batch)
    n_sweeps = min(_SVM_SWEEPS if objective.is_svm else _LOGISTIC_SWEEPS, objective.max_steps)
    rows = sweeps.Rows(matrices.by_row, matrices.norms, 0.0)
    state = sweeps.State.blank(objective.loss, matrices.X.shape, batch.dtype)
    w, duals = state.w[:-1, :n_problems].T, state.duals[:, :n_problems].T
    state.costs[:, :n_problems] = batch.costs.T
    w[:, 0] = objective.intercept_is_free * progress.w[:, 0]
    if start:
        w[:], duals[:] = start[0], -start[1]
    gaps, values = state.work[sweeps.GAPS, :n_problems], state.work[sweeps.OBJECTIVES, :n_problems]
    to_beat = np.full(n_problems, np.inf)  # the gaps at which a proof is worth another try
    records, last = np.ones(n_problems), _PATIENCE
    for sweep in range(1, n_sweeps + 1):
        threads.check()
        sweeps.advance(rows, state, sweep)
        if (is_record := (gaps < records * values / 2) & ~progress.converged).any():
            records[is_record], last = (gaps / values)[is_record], sweep + _PATIENCE
        is_last = sweep == min(last, n_sweeps)
        gains = np.maximum(batch.constant_values - values, 1e-3 * values)
        is_due = progress.converged | (gaps <= np.fmin(batch.tolerance(values, gains), to_beat))
        # After the last sweep, a proof spares all but the stragglers any further work.
        if objective.is_svm and (is_last or is_due.all()):
            found, to_beat = (w.copy(), np.negative(duals, order="C")), gaps / 2
            progress.offer(batch, np.arange(n_problems), *found)
            progress.steps[progress.converged & (progress.steps == 0)] = sweep
            if is_last or progress.converged.all():
                return found
    return w.copy(), np.negative(duals, order="C")
