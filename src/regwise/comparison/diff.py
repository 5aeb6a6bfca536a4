"""`regwise.diff`: what changed between two builds, and why."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from regwise.analysis.explain import check_launch
from regwise.comparison.accounts import Account
from regwise.comparison.builds import Build, Options
from regwise.comparison.causes import cap_causes, find_causes
from regwise.comparison.figures import consequence, find_changes, launched, status_of
from regwise.comparison.member import Member, read_code
from regwise.comparison.pairing import pair_kernels
from regwise.comparison.toolkits import using_toolkit
from regwise.comparison.wording import (
    MOST_EXPLAINED,
    describe_figures,
    notes_on_causes,
    reworded,
    summarise,
)
from regwise.hardware.architectures import architecture
from regwise.hardware.terms import in_terms
from regwise.inputs.selection import select
from regwise.model.check import Figures
from regwise.model.diff import Change, Diff, KernelDiff, Measure, Side, Status
from regwise.model.errors import RegwiseError
from regwise.toolchain.compile_commands import DatabaseChoice
from regwise.toolchain.nvcc_flags import read_flags

Toolkit = str | os.PathLike[str] | None


def diff(
    old: str | os.PathLike[str] | object,
    new: str | os.PathLike[str] | object,
    *,
    kernel: str | None = None,
    arch: str | None = None,
    block: int | None = None,
    dynamic_shared_bytes: int = 0,
    flags: Sequence[str] = (),
    old_toolkit: Toolkit = None,
    new_toolkit: Toolkit = None,
    compile_commands: DatabaseChoice = True,
) -> Diff:
    """Compare the kernels of two builds, those whose change is of most consequence first.

    Each is anything that `explain` or `scan` reads, a folder of sources, or the saved JSON of
    either command. `flags` and the toolkits apply to whichever must be compiled. While a toolkit
    is in use, CUDA_HOME is set to it for the whole process. Bad input raises `RegwiseError`.
    """
    check_launch(block, dynamic_shared_bytes)
    if arch is not None:
        architecture(arch)
    builds, toolkits = (Build(old), Build(new)), (old_toolkit, new_toolkit)
    _read(builds, toolkits, Options(arch, block, flags, compile_commands))
    olds, news = _chosen(builds, kernel)
    matched = pair_kernels(olds, news, across_architectures=True)
    pairs = [_Pair(*pair, block, dynamic_shared_bytes) for pair in matched]
    read_code([member for pair in pairs for member in pair.needing_their_code()])
    pairs.sort(key=_Pair.rank)
    moved = [pair for pair in pairs if pair.changes()]
    explained = moved[:MOST_EXPLAINED]
    accounts = []
    for side, toolkit in enumerate(toolkits):
        with using_toolkit(toolkit):
            accounts.append([pair.both[side].account() for pair in explained])
    records = {pair: pair.record() for pair in pairs}
    for pair, before, after in zip(explained, *accounts, strict=True):
        records[pair] = _with_causes(records[pair], before, after)
    on_names = (note for side in accounts for account in side for note in account.notes)
    notes = dict.fromkeys([*_notes(builds, pairs, len(moved)), *on_names])
    return Diff(
        old=Side(file=builds[0].name, ptxas_version=builds[0].ptxas_version),
        new=Side(file=builds[1].name, ptxas_version=builds[1].ptxas_version),
        regressions=sum(record.status == "worse" for record in records.values()),
        kernels=tuple(map(_in_its_terms, records.values())),
        notes=tuple(notes),
    )


class _Pair:
    def __init__(
        self, old: Member | None, new: Member | None, block: int | None, dynamic_shared_bytes: int
    ) -> None:
        self.old, self.new = old, new
        self._launch = block, dynamic_shared_bytes or None
        self.both: tuple[Member, ...] = (old, new) if old and new else ()

    def needing_their_code(self) -> Sequence[Member]:
        """Equal totals do not show that no spill has moved into a loop."""
        unsettled = [each for each in self.both if each.is_in_doubt or each.figures.spills]
        return unsettled if unsettled and not self.both[0].has_code_of(self.both[1]) else ()

    def changes(self) -> tuple[Change, ...]:
        if not (self.old and self.new):
            return ()
        loop_loads = self.old.loop_loads, self.new.loop_loads
        return find_changes(self._figures(self.old), self._figures(self.new), loop_loads)

    def rank(self) -> tuple[int, tuple[float, ...], str, str]:
        changes, report = self.changes(), self._latest.report
        order = get_args(Status).index(self._status(changes))
        return order, consequence(changes), report.short_name, report.arch

    def record(self) -> KernelDiff:
        changes, report = self.changes(), self._latest.report
        alone = describe_figures(self._figures(self._latest))
        names = {member.report.demangled for member in self.both}
        return KernelDiff(
            name=report.name,
            demangled=report.demangled,
            short_name=report.short_name,
            arch=report.arch,
            status=self._status(changes),
            summary=summarise((), [change.message for change in changes]) or alone,
            changes=changes,
            old=self.old.report if self.old else None,
            new=self.new.report if self.new else None,
            notes=tuple(f"it was `{was}`" for was in names - {report.demangled}),
        )

    @property
    def _latest(self) -> Member:
        member = self.new or self.old
        assert member
        return member

    def _status(self, changes: Sequence[Change]) -> Status:
        return status_of(changes) if self.both else "added" if self.new else "removed"

    def _figures(self, member: Member) -> Figures:
        """A saved report may have been made for another block size."""
        return launched(member.figures, *self._launch)


def _read(builds: Sequence[Build], toolkits: Sequence[Toolkit], options: Options) -> None:
    """What is compiled already comes first, and the other is compiled for its architecture."""
    if options.flags and not any(build.is_compiled_here for build in builds):
        raise RegwiseError(
            "both sides are compiled already, so flags can change nothing",
            help="leave them out, or give the source",
        )
    sides = sorted(zip(builds, toolkits, strict=True), key=lambda side: side[0].is_compiled_here)
    for build, toolkit in sides:
        if toolkit is not None and not build.is_compiled_here:
            raise RegwiseError(
                f"{build.name} is compiled already, so a toolkit can change nothing",
                help="give its source",
            )
        with using_toolkit(toolkit):
            pass  # a wrong path is told before anything is compiled
    known = [flags for build in builds if (flags := build.flags_in_its_build(options))]
    if len(known) == 1 and all(build.is_one_source for build in builds):
        # An old version that was copied elsewhere is still to be compiled as the new one is.
        options = options._replace(flags=known[0], database=False)
        builds[0].notes.append("both are compiled with the flags that one has in its build")
    for build, toolkit in sides:
        with using_toolkit(toolkit):
            build.read(options)
        archs = {member.figures.arch for member in build.members}
        names_one = options.arch or read_flags(options.flags, Path()).target_options
        is_followed = not build.is_compiled_here and sides[1][0].is_compiled_here
        if is_followed and len(archs) == 1 and not names_one:
            options = options._replace(arch=archs.pop())


def _chosen(builds: Sequence[Build], pattern: str | None) -> list[list[Member]]:
    where = " or ".join(dict.fromkeys(build.name for build in builds))
    names = list(dict.fromkeys(each.report.name for build in builds for each in build.members))
    if not names:
        notes = [note for build in builds for note in build.notes]
        raise RegwiseError(
            f"there is no kernel to compare in {where}",
            help="give what defines a __global__ function, or was built from one",
            detail="\n".join(dict.fromkeys(notes)) or None,
        )
    chosen = set(select(pattern, names, where))
    return [[each for each in build.members if each.report.name in chosen] for build in builds]


def _with_causes(record: KernelDiff, old: Account, new: Account) -> KernelDiff:
    assert record.old
    assert record.new
    directions: dict[Measure, int] = {
        change.measure: 1 if change.new > change.old else -1
        for change in record.changes
        if change.old is not None and change.new is not None
    }
    causes = (
        *cap_causes(record.old.registers.cap, record.new.registers.cap),
        *find_causes(old, new, directions),
    )
    return replace(
        record,
        summary=summarise(causes, [change.message for change in record.changes]),
        causes=causes,
    )


def _in_its_terms(record: KernelDiff) -> KernelDiff:
    report = record.new or record.old
    assert report
    return replace(
        record,
        summary=in_terms(report.language, record.summary),
        changes=reworded(report.language, record.changes),
        causes=record.causes and reworded(report.language, record.causes),
    )


def _notes(builds: Sequence[Build], pairs: Sequence[_Pair], moved: int) -> Iterator[str]:
    for build in builds:
        yield from build.notes
        yield from (f"left out: {problem}" for problem in build.problems)
    if all(build.members for build in builds) and not any(pair.both for pair in pairs):
        yield "no kernel is in both"
    old, new = ({member.figures.arch for member in build.members} for build in builds)
    if old and new and old != new:
        yield f"the old is for {', '.join(sorted(old))}, and the new for {', '.join(sorted(new))}"
    yield from notes_on_causes(moved)
