"""A function's operands as positions in one list, which each call of it copies.

Constants and addresses have slots too, so that a step never asks what kind of operand it has.
"""

from collections.abc import Callable
from math import prod

from regwise.interpreter.floats import F32, FORMATS
from regwise.ptx.syntax import (
    Float,
    Function,
    GenericAddress,
    Integer,
    Operand,
    Part,
    Register,
    Sink,
    Special,
    Symbol,
    Variable,
    Vector,
)
from regwise.ptx.types import type_bits

_AXES = "xyzw"


class UnsupportedOperandError(Exception):
    pass


class Slots:
    def __init__(self, function: Function, address_of: Callable[[Variable | str], int]) -> None:
        self.template: list[int] = [0, 0]
        self.sink, self.carry = 0, 1
        self.specials: list[tuple[int, str]] = []
        self.in_frame: list[tuple[int, int]] = []  # a slot, and the offset whose address it holds
        self.frame_offsets: dict[str, int] = {}  # of local variables
        self.frame_bytes = 0
        self._address_of = address_of
        self._slots: dict[Operand | int, int] = {Sink(): self.sink}
        self.parameters = [self._declare(variable) for variable in function.params]
        self.returns = [self._declare(variable) for variable in function.returns]
        for variable in function.statements:
            if isinstance(variable, Variable) and variable.space != "reg":
                self._allocate(variable)

    def of(self, operand: Operand, type: str = "b64") -> int:
        """`type` says how to read a constant."""
        slot = self._slots.get(operand)
        if slot is not None:
            return slot
        match operand:
            case Register() | Part(base=Register(), selector="x" | "y" | "z" | "w"):
                slot = self.new()
            case Integer() | Float():
                return self._constant(constant_bits(operand, type))
            case Special(name):
                slot = self.new()
                self.specials.append((slot, name))
            case Symbol(name):
                slot = self.new(self._address_of(name))
            case GenericAddress(base):
                return self.of(base)
            case _:
                raise UnsupportedOperandError
        self._slots[operand] = slot
        return slot

    def new(self, value: int = 0) -> int:
        self.template.append(value)
        return len(self.template) - 1

    def _constant(self, value: int) -> int:
        if value not in self._slots:
            self._slots[value] = self.new(value)
        return self._slots[value]

    def _declare(self, variable: Variable) -> int:
        """A register's slot, or that of the address of anything else."""
        name, scope = variable.name, variable.scope
        is_register = variable.space == "reg"
        operand = Register(name, variable.type, scope or 0) if is_register else Symbol(name, scope)
        slot = self._slots[operand] = self.new()
        return slot

    def _allocate(self, variable: Variable) -> None:
        slot = self._declare(variable)
        if variable.space not in ("local", "param"):
            self.template[slot] = self._address_of(variable)
            return
        align = max(variable.align or 0, 8)
        offset = -(-self.frame_bytes // align) * align
        self.frame_bytes = offset + size_of(variable)
        self.in_frame.append((slot, offset))
        if variable.space == "local":
            self.frame_offsets[variable.name] = offset


def elements(operand: Operand) -> tuple[Operand, ...]:
    """The scalars that an operand stands for."""
    if isinstance(operand, Vector):
        return operand.elements
    if isinstance(operand, Register) and operand.type[0] == "v":
        return tuple(Part(operand, axis) for axis in _AXES[: int(operand.type[1])])
    return (operand,)


def constant_bits(constant: Integer | Float, type: str) -> int:
    if isinstance(constant, Integer):
        if type == "pred":
            return int(constant.value != 0)
        if type in FORMATS:
            return FORMATS[type].encode(float(constant.value))
        return constant.value & ((1 << (type_bits(type) or 64)) - 1)
    if constant.width == type_bits(type):
        return constant.bits
    return FORMATS.get(type, F32).encode(constant.value)


def size_of(variable: Variable) -> int:
    return (type_bits(variable.type) or 64) // 8 * prod(size or 0 for size in variable.dimensions)
