"""Instructions, reduced to an operation on numbered variables.

Registers, lanes of slots and literals are all variables, and so are the states of memory.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from regwise.checker.addresses import alignment_of, size_of
from regwise.checker.fragile import may_be_fused
from regwise.checker.values.slots import Lane, SlotAccess, Slots
from regwise.checker.values.terms import UNDEFINED, Literal, Term
from regwise.ptx.effects import Effect, effects, is_known, result_count
from regwise.ptx.syntax import (
    Address,
    Arguments,
    Float,
    Function,
    Indexed,
    Instruction,
    Integer,
    Module,
    Negated,
    Offset,
    Operand,
    Pair,
    Part,
    Register,
    Sink,
    Symbol,
    Variable,
    Vector,
)
from regwise.ptx.types import has_floats, type_bits

_STATES = {"global": 0, "shared": 1}
"""The variables that hold the state of each space that may change under a load."""

_SPACES = {
    "global": "global", "shared": "shared", "shared::cta": "shared", "local": "local",
    "const": "const", "param": "param", "param::entry": "param", "param::func": "param",
}  # fmt: skip
# They ask no more of a load than to be done again, which keeps ptxas from merging two.
_INSISTENT = frozenset({"volatile", "relaxed", "cta"})


class Kind(Enum):
    COPY = auto()
    COMPUTE = auto()
    LOAD = auto()
    EFFECT = auto()


class Reading(NamedTuple):
    """The operation of a LOAD."""

    space: Hashable
    offset: int
    size: int
    elements: tuple[Hashable, ...]  # by target
    state: int | None  # the variable, unless what it reads never changes
    may_fault: bool


class Step(Struct, gc=False):
    kind: Kind
    operation: Hashable
    sources: tuple[int, ...]
    targets: tuple[int, ...]
    instruction: Instruction
    guard: int | None = None
    is_negated: bool = False
    spoils: tuple[int, ...] = ()  # variables that it leaves undefined, whatever its guard
    address: int | None = None  # of a slot
    states: tuple[int, ...] = ()  # of the spaces that it may write, or order


class Variables:
    def __init__(self) -> None:
        self.initial: list[Term] = [Term(0, 0) for _ in _STATES]
        self.bits = [0] * len(_STATES)

    def add(self, bits: int, initial: Term = UNDEFINED) -> int:
        self.initial.append(initial)
        self.bits.append(bits)
        return len(self.bits) - 1


class _Name(NamedTuple):
    """What an opcode and its modifiers settle."""

    effect: Effect
    is_fixed: bool  # an effect, even if its operands are ordinary
    has_floats: bool
    states: tuple[int, ...]
    copied_bits: int


@lru_cache(maxsize=4096)
def _name(opcode: str, modifiers: tuple[str, ...]) -> _Name:
    instruction = Instruction(opcode, modifiers)
    effect = effects(instruction)
    spaces = list(_STATES) if Effect.WRITES_MEMORY in effect else []
    if opcode == "st" and Effect.READS_MEMORY not in effect and (space := _space(modifiers)):
        spaces = [space]
    return _Name(
        effect,
        is_fixed=bool(effect) or may_be_fused(instruction),
        has_floats=has_floats(modifiers),
        states=tuple(_STATES[space] for space in spaces if space in _STATES),
        copied_bits=type_bits(modifiers[0]) or 0 if opcode == "mov" and len(modifiers) == 1 else 0,
    )


class Decoder:
    """For one of the two functions. Their registers are different variables, whatever the names."""

    def __init__(
        self, module: Module, function: Function, variables: Variables, fragile: set[Register]
    ) -> None:
        self._function = function
        self._variables = variables
        self._fragile = fragile
        self._numbers: dict[Register | Integer | Float | Lane, int] = {}
        self._operations: dict[Hashable, Hashable] = {}
        self._results = [Register(v.name, v.type) for v in function.returns if v.space == "reg"]
        self._parameters = {Symbol(v.name, v.scope) for v in function.params}
        declared = (*module.variables, *function.params, *function.statements)
        self._declared: dict[Operand, Variable] = {
            Symbol(v.name, v.scope): v for v in declared if isinstance(v, Variable)
        }

    def variable(self, key: Register | Integer | Float | Lane) -> int:
        number = self._numbers.get(key)
        if number is None:
            number = self._numbers[key] = self._new_variable(key)
        return number

    def steps(self, slots: Slots | None = None, origins: Sequence[int] = ()) -> list[Step | None]:
        """By place. None is for an instruction that can change no result."""
        accesses = slots.accesses(self._function.name) if slots else {}
        added = {place for place, line in enumerate(origins) if not line}
        steps: list[Step | None] = []
        for place, instruction in enumerate(self._function.instructions):
            if instruction.opcode in ("prefetch", "prefetchu"):
                steps.append(None)
                continue
            if slots and place in accesses:
                step = self._slot_step(instruction, accesses[place], slots)
            else:
                step = self._step(instruction, place in added)
            if slots and instruction.opcode == "call":
                step.spoils = self._lanes(slots.spoilt_by(instruction))
            if guard := instruction.guard:
                step.is_negated = isinstance(guard, Negated)
                step.guard = self._guard(guard.base if isinstance(guard, Negated) else guard)
            steps.append(step)
        return steps

    def _step(self, instruction: Instruction, is_added: bool) -> Step:
        opcode, modifiers = instruction.opcode, instruction.modifiers
        operands = instruction.operands
        name = _name(opcode, modifiers)
        read: list[Register | Integer | Float] = []
        written: list[Register | Integer | Float] = []
        results = result_count(instruction)
        if opcode in ("bra", "brx"):
            operands = operands[:-1]
        elif opcode == "call":
            operands = tuple(
                o for o in operands if not isinstance(o, Symbol) or o.scope is not None
            )
        shape = (
            self._shapes(operands[:results], written, False),
            self._shapes(operands[results:], read, not name.has_floats),
        )
        if not is_known(instruction):
            written = [operand for operand in read if isinstance(operand, Register)]
        elif opcode == "ret":
            read += self._results
        elif results and (opcode == "wgmma" or _has_part(operands[0])):
            read += written
        sources, targets = tuple(map(self.variable, read)), tuple(map(self.variable, written))
        bits = self._variables.bits
        operation: Hashable = opcode, modifiers, shape, tuple([bits[target] for target in targets])
        # Sharing them spares the cycle collector, which otherwise takes a third of the time.
        operation = self._operations.setdefault(operation, operation)
        step = Step(Kind.EFFECT, operation, sources, targets, instruction)
        step.states = name.states
        if self._fragile and not self._fragile.isdisjoint((*read, *written)):
            kept = tuple(
                None if isinstance(o, Register) and o not in self._fragile else o
                for o in read + written
            )
            step.operation = operation, kept
        elif opcode == "ld":
            self._loosen_load(step, is_added)
        elif not name.is_fixed and not effects(instruction):
            step.kind = Kind.COPY if self._is_copy(step, name) else Kind.COMPUTE
        return step

    def _is_copy(self, step: Step, name: _Name) -> bool:
        if not name.copied_bits:
            return False
        match step.instruction.operands:
            case Register(), Integer():
                return not name.has_floats and name.copied_bits > 1
            case Register(), Register() | Float():
                bits = self._variables.bits
                return bits[step.sources[0]] == bits[step.targets[0]] == name.copied_bits
        return False

    def _loosen_load(self, step: Step, is_added: bool) -> None:
        """A plain load of global, shared, constant or a kernel's parameter memory is no effect."""
        instruction = step.instruction
        words = tuple(w for w in instruction.modifiers if not (is_added and w in _INSISTENT))
        if len(instruction.operands) != 2 or _name("ld", words).effect != Effect.READS_MEMORY:
            return
        result, address = instruction.operands
        elements = result.elements if isinstance(result, Vector) else (result,)
        is_plain = all(
            isinstance(e, Sink) or (isinstance(e, Register) and e.type[0] != "v") for e in elements
        )
        if not is_plain or not isinstance(address, Address) or address.unified:
            return
        space, size = _space(words), (type_bits(words[-1]) or 0) // 8
        if not space or not size or not self._is_followed(space, address.base):
            return
        widths = [(n, type_bits(e.type)) for n, e in enumerate(elements) if isinstance(e, Register)]
        step.kind = Kind.LOAD
        step.operation = Reading(
            (space, address.base) if isinstance(address.base, Symbol) else space,
            address.offset,
            size * len(elements),
            tuple(
                (address.offset + n * size, size, b != 8 * size and words[-1]) for n, b in widths
            ),
            state=None if "nc" in words else _STATES.get(space),
            may_fault=not self._is_inside(address, size * len(elements), space),
        )

    def _is_inside(self, address: Address, size: int, space: str) -> bool:
        """Whether the address is that of so many aligned bytes of a variable."""
        variable = self._declared.get(address.base)
        # A global one may not be ready to be read until the kernel has waited for another.
        if variable is None or variable.space != space or space == "global":
            return False
        is_aligned = not math.gcd(alignment_of(variable), address.offset) % size
        return is_aligned and 0 <= address.offset <= size_of(variable) - size

    def _is_followed(self, space: str, base: Operand) -> bool:
        """Whether all that may change the memory there is known."""
        if space == "param":
            is_own = isinstance(base, Register) or base in self._parameters
            return self._function.is_kernel and is_own
        return space != "local" and isinstance(base, Register | Symbol)

    def _slot_step(self, instruction: Instruction, access: SlotAccess, slots: Slots) -> Step:
        lanes = tuple(self.variable(lane) for lane, _ in access.lanes)
        registers = tuple(self.variable(register) for _, register in access.lanes)
        step = Step(Kind.COPY, None, lanes, registers, instruction)
        step.address = self.variable(access.base)
        if access.is_store:
            own = {lane for lane, _ in access.lanes}
            step.sources, step.targets = registers, lanes
            step.spoils = self._lanes({o for lane in own for o in slots.overlapping(lane)} - own)
        if not self._fragile.isdisjoint(register for _, register in access.lanes):
            step.kind = Kind.EFFECT
        return step

    def _lanes(self, lanes: Iterable[Lane]) -> tuple[int, ...]:
        return tuple(map(self.variable, sorted(lanes)))

    def _guard(self, guard: Operand) -> int:
        if isinstance(guard, Register | Integer):
            return self.variable(guard)
        return self._variables.add(1, Term(0, 1))

    def _shapes(
        self, operands: Iterable[Operand], holes: list[Register | Integer | Float], integers: bool
    ) -> tuple[Hashable, ...]:
        """The operands with None for each register and literal, which go to `holes`.

        Among floats an integer literal might be converted, so it stays part of the operation.
        """
        shapes: list[Hashable] = []
        for operand in operands:
            if isinstance(operand, (Register, Float)) or (integers and type(operand) is Integer):
                holes.append(operand)
                shapes.append(None)
            else:
                shapes.append(self._compound(operand, holes, integers))
        return tuple(shapes)

    def _compound(
        self, operand: Operand, holes: list[Register | Integer | Float], integers: bool
    ) -> Hashable:
        match operand:
            case Address(base, offset, coordinates, unified):
                return Address, self._shapes((base, *coordinates), holes, False), offset, unified
            case Vector(elements) | Arguments(elements):
                return type(operand), self._shapes(elements, holes, integers)
            case Pair(first, second) | Indexed(first, second):
                return type(operand), self._shapes((first, second), holes, False)
            case Part(base, detail) | Negated(base, detail):
                return type(operand), self._shapes((base,), holes, False), detail
            case Offset(base, offset):
                return Offset, self._shapes((base,), holes, False), offset
        return operand

    def _new_variable(self, key: Register | Integer | Float | Lane) -> int:
        match key:
            case Register():
                return self._variables.add(type_bits(key.type) or 32)
            case Integer():
                return self._variables.add(0, Literal(0, 0, key.value))
            case Float():
                return self._variables.add(key.width, Literal(0, key.width, key.bits))
            case Lane():
                return self._variables.add(8 * key.size)


def _space(modifiers: Iterable[str]) -> str | None:
    return next((_SPACES[word] for word in modifiers if word in _SPACES), None)


def _has_part(result: Operand) -> bool:
    if isinstance(result, Register):
        return False
    elements = result.elements if isinstance(result, Vector) else (result,)
    return any(isinstance(element, Part) for element in elements)
