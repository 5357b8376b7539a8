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
from polytomy.engines.interface import BinaryModels, Engine, FittedBlock, Job, Kept, RunBlocks

# Gets each block where it was fitted, before the next, and returns whatever is to be kept of it.
Consumer = Callable[[Engine, FittedBlock], Any]
# Does one task of a job. A task lists its units, such as the columns of one of an engine's blocks.
Work = Callable[[Any, Array, ThreadPool], Any]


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
    columns = np.arange(problems.n_columns) if columns is None else columns
    blocks = engine.blocks(columns) if len(columns) else []
    if schedule.verbose > 1 and engine.plan:
        say(f"The {engine.name} engine's plan: {engine.plan}")
    solve = with_cache(partial(_solve, consume), engine.inputs, schedule.memory)
    with progress("Fitting", len(columns), "columns", schedule.verbose) as advance:
        fitted = run_tasks(solve, engine, blocks, schedule.n_jobs, advance)
    report([item for variants in fitted for block in variants for item in block.warnings], problems)
    kept = [[variants[k].part for variants in fitted] for k in range(len(problems.subsets))]
    return Results(kept, np.concatenate(blocks) if blocks else columns)


def keep(engine: Engine, block: FittedBlock) -> Any:
    return block.part


def fit_models(engine: Engine, schedule: Schedule, kept: Kept | None = None) -> BinaryModels:
    """The models of the only variant. Those that are `kept` are not fitted again."""
    columns = np.arange(engine.problems.n_columns)
    if kept is None:
        (parts,), places = stream(engine, keep, schedule)
        return engine.assemble(parts, places)
    (parts,), places = stream(engine, keep, schedule, np.delete(columns, kept.columns))
    parts.append(engine.adopt(kept.models, kept.rows))
    return engine.assemble(parts, np.append(places, kept.columns))


def block_runner(engine: Engine, threads: ThreadPool, limit: int) -> RunBlocks:
    """For an engine that is itself part of a task. It runs at most `limit` blocks at once."""
    blocks = engine.blocks(np.arange(engine.problems.n_columns))

    def run(solve: Callable[[Array, ThreadPool], Any]) -> list[Any]:
        def solve_and_report(block: Array) -> Any:
            solved = solve(block, threads)
            engine.report(block, 1.0)
            return solved

        return threads.map(solve_and_report, blocks, limit)

    return run


def run_tasks(
    work: Work, job: Job, tasks: list[Array], n_jobs: int | None, advance: Advance
) -> list[Any]:
    if cluster := active_cluster() if n_jobs != 1 else None:
        return map_on_cluster(cluster, partial(_work_alone, work), job, tasks, advance)
    if not job.is_shared and joblib.effective_n_jobs(n_jobs) > 1:
        parallel = _ReportingParallel(tasks, advance, n_jobs)
        return parallel(delayed(_work_alone)(work, job, task) for task in tasks)
    shown: dict[int, Any] = {}  # how far each task, known by its first unit, has moved the bar

    def show(task: Array, share: float) -> None:
        done = int(16 * share * len(task)) / 16  # sixteenths add up without rounding
        if done > (before := shown.get(task[0], 0)):
            shown[task[0]] = done
            advance(done - before)

    job.listener = show
    with _threads_for(job, n_jobs) as threads:

        def work_and_report(task: Array) -> Any:
            result = work(job, task, threads)
            advance(len(task) - shown.get(task[0], 0))
            return result

        return threads.map(work_and_report, tasks, limit=job.concurrency)


def _work_alone(work: Work, job: Job, task: Array) -> Any:
    """For a scheduler that already keeps the cores busy."""
    with _threads_for(job, 1) as threads:
        return work(job, task, threads)


def _threads_for(job: Job, n_jobs: int | None) -> AbstractContextManager[ThreadPool]:
    """Any other learner keeps its own threads, and BLAS's."""
    return thread_pool(n_jobs) if job.is_shared else nullcontext(ThreadPool())


def _solve(
    consume: Consumer, engine: Engine, columns: Array, threads: ThreadPool
) -> list[FittedBlock]:
    """A block's variants, in order, as the consumer leaves them."""
    fitted = (
        block._replace(part=consume(engine, block)) for block in engine.solve(columns, threads)
    )
    return sorted(fitted, key=lambda block: block.variant)


def with_cache(work: Work, inputs: Any, memory: Any) -> Work:
    """`work` through the cache, if there is one. The job's `inputs` are hashed only once."""
    if memory is None:
        return work
    key = digest([work, inputs, sklearn.get_config()])
    if key is None:
        warnings.warn(
            "memory is not used, because a change in this learner or its data could go unnoticed: "
            "it holds something that can't be pickled, or uses a whole module of your own.",
            stacklevel=7,
        )
        return work
    memory = os.fspath(memory) if isinstance(memory, os.PathLike) else memory
    return partial(check_memory(memory).cache(_keyed, ignore=["work", "job", "threads"]), key, work)


def _keyed(key: str, work: Work, job: Job, task: Array, threads: ThreadPool) -> Any:
    return work(job, task, threads)


class _ReportingParallel(Parallel):
    """Reports finished tasks as they come, which works on backends without generator results."""

    def __init__(self, tasks: list[Array], advance: Advance, n_jobs: int | None) -> None:
        super().__init__(n_jobs=n_jobs)
        self.sizes, self.advance, self.n_reported = list(map(len, tasks)), advance, 0

    def print_progress(self) -> None:
        before, self.n_reported = self.n_reported, self.n_completed_tasks
        self.advance(sum(self.sizes[before : self.n_reported]))
