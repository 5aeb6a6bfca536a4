"""The result of `fit`, for the terminal."""

import shlex
import textwrap
from collections.abc import Sequence
from functools import partial

from rich.text import Text

from regwise.hardware.terms import in_terms
from regwise.model.fit import Fit, KernelFit, PriorityOutcome
from regwise.model.plan import Plan
from regwise.model.report import Row
from regwise.render.console import stdout
from regwise.render.terminal.moved import print_moved
from regwise.render.terminal.page import (
    INDENT,
    hanging,
    labelled,
    page_width,
    print_notes,
    print_row,
    print_rows,
)
from regwise.render.words.counts import describe_counts
from regwise.render.words.launcher import plan_variable, rebuild_with
from regwise.render.words.occupancy import describe_occupancy
from regwise.render.words.tuning import describe_plan
from regwise.render.words.units import counted
from regwise.toolchain.abridging import LONGEST_NAME, abridge

_LINES_OF_STAYED = 3


def print_fit(fit: Fit) -> None:
    for kernel in fit.kernels:
        _print_kernel(kernel)
        stdout.print()
    rows = (row for k in fit.kernels if k.moved for row in (*k.moved, *k.stayed))
    kept = (priority for k in fit.kernels for priority in k.priorities if priority.met)
    if any(row.guesses for row in rows) or not all(priority.certain for priority in kept):
        stdout.print(Text("? marks a guess.", "dim"))
    print_notes(fit.notes)
    if fit.output:
        command = shlex.join(["ptxas", *fit.ptxas, fit.output])
        what = fit.output if fit.met else f"the nearest result to {fit.output}"
        stdout.print(f"wrote {what}; `{command}` gives these counts")
    if not fit.met:
        stdout.print("no plan is saved for what was not met")
    if fit.plan_file:
        stdout.print(f"saved the plan, which is not timed, in {fit.plan_file}")
        run = f"run with `{plan_variable(fit.plan_file)}regwise-launch python ...`"
        step = run if fit.route == "triton" else rebuild_with(fit.plan_file)
        stdout.print(labelled("next: ", step))


def _print_kernel(kernel: KernelFit) -> None:
    is_unchanged, say = kernel.plan == Plan(), partial(in_terms, kernel.language)
    verdict = Text("fits as it is" if is_unchanged else "fits", "bold green")
    if not kernel.met:
        verdict = Text("not met; the nearest result follows", "bold red")
    setting = say(f"   {kernel.arch}, {counted(kernel.block, 'thread')}   ")
    name = abridge(kernel.demangled, 2 * LONGEST_NAME)
    stdout.print(Text.assemble((name, "bold"), setting, verdict))
    print_rows("reason", kernel.reasons)
    evicted = sum(row.size_bytes for row in kernel.moved if row.action == "evicted")
    for (label, before), (_, after) in zip(
        describe_counts(kernel.before), describe_counts(kernel), strict=True
    ):
        if label == "spills" and evicted:
            after += f"; {evicted:,} B evicted to local memory"
        if before != after:
            print_row(say(label), say(f"{before} → {after}"))
        elif after != "none" or label == "spills":
            print_row(say(label), say(after))
    now, then = kernel.occupancy, kernel.before.occupancy
    change = "" if now.blocks == then.blocks else f"{then.blocks} → "
    print_row("occupancy", change + say(describe_occupancy(now)))
    if not is_unchanged:
        best_of = f"; the cheapest of {kernel.variants}" if kernel.variants > 1 else ""
        print_row("plan", describe_plan(kernel.plan, kernel.language) + best_of * kernel.met)
        work = f"{kernel.estimated_cost:.2f}× the instructions and memory traffic of a thread"
        print_row("cost", say(f"{work} (an estimate, not a time)"))
    if kernel.priorities:
        print_row("priorities", "; ".join(map(_outcome, kernel.priorities)))
    print_moved(kernel.moved, language=kernel.language)
    if kernel.moved and kernel.stayed:
        _print_stayed(kernel.stayed)
    for limit in kernel.limits:
        print_row("narrows", limit)
    for note in kernel.notes:
        print_row("note", note)


def _outcome(priority: PriorityOutcome) -> str:
    name = f"`{priority.name}`"
    if not priority.met:
        return f"{name} given up"
    if priority.reason:
        return f"{name}: {priority.reason}"
    place = "kept" if priority.wish == "keep" else "parked"
    return f"{name} {place}{'' if priority.certain else ' ?'}"


def _in_brief(row: Row) -> str:
    some = f"{row.count} of " if "…" in row.label else ""
    return some + row.label.replace("`", "") + "?" * bool(row.guesses)


def _print_stayed(rows: Sequence[Row]) -> None:
    # Variables of different functions may share a name, of which one is a guess.
    briefs = dict.fromkeys(map(_in_brief, rows))
    names = ", ".join(name for name in briefs if name[-1] != "?" or name[:-1] not in briefs)
    lines = textwrap.wrap(
        names,
        page_width() - INDENT,
        max_lines=_LINES_OF_STAYED,
        placeholder=" ... (--json lists all)",
        break_on_hyphens=False,
    )
    stdout.print(labelled("stayed".ljust(INDENT), hanging(lines, INDENT)))
