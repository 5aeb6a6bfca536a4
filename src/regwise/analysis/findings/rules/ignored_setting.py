"""`ignored-setting`: something that was asked for, and that ptxas dropped without an error."""

import re
from collections.abc import Iterator
from functools import partial
from math import prod

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending
from regwise.analysis.findings.limits import (
    LEAST_CAP,
    LIMIT_IN_A_HEADING,
    bounds,
    cap_option,
    limit_for,
)
from regwise.analysis.findings.trials import Built, Trial
from regwise.hardware.architectures import MAX_BLOCK_THREADS
from regwise.hardware.occupancy import register_steps
from regwise.model.finding import Remedy
from regwise.model.occupancy import Step
from regwise.model.plan import Plan
from regwise.ptx.syntax import Instruction

_SERIALISED = re.compile(
    r"mma_async instructions are serialized due to (.*?)(?: in| for)(?: the)? function '(.+?)'"
)
_WARP_GROUP = 128
_AGAINST_SERIALISING = {
    "function": "inline every call between `wgmma.fence` and `wgmma.wait_group`, and remove any "
    "`printf` or `assert` from the kernel",
    "": "leave the accumulators and operands alone from `wgmma.fence` to `wgmma.wait_group`: set "
    "them before the fence, read them after the wait, and keep both on every path",
    "insufficient register": "use a smaller tile, so that all accumulators in flight fit",
}


def find(context: Context) -> Iterator[Draft | Pending]:
    yield from _maxrregcount(context)
    yield from _minimum_blocks(context)
    yield from _setmaxnreg(context)
    yield from _serialised_wgmma(context)


def _maxrregcount(context: Context) -> Iterator[Draft | Pending]:
    asked, resources = context.options.get("--maxrregcount", ""), context.resources
    if not asked.isdecimal() or resources.registers <= max(int(asked), LEAST_CAP):
        return
    threads, has_own_cap = context.thread_bound, context.has_own_cap
    if not (threads or has_own_cap):
        return
    winner = "its own `__maxnreg__` overrides" if has_own_cap else "its launch bounds override"
    draft = Draft(
        "warning",
        f"`{cap_option(context)}={asked}` does nothing for this kernel, which has "
        f"{resources.registers} registers: {winner} it",
        context.heading("this decides instead", LIMIT_IN_A_HEADING),
        [Remedy("if the kernel's own limit is the one you mean, nothing needs doing")],
    )
    cap = max(int(asked), LEAST_CAP)
    steps = register_steps(context.kernel.arch, min(threads or 1, MAX_BLOCK_THREADS))
    step = next((step for step in steps if step.registers <= cap), None)
    if context.kernel.language == "opencl":
        plan, words = Plan(max_registers=cap), f"use {limit_for(context, Step(cap, 1)).words}"
    elif threads and step and not has_own_cap:
        plan, words = Plan(min_blocks=step.blocks), bounds(context, threads, step.blocks)
        words = f"ask for the limit in the bounds: {words} allows {step.registers}"
    else:
        place = "that limit" if has_own_cap else "the launch bounds"
        plan, words = Plan(max_registers=cap), f"put `__maxnreg__({cap})` in place of {place}"
    trial = context.workshop.under(plan)

    def conclude() -> Draft:
        remedies = trial.remedies(words, lambda built: built.outcome.registers <= cap)
        return draft._replace(remedies=[*remedies, *draft.remedies])

    yield conclude


def _minimum_blocks(context: Context) -> Iterator[Pending]:
    """ptxas drops a minimum block count that no multiprocessor could hold."""
    entry, resources, arch = context.entry, context.resources, context.kernel.arch
    asked = prod(entry.directive("minnctapersm") or (0,)) if entry else 0
    threads = context.thread_bound
    if not (threads and asked and threads <= MAX_BLOCK_THREADS):
        return
    most = register_steps(arch, threads)[-1]
    if asked > most.blocks and resources.registers > most.registers:
        trial = context.workshop.under(Plan(min_blocks=most.blocks))
        words = f"ask for no more than {bounds(context, threads, most.blocks)}"
        yield lambda: Draft(
            "warning",
            f"the launch bounds ask for {asked} blocks of {threads} threads, and were ignored: "
            f"a multiprocessor of {arch} holds {most.blocks} at most",
            context.heading("limits nothing", LIMIT_IN_A_HEADING),
            [trial.remedy(words)],
        )


def _setmaxnreg(context: Context) -> Iterator[Pending]:
    asking = context.instructions("setmaxnreg")
    log = context.kernel.ptxas_log
    if asking and not context.trades_registers and (log is None or "'setmaxnreg' ignored" in log):
        threads = context.thread_bound or context.launch.block
        threads = -(-threads // _WARP_GROUP) * _WARP_GROUP
        trial = context.workshop.under(Plan(max_threads=threads, min_blocks=1))
        yield partial(_of_setmaxnreg, context, asking[0], threads, trial)


def _of_setmaxnreg(context: Context, first: Instruction, threads: int, trial: Trial) -> Draft:
    entry = context.entry
    is_bounded = bool(entry and (entry.directive("minnctapersm"))) or context.has_own_cap
    words = f"give a minimum block count: {bounds(context, threads, 1)}"
    remedies = [] if is_bounded else trial.remedies(words, _keeps_setmaxnreg)
    said = re.findall(r"'setmaxnreg' ignored(.*?)\.?$", context.kernel.ptxas_log or "", re.M)
    if remedies:
        why = (
            ": with no minimum block count, ptxas cannot tell how many registers a warp starts with"
        )
    else:
        why = said[0].replace(";", ":") if said else ""
    others = "build it whole, without `-rdc` or calls, and ask for no fewer than each branch needs"
    return Draft(
        "warning",
        f"`setmaxnreg` was dropped{why}",
        context.sites.of(first, "not in the machine code"),
        remedies or [Remedy(others)],
        ["setmaxnreg"],
        [f"every warp keeps {context.resources.registers} registers throughout"],
    )


def _keeps_setmaxnreg(built: Built) -> bool:
    return any(step.instruction.opcode == "USETMAXREG" for step in built.program().steps())


def _serialised_wgmma(context: Context) -> Iterator[Draft]:
    """Only ptxas's log tells this from code that waits for each `wgmma` on purpose."""
    names = {function.name for function in context.functions}
    causes = [c for c, f in _SERIALISED.findall(context.kernel.ptxas_log or "") if f in names]
    multiplies = [i for i in context.instructions("wgmma") if "mma_async" in i.modifiers]
    if causes and multiplies:
        # ptxas also blames registers for code that merely copies an accumulator.
        remedies = [words for key, words in _AGAINST_SERIALISING.items() if key in causes[0]]
        if context.spill_bytes:
            remedies.reverse()
        yield Draft(
            "warning",
            "`wgmma` was serialised: each waits for the one before, and none overlaps other work",
            context.sites.of(multiplies[0], "runs alone"),
            [Remedy(words) for words in remedies],
            ["wgmma"],
            [f"ptxas gives the cause as: {causes[0]}"],
            max((step.loop_depth for step in context.steps_of(multiplies)), default=0),
        )
