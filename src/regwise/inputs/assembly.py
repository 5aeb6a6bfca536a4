"""Kernels from a build that regwise ran itself, with line tables only if they cost nothing.

Lines need `-lineinfo`, which the user's build may lack, and NVIDIA does not promise that it leaves
the machine code alone. So both are built, and the one with lines stands in for a kernel only if
their code is the same.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from regwise.binary.cubin import Cubin
from regwise.inputs.request import Request
from regwise.inputs.selection import select
from regwise.model.errors import NoKernelError
from regwise.model.kernel import Kernel, Origin, Recipe
from regwise.ptx.limits import refuse_huge_declarations
from regwise.toolchain.demangle import demangle
from regwise.toolchain.ptxas import assemble

_LINES_CHANGE_CODE = (
    "-lineinfo changes this kernel's machine code, so no lines are given; "
    "add `-- -lineinfo` to study that build instead"
)


class Build(NamedTuple):
    ptx: str
    recipe: Recipe
    cubin: Cubin
    log: str
    dependencies: tuple[Path, ...] = ()


def build(ptx: str, recipe: Recipe) -> Build:
    refuse_huge_declarations(ptx)
    assembly = assemble(ptx, recipe)
    return Build(ptx, recipe, Cubin(assembly.cubin), assembly.log)


def build_kernels(
    request: Request,
    origin: Origin,
    make_real: Callable[[], Build],
    make_lined: Callable[[], Build] | None,
) -> list[Kernel]:
    """`make_lined` is None if the real build has lines already."""
    with ThreadPoolExecutor(max_workers=1) as pool:
        pending = pool.submit(make_lined) if make_lined else None
        real = make_real()
        lined = pending.result() if pending else real
    if not real.cubin.kernels:
        raise NoKernelError(
            f"{request.path} has no kernel for {real.recipe.arch}",
            help="give the file that defines a __global__ function, or instantiates its template",
        )
    kernels = []
    for name in select(request.pattern, real.cubin.kernels, str(request.path)):
        same = lined is real or (
            name in lined.cubin.kernels
            and lined.cubin.code_digest(name) == real.cubin.code_digest(name)
        )
        chosen = lined if same else real
        kernel = Kernel(
            name=name,
            demangled=demangle(name),
            arch=chosen.recipe.arch,
            origin=origin,
            cubin=chosen.cubin.data,
            ptx=chosen.ptx,
            recipe=chosen.recipe,
            ptxas_log=chosen.log,
            source=request.path,
            dependencies=chosen.dependencies,
            notes=() if same else (_LINES_CHANGE_CODE,),
        )
        kernels.append(kernel)
    return kernels
