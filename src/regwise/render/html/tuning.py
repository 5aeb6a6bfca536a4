"""The page of `tune`."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from regwise.model.passes import is_assumption
from regwise.model.plan import Plan
from regwise.model.verdict import Tuning, Verdict
from regwise.render.html.page import write_page
from regwise.render.words.tuning import describe_plan, describe_verdict


class _Variant(Struct, frozen=True):
    """A row of the table, and a mark on the chart if it has a time."""

    kind: Literal["default", "winner", "setting", "rewrite", "assumption"]
    plan: str
    registers: int | None
    speedup: float | None
    microseconds: float | None
    rejected: str | None = None


def write_tuning(tuning: Tuning, path: Path) -> None:
    write_page(
        path,
        "tuning",
        ["tuning"],
        tuning=tuning,
        variants_of=_variants,
        describe_verdict=describe_verdict,
    )


def _variants(verdict: Verdict) -> list[_Variant]:
    """The default and the winner have their confirmed times, and the rest those of the race."""
    if (before := verdict.before) is None:
        return []
    variants = [_Variant("default", "as compiled", before.registers, 1.0, before.microseconds)]
    if (after := verdict.after) and verdict.plan and verdict.speedup:
        plan, speedup = describe_plan(verdict.plan, verdict.language), verdict.speedup.value
        variants.append(_Variant("winner", plan, after.registers, speedup, after.microseconds))
    for trial in verdict.trials:
        if trial.plan not in (verdict.plan, Plan()):
            time = before.microseconds and trial.speedup and before.microseconds / trial.speedup
            plan = describe_plan(trial.plan, verdict.language)
            figures = trial.registers, trial.speedup, time
            variants.append(_Variant(_kind(trial.plan), plan, *figures, trial.rejected))
    return variants


def _kind(plan: Plan) -> Literal["setting", "rewrite", "assumption"]:
    if any(map(is_assumption, plan.passes)):
        return "assumption"
    return "rewrite" if plan.passes else "setting"
