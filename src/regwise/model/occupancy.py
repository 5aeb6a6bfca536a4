"""How many blocks of a kernel one multiprocessor holds at once, and what would change that."""

from typing import Literal

from msgspec import Struct

Limit = Literal["warps", "blocks", "registers", "shared", "barriers"]


class Step(Struct, frozen=True):
    """With `registers` a thread and `shared_bytes` a block, `blocks` blocks are resident."""

    registers: int
    blocks: int
    shared_bytes: int = 0


class Occupancy(Struct, frozen=True, kw_only=True):
    blocks: int
    """Resident on one multiprocessor. 0 means that the kernel cannot launch."""
    warps: int
    limit: Limit
    """What keeps one more block out. Of several, the one that `Limit` lists first."""
    max_warps: int
    """What the multiprocessor could hold."""
    arch: str
    """This and the next three are what was asked about."""
    block: int
    registers: int
    shared_bytes: int
    register_ceiling: int | None
    """The most registers that keep `blocks`. None if the kernel cannot launch."""
    largest_block: int
    """The most threads a block that these registers allow."""
    step_up: Step | None
    """The least cut in registers and shared memory that fits more blocks, if any does."""
    step_down: Step | None
    """The next lower block count that still launches, with the most registers it allows."""
