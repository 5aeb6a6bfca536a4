"""The kernels that fail a check, the worst first, each with its causes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from regwise.comparison.accounts import Account, known_zeros
from regwise.comparison.causes import find_causes
from regwise.comparison.limits import LIMITED, Judgement
from regwise.comparison.member import Member
from regwise.comparison.wording import MOST_EXPLAINED, reworded, summarise
from regwise.model.check import (
    Failure,
    Figures,
)
from regwise.model.diff import Cause, Measure


class Case(NamedTuple):
    member: Member
    before: Figures | None
    judgement: Judgement


def explain_failures(cases: Sequence[Case]) -> tuple[Failure, ...]:
    failing = sorted((case for case in cases if case.judgement.violations), key=_rank)
    return tuple(_failure(case, with_names=n < MOST_EXPLAINED) for n, case in enumerate(failing))


def _rank(case: Case) -> tuple[int, float, str]:
    first = case.judgement.violations[0]
    excess = float("inf") if first.value is None else abs(first.value - (first.limit or 0))
    return LIMITED.index(first.measure), -excess, case.member.report.short_name


def _failure(case: Case, *, with_names: bool) -> Failure:
    member, before, (violations, *_) = case
    causes: tuple[Cause, ...] | None = None
    notes: Sequence[str] = ()
    if with_names:
        account = member.account()
        was = known_zeros(Account(), before) if before else Account()
        causes = tuple(find_causes(was, account, dict.fromkeys(_blamed(case), 1)))
        notes = account.notes
    report = member.report
    violations = reworded(report.language, violations)
    causes = causes and reworded(report.language, causes)
    places = [*(cause.place for cause in causes or ()), report.registers.peak]
    return Failure(
        name=report.name,
        demangled=report.demangled,
        short_name=report.short_name,
        arch=report.arch,
        file=member.file,
        summary=summarise(causes or (), [violation.message for violation in violations]),
        place=next((place for place in places if place and place.file), None),
        violations=violations,
        causes=causes,
        report=report,
        notes=tuple(notes),
    )


def _blamed(case: Case) -> Iterator[Measure]:
    """Blocks are lost to registers or to shared memory, and a stack may be all spills."""
    occupancy = case.member.report.occupancy
    for violation in case.judgement.violations:
        if violation.measure == "blocks":
            yield "shared" if occupancy and occupancy.limit == "shared" else "registers"
        else:
            yield violation.measure
        if violation.measure == "stack" and case.member.figures.spills:
            yield "spills"
