"""The note `.note.nv.tkinfo`: which tools made a cubin, and with what options."""

import struct
from typing import NamedTuple

from regwise.binary.elf import string_at, unpack

_NOTE = struct.Struct("<III")
_TOOL = struct.Struct("<8xII4xI")
_TYPE_TOOL = 2000


class ToolNote(NamedTuple):
    tool: str
    version: str
    """As `13.0.88`."""
    options: tuple[str, ...]


def read_tool_notes(data: bytes) -> list[ToolNote]:
    """A linked cubin has a note from nvlink, then those of the objects that went into it."""
    notes = []
    position = 0
    while position < len(data):
        owner_size, body_size, kind = unpack(_NOTE, data, position, "a note")
        position += _NOTE.size + _padded(owner_size)
        body = data[position : position + body_size]
        position += _padded(body_size)
        if kind == _TYPE_TOOL:
            offsets = unpack(_TOOL, body, 0, "a note")
            tool, release, options = (string_at(body, _TOOL.size + at) for at in offsets)
            notes.append(ToolNote(tool, release.rpartition(", V")[2], tuple(options.split())))
    return notes


def _padded(size: int) -> int:
    return (size + 3) & ~3
