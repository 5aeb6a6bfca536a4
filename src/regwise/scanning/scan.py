"""`regwise.scan`: from paths to ranked kernels."""

import contextlib
import os
import re
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, Future
from functools import cache, partial
from pathlib import Path
from typing import Any

from regwise.analysis.launch import check_block
from regwise.analysis.ranking import rank
from regwise.binary.files import reading_threads
from regwise.cluster.executor import cluster_workers
from regwise.hardware.architectures import arch_order
from regwise.inputs.selection import matches, no_match
from regwise.model.errors import RegwiseError
from regwise.model.scan import Order, Problem, Scan, ScannedKernel
from regwise.scanning.counts import counts_of
from regwise.scanning.remote import result_of, submit
from regwise.scanning.tasks import Result, Task, plan_scan
from regwise.storage.text import printable
from regwise.toolchain.demangle import demangle, demangle_together, short_name

_PROBLEMS_QUOTED = 10
_WHAT_IS_READ = (
    "scan reads programs, libraries, objects, archives, wheels, fatbins and cubins; "
    "for source or PTX, use `regwise explain`"
)
_ORDERS: dict[Order, Callable[[ScannedKernel], Any]] = {
    "spills": rank,
    "registers": lambda kernel: (-(kernel.registers.allocated or 0), rank(kernel)),
    "stack": lambda kernel: (-(kernel.stack_bytes or 0), rank(kernel)),
    "shared": lambda kernel: (-(kernel.shared_bytes or 0), rank(kernel)),
    "occupancy": lambda kernel: (_resident_share(kernel), rank(kernel)),
    "name": lambda kernel: (kernel.short_name, arch_order(kernel.arch)),
}


def scan(
    *paths: str | os.PathLike[str],
    kernel: str | None = None,
    arch: str | None = None,
    block: int | None = None,
    min_registers: int = 0,
    spilling: bool = False,
    sort: Order = "spills",
    dask: str | None = None,
) -> Scan:
    """Rank the kernels in programs, libraries, objects, archives, wheels, fatbins, cubins, folders.

    `kernel` is a glob on their names, and `arch` keeps one architecture: `sm_90` takes in `sm_90a`.
    `spilling` keeps those that spill, or may. The workers of the Dask scheduler at the address
    `dask` must see the files at the same paths. What is damaged is listed in `problems`, and the
    rest is read; `RegwiseError` is raised only if a path does not exist, no kernel has that name
    and architecture, or the cluster fails.
    """
    workers = reading_threads() if dask is None else cluster_workers(dask)
    return scan_on(workers, paths, kernel, arch, block, min_registers, spilling, sort)


def scan_on(
    workers: contextlib.AbstractContextManager[Executor],
    paths: Sequence[str | os.PathLike[str]],
    kernel: str | None = None,
    arch: str | None = None,
    block: int | None = None,
    min_registers: int = 0,
    spilling: bool = False,
    sort: Order = "spills",
) -> Scan:
    """`scan` on any executor, which is not started for a bad request."""
    _check(paths, arch, sort)
    check_block(block)
    is_named = cache(partial(matches, kernel)) if kernel is not None else None
    kernels: list[ScannedKernel] = []
    problems: list[Problem] = []
    names: dict[str, str] = {}
    other_archs: set[str] = set()
    found = 0
    with (
        workers as executor,
        contextlib.closing(_results(plan_scan(paths, arch), executor)) as results,
    ):
        for result in results:
            problems += result.problems
            other_archs |= result.other_archs
            found += sum(len(module.kernels) for module in result.modules)
            kernels += _records(result, block, names, is_named)
    shown = tuple(map(printable, paths))
    if not found:
        raise _nothing_found(", ".join(shown), arch, other_archs, problems)
    if kernel is not None and not kernels:
        raise no_match(kernel, list(names), ", ".join(shown))
    if min_registers or spilling:
        kernels = [each for each in kernels if _passes(each, min_registers, spilling)]
    kernels.sort(key=_ORDERS[sort])
    return Scan(paths=shown, found=found, problems=tuple(problems), kernels=tuple(kernels))


