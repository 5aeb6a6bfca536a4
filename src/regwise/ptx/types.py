"""The sizes and kinds of PTX's types."""

import re
from functools import lru_cache

_TYPE = re.compile(r"(?:v([248])\.)?(?:[bsuf]|bf|tf)(8|16|32|64|128)(?:x([24]))?")
_FLOAT = re.compile(r"(?:[bt]?f\d+|u?e\dm\d)(?:x[24])?")


@lru_cache(maxsize=256)
def type_bits(type: str) -> int | None:
    """The size of `f32`, `f16x2` or `v4.b32`; None for a word that is no type or has no size."""
    if type == "pred":
        return 1
    match = _TYPE.fullmatch(type)
    return int(match[1] or 1) * int(match[2]) * int(match[3] or 1) if match else None


@lru_cache(maxsize=256)
def register_slots(type: str) -> int:
    """How many 32-bit machine registers a value takes. Predicates have a file of their own."""
    return 0 if type == "pred" else -(-(type_bits(type) or 32) // 32)


@lru_cache(maxsize=4096)
def has_floats(modifiers: tuple[str, ...]) -> bool:
    """Whether any is a floating-point type, such as `f64`, `bf16x2` or `e4m3x4`."""
    return any(map(_FLOAT.fullmatch, modifiers))


def access_bytes(modifiers: tuple[str, ...]) -> int:
    """What a load or store with these moves; or the most that any does, if they name no type."""
    lanes = next((int(word[1]) for word in modifiers if word in ("v2", "v4", "v8")), 1)
    return lanes * next(filter(None, map(type_bits, reversed(modifiers))), 256) // 8
