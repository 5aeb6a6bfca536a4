"""Integer, logic and predicate instructions, as functions of unsigned bit patterns."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

Operation = Callable[..., Any]
"""Gives a pattern, or a tuple of them if the instruction has several results."""

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le,
    "gt": operator.gt, "ge": operator.ge, "lo": operator.lt, "ls": operator.le,
    "hi": operator.gt, "hs": operator.ge,
}  # fmt: skip


class Integers(NamedTuple):
    """An instruction's type, with its modifiers."""

    bits: int
    is_signed: bool
    modifiers: tuple[str, ...] = ()

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1

    @property
    def sign(self) -> int:
        """`(pattern ^ sign) - sign` is the value, and `pattern ^ sign` sorts as the value does."""
        return 1 << (self.bits - 1) if self.is_signed else 0

    def value(self, pattern: int) -> int:
        return ((pattern & self.mask) ^ self.sign) - self.sign

    def saturated(self, value: int) -> int:
        return min(max(value, -self.sign), self.mask - self.sign) & self.mask


def _add(t: Integers) -> Operation:
    mask = t.mask
    if "sat" in t.modifiers:
        return lambda a, b: t.saturated(t.value(a) + t.value(b))
    return lambda a, b: (a + b) & mask


def _subtract(t: Integers) -> Operation:
    mask = t.mask
    if "sat" in t.modifiers:
        return lambda a, b: t.saturated(t.value(a) - t.value(b))
    return lambda a, b: (a - b) & mask


def _multiply(t: Integers) -> Operation:
    mask, sign, bits = t.mask, t.sign, t.bits
    if "lo" in t.modifiers:
        return lambda a, b: (a * b) & mask
    shift, kept = (bits, mask) if "hi" in t.modifiers else (0, (1 << 2 * bits) - 1)
    return lambda a, b: (((a ^ sign) - sign) * ((b ^ sign) - sign) >> shift) & kept


def _multiply_24(t: Integers) -> Operation:
    narrow, shift = Integers(24, t.is_signed), 16 if "hi" in t.modifiers else 0
    return lambda a, b: (narrow.value(a) * narrow.value(b) >> shift) & t.mask


def _then_add(multiplication: Callable[[Integers], Operation]) -> Callable[[Integers], Operation]:
    def make(t: Integers) -> Operation:
        multiply = multiplication(t)
        add = _add(t._replace(bits=2 * t.bits) if "wide" in t.modifiers else t)
        return lambda a, b, c: add(multiply(a, b), c)

    return make


def _quotient(a: int, b: int) -> int:
    """PTX leaves division by zero to the machine."""
    return -1 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _on_values(function: Callable[..., int]) -> Callable[[Integers], Operation]:
    def make(t: Integers) -> Operation:
        mask, sign = t.mask, t.sign
        least = 0 if "relu" in t.modifiers else -(1 << 64)
        return lambda *patterns: max(least, function(*[(p ^ sign) - sign for p in patterns])) & mask

    return make


def _shift_left(t: Integers) -> Operation:
    mask, bits = t.mask, t.bits
    return lambda a, count: (a << count) & mask if count < bits else 0


def _shift_right(t: Integers) -> Operation:
    mask, sign = t.mask, t.sign
    return lambda a, count: (((a ^ sign) - sign) >> count) & mask


def _funnel_shift(t: Integers) -> Operation:
    left = "l" in t.modifiers

    def shift(low: int, high: int, count: int) -> int:
        count = _bit_count(t, count)
        return ((high << 32 | low) >> (32 - count if left else count)) & 0xFFFF_FFFF

    return shift


def _extract_field(t: Integers) -> Operation:
    def extract(a: int, start: int, length: int) -> int:
        length &= 0xFF
        field = t.value(a) >> (start & 0xFF)
        return Integers(length, t.is_signed).value(field) & t.mask if length else 0

    return extract


def _insert_field(t: Integers) -> Operation:
    def insert(a: int, b: int, start: int, length: int) -> int:
        field = ((1 << (length & 0xFF)) - 1) << (start & 0xFF)
        return (b & ~field | (a << (start & 0xFF)) & field) & t.mask

    return insert


