"""Forked processes for the command line, which has no threads yet, and no time for a fresh Python.

A caller of `regwise.scan` may hold threads and a GPU, so it gets threads instead.
"""

import contextlib
import ctypes
import os
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor

from regwise.binary.files import reading_threads
from regwise.model.errors import RegwiseError
from regwise.scanning.tasks import Task, plan_scan

_MOST_WORKERS = 3
"""Each holds a whole cubin, and more would wait for the one process that names the kernels."""
_LITTLE_BYTES = 64 << 20
"""Of cubins, once expanded. For fewer, starting the processes takes longer than they save."""
_PR_SET_PDEATHSIG = 1


def workers_for(
    paths: Sequence[str], arch: str | None
) -> contextlib.AbstractContextManager[Executor]:
    return reading_threads() if _is_little(paths, arch) else forked_workers()


def _is_little(paths: Sequence[str], arch: str | None) -> bool:
    """Folders and wheels count as large, since sizing them up is itself much of the work."""
    if any(map(os.path.isdir, paths)):
        return False
    size = 0
    for task in plan_scan(paths, arch):
        if isinstance(task, Task):
            size += sum(image.size for image in task.images or ())
            if task.images is None or size > _LITTLE_BYTES:
                return False
    return True


@contextlib.contextmanager
def forked_workers() -> Iterator[Executor]:
    """They start with the first task, and end with the block or with this process."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    count = min(len(os.sched_getaffinity(0)), _MOST_WORKERS)
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _follow, (os.getpid(),))
    try:
        yield pool
    except BaseException as error:
        for worker in multiprocessing.active_children():
            worker.kill()
        if isinstance(error, BrokenExecutor):
            raise RegwiseError(
                "a process that was reading the files was killed",
                help="scan again, if memory ran out or a file was being rewritten",
            ) from None
        raise
    finally:
        pool.shutdown()


def _follow(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)
