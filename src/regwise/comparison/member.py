"""One kernel of a build. Its figures are cheap, its code costs more, and its names cost most."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from regwise.analysis import local_memory
from regwise.analysis.listings import start_listings
from regwise.analysis.study import Study
from regwise.analysis.subject import Subject
from regwise.comparison.accounts import Account, account_of, known_zeros
from regwise.comparison.figures import figures_of
from regwise.model.report import KernelReport, Traffic

_COUNTED_IN_LOOPS = ("spill", "save", "shared-spill")
_FOR_NAMES = "they need its source as it was when built, and a compile_commands.json or -lineinfo"


class Member:
    """`load` and `name` are None for a kernel of a saved report, which has no more to tell.

    `name` gives the best study that can be had, compiling what it must.
    """

    def __init__(
        self,
        report: KernelReport,
        file: str,
        unit: str,
        load: Callable[[], Subject] | None = None,
        name: Callable[[Subject], Study] | None = None,
    ) -> None:
        self.report, self.file, self.unit = report, file, unit
        self.figures = figures_of(report, is_read=report.detailed)
        self.loop_loads = 0 if self.figures.spills == 0 else _loop_loads(report.traffic)
        self._load, self._name = load, name

    @property
    def is_in_doubt(self) -> bool:
        """Its spills or its stack can be told only from its code."""
        figures = self.figures
        return figures.spills is None or (figures.stack is None and not figures.recurses)

    def has_code_of(self, other: "Member") -> bool:
        return self._digest is not None and self._digest == other._digest

    def account(self) -> Account:
        """Find its names, and complete its report."""
        if self._name is None or self._subject is None:
            if any(row.names for row in self.report.holders or ()):
                return known_zeros(account_of(self.report, None), self.figures)
            return self._nameless("save the --json of `explain` on the source")
        study = self._name(self._subject)
        if study.module is None:
            return self._nameless(_FOR_NAMES)
        if saved := self._saved_since(study):
            return self._nameless(f"{saved} was saved after it was built")
        self.report = study.report
        if not any(row.names for row in self.report.holders or ()):
            return self._nameless(_FOR_NAMES)
        return known_zeros(account_of(self.report, study), self.figures)

    def _nameless(self, reason: str) -> Account:
        note = f"{self.file} gives no names of variables: {reason}"
        return known_zeros(Account(notes=(note,)), self.figures)

    def _saved_since(self, study: Study) -> str | None:
        """Names would be guessed from lines that have moved."""
        if study.kernel.origin != "cubin" or not Path(self.file).is_file():
            return None
        assert study.module
        built = Path(self.file).stat().st_mtime
        files = map(Path, study.module.paths.values())
        return next((str(f) for f in files if f.is_file() and f.stat().st_mtime > built), None)

    def _take_counts(self, study: Study) -> None:
        recurses = study.resources.stack_is_unbounded or bool(study.program.recursive)
        report = replace(self.report, stack_bytes=None if recurses else study.resources.stack_bytes)
        if (accesses := study.accesses) is not None:
            assert self._subject
            spills = self._subject.as_logged(local_memory.spills_of(accesses, study.program))
            traffic = local_memory.traffic_by_place(accesses, study.places)
            report = replace(report, spills=spills, traffic=traffic)
        self.report, self.figures = report, figures_of(report, is_read=True)
        self.loop_loads = _loop_loads(report.traffic)

    @cached_property
    def _subject(self) -> Subject | None:
        return self._load() if self._load else None

    @cached_property
    def _digest(self) -> str | None:
        cubin = self._subject and self._subject.cubin
        return cubin.code_digest(self.report.name) if cubin else None


def read_code(members: Sequence[Member]) -> None:
    """Settle their spills, stacks and loads in loops. It takes a disassembly, but no names."""
    pending = [(each, Study(each._subject, None)) for each in members if each._subject]
    start_listings([study.subject for _, study in pending])
    while pending:
        member, study = pending.pop(0)
        member._take_counts(study)


def _loop_loads(traffic: Sequence[Traffic] | None) -> int | None:
    if traffic is None:
        return None
    return sum(t.load_bytes for t in traffic if t.place.loop_depth and t.kind in _COUNTED_IN_LOOPS)
