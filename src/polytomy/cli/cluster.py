"""`--scheduler`: fitting on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

import joblib

from polytomy._checks import counted
from polytomy._extras import require
from polytomy.cli.messages import say


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send the fits in this context to a Dask scheduler, if there is one."""
    if address is None:
        yield
        return
    distributed = require("distributed", extra="dask", purpose="--scheduler")
    with distributed.Client(address) as client, joblib.parallel_config(backend="dask"):
        n_workers = len(client.nthreads())
        waiting = "" if n_workers else "; waiting for one to join"
        say(f"cluster: {counted(n_workers, 'worker')} at {address}{waiting}")
        yield
