"""Moving regions of a kernel to functions of their own.

    if (rare)                      if (rare)
        x = costly(x, p[i]);           x = kernel$outlined1(x, p);

ptxas never inlines a `.func` that follows the calling convention, and gives the kernel the most
that any function under it needs. So a call lowers no count by itself. What it changes is scope:
ptxas cannot hoist the region's loads above the call or share addresses across it, and under a cap
the caller's idle values are saved where the call is, not all along their lifetimes.

Live values go in as parameters and come back as one result. Cheap ones are made again instead.
"""

from msgspec.structs import replace

from regwise.model.errors import PlanError
from regwise.model.passes import Move, Outline
from regwise.rewrite.analyses.boundaries import Boundaries
from regwise.rewrite.editing.pruning import editor_keeping, pruned
from regwise.rewrite.hazards import frozen_registers
from regwise.rewrite.outlining.choice import costly_branches, parts
from regwise.rewrite.outlining.region import ready_to_call
from regwise.rewrite.subject import Rewritten, Subject, source_of

_NEW_SCOPES = 10**6
"""From here on, numbers that no scope has. They are lost when the PTX is printed."""


def outline(subject: Subject, settings: Outline) -> Rewritten:
    kernel = ready_to_call(subject.kernel)
    code = Boundaries(kernel, frozen_registers(kernel))
    regions = parts(code, settings.parts) if settings.parts else costly_branches(code)
    if not regions:
        what = (
            "no stretch long enough to part" if settings.parts else "no branch that sets its peak"
        )
        raise PlanError(f"of the code that a function could hold, it has {what}")
    taken = sum(f.name.startswith(f"{kernel.name}$outlined") for f in subject.module.functions)
    editor = editor_keeping(kernel, lambda place: all(place not in r.places for r in regions))
    callees, moves = [], []
    for number, region in enumerate(regions, taken + 1):
        name, places = f"{kernel.name}$outlined{number}", region.places
        callees.append(region.callee(name))
        editor.replace(places.start, *region.call(name, _NEW_SCOPES + number))
        first = code.instructions[places.start].location
        while first and first.inlined_at:
            first = first.inlined_at
        moves.append(
            Move(
                action="outlined",
                function=kernel.name,
                source=source_of(first),
                text=f"{len(places):,} instructions"
                + (f" from line {first.line}" if first else ""),
            )
        )
    new = (*callees, pruned(editor.finish()))
    old = subject.kernel
    items = (each for item in subject.module.items for each in (new if item is old else [item]))
    return Rewritten(replace(subject.module, items=tuple(items)), tuple(moves))
