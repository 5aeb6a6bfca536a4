"""The grammar of operands and initialisers."""

import string

from regwise.ptx.constants import PRECEDENCE, fold_binary, fold_unary, integer, literal
from regwise.ptx.lexer import Tokens, is_name
from regwise.ptx.scopes import Scope
from regwise.ptx.syntax import (
    Address,
    Difference,
    Field,
    Float,
    GenericAddress,
    Indexed,
    Integer,
    Masked,
    Negated,
    Offset,
    Operand,
    Pair,
    Part,
    Register,
    Sink,
    Special,
    Symbol,
    Vector,
)

DATA_TYPES = frozenset({".b8", ".b16", ".b32", ".b64"})

_NAME_STARTS = frozenset(string.ascii_letters + "_$%")
_DIGITS = frozenset(string.digits)
_COMPONENTS = frozenset(f".{letter}" for letter in "xyzwrgba")
"""These may stand apart from their register, as in `%tid .x`."""


def parse_operand(tokens: Tokens, scope: Scope) -> Operand:
    operand = _binary(tokens, scope, 1)
    if tokens.accept("?"):
        with tokens.nested():
            chosen = parse_operand(tokens, scope)
            tokens.expect(":")
            other = parse_operand(tokens, scope)
        if not isinstance(operand, Integer):
            raise tokens.error("the condition of `?` is not a constant")
        return chosen if operand.value else other
    return operand


def parse_integer(tokens: Tokens) -> int:
    """One literal, as directives take."""
    try:
        number = literal(tokens.items[tokens.position])
    except ValueError:
        number = None
    if not isinstance(number, Integer):
        raise tokens.unexpected("an integer")
    tokens.position += 1
    return number.value


def parse_element(tokens: Tokens, scope: Scope) -> Operand:
    """An element of a vector or of an initialiser."""
    if tokens.peek(1) == "=":
        name = tokens.take_name()
        tokens.take()
        return Field(parse_operand(tokens, scope), name)
    return parse_operand(tokens, scope)


def _binary(tokens: Tokens, scope: Scope, lowest: int) -> Operand:
    left = _unary(tokens, scope)
    while (level := PRECEDENCE.get(tokens.peek(), 0)) >= lowest:
        sign = tokens.take()
        with tokens.nested():
            # In `[a+1<<2]`, all that follows the name is its offset.
            is_offset = sign == "+" and not isinstance(left, Integer | Float | Offset)
            right = parse_operand(tokens, scope) if is_offset else _binary(tokens, scope, level + 1)
        left = _combine(tokens, sign, left, right)
    return left


def _combine(tokens: Tokens, sign: str, left: Operand, right: Operand) -> Operand:
    match left, sign, right:
        case Offset(base, offset), "+" | "-", Integer(value):
            return Offset(base, integer(offset + (value if sign == "+" else -value)).value)
        case Integer() | Float() as first, _, Integer() | Float() as second:
            try:
                return fold_binary(sign, first, second)
            except ValueError as error:
                raise tokens.error(str(error)) from None
        case Register() | Symbol() | Special() | Part() | GenericAddress(), "+" | "-", Integer(
            value
        ):
            return Offset(left, integer(value if sign == "+" else -value).value)
        case Register() | Vector() | Sink() | Symbol(), "|", Register() | Sink() | Symbol():
            return Pair(left, right)
        case Symbol(), "-", Symbol():
            return Difference(left, right)
    raise tokens.error(f"`{sign}` needs constants on both sides")


def _unary(tokens: Tokens, scope: Scope) -> Operand:
    sign = tokens.peek()
    if sign == "(" and tokens.peek(1) in (".s64", ".u64"):
        tokens.take()
        sign = tokens.take()
        tokens.expect(")")
    elif sign in ("-", "+", "!", "~"):
        tokens.take()
    else:
        return _primary(tokens, scope)
    with tokens.nested():
        operand = _unary(tokens, scope)
    if isinstance(operand, Integer | Float):
        try:
            return fold_unary(sign, operand)
        except ValueError as error:
            raise tokens.error(str(error)) from None
    if sign not in ("!", "-") or not isinstance(operand, Register | Symbol | Special | Part):
        raise tokens.error(f"`{sign}` needs a constant")
    return Negated(operand, "!" if sign == "!" else "-")


def _primary(tokens: Tokens, scope: Scope) -> Operand:
    token = tokens.peek()
    if token[:1] in _NAME_STARTS and token != "%":
        return _named(tokens, scope)
    if token.removeprefix(".")[:1] in _DIGITS:
        number = _number(tokens)
        if isinstance(number, Integer) and tokens.peek() == "(":
            return Masked(_bracketed(tokens, scope, "(", ")"), number.value)
        return number
    if token == "[":
        return _address(tokens, scope)
    if token == "{":
        with tokens.nested():
            return Vector(tokens.enclosed("{", lambda: parse_element(tokens, scope), "}"))
    if token == "(":
        return _bracketed(tokens, scope, "(", ")")
    if token.startswith(".") and is_name(token[1:]) and token not in DATA_TYPES:  # a section
        return Symbol(tokens.take())
    raise tokens.unexpected("an operand")


def _named(tokens: Tokens, scope: Scope) -> Operand:
    name = tokens.take()
    if tokens.peek() in _COMPONENTS:
        name += tokens.take()
    following = tokens.peek()
    if following == "(" and name == "generic":
        return GenericAddress(_bracketed(tokens, scope, "(", ")"))
    if following == "[":
        return Indexed(scope.resolve(name), _bracketed(tokens, scope, "[", "]"))
    return scope.resolve(name)


def _number(tokens: Tokens) -> Integer | Float:
    try:
        number = literal(tokens.peek())
    except ValueError:
        raise tokens.unexpected("a number") from None
    tokens.take()
    return number


def _bracketed(tokens: Tokens, scope: Scope, start: str, end: str) -> Operand:
    tokens.expect(start)
    with tokens.nested():
        operand = parse_operand(tokens, scope)
    tokens.expect(end)
    return operand


def _address(tokens: Tokens, scope: Scope) -> Address:
    tokens.expect("[")
    with tokens.nested():
        base, *coordinates = tokens.separated(lambda: parse_operand(tokens, scope))
    tokens.expect("]")
    unified = tokens.accept(".unified")
    if isinstance(base, Offset):
        return Address(base.base, base.offset, tuple(coordinates), unified, shows_offset=True)
    return Address(base, 0, tuple(coordinates), unified)
