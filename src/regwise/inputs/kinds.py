"""Telling what a file is, and handing it to the reader for that kind.

Content decides where it can: a cubin and a PTX module announce themselves. Source and a fragment
of PTX do not, so there the name decides, and failing that a few telltale words.
"""

import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from regwise.binary import elf
from regwise.binary.images import HEAD_BYTES, is_container
from regwise.hardware.architectures import architecture
from regwise.inputs.request import Request
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.storage.cache import file_stamp
from regwise.storage.sizes import read_at_most

SIZE_LIMIT_BYTES = 256 * 2**20

_BY_SUFFIX = {
    ".cl": "opencl",
    ".ocl": "opencl",
    ".ptx": "ptx",
    **dict.fromkeys([".cu", ".cuh", ".c", ".cc", ".cpp", ".cxx", ".h", ".hpp"], "source"),
}
_OTHER_LANGUAGES = {".ll": "LLVM IR", ".hip": "HIP"}
_PTX_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|//.*|/\*(?s:.*?)\*/)*+\.version\s")
_SOURCE_WORDS = re.compile(rb"__global__|^[ \t]*#[ \t]*include\b", re.MULTILINE)
_PTX_WORDS = re.compile(rb"\.(?:reg|entry|[bsuf](?:16|32|64))\s")
_WHAT_IS_READ = "regwise reads CUDA source, OpenCL C, PTX, cubins, and programs and libraries"


def make_request(
    path: Path, pattern: str | None, arch: str | None, flags: Sequence[str]
) -> Request:
    if arch is not None:
        architecture(arch)
    return Request(path=path, content=_read(path), pattern=pattern, arch=arch, flags=tuple(flags))


def read_kernels(request: Request) -> list[Kernel]:
    """Each kind has a module with a function `read_KIND`, imported only when it is needed."""
    kind = _kind_of(request.path, request.content)
    reader = getattr(import_module(f"regwise.inputs.{kind}"), f"read_{kind}")
    return list(reader(request))


def is_source(request: Request) -> bool:
    return _kind_of(request.path, request.content) == "source"


def is_cubin(request: Request) -> bool:
    return _kind_of(request.path, request.content) == "cubin"


def is_opencl(request: Request) -> bool:
    return _kind_of(request.path, request.content) == "opencl"


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            if is_container(head := file.peek(HEAD_BYTES)[:HEAD_BYTES]):
                return head + _stamps(path)
            content = read_at_most(file, SIZE_LIMIT_BYTES, "give one module at a time")
    except OSError as error:
        raise RegwiseError(f"cannot read {path}: {error.strerror}", help=_WHAT_IS_READ) from None
    if not content or content.isspace():
        raise RegwiseError(f"{path} is empty", help=_WHAT_IS_READ)
    return content


def _stamps(container: Path) -> bytes:
    """These stand for its content in a cache's key: a library is too large to read for that."""
    from regwise.binary.files import Binary, find_binaries

    found = find_binaries([container])
    paths = {container, *(each.path for each in found if isinstance(each, Binary))}
    return " ".join(map(file_stamp, sorted(paths))).encode()


def _kind_of(path: Path, content: bytes) -> str:
    suffix = path.suffix.lower()
    if is_container(content[:HEAD_BYTES]):
        return "container"
    if content.startswith(elf.MAGIC):
        return "cubin"
    if _PTX_HEADER.match(content):
        return "ptx"
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise RegwiseError(f"{path} is UTF-16, which nvcc does not read", help="save it as UTF-8")
    if suffix == ".cubin":
        raise RegwiseError(
            f"{path} is not a cubin: it has no ELF header", help="make one with `nvcc -cubin`"
        )
    if suffix == ".py":
        raise RegwiseError(
            f"{path} is Python, whose kernels exist only once it runs",
            help="call regwise.explain(kernel) in it; or, for Triton, give ~/.triton/cache",
        )
    if suffix in _OTHER_LANGUAGES:
        raise RegwiseError(
            f"{path} is {_OTHER_LANGUAGES[suffix]}, by its name",
            help=f"{_WHAT_IS_READ}; give the PTX that its compiler makes",
        )
    if b"\0" not in content.rstrip(b"\0"):
        if suffix in _BY_SUFFIX:
            return _BY_SUFFIX[suffix]
        if _SOURCE_WORDS.search(content):
            return "source"
        if _PTX_WORDS.search(content):
            return "ptx"
    raise RegwiseError(
        f"{path} is not CUDA source, PTX or a cubin", help="give a .cu, .cl, .ptx or .cubin file"
    )
