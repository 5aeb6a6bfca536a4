"""The kernels of one file, ranked, and a report on as many of them as is asked for."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.rules import find_all
from regwise.analysis.findings.trials import Trials
from regwise.analysis.ranking import rank
from regwise.analysis.study import Study
from regwise.analysis.subject import Subject, prepare_subjects
from regwise.hardware.terms import in_terms
from regwise.inputs.kinds import is_source, read_kernels
from regwise.inputs.request import Request
from regwise.model.report import KernelReport, Report
from regwise.naming.twin.compiling import start_twin
from regwise.sass.disassembly import disassemble
from regwise.storage.text import printable

Item = TypeVar("Item", Subject, Study)

_FEW_KERNELS = 3

_BATCH_BYTES = 16 * 8000
"""As much machine code as takes nvdisasm about twice as long to list as it takes to start."""


class Tour(NamedTuple):
    """The first `kernels` in rank get a full report, and a `visit` while their code is in hand."""

    kernels: int
    visit: Callable[[Study, KernelReport], None]


class Survey:
    """Making one compiles the file, with its debug twin beside it."""

    def __init__(
        self,
        request: Request,
        block: int | None,
        dynamic_shared_bytes: int,
        *,
        with_names: bool = True,
    ) -> None:
        self._request = request
        self._twin = None
        if with_names and not request.kernels and is_source(request):
            self._twin = start_twin(request.unit, request.flags, request.arch)
        try:
            kernels = request.kernels or read_kernels(request)
            self._subjects = prepare_subjects(kernels, block, dynamic_shared_bytes)
        except BaseException:
            if self._twin:
                self._twin.cancel()
            raise
        self._subjects.sort(key=lambda subject: rank(subject.outline))
        self._trials = Trials(request.flags)

    def studies(self) -> list[Study]:
        """In order of rank. None has read its code yet."""
        return [Study(subject, self._twin) for subject in self._subjects]

    def report(self, *, overview: bool, tour: Tour | None = None) -> Report:
        subjects, detail = self._subjects, partial(self._detail, tour=tour)
        in_brief = overview and len(subjects) > _FEW_KERNELS and subjects[0].cubin is not None
        chosen = subjects[: tour.kernels if tour else 1] if in_brief else subjects
        with ThreadPoolExecutor(max_workers=len(os.sched_getaffinity(0))) as pool:
            reports = [each for batch in pool.map(detail, _batches(chosen)) for each in batch]
        return self._holding(
            [*sorted(reports, key=rank), *(s.outline for s in subjects[len(chosen) :])]
        )

    def outline(self) -> Report:
        """Only what the cubin states."""
        return self._holding([subject.outline for subject in self._subjects])

    def _holding(self, kernels: Sequence[KernelReport]) -> Report:
        return Report(
            file=printable(self._request.path),
            ptxas_version=self._subjects[0].ptxas_version,
            framework=self._request.framework,
            kernels=tuple(kernels),
        )

    def files_named(self) -> list[str]:
        """The sources that the PTX names, which a report may quote, and what it was linked with."""
        module, _ = self._subjects[0].read_ptx()
        linked = map(str, self._subjects[0].kernel.also_read)
        return [*(module.paths.values() if module else ()), *linked]

    def _detail(self, batch: list[Subject], tour: Tour | None) -> list[KernelReport]:
        studies = [Study(subject, self._twin) for subject in batch]
        disassemble_together(studies)
        reports = []
        for subject in batch:
            study = studies.pop(0)
            reports.append(self._with_findings(study))
            if tour and subject in self._subjects[: tour.kernels]:
                tour.visit(study, reports[-1])
        return reports

    def _with_findings(self, study: Study) -> KernelReport:
        report = study.report
        if study.kernel.cubin is None:
            return report
        findings = find_all(Context(study, self._trials))
        said = study.notes_on_linking if any(f.code == "unlinked" for f in findings) else ()
        notes = tuple(note for note in report.notes if note not in said)
        say, registers = partial(in_terms, report.language), report.registers
        return replace(
            report,
            registers=replace(registers, why=registers.why and say(registers.why)),
            findings=findings,
            notes=tuple(note if note in study.kernel.notes else say(note) for note in notes),
        )


def disassemble_together(studies: Sequence[Study]) -> None:
    """Start nvdisasm for these, in far fewer runs than one each, and return at once."""
    pool = ThreadPoolExecutor(max_workers=len(os.sched_getaffinity(0)))
    for batch in _batches(studies):
        if cubin := batch[0].kernel.cubin:
            symbols = [routine.symbol for study in batch for routine in study.routines]
            listing = pool.submit(disassemble, cubin, symbols)
            for study in batch:
                study.listing = listing
    pool.shutdown(wait=False)


def _batches(subjects: Sequence[Item]) -> Iterator[list[Item]]:
    """Kernels of one cubin, in groups that are worth a run of nvdisasm."""
    by_cubin: dict[bytes | None, list[Item]] = {}
    for subject in subjects:
        by_cubin.setdefault(subject.kernel.cubin, []).append(subject)
    for group in by_cubin.values():
        batch: list[Item] = []
        size = 0
        for subject in group:
            batch.append(subject)
            size += sum(len(routine.code) for routine in subject.routines)
            if size >= _BATCH_BYTES or subject is group[-1]:
                yield batch
                batch, size = [], 0
