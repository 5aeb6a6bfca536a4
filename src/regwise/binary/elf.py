"""The 64-bit ELF container: sections, symbols and relocations, each checked to lie in the file."""

import struct
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from regwise.model.errors import RegwiseError

MAGIC = b"\x7fELF"

_HEADER = struct.Struct("<4sBBxxB7xHHI8xQQI2xHH2xHH")
_SECTION = struct.Struct("<IIQ8xQQII16x")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QII")
_RELOCATION_WITH_ADDEND = struct.Struct("<QIIq")
_WORD = struct.Struct("<I")

_TYPE_RELOCATABLE = 1
_SYMTAB, _RELA, _REL, _SYMTAB_SHNDX = 2, 4, 9, 18
_STT_FUNC = 2
_LOOK_ELSEWHERE = 0xFFFF


class Section(NamedTuple):
    number: int
    name: str
    type: int
    flags: int
    offset: int
    size: int
    link: int
    info: int


class Symbol(NamedTuple):
    number: int
    name: str
    is_function: bool
    other: int
    section: int
    """0 when the symbol is defined in another file."""
    value: int
    size: int


class Relocation(NamedTuple):
    offset: int
    type: int
    symbol: Symbol
    addend: int


def damaged(cause: str) -> RegwiseError:
    return RegwiseError(
        f"the binary is truncated or damaged: {cause}", help="build it or copy it again"
    )


def unpack(layout: struct.Struct, data: bytes, offset: int, what: str) -> tuple[Any, ...]:
    if offset + layout.size > len(data):
        raise damaged(f"{what} is cut short")
    return layout.unpack_from(data, offset)


def unpack_table(layout: struct.Struct, data: bytes, what: str) -> Iterator[tuple[Any, ...]]:
    if len(data) % layout.size:
        raise damaged(f"{what} ends within an entry")
    return layout.iter_unpack(data)


def string_at(table: bytes, offset: int) -> str:
    end = table.find(0, offset)
    if end < 0:
        raise damaged("a name lies outside its string table")
    return table[offset:end].decode(errors="replace")


class Elf:
    def __init__(self, data: bytes) -> None:
        if not data.startswith(MAGIC):
            raise RegwiseError("this is not an ELF file", help="make a cubin with `nvcc -cubin`")
        self._data = data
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
        self.sections = self._read_sections(sections_at, section_count, names_index)
        self._slice(segments_at, segment_size * segment_count, "the segment table")
        self._by_name = {section.name: section for section in self.sections}

    def section(self, name: str) -> Section | None:
        return self._by_name.get(name)

    def section_at(self, number: int) -> Section:
        if number >= len(self.sections):
            raise damaged(f"it refers to section {number}, which it lacks")
        return self.sections[number]

    def symbol_at(self, number: int) -> Symbol:
        if not 0 <= number < len(self.symbols):
            raise damaged(f"it refers to symbol {number}, which it lacks")
        return self.symbols[number]

    def content(self, section: Section | None) -> bytes:
        """A section that is absent reads as empty."""
        if section is None:
            return b""
        return self._slice(section.offset, section.size, f"section {section.name}")

    @cached_property
    def symbols(self) -> list[Symbol]:
        table = next((s for s in self.sections if s.type == _SYMTAB), None)
        if table is None:
            return []
        names = self.content(self.section_at(table.link))
        overflow = self.content(next((s for s in self.sections if s.type == _SYMTAB_SHNDX), None))
        symbols = []
        entries = unpack_table(_SYMBOL, self.content(table), "the symbol table")
        for number, (name, info, other, section, value, size) in enumerate(entries):
            if section == _LOOK_ELSEWHERE:
                (section,) = unpack(_WORD, overflow, number * _WORD.size, "the symbol table")
            is_function = info & 0xF == _STT_FUNC
            symbols.append(
                Symbol(number, string_at(names, name), is_function, other, section, value, size)
            )
        return symbols

    def relocations(self, target: Section) -> list[Relocation]:
        """The places in `target` that the linker or the loader fills in, in order."""
        found = []
        for table in self._relocation_tables.get(target.number, ()):
            layout = _RELOCATION_WITH_ADDEND if table.type == _RELA else _RELOCATION
            entries = unpack_table(layout, self.content(table), table.name)
            for offset, kind, symbol, *addend in entries:
                found.append(Relocation(offset, kind, self.symbol_at(symbol), sum(addend)))
        return sorted(found)

    @cached_property
    def _relocation_tables(self) -> dict[int, list[Section]]:
        tables: dict[int, list[Section]] = {}
        for section in self.sections:
            if section.type in (_REL, _RELA):
                tables.setdefault(section.info, []).append(section)
        return tables

    def _read_sections(self, start: int, count: int, names_index: int) -> list[Section]:
        # Numbers too large for the file's header are kept in the first section's.
        _, _, _, _, large_count, large_index, _ = unpack(
            _SECTION, self._data, start, "the section table"
        )
        table = self._slice(start, (count or large_count) * _SECTION.size, "the section table")
        headers = list(_SECTION.iter_unpack(table))
        if names_index == _LOOK_ELSEWHERE:
            names_index = large_index
        if names_index >= len(headers):
            raise damaged("its sections have no names")
        _, _, _, offset, size, _, _ = headers[names_index]
        names = self._slice(offset, size, "the table of section names")
        return [
            Section(number, string_at(names, name), *rest)
            for number, (name, *rest) in enumerate(headers)
        ]

    def _slice(self, offset: int, size: int, what: str) -> bytes:
        if offset + size > len(self._data):
            raise damaged(f"{what} is cut short")
        return self._data[offset : offset + size]
