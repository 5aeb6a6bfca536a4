"""The debug twin: the user's source compiled with `-G`, as far as PTX, beside the real build."""

import functools
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

from regwise.hardware.gpus import default_arch
from regwise.model.errors import RegwiseError
from regwise.toolchain.children import Child
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.nvcc_flags import read_flags
from regwise.toolchain.running import run_tool

GRACE_SECONDS = 20.0
"""The twin may take this long, and as long again as the real build took, once it is waited for."""

# Headers may choose other code under this macro, and the twin must compute what the build does.
_DEBUG_FLAGS = ("-G", "-Xcompiler=-U__CUDACC_DEBUG__", "-w")
_OPTIMISING = ("-dopt", "--dopt")
_PASSING_ON = ("-Xptxas", "--ptxas-options", "-Xcicc", "-Xcompiler", "--compiler-options")
_SUPERSEDED = (*_OPTIMISING, "-G", "--device-debug", "-lineinfo", "--generate-line-info")


class Twin:
    """A compile under way. Made by `start_twin`; any thread may wait for it."""

    def __init__(self, source: Path, flags: Sequence[str], arch: str | None) -> None:
        self._started = time.monotonic()
        self._deadline: float | None = None
        self._result: Future[str] = Future()
        self._lock = threading.Lock()
        self._compiler: Child | None = None
        self._cancelled = False
        threading.Thread(target=self._compile, args=(source, flags, arch), daemon=True).start()

    def ptx(self) -> str:
        """Raises `RegwiseError`, saying why, if there is none in time."""
        now = time.monotonic()
        if self._deadline is None:
            self._deadline = now + (now - self._started) + GRACE_SECONDS
        try:
            return self._result.result(max(0, self._deadline - now))
        except TimeoutError:
            self.cancel()
            seconds = self._deadline - self._started
            raise RegwiseError(f"it was not compiled in {seconds:.0f} s") from None

    def cancel(self) -> None:
        """Stop the compiler, if it still runs."""
        with self._lock:
            self._cancelled = True
            if self._compiler:
                self._compiler.kill()

    def _compile(self, source: Path, flags: Sequence[str], arch: str | None) -> None:
        try:
            if arch is None and not read_flags(flags, Path()).target_options:
                arch = default_arch()
            debug_flags = (*_unoptimised(flags), *_DEBUG_FLAGS)
            run = functools.partial(run_tool, started=self._follow)
            self._result.set_result(compile_to_ptx(source, debug_flags, arch, run=run).ptx)
        except Exception as error:
            self._result.set_exception(error)

    def _follow(self, compiler: Child) -> None:
        with self._lock:
            if self._cancelled:
                raise RegwiseError("its compile was stopped")
            self._compiler = compiler


def start_twin(source: Path, flags: Sequence[str] = (), arch: str | None = None) -> Twin:
    """Begin the compile and return at once. Give what `make_request` is given."""
    return Twin(source, flags, arch)


def _unoptimised(flags: Sequence[str]) -> list[str]:
    """With `-dopt`, `-G` describes no variables; beside `-lineinfo` it gives a warning."""
    return [
        flag
        for before, flag in zip(("", *flags), flags, strict=False)
        if before in _PASSING_ON
        or (before not in _OPTIMISING and flag.partition("=")[0] not in _SUPERSEDED)
    ]
