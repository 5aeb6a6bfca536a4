"""OpenCL C, compiled by NVIDIA's driver if it has a GPU of the architecture, and else by clang.

The driver writes no DWARF, so the debug twin that proves names is clang's either way.
"""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from regwise.hardware.gpus import default_arch, local_gpus
from regwise.inputs.assembly import Build, build
from regwise.inputs.framework_build import Compiled, with_lines
from regwise.inputs.request import Request
from regwise.inputs.selection import select
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.ptx.parser import parse
from regwise.toolchain import opencl_driver as driver
from regwise.toolchain.clang import INSTALL_CLANG, ClangUnit, find_clang
from regwise.toolchain.demangle import short_name
from regwise.toolchain.nvcc import Compilation
from regwise.toolchain.opencl_options import LINE_INFO, for_ptxas, one_word_each
from regwise.toolchain.patching import patched_copy
from regwise.toolchain.ptxas import AssemblyError, make_recipe

_TWIN_SECONDS = 60
_HEADERS = ("*.h", "*.cl", "*.clh")
_NO_LOADER = "no lines are given: only PyOpenCL reaches the driver here; run `regwise doctor`"
_VERBOSE = "-cl-nv-verbose"
_USED = re.compile(r"(?s)entry function '([^']+)'.*?Used (\d+) registers")
_UNRESOLVED = re.compile(r"Unresolved extern function '(.+)'")


def read_opencl(request: Request, real_ptx: str | None = None) -> list[Kernel]:
    """The flags are build options. `real_ptx` is what the driver has already made of the file."""
    arch = request.arch or default_arch()
    with ThreadPoolExecutor(max_workers=1) as pool:
        twin = pool.submit(_twin, request, arch)
        if device := _driver_for(arch):
            kernels = _by_driver(request, arch, device, real_ptx)
        elif real_ptx:
            recipe = make_recipe(arch, for_ptxas(request.flags))
            built = build(real_ptx, recipe)
            kernels = [replace(k, notes=(_NO_LOADER,)) for k in _kernels_of(request, built)]
        else:
            kernels = _by_clang(request, arch)
        debug_ptx, notes = twin.result()
    return [replace(k, debug_ptx=debug_ptx, notes=(*k.notes, *notes)) for k in kernels]


def opencl_stamp(request: Request) -> str | None:
    """As `source_stamp`. The driver does not tell which headers it read, so it always compiles."""
    arch = request.arch or default_arch()
    return None if _driver_for(arch) else _unit(request.path, request.flags, arch).stamp


def compile_opencl(source: Path, options: Sequence[str], arch: str) -> Compilation:
    recipe = make_recipe(arch, for_ptxas(options))
    if device := _driver_for(arch):
        ptx = driver.text_of(driver.build_file(device, source, options).binary)
        return Compilation(ptx, recipe, (source,))
    unit = _unit(source, options, arch)
    return Compilation(unit.ptx(), recipe, unit.dependencies)


def compile_patched_opencl(
    kernel: Kernel, options: Sequence[str], patched: Mapping[Path, bytes]
) -> Compilation:
    """The driver names only the headers that have code, so the rest are copied from beside them."""
    folders = {path.parent for path in kernel.dependencies}
    beside = (file for folder in folders for kind in _HEADERS for file in folder.glob(kind))
    files = list(dict.fromkeys([*kernel.dependencies, *filter(Path.is_file, beside)]))
    with patched_copy(files, one_word_each(options), patched) as (source, moved, _):
        return compile_opencl(source, moved, kernel.arch)


def _kernels_of(request: Request, built: Build) -> list[Kernel]:
    if not built.cubin.kernels:
        raise RegwiseError(
            f"{request.path} has no kernel",
            help="give the file that defines a `kernel` function, with any -D that it needs",
        )
    return [
        Kernel(
            name=name,
            demangled=name,
            arch=built.recipe.arch,
            origin="source",
            language="opencl",
            cubin=built.cubin.data,
            ptx=built.ptx,
            recipe=built.recipe,
            ptxas_log=built.log,
            source=request.path,
            dependencies=built.dependencies,
        )
        for name in select(request.pattern, built.cubin.kernels, str(request.path))
    ]


def _by_driver(
    request: Request, arch: str, device: driver.Device, real_ptx: str | None
) -> list[Kernel]:
    real = driver.build_file(device, request.path, [*request.flags, _VERBOSE])
    lined = driver.text_of(driver.build_file(device, request.path, [*request.flags, LINE_INFO])[0])
    files = dict.fromkeys([request.path.absolute(), *map(Path, parse(lined).paths.values())])
    recipe = make_recipe(arch, for_ptxas(request.flags))
    built = build(real_ptx or driver.text_of(real.binary), recipe)
    built = built._replace(dependencies=tuple(filter(Path.is_file, files)))
    counts = dict(_USED.findall(real.log))
    kernels = []
    for kernel in _kernels_of(request, built):
        own = str(built.cubin.resources(kernel.name).registers)
        note = (
            f"the driver gives it {counts.get(kernel.name)} registers; the counts here are those "
            f"of ptxas {recipe.ptxas_version}, so install the toolkit that matches the driver"
        )
        notes = () if counts.get(kernel.name, own) == own else (note,)
        kernels.append(with_lines(replace(kernel, notes=notes), Compiled(None, lined)))
    return kernels


def _by_clang(request: Request, arch: str) -> list[Kernel]:
    compiled = compile_opencl(request.path, request.flags, arch)
    try:
        built = build(compiled.ptx, compiled.recipe)._replace(dependencies=compiled.dependencies)
    except AssemblyError as error:
        if not (lacking := _UNRESOLVED.search(error.detail or "")):
            raise
        raise RegwiseError(
            f"neither {request.path} nor libclc defines `{short_name(lacking[1])}`",
            help="include its definition; built-in functions that libclc lacks, such as those for "
            "images, need NVIDIA's OpenCL driver",
        ) from None
    note = (
        f"compiled by clang {find_clang().tool.version} and libclc, for want of NVIDIA's OpenCL "
        f"driver with an {arch} GPU; the driver's counts may differ"
    )
    return [replace(kernel, notes=(note,)) for kernel in _kernels_of(request, built)]


def _twin(request: Request, arch: str) -> tuple[str | None, tuple[str, ...]]:
    try:
        return ClangUnit(request.path, request.flags, arch).debug_ptx(_TWIN_SECONDS), ()
    except RegwiseError as error:
        step = f"; {error.help}" if error.help == INSTALL_CLANG else ""
        return None, (f"names are guesses, for want of a debug twin: {error.message}{step}",)


def _unit(source: Path, options: Sequence[str], arch: str) -> ClangUnit:
    try:
        find_clang()
    except RegwiseError as error:
        raise RegwiseError(
            f"OpenCL C needs NVIDIA's OpenCL driver and an {arch} GPU, or else clang and libclc",
            detail=error.message,
            help=error.help,
        ) from None
    return ClangUnit(source, options, arch)


def _driver_for(arch: str) -> driver.Device | None:
    """Listing platforms loads every vendor's driver, so it waits until a GPU is known of."""
    devices = driver.devices_of(driver.VENDOR) if local_gpus() else []
    return next((device for device in devices if device.arch == arch.rstrip("af")), None)
