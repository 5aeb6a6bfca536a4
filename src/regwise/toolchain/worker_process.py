"""Another Python that runs a module of regwise, and answers messages over a socket."""

import contextlib
import socket
import subprocess
import sys
import tempfile
from multiprocessing.connection import Connection

from regwise.model.errors import WorkerLostError
from regwise.toolchain.children import Child


class WorkerProcess:
    def __init__(self, module: str) -> None:
        ours, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as stack:
            self._connection = stack.enter_context(Connection(ours.detach()))
            self._errors = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
            # -P keeps the user's folder off the import path; a session of its own keeps Ctrl-C for
            # regwise to handle; what kernels print is dropped.
            child = Child(
                [sys.executable, "-P", "-m", module, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._errors,
                start_new_session=True,
            )
            self._process = stack.enter_context(child)
            self._resources = stack.pop_all()

    def ask(self, request: bytes, seconds: float | None = None) -> bytes:
        """Raises `WorkerLostError` if it has ended, or takes too long. Then `stop` it."""
        try:
            self._connection.send_bytes(request)
            if self._connection.poll(seconds):
                return self._connection.recv_bytes()
        except (EOFError, OSError):
            status = self._process.wait()
            self._errors.seek(0)
            last_words = "".join(self._errors.read().splitlines()[-1:])
            raise WorkerLostError(
                f"the worker ended with status {status} {last_words}".strip(),
                help="if memory ran out, use fewer cores, as with `taskset -c 0-3 regwise ...`",
            ) from None
        raise WorkerLostError(f"it was still running after {seconds:.0f} s")

    def kill(self) -> None:
        """From any thread, to end the wait of one that asks."""
        self._process.kill()

    def stop(self) -> None:
        self._resources.close()


def connection_to_regwise() -> Connection:
    """For the worker's module to call."""
    return Connection(int(sys.argv[1]))