def _check(paths: Sequence[str | os.PathLike[str]], arch: str | None, sort: str) -> None:
    if not paths:
        raise RegwiseError("there is nothing to scan", help="give a path")
    for path in paths:
        try:
            Path(path).stat()
        except OSError as error:
            raise RegwiseError(f"cannot read {path}: {error.strerror}", _WHAT_IS_READ) from None
    # Not the table of architectures: a library may be built for older or newer ones.
    if arch is not None and not re.fullmatch(r"sm_\d+[af]?", arch):
        raise RegwiseError(f"unknown architecture `{arch}`", help="write it as sm_90")
    if sort not in _ORDERS:
        raise RegwiseError(f"cannot sort by `{sort}`", help=f"choose from {', '.join(_ORDERS)}")


def _results(work: Iterator[Task | Result], executor: Executor) -> Generator[Result, None, None]:
    """In the order of the files, so that no executor changes the answer."""
    pending: deque[tuple[Task, Future[Result]] | Result] = deque()
    try:
        for item in work:
            pending.append((item, submit(executor, item)) if isinstance(item, Task) else item)
        while pending:
            first = pending.popleft()
            yield first if isinstance(first, Result) else result_of(*first)
    finally:
        for left in pending:
            if not isinstance(left, Result):
                left[1].cancel()


def _records(
    result: Result, block: int | None, names: dict[str, str], is_named: Callable[[str], bool] | None
) -> Iterator[ScannedKernel]:
    """`names` gathers one copy of each name, which all its architectures then share."""
    demangle_together(name for module in result.modules for name, _, _, _ in module.kernels)
    for module in result.modules:
        for own, resources, spills, may_recurse in module.kernels:
            name = names.setdefault(own, own)
            if is_named is None or is_named(name):
                counts = counts_of(
                    module.arch, module.is_final, block, resources, spills, may_recurse
                )
                yield ScannedKernel(
                    name=name,
                    demangled=demangle(name),
                    short_name=short_name(name),
                    arch=module.arch,
                    final=counts.final,
                    detailed=False,
                    registers=counts.registers,
                    spills=counts.spills,
                    stack_bytes=counts.stack_bytes,
                    shared_bytes=counts.shared_bytes,
                    launch=counts.launch,
                    occupancy=counts.occupancy,
                    notes=counts.notes,
                    file=result.file,
                    member=module.member,
                )


def _passes(kernel: ScannedKernel, min_registers: int, spilling: bool) -> bool:
    spills = kernel.spills
    sizes = spills.store_bytes, spills.shared_store_bytes, spills.builtin_store_bytes
    may_spill = any(sizes) or (spills.store_bytes is None and kernel.shared_bytes is not None)
    return (kernel.registers.allocated or 0) >= min_registers and (may_spill or not spilling)


def _resident_share(kernel: ScannedKernel) -> float:
    """What is not known comes last."""
    return kernel.occupancy.warps / kernel.occupancy.max_warps if kernel.occupancy else 2.0


def _nothing_found(
    where: str, arch: str | None, other_archs: set[str], problems: Sequence[Problem]
) -> RegwiseError:
    lines = [str(problem) for problem in problems[:_PROBLEMS_QUOTED]]
    if len(problems) > _PROBLEMS_QUOTED:
        lines.append(f"and {len(problems) - _PROBLEMS_QUOTED:,} more")
    detail = "\n".join(lines) or None
    if other_archs:
        archs = ", ".join(sorted(other_archs, key=arch_order))
        return RegwiseError(f"{where} has no kernel for {arch}", f"it has code for {archs}", detail)
    if problems:
        return RegwiseError(f"no kernel could be read from {where}", detail=detail)
    return RegwiseError(f"{where} holds no compiled CUDA kernel", _WHAT_IS_READ)
