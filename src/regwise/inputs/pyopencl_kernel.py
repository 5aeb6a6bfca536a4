"""A Kernel or a built Program of PyOpenCL, with the options that it was built with."""

import shlex
from typing import Any, NamedTuple

import pyopencl as cl
from msgspec.structs import replace

from regwise.inputs.kinds import read_kernels
from regwise.inputs.objects import not_a_kernel
from regwise.inputs.opencl import read_opencl
from regwise.inputs.request import Request
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.storage.cache import keep_source
from regwise.toolchain.opencl_driver import VENDOR, text_of
from regwise.toolchain.opencl_options import for_ptxas


class BuiltProgram(NamedTuple):
    """As it is for one device. Only NVIDIA's have `arch` and `ptx`."""

    source: str
    """Empty if it was made from a binary."""
    options: tuple[str, ...]
    arch: str | None
    ptx: str | None


def read_object(target: Any, request: Request) -> list[Kernel]:
    """On another vendor's device, its source is compiled for NVIDIA's as a `.cl` file would be."""
    if not isinstance(target, cl.Kernel | cl.Program):
        raise not_a_kernel(target)
    is_kernel = isinstance(target, cl.Kernel)
    program = target.program if is_kernel else target
    device = max(program.devices, key=_is_nvidias)
    built = read_program(program, device)
    ptx = built.ptx if request.arch in (None, built.arch) else None
    if not (text := built.source or ptx):
        raise RegwiseError(
            f"the program was made from a binary for {device.name}, and has no source",
            help="give its .cl file, or a program that was built from source",
        )
    request = replace(
        request,
        path=keep_source("program.cl" if built.source else "program.ptx", text),
        content=text.encode(errors="replace"),
        pattern=target.function_name if is_kernel else request.pattern,
        arch=request.arch or built.arch,
        flags=built.options if built.source else tuple(for_ptxas(built.options)),
    )
    if not built.source:
        return [replace(kernel, language="opencl") for kernel in read_kernels(request)]
    return [replace(kernel, origin="framework") for kernel in read_opencl(request, ptx)]


def read_program(program: Any, device: Any) -> BuiltProgram:
    binary = program.binaries[program.devices.index(device)]
    if not binary or program.get_build_info(device, cl.program_build_info.STATUS) != 0:
        raise RegwiseError("the OpenCL program is not built", help="call its `build` first")
    options = tuple(shlex.split(program.get_build_info(device, cl.program_build_info.OPTIONS)))
    if not _is_nvidias(device):
        return BuiltProgram(program.source, options, None, None)
    arch = f"sm_{device.compute_capability_major_nv}{device.compute_capability_minor_nv}"
    return BuiltProgram(program.source, options, arch, text_of(binary))


def _is_nvidias(device: Any) -> bool:
    return VENDOR in device.platform.vendor
