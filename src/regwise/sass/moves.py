"""Instructions that compute nothing: the many spellings of a copy and of a constant."""

import re
from enum import Enum, auto
from functools import lru_cache

from regwise.sass.syntax import Instruction

_REGISTER = re.compile(r"U?R\d+(\.reuse)?")
_LITERAL = re.compile(r"-?(S?U?RZ(\.reuse)?|0x[0-9a-f]+|[\d.]+(e[-+]\d+)?)|[-+](INF|[QS]NAN)")
_BANK = re.compile(r"c\[(0x[0-9a-f]+)\]\[(0x[0-9a-f]+|U?RZ)\]")
_OFFSET = re.compile(r"[\[+](-?0x[0-9a-f]+)\]")
_ZERO = frozenset({"RZ", "URZ"})
_MOVING = frozenset({"MOV", "UMOV", "R2UR", "CS2R", "LDC", "ULDC", "LDCU"})
_MAY_MOVE = _MOVING | {"LOP3", "HFMA2", "IMAD"}
_EXCLUSIVE_OR = ("0x3c", "!PT")


class Move(Enum):
    COPY = auto()
    LITERAL = auto()
    BANK = auto()  # of a fixed address in constant memory, where a kernel's parameters are too
    EXCLUSIVE_OR = auto()  # three of these swap two registers when no third is free


def kind_of_move(instruction: Instruction) -> Move | None:
    if instruction.opcode not in _MAY_MOVE:
        return None
    return _kind(instruction.opcode, instruction.modifiers, instruction.operands)


def bank_address(operand: str) -> tuple[int, int] | None:
    """The bank and the offset of `c[0x0][0x210]`, however it is negated."""
    found = _BANK.search(operand)
    return (int(found[1], 16), 0 if found[2] in _ZERO else int(found[2], 16)) if found else None


def address_offset(instruction: Instruction) -> int:
    """The constant part of the address that it loads from or stores to."""
    address = next((operand for operand in instruction.operands if operand.endswith("]")), "")
    offsets = _OFFSET.findall(address)
    return int(offsets[-1], 16) if offsets and address.endswith(f"{offsets[-1]}]") else 0


@lru_cache(maxsize=1 << 16)
def _kind(opcode: str, modifiers: tuple[str, ...], operands: tuple[str, ...]) -> Move | None:
    if opcode == "LOP3" and operands[-2:] == _EXCLUSIVE_OR and operands[3] == "RZ":
        return Move.EXCLUSIVE_OR if all(map(_REGISTER.fullmatch, operands[:3])) else None
    if opcode == "HFMA2" and all(map(_LITERAL.fullmatch, operands[1:])):
        return Move.LITERAL
    if opcode in _MOVING and len(operands) > 1:
        source = operands[-1 if opcode == "R2UR" else 1]
    elif opcode == "IMAD" and "X" not in modifiers and _ZERO.issuperset(operands[1:3]):
        source = operands[-1]
    else:
        return None
    if _REGISTER.fullmatch(source):
        return Move.COPY
    if _BANK.fullmatch(source):
        return Move.BANK
    return Move.LITERAL if _LITERAL.fullmatch(source) or source.startswith("32@") else None
