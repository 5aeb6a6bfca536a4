"""What each of a function's values costs in registers, which may move, and the pressure."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate

from regwise.ptx.effects import Effect, effects
from regwise.ptx.pressure import reads_constant
from regwise.ptx.syntax import Function, Instruction, Register, Special, Variable
from regwise.ptx.types import has_floats, register_slots, type_bits
from regwise.rewrite.editing.callees import callee_of
from regwise.rewrite.editing.editor import origin
from regwise.rewrite.hazards import frozen_registers
from regwise.rewrite.spilling.ranges import Ranges, members
from regwise.rewrite.spilling.steps import Steps

RETURNING = "%again"
"""The stem of a register in which a value is made again, on its way back to its own."""

_SAME_FOR_A_WARP = ("%ntid", "%nctaid", "%ctaid")
# ptxas expands these into routines, which take about this many registers of their own.
_EXPANDED = frozenset({"div", "rem", "rcp", "sqrt", "rsqrt"})
_REGISTERS_OF_EXPANSION = {32: 4, 64: 10}
_REGISTERS_OF_UNKNOWN_CALLEE = 16


class Lifetimes:
    """`callee_peaks` has the registers that a call takes, by the name of the function."""

    def __init__(self, function: Function, callee_peaks: Mapping[str, int]) -> None:
        self.steps = steps = Steps(function)
        self.ranges = Ranges(steps, steps.reads, steps.writes)
        self.definitions: dict[int, list[int]] = defaultdict(list)
        for step, values in enumerate(steps.writes):
            for value in values:
                self.definitions[value].append(step)

        self.sources: dict[int, int] = {}
        """The one step that defines a value, not counting those where a pass brings it back."""
        for value, own in self.definitions.items():
            first, *others = [s for s in own if not _is_return(steps.instructions[s])] or own
            if not others:
                self.sources[value] = first

        unwritten = set(members(self.ranges.at_start[0]))
        self.uniform = self._uniform_values(unwritten)
        """ptxas keeps these in constant memory or uniform registers, where they cost nothing."""
        self.sizes = [
            0 if value in self.uniform else register_slots(register.type)
            for value, register in enumerate(steps.registers)
        ]
        self.movable = self._movable_values() - unwritten
        self.pressure = self._pressure(unwritten, callee_peaks)
        """By step, the registers needed while it runs."""

    def named(self, names: Collection[str]) -> set[int]:
        registers = enumerate(self.steps.registers if names else ())
        return {value for value, register in registers if origin(register) in names}

    def only_definition(self, value: int) -> Instruction | None:
        return self.steps.instructions[self.sources[value]] if value in self.sources else None

    def pressure_with(
        self, pressure: Sequence[int], ranges: Ranges, values: Iterable[int]
    ) -> list[int]:
        """What it would be if these values had those ranges instead of their own."""
        changes = [0] * (len(pressure) + 1)
        for value in values:
            for spans, sign in ((self.ranges.spans, -1), (ranges.spans, 1)):
                for span in spans.get(value, ()):
                    changes[span.start] += sign * self.sizes[value]
                    changes[span.stop] -= sign * self.sizes[value]
        return [old + change for old, change in zip(pressure, accumulate(changes), strict=False)]

    def _uniform_values(self, unwritten: set[int]) -> set[int]:
        steps = self.steps
        uniform: set[int] = set()
        for step in (step for block in steps.order for step in steps.blocks[block]):
            instruction = steps.instructions[step]
            if (
                instruction
                and uniform.issuperset(steps.reads[step])
                and _is_uniform(instruction, steps.function)
            ):
                uniform.update(v for v in steps.writes[step] if len(self.definitions[v]) == 1)
        return uniform - unwritten

    def _movable_values(self) -> set[int]:
        """Scalars that can be named anywhere in the function."""
        function = self.steps.function
        frozen = frozen_registers(function)
        inner = [s for s in function.statements if isinstance(s, Variable) and s.scope]
        hidden = {variable.name for variable in (*inner, *function.returns)}
        hidden.update(f"{v.name}{n}" for v in inner for n in range(v.count or 0))
        return {
            value
            for value, register in enumerate(self.steps.registers)
            if type_bits(register.type) in (16, 32, 64)
            and not (register.scope or register.type.startswith("v"))
            and register.name not in hidden
            and register not in frozen
        }

    def _pressure(self, unwritten: set[int], callee_peaks: Mapping[str, int]) -> list[int]:
        changes = [0] * (len(self.steps.instructions) + 1)
        for value, spans in self.ranges.spans.items():
            # Until something may have written it, a register holds nothing.
            first = min(self.definitions[value], default=0) if value in unwritten else 0
            for span in spans:
                if span.stop > first:
                    changes[max(span.start, first)] += self.sizes[value]
                    changes[span.stop] -= self.sizes[value]
        live = list(accumulate(changes))
        pressure = live[:-1]
        for step, instruction in enumerate(self.steps.instructions):
            if self.steps.writes[step]:
                pressure[step] = max(live[step], live[step + 1])
            if instruction:
                pressure[step] += _own_registers(instruction, callee_peaks)
        return pressure


def _is_return(instruction: Instruction | None) -> bool:
    source = instruction.operands[-1] if instruction and instruction.opcode == "mov" else None
    return isinstance(source, Register) and origin(source) == RETURNING


def _is_uniform(instruction: Instruction, function: Function) -> bool:
    """Given uniform operands. The uniform data path has no floating point and no division."""
    if reads_constant(instruction, function):
        return True
    specials = (operand for operand in instruction.operands if isinstance(operand, Special))
    return (
        effects(instruction) is Effect.NONE
        and instruction.opcode not in _EXPANDED
        and (instruction.opcode in ("mov", "neg", "abs") or not has_floats(instruction.modifiers))
        and all(special.name.startswith(_SAME_FOR_A_WARP) for special in specials)
    )


def _own_registers(instruction: Instruction, callee_peaks: Mapping[str, int]) -> int:
    if instruction.opcode == "call":
        return callee_peaks.get(callee_of(instruction) or "", _REGISTERS_OF_UNKNOWN_CALLEE)
    if instruction.opcode in _EXPANDED and "approx" not in instruction.modifiers:
        return _REGISTERS_OF_EXPANSION.get(type_bits(instruction.modifiers[-1]) or 0, 0)
    return 0
