"""An instruction as a closure over its operands' slots, made once and run many times."""

import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Protocol

from regwise.interpreter.inputs import Inputs
from regwise.interpreter.integer_operations import Integers, Operation, with_carry
from regwise.interpreter.kinds import Kind, Kinds
from regwise.interpreter.memory import Memory
from regwise.interpreter.operations import integer_type, operation, types_of
from regwise.interpreter.slots import Slots, UnsupportedOperandError, elements
from regwise.ptx.effects import is_known, reads_carry, result_count
from regwise.ptx.syntax import (
    Address,
    Float,
    Function,
    Instruction,
    Integer,
    Negated,
    Offset,
    Operand,
    Pair,
    Register,
    leaves,
)
from regwise.ptx.types import type_bits

Step = Callable[[list[int]], None]

_ADDRESS_MASK = 2**64 - 1
_ATOMIC: dict[str, Operation] = {
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: new if old == expected else old,
    "inc": lambda old, limit: 0 if old >= limit else old + 1,
    "dec": lambda old, limit: limit if old == 0 or old > limit else old - 1,
}


class World(Protocol):
    """What a step reaches beyond its function's registers."""

    memory: Memory
    inputs: Inputs
    kinds: Kinds
    fuses: bool


class Steps:
    """For the instructions of one function, but for those that branch or call."""

    def __init__(self, function: Function, slots: Slots, world: World) -> None:
        self._function = function
        self._slots = slots
        self._world = world
        self.opaque: list[Instruction] = []
        self._makers: dict[str, Callable[[Instruction], Step | None]] = {
            "mov": self._move, "cvta": self._move, "ld": self._load, "ldu": self._load,
            "st": self._store, "atom": self._atomic, "red": self._atomic,
            "bar": self._barrier, "barrier": self._barrier,
        }  # fmt: skip

    def make(self, instruction: Instruction) -> Step | None:
        """Without its guard. None if it changes nothing that one thread can see."""
        try:
            step = self._makers.get(instruction.opcode, self._compute)(instruction)
        except UnsupportedOperandError:
            step = None
        return step or self._stand_in(instruction)

    def guarded(self, guard: Operand, step: Step) -> Step:
        slot, skipped_on = self.condition(guard)

        def run(r: list[int]) -> None:
            if r[slot] != skipped_on:
                step(r)

        return run

    def condition(self, guard: Operand) -> tuple[int, int]:
        """A predicate's slot, and the value with which the guard fails."""
        if isinstance(guard, Negated):
            return self._slots.of(guard.base, "pred"), 1
        return self._slots.of(guard, "pred"), 0

    @cached_property
    def _kinds(self) -> dict[Operand, Kind]:
        return self._world.kinds.of(self._function)

    def _compute(self, instruction: Instruction) -> Step | None:
        opcode, modifiers = instruction.opcode, instruction.modifiers
        operands = instruction.operands
        types, of = types_of(modifiers), self._slots.of
        type = types[-1] if types else "b64"
        if "cc" in modifiers or reads_carry(instruction):
            sources = [*(of(operand, type) for operand in operands[1:]), self._slots.carry]
            results = [of(operands[0]), self._slots.carry]
            return _several(with_carry(opcode, integer_type(type, modifiers)), results, sources)
        function = operation(opcode, modifiers, self._world.fuses)
        if function is None:
            return None
        result, *inputs = operands
        if isinstance(inputs[-1], Negated):
            function, inputs[-1] = _negating_last(function), inputs[-1].base
        sources = [of(operand, type) for operand in inputs]
        if opcode == "mad" and "wide" in modifiers:
            sources[2] = of(inputs[2], f"b{2 * (type_bits(type) or 32)}")
        elif opcode == "selp":
            sources[2] = of(inputs[2], "pred")
        elif opcode == "slct":
            sources[:2] = (of(operand, types[0]) for operand in inputs[:2])
        if isinstance(result, Pair) and len(sources) == 2:
            both = _with_complement(function)
            return _several(both, [of(result.first), of(result.second)], sources)
        if opcode == "cvt" and (extend := _extension(types[0], result)):
            function = _composed(extend, function)
        return _single(function, of(result), sources)

    def _move(self, instruction: Instruction) -> Step | None:
        of, type = self._slots.of, instruction.modifiers[-1]
        results, sources = map(elements, instruction.operands)
        bits = type_bits(type) or 64
        if len(results) != len(sources):
            return self._repack(results, sources, bits)
        if len(results) > 1:
            slots = [of(result) for result in results]
            return _several(lambda *values: values, slots, [of(s, type) for s in sources])
        result, source, offset = of(results[0]), sources[0], 0
        if isinstance(source, Offset):
            offset, source = source.offset, source.base
        slot, mask = of(source, type), (1 << bits) - 1

        def run(r: list[int]) -> None:
            r[result] = (r[slot] + offset) & mask

        return run

    def _repack(self, results: Sequence[Operand], sources: Sequence[Operand], bits: int) -> Step:
        of = self._slots.of
        width = bits // max(len(results), len(sources))
        shifts, mask = range(0, bits, width), (1 << width) - 1
        if len(results) == 1:
            slots = [of(source, f"b{width}") for source in sources]
            return _single(lambda *p: sum(map(operator.lshift, p, shifts)), of(results[0]), slots)
        slots = [of(result) for result in results]
        whole = of(sources[0], f"b{bits}")
        return _several(lambda value: [value >> s & mask for s in shifts], slots, [whole])

    def _access(self, instruction: Instruction, operand: Operand) -> tuple[int, int, int]:
        """The slot of an address, its offset, and the size of each element."""
        bits = type_bits(instruction.modifiers[-1])
        if not isinstance(operand, Address) or operand.coordinates or not bits:
            raise UnsupportedOperandError
        return self._slots.of(operand.base), operand.offset, bits // 8

    def _load(self, instruction: Instruction) -> Step:
        base, offset, size = self._access(instruction, instruction.operands[1])
        type, world = instruction.modifiers[-1], self._world

        def part(result: Operand, offset: int) -> Step:
            slot, extend = self._slots.of(result), _extension(type, result)
            kind = Kind.FLOAT if type[0] == "f" else self._kinds.get(result, Kind.UNKNOWN)
            kind = kind or (Kind.COUNT if type in ("u32", "s32") else kind)

            def run(r: list[int]) -> None:
                value = world.memory.load((r[base] + offset) & _ADDRESS_MASK, size, kind)
                r[slot] = extend(value) if extend else value

            return run

        # A result may be the register that holds the address.
        results = sorted(
            enumerate(elements(instruction.operands[0])), key=lambda r: self._slots.of(r[1]) == base
        )
        return in_turn([part(result, offset + n * size) for n, result in results])

    def _store(self, instruction: Instruction) -> Step:
        base, offset, size = self._access(instruction, instruction.operands[0])
        type, world = instruction.modifiers[-1], self._world

        def part(source: Operand, offset: int) -> Step:
            slot = self._slots.of(source, type)
            return lambda r: world.memory.store((r[base] + offset) & _ADDRESS_MASK, size, r[slot])

        sources = elements(instruction.operands[1])
        return in_turn([part(source, offset + n * size) for n, source in enumerate(sources)])

    def _atomic(self, instruction: Instruction) -> Step | None:
        of, type, world = self._slots.of, instruction.modifiers[-1], self._world
        has_result = instruction.opcode == "atom"
        result = of(instruction.operands[0]) if has_result else self._slots.sink
        address, *inputs = instruction.operands[has_result:]
        base, offset, size = self._access(instruction, address)
        functions = (_ATOMIC.get(m) or operation(m, (type,), True) for m in instruction.modifiers)
        function = next(filter(None, functions), None)
        sources = [of(source, type) for source in inputs[: 1 + ("cas" in instruction.modifiers)]]
        kind = Kind.FLOAT if type[0] == "f" else Kind.COUNT

        def run(r: list[int]) -> None:
            assert function
            where = (r[base] + offset) & _ADDRESS_MASK
            old = world.memory.load(where, size, kind)
            world.memory.store(where, size, function(old, *[r[source] for source in sources]))
            r[result] = old

        return function and run

    def _barrier(self, instruction: Instruction) -> Step | None:
        world = self._world

        def run(r: list[int]) -> None:
            world.memory.barriers += 1

        return None if "red" in instruction.modifiers else run

    def _stand_in(self, instruction: Instruction) -> Step | None:
        """Results that depend on the opcode and the inputs alone."""
        self.opaque.append(instruction)
        operands = instruction.operands
        count = result_count(instruction) if is_known(instruction) else 1
        if not (operands and count) or isinstance(operands[0], Address):
            return None
        results = [leaf for leaf in leaves(operands[:count]) if isinstance(leaf, Register)]
        sources: list[tuple[int, int]] = []
        for operand in operands[count:]:
            offset = operand.offset if isinstance(operand, Address) else 0
            for leaf in leaves((operand,)):
                is_double = isinstance(leaf, Float) and leaf.width == 64
                type = "b32" if isinstance(leaf, Integer | Float) and not is_double else "b64"
                sources.append((self._slots.of(leaf, type), offset))
        targets = [
            (self._slots.of(r), type_bits(r.type) or 32, self._kinds.get(r, Kind.UNKNOWN))
            for r in results
        ]
        name, world = (instruction.opcode, *instruction.modifiers[:3]), self._world

        def run(r: list[int]) -> None:
            inputs = hash(tuple([r[slot] + offset for slot, offset in sources]))
            for position, (slot, bits, kind) in enumerate(targets):
                r[slot] = world.inputs.result((name, inputs, position), bits, kind)

        return run


