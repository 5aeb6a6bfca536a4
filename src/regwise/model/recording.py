"""A recording: the files that the recorder writes, and the whole that is read from them.

recording.json                  Manifest
processes/ID/journal.jsonl      one Entry a line, appended as the program runs
processes/ID/snapshot-N.json    Snapshot
code/DIGEST                     a fatbin, cubin or PTX text, as the program loaded it
memory/DIGEST                   a chunk of memory, shared by all snapshots that hold it
"""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from regwise.model.kernel import Arch, Kernel, Symbol

FORMAT = 1
MANIFEST = "recording.json"
CHUNK_BYTES = 4 << 20
SNAPSHOT_LIMIT_BYTES = 1 << 40
"""Of memory. Chunks of zeros have no file, so a small snapshot could claim any amount."""
ZEROS = "0" * 32
"""The digest of a chunk that is all zero. It has no file."""

# A digest becomes a file name, so nothing else may pass for one.
Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Extent = Annotated[int, Meta(ge=0, le=2**32 - 1)]
Dimensions = tuple[Extent, Extent, Extent]
Arguments = tuple[Annotated[str, Meta(pattern=r"\A(?:[0-9a-f]{2})*+\Z")], ...]
"""The bytes of each, in hexadecimal."""
JitOption = Literal[0, 7, 11, 13, 14, 31, 32, 33]
"""Those that the recorder keeps. Some others take a host address, at which the driver writes."""


class Manifest(Struct, frozen=True, kw_only=True):
    format: int
    id: str
    command: tuple[str, ...]
    program_stamp: str
    """The executable's size and time of change, which tell a rebuilt program from this one."""
    exit_status: int | None = None
    """None until the program has ended. Minus a signal's number if that ended it."""


class Shape(Struct, frozen=True, kw_only=True):
    grid: Dimensions
    block: Dimensions
    shared_bytes: Count
    """Dynamic shared memory."""
    cluster: Dimensions | None = None
    cooperative: bool = False
    graph: bool = False

    @property
    def threads(self) -> int:
        return self.block[0] * self.block[1] * self.block[2]

    @property
    def blocks(self) -> int:
        return self.grid[0] * self.grid[1] * self.grid[2]


class Code(Struct, frozen=True, kw_only=True):
    image: Digest
    linked_ptx: Digest | None = None
    """The PTX that cuLink made the image from, when it had no other input."""
    jit_options: tuple[tuple[JitOption, Extent], ...] = ()
    """Pairs of a CUjit_option and its value."""


class KernelEntry(Struct, frozen=True, kw_only=True, tag="kernel"):
    """Only the name is known of a kernel that was never seen outside a graph."""

    id: int
    name: Symbol
    gpu: str | None = None
    arch: Arch | None = None
    registers: int | None = None
    code: Code | None = None


class ShapeEntry(Struct, frozen=True, kw_only=True, tag="shape"):
    id: int
    kernel: int
    shape: Shape


class TimeEntry(Struct, frozen=True, kw_only=True, tag="time"):
    """Launches of one shape since its previous entry."""

    shape: int
    launches: Count
    nanoseconds: Count
    arguments: Arguments | None = None
    """Those of the shape's first launch. Given with `varied`, whenever that has changed."""
    varied: Arguments = ()
    """The bits in which any launch of the shape so far has differed from its first."""


class ObstacleEntry(Struct, frozen=True, kw_only=True, tag="obstacle"):
    kernel: int
    reason: str


class ProblemEntry(Struct, frozen=True, kw_only=True, tag="problem"):
    reason: str


Entry = KernelEntry | ShapeEntry | TimeEntry | ObstacleEntry | ProblemEntry


class Region(Struct, frozen=True, kw_only=True):
    """An allocation or a module's variable, as the digests of its chunks around one launch."""

    kind: Literal["device", "host", "global"]
    address: Count
    size: Count
    before: tuple[Digest, ...]
    after: tuple[Digest, ...]
    name: str | None = None

    def __post_init__(self) -> None:
        if not len(self.before) == len(self.after) == -(-self.size // CHUNK_BYTES):
            raise ValueError("a region's chunks do not add up to its size")


class Snapshot(Struct, frozen=True, kw_only=True):
    shape: int
    """The id of a ShapeEntry in the journal beside it."""
    ordinal: Count
    """Which of the kernel's launches this was, from 1."""
    arguments: Arguments
    regions: tuple[Region, ...]
    whole: bool
    """False if the size limit left room only for what the arguments and globals point into."""
    stack_limit_bytes: Count
    carve_out: int | None = None
    cache_preference: int = 0

    def __post_init__(self) -> None:
        if sum(region.size for region in self.regions) > SNAPSHOT_LIMIT_BYTES:
            raise ValueError(f"its memory is past the limit of {SNAPSHOT_LIMIT_BYTES >> 40} TiB")


class Sample(Struct, frozen=True, kw_only=True):
    """One launch that can be replayed."""

    file: str
    """Relative to the recording."""
    shape: Shape
    snapshot: Snapshot


class ShapeUse(Struct, frozen=True, kw_only=True):
    shape: Shape
    launches: int
    nanoseconds: int


class ArgumentUse(Struct, frozen=True, kw_only=True):
    """The arguments of all launches of one shape by one process."""

    shape: Shape
    first: Arguments
    varied: Arguments


class RecordedKernel(Struct, frozen=True, kw_only=True):
    name: str
    gpu: str | None
    arch: str | None
    registers: int | None
    code: Code | None
    uses: tuple[ShapeUse, ...]
    samples: tuple[Sample, ...]
    obstacles: tuple[str, ...]
    arguments: tuple[ArgumentUse, ...] = ()
    """Early recorders kept arguments only in snapshots."""

    @property
    def launches(self) -> int:
        return sum(use.launches for use in self.uses)

    @property
    def nanoseconds(self) -> int:
        return sum(use.nanoseconds for use in self.uses)


class Recording(Struct, frozen=True, kw_only=True):
    folder: Path
    manifest: Manifest
    kernels: tuple[RecordedKernel, ...]
    """All processes together, the most GPU time first."""
    problems: tuple[str, ...]
    nanoseconds: int
    known: tuple[Kernel, ...] = ()
    """Kernels whose PTX and compiler the caller knows better than the recorded code tells."""

    def share(self, kernel: RecordedKernel) -> float:
        return kernel.nanoseconds / self.nanoseconds if self.nanoseconds else 0.0
