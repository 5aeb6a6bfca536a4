"""`.nv_debug_line_sass`: DWARF 2 line programs whose lines are those of the PTX."""

from collections.abc import Iterator
from typing import NamedTuple

from regwise.binary.cursor import Cursor
from regwise.binary.elf import Elf, damaged

_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _CONST_ADD_PC, _FIXED_ADVANCE_PC = 0, 1, 2, 3, 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2


class _Header(NamedTuple):
    end: int
    """Of the program."""
    step: int
    line_base: int
    line_range: int
    opcode_base: int
    operand_counts: list[int]
    """Of the opcodes from 1 to before `opcode_base`."""


def ptx_lines(elf: Elf, function: str) -> dict[int, int]:
    """By offset in the function's section, each line that starts there."""
    section = elf.section(".nv_debug_line_sass")
    if section is None:
        return {}
    owners = {at: symbol.name for at, _, symbol, _ in elf.relocations(section)}
    table, lines = Cursor(elf.content(section), "the line table"), {}
    while table.position < len(table.data):
        rows = _rows(table, _read_header(table))
        lines.update({offset: line for at, offset, line in rows if owners.get(at) == function})
    return lines


def _read_header(table: Cursor) -> _Header:
    """Leaves the cursor at the start of the program."""
    end = table.fixed(4) + table.position
    table.skip(2)
    program = table.fixed(4) + table.position
    step = table.fixed(1)
    table.skip(1)
    line_base, line_range, opcode_base = table.fixed(1, signed=True), table.fixed(1), table.fixed(1)
    operand_counts = [table.fixed(1) for _ in range(1, opcode_base)]
    if not (line_range and opcode_base and table.position <= program <= end):
        raise damaged("the line table's header makes no sense")
    table.position = program
    return _Header(end, step, line_base, line_range, opcode_base, operand_counts)


def _rows(table: Cursor, header: _Header) -> Iterator[tuple[int, int, int]]:
    """Each with where in the table its sequence's address is, which a relocation fills in."""
    end, step, line_base, line_range, opcode_base, operand_counts = header
    address_at, offset, line = 0, 0, 1
    while table.position < end:
        opcode = table.fixed(1)
        if opcode >= opcode_base:
            offset += (opcode - opcode_base) // line_range * step
            line += (opcode - opcode_base) % line_range + line_base
            yield address_at, offset, line
        elif opcode == _EXTENDED:
            start = table.skip(table.varying() or 1)
            if table.data[start] == _SET_ADDRESS:
                address_at, offset = start + 1, 0
            elif table.data[start] == _END_SEQUENCE:
                address_at, offset, line = 0, 0, 1
        elif opcode == _COPY:
            yield address_at, offset, line
        elif opcode == _ADVANCE_PC:
            offset += table.varying() * step
        elif opcode == _ADVANCE_LINE:
            line += table.varying(signed=True)
        elif opcode == _CONST_ADD_PC:
            offset += (255 - opcode_base) // line_range * step
        elif opcode == _FIXED_ADVANCE_PC:
            offset += table.fixed(2)
        else:
            for _ in range(operand_counts[opcode - 1]):
                table.varying()
