"""A CuPy RawKernel or RawModule, compiled as CuPy compiles it, and by CuPy's own NVRTC."""

import inspect
import linecache
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cupy
from cupy._core.core import assemble_cupy_compiler_options
from cupy.cuda import nvrtc
from msgspec.structs import replace

from regwise.hardware.gpus import default_arch
from regwise.inputs.framework_build import Compiled, as_built, with_lines
from regwise.inputs.kinds import make_request, read_kernels
from regwise.inputs.objects import not_a_kernel
from regwise.inputs.request import Request
from regwise.inputs.selection import select
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.storage.cache import keep_source
from regwise.storage.text import read_text

_ADDED_BY_CUPY = ("-ftz=true", "--device-as-default-execution-space")
_FOR_PTXAS = ("-maxrregcount=", "--maxrregcount=", "-fmad=", "--fmad=")
_DEBUG = ("-G", "-U__CUDACC_DEBUG__", "-w")


def read_object(target: Any, request: Request) -> list[Kernel]:
    raw = Raw(target, request.arch)
    if raw.is_file_input:
        return raw.read_file(request.pattern)
    built, lined = raw.compile(), raw.compile("-lineinfo")
    names = [target.name] if isinstance(target, cupy.RawKernel) else built.names
    try:
        debug_ptx = raw.compile(*_DEBUG, only_ptx=True).ptx
    except RegwiseError:
        debug_ptx = None  # names are then guesses, and are shown as such
    return [
        replace(with_lines(raw.kernel(name, built), lined), debug_ptx=debug_ptx)
        for name in select(request.pattern, names, "the CuPy module")
    ]


def read_raw_kernel(target: Any, arch: str) -> Kernel:
    """The code that runs, and no more."""
    raw = Raw(target, arch)
    return raw.read_file(None)[0] if raw.is_file_input else raw.kernel(target.name, raw.compile())


class Raw:
    def __init__(self, target: Any, arch: str | None) -> None:
        if not isinstance(target, cupy.RawKernel | cupy.RawModule):
            raise not_a_kernel(target)
        self._target = target
        self._arch = arch or default_arch()
        state = target.__getstate__() if isinstance(target, cupy.RawKernel) else {}
        if state.get("jitify") or state.get("translate_cucomplex"):
            raise RegwiseError(
                f"CuPy rewrites the source of {target.name}, which regwise cannot repeat",
                help="leave out jitify and translate_cucomplex, or give the cubin in CuPy's cache",
            )
        expressions = state.get("name_expressions") or getattr(target, "name_expressions", None)
        self._expressions = expressions or ()
        self.is_file_input = target.code is None or target.backend == "nvcc"
        self._source = _source_file(target.code) if target.code else Path(target.file_path)

    def read_file(self, pattern: str | None) -> list[Kernel]:
        """What CuPy loads from a file, or has nvcc compile, is an input like any other."""
        flags = (*self._options(), "-ftz=true") if self._target.code else ()
        pattern = getattr(self._target, "name", pattern)
        return read_kernels(make_request(self._source, pattern, self._arch, flags))

    def kernel(self, name: str, built: Compiled) -> Kernel:
        select(name, built.names, "the CuPy source")
        if name not in built.names:
            raise RegwiseError(
                f"the CuPy source has no kernel with the symbol `{name}`",
                help='declare it `extern "C"`',
            )
        options = [word for word in self._options() if word.startswith(_FOR_PTXAS)]
        return replace(as_built(name, built, "CuPy's NVRTC", options), source=self._source)

    def compile(self, *extra: str, only_ptx: bool = False) -> Compiled:
        arch = self._arch.replace("sm_", "compute_") if only_ptx else self._arch
        options = [*self._options(), *_ADDED_BY_CUPY, f"-arch={arch}", *extra]
        program = nvrtc.createProgram(read_text(self._source), str(self._source), (), ())
        try:
            for expression in self._expressions:
                nvrtc.addNameExpression(program, expression)
            nvrtc.compileProgram(program, tuple(options))
            cubin = None if only_ptx else nvrtc.getCUBIN(program)
            ptx = nvrtc.getPTX(program).decode(errors="replace").rstrip("\0")
        except nvrtc.NVRTCError:
            raise RegwiseError(
                "NVRTC cannot compile the CuPy source", detail=nvrtc.getProgramLog(program).strip()
            ) from None
        finally:
            nvrtc.destroyProgram(program)
        return Compiled(cubin and _whole(cubin), ptx)

    def _options(self) -> Sequence[str]:
        return tuple(assemble_cupy_compiler_options(self._target.options))


def _whole(cubin: bytes) -> bytes:
    """CuPy takes a cubin for a C string, and drops its last byte, which is zero."""
    return cubin + bytes(-len(cubin) % 8)


def _source_file(code: str) -> Path:
    """If a caller's file holds the text, the copy is padded so that the line numbers agree."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        name = frame.f_code.co_filename
        before, found, _ = "".join(linecache.getlines(name)).partition(code)
        if found:
            return keep_source(f"{Path(name).name}.cu", "\n" * before.count("\n") + code)
    return keep_source("kernel.cu", code)
