"""Runs an engine's blocks on threads, through joblib or on Dask, and streams out their results."""

import os
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import joblib
import numpy as np
import sklearn
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_memory

from polytomy._progress import Advance, progress, say
from polytomy._threads import ThreadPool, thread_pool
from polytomy._types import Array
from polytomy.engines.cluster import active_cluster, map_on_cluster
from polytomy.engines.column_warnings import report
from polytomy.engines.identity import digest
from polytomy.engines.interface import BinaryModels, Engine, FittedBlock, Kept

# Gets each block where it was fitted, before the next, and returns whatever is to be kept of it.
Consumer = Callable[[Engine, FittedBlock], Any]
_Solve = Callable[[Engine, Array, ThreadPool], list[FittedBlock]]


class Schedule(NamedTuple):
    """The classifiers' parameters of these names."""

    n_jobs: int | None = None
    memory: Any = None
    verbose: int = 0


class Results(NamedTuple):
    kept: list[list[Any]]  # for each variant, what the consumer returned for each block
    columns: Array  # of the blocks, end to end


def stream(
    engine: Engine, consume: Consumer, schedule: Schedule, columns: Array | None = None
) -> Results:
    """Fit all columns, or some, for every variant."""
    problems = engine.problems
    columns = np.arange(problems.targets.code.n_columns) if columns is None else columns
    blocks = engine.blocks(columns) if len(columns) else []
    if schedule.verbose > 1 and engine.plan:
        say(f"The {engine.name} engine's plan: {engine.plan}")
    solve = _solver(engine, consume, schedule.memory)
    with progress("Fitting", len(columns), "columns", schedule.verbose) as advance:
        fitted = _run(solve, engine, blocks, schedule.n_jobs, advance)
    report([item for variants in fitted for block in variants for item in block.warnings], problems)
    kept = [[variants[k].part for variants in fitted] for k in range(len(problems.subsets))]
    return Results(kept, np.concatenate(blocks) if blocks else columns)


def keep(engine: Engine, block: FittedBlock) -> Any:
    return block.part


def fit_models(engine: Engine, schedule: Schedule, kept: Kept | None = None) -> BinaryModels:
    """The models of the only variant. Those that are `kept` are not fitted again."""
    columns = np.arange(engine.problems.targets.code.n_columns)
    if kept is None:
        (parts,), places = stream(engine, keep, schedule)
        return engine.assemble(parts, places)
    (parts,), places = stream(engine, keep, schedule, np.delete(columns, kept.columns))
    parts.append(engine.adopt(kept.models, kept.rows))
    return engine.assemble(parts, np.append(places, kept.columns))


def _run(
    solve: _Solve, engine: Engine, blocks: list[Array], n_jobs: int | None, advance: Advance
) -> list[list[FittedBlock]]:
    if cluster := active_cluster() if n_jobs != 1 else None:
        return map_on_cluster(cluster, partial(_solve_alone, solve), engine, blocks, advance)
    if not engine.is_shared and joblib.effective_n_jobs(n_jobs) > 1:
        parallel = _ReportingParallel(n_jobs=n_jobs)
        parallel.on_done = partial(_advance_to, np.cumsum([0, *map(len, blocks)]), [0], advance)
        return parallel(delayed(_solve_alone)(solve, engine, block) for block in blocks)
    shown: dict[int, Any] = {}  # how far each block, known by its first column, has moved the bar

    def show(block: Array, share: float) -> None:
        done = int(16 * share * len(block)) / 16  # sixteenths add up without rounding
        if done > (before := shown.get(block[0], 0)):
            shown[block[0]] = done
            advance(done - before)

    engine.listener = show
    with _threads_for(engine, n_jobs) as threads:

        def solve_and_report(block: Array) -> list[FittedBlock]:
            fitted = solve(engine, block, threads)
            advance(len(block) - shown.get(block[0], 0))
            return fitted

        return threads.map(solve_and_report, blocks, limit=engine.concurrency)


def _solve_alone(solve: _Solve, engine: Engine, columns: Array) -> list[FittedBlock]:
    """Solve a block as one task of a scheduler that already keeps the cores busy."""
    with _threads_for(engine, 1) as threads:
        return solve(engine, columns, threads)


def _threads_for(engine: Engine, n_jobs: int | None) -> AbstractContextManager[ThreadPool]:
    """Any other learner keeps its own threads, and BLAS's."""
    return thread_pool(n_jobs) if engine.is_shared else nullcontext(ThreadPool())


def _solve(
    key: str | None, consume: Consumer, engine: Engine, columns: Array, threads: ThreadPool
) -> list[FittedBlock]:
    """A block's variants, in order, as the consumer leaves them. `key` is for the cache."""
    fitted = (
        block._replace(part=consume(engine, block)) for block in engine.solve(columns, threads)
    )
    return sorted(fitted, key=lambda block: block.variant)


def _solver(engine: Engine, consume: Consumer, memory: Any) -> _Solve:
    """`_solve`, through the cache if there is one. The data is hashed once, not per block."""
    if memory is None:
        return partial(_solve, None, consume)
    earlier = getattr(engine, "earlier", None)  # the models that `partial_fit` updates
    key = digest([type(engine), engine.problems, consume, earlier, sklearn.get_config()])
    if key is None:
        warnings.warn(
            "memory is not used, because a change in this learner or its data could go unnoticed: "
            "it holds something that can't be pickled, or uses a whole module of your own.",
            stacklevel=7,
        )
        return partial(_solve, None, consume)
    memory = os.fspath(memory) if isinstance(memory, os.PathLike) else memory
    cached = check_memory(memory).cache(_solve, ignore=["consume", "engine", "threads"])
    return partial(cached, key, consume)


class _ReportingParallel(Parallel):
    """Reports finished tasks as they come, which works on backends without generator results."""

    on_done: Callable[[int], None]

    def print_progress(self) -> None:
        self.on_done(self.n_completed_tasks)


def _advance_to(totals: Array, reported: list[int], advance: Advance, n_done: int) -> None:
    advance(int(totals[n_done] - totals[reported[0]]))
    reported[0] = n_done
