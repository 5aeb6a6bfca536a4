"""How global accesses are aligned if the pointer arguments are, and which ptxas could then join."""

from collections import defaultdict
from typing import NamedTuple

from regwise.ptx.arguments import ArgumentReads, Slot
from regwise.ptx.control_flow import ControlFlow
from regwise.ptx.effects import Effect, accesses, effects
from regwise.ptx.syntax import Address, Function, Instruction, Integer, Operand, Register
from regwise.ptx.types import access_bytes

WIDEST_BYTES = 16
_POINTER_BYTES = 8
_ALL_ZEROS = 64
_DEEPEST = 40


class Access(NamedTuple):
    place: int
    base: Register
    offset: int
    size: int


def worth_aligning(kernel: Function) -> list[Slot]:
    """The pointers through which one block reads, or writes, both halves of an aligned pair."""
    addresses, found = Addresses(kernel), set()
    flow = addresses.flow
    for block in flow.blocks:
        made = ((flow.instructions[place].opcode, addresses.access(place)) for place in block)
        cells = dict.fromkeys((opcode, a.base, a.offset, a.size) for opcode, a in made if a)
        for opcode, base, offset, size in cells:
            is_lower_half = 0 < size < WIDEST_BYTES and offset % (2 * size) == 0
            is_pair = is_lower_half and (opcode, base, offset + size, size) in cells
            if (
                is_pair
                and (slot := addresses.pointer(base))
                and addresses.is_aligned(base, 2 * size)
            ):
                found.add(slot)
    return sorted(found)


class Addresses:
    """A guess is enough here: what is done with it is guarded at run time."""

    def __init__(self, kernel: Function) -> None:
        self.flow = ControlFlow(kernel)
        self._arguments = ArgumentReads(kernel)
        self._writers: dict[Operand, list[Instruction]] = defaultdict(list)
        for instruction in self.flow.instructions:
            for register in accesses(instruction).writes:
                self._writers[register].append(instruction)
        self._zeros: dict[Operand, int] = {}
        self._pointers: dict[Operand, Slot | None] = {}

    def access(self, place: int) -> Access | None:
        """The unguarded, plain global load or store at this place."""
        instruction = self.flow.instructions[place]
        is_plain = effects(instruction) in (Effect.READS_MEMORY, Effect.WRITES_MEMORY)
        if instruction.opcode not in ("ld", "st") or instruction.guard or not is_plain:
            return None
        match instruction.operands[instruction.opcode == "ld"]:
            case Address(Register() as base, offset) if "global" in instruction.modifiers:
                return Access(place, base, offset, access_bytes(instruction.modifiers))
        return None

    def is_aligned(self, base: Register, size: int) -> bool:
        """If the pointers among the parameters are."""
        return 1 << self._trailing_zeros(base) >= size

    def pointer(self, operand: Operand, depth: int = _DEEPEST) -> Slot | None:
        """The argument that this address is an offset from."""
        if operand not in self._pointers and depth:
            self._pointers[operand] = None
            found = (
                self._pointer_loaded(writer, operand) or self._pointer_in(writer, depth)
                for writer in self._writers.get(operand, ())
            )
            self._pointers[operand] = next(filter(None, found), None)
        return self._pointers.get(operand)

    def _pointer_loaded(self, writer: Instruction, register: Operand) -> Slot | None:
        slots = (slot for r, slot in self._arguments.of(writer).items() if r == register)
        is_integer = writer.modifiers[-1:] != ("f64",)
        return next((slot for slot in slots if slot.size == _POINTER_BYTES and is_integer), None)

    def _pointer_in(self, writer: Instruction, depth: int) -> Slot | None:
        if writer.opcode in ("add", "mov", "cvta", "mad"):
            terms = writer.operands[3:] if writer.opcode == "mad" else writer.operands[1:]
            return next(filter(None, (self.pointer(term, depth - 1) for term in terms)), None)
        return None

    def _trailing_zeros(self, operand: Operand, depth: int = _DEEPEST) -> int:
        if isinstance(operand, Integer):
            return (
                (operand.value & -operand.value).bit_length() - 1 if operand.value else _ALL_ZEROS
            )
        if operand not in self._zeros and depth:
            # Round a loop, a counter is as aligned as its start and its step.
            self._zeros[operand] = _ALL_ZEROS
            zeros = (
                _ALL_ZEROS
                if self._pointer_loaded(writer, operand)
                else self._zeros_from(writer, depth)
                for writer in self._writers.get(operand, ())
            )
            self._zeros[operand] = min(zeros, default=0)
        return self._zeros.get(operand, 0)

    def _zeros_from(self, writer: Instruction, depth: int) -> int:
        if "hi" in writer.modifiers or writer.modifiers[-1:] in (("f32",), ("f64",)):
            return 0
        zeros = [self._trailing_zeros(term, depth - 1) for term in writer.operands[1:]]
        match writer.opcode, writer.operands[1:]:
            case (("add" | "sub" | "or" | "mov" | "cvt" | "cvta"), _):
                return min(zeros)
            case "mul", _:
                return sum(zeros)
            case "mad", _:
                return min(zeros[0] + zeros[1], zeros[2])
            case "shl", (_, Integer(places)):
                return zeros[0] + places
            case "and", _:
                return max(zeros)
        return 0
