"""The sentences that `diff` and `check` share."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from regwise.comparison.figures import say_blocks
from regwise.hardware.terms import in_terms
from regwise.model.check import Figures, Violation
from regwise.model.diff import Cause, Change
from regwise.model.kernel import Language

MOST_EXPLAINED = 10
"""Names take seconds a kernel, and a new toolkit may change thousands. No verdict needs them."""

_MOST_EFFECTS = 3


Worded = TypeVar("Worded", Cause, Change, Violation)


def notes_on_causes(kernels: int) -> list[str]:
    """`kernels` is how many there were to explain."""
    note = f"causes were sought for the first {MOST_EXPLAINED} kernels; -k picks others"
    return [note] if kernels > MOST_EXPLAINED else []


def reworded(language: Language, records: Sequence[Worded]) -> tuple[Worded, ...]:
    return tuple(replace(each, message=in_terms(language, each.message)) for each in records)


def summarise(causes: Sequence[Cause], effects: Sequence[str]) -> str:
    told = ", ".join(effects[:_MOST_EFFECTS])
    return f"{causes[0].message}: {told}" if causes else told


def describe_figures(figures: Figures) -> str:
    parts = [f"{figures.registers} registers", say_blocks(figures.blocks)]
    if figures.spills:
        parts.append(f"spills {figures.spills:,} B")
    if figures.stack:
        parts.append(f"stack {figures.stack:,} B")
    return ", ".join(parts)
