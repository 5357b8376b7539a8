"""Running blocks on the Dask cluster that joblib has been pointed at."""

import sys
from collections.abc import Callable
from typing import Any

import sklearn
from joblib.parallel import get_active_backend

from polytomy._types import Array
from polytomy.engines.interface import Job


def active_cluster() -> Any:
    """The backend behind `parallel_config(backend="dask")`, if a fit should use it."""
    if "distributed" not in sys.modules:
        return None
    from distributed import Client, get_worker

    backend = get_active_backend()[0]
    try:
        get_worker()
    except ValueError:
        return backend if isinstance(getattr(backend, "client", None), Client) else None
    return None  # this fit is itself a task, of a search that already fills the cluster


def map_on_cluster(
    backend: Any,
    solve: Callable[[Job, Array], Any],
    job: Job,
    blocks: list[Array],
    advance: Callable[[int], Any],
) -> list[Any]:
    """Solve every block on the cluster.

    The data travels as the result of one task. Each worker fetches it once, and unlike scattered
    data it can be made again if every worker that holds it dies.
    """
    import dask
    from distributed import as_completed

    client = backend.client
    options = backend.submit_kwargs | {"pure": False}  # such as workers, resources and retries
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        data = client.submit(_share, job, **options)
    tasks = client.map(
        _solve_block, blocks, job=data, solve=solve, config=sklearn.get_config(), **options
    )
    sizes = {task.key: len(block) for task, block in zip(tasks, blocks, strict=True)}
    solved = {}
    try:
        for task, result in as_completed(tasks, with_results=True, loop=client.loop):
            solved[task.key] = result
            advance(sizes[task.key])
            task.release()
    finally:
        client.cancel([*tasks, data])
    return [solved[key] for key in sizes]


def _share(job: Job) -> Job:
    return job


def _solve_block(columns: Array, job: Job, solve: Any, config: dict[str, Any]) -> Any:
    with sklearn.config_context(**config):
        return solve(job, columns)
