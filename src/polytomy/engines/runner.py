"""Runs an engine's blocks: on threads, through joblib, or on a Dask cluster."""

import os
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import joblib
import numpy as np
import sklearn
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_memory

from polytomy._progress import Advance, progress
from polytomy._threads import ThreadPool, thread_pool
from polytomy._types import Array
from polytomy.engines.cluster import active_cluster, map_on_cluster
from polytomy.engines.column_warnings import report
from polytomy.engines.identity import digest
from polytomy.engines.interface import BinaryModels, Engine, Kept, Solved

Solve = Callable[[Engine, Array, ThreadPool], Solved]


def fit_banks(
    engine: Engine,
    *,
    n_jobs: int | None,
    memory: Any,
    verbose: int,
    kept: Kept | None = None,
) -> list[BinaryModels]:
    """One bank for each subset of the rows. `kept` is only for a single subset."""
    columns = np.arange(engine.problems.targets.code.n_columns)
    if kept:
        columns = np.delete(columns, kept.columns)
    blocks = engine.blocks(columns) if len(columns) else []
    with progress("Fitting", len(columns), "columns", verbose) as advance:
        solved = _run(_solver(engine, memory), engine, blocks, n_jobs, advance)
    report([warning for block in solved for warning in block.column_warnings], engine.problems)
    if kept:
        solved.append(Solved([engine.adopt(kept.models, kept.rows)], []))
        blocks.append(kept.columns)
    places = np.concatenate(blocks) if blocks else columns
    # Popping lets go of each subset's parts as soon as they have been copied into its bank.
    return [
        engine.assemble([block.parts.pop(0) for block in solved], places)
        for _ in engine.problems.subsets
    ]


def _run(
    solve: Solve, engine: Engine, blocks: list[Array], n_jobs: int | None, advance: Advance
) -> list[Solved]:
    cluster = active_cluster() if n_jobs != 1 else None
    if cluster:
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

        def solve_and_report(block: Array) -> Solved:
            solved = solve(engine, block, threads)
            advance(len(block) - shown.get(block[0], 0))
            return solved

        return threads.map(solve_and_report, blocks, limit=engine.concurrency)


def _solve_alone(solve: Solve, engine: Engine, columns: Array) -> Solved:
    """Solve a block as one task of a scheduler that already keeps the cores busy."""
    with _threads_for(engine, 1) as threads:
        return solve(engine, columns, threads)


def _threads_for(engine: Engine, n_jobs: int | None) -> AbstractContextManager[ThreadPool]:
    """Any other learner keeps its own threads, and BLAS's."""
    return thread_pool(n_jobs) if engine.is_shared else nullcontext(ThreadPool())


def _solve(key: str | None, engine: Engine, columns: Array, threads: ThreadPool) -> Solved:
    return engine.solve(columns, threads)


def _solver(engine: Engine, memory: Any) -> Solve:
    """`engine.solve`, through the cache if there is one. The data is hashed once, not per block."""
    if memory is None:
        return partial(_solve, None)
    problems = engine.problems
    earlier = getattr(engine, "earlier", None)  # the models that `partial_fit` updates
    key = digest([type(engine), problems, earlier, sklearn.get_config()])
    if key is None:
        warnings.warn(
            "memory is not used, because a change in this learner or its data could go unnoticed: "
            "it holds something that can't be pickled, or uses a whole module of your own.",
            stacklevel=6,
        )
        return partial(_solve, None)
    memory = os.fspath(memory) if isinstance(memory, os.PathLike) else memory
    return partial(check_memory(memory).cache(_solve, ignore=["engine", "crew"]), key)


class _ReportingParallel(Parallel):
    """Reports finished tasks as they come, which works on backends without generator results."""

    on_done: Callable[[int], None]

    def print_progress(self) -> None:
        self.on_done(self.n_completed_tasks)


def _advance_to(totals: Array, reported: list[int], advance: Advance, n_done: int) -> None:
    advance(int(totals[n_done] - totals[reported[0]]))
    reported[0] = n_done
