"""Triton's cache: the folder of one compiled kernel, or the folder that holds those."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from regwise.inputs.framework_build import Compiled, as_built, with_cells_kept, with_lines
from regwise.inputs.request import Request
from regwise.inputs.selection import select
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.storage.text import read_text

_FIRST_FILE = re.compile(r'(?m)^\s*\.file\s+1\s+"([^"]+)"')
_HEADING = re.compile(r"(?m)^\s*tt\.func public @.*$")
_PARAMETER = re.compile(r"%([\w.]+): ")


class Metadata(Struct, frozen=True):
    """The part of Triton's own that matters here."""

    name: str
    shared: int
    num_warps: int
    num_stages: int | None = None
    enable_fp_fusion: bool = True
    ptx_options: str | None = None


def read_object(folder: Path, request: Request) -> list[Kernel]:
    entries = list(_entries(folder))
    if not entries:
        raise RegwiseError(
            f"{folder} is a folder, and neither a recording nor Triton's cache for NVIDIA",
            help="give one source or binary; `regwise scan` ranks the kernels of a build's folder",
        )
    names = list(dict.fromkeys(metadata.name for _, metadata in entries))
    chosen = select(request.pattern, names, str(folder))
    return [
        _read_entry(path, metadata, request.arch, is_alone=len(entries) == 1)
        for path, metadata in entries
        if metadata.name in chosen
    ]


def is_triton_cache(folder: Path) -> bool:
    return any(_entries(folder))


def triton_kernel(metadata: Metadata, built: Compiled, ttir: str, arch: str | None) -> Kernel:
    """Triton always compiles with line information."""
    options = ["-lineinfo", *(metadata.ptx_options or "").split()]
    options += [] if metadata.enable_fp_fusion else ["--fmad=false"]
    kernel = as_built(metadata.name, built, "Triton", options, arch)
    if built.ptx and with_cells_kept(built.ptx) != built.ptx:
        kernel = with_lines(kernel, built)
    source = _FIRST_FILE.search(kernel.ptx or "")
    return replace(
        kernel,
        language="triton",
        source=Path(source[1]) if source else None,
        dynamic_shared_bytes=metadata.shared,
        parameters=_parameters(ttir),
    )


def setting_in_words(metadata: Metadata) -> str:
    return f"num_warps={metadata.num_warps}, num_stages={metadata.num_stages}"


def _parameters(ttir: str) -> tuple[str, ...]:
    """The source will not do: Triton also leaves out arguments that are 1 or None."""
    heading = _HEADING.search(ttir)
    names = _PARAMETER.findall(heading[0]) if heading else []
    if heading and "tensordesc" in heading[0]:  # each becomes several parameters
        names = []
    return tuple("" if re.fullmatch(r"arg\d+", name) else name for name in names) or ("",)


def _entries(folder: Path) -> Iterator[tuple[Path, Metadata]]:
    for cubin in sorted([*folder.glob("*.cubin"), *folder.glob("*/*.cubin")]):
        try:
            yield cubin, msgspec.json.decode(cubin.with_suffix(".json").read_bytes(), type=Metadata)
        except (OSError, msgspec.DecodeError):
            continue  # another program's cubin, or a compile that is still under way


def _read_entry(cubin: Path, metadata: Metadata, arch: str | None, *, is_alone: bool) -> Kernel:
    def text(suffix: str) -> str:
        path = cubin.with_suffix(suffix)
        return read_text(path) if path.is_file() else ""

    try:
        built = Compiled(cubin.read_bytes(), text(".ptx") or None)
        kernel = triton_kernel(metadata, built, text(".ttir"), arch)
    except RegwiseError as error:
        raise RegwiseError(f"{cubin}: {error.message}", error.help, error.detail) from None
    notes = [] if is_alone else [f"{setting_in_words(metadata)}, from {cubin.parent}"]
    source = kernel.source
    if source and source.is_file() and source.stat().st_mtime > cubin.stat().st_mtime:
        notes.append(f"{source} was saved after this was compiled, so lines and names may be off")
    return replace(kernel, notes=(*notes, *kernel.notes))
