"""`record`: run a program under the recorder, keep what is worth keeping, and sum it up."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from regwise.device.recorder import running_recorded
from regwise.device.recording_folder import keep_only
from regwise.inputs.recorded_code import options_in_force
from regwise.inputs.recording import open_recording
from regwise.inputs.selection import matches
from regwise.model.errors import RegwiseError
from regwise.model.plan import TunedKernel
from regwise.model.profile import KernelProfile, Payoff, Profile
from regwise.model.recording import RecordedKernel, Recording
from regwise.ptx.fingerprint import stable_name
from regwise.storage.plans import read_plans
from regwise.storage.text import printable
from regwise.toolchain.demangle import short_name
from regwise.tuning.candidate import NotTunableError, prepare
from regwise.tuning.sampling import kernels_that_matter


def record(
    command: Sequence[str | os.PathLike[str]],
    *,
    output: str | os.PathLike[str] = "regwise-recording",
    kernel: str | None = None,
    size_limit: float = 16,
    plan: str | os.PathLike[str] = "regwise.toml",
    quiet: bool = False,
) -> Profile:
    """Run `command` unchanged, and record its kernels into the folder `output`.

    `kernel` is a glob that chooses which to snapshot; without it, those that take most of the GPU
    time are kept. `size_limit` is in GiB. Kernels that have a plan in `plan`, if that file exists,
    are compared with the run that was tuned. `quiet` sends the program's output to standard error.
    The recording holds the program's data, so only its owner can read it.
    """
    if not 0 <= size_limit < 2**30:
        raise RegwiseError(f"the size limit cannot be {size_limit} GiB", help="give 0 or more")
    plans = read_plans(Path(plan)) if Path(plan).exists() else ()
    words, limit = [os.fspath(word) for word in command], int(size_limit * 2**30)
    run = running_recorded(words, Path(output), size_limit=limit, kernel=kernel, quiet=quiet)
    with run as folder:
        profile = _prune(open_recording(folder), kernel, plans)
    if folder == Path(output):
        return profile
    note = f"this run is incomplete, so {output} stays as it was, and this one is in {folder}"
    return replace(profile, notes=(*profile.notes, printable(note)))


def _prune(recording: Recording, kernel: str | None, plans: Sequence[TunedKernel]) -> Profile:
    """Keep the snapshots that can be tuned, and tell what is left."""
    folder = recording.folder
    mattering = len(kernels_that_matter(recording))
    reasons = [
        _reason(recording, recorded, kernel, rank < mattering)
        for rank, recorded in enumerate(recording.kernels)
    ]
    kept = [k for k, reason in zip(recording.kernels, reasons, strict=True) if reason is None]
    keep_only(recording, (sample for recorded in kept for sample in recorded.samples))
    return Profile(
        recording=str(folder),
        size_bytes=sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()),
        exit_status=recording.manifest.exit_status,
        gpu_seconds=recording.nanoseconds / 1e9,
        kernels=tuple(
            KernelProfile(
                name=recorded.name,
                demangled=short_name(recorded.name),
                registers=recorded.registers,
                launches=recorded.launches,
                seconds=recorded.nanoseconds / 1e9,
                share=recording.share(recorded),
                shapes=recorded.uses,
                snapshots=0 if reason else len(recorded.samples),
                reason=reason,
                outcome=outcome(recorded, plans),
                jit_options=_jit_options(folder, recorded),
            )
            for recorded, reason in zip(recording.kernels, reasons, strict=True)
        ),
        notes=recording.problems,
    )


def outcome(recorded: RecordedKernel, plans: Sequence[TunedKernel]) -> Payoff | None:
    name = stable_name(recorded.name)
    tuned = next((t for t in plans if t.name == name and t.gpu == recorded.gpu), None)
    if tuned is None or tuned.best.speedup is None or tuned.microseconds is None:
        return None
    comparable = recorded.launches == tuned.launches and recorded.nanoseconds
    microseconds = recorded.nanoseconds / max(recorded.launches, 1) / 1000
    return Payoff(
        planned_speedup=tuned.best.speedup,
        speedup=tuned.microseconds / microseconds if comparable else None,
    )


def _jit_options(folder: Path, recorded: RecordedKernel) -> tuple[str, ...]:
    code, arch = recorded.code, recorded.arch
    return options_in_force(folder, code, arch) if code and arch else ()


def _reason(
    recording: Recording, recorded: RecordedKernel, pattern: str | None, matters: bool
) -> str | None:
    if pattern and not matches(pattern, recorded.name):
        return "it does not match -k"
    if not pattern and not matters:
        return "it has too little of the GPU time; name it with -k"
    try:
        prepare(recording, recorded)
    except NotTunableError as error:
        return str(error)
    return None
