"""All that a function does with one `.local` variable, if all of it can be understood.

nvcc puts a function's arrays in one such variable, its depot, and PTX does not say where one array
ends. So a depot is taken whole or not at all.
"""

from collections import defaultdict
from typing import NamedTuple

from regwise.model.errors import PlanError
from regwise.ptx.effects import accesses, destination
from regwise.ptx.syntax import (
    Address,
    Float,
    Function,
    Instruction,
    Integer,
    Operand,
    Register,
    Symbol,
    Variable,
    Vector,
    leaves,
)
from regwise.ptx.types import type_bits

_LOCAL, _GENERIC = "local", "generic"
_CONVERSIONS = {
    (("local", "u64"), _LOCAL): _GENERIC,
    (("to", "local", "u64"), _GENERIC): _LOCAL,
}
# Which sources must be pointers, for the result to be one.
_DERIVATIONS: dict[str, list[tuple[bool, ...]]] = {
    "mov": [(True,)],
    "add": [(True, False), (False, True)],
    "sub": [(True, False)],
    "or": [(True, False)],
    "mad": [(False, False, True)],
    "selp": [(True, True, False)],
}
_PLAIN = frozenset({"local", "weak", "v2", "v4"})


class Access(NamedTuple):
    place: int
    instruction: Instruction
    address: Address
    elements: tuple[Operand, ...]
    type: str

    @property
    def is_store(self) -> bool:
        return self.instruction.opcode == "st"

    @property
    def element_bytes(self) -> int:
        return (type_bits(self.type) or 0) // 8

    @property
    def size_bytes(self) -> int:
        return self.element_bytes * len(self.elements)


class Depot:
    """Raises PlanError if an address escapes, or an access is not a plain one."""

    def __init__(self, function: Function, variable: Variable) -> None:
        self.variable = variable
        self.symbol = Symbol(variable.name, variable.scope)
        self.accesses: list[Access] = []
        self.derivations: dict[int, Instruction] = {}
        """By place, the instructions that make a pointer into it."""
        self._spaces: dict[Operand, str] = {self.symbol: _LOCAL}
        instructions = function.instructions
        named: dict[Operand, list[int]] = defaultdict(list)
        for place, instruction in enumerate(instructions):
            for leaf in leaves(instruction.operands):
                named[leaf].append(place)
        pointers: list[Operand] = [self.symbol]
        for pointer in pointers:
            for instruction in (instructions[place] for place in named[pointer]):
                result = instruction.operands[0]
                if result not in self._spaces and (space := self._passed_on(instruction)):
                    self._spaces[result] = space
                    pointers.append(result)
        for place in sorted({place for pointer in pointers for place in named[pointer]}):
            self._classify(place, instructions[place])

    @property
    def is_indexed(self) -> bool:
        """Whether a pointer into it is known only at run time."""
        results = [step.operands[0] for step in self.derivations.values()]
        reads = (
            register for step in self.derivations.values() for register in accesses(step).reads
        )
        return len(set(results)) < len(results) or any(r not in self._spaces for r in reads)

    @property
    def array_starts(self) -> list[int]:
        """A guess, for reports: nvcc adds each array's offset to %SP or %SPL."""
        bases = {s.operands[0] for s in self.derivations.values() if s.operands[1] == self.symbol}
        bases |= {
            step.operands[0]
            for step in self.derivations.values()
            if step.opcode == "cvta" and step.operands[1] in bases
        }
        starts = {
            offset.value
            for step in self.derivations.values()
            if step.opcode == "add" and step.operands[1] in bases
            if isinstance(offset := step.operands[2], Integer)
        }
        return sorted({0, *starts})

    def _passed_on(self, instruction: Instruction) -> str | None:
        """The space of its result, supposing that to be a pointer."""
        if not isinstance(destination(instruction), Register):
            return None
        space = next(filter(None, map(self._spaces.get, instruction.operands[1:])), None)
        if space and instruction.opcode == "cvta":
            return _CONVERSIONS.get((instruction.modifiers, space))
        return space if instruction.opcode in _DERIVATIONS else None

    def _classify(self, place: int, instruction: Instruction) -> None:
        if any(register in self._spaces for register in accesses(instruction).writes):
            if not self._derives(instruction):
                raise PlanError("a pointer into its local arrays may also hold something else")
            self.derivations[place] = instruction
        elif instruction.opcode in ("ld", "st"):
            self.accesses.append(self._access(place, instruction))
        elif not self._compares(instruction):
            raise PlanError(f"the address of a local array is used by `{instruction.opcode}`")

    def _derives(self, instruction: Instruction) -> bool:
        result, *sources = instruction.operands
        if not isinstance(result, Register) or type_bits(result.type) != 64:
            return False
        spaces = [self._spaces.get(source) for source in sources]
        if self._passed_on(instruction) != self._spaces[result] or len({*spaces} - {None}) != 1:
            return False
        if self.symbol in sources and instruction.opcode not in ("mov", "cvta"):
            return False
        if instruction.opcode == "or":
            bits = sources[1]
            return isinstance(bits, Integer) and 0 <= bits.value < (self.variable.align or 1)
        is_plain = {"cc", "hi", "sat", "f64"}.isdisjoint(instruction.modifiers)
        pattern = tuple(space is not None for space in spaces)
        return is_plain and pattern in _DERIVATIONS.get(instruction.opcode, [(True,)])

    def _compares(self, instruction: Instruction) -> bool:
        if instruction.opcode != "setp" or instruction.modifiers[0] not in ("eq", "ne"):
            return False
        first, second = map(self._spaces.get, instruction.operands[1:3])
        return first == second and self.symbol not in instruction.operands

    def _access(self, place: int, instruction: Instruction) -> Access:
        address, data = instruction.operands[:2]
        if instruction.opcode == "ld":
            address, data = data, address
        if any(leaf in self._spaces for leaf in leaves((data,))):
            raise PlanError("the address of a local array is stored or passed to a function")
        *others, type = instruction.modifiers
        elements = data.elements if isinstance(data, Vector) else (data,)
        if not (
            isinstance(address, Address)
            and _PLAIN.issuperset(others)
            and self._spaces.get(address.base) == (_LOCAL if "local" in others else _GENERIC)
            and type_bits(type) in (8, 16, 32, 64)
            and all(map(_is_scalar, elements))
        ):
            name = ".".join((instruction.opcode, *instruction.modifiers))
            raise PlanError(f"a local array is reached by `{name}`, which is not a plain access")
        return Access(place, instruction, address, elements, type)


def _is_scalar(operand: Operand) -> bool:
    return (
        operand.type[0] != "v"
        if isinstance(operand, Register)
        else isinstance(operand, Integer | Float)
    )
