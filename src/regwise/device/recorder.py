"""Running the user's program with the recorder inside it."""

import contextlib
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from regwise.device.native_code import probes_cubin, recorder_library
from regwise.hardware.gpus import local_gpus, require_gpu
from regwise.model.errors import RegwiseError
from regwise.model.recording import FORMAT, MANIFEST, Manifest, Recording, Sample
from regwise.storage.atomic import write_atomically
from regwise.storage.cache import file_stamp
from regwise.storage.text import printable

_PARTS = ("processes", "code", "memory")
_COUNTER = "used"


def run_recorded(
    command: Sequence[str], folder: Path, *, size_limit: int, kernel: str | None, quiet: bool
) -> None:
    """Record `command` into `folder`. With `quiet`, its standard output goes to standard error."""
    stamp = program_stamp(command)
    if os.environ.get("CUDA_INJECTION64_PATH"):
        raise RegwiseError(
            "another tool is already injected through CUDA_INJECTION64_PATH",
            help="run regwise outside Nsight and other profilers, or unset that variable",
        )
    require_gpu()
    # Named as text, so that the manifest stays valid JSON whatever bytes the arguments hold.
    words = tuple(map(printable, command))
    manifest = Manifest(format=FORMAT, id=secrets.token_hex(16), command=words, program_stamp=stamp)
    files = {f"{gpu.arch}.cubin": probes_cubin(gpu.arch) for gpu in local_gpus()}
    files["recorder.so"] = recorder_library()
    _start_afresh(folder, manifest)
    # Not in the system's folder for temporary files, from which clusters often let nothing run.
    with tempfile.TemporaryDirectory(prefix=".tools-", dir=folder.resolve()) as tools:
        for name, content in files.items():
            Path(tools, name).write_bytes(content)
        environment = {
            **os.environ,
            "CUDA_INJECTION64_PATH": str(Path(tools, "recorder.so")),
            "REGWISE_PROBES": tools,
            "REGWISE_RECORDING": str(folder.resolve()),
            "REGWISE_SIZE_LIMIT": str(min(size_limit, shutil.disk_usage(folder).free // 2)),
            "REGWISE_KERNELS": _loosened(kernel or ""),
        }
        status = _run(command, environment, quiet)
    _write_manifest(folder, msgspec.structs.replace(manifest, exit_status=status))


def program_stamp(command: Sequence[str]) -> str:
    if not command:
        raise RegwiseError("no program was given", help="as in `regwise record -- ./solver in.dat`")
    program = shutil.which(command[0])
    if program is None:
        here = Path(command[0]).is_file() and os.sep not in command[0]
        raise RegwiseError(
            f"{command[0]} is not a program that can be run",
            help=f"write it as ./{command[0]}" if here else "check its path and permissions",
        )
    return file_stamp(Path(program))


def keep_only(recording: Recording, samples: Iterable[Sample]) -> None:
    """Delete the other snapshots, and the memory that only they, or unfinished ones, refer to."""
    kept = {sample.file: sample.snapshot for sample in samples}
    for kernel in recording.kernels:
        for sample in kernel.samples:
            if sample.file not in kept:
                (recording.folder / sample.file).unlink()
    regions = [region for snapshot in kept.values() for region in snapshot.regions]
    needed = {digest for region in regions for digest in (*region.before, *region.after)}
    for chunk in (recording.folder / "memory").iterdir():
        if chunk.name not in needed:
            chunk.unlink()


def _loosened(pattern: str) -> str:
    """A glob for the recorder, which matches all that `pattern` does however names are spaced."""
    return "" if "[" in pattern else re.sub(r"\W+", "*", pattern)


def _start_afresh(folder: Path, manifest: Manifest) -> None:
    if folder.exists() and not (folder / MANIFEST).is_file() and any(folder.iterdir()):
        raise RegwiseError(
            f"{folder} holds other files than a recording", help="choose another folder with -o"
        )
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)  # it holds the program's data
    _write_manifest(folder, manifest)
    for part in _PARTS:
        if (folder / part).exists():
            shutil.rmtree(folder / part)
        (folder / part).mkdir()
    write_atomically(folder / _COUNTER, bytes(8))


def _write_manifest(folder: Path, manifest: Manifest) -> None:
    write_atomically(folder / MANIFEST, msgspec.json.encode(manifest))


def _run(command: Sequence[str], environment: dict[str, str], quiet: bool) -> int:
    output = sys.__stderr__ if quiet else None
    program = subprocess.Popen(command, env=environment, stdout=output, close_fds=False)
    with _passing_signals_to(program):
        return program.wait()


@contextlib.contextmanager
def _passing_signals_to(program: subprocess.Popen[bytes]) -> Iterator[None]:
    """The program decides what a signal means. The terminal has already sent it Ctrl-C."""
    before = {}
    if threading.current_thread() is threading.main_thread():
        before[signal.SIGINT] = signal.signal(signal.SIGINT, lambda *_: None)
        before[signal.SIGTERM] = signal.signal(signal.SIGTERM, lambda *_: program.terminate())
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
