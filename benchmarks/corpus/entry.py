"""What a generator leaves behind."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from regwise.model.kernel import Recipe
from regwise.toolchain.nvcc import compile_to_ptx

PROGRAMS = Path(__file__).parent / "programs"
ARCH = "sm_90"
PTX_NAME = "kernel.ptx"


class Entry(Struct, frozen=True, kw_only=True):
    ptx: Path
    recipe: Recipe
    """With the ptxas that belongs to the compiler that wrote the PTX."""
    source: Path | None = None
    flags: tuple[str, ...] = ()
    """For the compiler of that source, which is nvcc if it ends in `.cu`."""


def compile_with_nvcc(source: Path, flags: Sequence[str], folder: Path) -> Entry:
    flags = (*flags, f"-arch={ARCH}", "-lineinfo")
    compilation = compile_to_ptx(source, flags, ARCH, cwd=folder)
    (folder / PTX_NAME).write_text(compilation.ptx)
    return Entry(ptx=folder / PTX_NAME, recipe=compilation.recipe, source=source, flags=flags)
