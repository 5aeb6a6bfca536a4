"""Where a function's registers are written and read, and how its addresses are formed."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from regwise.ptx.registers import accesses_in
from regwise.ptx.syntax import (
    Address,
    Function,
    Instruction,
    Integer,
    Location,
    Offset,
    Operand,
    Register,
    Symbol,
    Variable,
)
from regwise.ptx.types import type_bits

_SUMS = frozenset({"add", "sub", "mad", "or", "xor", "selp"})
_INDEXING = _SUMS | {"mov", "cvt", "cvta", "mul", "shl", "and"}
# In instructions. They keep each question cheap in a large function.
_SEARCH_LIMIT = 256
_LONGEST_INDEXING = 12


WriteKey = tuple[str, int]
"""A write within its function: the register's name, and the line of the PTX."""


class Write(NamedTuple):
    instruction: Instruction
    register: Register

    @property
    def key(self) -> WriteKey:
        return self.register.name, self.instruction.line


class Dataflow:
    """Compilers write most registers once, so the order of the text stands in for control flow."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.writes: dict[Register, list[Write]] = defaultdict(list)
        self.readers: dict[Register, list[Instruction]] = defaultdict(list)
        self.pointer_chain = cache(self._pointer_chain)
        self._at: dict[WriteKey, Write] = {}
        for instruction, (reads, writes, _) in zip(
            function.instructions, accesses_in(function), strict=True
        ):
            for register in reads:
                self.readers[register].append(instruction)
            for register in writes:
                write = self._at[register.name, instruction.line] = Write(instruction, register)
                self.writes[register].append(write)

    def write_at(self, register: str, ptx_line: int) -> Write | None:
        return self._at.get((register, ptx_line))

    def source(self, operand: Operand, reader: Instruction) -> Write | None:
        """The last write before `reader`, or else the last of all."""
        writes = self.writes.get(operand) if isinstance(operand, Register) else None
        if not writes:
            return None
        return writes[bisect_left(writes, reader.line, key=lambda w: w.instruction.line) - 1]

    def sources(self, instruction: Instruction) -> list[Write]:
        found = (self.source(operand, instruction) for operand in instruction.operands[1:])
        return [write for write in found if write]

    def copied(self, write: Write) -> Write | None:
        """The write whose value this one repeats, perhaps wider or in another address space."""
        instruction = write.instruction
        if len(instruction.operands) != 2 or instruction.operands[0] != write.register:
            return None
        widens = instruction.opcode == "cvt" and all(m[0] in "su" for m in instruction.modifiers)
        if widens or instruction.opcode in ("mov", "cvta"):
            return self.source(instruction.operands[1], instruction)
        return None

    def access_through(self, write: Write) -> Instruction | None:
        """The nearest load or store whose address this value goes into."""
        return self._accesses.get(write.register)

    def _pointer_chain(self, write: Write) -> list[Write]:
        """From an address back to the pointer it was made from; empty if it is only an index."""
        queue = [[write]]
        seen = {write.instruction.line}
        fallback: list[Write] = []
        for chain in queue:
            instruction = chain[-1].instruction
            if symbol_of(instruction):
                return chain
            if instruction.opcode in ("ld", "ldu") and type_bits(chain[-1].register.type) == 64:
                if any(step.instruction.opcode == "cvta" for step in chain):
                    return chain
                fallback = fallback or chain
            for earlier in self._pointer_sources(instruction):
                if earlier.instruction.line not in seen and len(seen) < _SEARCH_LIMIT:
                    seen.add(earlier.instruction.line)
                    queue.append([*chain, earlier])
        return fallback

    def depot_offset(self, chain: list[Write]) -> int | None:
        """Where in the depot the object starts that a `pointer_chain` leads to."""
        if not chain or not is_depot(symbol_of(chain[-1].instruction)):
            return None
        offsets = (step.instruction.operands[-1] for step in chain if self.starts_object(step))
        return next((offset.value for offset in offsets if isinstance(offset, Integer)), 0)

    @cached_property
    def depot_objects(self) -> dict[int, int]:
        """The offset of each object in the depot, and the bytes up to the next."""
        depots = (s for s in self.function.statements if isinstance(s, Variable))
        depot = next((v for v in depots if is_depot(Symbol(v.name))), None)
        if depot is None:
            return {}
        last = (w.instruction.operands[-1] for w in self._at.values() if self.starts_object(w))
        starts = sorted({0, *(offset.value for offset in last if isinstance(offset, Integer))})
        ends = [*starts[1:], (depot.dimensions[0] if depot.dimensions else 0) or 0]
        return {start: end - start for start, end in zip(starts, ends, strict=True)}

    @cached_property
    def _accesses(self) -> dict[Register, Instruction]:
        """Spreads backwards from every address at once, so that the nearest comes first."""
        found: dict[Register, Instruction] = {}
        for instruction in self.function.instructions:
            for address in addresses(instruction):
                if isinstance(address.base, Register):
                    found.setdefault(address.base, instruction)
        latest = list(found)
        for _ in range(_LONGEST_INDEXING):
            writes = [
                w for r in latest for w in self.writes.get(r, ()) if is_indexing(w.instruction)
            ]
            latest = []
            for write in writes:
                for operand in write.instruction.operands[1:]:
                    if isinstance(operand, Register) and operand not in found:
                        found[operand] = found[write.register]
                        latest.append(operand)
        return found

    @staticmethod
    def starts_object(write: Write) -> bool:
        """Whether it adds to the stack pointer, as nvcc does once for each object in the depot."""
        operands = write.instruction.operands
        base = operands[1] if write.instruction.opcode == "add" and len(operands) == 3 else None
        return isinstance(base, Register) and base.name in ("%SP", "%SPL")

    def _pointer_sources(self, instruction: Instruction) -> Iterator[Write]:
        if instruction.opcode in _SUMS or instruction.opcode in ("mov", "cvta"):
            operands = instruction.operands[3 if instruction.opcode == "mad" else 1 :]
            for operand in operands[:2]:
                if isinstance(operand, Register):
                    yield from self.writes.get(operand, ())[:4]


def addresses(instruction: Instruction) -> list[Address]:
    return [operand for operand in instruction.operands if isinstance(operand, Address)]


def symbol_of(instruction: Instruction) -> Symbol | None:
    """The variable whose address an instruction takes."""
    if instruction.opcode not in ("mov", "cvta") or not instruction.operands:
        return None
    operand = instruction.operands[-1]
    base = operand.base if isinstance(operand, Offset) else operand
    return base if isinstance(base, Symbol) else None


def is_depot(symbol: Operand | None) -> bool:
    return isinstance(symbol, Symbol) and symbol.name.startswith("__local_depot")


def inline_chain(location: Location | None) -> list[Location]:
    """The call sites, outermost first, and then the place itself."""
    chain = []
    while location:
        chain.append(location)
        location = location.inlined_at
    return chain[::-1]


def heading(function: Function) -> Location | None:
    """A line of the function's own source, by which its signature can be found."""
    located = (each for each in function.statements if isinstance(each, Location) and each.line)
    return next((inline_chain(location)[0] for location in located), None)


def is_indexing(instruction: Instruction) -> bool:
    return instruction.opcode in _INDEXING and not any(m[0] == "f" for m in instruction.modifiers)
