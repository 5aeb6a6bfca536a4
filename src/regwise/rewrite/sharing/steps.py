"""A kernel as steps that hand values to one another, whatever the registers are called.

A *step* is an instruction, or a branch with its arms if they only compute. A *chain* is steps that
always run one after the other; the arms of a step hold chains of their own. Values are followed
within a chain only. A `mov` of a constant is no step, since nvcc uses one for several copies.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeGuard

from msgspec.structs import replace

from regwise.flow.liveness import live_out
from regwise.ptx.control_flow import ControlFlow
from regwise.ptx.effects import accesses, effects, reads_carry
from regwise.ptx.foldable import approximated_registers, foldable_approximations
from regwise.ptx.syntax import (
    Brace,
    Float,
    Function,
    Instruction,
    Integer,
    Operand,
    Register,
    Special,
    Symbol,
    leaves,
)
from regwise.ptx.types import type_bits
from regwise.rewrite.dividing.quotients import is_division
from regwise.rewrite.editing.editor import renamed
from regwise.rewrite.hazards import frozen_lifetimes, frozen_registers

_LONGEST_BRANCH = 250
_FREE = frozenset({"mov", "neg", "abs"})


@dataclass(eq=False, slots=True)
class Value:
    register: Register
    maker: "Step | None" = None
    readers: "list[Step]" = field(default_factory=list)
    overwriter: "Step | None" = None
    escapes: bool = False
    """Whether it may be read after the chain."""


@dataclass(eq=False, slots=True)
class Step:
    places: range
    code: dict[int, Instruction]
    """By place."""
    last_branch: "Step | None"
    """The nearest earlier step of its chain that has arms."""
    shape: int | None = None
    """Equal for steps that compute alike. None for one that must stay where it is."""
    size: int = 0
    """About how many machine instructions it becomes."""
    reads: list[Value] = field(default_factory=list)
    writes: list[Value] = field(default_factory=list)


class Steps:
    def __init__(self, kernel: Function) -> None:
        self.flow = ControlFlow(kernel)
        self.instructions = self.flow.instructions
        self.accesses = list(map(accesses, self.instructions))
        self.targets = {
            place: self.flow.labels[each.operands[-1]]
            for place, each in enumerate(self.instructions)
            if each.opcode == "bra" and each.operands[-1] in self.flow.labels
        }
        self.nested = _nested_places(kernel)
        self._block_of = self.flow.block_of
        self._sources: dict[int, list[int]] = defaultdict(list)
        for block, successors in zip(self.flow.blocks, self.flow.successors, strict=True):
            for successor in successors:
                self._sources[self.flow.blocks[successor].start].append(block[-1])
        self._bits: dict[Register, int] = {}
        self._live_out, self._unwritten = self._liveness()
        self._writers = Counter(register for each in self.accesses for register in each.writes)
        self._fixed = _fixed_places(kernel) | self._places_with_carry()
        self.constants = self._constants()
        """The registers that hold one wherever they are read, each with the place of its `mov`."""
        self._constant_places = set(self.constants.values())
        self._shapes: dict[Hashable, int] = {}
        self.all = list(self._steps(range(len(self.instructions))))

    def _steps(self, places: range) -> Iterator[Step]:
        holding: dict[Register, Value] = {}
        place, last_branch = places.start, None
        while place < places.stop:
            arms = self._with_arms(place) if place in self.targets else None
            own = arms or range(place, place + 1)
            if place not in self._constant_places:
                yield (step := self._step(own, holding, last_branch))
            if arms:
                last_branch = step
                yield from self._steps(own[1:])
            place = own.stop
            is_block_end = place == self.flow.blocks[self._block_of[place - 1]].stop
            goes_on = arms and all(source in own for source in self._sources[place])
            if place >= places.stop or (is_block_end and not goes_on):
                for value in holding.values():
                    value.escapes = self._is_live_after(value.register, place - 1)
                holding, last_branch = {}, None

    def _with_arms(self, start: int) -> range | None:
        """From a branch to where its paths meet, if nothing else leads in and all may move."""
        place, stop = start, start + 1
        while place < stop:
            target = self.targets.get(place, place + 1)
            is_reached = place == start or self._sources.get(place, True)
            if not (place < target <= start + _LONGEST_BRANCH and self._may_move(place)):
                return None
            if not is_reached:
                return None
            place, stop = place + 1, max(stop, target)
        places = range(start, stop)
        is_closed = all(s in places for p in places[1:] for s in self._sources.get(p, ()))
        return places if len(places) > 1 and is_closed and self.instructions[start].guard else None

    def _step(
        self, places: range, holding: dict[Register, Value], last_branch: Step | None
    ) -> Step:
        first = self.instructions[places.start]
        code = {places.start: first}
        reads, writes, kills = self.accesses[places.start]
        may_move = self._may_move(places.start) and first.opcode != "bra" and not first.guard
        if len(places) > 1:
            code, may_move = self._without_repeats(places), True
            reads, writes, kills = self._effect_of(places, code)
        variables = (register for register in reads if register not in self.constants)
        reads = tuple(dict.fromkeys((*variables, *writes[len(kills) :])))
        step = Step(places, code, last_branch)
        if may_move:
            step.shape = self._shape(code, reads, writes)
            step.size = sum(map(self._size, code.values()))
        for register in reads:
            value = holding.setdefault(register, Value(register))
            value.readers.append(step)
            step.reads.append(value)
        for register in (r for place in places for r in self.accesses[place].writes):
            if register in holding:
                holding.pop(register).overwriter = step
        for register in writes:
            holding[register] = Value(register, step)
            step.writes.append(holding[register])
        return step

    def _without_repeats(self, places: range) -> dict[int, Instruction]:
        """To spare a register, nvcc computes some values again in an arm. Copies differ in that."""
        changed = {register for place in places for register in self.accesses[place].writes}
        earlier: dict[Hashable, tuple[Register, ...]] = {}
        later = set(changed)
        for place in reversed(range(self.flow.blocks[self._block_of[places[0]]].start, places[0])):
            reads, writes, kills = self.accesses[place]
            is_intact = later.isdisjoint(reads + writes) and set(writes).isdisjoint(reads)
            if kills and is_intact and self._may_move(place):
                earlier[self._computation(self.instructions[place])] = writes
            later.update(writes)
        same: dict[Register, Register] = {}
        code = {}
        for place in (place for place in places if place not in self._constant_places):
            each, writes = self.instructions[place], self.accesses[place].writes
            if not same.keys().isdisjoint(self.accesses[place].reads):
                operands = renamed(each.operands, lambda r: same.get(r, r))
                guard = each.guard and renamed([each.guard], lambda r: same.get(r, r))[0]
                each = replace(each, operands=operands, guard=guard)
            originals = earlier.get(self._computation(each)) if writes else None
            if originals and all(self._is_temporary(register, places) for register in writes):
                same.update(zip(writes, originals, strict=True))
            else:
                code[place] = each
        return code

    def _computation(self, each: Instruction) -> Hashable:
        results = renamed(each.operands[:1], lambda register: Symbol(register.type))
        sources = renamed(each.operands[1:], self._resolved)
        return each.opcode, each.modifiers, results, sources, each.guard

    def _is_temporary(self, register: Register, places: range) -> bool:
        """Whether every read of it is in this branch, after its one write."""
        is_early = self._unwritten & self._bits.get(register, 0)
        is_late = self._is_live_after(register, places[-1])
        return self._writers[register] == 1 and not is_early and not is_late

    def _effect_of(
        self, places: range, code: dict[int, Instruction]
    ) -> tuple[tuple[Register, ...], ...]:
        """What a branch may read, its results, and the first of those: the ones it surely sets."""
        reads: list[Register] = []
        writes: dict[Register, None] = {}
        surely: dict[int, set[Register]] = {places.start: set()}
        for place in places:
            written = surely.pop(place)
            if place in code:
                own = accesses(code[place])
                reads += [register for register in own.reads if register not in written]
                written.update(own.kills)
                writes |= dict.fromkeys(own.writes)
            falls = place not in self.targets or bool(self.instructions[place].guard)
            for target in filter(None, [falls and place + 1, self.targets.get(place)]):
                surely[target] = written & surely.get(target, written)
        results = [register for register in writes if self._is_live_after(register, places[-1])]
        kills = tuple(register for register in results if register in surely[places.stop])
        return tuple(reads), (*kills, *(r for r in results if r not in kills)), kills

    def _shape(
        self, code: dict[int, Instruction], reads: Sequence[Register], writes: Sequence[Register]
    ) -> int:
        names: dict[Register, Operand] = {}

        def number(register: Register) -> Operand:
            if register not in names:
                names[register] = Symbol(f"{len(names)}:{type_bits(register.type)}")
            return names[register]

        def name(register: Register) -> Operand:
            return self._resolved(register) if register in self.constants else number(register)

        key: list[Hashable] = [tuple(map(number, reads)), tuple(map(number, writes))]
        for place, each in code.items():
            operands: Hashable
            if place in self.targets:
                operands = sum(other < self.targets[place] for other in code)
            else:
                operands = renamed(each.operands, name)
            guard = each.guard and renamed([each.guard], name)
            key.append((each.opcode, each.modifiers, operands, guard))
        return self._shapes.setdefault(tuple(key), len(self._shapes))

    def _resolved(self, operand: Operand) -> Operand:
        """Equal for equal constants. An integer means something only with its `mov`."""
        if not isinstance(operand, Register) or operand not in self.constants:
            return operand
        made = self.instructions[self.constants[operand]]
        literal = made.operands[1]
        return literal if isinstance(literal, Float) else Symbol(f"{made.modifiers}{literal}")

    def _size(self, instruction: Instruction) -> int:
        literals = sum(is_long_literal(self._resolved(each)) for each in instruction.operands)
        return (instruction.opcode not in _FREE) + 2 * literals

    def _may_move(self, place: int) -> bool:
        instruction = self.instructions[place]
        if place in self._fixed or place in self.targets:
            return place not in self._fixed
        # A division is so short that a call to it costs more time than the shorter code saves.
        if effects(instruction) or is_division(instruction):
            return False
        return not any(
            isinstance(leaf, Symbol | Special) or (isinstance(leaf, Register) and "." in leaf.type)
            for leaf in leaves(instruction.operands)
        )

    def _constants(self) -> dict[Register, int]:
        found = {}
        for place, instruction in enumerate(self.instructions):
            match instruction:
                case Instruction("mov", _, (Register() as register, literal), None) if (
                    self._writers[register] == 1
                    and place not in self._fixed
                    and not self._unwritten & self._bits.get(register, 0)
                    and isinstance(literal, Integer | Float)
                    and (isinstance(literal, Integer) or literal.width == type_bits(register.type))
                ):
                    found[register] = place
        return found

    def _places_with_carry(self) -> set[int]:
        """Where the flag may still be read. It does not last through a call."""
        pending = [p for p, each in enumerate(self.instructions) if reads_carry(each)]
        live = set(pending)
        while pending:
            place = pending.pop()
            starts_block = place == self.flow.blocks[self._block_of[place]].start
            for source in self._sources.get(place, ()) if starts_block else (place - 1,):
                each = self.instructions[source]
                if source not in live and (each.guard or "cc" not in each.modifiers):
                    live.add(source)
                    pending.append(source)
        return live

    def _liveness(self) -> tuple[list[int], int]:
        """At each block's end, and at the start. A register is live even if nothing has set it."""
        uses = []
        for block in self.flow.blocks:
            killed: set[Register] = set()
            uses.append(0)
            for reads, _, kills in (self.accesses[place] for place in block):
                for register in reads:
                    if register not in killed:
                        uses[-1] |= self._bits.setdefault(register, 1 << len(self._bits))
                killed.update(kills)
        ends = [
            sum({self._bits.get(r, 0) for place in block for r in self.accesses[place].kills})
            for block in self.flow.blocks
        ]
        live = live_out(self.flow.successors, uses, ends)
        return live, (uses[0] | live[0] & ~ends[0]) if live else 0

    def _is_live_after(self, register: Register, last_of_block: int) -> bool:
        bit = self._bits.get(register, 0)
        return bool(bit & self._live_out[self._block_of[last_of_block]])


def is_long_literal(operand: Operand) -> TypeGuard[Float]:
    """An instruction has room for the upper half of a double. The others take two moves."""
    return isinstance(operand, Float) and operand.width == 64 and operand.bits % 2**32 != 0


def _nested_places(function: Function) -> set[int]:
    """Those in braces, where a name may mean another register."""
    nested: set[int] = set()
    place = depth = 0
    for statement in function.statements:
        depth += (statement is Brace.OPEN) - (statement is Brace.CLOSE)
        if isinstance(statement, Instruction):
            nested.update([place] * (depth > 0))
            place += 1
    return nested


def _fixed_places(kernel: Function) -> set[int]:
    """Where a call would stop ptxas from fusing a product, or from seeing a constant."""
    instructions = kernel.instructions
    lifetimes = frozen_lifetimes(kernel, frozen_registers(kernel))
    fixed = {p for span in lifetimes for p in range(span.start, span.stop + 1)}
    if folded := foldable_approximations(instructions):
        watched = approximated_registers(instructions)
        writes = (accesses(instruction).writes for instruction in instructions)
        fixed |= folded | {p for p, written in enumerate(writes) if not watched.isdisjoint(written)}
    return fixed
