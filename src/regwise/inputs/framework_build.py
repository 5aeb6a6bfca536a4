"""Kernels that a framework compiled. Its cubin is the truth; any other build must match that."""

import contextlib
import linecache
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from regwise.binary.cubin import Cubin, Resources
from regwise.binary.images import ptx_kernels
from regwise.hardware.architectures import architecture, is_chosen
from regwise.inputs.cubin import embedded_modules
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel, Recipe
from regwise.storage.cache import keep_source
from regwise.toolchain import wheels
from regwise.toolchain.assemblers import is_release, recipe_like
from regwise.toolchain.demangle import demangle
from regwise.toolchain.ptxas import AssemblyError, assemble, split_options

_FILE = re.compile(r'(?m)^(\s*\.file\s+\d+\s+")([^"]+)"')


class Compiled(NamedTuple):
    """What a framework's compiler gave for one module: at least one of the two."""

    cubin: bytes | None
    ptx: str | None

    @property
    def names(self) -> Sequence[str]:
        return Cubin(self.cubin).kernels if self.cubin else ptx_kernels((self.ptx or "").encode())


def as_built(
    name: str, built: Compiled, compiler: str, options: Sequence[str] = (), arch: str | None = None
) -> Kernel:
    """`options` are those for ptxas, where the cubin does not record them.

    Without a cubin, ptxas stands in for `compiler`, for `arch` or else the PTX's own target.
    """
    kernel = Kernel(name=name, demangled=demangle(name), arch="", origin="framework")
    if built.cubin is None:
        return _assembled(kernel, built.ptx or "", compiler, options, arch)
    cubin = Cubin(built.cubin)
    architecture(cubin.arch)
    if not is_chosen(cubin.arch, arch):
        raise RegwiseError(
            f"{compiler} compiled {name} for {cubin.arch}, not {arch}", help="leave out the arch"
        )
    ptx = built.ptx or embedded_modules(cubin).get(name)
    kernel = replace(kernel, arch=cubin.arch, cubin=cubin.data, ptx=ptx)
    if ptx is None:
        note = "its cubin has no PTX and no source lines; compile it with line information"
        return replace(kernel, origin="cubin", notes=(note,))
    recipe, note_on_ptxas = _recipe(cubin, ptx, compiler, options)
    return replace(kernel, recipe=recipe, notes=(note_on_ptxas,) if note_on_ptxas else ())


def with_lines(kernel: Kernel, lined: Compiled) -> Kernel:
    """`lined` is the same source compiled with line information. It serves if it changes no count.

    ptxas's build of it comes first, since that also gives ptxas's log.
    """
    assert kernel.cubin is not None
    real, name = Cubin(kernel.cubin), kernel.name
    builds = [each for each in _builds(kernel, lined) if name in Cubin(each.cubin or b"").kernels]
    needs = real.resources(name)
    for each in builds:
        if Cubin(each.cubin or b"").code_digest(name) == real.code_digest(name):
            return each
    if not builds:
        return replace(kernel, notes=(*kernel.notes, "no lines are given: no build with them"))
    found = Cubin(builds[0].cubin or b"").resources(name)
    if _counts(found) == _counts(needs):
        note = (
            f"this is a second build, with line information: it has the same {_counts(needs)} "
            "as the one that runs, but not the very same instructions"
        )
        return replace(builds[0], notes=(*kernel.notes, note))
    note = (
        f"no lines are given: a second build with line information has {_counts(found)}, and the "
        f"one that runs {_counts(needs)}; compile it with line information to study that build"
    )
    return replace(kernel, notes=(*kernel.notes, note))


def with_cells_kept(ptx: str) -> str:
    """The cells of a notebook are named in line records, but exist only in `linecache`."""

    def kept(match: re.Match[str]) -> str:
        path = Path(match[2])
        names = (match[2], path.name)
        lines = [] if path.is_file() else next(filter(None, map(linecache.getlines, names)), [])
        return f'{match[1]}{keep_source("cell.py", "".join(lines))}"' if lines else match[0]

    return _FILE.sub(kept, ptx)


def _builds(kernel: Kernel, lined: Compiled) -> Iterator[Kernel]:
    if kernel.recipe and lined.ptx:
        ptx = with_cells_kept(lined.ptx)
        options = split_options([*kernel.recipe.options, "-lineinfo"]).options
        with contextlib.suppress(AssemblyError):
            assembly = assemble(ptx, replace(kernel.recipe, options=options))
            yield replace(kernel, cubin=assembly.cubin, ptx=ptx, ptxas_log=assembly.log)
    if lined.cubin:
        yield replace(kernel, cubin=lined.cubin, ptx=lined.ptx)


def _assembled(
    kernel: Kernel, ptx: str, compiler: str, options: Sequence[str], arch: str | None
) -> Kernel:
    target = re.search(r"\.target\s+(sm_\d+[af]?)", ptx)
    release = re.search(r"Cuda compilation tools, release (\d+\.\d+)", ptx)
    arch = arch or (target[1] if target else "")
    architecture(arch)
    recipe = recipe_like(release[1] if release else None, arch, options)
    assembly = assemble(ptx, recipe)
    note = (
        f"the counts are those of ptxas {recipe.ptxas_version}; {compiler} compiles this PTX "
        "when it is loaded, and its counts may differ"
    )
    return replace(
        kernel,
        arch=arch,
        cubin=assembly.cubin,
        ptx=ptx,
        recipe=recipe,
        ptxas_log=assembly.log,
        notes=(note,),
    )


def _recipe(
    cubin: Cubin, ptx: str, compiler: str, options: Sequence[str]
) -> tuple[Recipe | None, str | None]:
    """Also a note, if other settings can only be tried with another ptxas, or not at all."""
    version = cubin.ptxas_version
    recorded = [word for word in cubin.ptxas_options or () if word not in ("-c", "--compile-only")]
    release = tuple(map(int, (version or "0.0").split(".")[:2]))
    install = wheels.install(
        "nvidia-cuda-nvcc{}=={}.{}.*".format("" if release >= (13,) else "-cu12", *release)
    )
    made_by = f"{compiler} built it with ptxas {version}"
    if cubin.relocatable:
        return None, "it is relocatable code, which cannot be rebuilt alone"
    try:
        recipe = recipe_like(version, cubin.arch, recorded or options)
        if is_release(recipe.ptxas_version, version):
            return recipe, None
        assemble(ptx, recipe)
    except RegwiseError:
        return None, f"{made_by}, and no ptxas here can rebuild it with other settings; {install}"
    return recipe, f"{made_by}, but other settings are tried with {recipe.ptxas_version}; {install}"


def _counts(needs: Resources) -> str:
    return f"{needs.registers} registers and {needs.stack_bytes:,} B of stack"
