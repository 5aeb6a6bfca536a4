"""DWARF as PTX holds it: sections of `.b8` and `.b32` data, with labels where addresses will be."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

from regwise.binary.cursor import Cursor
from regwise.model.errors import RegwiseError
from regwise.ptx.syntax import Data, Integer, Label, Module, Offset, Section, Symbol

MAX_DEPTH = 256
"""Of entries within entries."""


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
    """Only those of `Attribute`, and each only if it is of a type in `_TYPES`."""
    children: list["Entry"]


class _Unit(NamedTuple):
    offset: int
    version: int
    address_bytes: int


class _Abbreviation(NamedTuple):
    tag: int
    has_children: bool
    fields: list[tuple[int, int]]
    """Each attribute with its form."""


_TYPES: dict[int, tuple[type, ...]] = dict.fromkeys(Attribute, (int,)) | {
    Attribute.NAME: (str,),
    Attribute.LOW_PC: (str,),
    Attribute.HIGH_PC: (str,),
    Attribute.LOCATION: (int, Expression),
    Attribute.MEMBER_LOCATION: (int, Expression),
    Attribute.CONST_VALUE: (object,),
}
_LINKS = frozenset({Attribute.ORIGIN, Attribute.SPECIFICATION, Attribute.TYPE})
_MOST_ORIGINS = 8
"""An inlined instance leads to the abstract one, and that to a declaration. More is a cycle."""

# nvcc spells `größe` as `gr_u00f6_u00dfe`.
_ESCAPED_LETTER = re.compile(r"_u((?!00[0-9]|d[89a-f])[0-9a-f]{4})")

# DWARF 4's forms, section 7.5.4. The tables give the size of the value, or of a block's length.
_FIXED_FORMS = {0x05: 2, 0x06: 4, 0x07: 8, 0x0B: 1, 0x0C: 1, 0x17: 4, 0x19: 0, 0x20: 8}
_REFERENCE_FORMS = {0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8, 0x15: None}
_BLOCK_FORMS = {0x0A: 1, 0x03: 2, 0x04: 4, 0x09: None, 0x18: None}
_ADDRESS, _FAR_REFERENCE, _INDIRECT = 0x01, 0x10, 0x16
_STRING, _STRING_OFFSET = 0x08, 0x0E
_SIGNED, _UNSIGNED = 0x0D, 0x0F

_OP_ADDRESS, _OP_PLUS, _OP_REGISTER = 0x03, 0x23, 0x90


class _Section(Cursor):
    """A symbol leaves its addend in the bytes, and its name in `symbols`."""

    def __init__(self, module: Module, name: str) -> None:
        self.symbols: dict[int, str] = {}
        self.labels: dict[str, int] = {}
        data = bytearray()
        sections = (i for i in module.items if isinstance(i, Section) and i.name == name)
        for statement in (each for section in sections for each in section.contents):
            if isinstance(statement, Label):
                self.labels[statement.symbol.name] = len(data)
            elif isinstance(statement, Data):
                self._append(statement, data)
        super().__init__(bytes(data), f"its DWARF section {name}")

    def _append(self, statement: Data, data: bytearray) -> None:
        size = int(statement.type[1:]) // 8
        for value in statement.values:
            if isinstance(value, Integer):
                number = value.value
            else:
                base, number = (
                    (value.base, value.offset) if isinstance(value, Offset) else (value, 0)
                )
                self.symbols[len(data)] = base.name if isinstance(base, Symbol) else ""
            data += (number % 256**size).to_bytes(size, "little")

    def number(self, size: int | None) -> int:
        return self.varying() if size is None else self.fixed(size)

    def string(self) -> str:
        return _ESCAPED_LETTER.sub(lambda found: chr(int(found[1], 16)), super().string())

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
            if self.position < expression.end:
                if self.fixed(1) != _OP_PLUS:
                    return None
                found = found._replace(offset=found.offset + self.varying())
        return found if self.position == expression.end else None


class Dwarf:
    def __init__(self, module: Module) -> None:
        self._info, self._abbreviations, self._lists, self._strings = (
            _Section(module, f".debug_{name}") for name in ("info", "abbrev", "loc", "str")
        )
        self.entries: dict[int, Entry] = {}
        self._abbreviations_at = cache(self._read_abbreviations)
        while self._info.position < len(self._info.data):
            self._read_unit()

    def get(self, entry: Entry, attribute: Attribute) -> Any:
        """From the entry, or from the one that it is an instance of."""
        for _ in range(_MOST_ORIGINS):
            own = entry.attributes
            if attribute in own:
                return own[attribute]
            origin = own.get(Attribute.ORIGIN) or own.get(Attribute.SPECIFICATION)
            if origin not in self.entries:
                break
            entry = self.entries[origin]
        return None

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
            start = lists.skip(lists.fixed(2))
            offset = lists.position
            yield Expression(start, offset)

    def _read_unit(self) -> None:
        info, start = self._info, self._info.position
        end = info.fixed(4) + info.position
        version = info.fixed(2)
        if version > 4:
            raise RegwiseError("its DWARF is newer than version 4")
        abbreviations = self._abbreviations_at(info.fixed(4))
        unit = _Unit(start, version, info.fixed(1))
        parents: list[list[Entry]] = [[]]
        while info.position < end and parents:
            offset, code = info.position, info.varying()
            if not code:
                parents.pop()
                continue
            if code not in abbreviations:
                raise RegwiseError(f"its DWARF uses abbreviation {code}, and does not define it")
            tag, has_children, fields = abbreviations[code]
            entry = self.entries[offset] = Entry(offset, tag, self._attributes(fields, unit), [])
            parents[-1].append(entry)
            if has_children:
                parents.append(entry.children)
            if len(parents) > MAX_DEPTH:
                raise RegwiseError(f"its DWARF is nested deeper than the limit of {MAX_DEPTH}")
        info.position = end

    def _read_abbreviations(self, offset: int) -> dict[int, _Abbreviation]:
        table, found = self._abbreviations, {}
        table.position = offset
        while code := table.varying():
            tag, has_children = table.varying(), bool(table.fixed(1))
            fields = list(iter(lambda: (table.varying(), table.varying()), (0, 0)))
            found[code] = _Abbreviation(tag, has_children, fields)
        return found

    def _attributes(self, fields: list[tuple[int, int]], unit: _Unit) -> dict[int, Any]:
        found = {}
        for name, form in fields:
            while form == _INDIRECT:
                form = self._info.varying()
            value = self._value(form, unit)
            # A size or a bound may refer to the variable that holds it, and is then not known.
            is_link = form in _REFERENCE_FORMS or form == _FAR_REFERENCE
            if isinstance(value, _TYPES.get(name, ())) and is_link == (name in _LINKS):
                found[name] = value
        return found

    def _value(self, form: int, unit: _Unit) -> int | str | Expression:
        info = self._info
        if form in _FIXED_FORMS:
            return info.fixed(_FIXED_FORMS[form])
        if form in _REFERENCE_FORMS:
            return unit.offset + info.number(_REFERENCE_FORMS[form])
        if form in _BLOCK_FORMS:
            return Expression(info.skip(info.number(_BLOCK_FORMS[form])), info.position)
        if form == _STRING:
            return info.string()
        if form in (_UNSIGNED, _SIGNED):
            return info.varying(signed=form == _SIGNED)
        if form == _FAR_REFERENCE:
            return info.fixed(unit.address_bytes if unit.version == 2 else 4)
        if form == _ADDRESS:
            return info.symbols.get(info.skip(unit.address_bytes), "")
        if form == _STRING_OFFSET:
            label = info.symbols.get(info.position, "")
            self._strings.position = self._strings.labels.get(label, 0) + info.fixed(4)
            return self._strings.string()
        raise RegwiseError(f"its DWARF has a value of the unknown form {form:#x}")
