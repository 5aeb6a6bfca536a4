"""Where in the scratch buffer a half's accesses fall.

The code at its start is evaluated as polynomials. An address must come to

    buffer + (thread / 32) * 32 * bytes + offset + (thread % 32) * stride

where `thread` numbers the threads of the grid from 0 without a gap, and `bytes` is what the host
allocates for each. Rows that lie apart within `32 * bytes` then never meet, for any two threads.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from regwise.checker.claim import UnprovenError
from regwise.checker.polynomials import Polynomial, multiply_add
from regwise.checker.split.copies import Half, text
from regwise.ptx.syntax import Address, Instruction, Integer, Operand, Register, Special, Symbol

_LANES = 32


class Row(NamedTuple):
    offset: int
    stride: int
    bits: int


def _thread_number() -> Polynomial:
    number: Polynomial = {}
    for index in ("ctaid.z", "ctaid.y", "ctaid.x", "tid.z", "tid.y", "tid.x"):
        number = multiply_add(number, {(f"%n{index}",): 1}, {(f"%{index}",): 1})
    return number


class Rows:
    """`length` instructions at the half's start do nothing but work out addresses."""

    def __init__(self, half: Half, taken: set[Register], thread_bytes: int) -> None:
        self._buffer = Address(Symbol(half.function.params[-1].name, 0))
        self._tile_bytes = _LANES * thread_bytes
        self.values: dict[Operand, Polynomial] = {}
        self.length = 0
        for place, instruction in enumerate(half.code):
            result = instruction.operands[0] if instruction.operands else None
            is_fresh = isinstance(result, Register) and result not in taken | self.values.keys()
            if place in half.sources or instruction.guard or not result or not is_fresh:
                break
            if (value := self._evaluate(instruction)) is None:
                break
            self.values[result] = value
            self.length += 1

    def of(self, access: Instruction) -> Row:
        address = access.operands[access.opcode == "ld"]
        bits = int(access.modifiers[-1][1:])
        if isinstance(address, Address) and not address.coordinates:
            found = self.values.get(address.base, {})
            stride = found.get(("lane",), 0)
            if found == {("buffer",): 1, ("tile",): self._tile_bytes, ("lane",): stride}:
                size = bits // 8
                is_aligned = not (stride % size or address.offset % size or self._tile_bytes % size)
                is_inside = 0 <= address.offset <= self._tile_bytes - _LANES * stride
                if stride >= size and is_aligned and is_inside:
                    return Row(address.offset, stride, bits)
        raise UnprovenError(f"`{text(access)}` is not to an aligned place of the thread's own")

    def _evaluate(self, instruction: Instruction) -> Polynomial | None:
        name = ".".join((instruction.opcode, *instruction.modifiers))
        operands = instruction.operands[1:]
        values: list[Polynomial | None] = [
            {(): operand.value} if isinstance(operand, Integer) else self.values.get(operand)
            for operand in operands
        ]
        match name, operands, values:
            case "mov.u32", (Special(index),), _:
                return {(f"{index} in 32 bits",): 1}
            case "cvt.u64.u32", _, [dict(value)] if len(value) == 1 and set(value.values()) == {1}:
                (term,) = value
                index, _, width = "".join(term).partition(" ")
                return {(index,): 1} if width else None
            case "ld.param.u64", (address,), _ if address == self._buffer:
                return {("generic",): 1}
            case "cvta.to.global.u64", _, [value] if value == {("generic",): 1}:
                return {("buffer",): 1}
            case "mad.lo.u64", _, [dict(left), dict(right), dict(addend)]:
                return multiply_add(left, right, addend)
            case "shr.u64", (_, Integer(5)), [value, _] if value == _thread_number():
                return {("tile",): 1}
            case "and.b64", (_, Integer(31)), [value, _] if value == _thread_number():
                return {("lane",): 1}
        return None


def prove_apart(rows: Iterable[Row]) -> None:
    for row, following in pairwise(sorted(set(rows))):
        if row.offset + _LANES * row.stride > following.offset:
            raise UnprovenError("two rows of the scratch buffer overlap")
