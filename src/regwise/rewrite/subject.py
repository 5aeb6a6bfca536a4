"""What a pass is given, and what it gives back.

A pass may replace the kernel and add items to the module, under names that start with the
kernel's. It changes nothing else, because the build that receives the result has other kernels:
to rewrite a callee, it makes the kernel call a copy.

An instruction that stands for one of the input keeps that one's `line`; a new one has line 0.
"""

from msgspec import Struct

from regwise.model.passes import Move
from regwise.ptx.syntax import Function, Location, Module


class Subject(Struct, frozen=True):
    module: Module
    """The kernel and all it needs, one instruction to a line."""
    name: str

    @property
    def kernel(self) -> Function:
        return self.module.function(self.name)


class Rewritten(Struct, frozen=True):
    module: Module
    moves: tuple[Move, ...] = ()


def source_of(location: Location | None) -> tuple[int, int] | None:
    """A line record, as a `Move` holds it."""
    return (location.file, location.line) if location else None
