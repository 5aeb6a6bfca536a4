"""An estimate of which operands the reuse cache serves, and which collide in a register bank.

NVIDIA specifies neither. The model is what two studies of the hardware have in common (Jia and
others, arXiv 1804.06826; Huerta and others, arXiv 2503.20481):

- There are two banks, one of the even registers and one of the odd.
- `.reuse` keeps an operand in a cache with an entry for each bank and operand position. The next
  read of that bank in that position takes the entry or evicts it.
- Three different registers cannot be read from one bank at once.

The studies differ on whether two registers can, and on what a conflict costs. So only the case of
three is reported, and never as a time.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import NamedTuple

from regwise.sass.effects import effects
from regwise.sass.registers import PREDICATE_OPERANDS, PREDICATES, span
from regwise.sass.syntax import Instruction
from regwise.sass.widths import operand_widths

_BANKS = 2
_CONFLICTING_READS = 3
_ADDRESS = re.compile(r"\[U?R")
_GENERAL_REGISTER = re.compile(r"[-~|]*R(\d+)")

_POSITIONS = {"DADD": (0, 2), "FADD": (0, 2), "IABS": (1,), "MOV": (1,)}
"""Of the opcodes whose sources do not fill the positions from the left."""


class OperandReads(NamedTuple):
    reused: tuple[str, ...]
    """The registers that an earlier `.reuse` left in the cache."""
    conflicting: tuple[str, ...]
    """Those that must come from one bank, if they are too many."""


class _Source(NamedTuple):
    position: int
    number: int
    width: int
    is_kept: bool


def operand_reads(block: Sequence[Instruction]) -> Iterator[OperandReads]:
    """For each instruction of a basic block. The cache is taken to be empty at its start."""
    cache: dict[tuple[int, int], int] = {}
    for instruction in block:
        reused: list[_Source] = []
        fetched: list[_Source] = []
        for source in _sources(instruction):
            is_cached = cache.get((source.position, source.number % _BANKS)) == source.number
            (reused if is_cached else fetched).append(source)
            for number in range(source.number, source.number + min(source.width, _BANKS)):
                cache.pop((source.position, number % _BANKS), None)
                if source.is_kept:
                    cache[source.position, number % _BANKS] = number
        if cache and (written := effects(instruction).writes):
            cache = {entry: n for entry, n in cache.items() if not written & span("R", n)}
        yield OperandReads(_names(reused), _conflicting(fetched))


def _sources(instruction: Instruction) -> list[_Source]:
    """Memory instructions read their operands later and by another route, so they have none."""
    operands = [o for o in instruction.operands if o not in PREDICATE_OPERANDS]
    if any(_ADDRESS.search(operand) for operand in operands):
        return []
    widths = chain(operand_widths(instruction.opcode, instruction.modifiers, operands), repeat(1))
    sized = list(zip(operands, widths, strict=False))
    discards = operands[:1] == ["RZ"] and "SETP" not in instruction.opcode
    if discards or effects(instruction).writes & ~PREDICATES:
        del sized[0]
    positions = _POSITIONS.get(instruction.opcode, (0, 1, 2))
    return [
        _Source(position, int(register[1]), width, ".reuse" in operand)
        for position, (operand, width) in zip(positions, sized, strict=False)
        if (register := _GENERAL_REGISTER.match(operand))
    ]


def _conflicting(fetched: Sequence[_Source]) -> tuple[str, ...]:
    """A wide operand lies in both banks wherever it is put, so no allocation could do better."""
    narrow = [source for source in fetched if source.width == 1]
    names = _names(narrow)
    in_one_bank = len({source.number % _BANKS for source in narrow}) == 1
    return names if in_one_bank and len(names) >= _CONFLICTING_READS else ()


def _names(sources: Sequence[_Source]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"R{source.number}" for source in sources))
