"""Processes that build variants. Passes and proofs are Python, which threads would run in turn."""

import contextlib
import os
from concurrent.futures import Executor

from regwise.cluster.executor import ClusterExecutor, cluster_workers


def build_workers(dask: str | None = None) -> contextlib.AbstractContextManager[Executor]:
    """One for each core, or those of the Dask scheduler at the address `dask`."""
    if dask is not None:
        return cluster_workers(dask)
    from regwise.build.pool import ProcessPool

    return ProcessPool(len(os.sched_getaffinity(0)))


def capacity(executor: Executor) -> int:
    """How many tasks it runs at once."""
    if isinstance(executor, ClusterExecutor):
        return executor.capacity
    return len(os.sched_getaffinity(0))


def notes_on(executor: Executor) -> list[str]:
    """What the user should know of the tasks that it has run."""
    return executor.notes if isinstance(executor, ClusterExecutor) else []
