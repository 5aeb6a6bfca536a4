"""Which budgets hold which kernels. One that holds none is an error: it could never fail."""

from collections.abc import Sequence

from regwise.comparison.member import Member
from regwise.hardware.architectures import architecture, is_chosen
from regwise.inputs.selection import matches, no_match
from regwise.model.check import (
    Budget,
)
from regwise.model.errors import RegwiseError


def budgets_by_member(
    budgets: Sequence[Budget], members: Sequence[Member], arch: str | None, where: str, file: str
) -> dict[Member, list[Budget]]:
    """Under `--arch`, a budget for another architecture is some other run's business."""
    covering: dict[Member, list[Budget]] = {member: [] for member in members}
    names = list(dict.fromkeys(member.report.name for member in members))
    for budget in budgets:
        if budget.arch is not None:
            architecture(budget.arch)
            if arch is not None and arch.rstrip("af") != budget.arch.rstrip("af"):
                continue
        fitting = {name for name in names if matches(budget.kernel, name)}
        if not fitting:
            error = no_match(budget.kernel, names, where, "run `regwise scan`")
            advice = (error.help or "").replace("`-k ", "`kernel = ")
            raise RegwiseError(f"{file}: {error.message}", advice)
        named = [member for member in members if member.report.name in fitting]
        covered = [member for member in named if is_chosen(member.figures.arch, budget.arch)]
        if not covered:
            archs = ", ".join(sorted({member.figures.arch for member in named}))
            raise RegwiseError(
                f"{file}: no kernel in {where} matches `{budget.kernel}` for {budget.arch}",
                help=f"it is built for {archs}",
            )
        for member in covered:
            covering[member].append(budget)
    return covering
