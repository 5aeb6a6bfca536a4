"""Sets of machine registers as the bits of an integer, with a range of bits for each file."""

from functools import lru_cache

_FIRST_BIT = {"R": 0, "UR": 256, "P": 512, "UP": 520}

GENERAL = (1 << 256) - 1
UNIFORM = GENERAL << _FIRST_BIT["UR"]
PREDICATES = 0xFFFF << _FIRST_BIT["P"]
STACK_POINTER = 1 << 1


def span(file: str, first: int, count: int = 1) -> int:
    """`span("R", 4, 2)` is R4 and R5."""
    return ((1 << count) - 1) << (_FIRST_BIT[file] + first)


def register(name: str) -> int:
    """The one bit of `R4` or `UP0`; none for the constants `RZ`, `URZ`, `PT` and `UPT`."""
    file = name.rstrip("0123456789")
    return span(file, int(name[len(file) :])) if file in _FIRST_BIT else 0


@lru_cache(maxsize=1 << 14)
def members(registers: int) -> tuple[int, ...]:
    """The number of each bit in the set, lowest first."""
    found = []
    while registers:
        lowest = registers & -registers
        found.append(lowest.bit_length() - 1)
        registers ^= lowest
    return tuple(found)


def register_name(bit: int) -> str:
    file = next(file for file in reversed(_FIRST_BIT) if _FIRST_BIT[file] <= bit)
    return f"{file}{bit - _FIRST_BIT[file]}"
