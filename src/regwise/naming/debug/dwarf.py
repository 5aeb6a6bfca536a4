"""DWARF as PTX holds it: sections of `.b8` and `.b32` data, with labels where addresses will be."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from regwise.model.errors import RegwiseError
from regwise.ptx.syntax import Data, Integer, Label, Module, Offset, Section, Symbol


class Tag(IntEnum):
    ARRAY = 0x01
    CLASS = 0x02
    PARAMETER = 0x05
    BLOCK = 0x0B
    MEMBER = 0x0D
    POINTER = 0x0F
    REFERENCE = 0x10
    STRUCT = 0x13
    TYPEDEF = 0x16
    UNION = 0x17
    INHERITANCE = 0x1C
    INLINED = 0x1D
    SUBRANGE = 0x21
    CONST = 0x26
    SUBPROGRAM = 0x2E
    VARIABLE = 0x34
    VOLATILE = 0x35
    RESTRICT = 0x37
    RVALUE_REFERENCE = 0x42


class Attribute(IntEnum):
    LOCATION = 0x02
    NAME = 0x03
    BYTE_SIZE = 0x0B
    BIT_SIZE = 0x0D
    LOW_PC = 0x11
    HIGH_PC = 0x12
    CONST_VALUE = 0x1C
    UPPER_BOUND = 0x2F
    ORIGIN = 0x31
    COUNT = 0x37
    MEMBER_LOCATION = 0x38
    FILE = 0x3A
    LINE = 0x3B
    SPECIFICATION = 0x47
    TYPE = 0x49
    CALL_FILE = 0x58
    CALL_LINE = 0x59


class Storage(NamedTuple):
    """A register, or memory at an offset from a symbol."""

    name: str
    is_register: bool
    offset: int = 0


class Expression(NamedTuple):
    start: int
    end: int


class Entry(NamedTuple):
    offset: int
    tag: int
    attributes: dict[int, Any]
    children: list["Entry"]


# nvcc spells `größe` as `gr_u00f6_u00dfe`.
_ESCAPED_LETTER = re.compile(r"_u((?!00[0-9]|d[89a-f])[0-9a-f]{4})")
_FIXED_FORMS = {0x05: 2, 0x06: 4, 0x07: 8, 0x0B: 1, 0x0C: 1, 0x17: 4, 0x19: 0, 0x20: 8}
_REFERENCE_FORMS = {0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8}
_BLOCK_FORMS = {0x0A: 1, 0x03: 2, 0x04: 4}
_ADDRESS, _STRING, _SIGNED, _STRING_OFFSET, _UNSIGNED, _FAR_REFERENCE = (
    0x01,
    0x08,
    0x0D,
    0x0E,
    0x0F,
    0x10,
)
_COUNTED_BLOCKS = (0x09, 0x18)
_OP_ADDRESS, _OP_PLUS, _OP_REGISTER = 0x03, 0x23, 0x90


class _Reader:
    """One section's bytes. A symbol leaves its addend there, and its name in `symbols`."""

    def __init__(self, module: Module, name: str) -> None:
        self.data = bytearray()
        self.symbols: dict[int, str] = {}
        self.labels: dict[str, int] = {}
        self.position = 0
        sections = (item for item in module.items if isinstance(item, Section))
        for statement in (
            s for section in sections if section.name == name for s in section.contents
        ):
            if isinstance(statement, Label):
                self.labels[statement.symbol.name] = len(self.data)
            elif isinstance(statement, Data):
                self._append(statement)

    def _append(self, statement: Data) -> None:
        size = int(statement.type[1:]) // 8
        for value in statement.values:
            if isinstance(value, Integer):
                number = value.value
            else:
                base, number = (
                    (value.base, value.offset) if isinstance(value, Offset) else (value, 0)
                )
                self.symbols[len(self.data)] = base.name if isinstance(base, Symbol) else ""
            self.data += (number % 256**size).to_bytes(size, "little")

    def fixed(self, size: int) -> int:
        self.position += size
        return int.from_bytes(self.data[self.position - size : self.position], "little")

    def varying(self) -> int:
        """LEB128."""
        value = shift = 0
        while True:
            byte = self.data[self.position]
            self.position += 1
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    def string(self) -> str:
        start, self.position = self.position, self.data.index(0, self.position) + 1
        text = self.data[start : self.position - 1].decode(errors="replace")
        return _ESCAPED_LETTER.sub(lambda found: chr(int(found[1], 16)), text)

    def storage(self, expression: Expression) -> Storage | None:
        """None for any expression but the two plain ones."""
        if expression.start == expression.end:
            return None
        self.position = expression.start
        operation, found = self.fixed(1), None
        if operation == _OP_REGISTER:
            # The register's number spells its name.
            number = self.varying()
            name = number.to_bytes((number.bit_length() + 7) // 8).decode(errors="replace")
            found = Storage(name, True)
        elif operation == _OP_ADDRESS:
            found = Storage(self.symbols.get(self.position, ""), False, self.fixed(8))
            if self.position < expression.end and self.data[self.position] == _OP_PLUS:
                self.position += 1
                found = found._replace(offset=found.offset + self.varying())
        return found if self.position == expression.end else None


class Dwarf:
    def __init__(self, module: Module) -> None:
        self._info, self._abbreviations, self._lists, self._strings = (
            _Reader(module, f".debug_{name}") for name in ("info", "abbrev", "loc", "str")
        )
        self.entries: dict[int, Entry] = {}
        self.roots: list[Entry] = []
        try:
            while self._info.position < len(self._info.data):
                self._read_unit()
        except (IndexError, KeyError, ValueError):
            raise RegwiseError("its DWARF cannot be read") from None

    def get(self, entry: Entry, attribute: Attribute) -> Any:
        """From the entry, or from the one that it is an instance of."""
        while attribute not in entry.attributes:
            origin = entry.attributes.get(Attribute.ORIGIN)
            origin = origin or entry.attributes.get(Attribute.SPECIFICATION)
            if origin not in self.entries:
                return None
            entry = self.entries[origin]
        return entry.attributes[attribute]

    def storage(self, entry: Entry) -> list[Storage]:
        """Every place that a variable is ever in."""
        location = entry.attributes.get(Attribute.LOCATION)
        if isinstance(location, Expression):
            return list(filter(None, [self._info.storage(location)]))
        listed = [] if location is None else list(self._location_list(location))
        return list(dict.fromkeys(filter(None, map(self._lists.storage, listed))))

    def member_offset(self, member: Entry) -> int | None:
        """None for a static member."""
        location = member.attributes.get(Attribute.MEMBER_LOCATION)
        if not isinstance(location, Expression):
            return location
        self._info.position = location.start
        return self._info.varying() if self._info.fixed(1) == _OP_PLUS else None

    def _location_list(self, offset: int) -> Iterator[Expression]:
        lists = self._lists
        while offset in lists.symbols:  # each range starts at a label, and two zeros end the list
            lists.position = offset + 16
            offset = lists.position + 2 + lists.fixed(2)
            yield Expression(lists.position, offset)

    def _read_unit(self) -> None:
        info, unit = self._info, self._info.position
        end = unit + 4 + info.fixed(4)
        if info.fixed(2) > 4:
            raise RegwiseError("its DWARF is newer than version 4")
        shapes = self._read_abbreviations(info.fixed(4))
        info.fixed(1)
        parents = [self.roots]
        while info.position < end and parents:
            offset, code = info.position, info.varying()
            if not code:
                parents.pop()
                continue
            tag, has_children, fields = shapes[code]
            attributes = {name: self._value(form, unit) for name, form in fields}
            entry = self.entries[offset] = Entry(offset, tag, attributes, [])
            parents[-1].append(entry)
            if has_children:
                parents.append(entry.children)
        info.position = end

    def _read_abbreviations(self, offset: int) -> dict[int, tuple[int, int, list[tuple[int, int]]]]:
        reader, shapes = self._abbreviations, {}
        reader.position = offset
        while code := reader.varying():
            tag, has_children = reader.varying(), reader.fixed(1)
            fields = list(iter(lambda: (reader.varying(), reader.varying()), (0, 0)))
            shapes[code] = tag, has_children, fields
        return shapes

    def _value(self, form: int, unit: int) -> object:
        info = self._info
        if form in _FIXED_FORMS:
            return info.fixed(_FIXED_FORMS[form])
        if form in _REFERENCE_FORMS:
            return unit + info.fixed(_REFERENCE_FORMS[form])
        if form == _STRING:
            return info.string()
        if form in (_UNSIGNED, _SIGNED):
            return info.varying()
        symbol = info.symbols.get(info.position, "")
        if form in (_ADDRESS, _FAR_REFERENCE):
            number = info.fixed(8)
            return symbol if form == _ADDRESS else number
        if form == _STRING_OFFSET:
            self._strings.position = self._strings.labels.get(symbol, 0) + info.fixed(4)
            return self._strings.string()
        size = info.varying() if form in _COUNTED_BLOCKS else info.fixed(_BLOCK_FORMS[form])
        info.position += size
        return Expression(info.position - size, info.position)
