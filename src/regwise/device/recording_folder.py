"""The folder of a recording: its owner's alone, and replaced only by a run that has ended."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from regwise.inputs.recording import read_manifest
from regwise.model.errors import RegwiseError
from regwise.model.recording import MANIFEST, Manifest, Recording, Sample
from regwise.storage import scratch
from regwise.storage.locks import locked

_CONTENTS = ("code", "memory", "processes")
_COUNTER = "used"
_BESIDE = "-incomplete"


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[None]:
    """No other run may record into it meanwhile."""
    read_manifest(folder)
    with _held(folder, fcntl.LOCK_SH, "wait for it to end"):
        yield


@contextlib.contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """An empty recording to fill and then `publish`. It lies in `folder`, to be on that disk."""
    with _writing(folder), scratch.scratch_folder(folder) as draft:
        for name in _CONTENTS:
            (draft / name).mkdir(mode=0o700)
        _write_privately(draft / _COUNTER, bytes(8))
        yield draft


def publish(draft: Path, folder: Path, manifest: Manifest) -> Path:
    """Gives where it went: an incomplete recording goes beside a complete one, not over it."""
    _write_privately(draft / MANIFEST, msgspec.json.encode(manifest))
    if _is_complete(draft) or not _is_complete(folder):
        _swap(draft, folder)
        return folder
    beside = Path(os.path.relpath(f"{folder.resolve()}{_BESIDE}"))
    with _writing(beside):
        _swap(draft, beside)
    return beside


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


@contextlib.contextmanager
def _writing(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    advice = "choose another folder, with -o or --recording"
    with _held(folder, fcntl.LOCK_EX, f"wait for it to end, or {advice}"):
        leftovers = set(folder.glob(f"{scratch.PREFIX}*"))
        if not (folder / MANIFEST).is_file() and set(folder.iterdir()) - leftovers:
            raise RegwiseError(f"{folder} holds other files than a recording", advice)
        for leftover in leftovers:
            shutil.rmtree(leftover, ignore_errors=True)
        folder.chmod(0o700)
        yield


@contextlib.contextmanager
def _held(folder: Path, how: int, advice: str) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locked(folder, how | fcntl.LOCK_NB))
        except BlockingIOError:
            raise RegwiseError(f"another run of regwise is using {folder}", advice) from None
        yield


def _is_complete(folder: Path) -> bool:
    try:
        has_succeeded = read_manifest(folder).exit_status == 0
    except RegwiseError:
        return False
    return has_succeeded and any(folder.glob("processes/*/snapshot-*.json"))


def _swap(draft: Path, folder: Path) -> None:
    """By renaming, which follows no link. Between any two steps the folder is a recording."""
    for name in reversed(_CONTENTS):
        with contextlib.suppress(FileNotFoundError):
            (folder / name).rename(draft / f"earlier-{name}")
    for name in (MANIFEST, *_CONTENTS):
        (draft / name).replace(folder / name)


def _write_privately(path: Path, content: bytes) -> None:
    path.touch(mode=0o600)
    path.write_bytes(content)
