"""The kernels of a recording, with the launches that the program gave them."""

from functools import partial
from pathlib import Path

from msgspec.structs import replace

from regwise.binary.cubin import Cubin
from regwise.inputs.assembly import build, build_kernels
from regwise.inputs.recorded_code import recorded_kernel
from regwise.inputs.recording import open_recording
from regwise.inputs.request import Request
from regwise.inputs.selection import select
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.model.recording import RecordedKernel
from regwise.toolchain.ptxas import split_options


def read_object(folder: Path, request: Request) -> list[Kernel]:
    recorded = open_recording(folder).kernels
    names = select(request.pattern, list(dict.fromkeys(k.name for k in recorded)), str(folder))
    read = (_read(folder, kernel, request) for kernel in recorded if kernel.name in names)
    kernels = [kernel for kernel in read if kernel]
    if not kernels:
        raise RegwiseError(
            f"{folder} holds no code for {'that kernel' if request.pattern else 'any kernel'}",
            help="record the program again with -k for it, or explain its source",
        )
    if request.arch not in (None, kernels[0].arch):
        raise RegwiseError(
            f"{folder} was recorded on {kernels[0].arch}, not {request.arch}",
            help="leave out --arch, or give the source or the PTX",
        )
    return kernels


def _read(folder: Path, recorded: RecordedKernel, request: Request) -> Kernel | None:
    code = recorded.code
    if code is None or recorded.arch is None or not (folder / "code" / code.image).is_file():
        return None
    kernel = recorded_kernel(folder, recorded.name, code, recorded.arch)
    if kernel.cubin is None and kernel.ptx is None:
        return None
    if kernel.cubin is None:
        image = replace(request, path=folder / "code" / code.image, pattern=kernel.name)
        kernel = _assembled(kernel, recorded.registers, image)
    if kernel.jit_options:
        options = ", ".join(kernel.jit_options)
        kernel = replace(kernel, notes=(f"the program loads it with {options}", *kernel.notes))
    shape = recorded.uses[0].shape
    return replace(kernel, block=shape.threads, dynamic_shared_bytes=shape.shared_bytes)


def _assembled(kernel: Kernel, registers: int | None, request: Request) -> Kernel:
    """The driver keeps its machine code to itself, so ptxas stands in for its compiler."""
    ptx, recipe = kernel.ptx, kernel.recipe
    assert ptx is not None
    assert recipe is not None
    lined = replace(recipe, options=split_options([*recipe.options, "-lineinfo"]).options)
    make_lined = None if lined == recipe else partial(build, ptx, lined)
    made = build_kernels(request, "ptx", partial(build, ptx, recipe), make_lined)
    own = next((each for each in made if each.name == kernel.name), None)
    if own is None:
        raise RegwiseError(
            f"{request.path} has no kernel {kernel.name}", "record the program again"
        )
    assert own.cubin is not None
    note = f"the driver compiled it; this is what ptxas {recipe.ptxas_version} makes of its PTX"
    if registers not in (None, Cubin(own.cubin).resources(own.name).registers):
        note += f", and the driver's had {registers} registers"
    return replace(own, jit_options=kernel.jit_options, notes=(note, *own.notes))
