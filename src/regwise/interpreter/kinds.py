"""What each register is used as. Newer compilers give every load the type `b32` or `b64`."""

from enum import IntEnum

from regwise.interpreter.slots import elements, size_of
from regwise.ptx.calls import call_target
from regwise.ptx.syntax import (
    Address,
    Arguments,
    Function,
    Instruction,
    Operand,
    Register,
    Symbol,
    Vector,
)

_LARGEST_ARGUMENT = 256
_PASSING = frozenset({"mov", "selp", "shfl"})
_MIXING = frozenset({"xor", "shf", "prmt", "lop3", "not", "brev", "popc"})
_COUNTING = frozenset({"mul", "mad", "div", "rem", "shl", "shr", "setp", "cvt", "min", "max"})


class Kind(IntEnum):
    """What a value is used as. Of several uses, the highest counts."""

    UNKNOWN = 0
    BITS = 1
    COUNT = 2
    POINTER = 3
    HALVES = 4
    SINGLES = 5
    FLOAT = 6


class Kinds:
    def __init__(self, functions: dict[str, Function]) -> None:
        self._functions = functions
        self._known: dict[str, dict[Operand, Kind]] = {}

    def of(self, function: Function) -> dict[Operand, Kind]:
        """By register, and by the address of each piece of a parameter."""
        if function.name not in self._known:
            kinds = self._known[function.name] = {}
            for instruction in reversed(function.instructions):
                if instruction.opcode == "call":
                    self._note_call(instruction, kinds)
                elif "param" in instruction.modifiers[:1] and len(instruction.operands) == 2:
                    _note_parameter(instruction, kinds)
                else:
                    _note_uses(instruction, kinds)
        return self._known[function.name]

    def _note_call(self, call: Instruction, kinds: dict[Operand, Kind]) -> None:
        target, arguments = call_target(call), call.operands[-1]
        callee = self._functions.get(target.name) if isinstance(target, Symbol) else None
        if callee and isinstance(arguments, Arguments):
            inner = self.of(callee)
            for parameter, argument in zip(callee.params, arguments.elements, strict=False):
                for offset in range(0, min(size_of(parameter), _LARGEST_ARGUMENT), 4):
                    if kind := inner.get(Address(Symbol(parameter.name, parameter.scope), offset)):
                        kinds[Address(argument, offset)] = kind


def _note_parameter(instruction: Instruction, kinds: dict[Operand, Kind]) -> None:
    is_load = instruction.opcode == "ld"
    address, value = instruction.operands[::-1] if is_load else instruction.operands
    if isinstance(address, Address):
        piece, register = Address(address.base, address.offset), elements(value)[0]
        source, target = (register, piece) if is_load else (piece, register)
        kinds[target] = max(kinds.get(source, Kind.UNKNOWN), kinds.get(target, Kind.UNKNOWN))


def _note_uses(instruction: Instruction, kinds: dict[Operand, Kind]) -> None:
    kind = _use(instruction, kinds)
    for operand in instruction.operands[instruction.opcode != "st" :]:
        if isinstance(operand, Address):
            is_wide = isinstance(operand.base, Register) and operand.base.type.endswith("64")
            kinds[operand.base] = Kind.POINTER if is_wide else Kind.COUNT
            continue
        for register in operand.elements if isinstance(operand, Vector) else (operand,):
            if kind > kinds.get(register, Kind.UNKNOWN):
                kinds[register] = kind


def _use(instruction: Instruction, kinds: dict[Operand, Kind]) -> Kind:
    opcode, type = instruction.opcode, instruction.modifiers[-1] if instruction.modifiers else ""
    result = instruction.operands[0] if instruction.operands else None
    if "f16" in type or "f16" in instruction.modifiers[-3:-1]:
        return Kind.HALVES
    if type in ("f32", "f64"):
        return Kind.FLOAT
    if opcode == "mov" and isinstance(result, Vector):
        inner = kinds.get(result.elements[0], Kind.UNKNOWN)
        return {Kind.FLOAT: Kind.SINGLES}.get(inner, inner)
    if opcode in _MIXING:
        return Kind.BITS
    if opcode == "cvta":
        return Kind.POINTER
    if result and (opcode in _PASSING or (type.endswith("64") and opcode in ("add", "sub"))):
        return kinds.get(result, Kind.UNKNOWN)
    is_count = opcode in _COUNTING or opcode in ("add", "sub", "neg", "and", "or")
    return Kind.COUNT if is_count else Kind.UNKNOWN
