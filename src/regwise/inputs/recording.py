"""Reading a recording, whether its program ended or was killed half-way through a write."""

import contextlib
import os
import stat
from collections import defaultdict
from pathlib import Path
from typing import TypeVar

import msgspec

from regwise.model.errors import RegwiseError
from regwise.model.recording import (
    CHUNK_BYTES,
    FORMAT,
    MANIFEST,
    ArgumentUse,
    Entry,
    KernelEntry,
    Manifest,
    ObstacleEntry,
    ProblemEntry,
    RecordedKernel,
    Recording,
    Sample,
    Shape,
    ShapeEntry,
    ShapeUse,
    Snapshot,
    TimeEntry,
)
from regwise.storage.sizes import too_large

FILE_LIMITS = {MANIFEST: 16 << 20, "processes": 1 << 30, "code": 4 << 30, "memory": CHUNK_BYTES}
"""The size in bytes of any one file in each part."""

_Record = TypeVar("_Record")
_NOT_JSON = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_ENTRIES: msgspec.json.Decoder[Entry] = msgspec.json.Decoder(Entry)


class _Version(msgspec.Struct):
    format: int


class _Totals:
    """One kernel, over all the processes that ran it."""

    def __init__(self) -> None:
        self.launches: dict[Shape, int] = defaultdict(int)
        self.nanoseconds: dict[Shape, int] = defaultdict(int)
        self.samples: list[Sample] = []
        self.obstacles: list[str] = []
        self.arguments: dict[tuple[Path, Shape], ArgumentUse] = {}


def open_recording(folder: Path) -> Recording:
    manifest = read_manifest(folder)
    for part, limit_bytes in FILE_LIMITS.items():
        _check_files(folder / part, limit_bytes)
    totals: dict[KernelEntry, _Totals] = defaultdict(_Totals)
    problems: list[str] = []
    for journal in sorted(folder.glob("processes/*/journal.jsonl")):
        try:
            problems += _add_process(folder, journal, totals)
        except KeyError:
            raise _damaged(journal, "it lacks an entry that another refers to") from None
    kernels = sorted(map(_kernel, totals, totals.values()), key=lambda k: -k.nanoseconds)
    return Recording(
        folder=folder,
        manifest=manifest,
        kernels=tuple(kernel for kernel in kernels if kernel.uses),
        problems=tuple(dict.fromkeys(problems)),
        nanoseconds=sum(kernel.nanoseconds for kernel in kernels),
    )


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise RegwiseError(
            f"{folder} is not a recording" if folder.exists() else f"{folder} does not exist",
            help="make one with `regwise record -- PROGRAM ARGS`",
        )
    _check_files(path, FILE_LIMITS[MANIFEST])
    if (version := _read(path, _Version).format) > FORMAT:
        raise RegwiseError(
            f"{folder} has format {version}, and this regwise reads up to {FORMAT}",
            help="upgrade regwise",
        )
    return _read(path, Manifest)


def _check_files(top: Path, limit_bytes: int) -> None:
    """Through a link, someone else's recording could read any file of the user's."""
    pending = [str(top)]
    while pending:
        path = pending.pop()
        # A program that still runs renames its drafts.
        with contextlib.suppress(FileNotFoundError):
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                pending += [entry.path for entry in os.scandir(path)]
            elif not stat.S_ISREG(status.st_mode):
                raise RegwiseError(
                    f"{path} is a link, a pipe or a device, and a recording may hold none",
                    help="if you trust where its links lead, copy it with `cp -rL`",
                )
            elif status.st_size > limit_bytes:
                raise too_large(path, limit_bytes, help="record the program again")


def _add_process(folder: Path, journal: Path, totals: dict[KernelEntry, _Totals]) -> list[str]:
    # Snapshots are listed first: each is written after its journal entries, and a process may live.
    snapshots = sorted(journal.parent.glob("snapshot-*.json"))
    kernels: dict[int, _Totals] = {}
    shapes: dict[int, tuple[_Totals, Shape]] = {}
    problems = []
    for entry in _read_journal(journal):
        match entry:
            case KernelEntry():
                kernels[entry.id] = totals[msgspec.structs.replace(entry, id=0)]
            case ShapeEntry():
                shapes[entry.id] = kernels[entry.kernel], entry.shape
                kernels[entry.kernel].launches[entry.shape] += 0
            case TimeEntry():
                kernel, shape = shapes[entry.shape]
                kernel.launches[shape] += entry.launches
                kernel.nanoseconds[shape] += entry.nanoseconds
                if entry.arguments is not None:
                    use = ArgumentUse(shape=shape, first=entry.arguments, varied=entry.varied)
                    kernel.arguments[journal, shape] = use
            case ObstacleEntry():
                kernels[entry.kernel].obstacles.append(entry.reason)
            case ProblemEntry():
                problems.append(entry.reason)
    for path in snapshots:
        snapshot = _read(path, Snapshot)
        kernel, shape = shapes[snapshot.shape]
        kernel.samples.append(
            Sample(file=str(path.relative_to(folder)), shape=shape, snapshot=snapshot)
        )
    return problems


def _read_journal(path: Path) -> list[Entry]:
    finished_lines = path.read_bytes().rpartition(b"\n")[0]
    try:
        return _ENTRIES.decode_lines(finished_lines)
    except _NOT_JSON as error:
        raise _damaged(path, str(error)) from None


def _read(path: Path, kind: type[_Record]) -> _Record:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except _NOT_JSON as error:
        raise _damaged(path, str(error)) from None


def _kernel(entry: KernelEntry, totals: _Totals) -> RecordedKernel:
    uses = (
        ShapeUse(shape=shape, launches=launches, nanoseconds=totals.nanoseconds[shape])
        for shape, launches in totals.launches.items()
    )
    return RecordedKernel(
        name=entry.name,
        gpu=entry.gpu,
        arch=entry.arch,
        registers=entry.registers,
        code=entry.code,
        uses=tuple(sorted(uses, key=lambda use: -use.nanoseconds)),
        samples=tuple(sorted(totals.samples, key=lambda sample: sample.snapshot.ordinal)),
        obstacles=tuple(dict.fromkeys(totals.obstacles)),
        arguments=tuple(totals.arguments.values()),
    )


def _damaged(path: Path, detail: str) -> RegwiseError:
    return RegwiseError(f"{path} is damaged", detail=detail, help="record the program again")
