"""Sets of machine registers as the bits of an integer, with a range of bits for each file."""

from functools import cache, lru_cache
from itertools import compress, count, product

_FIRST_BIT = {"R": 0, "UR": 256, "P": 512, "UP": 520}

GENERAL = (1 << 256) - 1
UNIFORM = GENERAL << _FIRST_BIT["UR"]
PREDICATES = 0xFFFF << _FIRST_BIT["P"]
STACK_POINTER = 1 << 1

_FEW = 16
_DIGIT_VALUES = bytes.maketrans(b"01", b"\0\1")


def span(file: str, first: int, length: int = 1) -> int:
    """`span("R", 4, 2)` is R4 and R5."""
    return ((1 << length) - 1) << (_FIRST_BIT[file] + first)


@cache
def register(name: str) -> int:
    """The one bit of `R4` or `UP0`; none for the constants `RZ`, `URZ`, `PT` and `UPT`."""
    file = name.rstrip("0123456789")
    return span(file, int(name[len(file) :])) if file in _FIRST_BIT else 0


PREDICATE_OPERANDS = {
    f"{sign}{file}{number}": register(file + number)
    for sign, file, number in product(("", "!"), ("P", "UP"), "01234567T")
}
"""Each spelling of a predicate, with its bit."""


@lru_cache(maxsize=1 << 14)
def members(registers: int) -> tuple[int, ...]:
    """The number of each bit in the set, lowest first."""
    if registers.bit_count() > _FEW:
        return tuple(compress(count(), f"{registers:b}"[::-1].encode().translate(_DIGIT_VALUES)))
    found = []
    while registers:
        lowest = registers & -registers
        found.append(lowest.bit_length() - 1)
        registers ^= lowest
    return tuple(found)


@cache
def register_name(bit: int) -> str:
    file = next(file for file in reversed(_FIRST_BIT) if _FIRST_BIT[file] <= bit)
    return f"{file}{bit - _FIRST_BIT[file]}"
