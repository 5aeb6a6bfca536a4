"""CUDA source, compiled by the user's nvcc with the user's flags."""

from functools import partial
from pathlib import Path

from regwise.hardware.architectures import architecture
from regwise.hardware.gpus import default_arch
from regwise.inputs.assembly import Build, build, build_kernels
from regwise.inputs.request import Request
from regwise.model.kernel import Kernel
from regwise.toolchain.nvcc import compilation_stamp, compile_to_ptx
from regwise.toolchain.nvcc_flags import read_flags

_GIVING_LINES = frozenset({"-lineinfo", "--generate-line-info", "-G", "--device-debug"})


def read_source(request: Request) -> list[Kernel]:
    flags = read_flags(request.flags, Path())
    arch = _choose_arch(request)

    def make(*extra: str) -> Build:
        compilation = compile_to_ptx(request.path, (*request.flags, *extra), arch)
        architecture(compilation.recipe.arch)
        built = build(compilation.ptx, compilation.recipe)
        return built._replace(dependencies=compilation.dependencies)

    has_lines = _GIVING_LINES.intersection(flags.options)
    return build_kernels(request, "source", make, None if has_lines else partial(make, "-lineinfo"))


def source_stamp(request: Request) -> str | None:
    """Text that changes with anything that the compile depends on. None until it is compiled."""
    return compilation_stamp(request.path, request.flags, _choose_arch(request))


def _choose_arch(request: Request) -> str | None:
    if request.arch or read_flags(request.flags, Path()).target_options:
        return request.arch
    return default_arch()
