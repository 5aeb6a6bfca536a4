"""`escaped-address`: a variable must be in memory if its address leaves the function."""

import re
from collections.abc import Iterator
from functools import partial

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending, quoted
from regwise.analysis.findings.sites import bare_name
from regwise.analysis.findings.source import Edit
from regwise.analysis.findings.stack import LIBRARY_PREFIXES, Escape, StackObject
from regwise.analysis.findings.trials import Trial
from regwise.analysis.findings.variables import locals_among, variables_in
from regwise.model.finding import Remedy
from regwise.toolchain.demangle import short_name

_INLINING = (
    r"\b(?:__noinline__|inline|__inline__)\b|__attribute__\s*\(\(\s*(?:__)?noinline(?:__)?\s*\)\)"
)
_BY_VALUE = "pass and return the few values that it needs by value, which travel in registers"


def find(context: Context) -> Iterator[Pending]:
    by_callees: dict[tuple[str | None, ...], list[StackObject]] = {}
    for held in context.stack_objects:
        if held.reason == "escape":
            callees = tuple(dict.fromkeys(escape.callee for escape in _escapes(held)))
            by_callees.setdefault(callees, []).append(held)
    for callees, objects in by_callees.items():
        yield partial(_conclude, context, objects, _try_inlining(context, callees))


def _escapes(held: StackObject) -> list[Escape]:
    """Calls first: they are the likelier cause."""
    own = (e for e in held.escapes if not (e.callee or "").startswith(LIBRARY_PREFIXES))
    return sorted(own, key=lambda escape: escape.instruction.opcode != "call")


def _try_inlining(context: Context, callees: tuple[str | None, ...]) -> Trial | None:
    """None if a callee cannot be inlined at all."""
    recursive = {context.program.bodies[s].function.name for s in context.program.recursive}
    edits = []
    for callee in filter(None, callees) if callees[0] else ():
        function = context.function(callee)
        if function is None or callee in recursive:
            return None
        if heading := context.sites.heading(function):
            front = heading.whole._replace(end=heading.name.start)
            edits += [Edit(word, "") for word in front.find_all(_INLINING)]
            if device := front.word("__device__"):
                edits.append(Edit(device, "__device__ __forceinline__"))
    return context.workshop.with_source(edits) if callees[0] else None


def _conclude(context: Context, objects: list[StackObject], trial: Trial | None) -> Draft:
    escapes = [escape for held in objects for escape in _escapes(held)]
    names = list(dict.fromkeys(name for held in objects for name in _names(context, held)))
    callees = list(dict.fromkeys(short_name(e.callee) for e in escapes if e.callee))
    first, count = escapes[0], len(names) or len(objects)
    subject = quoted(names) or (f"{count} variables" if count > 1 else "a variable")
    verb, its = ("are", "their addresses go") if count > 1 else ("is", "its address goes")
    if first.callee:
        why = "defined in another file" if not context.function(first.callee) else "not inlined"
        where = f"to {quoted(callees)}, which {'are' if callees[1:] else 'is'} {why}"
    else:
        is_call = first.instruction.opcode == "call"
        where = "to a call through a pointer" if is_call else "into memory"
    named = "|".join(map(re.escape, names or [bare_name(first.callee or "")]))
    word = rf"&?(?<![\w.])(?:{named})\b" if named else ""
    calls = context.steps_of([escape.instruction for escape in escapes])
    return Draft(
        "warning",
        f"{subject} ({sum(held.size_bytes for held in objects):,} B) {verb} in local memory: "
        f"{its} {where}",
        context.sites.of(first.instruction, "the address leaves here", word),
        _remedies(context, first, callees, trial),
        [*names, *callees],
        loop_depth=max([s.loop_depth for s in calls] + [held.loop_depth for held in objects]),
    )


def _remedies(
    context: Context, escape: Escape, callees: list[str], trial: Trial | None
) -> list[Remedy]:
    if escape.instruction.opcode != "call":
        return [Remedy("store the value or an index instead of the address")]
    if escape.callee is None:
        return [
            Remedy("call the function by name, as a template argument allows"),
            Remedy(_BY_VALUE),
        ]
    if context.function(escape.callee) is None:
        inline = "define it in a header, or link with `-dlto`, so that it can be inlined"
        return [Remedy(inline), Remedy(_BY_VALUE)]
    inline = f"make {quoted(callees)} `__forceinline__`, at the cost of a copy at each call"
    return [*(trial.remedies(inline, context.shrinks_stack) if trial else ()), Remedy(_BY_VALUE)]


def _names(context: Context, held: StackObject) -> list[str]:
    """Without a twin, a name is given only if no other argument of the call could be meant."""
    if known := variables_in(context, held):
        return known
    for statement in context.sites.statements(_escapes(held)[0].instruction):
        found = [
            (word, declaration)
            for word, declaration in locals_among(statement.identifiers())
            if word != declaration.name and not declaration.is_parameter
        ]
        made = context.sites.of(held.made_by).line if held.made_by else None
        choices = (
            [w for w, _ in found],
            [w for w, d in found if d.is_array or w.source.code[w.start - 1] == "&"],
            [w for w, d in found if d.name.line == made],
        )
        for choice in choices:
            if len({word.code for word in choice}) == 1:
                return [choice[0].code]
    return []
