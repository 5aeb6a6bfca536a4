"""Machine code as data."""

from typing import NamedTuple

from msgspec import Struct


class Position(NamedTuple):
    file: str
    line: int


class Instruction(Struct, frozen=True, gc=False):
    """`@!P0 LDG.E.64 R4, [R2+0x8]` has the guard `!P0`, the opcode `LDG` and two of each else."""

    offset: int
    """In bytes, within its section."""
    guard: str | None
    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[str, ...]
    targets: tuple[str, ...]
    """The labels that it may branch to, or the function that it calls."""
    positions: tuple[Position, ...]
    """Its source line, then the call of each function that it was inlined through."""
    ptx_line: int | None


class Function(NamedTuple):
    symbol: str
    """`$flux$limit` is the kernel `flux`'s private copy of `limit`."""
    section: str
    """The name of the function that the section starts with."""
    instructions: list[Instruction]
    labels: dict[str, int]
    """The index of the instruction that each label stands before."""

    @property
    def name(self) -> str:
        return self.symbol.split("$", 2)[-1] if self.is_private_copy else self.symbol

    @property
    def is_private_copy(self) -> bool:
        return self.symbol != self.section

    @property
    def is_library_routine(self) -> bool:
        """One of ptxas's own, such as division's slow path, or of libdevice's."""
        return self.name.startswith(("__cuda_", "__internal_"))
