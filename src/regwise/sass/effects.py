"""Which registers an instruction reads and writes. For a call, only those that it names."""

import re
from functools import lru_cache
from itertools import filterfalse
from typing import NamedTuple

from regwise.sass.registers import PREDICATE_OPERANDS, register, span
from regwise.sass.syntax import Instruction
from regwise.sass.widths import operand_widths

_REGISTER = re.compile(r"(?<![\w$.])(desc\[)?(U?R)(\d+)(\.64|\.U32)?")
_SYMBOLIC = re.compile(r"`|32@")

_WRITING_NOTHING = frozenset({
    "BAR", "BRA", "BREAK", "BRX", "BRXU", "BSSY", "BSYNC", "CALL", "EXIT", "JMP", "JMX", "JMXU",
    "NANOSLEEP", "R2B", "RET", "WARPSYNC",
})  # fmt: skip
_WRITING_ONLY_PREDICATES = frozenset(["FCHK", "PLOP3", "UPLOP3", "USETMAXREG", "VOTE", "VOTEU"])
_WRITING_TWO_REGISTERS = frozenset(["TEX", "TLD", "TLD4", "TXD"])


class Effects(NamedTuple):
    reads: int
    writes: int


def effects(instruction: Instruction) -> Effects:
    """The guard counts as a read. Whether a guarded write happens is for the caller to weigh."""
    unguarded = _effects(instruction.opcode, instruction.modifiers, instruction.operands)
    if instruction.guard is None:
        return unguarded
    return Effects(unguarded.reads | register(instruction.guard.lstrip("!")), unguarded.writes)


@lru_cache(maxsize=1 << 16)
def _effects(opcode: str, modifiers: tuple[str, ...], operands: tuple[str, ...]) -> Effects:
    is_predicate = list(map(PREDICATE_OPERANDS.__contains__, operands))
    values = list(filterfalse(PREDICATE_OPERANDS.__contains__, operands))
    widths = iter(operand_widths(opcode, modifiers, values))
    results = _count_results(opcode, modifiers, operands, is_predicate)
    reads = writes = 0
    for index, operand in enumerate(operands):
        if is_predicate[index]:
            covered = PREDICATE_OPERANDS[operand]
        elif operand in ("PR", "UPR"):
            covered = _selected_predicates(operand[:-1], operands[-1])
        else:
            covered = _covered(operand, next(widths, 1))
        if index < results and "[" not in operand:
            writes |= covered
        else:
            reads |= covered
    return Effects(reads, writes)


def _count_results(
    opcode: str, modifiers: tuple[str, ...], operands: tuple[str, ...], is_predicate: list[bool]
) -> int:
    """Results come first: a register, with up to two predicates before it or after it."""
    if opcode in _WRITING_NOTHING or not operands or "[" in operands[0]:
        return 0
    if opcode == "B2R":
        return len(operands)
    # The last of several operands is never a result, as in `VOTE.ANY P0, P1`.
    flags = [*is_predicate[:-1], False, False, False]
    if is_predicate[0]:
        leading = 1 + flags[1]
        if opcode in _WRITING_ONLY_PREDICATES or "SETP" in opcode:
            return leading
        return leading + 1 + (opcode in _WRITING_TWO_REGISTERS)
    if opcode in _WRITING_TWO_REGISTERS or "256" in modifiers:
        return 2
    return 1 + flags[1] + (flags[1] and flags[2])


@lru_cache(maxsize=1 << 14)
def _covered(operand: str, width: int) -> int:
    """In `[R2.U32+UR4]` the 64 bits of an address are the uniform pair's; in `[R2.64]`, R2's."""
    covered = 0
    for descriptor, file, number, suffix in _REGISTER.findall(_SYMBOLIC.split(operand)[0]):
        count = 2 if descriptor or suffix == ".64" else 1 if suffix else width
        covered |= span(file, int(number), count)
    return covered


def _selected_predicates(file: str, mask: str) -> int:
    selected = int(mask, 16) if mask.startswith("0x") else 0x7F
    return (selected & 0x7F) * span(file, 0)
