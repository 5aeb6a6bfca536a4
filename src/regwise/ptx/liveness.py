"""Which registers hold a value that may still be read.

A guarded write does not end a lifetime. By that rule alone, a register written only under guards
would be live from the function's entry; so a lifetime starts no earlier than the first write that
can reach it. A register that nothing writes, as in an excerpt, is an input and live from the entry.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from regwise.flow.liveness import live_out, reaching
from regwise.ptx.control_flow import ControlFlow
from regwise.ptx.effects import Accesses, Effect, accesses, effects
from regwise.ptx.syntax import Function, Register


class Liveness:
    """`accesses` runs parallel to `flow.instructions`."""

    def __init__(self, function: Function) -> None:
        self.flow = ControlFlow(function)
        self.accesses = [accesses(instruction) for instruction in self.flow.instructions]
        self._read_results_at_returns(function)
        exposed = [self._exposed(block) for block in self.flow.blocks]
        # Most registers die in the block that makes them. Only the others get a bit.
        self._crossing = list(dict.fromkeys(register for block in exposed for register in block))
        self._numbers = {register: number for number, register in enumerate(self._crossing)}
        written = [
            self._bits(r for i in b for r in self.accesses[i].writes) for b in self.flow.blocks
        ]
        killed = [
            self._bits(r for i in b for r in self.accesses[i].kills) for b in self.flow.blocks
        ]
        inputs = self._inputs(function, written)
        self._written_before = [bits | inputs for bits in reaching(self.flow.successors, written)]
        needed = live_out(self.flow.successors, [self._bits(block) for block in exposed], killed)
        self._at_end = [
            live & (before | own)
            for live, before, own in zip(needed, self._written_before, written, strict=True)
        ]

    def live_out(self, block: int) -> set[Register]:
        digits = f"{self._at_end[block]:b}"[::-1]
        live, number = set(), -1
        while (number := digits.find("1", number + 1)) >= 0:
            live.add(self._crossing[number])
        return live

    def weigh_live_out(self, weight: Callable[[Register], int]) -> list[int]:
        """By block, the total weight of `live_out`, at far less cost than listing it."""
        classes: dict[int, list[Register]] = defaultdict(list)
        for register in self._crossing:
            classes[weight(register)].append(register)
        masks = [(each, self._bits(members)) for each, members in classes.items()]
        return [
            sum(each * (live & mask).bit_count() for each, mask in masks) for live in self._at_end
        ]

    def live_before(self, index: int) -> set[Register]:
        """What is live as an instruction starts."""
        block = self.flow.block_of[index]
        live = self.live_out(block)
        for position, born, read_last in self.changes(block):
            live.difference_update(born)
            live.update(read_last)
            if position == index:
                break
        return live

    def changes(self, block: int) -> Iterator[tuple[int, list[Register], list[Register]]]:
        """From a block's end to its start: each index, the lifetimes it starts and those it ends.

        Going backwards, the first of these leave the live set and the second then join it.
        """
        indices = self.flow.blocks[block]
        first_write = {r: index for index in reversed(indices) for r in self.accesses[index].writes}

        def has_value(register: Register, index: int) -> bool:
            if first_write.get(register, index) < index:
                return True
            return self._holds(self._written_before[block], register)

        named = {r for i in indices for r in self.accesses[i].reads + self.accesses[i].writes}
        live = {register for register in named if self._holds(self._at_end[block], register)}
        for index in reversed(indices):
            reads, writes, kills = self.accesses[index]
            born = []
            for register in writes:
                if register in live and (register in kills or not has_value(register, index)):
                    live.remove(register)
                    born.append(register)
            read_last = []
            for register in reads:
                if register not in live and has_value(register, index):
                    live.add(register)
                    read_last.append(register)
            yield index, born, read_last

    def _read_results_at_returns(self, function: Function) -> None:
        results = tuple(Register(v.name, v.type) for v in function.returns if v.space == "reg")
        for index, instruction in enumerate(self.flow.instructions if results else ()):
            if instruction.opcode == "ret":
                self.accesses[index] = Accesses(self.accesses[index].reads + results, (), ())

    def _exposed(self, block: range) -> list[Register]:
        """Registers whose value on entry to the block may be read in it."""
        killed: set[Register] = set()
        exposed: list[Register] = []
        for index in block:
            exposed += [
                register for register in self.accesses[index].reads if register not in killed
            ]
            killed.update(self.accesses[index].kills)
        return exposed

    def _inputs(self, function: Function, written: list[int]) -> int:
        """Parameters, registers that nothing writes, and those the first block just reads."""
        anywhere = 0
        for bits in written:
            anywhere |= bits
        inputs = [Register(v.name, v.type) for v in function.params if v.space == "reg"]
        seen: set[Register] = set()
        for index in self.flow.blocks[0] if written else ():
            reads, writes, _ = self.accesses[index]
            # The first `wgmma` of a series is told to ignore its accumulators.
            if Effect.ASYNCHRONOUS not in effects(self.flow.instructions[index]):
                inputs += [register for register in reads if register not in seen]
            seen.update(writes)
        return self._bits(inputs) | (((1 << len(self._crossing)) - 1) & ~anywhere)

    def _holds(self, bits: int, register: Register) -> bool:
        number = self._numbers.get(register)
        return number is not None and bool(bits >> number & 1)

    def _bits(self, registers: Iterable[Register]) -> int:
        bits = 0
        for register in registers:
            if (number := self._numbers.get(register)) is not None:
                bits |= 1 << number
        return bits
