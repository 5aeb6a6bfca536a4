"""`occupancy-step`: a few registers keep out a whole block."""

from collections.abc import Iterator
from functools import partial

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending
from regwise.analysis.findings.limits import LEAST_CAP, block_in_words, limit_for
from regwise.analysis.findings.sites import Site
from regwise.analysis.findings.trials import Trial
from regwise.analysis.findings.wording import counted
from regwise.model.finding import Remedy
from regwise.model.occupancy import Step
from regwise.model.report import Holder, Place

_FEW_REGISTERS = 8
_FEW_OF_ALL = 0.1
_LEAST_GAIN = 1.2
_ENOUGH_OCCUPANCY = 0.5
"""Above this, more warps seldom hide more latency."""
_ROWS = 4


def find(context: Context) -> Iterator[Pending]:
    fit, step = context.occupancy, context.occupancy.step_up
    if step is None or fit.limit != "registers" or step.shared_bytes != fit.shared_bytes:
        return
    # With so much unknown, the step would be a guess upon a guess.
    if context.launch.dynamic_shared_bytes is None or context.trades_registers:
        return
    if (
        0 < fit.warps <= _ENOUGH_OCCUPANCY * fit.max_warps
        and fit.registers - step.registers <= min(_FEW_REGISTERS, _FEW_OF_ALL * fit.registers)
        and step.blocks >= _LEAST_GAIN * fit.blocks
        and step.registers >= LEAST_CAP
        and not context.report.spilled
    ):
        limit = limit_for(context, step)
        words = f"let ptxas find them, with {limit.words}"
        yield partial(_conclude, context, step, words, context.workshop.under(limit.plan))


def _conclude(context: Context, step: Step, words: str, trial: Trial) -> Draft | None:
    fit, peak = context.occupancy, context.report.registers.peak
    over = fit.registers - step.registers
    spills = trial.built is not None and trial.built.spill_bytes > context.spill_bytes
    if spills and context.launch.block_from == "assumption":
        return None
    chosen = _idlest(context.report.holders or (), peak, over)
    rows = [f"{holder.registers:>3}  {_describe(holder)}" for holder in chosen]
    by_hand = f"free {counted(over, 'register')} at the peak: compute or load a value again later"
    return Draft(
        "note" if spills else "warning",
        f"{fit.registers} registers are {over} above a step: at {block_in_words(context)}, "
        f"{step.registers} would fit {step.blocks} blocks, not {fit.blocks}",
        context.sites.of_place(peak, "the peak") if peak and peak.file else context.heading(None),
        [
            *trial.remedies(
                words + (", at the cost of spills" if spills else ""),
                lambda built: built.outcome.blocks >= step.blocks,
            ),
            Remedy(by_hand),
        ],
        [name for holder in chosen for name in holder.names],
        ["held at the peak, and idle for longest:", *rows] if rows else [],
    )


def _idlest(holders: tuple[Holder, ...], peak: Place | None, needed: int) -> list[Holder]:
    """First those that the loop around the peak does not read, then by distance in lines."""

    def idleness(holder: Holder) -> tuple[bool, int]:
        read = holder.next_read
        if read is None or peak is None:
            return False, 0
        distance = (read.line or 0) - (peak.line or 0) if read.file == peak.file else 1
        return read.loop_depth < peak.loop_depth, abs(distance)

    chosen: list[Holder] = []
    for holder in sorted((h for h in holders if h.names), key=idleness, reverse=True)[:_ROWS]:
        if sum(each.registers for each in chosen) < needed:
            chosen.append(holder)
    return chosen


def _describe(holder: Holder) -> str:
    read = holder.next_read
    where = f", next read at {Site(read.file, read.line)}" if read and read.file else ""
    return f"{holder.label}{'' if holder.certain else '?'}{where}"
