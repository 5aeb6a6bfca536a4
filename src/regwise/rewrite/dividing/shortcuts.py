"""A stretch of a function as straight-line code that is right as long as a flag holds.

It computes into new registers and puts off its stores, so until the flag is tested nothing has
happened that the original could not do again from the start of the stretch.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from regwise.flow.dominators import immediate_post_dominators
from regwise.flow.graph import depth_first
from regwise.ptx.effects import Effect, accesses, effects
from regwise.ptx.foldable import foldable_approximations
from regwise.ptx.liveness import Liveness
from regwise.ptx.syntax import (
    Float,
    Function,
    Instruction,
    Negated,
    Operand,
    Part,
    Register,
    Symbol,
    leaves,
)
from regwise.ptx.types import type_bits
from regwise.rewrite.dividing.prediction import predict_branches
from regwise.rewrite.dividing.quotients import Quotients, can_expand, is_division
from regwise.rewrite.editing.editor import Editor, make, renamed
from regwise.rewrite.hazards import frozen_registers

_MOST_FLATTENED = 24
"""Instructions in both arms of a branch that has no usual way, half of them moves as a rule."""
_MOST_SKIPPED_BLOCKS = 64
_MOVABLE_TYPES = frozenset({1, 16, 32, 64})


class Territory:
    """What is known of a function. A *step* is an instruction, or a branch with its arms."""

    def __init__(self, function: Function, predicts: bool) -> None:
        self.liveness = Liveness(function)
        self.flow = self.liveness.flow
        self.taken = predict_branches(self.flow) if predicts else {}
        self.instructions, self.accesses = self.flow.instructions, self.liveness.accesses
        self.block_of = self.flow.block_of
        self._joins = immediate_post_dominators(self.flow.successors)
        self._rank = {b: n for n, b in enumerate(depth_first(self.flow.successors).postorder)}
        self.frozen = frozen_registers(function)
        self._foldable = foldable_approximations(self.instructions)
        self._loop_headers = {
            target
            for block, rank in self._rank.items()
            for target in self.flow.successors[block]
            if self._rank[target] >= rank
        }

    def in_order(self) -> Iterator[int]:
        """The places that can run, each before those that follow it outside a loop."""
        return (place for block in reversed(self._rank) for place in self.flow.blocks[block])

    def targets(self, place: int) -> list[int]:
        """Of a branch: where it leads if taken, then if not."""
        return [self.flow.blocks[b].start for b in self.flow.successors[self.block_of[place]]]

    def arms(self, place: int) -> tuple[list[int], int] | None:
        """The places between a branch and where its arms meet, and that place."""
        block = self.block_of[place]
        join, found = self._joins[block], [block]
        for each in found:
            found += (b for b in self.flow.successors[each] if b != join and b not in found)
            if join is None or len(found) > _MOST_SKIPPED_BLOCKS:
                return None
        if join is None or not self._loop_headers.isdisjoint([*found[1:], join]):
            return None
        if any(block in self.flow.successors[each] for each in found):
            return None
        blocks = self.flow.blocks
        return [place for each in found[1:] for place in blocks[each]], blocks[join].start

    def places_of_step(self, place: int) -> list[int]:
        instruction = self.instructions[place]
        arms = self.arms(place) if instruction.opcode == "bra" and instruction.guard else None
        return [place, *arms[0]] if arms else [place]

    def may_be_copied(self, place: int) -> bool:
        instruction = self.instructions[place]
        if instruction.guard or place in self._foldable:
            return False
        reads, writes, _ = self.accesses[place]
        return (
            all(r not in self.frozen and _is_plain(r) for r in (*reads, *writes))
            and not any(isinstance(operand, Part) for operand in instruction.operands)
            and not any(isinstance(s, Symbol) and s.scope for s in leaves(instruction.operands))
        )


class Stretch(NamedTuple):
    end: int
    code: tuple[Instruction, ...]
    flag: Register | None
    stores: tuple[Instruction, ...]
    values: dict[Register, Register]
    """For each register that the original writes, the new one that has its value."""
    divisions: int
    branches: int

    def written(self, live: set[Register], original: Symbol, onward: Symbol) -> list[Instruction]:
        """It goes to the original's start if the flag fails, and else onward, as from `end`."""
        return [
            *self.code,
            *([make("bra", original, guard=Negated(self.flag))] if self.flag else []),
            *self.stores,
            *(_copying(old, new) for old, new in self.values.items() if old in live),
            make("bra", onward),
        ]


