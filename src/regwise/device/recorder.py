"""Running the user's program with the recorder inside it."""

import contextlib
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from regwise.device.native_code import probes_cubin, recorder_library
from regwise.device.recording_folder import drafting, publish
from regwise.device.signal_relay import SignalRelay
from regwise.hardware.gpus import local_gpus, require_gpu
from regwise.model.errors import RegwiseError
from regwise.model.recording import FORMAT, Manifest
from regwise.storage.cache import file_stamp
from regwise.storage.text import printable
from regwise.toolchain.children import Child


@contextlib.contextmanager
def running_recorded(
    command: Sequence[str], folder: Path, *, size_limit: int, kernel: str | None, quiet: bool
) -> Iterator[Path]:
    """Record `command` into `folder`, and give where the recording went, to have for the block.

    With `quiet`, the program's standard output goes to standard error.
    """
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
    relay = SignalRelay()
    with drafting(folder) as draft:
        # Not in the system's folder for temporary files, from which clusters often let nothing run.
        for name, content in files.items():
            (draft / name).write_bytes(content)
        environment = {
            **os.environ,
            "CUDA_INJECTION64_PATH": str(draft / "recorder.so"),
            "REGWISE_PROBES": str(draft),
            "REGWISE_RECORDING": str(draft),
            "REGWISE_SIZE_LIMIT": str(min(size_limit, shutil.disk_usage(draft).free // 2)),
            "REGWISE_KERNELS": _loosened(kernel or ""),
        }
        output = sys.__stderr__ if quiet else None
        with (
            relay.catching(),
            Child(command, env=environment, stdout=output, close_fds=False) as program,
        ):
            relay.lead_to(program)
            ended = msgspec.structs.replace(manifest, exit_status=program.wait())
            place = publish(draft, folder, ended)
        yield place
    relay.raise_again()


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


def _loosened(pattern: str) -> str:
    """A glob for the recorder, which matches all that `pattern` does however names are spaced."""
    return "" if "[" in pattern else re.sub(r"\W+", "*", pattern)
