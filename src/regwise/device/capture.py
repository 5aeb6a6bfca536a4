"""One launch that this process can make, written as a recording without the native recorder."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from regwise.device.digests import digest_of
from regwise.device.replayer import Replayer
from regwise.hardware.gpus import Gpu
from regwise.model.kernel import Kernel
from regwise.model.recording import (
    CHUNK_BYTES,
    FORMAT,
    MANIFEST,
    ZEROS,
    Code,
    KernelEntry,
    Manifest,
    Region,
    Sample,
    Shape,
    ShapeEntry,
    Snapshot,
    TimeEntry,
)


@dataclass(frozen=True, kw_only=True)
class Buffer:
    """Memory that the kernel may reach. Both functions take an offset into it, and block."""

    address: int
    size: int
    read: Callable[[int, int], bytes]
    write: Callable[[int, bytes], None]
    kind: Literal["device", "host"] = "device"


@dataclass(frozen=True, kw_only=True)
class Launch:
    kernel: Kernel
    """Its cubin is what runs now; without one, the driver compiles its PTX."""
    gpu: Gpu
    shape: Shape
    arguments: Sequence[bytes]
    """One for each `.param`. A pointer is an address in one of the buffers."""
    buffers: Callable[[], Sequence[Buffer]]
    """Asked for only if the launch is to be recorded. Earlier work must have ended on return."""
    run: Callable[[], object]
    """Makes the launch with the untuned kernel, and waits for it."""
    carve_out: int | None = None
    stack_limit_bytes: int = 0
    replayer: Callable[[Path, Sequence[Sample], Gpu], Replayer] = Replayer
    shares_variables: bool = False
    """Whether the host, or another kernel, can reach the variables of the kernel's module."""


def capture(launch: Launch, buffers: Sequence[Buffer], folder: Path) -> None:
    """Make the launch once, record it into the empty `folder`, and undo what it wrote."""
    process = folder / "processes" / "0"
    for part in (process, folder / "code", folder / "memory"):
        part.mkdir(parents=True)
    memory = folder / "memory"
    before = [tuple(_store(memory, chunk) for chunk in _chunks(each)) for each in buffers]
    after: list[tuple[str, ...]] = []
    try:
        started = time.perf_counter_ns()
        launch.run()
        nanoseconds = time.perf_counter_ns() - started
        after = [tuple(_store(memory, chunk) for chunk in _chunks(each)) for each in buffers]
    finally:
        for index, buffer in enumerate(buffers):
            _restore(memory, buffer, before[index], after[index] if after else None)

    kernel, arguments = launch.kernel, tuple(argument.hex() for argument in launch.arguments)
    image = _store(folder / "code", kernel.cubin or (kernel.ptx or "").encode())
    code = Code(image=image)
    journal = (
        KernelEntry(id=0, name=kernel.name, gpu=launch.gpu.name, arch=launch.gpu.arch, code=code),
        ShapeEntry(id=0, kernel=0, shape=launch.shape),
        # No `arguments`: one launch cannot suggest that an argument never varies.
        TimeEntry(shape=0, launches=1, nanoseconds=nanoseconds),
    )
    snapshot = Snapshot(
        shape=0,
        ordinal=1,
        arguments=arguments,
        regions=tuple(
            Region(kind=each.kind, address=each.address, size=each.size, before=old, after=new)
            for each, old, new in zip(buffers, before, after, strict=True)
        ),
        whole=True,
        stack_limit_bytes=launch.stack_limit_bytes,
        carve_out=launch.carve_out,
    )
    manifest = Manifest(
        format=FORMAT, id=secrets.token_hex(16), command=(), program_stamp="", exit_status=0
    )
    (process / "journal.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(journal))
    (process / "snapshot-1.json").write_bytes(msgspec.json.encode(snapshot))
    (folder / MANIFEST).write_bytes(msgspec.json.encode(manifest))


def _chunks(buffer: Buffer) -> Iterator[bytes]:
    for offset in range(0, buffer.size, CHUNK_BYTES):
        yield buffer.read(offset, min(CHUNK_BYTES, buffer.size - offset))


def _store(folder: Path, content: bytes) -> str:
    digest = digest_of(content)
    if digest != ZEROS and not (folder / digest).exists():
        (folder / digest).write_bytes(content)
    return digest


def _restore(
    memory: Path, buffer: Buffer, before: Sequence[str], after: Sequence[str] | None
) -> None:
    """`after` is None if the launch, or the disk, failed: then anything may have changed."""
    for number, digest in enumerate(before):
        if after is None or after[number] != digest:
            offset = number * CHUNK_BYTES
            size = min(CHUNK_BYTES, buffer.size - offset)
            buffer.write(offset, bytes(size) if digest == ZEROS else (memory / digest).read_bytes())
