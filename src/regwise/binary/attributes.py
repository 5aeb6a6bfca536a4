"""The records of a cubin's `.nv.info` sections, which tell the driver how to launch a kernel."""

import re
import struct
from collections import defaultdict
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from regwise.binary.elf import Bytes, damaged, unpack, unpack_table

_RECORD = struct.Struct("<BBH")
_PAIR = struct.Struct("<Ii")
_TRIPLE = struct.Struct("<III")
_FORMAT_SIZED = 4
_SYMBOL_RECORD = struct.Struct("<xBxxIi")
_SYMBOL_RECORDS = re.compile(rb"(?:\x04.\x08\0.{8})*+", re.DOTALL)


class Attribute(IntEnum):
    """`cuobjdump -elf` prints these names with the prefix EIATTR_."""

    MAX_THREADS = 0x05
    PARAM_CBANK = 0x0A
    REQNTID = 0x10
    FRAME_SIZE = 0x11
    MIN_STACK_SIZE = 0x12
    MAXREG_COUNT = 0x1B
    REGCOUNT = 0x2F
    INDIRECT_BRANCH_TARGETS = 0x34
    NUM_BARRIERS = 0x4C
    ANNOTATIONS = 0x55


_KNOWN = frozenset(Attribute)

_SHORT_PAYLOAD = b"|".join(rb"\x%02x\0.{%d}" % (size, size) for size in range(0, 100, 4))
_NEED = rb"\x04[\x05\x10]\x0c\0.{12}|[\x01-\x03][\x1b\x4c].."
"""A record of MAX_THREADS, REQNTID, MAXREG_COUNT or NUM_BARRIERS."""
_OTHERS = rb"(?:[\x01-\x03][^\x1b\x4c]..|\x04[^\x05\x10\x55](?:%b))*+" % _SHORT_PAYLOAD
"""A run of other records, each short and none of ANNOTATIONS."""
_KEPT = re.compile(_OTHERS + b"(" + _NEED + b"|.*)", re.DOTALL)
"""Finds each record of a need, and then all that follows a record that it cannot skip."""
_CACHED_BYTES = 48


class Needs(NamedTuple):
    """What a kernel's own section says of its launch."""

    max_threads: int | None
    required_threads: int | None
    register_cap: int | None
    barriers: int | None
    marks_spills: bool


class Attributes:
    """One section of records. Each holds a 16-bit number, or a payload of that many bytes."""

    def __init__(self, data: bytes) -> None:
        self._numbers: dict[int, int] = {}
        self._payloads: dict[int, list[bytes]] = {}
        position, last = 0, len(data) - _RECORD.size
        while position <= last:
            form, attribute, value = _RECORD.unpack_from(data, position)
            position += _RECORD.size
            if form != _FORMAT_SIZED:
                self._numbers[attribute] = value
                continue
            if attribute in _KNOWN:
                self._payloads.setdefault(attribute, []).append(data[position : position + value])
            position += value
        if position != len(data):
            raise damaged("an attribute is cut short")

    def has(self, attribute: Attribute) -> bool:
        return attribute in self._payloads

    def number(self, attribute: int) -> int | None:
        return self._numbers.get(attribute)

    def pairs(self, attribute: Attribute) -> list[tuple[int, int]]:
        """Most often a symbol's number and its value, from every record of this kind."""
        data = b"".join(self._payloads.get(attribute, ()))
        return list(unpack_table(_PAIR, data, attribute.name))

    def threads(self, attribute: Attribute) -> int | None:
        """The product of a block's three extents."""
        if attribute not in self._payloads:
            return None
        x, y, z = unpack(_TRIPLE, self._payloads[attribute][0], 0, attribute.name)
        return int(x * y * z)

    def needs(self) -> Needs:
        cap = self.number(Attribute.MAXREG_COUNT)
        return Needs(
            max_threads=self.threads(Attribute.MAX_THREADS),
            required_threads=self.threads(Attribute.REQNTID),
            register_cap=cap if cap and cap < 255 else None,
            barriers=self.number(Attribute.NUM_BARRIERS),
            marks_spills=Attribute.ANNOTATIONS in self._payloads,
        )


def read_needs(data: Bytes) -> Needs:
    """As `Attributes(data).needs()`, but most of a library's million records are skipped in C."""
    kept = b"".join(_KEPT.findall(data))
    return _needs_of(kept) if len(kept) <= _CACHED_BYTES else Attributes(kept).needs()


def read_symbol_values(data: bytes) -> dict[int, dict[int, int]]:
    """Of the module's own section: by attribute, the value of each symbol that has one."""
    values: dict[int, dict[int, int]] = defaultdict(dict)
    run = _SYMBOL_RECORDS.match(data)
    end = run.end() if run else 0
    for attribute, symbol, value in _SYMBOL_RECORD.iter_unpack(data[:end]):
        values[attribute][symbol] = value
    if end < len(data):
        rest = Attributes(data[end:])
        for attribute in Attribute.REGCOUNT, Attribute.FRAME_SIZE, Attribute.MIN_STACK_SIZE:
            values[attribute].update(rest.pairs(attribute))
    return values


@lru_cache(maxsize=1 << 10)
def _needs_of(records: bytes) -> Needs:
    return Attributes(records).needs()
