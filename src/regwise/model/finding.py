"""One cause of lost registers, memory traffic or occupancy, and what can be done about it."""

from typing import Literal

from msgspec import Struct

Severity = Literal["error", "warning", "note"]
"""`error`: the launch fails. `warning`: it may well cost time. `note`: it probably does not."""


class Excerpt(Struct, frozen=True, kw_only=True):
    """A line of the user's code, with the characters `text[start:end]` pointed out."""

    text: str
    start: int
    end: int
    label: str | None = None


class Outcome(Struct, frozen=True, kw_only=True):
    """What a build of a kernel takes. It was compiled, and never run or timed."""

    registers: int
    spill_store_bytes: int | None
    spill_load_bytes: int | None
    stack_bytes: int | None
    shared_bytes: int
    blocks: int
    """Resident on one multiprocessor, at the block size of the report or of the remedy."""
    warps: int
    max_warps: int


class Remedy(Struct, frozen=True):
    text: str
    compiled: Outcome | None = None
    """None if it is not something that regwise can compile, or there was no time to."""


class Finding(Struct, frozen=True, kw_only=True):
    code: str
    """Stable. `regwise help CODE` explains it."""
    severity: Severity
    file: str | None = None
    line: int | None = None
    loop_depth: int = 0
    """Of the machine code that pays for it."""
    names: tuple[str, ...] = ()
    """The variables, expressions or functions that it is about."""
    message: str
    """A headline that stands alone."""
    excerpt: Excerpt | None = None
    context: tuple[str, ...] = ()
    """Further facts, a sentence or a row each."""
    help: str
    """The first of the remedies, in words."""
    remedies: tuple[Remedy, ...]
    """Candidates, not winners: only a GPU can tell which is faster."""
