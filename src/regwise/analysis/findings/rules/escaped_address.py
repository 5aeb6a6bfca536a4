"""`escaped-address`: a variable must be in memory if its address leaves the function."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Literal, get_args

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft, Pending
from regwise.analysis.findings.source import Edit
from regwise.analysis.findings.stack import LIBRARY_PREFIXES, Escape, StackObject
from regwise.analysis.findings.trials import Trial
from regwise.analysis.findings.variables import locals_among, variables_in
from regwise.analysis.findings.wording import quoted, subject_of
from regwise.model.finding import Remedy
from regwise.toolchain.demangle import bare_name, short_name

_INLINING = (
    r"\b(?:__noinline__|inline|__inline__)\b|__attribute__\s*\(\(\s*(?:__)?noinline(?:__)?\s*\)\)"
)
_BY_VALUE = "pass and return the few values that are needed by value, which travel in registers"

_Route = Literal["memory", "callee", "recursion", "outside", "pointer"]
_ROUTES = get_args(_Route)
"""Of several, the last is the one that keeps the variable in memory when the others are mended."""
_WHERE = {
    "memory": "into memory",
    "callee": "to {} not inlined",
    "recursion": "to {} recursive",
    "outside": "to {} defined in another file",
    "pointer": "to a call through a pointer",
}
_REMEDIES = {
    "memory": ["store the value, or an index, in place of the address"],
    "callee": [_BY_VALUE],
    "recursion": [_BY_VALUE],
    "outside": [
        "define the callee in a header, or link with `-dlto`, to have it inlined",
        _BY_VALUE,
    ],
    "pointer": ["call the function by name, as a template argument allows", _BY_VALUE],
}


def find(context: Context) -> Iterator[Pending]:
    """Variables that have the same remedy make one finding."""
    by_route: dict[_Route, list[StackObject]] = {}
    for held in sorted(context.stack_objects, key=lambda o: (-o.loop_depth, -o.size_bytes)):
        if held.reason == "escape":
            route = max((_route(context, escape) for escape in _escapes(held)), key=_ROUTES.index)
            by_route.setdefault(route, []).append(held)
    for route, objects in by_route.items():
        escapes = [e for held in objects for e in _escapes(held) if _route(context, e) == route]
        trial = _try_inlining(context, escapes) if route == "callee" else Trial()
        yield partial(_conclude, context, route, objects, escapes, trial)


def _route(context: Context, escape: Escape) -> _Route:
    if escape.instruction.opcode != "call":
        return "memory"
    if escape.callee is None:
        return "pointer"
    recursive = (context.program.bodies[s].function.name for s in context.program.recursive)
    if escape.callee in recursive:
        return "recursion"
    return "callee" if context.function(escape.callee) else "outside"


def _escapes(held: StackObject) -> list[Escape]:
    return [e for e in held.escapes if not (e.callee or "").startswith(LIBRARY_PREFIXES)]


def _try_inlining(context: Context, escapes: list[Escape]) -> Trial:
    edits = []
    for callee in dict.fromkeys(escape.callee or "" for escape in escapes):
        function = context.function(callee)
        if function and (heading := context.sites.heading(function)):
            front = heading.whole._replace(end=heading.name.start)
            if context.kernel.language == "opencl":
                edits += [Edit(word, "") for word in front.find_all(_INLINING)]
                edits.append(Edit.before(heading.name, "__attribute__((always_inline)) "))
            elif device := front.word("__device__"):
                edits += [Edit(word, "") for word in front.find_all(_INLINING)]
                edits.append(Edit(device, "__device__ __forceinline__"))
    return context.workshop.with_source(edits)


def _conclude(
    context: Context, route: _Route, objects: list[StackObject], escapes: list[Escape], trial: Trial
) -> Draft:
    named = [_names(context, held) for held in objects]
    names = list(dict.fromkeys(name for each in named for name in each))
    callees = list(dict.fromkeys(short_name(e.callee) for e in escapes if e.callee))
    subject, is_plural = subject_of(names, named.count([]), "variable")
    verb, goes = ("are", "their addresses go") if is_plural else ("is", "its address goes")
    where = _WHERE[route].format(f"{quoted(callees)}, which {'are' if callees[1:] else 'is'}")
    words = "|".join(map(re.escape, names or [bare_name(escapes[0].callee or "")]))
    word = rf"&?(?<![\w.])(?:{words})\b" if words else ""
    calls = context.steps_of([escape.instruction for escape in escapes])
    size = sum(held.size_bytes for held in objects)
    inline = f"make {quoted(callees)} `__forceinline__`, at the cost of a copy at each call"
    first = trial.remedies(inline, context.shrinks_stack) if route == "callee" else []
    return Draft(
        "warning",
        f"{subject} ({size:,} B) {verb} in local memory: {goes} {where}",
        context.sites.of(escapes[0].instruction, "the address leaves here", word),
        [*first, *map(Remedy, _REMEDIES[route])],
        [*names, *callees],
        loop_depth=max([step.loop_depth for step in calls] + [objects[0].loop_depth]),
    )


def _names(context: Context, held: StackObject) -> list[str]:
    """Without a twin, a name is given only if no other argument of the call could be meant."""
    if known := variables_in(context, held):
        return known
    for statement in context.sites.statements(_escapes(held)[0].instruction):
        # What indexes something else is read for its value.
        indices = {
            word
            for root, whole in statement.subscripts()
            for word in whole._replace(start=root.end).identifiers()
        }
        found = [
            (word, declaration)
            for word, declaration in locals_among(statement.identifiers())
            if word != declaration.name and not declaration.is_parameter and word not in indices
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
