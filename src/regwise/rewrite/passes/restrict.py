"""What `__restrict__` earns a pointer that is only read: its loads become `ld.global.nc`.

ptxas may then move them past any store and merge repeated ones, and `reload` may repeat them.
"""

from collections.abc import Collection

from msgspec.structs import replace

from regwise.model.errors import PlanError
from regwise.model.passes import Move, Restrict
from regwise.ptx.arguments import Slot
from regwise.ptx.syntax import Instruction, Module
from regwise.rewrite.analyses.launches import require_pointers
from regwise.rewrite.analyses.pointers import Pointers, is_plain_load, may_write_global
from regwise.rewrite.editing.editor import Editor
from regwise.rewrite.subject import Rewritten, Subject

_WAITS = frozenset({"griddepcontrol", "fence", "membar", "acquire", "acq_rel"})


def restrict(subject: Subject, settings: Restrict) -> Rewritten:
    if awaits_others(subject.module):
        raise PlanError("it may wait for what another kernel or the host writes while it runs")
    kernel, slots = subject.kernel, set(require_pointers(subject.kernel, settings.pointers))
    pointers, editor, marked = Pointers(kernel, slots), Editor(kernel), 0
    for place, instruction in enumerate(kernel.instructions):
        if may_write_global(instruction) and not slots.isdisjoint(pointers.of(instruction)):
            raise PlanError("it writes through a pointer that is said to be only read")
        if _is_read_through(instruction, pointers, slots):
            editor.replace(place, read_only(instruction))
            marked += 1
    if not marked:
        raise PlanError("no load through those pointers is left to make read-only")
    moves = (Move(action="restricted", function=kernel.name, text=p) for p in settings.pointers)
    return Rewritten(subject.module.with_function(editor.finish()), tuple(moves))


def _is_read_through(instruction: Instruction, pointers: Pointers, slots: Collection[Slot]) -> bool:
    return is_plain_load(instruction) and pointers.of(instruction).issubset(slots)


def read_only(load: Instruction) -> Instruction:
    *manner, type = (modifier for modifier in load.modifiers if modifier != "weak")
    vector = [modifier for modifier in manner if modifier.startswith("v")]
    return replace(load, modifiers=(*(m for m in manner if m not in vector), "nc", *vector, type))


def awaits_others(module: Module) -> bool:
    """A replay runs the kernel alone, so it would not show a load that had passed such a wait."""
    instructions = (i for function in module.functions for i in function.instructions)
    return any(not _WAITS.isdisjoint((i.opcode, *i.modifiers)) for i in instructions)
