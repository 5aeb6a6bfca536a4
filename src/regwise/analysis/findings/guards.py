"""The parts of a kernel's PTX that run only behind a test, and what the test depends on."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from regwise.flow.dominators import immediate_dominators
from regwise.flow.graph import predecessors
from regwise.ptx.control_flow import ControlFlow
from regwise.ptx.effects import accesses
from regwise.ptx.syntax import (
    Address,
    Float,
    Function,
    Instruction,
    Integer,
    Negated,
    Operand,
    Register,
    Symbol,
)

_OPPOSITES = {"ne": "eq", "neu": "eq", "ge": "lt", "le": "gt", "hs": "lo", "ls": "hi"}
_NARROWING = frozenset({"and", "cvt", "mov", "shr", "bfe", "prmt"})
_LONGEST_CHAIN = 6


class Region(NamedTuple):
    """Blocks that only one side of a branch leads to."""

    branch: Instruction
    is_taken: bool
    blocks: frozenset[int]


class Option(NamedTuple):
    """One outcome of a test of a value that is the same for the whole launch."""

    address: Address
    test: tuple[object, ...]
    outcome: bool
    is_switch: bool
    """It is no count. The test of one may be only that of a loop, for having nothing to do."""


class Guards:
    def __init__(self, kernel: Function) -> None:
        self._kernel = kernel
        self._flow = ControlFlow(kernel)
        self._sources = predecessors(self._flow.successors)
        self._dominated: dict[int | None, list[int]] = defaultdict(list)
        for block, dominator in enumerate(immediate_dominators(self._flow.successors)):
            self._dominated[dominator].append(block)
        self._dominator = {b: d for d, blocks in self._dominated.items() for b in blocks}
        self._writers: dict[Operand, list[Instruction]] = defaultdict(list)
        self._readers: dict[Operand, list[Instruction]] = defaultdict(list)
        self._loaded: dict[Operand, list[Operand]] = defaultdict(list)
        for instruction in self._flow.instructions:
            reads, writes, _ = accesses(instruction)
            for register in writes:
                self._writers[register].append(instruction)
            if instruction.opcode == "ld":
                self._loaded[instruction.operands[1]] += writes
            for register in reads:
                self._readers[register].append(instruction)

    def instructions(self) -> Iterator[tuple[int, Instruction]]:
        """Each with the number of its block."""
        blocks = enumerate(self._flow.blocks)
        return ((number, self._flow.instructions[i]) for number, block in blocks for i in block)

    def around(self, block: int) -> Iterator[Region]:
        """The regions that hold a block, from the innermost out."""
        while (parent := self._dominator[block]) is not None:
            if self._is_guarded(parent, block):
                yield self._region(parent, block)
            block = parent

    def by_option(self) -> dict[Option, list[Region]]:
        regions: dict[Option, list[Region]] = defaultdict(list)
        for parent, targets in enumerate(self._flow.successors):
            for block in (target for target in targets if self._is_guarded(parent, target)):
                guard = self._last(parent).guard
                assert guard is not None
                for option in self._required(guard, block != parent + 1, _LONGEST_CHAIN):
                    regions[option].append(self._region(parent, block))
        return regions

    def without(self, regions: list[Region]) -> Function:
        """Each branch avoids its region, which goes too: ptxas charges even for a dead call."""
        inside = {block for region in regions for block in region.blocks}
        cut = {id(instruction) for block, instruction in self.instructions() if block in inside}
        cut.update(id(region.branch) for region in regions if region.is_taken)
        forced = {id(region.branch) for region in regions}
        return self._kernel.with_statements(
            replace(s, guard=None) if isinstance(s, Instruction) and id(s) in forced else s
            for s in self._kernel.statements
            if id(s) not in cut
        )

    def _last(self, block: int) -> Instruction:
        return self._flow.instructions[self._flow.blocks[block][-1]]

    def _is_guarded(self, parent: int, block: int) -> bool:
        """A loop's first block is also reached from its last, which lies inside the region."""
        if self._last(parent).opcode != "bra" or len(self._flow.successors[parent]) != 2:
            return False
        others = (source for source in self._sources[block] if source != parent)
        return parent in self._sources[block] and all(self._dominates(block, s) for s in others)

    def _dominates(self, first: int, source: int | None) -> bool:
        """`source` leads to `first`, so the climb from it can end at the dominator of `first`."""
        while source is not None and source not in (first, self._dominator[first]):
            source = self._dominator[source]
        return source == first

    def _region(self, parent: int, first: int) -> Region:
        blocks = [first]
        for block in blocks:
            blocks += self._dominated[block]
        return Region(self._last(parent), first != parent + 1, frozenset(blocks))

    def _required(self, predicate: Operand, value: bool, depth: int) -> Iterator[Option]:
        """The options that must hold for a predicate to have this value."""
        if isinstance(predicate, Negated):
            predicate, value = predicate.base, not value
        writers = self._writers.get(predicate, ())
        if len(writers) != 1 or not depth:
            return
        (writer,) = writers
        opcode, modifiers, inputs = writer.opcode, writer.modifiers, writer.operands[1:]
        if opcode == "not" or (opcode == "xor" and self._is_false(inputs[1])):
            yield from self._required(inputs[0], value != (opcode == "not"), depth - 1)
        elif opcode == ("and" if value else "or"):
            for each in inputs:
                yield from self._required(each, value, depth - 1)
        elif opcode == "setp" and len(inputs) == 2 and isinstance(inputs[1], Integer | Float):
            comparison = _OPPOSITES.get(modifiers[0], modifiers[0])
            if found := self._setting(inputs[0]):
                load, masks = found
                address = load.operands[1]
                assert isinstance(address, Address)
                is_switch = self._is_only_tested(address) or (
                    comparison == "eq" and self._may_be_null(load)
                )
                test = (*masks, comparison, inputs[1])
                yield Option(address, test, value == (comparison == modifiers[0]), is_switch)

    def _is_false(self, predicate: Operand) -> bool:
        return [i.operands[1:] for i in self._writers.get(predicate, ())] == [(Integer(0),)]

    def _setting(self, register: Operand) -> tuple[Instruction, tuple[Operand, ...]] | None:
        """The load of a parameter or a global variable that it comes from, and masks on the way."""
        masks: list[Operand] = []
        for _ in range(_LONGEST_CHAIN):
            writers = self._writers.get(register, ())
            if len(writers) != 1 or len(writers[0].operands) < 2:
                return None
            writer, (_, source, *constants) = writers[0], writers[0].operands
            if writer.opcode == "ld" and isinstance(source, Address):
                is_named = isinstance(source.base, Symbol) and not source.base.scope
                is_setting = is_named and "shared" not in writer.modifiers
                return (writer, tuple(masks)) if is_setting else None
            if writer.opcode not in _NARROWING or any(isinstance(c, Register) for c in constants):
                return None
            masks += constants
            register = source
        return None

    def _may_be_null(self, load: Instruction) -> bool:
        """It is a pointer or a coefficient, which turns something off by being 0."""
        readers = (i for each in self._loaded[load.operands[1]] for i in self._readers[each])
        return load.modifiers[-1] in ("f32", "f64") or any(i.opcode == "cvta" for i in readers)

    def _is_only_tested(self, address: Address) -> bool:
        """LLVM may load a parameter again for each of its uses."""
        reached = list(self._loaded[address])
        for each in reached:
            for reader in self._readers[each]:
                if sum(isinstance(operand, Register) for operand in reader.operands[1:]) != 1:
                    return False
                if reader.opcode in _NARROWING and len(self._writers[reader.operands[0]]) == 1:
                    reached.append(reader.operands[0])
                elif reader.opcode != "setp":
                    return False
        return True
