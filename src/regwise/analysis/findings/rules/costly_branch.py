"""`costly-branch`: registers are allocated for the neediest path, whether or not it ever runs.

The suspects are guarded calls of `printf` and its kin, and code behind an option. Each is cut out
of the PTX and the rest assembled, so nothing is said that was not compiled.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending
from regwise.analysis.findings.guards import Guards, Option, Region
from regwise.analysis.findings.limits import block_in_words
from regwise.analysis.findings.sites import Site
from regwise.analysis.findings.source import Span
from regwise.analysis.findings.stack import without_idle_frame
from regwise.analysis.findings.trials import Trial
from regwise.analysis.findings.wording import counted, quoted
from regwise.ptx.calls import CallGraph, call_target
from regwise.ptx.syntax import Function, Instruction, Symbol
from regwise.sass.registers import GENERAL

_REPORTING = {"vprintf": "printf", "__assertfail": "assert"}
_LEAST_SAVING = 4
_LARGE_SAVING = 8
_OPTIONS_TRIED = 2


class _Suspect(NamedTuple):
    regions: list[Region]
    subject: str
    names: list[str]
    site: Site
    remedy: str


def find(context: Context) -> Iterator[Pending]:
    kernel = context.entry
    if kernel is None or context.kernel.recipe is None or context.trades_registers:
        return
    guards = Guards(kernel)
    results = {block for block, instruction in guards.instructions() if _is_result(instruction)}
    reporting = list(_reporting(context, guards, results))
    options = _options(context, kernel, guards, results, reporting)
    for suspect in (*reporting, *options):
        trial = context.workshop.with_ptx(without_idle_frame(guards.without(suspect.regions)))
        yield partial(_conclude, context, suspect, trial)


def _is_result(instruction: Instruction) -> bool:
    """It is the kernel's work, or may be: a write that outlasts the block."""
    if instruction.opcode == "call":
        return getattr(call_target(instruction), "name", None) not in _REPORTING
    is_private = any(m.startswith(("local", "param", "shared")) for m in instruction.modifiers)
    return instruction.opcode in ("st", "atom", "red", "sust", "cp") and not is_private


def _reporting(context: Context, guards: Guards, results: set[int]) -> Iterator[_Suspect]:
    """All of them as one, since any that stays keeps the cost of a call."""
    assert context.study.module
    graph = CallGraph(context.study.module)
    found: list[tuple[Region, Instruction, str]] = []
    for block, call in guards.instructions():
        target = call_target(call) if call.opcode == "call" else None
        reached = graph.needed_by(target.name) if isinstance(target, Symbol) else ()
        if name := next((_REPORTING[n] for n in reached if n in _REPORTING), None):
            idle = [r for r in guards.around(block) if results.isdisjoint(r.blocks - {block})]
            if idle and results - idle[-1].blocks:
                found.append((idle[-1], call, name))
    if found:
        names = list(dict.fromkeys(name for _, _, name in found))
        sites = [
            context.sites.of(call, "sets the count", rf"\b{name}\b") for _, call, name in found
        ]
        count = len({site[:2] for site in sites})
        subject = f"{count} guarded calls of" if count > 1 else "a guarded"
        how = "`-DNDEBUG`" if names == ["assert"] else "`#if` or `if constexpr`"
        remedy = f"compile {'them' if count > 1 else 'it'} out, with {how}"
        regions = [region for region, _, _ in found]
        yield _Suspect(regions, f"{subject} {quoted(names)}", names, sites[0], remedy)


