"""Where the device code is in a binary: its cubins and PTX, found without expanding any.

Programs, libraries and objects keep fatbins end to end in one section, and an archive keeps any of
these. Each container is a walk that reports damage and goes on with what can still be found.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from regwise.binary import archive, elf, fatbin
from regwise.binary.cubin import is_cubin
from regwise.binary.elf import Bytes, Elf, damaged
from regwise.model.errors import RegwiseError

NESTING_LIMIT = 8
"""Of archives within archives."""
EXPANSION_LIMIT = 256
"""A file's images together may be so many times its size, and one largest member more."""

MAGICS = (elf.MAGIC, fatbin.MAGIC, archive.MAGIC)
"""How a file starts that may hold device code."""
HEAD_BYTES = 20
"""Enough of a file to tell what it is."""
ZIP_MAGIC = b"PK\3\4"

_LINKED, _RELOCATABLE = ".nv_fatbin", "__nv_relfatbin"
_ELF_64 = elf.MAGIC + b"\2\1"
_FATBIN = re.compile(re.escape(fatbin.MAGIC + b"\1\0"))
_ENTRY = re.compile(rb"\.entry\s+([\w$]+)")
_PADDING = re.compile(rb"\0*")


class Image(Struct, frozen=True, kw_only=True, gc=False):
    """One cubin or PTX module, as a range of its file."""

    kind: fatbin.Kind
    arch: str | None
    """None for a cubin that is in no fatbin: only it can tell."""
    member: str | None
    """The object in an archive that holds it."""
    module: int
    """The same for all the images of one fatbin, which are builds of the same code."""
    offset: int
    size: int
    """Once expanded."""


class Damage(Struct, frozen=True):
    member: str | None
    message: str


def is_container(head: bytes) -> bool:
    """Whether a file that starts so may hold cubins, without being one."""
    if head.startswith(elf.MAGIC):
        return len(head) >= HEAD_BYTES and not is_cubin(head)
    return head.startswith((*MAGICS, archive.THIN_MAGIC, ZIP_MAGIC))


def find_images(data: memoryview) -> Iterator[Image | Damage]:
    """In the order of the file. A file of another kind has none."""
    room = fatbin.MEMBER_LIMIT_BYTES + EXPANSION_LIMIT * len(data)
    for found in _walk(data, 0, len(data), None, 0):
        # A member that is too large by itself is refused when it is read, and costs nothing.
        if isinstance(found, Image) and found.size <= fatbin.MEMBER_LIMIT_BYTES:
            room -= found.size
            if room < 0:
                cause = f"it expands past the limit of {EXPANSION_LIMIT} times its size"
                yield Damage(found.member, cause)
                return
        yield found


def read_image(data: memoryview, image: Image) -> Bytes:
    """Not a copy: valid only until this thread reads the next. PTX may end in zeros."""
    if image.arch is None:
        return data[image.offset : image.offset + image.size]
    return fatbin.member_at(data, image.offset).view()


def ptx_kernels(text: Bytes) -> list[str]:
    return [name.decode() for name in dict.fromkeys(_ENTRY.findall(text))]


def _walk(
    data: memoryview, start: int, end: int, member: str | None, depth: int
) -> Iterator[Image | Damage]:
    head = bytes(data[start : min(start + HEAD_BYTES, end)])
    try:
        if is_cubin(head):
            size = end - start
            yield Image(
                kind="cubin", arch=None, member=member, module=start, offset=start, size=size
            )
        elif head.startswith(_ELF_64):
            yield from _in_host_file(data, start, end, member)
        elif head.startswith(fatbin.MAGIC):
            yield from _in_fatbins(data[:end], start, member)
        elif head.startswith(archive.MAGIC):
            if depth == NESTING_LIMIT:
                raise RegwiseError(f"archives are nested past the limit of {NESTING_LIMIT}")
            for name, first, last in archive.read_archive(data[start:end]):
                inner = f"{member}/{name}" if member else name
                yield from _walk(data, start + first, start + last, inner, depth + 1)
    except RegwiseError as error:
        yield Damage(member, error.message)


def _in_host_file(
    data: memoryview, start: int, end: int, member: str | None
) -> Iterator[Image | Damage]:
    host = Elf(data[start:end])
    linked, relocatable = host.section(_LINKED), host.section(_RELOCATABLE)
    # A program keeps what went into its device link, though only what came out of it is run.
    sections = [linked] if linked and not host.relocatable else [linked, relocatable]
    for section in sections:
        if section and section.type != elf.NOBITS:
            first = start + section.offset
            if first + section.size > end:
                raise damaged(f"section {section.name} is cut short")
            yield from _in_fatbins(data[: first + section.size], first, member)


def _in_fatbins(data: memoryview, position: int, member: str | None) -> Iterator[Image | Damage]:
    while position < len(data):
        start = position
        try:
            if not _FATBIN.match(data, start):
                raise damaged(f"the fatbin at byte {start:,} has no header")
            for each in fatbin.members_at(data, start):
                position = each.offset
                yield Image(
                    kind=each.kind,
                    arch=each.arch,
                    member=member,
                    module=start,
                    offset=each.offset,
                    size=each.size,
                )
            padding = _PADDING.match(data, fatbin.extent(data, start)[1])
            position = padding.end() if padding else len(data)
        except RegwiseError as error:
            yield Damage(member, error.message)
            following = _FATBIN.search(data, position + 1)
            position = following.start() if following else len(data)