def _bit_count(t: Integers, count: int) -> int:
    return min(count, 32) if "clamp" in t.modifiers else count & 31


def _bit_mask(t: Integers) -> Operation:
    return lambda start, length: (1 << _bit_count(t, length)) - 1 << _bit_count(t, start) & t.mask


def _extend_field(t: Integers) -> Operation:
    extract = _extract_field(t)
    return lambda a, length: extract(a, 0, _bit_count(t, length))


def _find_leading(t: Integers) -> Operation:
    def find(a: int) -> int:
        length = (a ^ t.mask if a & t.sign else a).bit_length()
        if not length:
            return 0xFFFF_FFFF
        return t.bits - length if "shiftamt" in t.modifiers else length - 1

    return find


def _permute(low: int, high: int, selectors: int) -> int:
    result = 0
    for position in range(4):
        selector = selectors >> 4 * position
        byte = (high << 32 | low) >> 8 * (selector & 7) & 0xFF
        result |= ((byte >> 7) * 0xFF if selector & 8 else byte) << 8 * position
    return result


def _logic_table(a: int, b: int, c: int, table: int) -> int:
    result = 0
    for row in range(8):
        if table >> row & 1:
            result |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
    return result & 0xFFFF_FFFF


def _dot_product(t: Integers) -> Operation:
    left, right = (Integers(8, type[0] == "s") for type in t.modifiers[-2:])
    shifts = (0, 8, 16, 24)
    return lambda a, b, c: (
        (c + sum(left.value(a >> s) * right.value(b >> s) for s in shifts)) & t.mask
    )


def with_carry(opcode: str, t: Integers) -> Operation:
    """The carry flag is the last source and the last result."""
    takes, gives, multiply = opcode.endswith("c"), "cc" in t.modifiers, _multiply(t)

    def operate(*sources: int) -> tuple[int, int]:
        *terms, flag = sources
        a, b = (multiply(*terms[:2]), terms[2]) if opcode.startswith("mad") else terms
        carry = flag if takes else 0
        total = a - b - carry if opcode.startswith("sub") else a + b + carry
        return total & t.mask, (total >> t.bits & 1) if gives else flag

    return operate


def compare_integers(t: Integers) -> Operation | None:
    test, sign = COMPARISONS.get(t.modifiers[0]), t.sign
    return None if test is None else lambda a, b: 1 if test(a ^ sign, b ^ sign) else 0


INTEGER_OPERATIONS: dict[str, Callable[[Integers], Operation | None]] = {
    "add": _add,
    "sub": _subtract,
    "mul": _multiply,
    "mad": _then_add(_multiply),
    "mul24": _multiply_24,
    "mad24": _then_add(_multiply_24),
    "div": _on_values(_quotient),
    "rem": _on_values(lambda a, b: a - b * _quotient(a, b)),
    "abs": _on_values(abs),
    "neg": _on_values(operator.neg),
    "min": _on_values(min),
    "max": _on_values(max),
    "sad": _on_values(lambda a, b, c: abs(a - b) + c),
    "and": lambda t: operator.and_,
    "or": lambda t: operator.or_,
    "xor": lambda t: operator.xor,
    "not": lambda t: t.mask.__xor__,
    "cnot": lambda t: lambda a: int(not a),
    "shl": _shift_left,
    "shr": _shift_right,
    "shf": _funnel_shift,
    "popc": lambda t: int.bit_count,
    "clz": lambda t: lambda a: t.bits - a.bit_length(),
    "brev": lambda t: lambda a: int(f"{a:0{t.bits}b}"[::-1], 2),
    "bfind": _find_leading,
    "bfe": _extract_field,
    "bfi": _insert_field,
    "bmsk": _bit_mask,
    "szext": _extend_field,
    "prmt": lambda t: _permute,
    "lop3": lambda t: _logic_table if len(t.modifiers) == 1 else None,
    "dp4a": _dot_product,
}
