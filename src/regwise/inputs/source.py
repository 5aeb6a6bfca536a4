"""CUDA source, compiled by the user's nvcc with the user's flags."""

from functools import partial
from pathlib import Path

from regwise.hardware.architectures import architecture
from regwise.inputs.assembly import Build, build, build_kernels
from regwise.inputs.request import Request
from regwise.inputs.source_stamp import choose_arch
from regwise.model.kernel import Kernel
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.nvcc_flags import read_flags

_GIVING_LINES = frozenset({"-lineinfo", "--generate-line-info", "-G", "--device-debug"})


def read_source(request: Request) -> list[Kernel]:
    flags = read_flags(request.flags, Path())
    arch = choose_arch(request)

    def make(*extra: str) -> Build:
        compilation = compile_to_ptx(request.path, (*request.flags, *extra), arch)
        architecture(compilation.recipe.arch)
        built = build(compilation.ptx, compilation.recipe)
        return built._replace(dependencies=compilation.dependencies)

    has_lines = _GIVING_LINES.intersection(flags.options)
    return build_kernels(request, "source", make, None if has_lines else partial(make, "-lineinfo"))
