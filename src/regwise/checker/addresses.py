"""Shared addresses as polynomials in the thread's coordinates, and which of them are private."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from regwise.checker.claim import UnprovenError
from regwise.checker.polynomials import Polynomial, multiply_add
from regwise.ptx.effects import accesses
from regwise.ptx.syntax import (
    Function,
    Instruction,
    Integer,
    Operand,
    Register,
    Special,
    Symbol,
    Variable,
)
from regwise.ptx.types import type_bits

_THREAD_INDEX = (("%tid.x",), ("%ntid.x", "%tid.y"), ("%ntid.x", "%ntid.y", "%tid.z"))
_COORDINATES = frozenset(name for term in _THREAD_INDEX for name in term)
_GRID_DEPTH, _GRID_DEPTH_BITS = "%nctaid.z", 16
_WORDS = frozenset({"b32", "s32", "u32"})
_LARGEST_DEGREE = 3


class Place(NamedTuple):
    """The address `array + offset + stride * t`, for the thread whose index in its block is t."""

    array: str
    stride: int
    offset: int


def private_bases(function: Function, arrays: Mapping[str, Variable]) -> dict[Register, Place]:
    """The registers that hold such an address in one of `arrays`, once they are written.

    Each has one definition, as have those that it is made from. That the definitions run before
    their uses is for the caller to prove.
    """
    instructions = function.instructions
    writes = Counter(register for i in instructions for register in accesses(i).writes)
    writes.update(Register(v.name, v.type) for v in function.params)
    known: dict[Operand, Polynomial] = {Special(name): {(name,): 1} for name in _COORDINATES}
    known |= {Symbol(name, array.scope): {(name,): 1} for name, array in arrays.items()}
    known[Special(_GRID_DEPTH)] = {(_GRID_DEPTH,): 1}
    bases = {}
    for instruction in instructions:
        if instruction.guard is None and (value := _evaluate(instruction, known)) is not None:
            result = instruction.operands[0]
            if isinstance(result, Register) and writes[result] == 1:
                known[result] = value
                if place := _as_place(value, arrays):
                    bases[result] = place
    return bases


def require_private(
    spans: Iterable[tuple[Place, int]], arrays: Mapping[str, Variable], kernel: Function
) -> None:
    """Each access, of so many bytes, is aligned, in bounds, and touches no other thread's bytes.

    Warps do not run in step, so a byte must belong to one thread for the whole launch.
    """
    rows: set[Place] = set()
    for (array, stride, offset), size in spans:
        if math.gcd(alignment_of(arrays[array]), stride, offset) % size:
            raise UnprovenError(f"{size} bytes at {array}+{offset} may be misaligned")
        rows.update(Place(array, stride, offset + byte) for byte in range(size))
    threads = most_threads(kernel) if rows else 0
    taken = {name: bytearray(size_of(variable)) for name, variable in arrays.items()}
    for array, stride, offset in sorted(rows):
        last = offset + stride * (threads - 1)
        # Each thread has a local array to itself.
        if (arrays[array].space == "local") != (stride == 0):
            raise UnprovenError(f"{array}+{offset} is not a slot of the thread's own")
        if offset < 0 or last >= len(taken[array]):
            raise UnprovenError(f"{array}+{offset} is out of bounds for {threads} threads")
        if not stride:
            continue
        if 1 in taken[array][offset : last + 1 : stride]:
            raise UnprovenError(f"two threads may share the slot at {array}+{offset}")
        taken[array][offset : last + 1 : stride] = b"\1" * threads


def most_threads(kernel: Function) -> int:
    shape = kernel.directive("reqntid") or kernel.directive("maxntid")
    if not shape:
        raise UnprovenError("it has slots for each thread, and no bound on the size of a block")
    return math.prod(shape)


def size_of(variable: Variable) -> int:
    return _element_bytes(variable) * math.prod(size or 0 for size in variable.dimensions)


def alignment_of(variable: Variable) -> int:
    return variable.align or _element_bytes(variable)


def _element_bytes(variable: Variable) -> int:
    return (type_bits(variable.type) or 8) // 8


def _evaluate(instruction: Instruction, known: dict[Operand, Polynomial]) -> Polynomial | None:
    modifiers = instruction.modifiers
    # A local address has 64 bits. It can only be copied, or have a zero added.
    is_wide_copy = (instruction.opcode, modifiers) == ("mov", ("u64",))
    if not modifiers or not (modifiers[-1] in _WORDS or is_wide_copy):
        return None
    operands: list[Polynomial | None] = [
        {(): operand.value} if isinstance(operand, Integer) else known.get(operand)
        for operand in instruction.operands[1:]
    ]
    match (instruction.opcode, *modifiers[:-1]), operands:
        case ("mov",), [dict(a)]:
            return _multiply_add(a, {(): 1}, {})
        case ("add",), [dict(a), dict(b)]:
            return _multiply_add(a, {(): 1}, b)
        case ("mul", "lo"), [dict(a), dict(b)]:
            return _multiply_add(a, b, {})
        case ("mad", "lo"), [dict(a), dict(b), dict(c)]:
            return _multiply_add(a, b, c)
        case ("mad", "wide"), [dict(zero), _, dict(c)] if not zero:
            return c
        case ("shl",), [dict(a), dict(count)] if list(count) == [()] and 0 <= count[()] < 32:
            return _multiply_add(a, {(): 1 << count[()]}, {})
        case ("shr",), [a, count] if (a, count) == ({(_GRID_DEPTH,): 1}, {(): _GRID_DEPTH_BITS}):
            return {}
    return None


def _multiply_add(left: Polynomial, right: Polynomial, addend: Polynomial) -> Polynomial | None:
    """Modulo 2^32. None if it is of too high a degree to be an address."""
    total = multiply_add(left, right, addend)
    result = {term: value % 2**32 for term, value in total.items() if value % 2**32}
    return result if all(len(term) <= _LARGEST_DEGREE for term in result) else None


def _as_place(value: Polynomial, arrays: Collection[str]) -> Place | None:
    stride, offset = value.get(_THREAD_INDEX[0], 0), value.get((), 0)
    rest = {term: coefficient for term, coefficient in value.items() if term}
    for array in arrays:
        if rest == {(array,): 1} | dict.fromkeys(_THREAD_INDEX if stride else (), stride):
            return Place(array, stride, offset)
    return None
