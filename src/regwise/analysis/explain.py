"""`regwise.explain`: from a file to a report."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from regwise.analysis.subject import Subject, prepare_subjects
from regwise.hardware.architectures import MAX_BLOCK_THREADS
from regwise.inputs.kinds import load_kernels
from regwise.model.errors import RegwiseError
from regwise.model.report import KernelReport, Report
from regwise.sass.disassembly import disassemble
from regwise.sass.syntax import Function

_FEW_KERNELS = 3

_BATCH_BYTES = 16 * 8000
"""As much machine code as takes nvdisasm about twice as long to list as it takes to start."""


def explain(
    path: str | os.PathLike[str],
    *,
    kernel: str | None = None,
    arch: str | None = None,
    block: int | None = None,
    dynamic_shared_bytes: int = 0,
    flags: Sequence[str] = (),
    overview: bool = False,
) -> Report:
    """Report on the kernels of a CUDA source file, a PTX file or a cubin.

    `kernel` is a glob on their names. `flags` are nvcc's for source and ptxas's for PTX. With
    `overview` and more than three kernels, only the first in rank has its code read; the rest get
    what the cubin states, which takes next to no time. Bad input raises `RegwiseError`.
    """
    if block is not None and not 1 <= block <= MAX_BLOCK_THREADS:
        raise RegwiseError(f"a block cannot have {block} threads", f"give 1 to {MAX_BLOCK_THREADS}")
    if dynamic_shared_bytes < 0:
        raise RegwiseError(f"dynamic shared memory cannot be {dynamic_shared_bytes} bytes")
    kernels = load_kernels(Path(path), pattern=kernel, arch=arch, flags=flags)
    subjects = prepare_subjects(kernels, block, dynamic_shared_bytes)
    subjects.sort(key=lambda subject: _rank(subject.outline))
    in_brief = overview and len(subjects) > _FEW_KERNELS and kernels[0].cubin is not None
    chosen = subjects[:1] if in_brief else subjects
    with ThreadPoolExecutor(max_workers=len(os.sched_getaffinity(0))) as pool:
        reports = [report for batch in pool.map(_detail, _batches(chosen)) for report in batch]
    return Report(
        file=os.fsencode(path).decode(errors="replace"),
        ptxas_version=subjects[0].ptxas_version,
        kernels=(*sorted(reports, key=_rank), *(s.outline for s in subjects[len(chosen) :])),
    )


def _rank(report: KernelReport) -> tuple[bool, int, int, int, str]:
    spills, registers = report.spills, report.registers
    # Where spills are unknown, the stack is the best sign of them.
    local = (spills.store_bytes, spills.load_bytes)
    sizes = [report.stack_bytes] if None in local else [*local]
    sizes += spills.shared_store_bytes, spills.shared_load_bytes
    return (
        report.occupancy is None or report.occupancy.blocks > 0,
        -sum(filter(None, sizes)),
        -(registers.allocated or registers.live or 0),
        -(report.stack_bytes or 0),
        report.short_name,
    )


def _batches(subjects: Sequence[Subject]) -> Iterator[list[Subject]]:
    """Kernels of one cubin, in groups that are worth a run of nvdisasm."""
    by_cubin: dict[bytes | None, list[Subject]] = {}
    for subject in subjects:
        by_cubin.setdefault(subject.kernel.cubin, []).append(subject)
    for group in by_cubin.values():
        batch: list[Subject] = []
        size = 0
        for subject in group:
            batch.append(subject)
            size += sum(len(routine.code) for routine in subject.routines)
            if size >= _BATCH_BYTES or subject is group[-1]:
                yield batch
                batch, size = [], 0


def _detail(batch: list[Subject]) -> list[KernelReport]:
    sections: dict[str, list[Function]] = {}
    if cubin := batch[0].kernel.cubin:
        symbols = [routine.symbol for subject in batch for routine in subject.routines]
        for function in disassemble(cubin, symbols):
            sections.setdefault(function.section, []).append(function)
    return [subject.in_detail(sections) for subject in batch]
