"""A cubin, as it stands. Its PTX comes along if it was built with `-lineinfo`."""

from regwise.binary.cubin import Cubin
from regwise.binary.images import ptx_kernels
from regwise.hardware.architectures import architecture, is_chosen
from regwise.inputs.request import Request
from regwise.inputs.selection import select
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.toolchain.demangle import demangle

_NO_PTX = "the cubin has no PTX and no source lines; build it with -lineinfo, or give the source"


def embedded_modules(cubin: Cubin) -> dict[str, str]:
    """The PTX of each kernel that has any."""
    return {name: ptx for ptx in cubin.embedded_ptx for name in ptx_kernels(ptx.encode())}


def read_cubin(request: Request) -> list[Kernel]:
    try:
        cubin = Cubin(request.content)
        architecture(cubin.arch)
        modules = embedded_modules(cubin)
    except RegwiseError as error:
        raise RegwiseError(f"{request.path}: {error.message}", error.help, error.detail) from None
    if request.flags:
        raise RegwiseError(
            f"{request.path} is compiled already, so flags can change nothing",
            help="leave them out, or give the source or the PTX",
        )
    if not is_chosen(cubin.arch, request.arch):
        raise RegwiseError(
            f"{request.path} is compiled for {cubin.arch}, not {request.arch}",
            help="leave out --arch, or give the source or the PTX",
        )
    if not cubin.kernels:
        raise RegwiseError(
            f"{request.path} has no kernel", help="give the cubin that holds a __global__ function"
        )
    return [
        Kernel(
            name=name,
            demangled=demangle(name),
            arch=cubin.arch,
            cubin=cubin.data,
            ptx=modules.get(name),
            notes=() if name in modules else (_NO_PTX,),
        )
        for name in select(request.pattern, cubin.kernels, str(request.path))
    ]
