"""Full reports, with findings, on the kernels of one file."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.table import find_all
from regwise.analysis.findings.trials import Trials
from regwise.analysis.listings import start_listings
from regwise.analysis.study import Study
from regwise.analysis.subject import Subject
from regwise.hardware.terms import in_terms
from regwise.model.report import KernelReport
from regwise.naming.twin.compiling import Twin


class Detail:
    """`visit` sees each kernel while its code is in hand. Batches may be done side by side."""

    def __init__(
        self, twin: Twin | None, flags: Sequence[str], visit: Callable[[Study, KernelReport], None]
    ) -> None:
        self._twin, self._visit = twin, visit
        self._trials = Trials(flags)

    def of_batch(self, batch: list[Subject]) -> list[KernelReport]:
        start_listings(batch)
        return [self._of_kernel(Study(subject, self._twin)) for subject in batch]

    def _of_kernel(self, study: Study) -> KernelReport:
        report = self._with_findings(study) if study.kernel.cubin else study.report
        self._visit(study, report)
        return report

    def _with_findings(self, study: Study) -> KernelReport:
        report = study.report
        findings = find_all(Context(study, self._trials))
        is_said = any(finding.code == "unlinked" for finding in findings)
        notes = (n for n in report.notes if not (is_said and n in study.notes_on_linking))
        say, registers = partial(in_terms, report.language), report.registers
        return replace(
            report,
            registers=replace(registers, why=registers.why and say(registers.why)),
            findings=findings,
            notes=tuple(note if note in study.kernel.notes else say(note) for note in notes),
        )
