"""`spill`: values that ptxas moved to memory for want of registers."""

from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending
from regwise.analysis.findings.limits import (
    JIT_CAP,
    bounds,
    cap_origin,
    free_step,
    limit_for,
    writes_ptx,
)
from regwise.analysis.findings.sites import Site
from regwise.analysis.findings.trials import Built, Trial
from regwise.analysis.findings.variables import root_name
from regwise.analysis.findings.wording import counted, in_loops, listed
from regwise.hardware.architectures import MAX_THREAD_REGISTERS
from regwise.model.finding import Remedy
from regwise.model.plan import Plan
from regwise.model.report import Spilled
from regwise.rewrite.settings import spills_to_shared

_MOST_NAMES = 64
_LONGEST_SUBJECT = 64
_VERDICTS = {"likely": "likely to", "possible": "it may", "unlikely": "unlikely to"}
_NOTHING = Remedy("probably nothing needs doing: a spill is often the cheaper choice")
_WITHOUT_SAVES = Remedy(
    "the saves are most of it, and no cap removes them: let the callees be inlined, which a "
    "virtual call, a function pointer or recursion prevents"
)

_Tried = tuple[str, Trial, Callable[[Built], bool]]
"""A remedy in words, its trial, and what that must show."""


def find(context: Context) -> Iterator[Pending]:
    """Saves for a caller are the price of a call, and spills to shared memory were asked for."""
    unreached = context.program.unreached
    steps = (access.step for access in context.accesses("spill", "builtin-spill"))
    depths = [step.loop_depth for step in steps if step.body.function.symbol not in unreached]
    if depths:
        tried = [*_without_jit_cap(context), *_more_registers(context), *_shared_spilling(context)]
        yield partial(_conclude, context, tried, max(depths))


def _without_jit_cap(context: Context) -> Iterator[_Tried]:
    if cap_origin(context) == f"`{JIT_CAP}`":
        words = f"load it without `{JIT_CAP}`, which the program gives the driver"
        yield words, context.workshop.without_option("--maxrregcount"), context.spills_less


def _more_registers(context: Context) -> Iterator[_Tried]:
    """Up to the next step, so that no block is lost for a part of what it could buy."""
    fit = context.occupancy
    step = free_step(context) or fit.step_down
    if step is None or context.trades_registers or context.resources.registers >= step.registers:
        return
    limit = limit_for(context, step)
    cost = f", for {counted(step.blocks, 'block')} in place of {fit.blocks}"
    words = f"allow {step.registers} registers{cost if step.blocks < fit.blocks else ''}"
    yield f"{words}, with {limit.words}", context.workshop.under(limit.plan), context.spills_less


def _shared_spilling(context: Context) -> Iterator[_Tried]:
    """ptxas has other grounds to refuse it too, so it is advised only once it has compiled."""
    entry, fit = context.entry, context.occupancy
    is_possible = (
        entry is not None
        and context.kernel.language == "cuda"
        and not spills_to_shared(entry)
        and context.launch.dynamic_shared_bytes == 0
        and not (context.cubin.relocatable or context.program.recursive or context.trades_registers)
        and all(call.callee for call in context.program.calls)
        and fit.blocks > 0
        and context.report.spills.impact != "unlikely"
    )
    if not is_possible:
        return
    plan, pragma = Plan(shared_spilling=True), '.pragma "enable_smem_spilling";'
    if not writes_ptx(context):
        pragma = 'asm volatile(".pragma \\"enable_smem_spilling\\";");'
    words = f"spill to shared memory, which leaves less L1 cache: start it with `{pragma}`"
    if not context.thread_bound:
        # Without a bound, ptxas sets slots aside for the largest block that there can be.
        plan = replace(plan, max_threads=fit.block, min_blocks=fit.blocks)
        words += f", under {bounds(context, fit.block, fit.blocks)}"
    if (trial := context.workshop.under(plan)).was_tried:
        yield words, trial, partial(_moves_spills, context)


def _moves_spills(context: Context, built: Built) -> bool:
    is_used = built.outcome.shared_bytes > context.resources.shared_bytes
    keeps_blocks = built.outcome.blocks >= context.occupancy.blocks
    return is_used and keeps_blocks and context.spills_less(built)


def _conclude(context: Context, tried: list[_Tried], depth: int) -> Draft:
    spills, rows = context.report.spills, context.report.spilled or ()
    named = [row for row in rows if row.kind != "unnamed"]
    labels = [_shortened(row.label) + ("" if row.certain else "?") for row in named]
    subjects = [listed(labels, most) for most in (3, 2, 1)]
    subject = next((s for s in subjects if len(s) <= _LONGEST_SUBJECT), subjects[-1]) or "values"
    saves = [access.transfer for access in context.accesses("save")]
    saved = sum(save.size for save in saves if save.is_store)
    restored = sum(save.size for save in saves if not save.is_store)
    stored = (spills.store_bytes or 0) + (spills.builtin_store_bytes or 0) - saved
    loaded = (spills.load_bytes or 0) + (spills.builtin_load_bytes or 0) - restored
    sizes = f"{stored:,} B stored, {loaded:,} B loaded"
    if saved:
        sizes += f", and callees save {saved:,} B for their callers"
    verdict = f"; {_VERDICTS[spills.impact]} matter" if spills.impact else ""
    remedies = [remedy for words, trial, helps in tried for remedy in trial.remedies(words, helps)]
    if saved > stored:
        remedies.insert(0, _WITHOUT_SAVES)
    if spills.impact == "unlikely":
        remedies.insert(0, _NOTHING)
    return Draft(
        "note" if spills.impact == "unlikely" else "warning",
        f"{subject} spilled {in_loops(depth)}: {sizes}{verdict}",
        _site(context, rows),
        remedies if len(remedies) > 1 else [*remedies, _hold_less(context)],
        [name for row in named for name in row.names][:_MOST_NAMES],
        [_cause(context)],
        depth,
    )


def _shortened(label: str) -> str:
    return label if len(label) <= _LONGEST_SUBJECT else f"{label[: _LONGEST_SUBJECT - 4]}...`"


def _cause(context: Context) -> str:
    cap, registers = context.resources.register_cap, context.resources.registers
    if context.trades_registers:
        return "more is live than `setmaxnreg` leaves to these warps"
    if cap:
        return f"more is live than fits the cap of {cap} registers, from {cap_origin(context)}"
    if registers > MAX_THREAD_REGISTERS - 8:
        return f"more is live than fits the {MAX_THREAD_REGISTERS} registers that a thread can have"
    return f"ptxas chose to stop at {registers} registers, though nothing caps them"


def _hold_less(context: Context) -> Remedy:
    peak = context.report.registers.peak
    where = f" at {Site(peak.file, peak.line)}" if peak and peak.file else ""
    if context.kernel.language == "triton":
        return Remedy(
            f"give each thread less to hold{where}: raise `num_warps`, or shrink the tiles"
        )
    return Remedy(
        f"keep less alive{where}: compute values nearer to their use, unroll less, or give each "
        "thread a smaller share of the work"
    )


def _site(context: Context, rows: tuple[Spilled, ...]) -> Site:
    row = next((row for row in rows if row.kind != "unnamed"), rows[0] if rows else None)
    place = (row.reloaded or row.made) if row else None
    if row is None or place is None:
        return context.heading(None)
    label = "reloaded here" if row.reloaded else "computed here"
    statement = context.sites.statement_at(place)
    if statement and row.kind == "variable" and (word := statement.word(root_name(row.names[0]))):
        return Site.of(word, label)
    return context.sites.of_place(place, label)
