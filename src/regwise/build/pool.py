"""An executor whose tasks run in fresh Pythons. Run as a module, this is one of them.

The standard library's pool would run the caller's main script again. With it or with loky's, a
signal to the process group leaves semaphores in /dev/shm or tracebacks from workers that were
starting, and one worker that runs out of memory costs every task.
"""

import functools
import gc
import pickle
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

import cloudpickle

from regwise.model.errors import WorkerLostError
from regwise.toolchain.worker_process import WorkerProcess, connection_to_regwise

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


class ProcessPool(ThreadPoolExecutor):
    """Each thread waits on a process of its own. They end with the `with`, whatever they do."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._workers: dict[int, WorkerProcess] = {}
        self._starting = threading.Lock()
        self._is_ending = False

    def submit(
        self, fn: Callable[Arguments, Value], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Value]:
        return super().submit(self._run, functools.partial(fn, *args, **kwargs))

    def __exit__(self, *_: object) -> None:
        with self._starting:
            self._is_ending = True
            for worker in list(self._workers.values()):
                worker.kill()
        self.shutdown(cancel_futures=True)
        for worker in self._workers.values():
            worker.stop()

    def _run(self, call: Callable[[], Value]) -> Value:
        worker = self._own_worker()
        try:
            outcome = worker.ask(pickle.dumps((sys.path, cloudpickle.dumps(call))))
        except WorkerLostError:
            self._workers.pop(threading.get_ident()).stop()
            raise
        value: Value
        value, error = pickle.loads(outcome)
        if error:
            raise error
        return value

    def _own_worker(self) -> WorkerProcess:
        thread = threading.get_ident()
        with self._starting:
            if self._is_ending:
                raise WorkerLostError("the workers were stopped")
            if thread not in self._workers:
                self._workers[thread] = WorkerProcess(__name__)
            return self._workers[thread]


def _serve() -> None:
    # Passes and proofs make many objects, and hardly any cycles.
    gc.set_threshold(200_000)
    connection = connection_to_regwise()
    while True:
        sys.path[:], call = pickle.loads(connection.recv_bytes())
        try:
            outcome = cloudpickle.dumps((pickle.loads(call)(), None))
        except Exception as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            outcome = cloudpickle.dumps((None, error))
        connection.send_bytes(outcome)


if __name__ == "__main__":
    _serve()
