"""Straight-line PTX as numbered expressions. Equal numbers are equal values."""

from collections.abc import Hashable, MutableMapping

from regwise.checker.claim import UnprovenError
from regwise.ptx.syntax import (
    Address,
    Float,
    Instruction,
    Negated,
    Operand,
    Pair,
    Register,
    Sink,
    Vector,
    leaves,
)
from regwise.ptx.types import type_bits

Registers = MutableMapping[Register, int]
"""What has been written. Any other register still has the value that it had at the start."""

_ANY_WIDTH = frozenset({"ld", "cvt"})


class Expressions:
    def __init__(self) -> None:
        self._numbers: dict[tuple[Hashable, ...], int] = {}
        self._keys: list[tuple[Hashable, ...]] = []

    def __call__(self, name: Hashable, *inputs: Hashable) -> int:
        """`name` is an instruction's, as `fma.rn.f64`, or a pair of it and a result's position."""
        if isinstance(name, str) and name.startswith("selp.") and inputs[0] == inputs[1]:
            assert isinstance(inputs[0], int)
            return inputs[0]
        key = (name, *inputs)
        if key not in self._numbers:
            self._numbers[key] = len(self._keys)
            self._keys.append(key)
        return self._numbers[key]

    def literal(self, expression: int) -> Float | None:
        name = self._keys[expression][0]
        return name if isinstance(name, Float) else None

    def implied_by(self, flag: int) -> dict[int, bool]:
        """What is known of predicates when this one is true."""
        known: dict[int, bool] = {}
        pending = [flag]
        while pending:
            if (predicate := pending.pop()) not in known or not known[predicate]:
                known[predicate] = True
                name, *inputs = self._keys[predicate]
                parts = [each for each in inputs if isinstance(each, int)]
                if name == "and.pred":
                    pending += parts
                elif name == "not.pred":
                    known[parts[0]] = False
        return known

    def read(self, operand: Operand, registers: Registers) -> int:
        match operand:
            case Register() if operand in registers:
                return registers[operand]
            case Vector(elements):
                return self("{}", *(self.read(element, registers) for element in elements))
            case Address(base, offset, (), False):
                return self(("[]", offset), self.read(base, registers))
            case Negated(base, "!"):
                return self("not.pred", self.read(base, registers))
        if any(isinstance(leaf, Register) and leaf is not operand for leaf in leaves((operand,))):
            raise UnprovenError("a shortcut has an operand of a kind that is not followed")
        return self(operand)

    def results(self, instruction: Instruction, registers: Registers) -> dict[Register, int]:
        """Of an instruction that only computes, or only loads."""
        name = ".".join((instruction.opcode, *instruction.modifiers))
        target, *operands = instruction.operands
        inputs = [self.read(operand, registers) for operand in operands]
        if isinstance(target, Register) and instruction.opcode not in _ANY_WIDTH:
            is_move = instruction.opcode == "mov"
            is_copy = is_move and operand_bits(operands[0]) == operand_bits(target)
            return {target: inputs[0] if is_copy else self(name, *inputs)}
        parts = target.elements if isinstance(target, Vector) else (target,)
        parts = (target.first, target.second) if isinstance(target, Pair) else parts
        if not all(isinstance(part, Register | Sink) for part in parts):
            raise UnprovenError("a shortcut writes a part of a register")
        return {
            part: self((name, number, len(parts), operand_bits(part)), *inputs)
            for number, part in enumerate(parts)
            if isinstance(part, Register)
        }


def operand_bits(operand: Operand) -> int | None:
    if isinstance(operand, Register):
        return type_bits(operand.type)
    return operand.width if isinstance(operand, Float) else None
