"""Forked processes for the command line, which has no threads yet, and no time for a fresh Python.

A caller of `regwise.scan` may hold threads and a GPU, so it gets threads instead.
"""

import contextlib
import ctypes
import os
import signal
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from pathlib import Path

from regwise.binary.files import reading_threads
from regwise.model.errors import RegwiseError

_MOST_WORKERS = 3
"""Each holds a whole cubin, and more would wait for the one process that names the kernels."""
_SMALL_BYTES = 4 << 20
"""A file of this size is read in about the time that it takes to start the processes."""
_PR_SET_PDEATHSIG = 1


def workers_for(paths: Iterable[str]) -> contextlib.AbstractContextManager[Executor]:
    sizes = (path.stat().st_size if path.is_file() else _SMALL_BYTES for path in map(Path, paths))
    return reading_threads() if sum(sizes) < _SMALL_BYTES else forked_workers()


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
