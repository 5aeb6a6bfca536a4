"""A build: the kernels of any input, a folder or a saved report, with what their cubins state."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from regwise.analysis.subject import Subject
from regwise.comparison.binaries import Binaries, ptxas_version_of
from regwise.comparison.compiled import Compiled
from regwise.comparison.kinds import SOURCE_SUFFIXES, Kind, kind_of, sources_in
from regwise.comparison.member import Member
from regwise.comparison.saved import read_saved_report
from regwise.hardware.architectures import is_chosen
from regwise.inputs.kinds import is_source
from regwise.inputs.objects import request_for
from regwise.inputs.request import Request
from regwise.model.errors import RegwiseError
from regwise.model.report import KernelReport
from regwise.model.scan import Problem
from regwise.scanning.scan import scan
from regwise.storage.text import printable
from regwise.toolchain.compile_commands import DatabaseChoice, find_commands
from regwise.toolchain.nvcc import architectures_of

_Target = tuple[object, Sequence[str]]


class Options(NamedTuple):
    arch: str | None
    block: int | None
    flags: Sequence[str]
    database: DatabaseChoice


class Build:
    """Making one only tells what kind of input it is. `read` does the work."""

    def __init__(self, target: object) -> None:
        self._target = target
        self._path = Path(target) if isinstance(target, str | os.PathLike) else None
        self.name = printable(self._path) if self._path else type(target).__name__
        self.members: list[Member] = []
        self.problems: list[Problem] = []
        self.notes: list[str] = []
        self.ptxas_version: str | None = None
        self._kind: Kind = kind_of(self._path) if self._path else "ready"

    @property
    def is_compiled_here(self) -> bool:
        """Whether flags and a toolkit can change it."""
        return self._kind in ("source", "sources")

    @property
    def is_one_source(self) -> bool:
        return self._kind == "source"

    def read(self, options: Options) -> None:
        path = self._path
        if path is None or self._kind == "ready":
            self._compile([(self._target, ())], options)
        elif self._kind == "source":
            self._compile([(path, options.flags)], options)
        elif self._kind == "sources":
            self._compile(_with_flags(list(sources_in(path)), options.flags), options)
        elif self._kind == "saved":
            self._recall(path, options)
        else:
            self._scan(path, options)
        self._prefer_linked_code()

    def flags_in_its_build(self, options: Options) -> Sequence[str] | None:
        """For one file of CUDA source that a `compile_commands.json` knows."""
        path = self._path
        if not (self.is_one_source and path and path.is_file()):
            return None
        if not find_commands(path, options.database, may_lack=True):
            return None
        request = request_for(path, None, options.arch, options.flags, None, options.database)
        return request.flags if request.command else None

    def _compile(self, targets: Sequence[_Target], options: Options) -> None:
        requests = [request for target in targets for request in _requests(target, options)]
        self.notes += dict.fromkeys(note for request in requests for note in request.notes[:1])
        versions = set()
        with ThreadPoolExecutor(max_workers=len(os.sched_getaffinity(0))) as pool:
            results = pool.map(partial(Compiled, block=options.block), requests)
            for request, compiled in zip(requests, results, strict=True):
                file = printable(request.path)
                unit = _unit((self.name,), file, None)
                for subject in compiled.subjects:
                    load = partial(_as_it_is, subject)
                    self.members.append(Member(subject.outline, file, unit, load, compiled.study))
                    versions.add(subject.ptxas_version)
        self.ptxas_version = sole_version(versions)

    def _scan(self, path: Path, options: Options) -> None:
        found = scan(path, arch=options.arch, block=options.block)
        binaries = Binaries(options.block, options.database)
        self.problems += found.problems
        self._note_uncounted(found.kernels)
        versions = set(map(ptxas_version_of, {kernel.file for kernel in found.kernels}))
        self.ptxas_version = sole_version(versions)
        self.members += (
            Member(
                kernel,
                kernel.file,
                _unit(found.paths, kernel.file, kernel.member),
                partial(binaries.load, kernel),
                partial(binaries.study, kernel),
            )
            for kernel in found.kernels
            if _is_counted(kernel)
        )

    def _recall(self, path: Path, options: Options) -> None:
        saved = read_saved_report(path)
        kernels = [k for k in saved.kernels if is_chosen(k.arch, options.arch)]
        if saved.kernels and not kernels:
            archs = ", ".join(sorted({kernel.arch for kernel in saved.kernels}))
            raise RegwiseError(f"{path} has no kernel for {options.arch}", f"it is for {archs}")
        self.ptxas_version = saved.ptxas_version
        self._note_uncounted(kernels)
        self.members += (
            Member(kernel, self.name, _unit(saved.paths, kernel.file, kernel.member))
            for kernel in kernels
            if _is_counted(kernel)
        )

    def _note_uncounted(self, kernels: Iterable[KernelReport]) -> None:
        if names := {kernel.short_name for kernel in kernels if not _is_counted(kernel)}:
            more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
            self.notes.append(
                f"{self.name} has `{min(names)}`{more} only as PTX, or for an architecture that "
                "regwise does not know; those are left out"
            )

    def _prefer_linked_code(self) -> None:
        """Only what comes out of a device link tells the truth."""
        linked = {(m.figures.name, m.figures.arch) for m in self.members if m.report.final}
        self.members = [
            member
            for member in self.members
            if member.report.final or (member.figures.name, member.figures.arch) not in linked
        ]
        # Of a kernel's copies the first is reported, and an object's name leads to its source.
        self.members.sort(key=lambda member: not (member.unit or member.file).endswith(".o"))
        if not all(member.report.final for member in self.members):
            self.notes.append(
                f"{self.name} has relocatable code, whose counts the device link may raise; "
                "give what it is linked into"
            )


def sole_version(versions: set[str | None]) -> str | None:
    return next(iter(versions)) if len(versions) == 1 else None


def _with_flags(files: Sequence[Path], flags: Sequence[str]) -> list[_Target]:
    """No two of the compilers share their flags, so the first kind that is there gets them."""
    first = min((file.suffix for file in files), key=SOURCE_SUFFIXES.index)
    return [(file, flags if file.suffix == first else ()) for file in files]


def _requests(target: _Target, options: Options) -> list[Request]:
    """One for each architecture that its flags name."""
    request = request_for(target[0], None, options.arch, target[1], None, options.database)
    if request.arch or request.kernels or not is_source(request):
        return [request]
    archs = architectures_of(request.unit, request.flags)
    return [replace(request, arch=arch) for arch in archs] if len(archs) > 1 else [request]


def _as_it_is(subject: Subject) -> Subject:
    return subject


def _is_counted(kernel: KernelReport) -> bool:
    return kernel.launch is not None and kernel.occupancy is not None


@lru_cache(maxsize=256)
def _unit(roots: tuple[str, ...], file: str, member: str | None) -> str:
    within = (Path(file).relative_to(root) for root in roots if Path(file).is_relative_to(root))
    return "/".join([*next(within, Path()).parts, *filter(None, [member])])