class Shortcut:
    """A stretch as it grows."""

    def __init__(self, territory: Territory, editor: Editor) -> None:
        self._territory, self._editor = territory, editor
        self._code: list[Instruction] = []
        self._stores: list[Instruction] = []
        self._values: dict[Register, Register] = {}
        self._divisions = self._branches = 0
        self._quotients = Quotients(editor, self._code.append)
        self._doubtful: set[Register] = set()
        """What may be wrong until the flag is tested, and so is no address to load from."""
        self._may_load = True
        self._literals: dict[Operand, Float] = {}

    @property
    def tests(self) -> int:
        return self._divisions + self._branches

    def so_far(self, end: int) -> Stretch:
        return Stretch(
            end,
            (*self._code,),
            self._quotients.flag,
            (*self._stores,),
            self._values.copy(),
            self._divisions,
            self._branches,
        )

    def add_step(self, place: int) -> int | None:
        """The place of the next step. None if this one cannot be added, which spoils the rest."""
        territory = self._territory
        instruction = territory.instructions[place]
        effect = effects(instruction)
        if instruction.opcode == "bra" or not effect:
            return self._add_pure_step(place, is_conditional=False)
        if not territory.may_be_copied(place):
            return None
        if instruction.opcode == "st" and effect == Effect.WRITES_MEMORY:
            operands = renamed(instruction.operands, self._value)
            self._stores.append(replace(instruction, operands=operands, line=0))
        elif instruction.opcode == "ld" and effect == Effect.READS_MEMORY and self._is_safe(place):
            self._copy(place)
        else:
            return None
        return place + 1

    def _is_safe(self, place: int) -> bool:
        load = self._territory.instructions[place]
        is_constant = not {"nc", "const"}.isdisjoint(load.modifiers)
        is_current = is_constant or not self._stores
        return self._may_load and is_current and self._doubtful.isdisjoint(accesses(load).reads)

    def _add_pure_step(self, place: int, is_conditional: bool) -> int | None:
        territory = self._territory
        instruction = territory.instructions[place]
        if instruction.opcode == "bra":
            targets = territory.targets(place)
            if len(targets) == 2:
                return self._add_branch(place, is_conditional)
            return targets[0] if targets and not instruction.guard else None
        if effects(instruction) or not territory.may_be_copied(place):
            return None
        if any(r.scope and r not in self._values for r in territory.accesses[place].reads):
            return None
        if not is_division(instruction):
            self._copy(place)
            return place + 1
        type, (result,) = instruction.modifiers[-1], accesses(instruction).writes
        inputs = renamed(instruction.operands[1:], self._value)
        operands = [self._literals.get(operand, operand) for operand in inputs]
        if is_conditional or not can_expand(type, operands):
            return None
        self._values[result] = self._quotients.expand(instruction.opcode, type, *operands)
        self._doubtful.add(result)
        self._divisions += 1
        return place + 1

    def _add_branch(self, place: int, is_conditional: bool) -> int | None:
        territory = self._territory
        branch = territory.instructions[place]
        (tested,) = accesses(branch).reads
        if not (arms := territory.arms(place)) or tested.scope:
            return None
        places, join = arms
        inside = [territory.instructions[each] for each in places]
        targets, is_negated = territory.targets(place), isinstance(branch.guard, Negated)
        if_true, if_false = reversed(targets) if is_negated else targets
        condition = self._value(tested)
        if place in territory.taken and not is_conditional:
            holds = territory.taken[place] != is_negated
            if not holds:
                condition, opposite = self._editor.register("pred"), condition
                self._code.append(make("not.pred", condition, opposite))
            self._quotients.require(condition)
            self._branches += 1
            self._may_load &= not any(i.opcode != "bra" and effects(i) for i in inside)
            is_added = self._add_arm(if_true if holds else if_false, join, is_conditional=False)
        else:
            is_added = len(places) <= _MOST_FLATTENED and self._flatten(
                condition, if_true, if_false, join
            )
        self._doubtful.update(r for each in places for r in territory.accesses[each].writes)
        return join if is_added else None

    def _add_arm(self, start: int, join: int, is_conditional: bool) -> bool:
        place: int | None = start
        while place is not None and place != join:
            place = self._add_pure_step(place, is_conditional)
        return place == join

    def _flatten(self, condition: Register, if_true: int, if_false: int, join: int) -> bool:
        outer, arms = self._values, []
        for start in (if_true, if_false):
            self._values = outer.copy()
            if not self._add_arm(start, join, is_conditional=True):
                return False
            arms.append({old: new for old, new in self._values.items() if outer.get(old) != new})
        self._values = outer
        live = self._territory.liveness.live_before(join)
        for register in {**arms[0], **arms[1]}:
            if register in live:
                if register.type == "pred" or register.scope:
                    return False
                choices = [arm.get(register) or self._value(register) for arm in arms]
                chosen = self._values[register] = self._editor.copy_of(register)
                self._code.append(
                    make(f"selp.b{type_bits(register.type)}", chosen, *choices, condition)
                )
        return True

    def _copy(self, place: int) -> None:
        instruction = self._territory.instructions[place]
        reads, writes, _ = self._territory.accesses[place]
        inputs = renamed(instruction.operands[1:], self._value)
        if not self._doubtful.isdisjoint(reads):
            self._doubtful.update(writes)
        self._values.update({register: self._editor.copy_of(register) for register in writes})
        results = renamed(instruction.operands[:1], self._value)
        self._code.append(replace(instruction, operands=results + inputs, line=0))
        if instruction.opcode == "mov" and isinstance(results[0], Register):
            literal = self._literals.get(inputs[0], inputs[0])
            if isinstance(literal, Float) and literal.width == type_bits(results[0].type):
                self._literals[results[0]] = literal

    def _value(self, register: Register) -> Register:
        return self._values.get(register, register)


def _copying(target: Register, source: Operand) -> Instruction:
    type = "pred" if target.type == "pred" else f"b{type_bits(target.type)}"
    return make(f"mov.{type}", target, source)


def _is_plain(register: Register) -> bool:
    return "." not in register.type and type_bits(register.type) in _MOVABLE_TYPES
