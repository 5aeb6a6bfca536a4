"""The 64-bit ELF container: sections, symbols and relocations, each checked to lie in the file.

A library has hundreds of thousands of sections and symbols, so each is decoded only when asked for.
"""

import re
import struct
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct

from regwise.model.errors import RegwiseError

MAGIC = b"\x7fELF"
NOBITS = 8
"""The type of a section that has a size but no content."""

WRITE, ALLOCATE = 1, 2
"""Flags of a section."""

Bytes = bytes | memoryview

_HEADER = struct.Struct("<4sBBxxB7xHHI8xQQI2xHH2xHH")
_SECTION = struct.Struct("<IIQ8xQQII16x")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QII")
_RELOCATION_WITH_ADDEND = struct.Struct("<QIIq")
_WORD = struct.Struct("<I")
_STRING = re.compile(rb"([^\0]*)\0")

_TYPE_RELOCATABLE = 1
_SYMTAB, _RELA, _REL, _SYMTAB_SHNDX = 2, 4, 9, 18
_STT_FUNC = 2
_ACCESS = 7
_LOOK_ELSEWHERE = 0xFFFF
_SHARING_LIMIT = 16
"""Names and sections may share bytes. Without a limit, a small file could name gigabytes."""


class Section(Struct, frozen=True, gc=False):
    number: int
    name: str
    type: int
    flags: int
    offset: int
    size: int
    link: int
    info: int


class Symbol(Struct, frozen=True, order=True, gc=False):
    number: int
    name: str
    other: int
    section: int
    """0 when the symbol is defined in another file."""
    value: int
    size: int


_Named = TypeVar("_Named", Section, Symbol)


class Relocation(NamedTuple):
    offset: int
    type: int
    symbol: Symbol
    addend: int


def damaged(cause: str) -> RegwiseError:
    return RegwiseError(
        f"the binary is truncated or damaged: {cause}", help="build it or copy it again"
    )


def unpack(layout: struct.Struct, data: Bytes, offset: int, what: str) -> tuple[Any, ...]:
    if offset + layout.size > len(data):
        raise damaged(f"{what} is cut short")
    return layout.unpack_from(data, offset)


def unpack_table(layout: struct.Struct, data: bytes, what: str) -> Iterator[tuple[Any, ...]]:
    if len(data) % layout.size:
        raise damaged(f"{what} ends within an entry")
    return layout.iter_unpack(data)


def string_at(table: Bytes, offset: int) -> str:
    found = _STRING.match(table, offset)
    if found is None:
        raise damaged("a name lies outside its string table")
    return found[1].decode("utf-8", "replace")


