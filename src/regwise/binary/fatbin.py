"""A fatbin: the container in which nvcc packs one module's cubins and PTX for several GPUs."""

import contextlib
import mmap
import struct
import threading
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from regwise.binary.elf import Bytes, damaged, unpack
from regwise.model.errors import RegwiseError

MAGIC = struct.pack("<I", 0xBA55ED50)
MEMBER_LIMIT_BYTES = 1 << 30
"""The most that one member may expand to."""

_CONTAINER = struct.Struct("<4s2xHQ")
_MEMBER = struct.Struct("<H2xIQII4xI8xQ8xQ")
_OPTIONS = struct.Struct("<II")

_LZ4, _ZSTANDARD = 0x2000, 0x8000
_GREATEST_RATIO = {"lz4": 255, "zstandard": 32768}
"""Neither format can do better, so a header that claims more gets no memory."""
_ARCH_SPECIFIC, _FAMILY_SPECIFIC = 0x100000, 0x200000

_WRONG_SIZE = "a member of the fatbin is not of the size that its header gives"

_KEPT_BYTES = 32 << 20
_kept = threading.local()

Kind = Literal["ptx", "cubin", "other"]
_KINDS: dict[int, Kind] = {1: "ptx", 2: "cubin"}


class Member(Struct, frozen=True, kw_only=True):
    kind: Kind
    """`other` is mostly the intermediate code of link-time optimisation, which is not readable."""
    arch: str
    """As `sm_90`, `sm_90a` or `sm_100f`, for PTX too."""
    options: str | None
    """For PTX, the ptxas options that the driver compiles it with; None if there are none."""
    stored: memoryview
    compression: Literal["lz4", "zstandard"] | None
    size: int
    """In bytes, once expanded."""
    offset: int
    """Of its header, in the bytes that it was read from."""

    def content(self) -> bytes:
        """The cubin, or the PTX without the zeros that end it."""
        data = bytes(self.view())
        return data.rstrip(b"\0") if self.kind == "ptx" else data

    def view(self) -> Bytes:
        """Without a copy, and valid only until this thread next reads a member."""
        if self.compression is None:
            return self.stored
        if self.size > MEMBER_LIMIT_BYTES:
            raise RegwiseError(
                f"a member of the fatbin expands to {self.size:,} bytes, "
                f"past the limit of {MEMBER_LIMIT_BYTES >> 30} GiB",
                help="build the kernels of interest in a file of their own",
            )
        if self.size > len(self.stored) * _GREATEST_RATIO[self.compression]:
            raise damaged(_WRONG_SIZE)
        return self._expand()

    def _expand(self) -> Bytes:
        import lz4.block
        import zstandard

        try:
            if self.compression == "lz4":
                data: Bytes = lz4.block.decompress(self.stored, uncompressed_size=self.size)
            else:
                if not hasattr(_kept, "zstandard"):
                    _kept.zstandard = zstandard.ZstdDecompressor()
                # As a stream, because the one-call form trusts the size in the frame's own header.
                stream = _kept.zstandard.stream_reader(self.stored)
                buffer = _buffer(self.size + 1)
                data = buffer[: stream.readinto(buffer)]
        except (lz4.block.LZ4BlockError, zstandard.ZstdError) as error:
            raise damaged(f"a member of the fatbin does not decompress ({error})") from error
        if len(data) != self.size:
            raise damaged(_WRONG_SIZE)
        return data


def _buffer(size: int) -> memoryview:
    """Fresh pages cost a third as much as filling them, so each thread keeps some."""
    if size > _KEPT_BYTES:
        return memoryview(_fresh_pages(size))
    if not hasattr(_kept, "buffer"):
        _kept.buffer = _fresh_pages(_KEPT_BYTES)
    return memoryview(_kept.buffer)[:size]


def _fresh_pages(size: int) -> mmap.mmap:
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):  # a kernel may be built without them
        pages.madvise(mmap.MADV_HUGEPAGE)
    return pages


def read_fatbin(data: Bytes) -> list[Member]:
    """The members of the container at the start of `data`. Nothing is decompressed yet."""
    return list(members_at(data, 0))


def members_at(data: Bytes, start: int) -> Iterator[Member]:
    """Those of the container at `start`. Damage is raised after the members before it."""
    position, end = extent(data, start)
    while position < min(end, len(data)):
        member, position = _read_member(data, position, min(end, len(data)))
        yield member
    if end > len(data):
        raise damaged(f"the fatbin has {len(data) - start:,} of its {end - start:,} bytes")


def extent(data: Bytes, start: int) -> tuple[int, int]:
    """Where the members of the container at `start` begin, and where they are said to end."""
    if data[start : start + len(MAGIC)] != MAGIC:
        raise RegwiseError("this is not a fatbin", help="make one with `nvcc -fatbin`")
    _, header_size, size = unpack(_CONTAINER, data, start, "the fatbin's header")
    if header_size < _CONTAINER.size:
        raise damaged("the fatbin's header is cut short")
    return start + header_size, start + header_size + size


def member_at(data: Bytes, offset: int) -> Member:
    return _read_member(data, offset, len(data))[0]


def _read_member(data: Bytes, start: int, limit: int) -> tuple[Member, int]:
    kind, header_size, padded_size, packed_size, options_at, generation, flags, size = unpack(
        _MEMBER, data, start, "a member of the fatbin"
    )
    body = start + header_size
    end = body + padded_size
    if header_size < _MEMBER.size or end > limit or packed_size > padded_size:
        raise damaged("a member of the fatbin does not fit in it")
    options = None
    if _KINDS.get(kind) == "ptx" and options_at:
        header = bytes(data[start:body])
        text_at, length = unpack(_OPTIONS, header, options_at, "a member's options")
        options = header[text_at : text_at + length].decode(errors="replace").strip("\0 ") or None
    suffix = "a" if flags & _ARCH_SPECIFIC else "f" if flags & _FAMILY_SPECIFIC else ""
    compressed = flags & (_LZ4 | _ZSTANDARD)
    member = Member(
        kind=_KINDS.get(kind, "other"),
        arch=f"sm_{generation}{suffix}",
        options=options,
        stored=memoryview(data)[body : body + packed_size if compressed else end],
        compression="lz4" if flags & _LZ4 else "zstandard" if compressed else None,
        size=size if compressed else padded_size,
        offset=start,
    )
    return member, end
