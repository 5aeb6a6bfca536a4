"""Literals and constant expressions. PTX evaluates them as C does, in 64 bits."""

import operator
import re
import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from regwise.ptx.syntax import Float, Integer

Constant = Integer | Float

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS, 1) for sign in signs.split()}

_LITERAL = re.compile(
    r"(?:0x[0-9a-f]++|0b[01]++|\d++)u? | 0f[0-9a-f]{8} | 0d[0-9a-f]{16}"
    r"| (?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?",
    re.VERBOSE | re.ASCII,
)

_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "&&": lambda left, right: bool(left and right),
    "||": lambda left, right: bool(left or right),
}
_ON_FLOATS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_ON_INTEGERS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda left, right: abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1),
    "%": lambda left, right: (left % 2**64) % (right % 2**64),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda left, right: left << (right % 64),
    ">>": lambda left, right: left >> (right % 64),
}


def integer(value: int, unsigned: bool = False) -> Integer:
    """The value, wrapped to 64 bits."""
    return Integer(value % 2**64 if unsigned else (value + 2**63) % 2**64 - 2**63, unsigned)


@lru_cache(maxsize=4096)
def literal(token: str) -> Constant:
    """Raises ValueError for a token that is no number."""
    text = token.lower()
    if not _LITERAL.fullmatch(text):
        raise ValueError(f"`{token}` is not a number")
    if text.startswith("0f") and len(text) == 10:
        return Float(int(text[2:], 16), 32)
    if text.startswith("0d") and len(text) == 18:
        return Float(int(text[2:], 16), 64)
    if not text.startswith("0x") and ("." in text or "e" in text):
        return _double(float(text))
    digits = text.removesuffix("u")
    value = int(digits, 8 if digits.startswith("0") and digits.isdigit() else 0)
    return integer(value, digits != text or value >= 2**63)


def fold_unary(sign: str, constant: Constant) -> Constant:
    if sign == "+":
        return constant
    if isinstance(constant, Float):
        if sign != "-":
            raise ValueError(f"`{sign}` needs an integer")
        return Float(constant.bits ^ (1 << (constant.width - 1)), constant.width)
    if sign == "-":
        return integer(-constant.value, constant.unsigned)
    if sign == "!":
        return Integer(int(not constant.value))
    return integer(~constant.value if sign == "~" else constant.value, sign != ".s64")


def fold_binary(sign: str, left: Constant, right: Constant) -> Constant:
    if sign in ("/", "%") and not right.value:
        raise ValueError("a constant is divided by zero")
    if isinstance(left, Float) or isinstance(right, Float):
        if sign in _TESTS:
            return Integer(int(_TESTS[sign](left.value, right.value)))
        if sign not in _ON_FLOATS:
            raise ValueError(f"`{sign}` needs integers")
        return _double(_ON_FLOATS[sign](left.value, right.value))
    unsigned = left.unsigned or (right.unsigned and sign not in ("<<", ">>"))
    values = integer(left.value, unsigned).value, integer(right.value, unsigned).value
    if sign in _TESTS:
        return Integer(int(_TESTS[sign](*values)))
    return integer(_ON_INTEGERS[sign](*values), unsigned or sign == "%")


def _double(value: float) -> Float:
    return Float(int.from_bytes(struct.pack(">d", value)), 64)
