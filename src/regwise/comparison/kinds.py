"""What kind of input a path is, as one side of a comparison."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from regwise.binary.cubin import is_cubin
from regwise.binary.files import Binary, Mapping, find_binaries
from regwise.binary.images import HEAD_BYTES, is_container
from regwise.comparison.saved import is_saved_report
from regwise.inputs.triton_cache import is_triton_cache
from regwise.model.errors import RegwiseError
from regwise.model.recording import MANIFEST

Kind = Literal["source", "sources", "ready", "binaries", "saved"]
"""`ready`: a cubin, a recording, Triton's cache or a framework's object."""

SOURCE_SUFFIXES = (".cu", ".cl", ".ptx")


def kind_of(path: Path) -> Kind:
    if path.is_dir():
        if (path / MANIFEST).is_file() or is_triton_cache(path):
            return "ready"
        return "binaries" if _has_device_code(path) or not any(sources_in(path)) else "sources"
    if is_saved_report(path):
        return "saved"
    if not path.is_file():  # a pipe can be read only once, and what is missing is reported later
        return "source"
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    return "ready" if is_cubin(head) else "binaries" if is_container(head) else "source"


def _has_device_code(folder: Path) -> bool:
    for binary in find_binaries([folder]):
        with contextlib.suppress(RegwiseError):
            if isinstance(binary, Binary) and any(Mapping(binary).images()):
                return True
    return False


def sources_in(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files) if name.endswith(SOURCE_SUFFIXES))
