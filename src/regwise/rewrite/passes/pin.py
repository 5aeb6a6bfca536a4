"""Hold in registers the constants that ptxas would make again on every pass of a loop.

ptxas saves a register by loading a parameter or a `__constant__` where it is used, and builds a
64-bit literal with two moves. It does so wherever the PTX puts the load. It cannot repeat what it
cannot see through, so the value is combined with a run-time zero before the outermost loop:

                                            ld.const.u32 t, [length]
                                            xor.b32 pinned, t, zero
    loop:                               loop:
        ld.const.u32 n, [length]            ld.const.u32 n, [length]      (now dead)
        setp.lt.s32 p, i, n                 setp.lt.s32 p, i, pinned

Needs: the loop forest, dominators, each register's definition.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from regwise.flow.dominators import immediate_dominators
from regwise.flow.loops import find_loops
from regwise.model.errors import PlanError
from regwise.model.passes import Move, Pin
from regwise.ptx.definitions import Definitions
from regwise.ptx.effects import Effect, accesses, effects, result_count
from regwise.ptx.syntax import (
    Address,
    Float,
    Function,
    Instruction,
    Operand,
    Register,
    Special,
    Symbol,
    leaves,
)
from regwise.ptx.types import register_slots, type_bits
from regwise.rewrite.editing.editor import Editor, make, origin, renamed
from regwise.rewrite.editing.opaque import OpaqueZero
from regwise.rewrite.hazards import frozen_registers, is_unrounded_product
from regwise.rewrite.subject import Rewritten, Subject, source_of

_PASSES = 8
"""What a loop is taken to make, for each pass of the loop around it."""
_TAKES_LITERALS = frozenset({"add", "sub", "mul", "fma", "mad", "min", "max", "setp", "selp"})
_CHEAP = frozenset({"mov", "cvta", "add", "shl"})
"""What ptxas repeats rather than keep its result."""
_INDICES = ("%tid", "%ntid", "%ctaid", "%nctaid")


class _Use(NamedTuple):
    place: int
    operand: Register | Float
    type: str
    recipe: int | Float | None
    """A load to repeat or a literal to move. With neither, the operand is ready before the loop."""
    cost: float
    """In machine instructions."""


def pin(subject: Subject, settings: Pin) -> Rewritten:
    kernel = subject.kernel
    constants = _Constants(kernel, settings.keep)
    editor = Editor(kernel)
    zero = OpaqueZero(editor)
    instead: dict[int, dict[Operand, Register]] = defaultdict(dict)
    moves = []
    nests = list(constants.nests())
    for spot, candidates in nests:
        is_branch = Effect.CONTROL in effects(constants.instructions[spot])
        insert = editor.before if is_branch else editor.after
        for uses in _chosen(candidates, constants, settings):
            first = uses[0]
            value, making = _made_again(first, constants.instructions, editor)
            pinned, bits = editor.copy_of(value), 32 * register_slots(first.type)
            insert(spot, *making, make(f"xor.b{bits}", pinned, value, zero.register(bits)))
            for use in uses:
                instead[use.place][use.operand] = pinned
            moves.append(_move(kernel, first, constants.instructions[first.place]))
    if not moves:
        raise PlanError(
            "no constant that its loops read fits in the registers allowed"
            if any(candidates for _, candidates in nests)
            else "it has no loop that reads a constant worth a register"
        )
    for place, registers in instead.items():
        editor.replace(place, _reading(constants.instructions[place], registers))
    return Rewritten(subject.module.with_function(editor.finish()), tuple(moves))


class _Constants:
    def __init__(self, kernel: Function, keep: tuple[str, ...]) -> None:
        self._definitions = Definitions(kernel)
        self._flow = self._definitions.flow
        self.instructions = self._flow.instructions
        self._parameters = {Symbol(p.name, p.scope) for p in kernel.params}
        self._frozen = frozen_registers(kernel)
        self._keep = keep
        self._cheap: set[int] = set()
        for place in range(len(self.instructions)):
            if self._is_cheap(place):
                self._cheap.add(place)

    def nests(self) -> Iterator[tuple[int, list[list[_Use]]]]:
        """For each outermost loop: the instruction before it, and the uses of each constant."""
        outermost: dict[int | None, int] = {}
        blocks: dict[int, list[int]] = defaultdict(list)
        for loop in find_loops(self._flow.successors):
            outermost[loop.header] = outermost.get(loop.parent, loop.header)
            blocks[outermost[loop.header]] += loop.blocks
        dominators = immediate_dominators(self._flow.successors)
        for header, own in sorted(blocks.items()):
            if (above := dominators[header]) is None:
                continue
            spot = self._flow.blocks[above][-1]
            found: dict[Hashable, list[_Use]] = defaultdict(list)
            for place in (place for block in sorted(own) for place in self._flow.blocks[block]):
                if self._definitions.dominates(spot, place):
                    for identity, use in self._uses(place, spot):
                        found[identity].append(use)
            yield spot, list(found.values())

    def saving(self, uses: list[_Use]) -> float:
        """For each register spent. Within a block, ptxas makes a constant only once or twice."""
        blocks = {self._definitions.block_of[use.place]: use.cost for use in uses}
        total: float = sum(c * _PASSES ** self._flow.loop_depths[b] for b, c in blocks.items())
        return total * math.sqrt(len(uses)) / register_slots(uses[0].type)

    def is_kept(self, uses: list[_Use]) -> bool:
        return any(
            isinstance(u.operand, Register) and origin(u.operand) in self._keep for u in uses
        )

    def _uses(self, place: int, spot: int) -> Iterator[tuple[Hashable, _Use]]:
        reader = self.instructions[place]
        if not self._may_read_a_copy(reader):
            return
        sources = list(leaves(reader.operands[result_count(reader) :]))
        for position, operand in enumerate(sources):
            literal = self._literal(operand, place)
            if literal and isinstance(operand, Register | Float):
                earlier = any(self._literal(other, place) for other in sources[:position])
                cost = _cost_of(literal, reader, is_second=earlier)
                if cost or (isinstance(operand, Register) and origin(operand) in self._keep):
                    yield literal, _Use(place, operand, f"f{literal.width}", literal, cost)
            elif isinstance(operand, Register) and (found := self._held(operand, place, spot)):
                yield found

    def _held(self, register: Register, place: int, spot: int) -> tuple[Hashable, _Use] | None:
        source = self._definitions.of(register, place)
        if source is None or register.type[0] == "v" or type_bits(register.type) not in (32, 64):
            return None
        definition = self.instructions[source]
        if self._is_fixed_load(definition):
            lane = list(leaves(definition.operands[:1])).index(register)
            address = definition.operands[1]
            assert isinstance(address, Address)
            identity = (definition.modifiers, address.base, address.offset, lane, register.type)
            return identity, _Use(place, register, register.type, source, 1)
        is_ready = source == spot or self._definitions.dominates(source, spot)
        is_wanted = source in self._cheap or origin(register) in self._keep
        if is_ready and is_wanted and not register.scope:
            return register, _Use(place, register, register.type, None, 0.5)
        return None

    def _literal(self, operand: Operand, place: int) -> Float | None:
        reader = self.instructions[place]
        if isinstance(operand, Register):
            source = self._definitions.of(operand, place)
            if source is None or self.instructions[source].opcode != "mov":
                return None
            reader = self.instructions[source]
            operand = reader.operands[1]
        is_exact = isinstance(operand, Float) and reader.modifiers[-1] == f"f{operand.width}"
        return operand if isinstance(operand, Float) and is_exact else None

    def _may_read_a_copy(self, reader: Instruction) -> bool:
        """ptxas folds a constant into an approximation with other bits than the GPU gives."""
        reads, writes, _ = accesses(reader)
        return (
            reader.opcode != "call"
            and not effects(reader) & (Effect.COLLECTIVE | Effect.ASYNCHRONOUS | Effect.CONTROL)
            and {"approx", "full"}.isdisjoint(reader.modifiers)
            and not is_unrounded_product(reader)
            and self._frozen.isdisjoint(reads + writes)
        )

    def _is_fixed_load(self, instruction: Instruction) -> bool:
        if instruction.opcode != "ld" or effects(instruction) is not Effect.READS_MEMORY:
            return False
        address = instruction.operands[1]
        base = address.base if isinstance(address, Address) else None
        is_variable = isinstance(base, Symbol) and base.scope is None
        return base in self._parameters or (is_variable and "const" in instruction.modifiers)

    def _is_cheap(self, place: int) -> bool:
        """Whether it gives a parameter or an index, or is a step away from those."""
        instruction = self.instructions[place]
        if self._is_fixed_load(instruction):
            return True
        if instruction.opcode not in _CHEAP or instruction.modifiers[-1][0] == "f":
            return False
        source = instruction.operands[1]
        if isinstance(source, Special):
            return source.name.startswith(_INDICES)
        reads = accesses(instruction).reads
        return len(reads) == 1 and self._definitions.of(reads[0], place) in self._cheap


def _cost_of(literal: Float, reader: Instruction, *, is_second: bool) -> int:
    """An instruction has room for 32 bits of one literal: of a double, the upper half."""
    if reader.opcode not in _TAKES_LITERALS:
        return 0
    is_long = literal.width == 64 and literal.bits & 0xFFFF_FFFF
    return literal.width // 32 if is_long or (is_second and literal.bits) else 0


def _chosen(candidates: list[list[_Use]], constants: _Constants, settings: Pin) -> list[list[_Use]]:
    chosen = [uses for uses in candidates if constants.is_kept(uses)]
    left = settings.registers - sum(register_slots(uses[0].type) for uses in chosen)
    others = [uses for uses in candidates if not constants.is_kept(uses)]
    for uses in sorted(others, key=constants.saving, reverse=True):
        if register_slots(uses[0].type) <= left:
            chosen.append(uses)
            left -= register_slots(uses[0].type)
    return chosen


def _made_again(
    use: _Use, instructions: list[Instruction], editor: Editor
) -> tuple[Register, list[Instruction]]:
    if isinstance(use.recipe, Float):
        value = editor.register(use.type)
        return value, [make(f"mov.{use.type}", value, use.recipe)]
    assert isinstance(use.operand, Register)
    if use.recipe is None:
        return use.operand, []
    load = instructions[use.recipe]
    fresh = {register: editor.copy_of(register) for register in accesses(load).writes}
    operands = renamed(load.operands, fresh.__getitem__)
    return fresh[use.operand], [Instruction(load.opcode, load.modifiers, operands)]


def _reading(instruction: Instruction, instead: dict[Operand, Register]) -> Instruction:
    first = result_count(instruction)
    sources = renamed(instruction.operands[first:], lambda r: instead.get(r, r))
    sources = tuple(instead.get(source, source) for source in sources)
    return replace(instruction, operands=instruction.operands[:first] + sources)


def _move(kernel: Function, use: _Use, reader: Instruction) -> Move:
    return Move(
        action="pinned",
        function=kernel.name,
        register=origin(use.operand) if isinstance(use.operand, Register) else None,
        size_bytes=4 * register_slots(use.type),
        source=source_of(reader.location),
        text=repr(use.recipe.value) if isinstance(use.recipe, Float) else None,
    )
