"""The sources in native/, compiled on first use so that the wheel is pure Python."""

from pathlib import Path

from regwise.model.errors import RegwiseError
from regwise.storage.cache import cache_key, cached, file_stamp
from regwise.storage.scratch import scratch_folder
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.ptxas import assemble
from regwise.toolchain.running import run_tool
from regwise.toolchain.tools import find_cupti, find_tool

_SOURCES = Path(__file__).parent / "native"
_FLAGS = ("-std=c++17", "-O1", "-fno-strict-aliasing", "-shared", "-fPIC", "-fvisibility=hidden")


def probes_cubin(arch: str) -> bytes:
    """A cubin, not PTX: a driver may be older than the toolkit."""
    compilation = compile_to_ptx(Path("probes.cu"), ["-std=c++17"], arch, cwd=_SOURCES)
    return assemble(compilation.ptx, compilation.recipe).cubin


def recorder_library() -> bytes:
    compiler, cupti = find_tool("c++"), find_cupti()
    arguments = [
        *_FLAGS,
        *(f"-I{directory}" for directory in cupti.include_directories),
        str(_SOURCES / "injection.cpp"),
        *(str(cupti.library), "-Xlinker", f"-rpath={cupti.library.parent}", "-pthread", "-ldl"),
    ]

    def compile_it() -> bytes:
        with scratch_folder() as scratch:
            library = scratch / "recorder.so"
            result = run_tool(compiler.path, [*arguments, "-o", library], scratch=scratch)
            if result.returncode != 0:
                raise RegwiseError(
                    f"{compiler.path} cannot compile the recorder",
                    detail=result.stderr.strip(),
                    help="it needs C++17 and the CUPTI of CUDA 12.5 or later; run `regwise doctor`",
                )
            return library.read_bytes()

    sources = (path.read_bytes() for path in sorted(_SOURCES.iterdir()))
    key = cache_key(str(compiler), file_stamp(cupti.library), *arguments, *sources)
    return cached("recorder", key, compile_it)