class Elf:
    def __init__(self, data: Bytes) -> None:
        if data[: len(MAGIC)] != MAGIC:
            raise RegwiseError("this is not an ELF file", help="make a cubin with `nvcc -cubin`")
        self._data = memoryview(data)
        header = unpack(_HEADER, data, 0, "the header")
        _, width, byte_order, abi, kind, machine, version, segments_at, sections_at = header[:9]
        flags, segment_size, segment_count, section_count, names_index = header[9:]
        if (width, byte_order) != (2, 1):
            raise RegwiseError(
                "this ELF file is not 64-bit and little-endian",
                help="build a cubin with CUDA 12 or later",
            )
        self.abi_version: int = abi
        self.machine: int = machine
        self.version: int = version
        self.flags: int = flags
        self.relocatable: bool = kind == _TYPE_RELOCATABLE
        self._table, self._names = self._read_table(sections_at, section_count, names_index)
        self._view(segments_at, segment_size * segment_count, "the segment table")
        # Columns of the section table, which C cuts out faster than Python would unpack its rows.
        words, step = memoryview(self._table).cast("I"), _SECTION.size // _WORD.size
        self._name_offsets: list[int] = words[::step].tolist()
        self._types: list[int] = words[1::step].tolist()
        self._infos: list[int] = words[11::step].tolist()
        wide = memoryview(self._table).cast("Q")
        self._offsets: list[int] = wide[3 :: step // 2].tolist()
        self.sizes: list[int] = wide[4 :: step // 2].tolist()

    @cached_property
    def sections(self) -> list[Section]:
        return self._listed(map(self.section_at, range(len(self._types))))

    def section(self, name: str) -> Section | None:
        """This searches; for a section of each function, see `attached`."""
        wanted, names = name.encode() + b"\0", self._names
        for number, at in enumerate(self._name_offsets):
            if names[at : at + len(wanted)] == wanted:
                return self.section_at(number)
        return None

    def attached(self, prefix: bytes, flags: int) -> dict[int, int]:
        """The numbers of the sections of such a name and flags, by the one each describes."""
        is_named, names, name_offsets = _starting(prefix).match, self._names, self._name_offsets
        infos = self._infos
        return {
            infos[number]: number
            for number, own in enumerate(self._table[8 :: _SECTION.size])
            if own & _ACCESS == flags and infos[number] and is_named(names, name_offsets[number])
        }

    def check_apart(self, numbers: Iterable[int]) -> None:
        """For sections that are all to be read: together they may not dwarf the file."""
        try:
            size = sum(map(self.sizes.__getitem__, numbers))
        except IndexError:
            raise damaged("it refers to a section that it lacks") from None
        if size > _SHARING_LIMIT * len(self._data):
            raise damaged("its sections are larger than it is")

    def section_at(self, number: int) -> Section:
        name, kind, flags, offset, size, link, info = self.header_at(number)
        return Section(number, string_at(self._names, name), kind, flags, offset, size, link, info)

    def header_at(self, number: int) -> tuple[int, ...]:
        """The fields of a `Section` from its name on, with the name as an offset."""
        if number >= len(self._types):
            raise damaged(f"it refers to section {number}, which it lacks")
        return _SECTION.unpack_from(self._table, number * _SECTION.size)

    def content(self, section: Section | None) -> bytes:
        """A section that is absent reads as empty."""
        return b"" if section is None else self.content_at(section.number)

    def content_at(self, number: int | None) -> bytes:
        return b"" if number is None else bytes(self.view_at(number))

    def view_at(self, number: int) -> memoryview:
        """`number` is that of a section which exists."""
        offset, size = self._offsets[number], self.sizes[number]
        if offset + size > len(self._data) and size:
            raise damaged(f"section {self.section_at(number).name} is cut short")
        return self._data[offset : offset + size]

    @cached_property
    def symbols(self) -> list[Symbol]:
        count = len(self._symbol_table[0]) // _SYMBOL.size
        return self._listed(map(self.symbol_at, range(count)))

    def functions(self) -> list[Symbol]:
        """Their symbols, with those of the functions that other files define."""
        kinds = enumerate(self._symbol_table[0][4 :: _SYMBOL.size])
        return self._listed(self.symbol_at(n) for n, kind in kinds if kind & 0xF == _STT_FUNC)

    def symbol_at(self, number: int) -> Symbol:
        table, names = self._symbol_table
        at = number * _SYMBOL.size
        if not 0 <= at < len(table):
            raise damaged(f"it refers to symbol {number}, which it lacks")
        name, _, other, section, value, size = _SYMBOL.unpack_from(table, at)
        if section == _LOOK_ELSEWHERE:
            (section,) = unpack(_WORD, self._overflow, number * _WORD.size, "the symbol table")
        return Symbol(number, string_at(names, name), other, section, value, size)

    def _listed(self, items: Iterable[_Named]) -> list[_Named]:
        found, room = [], _SHARING_LIMIT * len(self._data)
        for item in items:
            room -= len(item.name)
            if room < 0:
                raise damaged("its names are longer than it is")
            found.append(item)
        return found

    @cached_property
    def _symbol_table(self) -> tuple[bytes, memoryview]:
        """The entries, and their names."""
        number = self._first_of_type(_SYMTAB)
        table = self.content_at(number)
        if len(table) % _SYMBOL.size:
            raise damaged("the symbol table ends within an entry")
        return table, self._names if number is None else self._linked_to(number)

    def _linked_to(self, number: int) -> memoryview:
        return self.view_at(self.section_at(self.section_at(number).link).number)

    @cached_property
    def _overflow(self) -> bytes:
        return self.content_at(self._first_of_type(_SYMTAB_SHNDX))

    def _first_of_type(self, kind: int) -> int | None:
        return self._types.index(kind) if kind in self._types else None

    def relocations(self, target: Section) -> list[Relocation]:
        """The places in `target` that the linker or the loader fills in, in order."""
        found, tables = [], self._relocation_tables.get(target.number, ())
        self.check_apart(table.number for table in tables)
        symbol_at = cache(self.symbol_at)
        for table in tables:
            layout = _RELOCATION_WITH_ADDEND if table.type == _RELA else _RELOCATION
            entries = unpack_table(layout, self.content(table), table.name)
            for offset, kind, symbol, *addend in entries:
                found.append(Relocation(offset, kind, symbol_at(symbol), sum(addend)))
        return sorted(found)

    @cached_property
    def _relocation_tables(self) -> dict[int, list[Section]]:
        tables: dict[int, list[Section]] = {}
        for section in self.sections:
            if section.type in (_REL, _RELA):
                tables.setdefault(section.info, []).append(section)
        return tables

    def _read_table(self, start: int, count: int, names_index: int) -> tuple[bytes, memoryview]:
        """The headers of the sections, and their names."""
        if not start:  # a program runs without them, and some tools strip them
            return b"", memoryview(b"")
        # Numbers too large for the file's header are kept in the first section's.
        _, _, _, _, large_count, large_index, _ = unpack(
            _SECTION, self._data, start, "the section table"
        )
        table = self._view(start, (count or large_count) * _SECTION.size, "the section table")
        at = (large_index if names_index == _LOOK_ELSEWHERE else names_index) * _SECTION.size
        if at >= len(table):
            raise damaged("its sections have no names")
        _, _, _, offset, size, _, _ = _SECTION.unpack_from(table, at)
        return bytes(table), self._view(offset, size, "the table of section names")

    def _view(self, offset: int, size: int, what: str) -> memoryview:
        view = self._data[offset : offset + size]
        if len(view) < size:
            raise damaged(f"{what} is cut short")
        return view


@cache
def _starting(prefix: bytes) -> re.Pattern[bytes]:
    return re.compile(re.escape(prefix))
