"""What `apply` reports. Its JSON is these records as they stand."""

from msgspec import Struct


class KernelPatch(Struct, frozen=True, kw_only=True):
    name: str
    demangled: str
    patched: bool
    file: str | None = None
    speedup: float | None = None
    reason: str
    """What vouches for the patch, or why there is none."""


class Patch(Struct, frozen=True, kw_only=True):
    schema: int = 1
    diff: str
    written: bool
    kernels: tuple[KernelPatch, ...]
    modules: tuple[str, ...] = ()
    """New files of PTX and machine code, for a program that loads its kernels as it runs."""
