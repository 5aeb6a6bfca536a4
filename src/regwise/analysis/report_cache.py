"""Finished reports on disk, for as long as nothing that they were made from changes."""

import contextlib
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from regwise.hardware.gpus import default_arch
from regwise.inputs.kinds import is_cubin, is_opencl, is_source
from regwise.inputs.request import Request
from regwise.inputs.source_stamp import source_stamp
from regwise.model.errors import RegwiseError
from regwise.model.report import Report
from regwise.storage import cache
from regwise.toolchain.tools import find_tool

_PACKAGE = Path(__file__).parents[1]


class _Entry(Struct, frozen=True):
    compilation: str
    """For source, what stands for its headers, its flags and its compiler."""
    stamps: dict[bytes, str]
    """Of the other files that went into it."""
    report: Report


class ReportCache:
    """The one entry for a request. `options` is whatever else shapes the report."""

    def __init__(self, request: Request, options: tuple[object, ...]) -> None:
        self._request = request
        self._is_source = is_source(request)
        self._started = time.time_ns()
        asked = Path.cwd(), request.path, request.pattern, request.arch, request.flags, options
        build = request.command, request.other_commands, request.notes
        # Asking the driver for its GPU is slow, and so is finding ptxas. A cubin needs neither.
        is_compiled = is_cubin(request)
        arch = request.arch or ("" if self._is_source or is_compiled else default_arch())
        tools = _tools(["nvdisasm"] if is_compiled else ["ptxas", "nvdisasm"])
        self._key = cache.cache_key(
            request.content, repr((asked, build)), arch, *tools, *_own_stamps()
        )

    def recall(self) -> Report | None:
        stored = cache.load("report", self._key)
        if stored is None:
            return None
        entry = msgspec.msgpack.decode(stored, type=_Entry)
        is_current = entry.compilation == self._compilation()
        return entry.report if is_current and entry.stamps == _stamps(entry.stamps) else None

    def keep(self, report: Report, files: Sequence[str]) -> None:
        """`files` are those that the report may quote. A flag may name one too: `-optf=FILE`."""
        words = [word for flag in self._request.flags for word in re.split("[=,@]", flag)]
        paths = [*map(Path, files), *(Path(word) for word in words if os.path.isfile(word))]  # noqa: PTH113
        compilation = self._compilation()
        # A file that was saved in the meantime may be newer than what was read.
        if compilation is None or any(_changed_at(path) >= self._started for path in paths):
            return
        entry = _Entry(compilation, _stamps(map(os.fsencode, paths)), report)
        with contextlib.suppress(UnicodeEncodeError):  # a path in it is not UTF-8
            cache.store("report", self._key, msgspec.msgpack.encode(entry))

    def _compilation(self) -> str | None:
        if is_opencl(self._request):
            from regwise.inputs.opencl import opencl_stamp

            return opencl_stamp(self._request)
        return source_stamp(self._request) if self._is_source else ""


def _stamps(names: Iterable[bytes]) -> dict[bytes, str]:
    return {name: cache.file_stamp(Path(os.fsdecode(name))) for name in names}


def _changed_at(path: Path) -> int:
    try:
        return path.stat().st_ctime_ns
    except OSError:
        return 0


def _tools(names: Sequence[str]) -> Iterator[str]:
    """Those that there are: a fragment of PTX can be explained without any."""
    for name in names:
        with contextlib.suppress(RegwiseError):
            tool = find_tool(name)
            yield f"{tool} {cache.file_stamp(tool.path)}"


def _own_stamps() -> Iterator[str]:
    """A version number would miss an edit to a checkout."""
    for folder, folders, files in os.walk(_PACKAGE):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for name in sorted(files):
            status = os.stat(f"{folder}/{name}")  # noqa: PTH116, since pathlib takes five times as long
            yield f"{status.st_size} {status.st_ctime_ns}"
