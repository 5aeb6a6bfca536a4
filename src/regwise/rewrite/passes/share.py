"""Replace the copies of a computation by calls to one function.

    a = exp(x);      55 instructions           a = kernel$shared1(x);      5
    b = exp(y);      55 more                   b = kernel$shared1(y);      5

nvcc inlines every `exp` and `log`, so a long formula outgrows the instruction caches and
its warps wait for code, not for data. ptxas does not inline a `.func` again, and passes arguments
in registers. The price is the calls, and that one copy no longer overlaps with the next.
"""

from msgspec.structs import replace

from regwise.model.errors import PlanError
from regwise.model.passes import Move, Share
from regwise.ptx.syntax import Function, Instruction, ModuleItem
from regwise.rewrite.editing.editor import Editor
from regwise.rewrite.editing.pruning import pruned
from regwise.rewrite.sharing.cones import Cone, repeated
from regwise.rewrite.sharing.routine import call_for, routine_for
from regwise.rewrite.sharing.steps import Steps
from regwise.rewrite.subject import Rewritten, Subject, source_of


def share(subject: Subject, settings: Share) -> Rewritten:
    old = subject.kernel
    steps = Steps(old)
    calls: dict[int, Instruction] = {}
    removed: set[int] = set()
    added: list[ModuleItem] = []
    moves = []
    for family in repeated(steps, settings.shortest):
        name = f"{old.name}$shared{len(subject.module.items) + len(added)}"
        added.append(routine_for(family[0], name, steps))
        for cone in family:
            calls[cone.steps[0].places.start] = call_for(cone, name)
            removed.update(cone.places)
        moves.append(_move(old.name, steps, family))
    if not moves:
        raise PlanError(f"it repeats no computation of {settings.shortest} instructions or more")
    added.append(_calling(old, steps, calls, removed))
    items = (each for item in subject.module.items for each in (added if item is old else [item]))
    return Rewritten(replace(subject.module, items=tuple(items)), tuple(moves))


def _calling(
    kernel: Function, steps: Steps, calls: dict[int, Instruction], removed: set[int]
) -> Function:
    removed = removed.difference(steps.constants.values())
    read = {r for p, each in enumerate(steps.accesses) if p not in removed for r in each.reads}
    editor = Editor(kernel)
    for place in removed.union(p for r, p in steps.constants.items() if r not in read):
        editor.replace(place)
    for place, call in calls.items():
        editor.replace(place, call)
    return pruned(editor.finish())


def _move(name: str, steps: Steps, family: list[Cone]) -> Move:
    location = steps.instructions[family[0].steps[0].places.start].location
    return Move(
        action="shared",
        function=name,
        source=source_of(location),
        text=f"{len(family)} copies of about {family[0].size} instructions",
    )
