"""The counts of a build that `fit` made, in words."""

from collections.abc import Iterator

from regwise.model.fit import Counts
from regwise.model.report import Spills
from regwise.render.words.units import figure


def describe_counts(counts: Counts) -> Iterator[tuple[str, str]]:
    """Labels and their words."""
    yield "registers", str(counts.registers.allocated)
    yield "spills", describe_spills_briefly(counts.spills)
    yield "stack", "no fixed size" if counts.stack_bytes is None else _size(counts.stack_bytes)
    yield "shared", _size(counts.shared_bytes)


def describe_spills_briefly(spills: Spills) -> str:
    if spills.store_bytes is None:
        return "unknown"
    parts = []
    if spills.store_bytes or spills.load_bytes:
        parts.append(f"{spills.store_bytes:,} B stored, {figure(spills.load_bytes)} B loaded")
    elif spills.builtin_store_bytes or spills.builtin_load_bytes:
        parts.append("only in routines such as division")
    if spills.shared_store_bytes:
        parts.append(f"{spills.shared_store_bytes:,} B to shared")
    return "; ".join(parts) or "none"


def _size(count: int) -> str:
    return f"{count:,} B" if count else "none"
