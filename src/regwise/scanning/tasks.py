"""A scan as tasks that any executor can run: each names a file and ranges of it, and holds no code.

`run_task` needs only to see the file at the same path. It runs no tool and writes nothing that
lasts, so it may be run again if its worker dies.
"""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from msgspec import Struct

from regwise.binary.cubin import Cubin
from regwise.binary.files import Binary, Mapping, find_binaries
from regwise.binary.images import Damage, Image, ptx_kernels, read_image
from regwise.hardware.architectures import is_chosen
from regwise.model.errors import RegwiseError
from regwise.model.scan import Problem
from regwise.scanning.counts import Stated, read_stated

_TASK_BYTES = 32 << 20
"""Of cubins, once expanded: some 50 ms of work."""
_ONLY_LTO = "it holds only code for link-time optimisation; scan what it is linked into"


class Task(Struct, frozen=True):
    binary: Binary
    images: tuple[Image, ...] | None
    """None in a wheel, which has no ranges until the worker has expanded the file."""
    arch: str | None


class Module(Struct, frozen=True):
    """The kernels of one image. They lack readable names, which are long and often repeated."""

    member: str | None
    arch: str
    is_final: bool
    kernels: list[Stated]


class Result(Struct, frozen=True):
    file: str
    modules: list[Module]
    problems: list[Problem]
    other_archs: set[str]
    """Those that were passed over."""


def plan_scan(paths: Iterable[str | os.PathLike[str]], arch: str | None) -> Iterator[Task | Result]:
    """Reads headers only. What they settle alone comes after a file's tasks, as a result."""
    for found in find_binaries(paths):
        if isinstance(found, Problem):
            yield Result(found.file, [], [found], set())
        else:
            yield from _plan_file(found, arch)


def _plan_file(binary: Binary, arch: str | None) -> Iterator[Task | Result]:
    if binary.entry is not None:
        yield Task(binary, None, arch)
        return
    result = Result(binary.file, [], [], set())
    batch: list[Image] = []
    size = 0
    try:
        for image in _wanted(binary, Mapping(binary).images(), arch, result):
            batch.append(image)
            size += image.size
            if size >= _TASK_BYTES:
                yield Task(binary, tuple(batch), arch)
                batch, size = [], 0
    except RegwiseError as error:
        result.problems.append(binary.problem(error.message))
    if batch:
        yield Task(binary, tuple(batch), arch)
    yield result


def run_task(task: Task) -> Result:
    """Damage is part of the result, and raises nothing."""
    binary = task.binary
    result = Result(binary.file, [], [], set())
    try:
        mapping = Mapping(binary)
    except RegwiseError as error:
        result.problems.append(binary.problem(error.message))
        return result
    unreleased = 0
    for image in task.images or _wanted(binary, mapping.images(), task.arch, result):
        try:
            _read(mapping, image, task, result)
        except RegwiseError as error:
            where = (
                f"the {image.arch} {image.kind} at byte {image.offset:,}: " if image.arch else ""
            )
            result.problems.append(binary.problem(where + error.message, image.member))
        unreleased += image.size
        if unreleased >= _TASK_BYTES:
            mapping.release()
            unreleased = 0
    return result


def _read(mapping: Mapping, image: Image, task: Task, result: Result) -> None:
    content, member = read_image(mapping.data, image), task.binary.member(image.member)
    if image.kind == "ptx":
        assert image.arch
        kernels: list[Stated] = [(name, None, None, False) for name in ptx_kernels(content)]
        result.modules.append(Module(member, image.arch, False, kernels))
        return
    cubin = Cubin(content)
    arch = image.arch or cubin.arch
    if is_chosen(arch, task.arch):
        result.modules.append(Module(member, arch, not cubin.relocatable, read_stated(cubin, arch)))
    else:
        result.other_archs.add(arch)


def _wanted(
    binary: Binary, found: Iterable[Image | Damage], arch: str | None, result: Result
) -> Iterator[Image]:
    """Cubins, and the PTX of a module that has none. The rest is noted in `result`."""

    def intact() -> Iterator[Image]:
        for each in found:
            if isinstance(each, Damage):
                result.problems.append(binary.problem(each.message, each.member))
            else:
                yield each

    for _, group in groupby(intact(), attrgetter("module")):
        images = list(group)
        cubins = [image for image in images if image.kind == "cubin"]
        readable = cubins or [image for image in images if image.kind == "ptx"]
        if not readable:
            result.problems.append(binary.problem(_ONLY_LTO, images[0].member))
        for image in readable:
            if image.arch is None or is_chosen(image.arch, arch):
                yield image
            else:
                result.other_archs.add(image.arch)
