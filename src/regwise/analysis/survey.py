"""The kernels of one file, ranked, and a report on as many of them as is asked for."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

from regwise.analysis.listings import batches, start_listings
from regwise.analysis.ranking import FEW_KERNELS, rank
from regwise.analysis.subject import Subject, prepare_subjects
from regwise.inputs.kinds import is_source, read_kernels
from regwise.inputs.request import Request
from regwise.model.report import KernelReport, Report
from regwise.naming.twin.compiling import start_twin
from regwise.storage.text import printable

if TYPE_CHECKING:
    from regwise.analysis.study import Study


class Tour(NamedTuple):
    """The first `kernels` in rank get a full report, and a `visit` while their code is in hand."""

    kernels: int
    visit: Callable[["Study", KernelReport], None]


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

    def studies(self) -> list["Study"]:
        """In order of rank. None has read its code yet."""
        from regwise.analysis.study import Study

        return [Study(subject, self._twin) for subject in self._subjects]

    def report(self, *, overview: bool, tour: Tour | None = None) -> Report:
        subjects = self._subjects
        in_brief = overview and len(subjects) > FEW_KERNELS and subjects[0].cubin is not None
        chosen = subjects[: tour.kernels if tour else 1] if in_brief else subjects
        reports = self._in_detail(chosen, tour)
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

    def _in_detail(self, subjects: list[Subject], tour: Tour | None) -> list[KernelReport]:
        groups = list(batches(subjects))
        start_listings(groups[0])
        # The analyses take a third as long to import as nvdisasm takes to start.
        from regwise.analysis.detail import Detail

        def visit(study: "Study", report: KernelReport) -> None:
            if tour and study.subject in subjects[: tour.kernels]:
                tour.visit(study, report)

        detail = Detail(self._twin, self._request.flags, visit)
        with ThreadPoolExecutor(max_workers=len(os.sched_getaffinity(0))) as pool:
            return [report for batch in pool.map(detail.of_batch, groups) for report in batch]