def in_turn(steps: Sequence[Step]) -> Step:
    def run(r: list[int]) -> None:
        for step in steps:
            step(r)

    return steps[0] if len(steps) == 1 else run


def _single(function: Operation, result: int, sources: Sequence[int]) -> Step:
    a, b, c = (*sources, 0, 0)[:3]

    def unary(r: list[int]) -> None:
        r[result] = function(r[a])

    def binary(r: list[int]) -> None:
        r[result] = function(r[a], r[b])

    def ternary(r: list[int]) -> None:
        r[result] = function(r[a], r[b], r[c])

    def general(r: list[int]) -> None:
        r[result] = function(*[r[source] for source in sources])

    return (unary, binary, ternary, general)[min(len(sources), 4) - 1]


def _several(function: Operation, results: Sequence[int], sources: Sequence[int]) -> Step:
    def run(r: list[int]) -> None:
        for slot, value in zip(results, function(*[r[s] for s in sources]), strict=True):
            r[slot] = value

    return run


def _extension(type: str, result: Operand) -> Callable[[int], int] | None:
    """A signed result fills a register that is wider than its type."""
    if type[0] != "s" or not isinstance(result, Register):
        return None
    narrow, wide = integer_type(type), Integers(type_bits(result.type) or 64, False)
    return (lambda value: narrow.value(value) & wide.mask) if narrow.bits < wide.bits else None


def _composed(outer: Callable[[int], int], inner: Operation) -> Operation:
    return lambda *values: outer(inner(*values))


def _negating_last(function: Operation) -> Operation:
    return lambda *values: function(*values[:-1], values[-1] ^ 1)


def _with_complement(compare: Operation) -> Operation:
    return lambda a, b: (compare(a, b), compare(a, b) ^ 1)
