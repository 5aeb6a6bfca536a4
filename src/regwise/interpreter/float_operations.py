"""Floating-point instructions, as functions of bit patterns.

`.approx` and `.full` instructions give the correctly rounded result, which the GPU need not.
"""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

from regwise.interpreter import floats
from regwise.interpreter.floats import ROUNDINGS, Format
from regwise.interpreter.integer_operations import COMPARISONS, Operation


class Floats(NamedTuple):
    """An instruction's type, with its modifiers."""

    form: Format
    modifiers: tuple[str, ...]
    fuses: bool  # if not, `fma.rn` rounds its product too

    @property
    def mode(self) -> str:
        return next((modifier for modifier in self.modifiers if modifier in ROUNDINGS), "rn")


Maker = Callable[[Floats], Operation | None]

_ORDERED: dict[str, Callable[[float, float], bool]] = {
    "num": lambda a, b: True,
    "nan": lambda a, b: False,
}


def _binary(nearest: Callable[[float, float], float], exact: Callable[..., int]) -> Maker:
    def make(t: Floats) -> Operation:
        decode, encode, mode = t.form.decode, t.form.encode, t.mode
        if mode == "rn":
            return lambda a, b: encode(nearest(decode(a), decode(b)))
        return lambda a, b: exact(t.form, mode, decode(a), decode(b))

    return make


def _exact_product(form: Format, mode: str, a: float, b: float) -> int:
    # This zero leaves the sign of a product that is zero as it is.
    return floats.exact_fma(form, mode, a, b, 0.0 if mode == "rm" else -0.0)


def _multiply_add(t: Floats) -> Operation:
    form, decode, encode, mode = t.form, t.form.decode, t.form.encode, t.mode
    if t.fuses or mode != "rn":
        return lambda a, b, c: floats.exact_fma(form, mode, decode(a), decode(b), decode(c))
    return lambda a, b, c: encode(decode(encode(decode(a) * decode(b))) + decode(c))


def _reciprocal(t: Floats) -> Operation:
    return lambda a: floats.exact_quotient(t.form, t.mode, 1.0, t.form.decode(a))


def _root(t: Floats) -> Operation | None:
    if t.mode == "rn":
        return _function(floats.square_root)(t)
    return lambda a: floats.exact_root(t.form, t.mode, t.form.decode(a))


def _function(function: Callable[[float], float]) -> Maker:
    return lambda t: lambda a: t.form.encode(function(t.form.decode(a)))


def _logarithm(value: float) -> float:
    return math.log2(value) if value > 0 else -math.inf if value == 0 else math.nan


def _extreme(choose: Callable[..., int]) -> Maker:
    def make(t: Floats) -> Operation:
        form = t.form

        def rank(pattern: int) -> int:
            return ~(pattern ^ form.sign) if pattern & form.sign else pattern

        def extreme(*patterns: int) -> int:
            numbers = [p for p in patterns if p & ~form.sign <= form.infinity]
            if not numbers or ("NaN" in t.modifiers and len(numbers) < len(patterns)):
                return form.nan
            return choose(numbers, key=rank)

        return extreme

    return make


def _test(t: Floats) -> Operation | None:
    infinity, smallest = t.form.infinity, 1 << t.form.fraction_bits
    tests: dict[str, Callable[[int], bool]] = {
        "finite": lambda size: size < infinity,
        "infinite": lambda size: size == infinity,
        "number": lambda size: size <= infinity,
        "notanumber": lambda size: size > infinity,
        "normal": lambda size: size == 0 or smallest <= size < infinity,
        "subnormal": lambda size: 0 < size < smallest,
    }
    test = tests.get(t.modifiers[0])
    return test and (lambda a: int(test(a & ~t.form.sign)))


def compare_floats(t: Floats) -> Operation | None:
    name, form = t.modifiers[0], t.form
    if_unordered = int(name == "nan" or (name != "num" and name.endswith("u")))
    test = _ORDERED.get(name) or COMPARISONS.get(name[:2])
    if test is None:
        return None

    def flushed(pattern: int) -> float:
        return form.decode(form.flushed(pattern))

    decode = flushed if "ftz" in t.modifiers else form.decode

    def compare(first: int, second: int) -> int:
        a, b = decode(first), decode(second)
        return if_unordered if a != a or b != b else int(test(a, b))

    return compare


def clamped(form: Format, modifiers: tuple[str, ...], operation: Operation) -> Operation:
    """With what `.ftz`, `.sat` and `.relu` do to a result."""
    if not {"ftz", "sat", "relu"}.intersection(modifiers):
        return operation
    flushes, saturates, rectifies = (name in modifiers for name in ("ftz", "sat", "relu"))
    one = form.encode(1.0)

    def operate(*patterns: int) -> int:
        result: int = operation(*patterns)
        is_nan = result & ~form.sign > form.infinity
        if saturates:
            result = 0 if is_nan or result & form.sign else min(result, one)
        elif rectifies and not is_nan and result & form.sign:
            result = 0
        return form.flushed(result) if flushes else result

    return operate


def float_operation(opcode: str, t: Floats) -> Operation | None:
    make = _OPERATIONS.get(opcode)
    operation = make and make(t)
    if operation is None:
        return None
    finished = clamped(t.form, t.modifiers, operation)
    if "ftz" in t.modifiers:
        return lambda *patterns: finished(*map(t.form.flushed, patterns))
    return finished


_OPERATIONS: dict[str, Maker] = {
    "add": _binary(operator.add, lambda form, mode, a, b: floats.exact_fma(form, mode, a, 1, b)),
    "sub": _binary(operator.sub, lambda form, mode, a, b: floats.exact_fma(form, mode, a, 1, -b)),
    "mul": _binary(operator.mul, _exact_product),
    "div": _binary(floats.divide, floats.exact_quotient),
    "fma": _multiply_add,
    "mad": _multiply_add,
    "rcp": _reciprocal,
    "sqrt": _root,
    "neg": lambda t: t.form.sign.__xor__,
    "abs": lambda t: (t.form.sign - 1).__and__,
    "copysign": lambda t: lambda a, b: a & t.form.sign | b & ~t.form.sign,
    "min": _extreme(min),
    "max": _extreme(max),
    "testp": _test,
    "rsqrt": _function(lambda a: floats.divide(1.0, floats.square_root(a))),
    "sin": _function(lambda a: math.sin(a) if math.isfinite(a) else math.nan),
    "cos": _function(lambda a: math.cos(a) if math.isfinite(a) else math.nan),
    "ex2": _function(lambda a: math.inf if a >= 1024 else math.exp2(a)),
    "lg2": _function(_logarithm),
    "tanh": _function(math.tanh),
}
