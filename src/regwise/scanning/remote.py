"""Scanning on a Dask cluster, whose workers must see the files where this machine does.

Sending a library to a worker would take longer than scanning it here.
"""

import os
from concurrent.futures import Executor, Future
from pathlib import Path

from regwise.cluster.executor import ClusterExecutor
from regwise.model.errors import ClusterError, WorkerLostError
from regwise.scanning.tasks import Result, Task, run_task


def submit(executor: Executor, task: Task) -> Future[Result]:
    if isinstance(executor, ClusterExecutor):
        return executor.submit(_run_on_the_same_file, task, _stamp(task.binary.path))
    return executor.submit(run_task, task)


def result_of(task: Task, submitted: Future[Result]) -> Result:
    try:
        return submitted.result()
    except WorkerLostError:
        problem = task.binary.problem(
            "some of it is left out: reading it kept killing Dask workers"
        )
        return Result(task.binary.file, [], [problem], set())


def _run_on_the_same_file(task: Task, stamp: tuple[int, int] | None) -> Result:
    if _stamp(task.binary.path) != stamp:
        raise ClusterError(
            f"a Dask worker on {os.uname().nodename} does not see this {task.binary.path}",
            help="scan a folder that the workers share at the same path, or leave out --dask",
        )
    return run_task(task)


def _stamp(path: Path) -> tuple[int, int] | None:
    """Whole seconds, which network file systems and `cp -p` both keep."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, int(status.st_mtime)