def _options(
    context: Context, kernel: Function, guards: Guards, results: set[int], taken: list[_Suspect]
) -> list[_Suspect]:
    """Those behind which lies the peak, if much less is live everywhere else."""
    by_block = _live_by_block(context, guards)
    reporting = {block for suspect in taken for each in suspect.regions for block in each.blocks}
    ranked = []
    for option, regions in guards.by_option().items():
        inside = {block for region in regions for block in region.blocks}
        only_reports = inside & reporting and results.isdisjoint(inside)
        is_chosen = option.is_switch or _condition(context, regions)
        if results - inside and is_chosen and not only_reports:
            rest = max((live for block, live in by_block.items() if block not in inside), default=0)
            if max(by_block.values(), default=0) - rest >= _LEAST_SAVING:
                ranked.append((rest, _of_option(context, kernel, option, regions)))
    ranked.sort(key=lambda pair: pair[0])
    return [suspect for _, suspect in ranked[:_OPTIONS_TRIED]]


def _live_by_block(context: Context, guards: Guards) -> dict[int, int]:
    """The most registers in use at the machine code of each block of the PTX, callees included."""
    in_use = context.study.values.in_use
    owners = {instruction.line: block for block, instruction in guards.instructions()}
    by_block: dict[int, int] = {}
    for step in context.steps:
        block = owners.get(step.instruction.ptx_line or 0)
        if block is None and step.call:
            block = owners.get(step.call.ptx_line or 0)
        if block is not None:
            live = (in_use[step.body.function.symbol][step.number] & GENERAL).bit_count()
            by_block[block] = max(by_block.get(block, 0), live)
    return by_block


def _condition(context: Context, regions: list[Region]) -> Span | None:
    """Of the `if` or the `switch` that the largest region stands under, if it is one."""
    for statement in context.sites.statements(_branch_to(regions))[:1]:
        keyword = statement.find(r"\b(?:if|switch|for|while)\s*\(")
        if keyword and keyword.code.startswith(("if", "switch")):
            return Span(keyword.source, keyword.end, keyword.source.closing(keyword.end - 1))
    return None


def _branch_to(regions: list[Region]) -> Instruction:
    return max(regions, key=lambda region: len(region.blocks)).branch


def _of_option(
    context: Context, kernel: Function, option: Option, regions: list[Region]
) -> _Suspect:
    branch, label = _branch_to(regions), "one side of this sets the count"
    if test := _condition(context, regions):
        site, names, subject = Site.of(test, label), [test.words], f"the branch on `{test.words}`"
    else:
        site, names = context.sites.of(branch, label), []
        numbers = {parameter.name: n for n, parameter in enumerate(kernel.params, 1)}
        number = numbers.get(getattr(option.address.base, "name", ""))
        setting = f"parameter {number}" if number else "a global variable"
        subject = f"a branch on {setting}"
    remedy = "make the option a template parameter; then launches that skip that side need less"
    return _Suspect(regions, subject, names, site, remedy)


def _conclude(context: Context, suspect: _Suspect, trial: Trial) -> Draft | None:
    if trial.built is None:
        return None
    fit, without = context.occupancy, trial.built.outcome
    saved = fit.registers - without.registers
    gains_blocks = without.blocks > fit.blocks and saved >= _LEAST_SAVING
    stops_spills = 2 * trial.built.spill_bytes < context.spill_bytes and saved >= 0
    # Most kernels can spare the few registers that a call takes, and need not hear of them.
    is_large = saved >= max(_LARGE_SAVING, fit.registers // 5) and suspect.names != ["assert"]
    if not (gains_blocks or stops_spills or is_large):
        return None
    verb = "set" if suspect.subject[0].isdigit() else "sets"
    if saved >= _LEAST_SAVING:
        cost = f"{fit.registers} registers, where the rest needs {without.registers}"
    else:
        cost = f"the rest spills {trial.built.spill_bytes:,} B, not {context.spill_bytes:,} B"
    blocks = f"{counted(fit.blocks, 'block')} fit, not {without.blocks}"
    effect = blocks if without.blocks > fit.blocks else "that costs no occupancy"
    return Draft(
        "warning" if gains_blocks or stops_spills else "note",
        f"{suspect.subject} {verb} the whole kernel's count: {cost}",
        suspect.site,
        [trial.remedy(suspect.remedy)],
        suspect.names,
        [f"it costs even if it never runs; at {block_in_words(context)} {effect}"],
    )
