"""The function that an opcode and its modifiers compute, for instructions that touch no memory."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import cache

from regwise.interpreter.float_operations import Floats, clamped, compare_floats, float_operation
from regwise.interpreter.floats import FORMATS, ROUNDINGS, Format
from regwise.interpreter.integer_operations import (
    COMPARISONS,
    INTEGER_OPERATIONS,
    Integers,
    Operation,
    compare_integers,
)
from regwise.interpreter.memory import space_of
from regwise.ptx.types import type_bits

_TO_INTEGER: dict[str, Callable[[float], int]] = {
    "rni": round, "rzi": math.trunc, "rmi": math.floor, "rpi": math.ceil,
}  # fmt: skip
_LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
# Any other modifier, such as `satfinite` or `oob`, changes the result in a way not modelled.
_UNDERSTOOD = frozenset({
    *ROUNDINGS, *_TO_INTEGER, *COMPARISONS, *_LOGIC,
    "ftz", "sat", "relu", "approx", "full", "NaN", "wide", "l", "r", "clamp", "wrap", "shiftamt",
    "equ", "neu", "ltu", "leu", "gtu", "geu", "num", "nan",
    "finite", "infinite", "number", "notanumber", "normal", "subnormal",
})  # fmt: skip
_WITH_TWO_TYPES = frozenset({"cvt", "set", "slct", "dp4a"})


@cache
def types_of(modifiers: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(modifier for modifier in modifiers if type_bits(modifier))


@cache
def operation(opcode: str, modifiers: tuple[str, ...], fuses: bool) -> Operation | None:
    """None if it is not modelled. `setp` gives only its first result."""
    types = types_of(modifiers)
    if opcode == "isspacep":
        return lambda address: int(modifiers[0].startswith(space_of(address)))
    if len(types) != 1 + (opcode in _WITH_TWO_TYPES):
        return None
    if not _UNDERSTOOD.union(types).issuperset(modifiers):
        return None
    if opcode == "selp":
        return lambda a, b, condition: a if condition else b
    if opcode == "slct":
        is_chosen = _comparison("setp", ("ge", *modifiers), types)
        return is_chosen and (lambda a, b, c: a if is_chosen(c, 0) else b)
    if opcode in ("setp", "set"):
        return _comparison(opcode, modifiers, types)
    if opcode == "cvt":
        return _conversion(modifiers, *types)
    lane, _, count = types[-1].partition("x")
    if lane in FORMATS:
        single = float_operation(opcode, Floats(FORMATS[lane], modifiers, fuses))
    else:
        make = INTEGER_OPERATIONS.get(opcode)
        single = make and make(integer_type(lane, modifiers))
    return _in_lanes(single, type_bits(lane) or 0, int(count)) if single and count else single


def integer_type(type: str, modifiers: tuple[str, ...] = ()) -> Integers:
    return Integers(type_bits(type) or 64, type[0] == "s", modifiers)


def _in_lanes(single: Operation, bits: int, count: int) -> Operation:
    mask, shifts = (1 << bits) - 1, range(0, bits * count, bits)
    return lambda *patterns: sum(single(*[p >> s & mask for p in patterns]) << s for s in shifts)


def _comparison(
    opcode: str, modifiers: tuple[str, ...], types: tuple[str, ...]
) -> Operation | None:
    if any("x" in type for type in types):
        return None
    if types[-1] in FORMATS:
        compare = compare_floats(Floats(FORMATS[types[-1]], modifiers, True))
    else:
        compare = compare_integers(integer_type(types[-1], modifiers))
    combine = next((_LOGIC[modifier] for modifier in modifiers if modifier in _LOGIC), None)
    if compare is None or (opcode == "setp" and combine is None):
        return compare
    truth = 1
    if opcode == "set":
        truth = (
            FORMATS[types[0]].encode(1.0) if types[0] in FORMATS else integer_type(types[0]).mask
        )
    if combine is None:
        return lambda a, b: compare(a, b) * truth
    return lambda a, b, c: combine(compare(a, b), c) * truth


def _conversion(modifiers: tuple[str, ...], result: str, source: str) -> Operation | None:
    if result.endswith("16x2") and source == "f32":
        half = _conversion(modifiers, result[:-2], source)
        return half and (lambda high, low: half(high) << 16 | half(low))
    if any(t not in FORMATS and t[0] not in "su" for t in (result, source)):
        return None
    if source not in FORMATS:
        return _from_integer(modifiers, result, integer_type(source))
    form = FORMATS[source]
    mask = (1 << form.bits) - 1
    flushes = "ftz" in modifiers and source == "f32"
    whole = next((_TO_INTEGER[m] for m in modifiers if m in _TO_INTEGER), None)

    def value(pattern: int) -> float:
        number = form.decode(form.flushed(pattern) if flushes else pattern & mask)
        is_rounded = whole and math.isfinite(number)
        return math.copysign(whole(number), number) if whole and is_rounded else number

    if result in FORMATS:
        encode = _encoder(FORMATS[result], modifiers)
        kept = modifiers if result == "f32" else tuple(m for m in modifiers if m != "ftz")
        return clamped(FORMATS[result], kept, lambda pattern: encode(value(pattern)))
    integers = integer_type(result)
    from_nan = 1 << (integers.bits - 1) if 64 in (form.bits, integers.bits) else 0

    def to_integer(pattern: int) -> int:
        number = value(pattern)
        return (
            integers.saturated(int(min(max(number, -1e30), 1e30))) if number == number else from_nan
        )

    return to_integer


def _from_integer(modifiers: tuple[str, ...], result: str, source: Integers) -> Operation:
    if result in FORMATS:
        encode = _encoder(FORMATS[result], modifiers)
        return clamped(FORMATS[result], modifiers, lambda pattern: encode(source.value(pattern)))
    integers = integer_type(result)
    if "sat" in modifiers:
        return lambda pattern: integers.saturated(source.value(pattern))
    mask, sign, kept = source.mask, source.sign, integers.mask
    return lambda pattern: (((pattern & mask) ^ sign) - sign) & kept


def _encoder(form: Format, modifiers: tuple[str, ...]) -> Callable[[float], int]:
    mode = Floats(form, modifiers, True).mode

    def encode(number: float) -> int:
        is_plain = mode == "rn" and float(number) == number
        if is_plain or not number or not math.isfinite(number):
            return form.encode(float(number))
        return form.rounded(Fraction(number), mode)

    return encode
