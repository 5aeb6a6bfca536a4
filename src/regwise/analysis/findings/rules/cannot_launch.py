"""`cannot-launch`: not even one block fits on a multiprocessor."""

from collections.abc import Iterator
from functools import partial

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending
from regwise.analysis.findings.limits import LIMIT_IN_A_HEADING, bounds
from regwise.analysis.findings.trials import Trial
from regwise.hardware.architectures import architecture
from regwise.hardware.occupancy import occupancy, register_steps
from regwise.model.finding import Remedy
from regwise.model.plan import Plan


def find(context: Context) -> Iterator[Draft | Pending]:
    fit = context.occupancy
    if fit.blocks:
        return
    if fit.block > fit.largest_block:
        trial = context.workshop.under(Plan(max_threads=fit.block, min_blocks=1))
        yield partial(_of_registers, context, trial)
    room = architecture(fit.arch).max_block_shared_bytes
    if fit.shared_bytes > room:
        yield Draft(
            "error",
            f"{fit.shared_bytes:,} B of shared memory cannot launch: "
            f"a block of {fit.arch} has {room:,} B at most",
            context.heading(None),
            [Remedy(f"use {fit.shared_bytes - room:,} B less, as smaller tiles or blocks would")],
        )


def _of_registers(context: Context, trial: Trial) -> Draft:
    fit = context.occupancy
    cap = register_steps(fit.arch, fit.block)[0].registers
    smaller = occupancy(fit.arch, fit.registers, fit.largest_block, fit.shared_bytes)
    words = f"cap it at {cap} registers, with {bounds(context, fit.block, 1)}"
    return Draft(
        "error",
        f"{fit.registers} registers cannot launch with {fit.block} threads a block: "
        f"the largest block is {fit.largest_block}, and the cap that fits is {cap}",
        context.heading(f"{fit.registers} registers a thread", LIMIT_IN_A_HEADING),
        [
            *trial.remedies(words, lambda built: built.outcome.registers <= cap),
            Remedy(
                f"launch blocks of at most {fit.largest_block} threads, "
                f"with the code as it is: {smaller.warps} resident warps of {fit.max_warps}"
            ),
        ],
        context=['the launch fails with "too many resources requested for launch"'],
    )
