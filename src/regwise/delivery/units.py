"""The translation units that hold some kernels: compiled, and compiled again as patched."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from regwise.build.variants import Builder
from regwise.model.kernel import Recipe
from regwise.ptx.parser import parse
from regwise.ptx.syntax import Function, Module
from regwise.toolchain import patching
from regwise.toolchain.nvcc import compile_to_ptx


class Definition(NamedTuple):
    file: Path
    line: int


class Unit(NamedTuple):
    source: Path
    flags: tuple[str, ...]
    module: Module
    recipe: Recipe
    dependencies: tuple[Path, ...]

    def builder(self, kernel: Function) -> Builder:
        return Builder(self.module, kernel.name, self.recipe)

    def definition(self, kernel: Function) -> Definition | None:
        heading = kernel.location
        if heading is None:
            return None
        # A `#line` may name any file, and only one that was compiled can be patched and proved.
        file = Path(self.module.paths[heading.file]).resolve()
        is_compiled = any(file == each.resolve() for each in self.dependencies)
        return Definition(file, heading.line) if is_compiled else None


def compile_unit(source: Path, flags: Sequence[str], arch: str) -> Unit:
    compilation = compile_to_ptx(source, [*flags, "-lineinfo"], arch)
    return Unit(
        source, tuple(flags), parse(compilation.ptx), compilation.recipe, compilation.dependencies
    )


def compile_patched(unit: Unit, patched: Mapping[Path, bytes]) -> Unit:
    """The unit as it would compile with these contents. A copy is patched, not the original."""
    lined = [*unit.flags, "-lineinfo"]
    compilation = patching.compile_patched(unit.dependencies, lined, unit.recipe.arch, patched)
    return unit._replace(module=parse(compilation.ptx), recipe=compilation.recipe)
