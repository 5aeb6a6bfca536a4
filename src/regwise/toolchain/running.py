"""Running a tool to its end."""

import errno
import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from regwise.model.errors import RegwiseError
from regwise.toolchain.children import Child


def run_tool(
    path: Path,
    args: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    timeout: float | None = None,
    env: Mapping[str, str] | None = None,
    scratch: Path | None = None,
    started: Callable[[Child], None] = lambda child: None,
) -> subprocess.CompletedProcess[str]:
    """Run a tool to its end and capture what it prints. The caller judges the exit status.

    A compiler that is killed leaves its temporary files, so give it a `scratch` folder for them.
    A full disk raises `OSError`, so that no caller takes it for a fault of the input.
    """
    if scratch:
        env = {**(os.environ if env is None else env), "TMPDIR": str(scratch)}
    try:
        child = Child(
            [path, *args],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise RegwiseError(
            f"cannot run {path}", detail=str(error), help="run `regwise doctor`"
        ) from None
    with child:
        started(child)
        try:
            output, errors = child.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise RegwiseError(f"{path.name} did not finish in {timeout:g} s") from None
    if child.returncode and (number := _lack_of_room(child.returncode, errors, scratch)):
        raise OSError(number, os.strerror(number))
    return subprocess.CompletedProcess(child.args, child.returncode, output, errors)


def _lack_of_room(status: int, errors: str, scratch: Path | None) -> int | None:
    """The error's number, if that is why a tool failed."""
    # nvcc's front end crashes, without a word, if the disk fills while it writes PTX.
    if status == 128 + signal.SIGSEGV and scratch and not shutil.disk_usage(scratch).free:
        return errno.ENOSPC
    if status == -signal.SIGXFSZ or "File size limit exceeded" in errors:
        return errno.EFBIG
    return next((n for n in (errno.ENOSPC, errno.EDQUOT) if os.strerror(n) in errors), None)
