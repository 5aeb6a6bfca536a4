"""`volatile-local`: what `volatile` on a local variable really did, by compiling without it.

Up to CUDA 13.0 such a variable mostly ends in registers all the same; later it is left in memory.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending
from regwise.analysis.findings.sites import Site
from regwise.analysis.findings.source import Edit, Source, Span
from regwise.analysis.findings.trials import Built, Trial
from regwise.analysis.findings.wording import quoted, traffic
from regwise.model.finding import Remedy, Severity

_REMOVE = "remove `volatile`, unless it is there to stop arithmetic from being fused or reordered"


class _Volatile(NamedTuple):
    keyword: Span
    names: list[str]


def find(context: Context) -> Iterator[Draft | Pending]:
    lines = context.sites.lines_of(context.functions)
    found = [each for source in lines for each in _declared_in(source, lines[source])]
    if found:
        trial = context.workshop.with_source([Edit(each.keyword, "") for each in found])
        yield partial(_conclude, context, found, trial)
    elif objects := [held for held in context.stack_objects if held.reason == "volatile"]:
        hottest = max(objects, key=lambda held: held.loop_depth)
        size = sum(held.size_bytes for held in objects)
        yield Draft(
            "warning",
            f"`volatile` keeps {size:,} B of variables in local memory",
            context.sites.of(hottest.uses[0].instruction, "every use is a load or a store"),
            [Remedy(_REMOVE)],
            loop_depth=hottest.loop_depth,
        )


def _declared_in(source: Source, lines: set[int]) -> Iterator[_Volatile]:
    """Variables that are themselves volatile, in a scope that left code in this kernel."""
    for keyword in Span(source, 0, len(source.code)).find_all(r"\bvolatile\b"):
        end = source.code.find(";", keyword.end)
        words = Span(source, keyword.end, end).find_all(r"\b[A-Za-z_]\w*(?=\s*[=;,\[{(]|\s*$)")
        declared = [
            found
            for found in map(source.declared_at, words)
            if found and found.head.start <= keyword.start and not found.is_parameter
        ]
        own = [found for found in declared if found.is_automatic and not found.is_indirect]
        if own and len(own) == len(declared):
            last = Span(source, source.scope_end(own[0]) - 1, 0).line
            if any(keyword.line <= line <= last for line in lines):
                yield _Volatile(keyword, [found.name.code for found in own])


def _conclude(context: Context, found: list[_Volatile], trial: Trial) -> Draft:
    names = list(dict.fromkeys(name for each in found for name in each.names))
    objects = [held for held in context.stack_objects if held.reason in ("volatile", "unknown")]
    depth = max((held.loop_depth for held in objects), default=0)
    if objects:
        severity: Severity = "warning"
        effect = f"put {sum(held.size_bytes for held in objects):,} B in local memory"
        if trial.built:
            effect += f", and {_change_in_registers(context, trial.built)}"
    else:
        severity, effect = _effect_in_registers(context, trial.built)
    return Draft(
        severity,
        f"`volatile` on {quoted(names)} {effect}",
        Site.of(found[0].keyword),
        [trial.remedy(_REMOVE)],
        names,
        traffic(step for held in objects for step in held.steps),
        depth,
    )


def _effect_in_registers(context: Context, without: Built | None) -> tuple[Severity, str]:
    if without is None:
        return "note", "put nothing in local memory"
    if without.cubin.code_digest(without.name) == context.cubin.code_digest(context.kernel.name):
        return "note", "did nothing: the machine code is the same without it"
    costs = without.outcome.blocks > context.occupancy.blocks or context.spills_less(without)
    effect = f"put nothing in local memory, and {_change_in_registers(context, without)}"
    return "warning" if costs else "note", effect


def _change_in_registers(context: Context, without: Built) -> str:
    now, then = context.resources.registers, without.outcome.registers
    if now == then:
        return f"left the registers at {now}"
    return f"{'cut' if now < then else 'raised'} the registers from {then} to {now}"
