"""Saves and restores of a caller's registers.

A function called by the standard convention (through a pointer, recursively, or in relocatable
code) must hand back R2 and R16 upwards as it found them. `ptxas -v` counts the stores and loads
that do this as spills, yet the cubin does not mark them, so they are recognised by their shape.
"""

from typing import NamedTuple

from regwise.sass.control import ControlFlow
from regwise.sass.effects import effects
from regwise.sass.registers import GENERAL, STACK_POINTER, span
from regwise.sass.syntax import Function, Instruction

CALLER_SAVED = span("R", 0) | span("R", 3, 13)
_CALLEE_SAVED = GENERAL & ~CALLER_SAVED & ~STACK_POINTER


class Saves(NamedTuple):
    registers: int = 0
    offsets: frozenset[int] = frozenset()
    """Of the stores and of the loads."""


def moves_stack_pointer(function: Function) -> bool:
    naming_it = (each for each in function.instructions if "R1" in each.operands)
    return any(effects(instruction).writes & STACK_POINTER for instruction in naming_it)


def find_saves(function: Function, flow: ControlFlow) -> Saves:
    """Stores of a register still as the caller left it, that a load later puts back in it."""
    stores: dict[tuple[str, int], list[int]] = {}
    for instruction, stored in _stores_of_untouched(function, flow):
        stores.setdefault((instruction.operands[0], stored), []).append(instruction.offset)
    registers = 0
    offsets: set[int] = set()
    for instruction in function.instructions:
        if instruction.opcode == "LDL":
            loaded = effects(instruction).writes
            if matching := stores.get((instruction.operands[1], loaded)):
                registers |= loaded
                offsets.update(matching, [instruction.offset])
    return Saves(registers, frozenset(offsets))


def _stores_of_untouched(function: Function, flow: ControlFlow) -> list[tuple[Instruction, int]]:
    written_before = {0: 0}
    pending = [0]
    found: dict[int, tuple[Instruction, int]] = {}
    while pending:
        block = pending.pop()
        written = written_before[block]
        for index in flow.blocks[block]:
            instruction = function.instructions[index]
            reads, writes = effects(instruction)
            if instruction.opcode == "STL" and instruction.operands[0].startswith(("[R1+", "[R1]")):
                stored = reads & GENERAL & ~STACK_POINTER
                found.pop(index, None)
                if stored and not stored & (written | ~_CALLEE_SAVED):
                    found[index] = instruction, stored
            written |= writes
        for target in flow.successors[block]:
            if target not in written_before or written & ~written_before[target]:
                written_before[target] = written_before.get(target, 0) | written
                pending.append(target)
    return list(found.values())
