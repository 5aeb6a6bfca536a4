"""Finding NVIDIA's tools and the C++ compiler.

Register counts depend on the compiler's version, so the user's own toolkit comes first: CUDA_HOME,
CUDA_PATH, PATH, /usr/local/cuda, and only then the wheels from PyPI.
"""

import functools
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from regwise.model.errors import RegwiseError
from regwise.storage.cache import cache_key, file_stamp, load, store
from regwise.storage.scratch import scratch_folder
from regwise.toolchain import wheels
from regwise.toolchain.running import run_tool

TOOLKIT_VARIABLES = ("CUDA_HOME", "CUDA_PATH")
DEFAULT_TOOLKIT = Path("/usr/local/cuda")
INSTALL_CXX = "sudo apt install g++  # or: sudo dnf install gcc-c++"

_VERSION = re.compile(r"\bV(\d+\.\d+\.\d+)|\s(\d+\.\d+\.\d+)\b")
_PROBE_SECONDS = 60


class Tool(Struct, frozen=True):
    name: str
    path: Path
    version: str
    """As `13.0.88`."""

    @property
    def release(self) -> tuple[int, ...]:
        """As `(13, 0)`. The tools of one toolkit share this, and differ in the third number."""
        return version_numbers(self.version)[:2]


class Cupti(Struct, frozen=True):
    include_directories: tuple[Path, ...]
    """They hold `cupti.h` and `cuda.h`."""
    library: Path


def find_tool(name: str) -> Tool:
    """Find `nvcc`, `ptxas`, `nvdisasm`, `cuobjdump` or `c++`, or say how to install it."""
    match name:
        case "nvcc":
            return _find_nvcc()
        case "ptxas":
            return _find_ptxas()
        case "nvdisasm" | "cuobjdump":
            return _find_reader(name)
        case "c++":
            return _find_cxx()
    raise ValueError(f"unknown tool: {name}")


def tool_at(name: str, path: Path) -> Tool | None:
    """None unless it is a program that tells its version."""
    return next(_working(name, [path] if shutil.which(path) else []), None)


def find_cupti() -> Cupti:
    """CUPTI's headers and its library, both from one place, since their structures must agree."""
    toolkit = _nvcc_toolkit()
    roots = _unique([*toolkit, *_named_toolkits(), DEFAULT_TOOLKIT, *wheels.toolkit_roots()])
    for root in roots:
        for place in (root / "extras/CUPTI", root):
            headers = _include_directory([place], "cupti.h")
            libraries = _matching(place, ("lib64", "lib", "targets/*/lib"), "libcupti.so*")
            cuda_headers = _include_directory([root, *roots], "cuda.h")
            if headers and libraries and cuda_headers:
                return Cupti(tuple(_unique([headers, cuda_headers])), libraries[0])
    release = _find_nvcc().release if toolkit else None
    raise RegwiseError(
        "CUPTI, NVIDIA's tracing library, was not found",
        help=wheels.install_toolkit(wheels.CUPTI_COMPONENTS, release),
    )


def toolkit_directory() -> Path:
    """The folder above the `bin` that really holds nvcc, which on PATH is often only a wrapper."""
    nvcc = _find_nvcc().path
    return (_nvcc_home(nvcc) or nvcc.parent).parent


def version_numbers(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version))


def _find_nvcc() -> Tool:
    for path in _programs("nvcc", _search_path()):
        # Started through a link, nvcc looks for its profile beside the link and finds none.
        program = path.resolve() if path.is_symlink() and path.resolve().name == "nvcc" else path
        home = _nvcc_home(program)
        # Without a host compiler, nvcc tells its version but not its home.
        if version := _version(home / "nvcc" if home else program):
            return Tool("nvcc", program, version)
    raise RegwiseError("no working nvcc, the CUDA compiler, was found", wheels.install_toolkit())


