"""The translation units that hold some kernels: found, compiled, and compiled again as patched."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from regwise.build.variants import Builder
from regwise.model.kernel import Recipe
from regwise.ptx.parser import parse
from regwise.ptx.syntax import Function, Module
from regwise.toolchain import patching
from regwise.toolchain.nvcc import compile_to_ptx

_SOURCE_SUFFIXES = {
    ".cu",
    ".cuh",
    ".h",
    ".hh",
    ".hpp",
    ".hxx",
    ".c",
    ".cc",
    ".cpp",
    ".cxx",
    ".inl",
    ".inc",
}
_INCLUDE = re.compile(rb'#\s*include\s*["<](?:[^">\n]*/)?([^">\n]+)')


class Definition(NamedTuple):
    file: Path
    line: int


class Unit(NamedTuple):
    source: Path
    module: Module
    recipe: Recipe
    dependencies: tuple[Path, ...]

    def builder(self, kernel: Function) -> Builder:
        return Builder(self.module, kernel.name, self.recipe)

    def definition(self, kernel: Function) -> Definition | None:
        heading = kernel.location
        if heading is None:
            return None
        return Definition(Path(self.module.paths[heading.file]).resolve(), heading.line)


def find_sources(folder: Path, names: Collection[str]) -> list[Path]:
    """The .cu files that mention one of `names` beside `__global__`, themselves or by includes."""
    mention = re.compile(rb"\b(%s)\b" % b"|".join(re.escape(name.encode()) for name in names))
    includes, reaching = {}, set()
    for path in _source_files(folder):
        text = path.read_bytes()
        includes[path] = set(map(os.fsdecode, _INCLUDE.findall(text)))
        if b"__global__" in text and mention.search(text):
            reaching.add(path)
    added = reaching
    while added:
        included = {path.name for path in added}
        added = {path for path in includes if includes[path] & included} - reaching
        reaching = reaching | added
    return sorted(path for path in reaching if path.suffix == ".cu")


def compile_unit(source: Path, flags: Sequence[str], arch: str) -> Unit:
    compilation = compile_to_ptx(source, [*flags, "-lineinfo"], arch)
    return Unit(source, parse(compilation.ptx), compilation.recipe, compilation.dependencies)


def compile_patched(unit: Unit, flags: Sequence[str], patched: Mapping[Path, bytes]) -> Unit:
    """The unit as it would compile with these contents. A copy is patched, not the original."""
    lined = [*flags, "-lineinfo"]
    compilation = patching.compile_patched(unit.dependencies, lined, unit.recipe.arch, patched)
    return Unit(unit.source, parse(compilation.ptx), compilation.recipe, unit.dependencies)


def _source_files(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        here = Path(parent)
        folders[:] = [
            name
            for name in folders
            if not (
                name.startswith(".")
                or name == "CMakeFiles"
                or (here / name / "pyvenv.cfg").exists()
            )
        ]
        paths = (here / name for name in files)
        yield from (path for path in paths if path.suffix in _SOURCE_SUFFIXES and path.is_file())
