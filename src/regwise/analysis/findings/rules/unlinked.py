"""`unlinked`: in relocatable code, the linker gives a kernel the counts of its neediest callee."""

import re
from collections.abc import Iterator

from regwise.analysis.findings.context import Context
from regwise.analysis.findings.draft import Draft
from regwise.analysis.findings.sites import Site
from regwise.analysis.findings.wording import quoted
from regwise.model.finding import Remedy
from regwise.ptx.calls import call_target
from regwise.ptx.syntax import Symbol
from regwise.toolchain.demangle import bare_name, short_name

_REMEDIES = (
    Remedy(
        "explain its source with the other files of the link after the flags, or the cubin that "
        "`nvcc -dlink -cubin` makes of them all"
    ),
    Remedy("define the callee in a header, or link with `-dlto`, so that it can be inlined"),
)


def find(context: Context) -> Iterator[Draft]:
    cubin, name, own = context.cubin, context.kernel.name, context.resources.registers
    if not cubin.relocatable:
        return
    outside = cubin.unlinked_callees(name)
    # ptxas numbers the copies that it makes of a function: `push$1`.
    callees = (routine.name for routine in context.study.routines[1:])
    needs = {re.sub(r"\$\d+$", "", c): cubin.resources(c).registers for c in callees}
    neediest = max(needs, key=needs.__getitem__, default=None)
    needier = [neediest] if neediest and needs[neediest] > own else []
    by_pointer = any(not isinstance(call_target(i), Symbol) for i in context.instructions("call"))
    causes = [f"`{short_name(c)}` needs {needs[c]}" for c in needier]
    if outside:
        verb = "are in other files" if outside[1:] else "is in another file"
        causes.append(f"{quoted(map(short_name, outside))} {verb}, and may need any number")
    if by_pointer:
        causes.append("a call through a pointer may reach any function of its type")
    if causes:
        yield Draft(
            "warning",
            f"the count of {own} registers is not final: {'; '.join(causes)}",
            _site(context, [*needier, *outside]),
            _REMEDIES if outside or needier else _REMEDIES[:1],
            [short_name(callee) for callee in (*needier, *outside)],
            [
                "this is relocatable code: the linker raises a kernel's registers to the most that "
                "any callee needs, and adds their stacks, so the occupancy may fall too"
            ],
        )


def _site(context: Context, callees: list[str]) -> Site:
    calls = context.instructions("call")
    for callee in callees:
        if call := next((call for call in calls if call_target(call) == Symbol(callee)), None):
            word = rf"\b{re.escape(bare_name(callee))}\b"
            return context.sites.of(call, "counted only when linked", word)
    return context.heading(None)
