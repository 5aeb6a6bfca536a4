"""What every kind of input is asked for."""

from pathlib import Path

from msgspec import Struct

from regwise.model.kernel import Kernel
from regwise.storage.text import decode
from regwise.toolchain.compile_commands import Command


class Request(Struct, frozen=True, kw_only=True):
    path: Path
    content: bytes
    pattern: str | None
    arch: str | None
    flags: tuple[str, ...]
    signature: object = None
    """The types to compile a Numba kernel for."""
    kernels: tuple[Kernel, ...] = ()
    """If they come from a framework, and `content` from nowhere."""
    framework: str | None = None
    command: Command | None = None
    """The build's own, which `flags` then include."""
    other_commands: tuple[Command, ...] = ()
    """The rest of that build, if this is relocatable code."""
    notes: tuple[str, ...] = ()
    """Where the flags came from."""

    @property
    def unit(self) -> Path:
        """The file to compile: for a header, one that includes it."""
        return self.command.source if self.command else self.path

    @property
    def text(self) -> str:
        return decode(self.content)
