"""Judging the bytes that a launch leaves, when their types are not known."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from regwise.model.recording import CHUNK_BYTES, ZEROS, Region, Snapshot
from regwise.ptx.syntax import Module

# Zeros and the NaNs that a GPU makes, as floats or as halves of doubles.
_BLANK_WORDS = np.array(
    [0, 0x80000000, 0x7FFFFFFF, 0xFFFFFFFF, 0x7FC00000, 0xFFC00000, 0x7FF80000, 0xFFF80000],
    dtype=np.uint32,
)
_FLOAT_TYPES = {"f16": "<f2", "f16x2": "<f2", "f32": "<f4", "f64": "<f8"}
# Floating-point atomics were long written as loops around a compare-and-swap.
_SWAPPED_TYPES = {"b32": "<f4", "b64": "<f8"}


def read_chunk(folder: Path, region: Region, chunk: int, digest: str) -> bytes:
    if digest == ZEROS:
        return bytes(min(CHUNK_BYTES, region.size - chunk * CHUNK_BYTES))
    return (folder / "memory" / digest).read_bytes()


def why_uninformative(folder: Path, snapshot: Snapshot) -> str | None:
    """A wrong variant could match such a launch by doing nothing, or by going wrong alike."""
    reason = "changes no byte"
    for region in snapshot.regions:
        for chunk, digests in enumerate(zip(region.before, region.after, strict=True)):
            if digests[0] != digests[1]:
                before, after = (_words(read_chunk(folder, region, chunk, d)) for d in digests)
                if (
                    len(before) != len(after)
                    or not np.isin(after[before != after], _BLANK_WORDS).all()
                ):
                    return None
                reason = "writes only zeros or NaNs"
    return reason


def atomic_float_types(module: Module) -> list[str]:
    """The types whose atomic sums may round differently from run to run, narrowest first."""
    found: set[str] = set()
    for function in module.functions:
        for instruction in function.instructions:
            if instruction.opcode in ("atom", "red"):
                table = _SWAPPED_TYPES if "cas" in instruction.modifiers else _FLOAT_TYPES
                found.update(table[word] for word in instruction.modifiers if word in table)
    return sorted(found)


def relative_error(expected: bytes, found: bytes, float_type: str) -> float:
    """The largest error of any element, relative to it or, if it is small, to a typical one.

    A sum that cancels to nearly zero is thus judged by the size of its terms. A difference that is
    not one between two ordinary numbers counts as infinite: small integers read as subnormals.
    """
    limits = np.finfo(np.dtype(float_type))
    size = limits.bits // 8
    count = len(expected) // size
    if len(found) != len(expected) or expected[count * size :] != found[count * size :]:
        return np.inf
    bits = [np.frombuffer(content, f"<u{size}", count) for content in (expected, found)]
    differing = bits[0] != bits[1]
    with np.errstate(invalid="ignore", over="ignore"):
        whole = np.abs(bits[0].view(float_type).astype(np.float64))
        one, other = (array[differing].view(float_type).astype(np.float64) for array in bits)
        larger = np.maximum(np.abs(one), np.abs(other))
        if not (np.isfinite(larger) & ((larger >= limits.tiny) | (larger == 0))).all():
            return np.inf
        ordinary = whole[np.isfinite(whole) & (whole >= limits.tiny)]
        typical = np.median(ordinary) if len(ordinary) else float(limits.tiny)
        return float(np.max(np.abs(one - other) / np.maximum(larger, typical), initial=0))


def _words(content: bytes) -> NDArray[np.uint32]:
    return np.frombuffer(content + bytes(-len(content) % 4), dtype=np.uint32)
