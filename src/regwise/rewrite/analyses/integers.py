"""The value of every integer register at every instruction, as a sum."""

from bisect import bisect_left
from collections import defaultdict
from functools import partial

from regwise.flow.graph import depth_first
from regwise.flow.liveness import reaching
from regwise.ptx.control_flow import ControlFlow
from regwise.ptx.effects import accesses
from regwise.ptx.linear import Algebra, Sum, integer_bits
from regwise.ptx.syntax import Address, Function, Instruction, Register


class Integers:
    """A register that several writes may reach is unknown anew in each block.

    An unknown stands for the latest value of its kind. A write that alone reaches a use dominates
    it, so none of the unknowns in its sum can have changed on the way.
    """

    def __init__(self, kernel: Function, algebra: Algebra) -> None:
        self.algebra = algebra
        self.flow = flow = ControlFlow(kernel)
        self.block_of = flow.block_of
        self.writers: dict[Register, list[int]] = defaultdict(list)
        for place, instruction in enumerate(flow.instructions):
            for register in filter(integer_bits, accesses(instruction).writes):
                self.writers[register].append(place)
        self._first_bits: dict[Register, int] = {}
        self._reaching = self._reaching_writes()
        self._results: dict[int, dict[Register, Sum]] = {}
        blocks = reversed(depth_first(flow.successors).postorder)
        self.order = [place for block in blocks for place in flow.blocks[block]]
        """The instructions that can run, each after those that dominate it."""
        for place in self.order:
            instruction = flow.instructions[place]
            if not instruction.guard:
                self._results[place] = algebra.results(instruction, partial(self.before, place))

    def before(self, place: int, register: Register) -> Sum:
        block, writers = self.block_of[place], self.writers.get(register, [])
        earlier = bisect_left(writers, place)
        if earlier and self.block_of[writers[earlier - 1]] == block:
            return self.after(writers[earlier - 1], register)
        if writers:
            bits = self._reaching[block] >> self._first_bits[register] & (2 << len(writers)) - 1
            if bits > 1 and bits.bit_count() == 1:
                return self.after(writers[bits.bit_length() - 2], register)
        return self.algebra.unknown((register, "entering", block), integer_bits(register) or 64)

    def after(self, place: int, register: Register) -> Sum:
        """What an instruction leaves in a register that it writes."""
        value = self._results.get(place, {}).get(register)
        return value or self.algebra.unknown((register, place), integer_bits(register) or 64)

    def address(self, place: int) -> Sum | None:
        """Of an access to global memory through a register."""
        address = global_address(self.flow.instructions[place])
        if address is None or not isinstance(address.base, Register):
            return None
        return self.before(place, address.base).plus(Sum(address.offset))

    def _reaching_writes(self) -> list[int]:
        """By block. Each register has a bit for having no value yet, then one for each write."""
        count, unwritten = len(self.flow.blocks), 0
        made, ended, bit = [0] * count, [0] * count, 0
        for register, writers in self.writers.items():
            self._first_bits[register] = bit
            unwritten |= 1 << bit
            last_in_block = {self.block_of[place]: n for n, place in enumerate(writers)}
            for block, number in last_in_block.items():
                made[block] |= 2 << bit + number
                ended[block] |= (2 << len(writers)) - 1 << bit
            bit += len(writers) + 1
        return reaching(self.flow.successors, made, ended, at_entry=unwritten)


def global_address(instruction: Instruction) -> Address | None:
    if instruction.opcode in ("ld", "st", "atom", "red") and "global" in instruction.modifiers:
        for operand in instruction.operands:
            if isinstance(operand, Address):
                base = operand.base
                return operand if isinstance(base, Register) and integer_bits(base) == 64 else None
    return None
