"""`too-few-registers`: a cap causes spills, and a higher one would keep every resident block."""

from collections.abc import Iterator
from functools import partial

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending
from regwise.analysis.findings.limits import (
    LIMIT_IN_A_HEADING,
    block_in_words,
    cap_origin,
    free_step,
    limit_for,
)
from regwise.analysis.findings.trials import Trial
from regwise.analysis.findings.wording import counted

_LIMITED_BY = {
    "blocks": "a multiprocessor takes no more blocks, however small",
    "warps": "a multiprocessor takes no more warps",
    "shared": "shared memory keeps more blocks out",
    "barriers": "barriers keep more blocks out",
    "registers": "one more block would need a lower cap still",
}


def find(context: Context) -> Iterator[Pending]:
    spills = [access.step for access in context.accesses("spill")]
    if spills and context.resources.register_cap and (step := free_step(context)):
        limit = limit_for(context, step)
        trial = context.workshop.under(limit.plan)
        words = f"allow {step.registers} registers, with {limit.words}"
        yield partial(_conclude, context, words, trial, max(s.loop_depth for s in spills))


def _conclude(context: Context, words: str, trial: Trial, depth: int) -> Draft | None:
    fit, cap = context.occupancy, context.resources.register_cap
    if trial.refutes(
        lambda built: context.spills_less(built) and built.outcome.blocks >= fit.blocks
    ):
        return None
    return Draft(
        "warning",
        f"the cap of {cap} registers, from {cap_origin(context)}, causes spills and buys no "
        f"occupancy: {fit.register_ceiling} would keep {counted(fit.blocks, 'block')} too",
        context.heading(f"held to {cap} registers", LIMIT_IN_A_HEADING),
        [trial.remedy(words)],
        context=[f"at {block_in_words(context)}, {_LIMITED_BY[fit.limit]}"],
        loop_depth=depth,
    )