def _find_ptxas() -> Tool:
    # nvcc too looks beside itself and then on PATH, which is where Debian puts ptxas.
    directories = [root / "bin" for root in _nvcc_toolkit()] + _search_path()
    if tool := next(_working("ptxas", _programs("ptxas", directories)), None):
        return tool
    raise RegwiseError("no working ptxas, the PTX assembler, was found", wheels.install_toolkit())


def _find_reader(name: str) -> Tool:
    """The newest one: it reads the cubins of older toolkits too, and has no say in the counts."""
    directories = [root / "bin" for root in _nvcc_toolkit()] + _search_path()
    tools = _working(name, _programs(name, directories))
    if tool := max(tools, key=lambda tool: tool.release, default=None):
        return tool
    raise RegwiseError(f"no working {name} was found", wheels.install(f"nvidia-cuda-{name}"))


def _find_cxx() -> Tool:
    names = (os.environ.get("CXX", ""), "c++", "g++", "clang++")
    paths = (Path(found).absolute() for name in names if (found := shutil.which(name)))
    if tool := next(_working("c++", paths), None):
        return tool
    raise RegwiseError("no working C++ compiler was found", INSTALL_CXX)


def _nvcc_toolkit() -> list[Path]:
    """The toolkit of the chosen nvcc, or nothing: binaries can be read without a compiler."""
    try:
        return [toolkit_directory()]
    except RegwiseError:
        return []


def _named_toolkits() -> list[Path]:
    values = (os.environ.get(name) for name in TOOLKIT_VARIABLES)
    return [Path(value).absolute() for value in values if value]


def _search_path() -> list[Path]:
    return [
        *(root / "bin" for root in _named_toolkits()),
        *(Path(directory).absolute() for directory in os.get_exec_path()),
        *(root / "bin" for root in (DEFAULT_TOOLKIT, *wheels.toolkit_roots())),
    ]


def _programs(name: str, directories: Iterable[Path]) -> Iterator[Path]:
    paths = (directory / name for directory in _unique(directories))
    return (path for path in paths if shutil.which(path))


def _working(name: str, paths: Iterable[Path]) -> Iterator[Tool]:
    return (Tool(name, path, version) for path in paths if (version := _version(path)))


def _version(path: Path) -> str | None:
    return _probe(path, file_stamp(path), ("--version",), _VERSION) or None


def _nvcc_home(nvcc: Path) -> Path | None:
    if (nvcc.parent / "nvcc.profile").exists():
        return nvcc.parent
    # A wrapper such as ccache's chooses its nvcc from PATH.
    stamp = file_stamp(nvcc) + os.environ.get("PATH", "")
    arguments = ("--dryrun", "-E", "-x", "cu", os.devnull)
    found = _probe(nvcc, stamp, arguments, re.compile(r"^#\$ _HERE_=(.+)$", re.MULTILINE))
    return Path(found) if found else None


@functools.cache
def _probe(path: Path, stamp: str, arguments: tuple[str, ...], answer: re.Pattern[str]) -> str:
    """What a tool says of itself, or "" if it is broken. Failures stay out of the disk cache."""

    key = cache_key(str(path), stamp, *arguments)
    if known := load("probe", key):
        return known.decode()
    try:
        with scratch_folder() as scratch:
            result = run_tool(path, arguments, timeout=_PROBE_SECONDS, scratch=scratch)
    except RegwiseError:
        return ""
    if found := answer.search(result.stdout + result.stderr):
        said = found[found.lastindex or 0]
        store("probe", key, said.encode())
        return said
    return ""


def _include_directory(roots: Iterable[Path], header: str) -> Path | None:
    folders = ("include", "targets/*/include")
    return next((path.parent for root in roots for path in _matching(root, folders, header)), None)


def _matching(root: Path, folders: Iterable[str], pattern: str) -> list[Path]:
    return [path for folder in folders for path in sorted(root.glob(f"{folder}/{pattern}"))]


def _unique(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(paths))
