"""Load values again where they are read, from memory that nothing can have written since.

    ld.global.nc.f64 %u, [%p+16];   ld.global.nc.f64 %u, [%p+16];
    ...                             ...
                                    mad.wide.u32 %q, %zero, 3, %p;
                                    ld.global.nc.f64 %u, [%q+16];
    mul.rn.f64 %f, %u, %v;          mul.rn.f64 %f, %u, %v;

That is parameters, constant memory, what is loaded with `.nc`, and global or shared memory while
the thread neither writes to that space nor synchronises. The address is recomputed if that is
cheaper than holding it. A parameter or constant at a fixed address takes no register anyway.
"""

from collections.abc import Iterator
from functools import cache

from regwise.model.errors import PlanError
from regwise.model.passes import Reload
from regwise.ptx.effects import Effect, effects
from regwise.ptx.pressure import reads_constant
from regwise.ptx.syntax import Instruction
from regwise.rewrite.spilling.lifetimes import Lifetimes
from regwise.rewrite.spilling.ranges import as_bits
from regwise.rewrite.spilling.repeating import repeat_definitions
from regwise.rewrite.subject import Rewritten, Subject

_SPACES = frozenset({"global", "shared", "local", "param"})


def reload(subject: Subject, settings: Reload) -> Rewritten:
    done = repeat_definitions(
        subject, stable_loads, pressure=settings.pressure, keep=settings.keep, action="reloaded"
    )
    if not done.moves:
        raise PlanError(
            f"where more than {settings.pressure} registers are live, "
            "none holds a value that can be loaded again"
        )
    return done


def stable_loads(lifetimes: Lifetimes) -> Iterator[int]:
    steps = lifetimes.steps

    @cache
    def changes(space: str) -> int:
        code = enumerate(steps.instructions)
        return as_bits(step for step, each in code if each and _may_change(each, space))

    for value in lifetimes.movable:
        load = lifetimes.only_definition(value)
        if not load or load.opcode != "ld" or effects(load) != Effect.READS_MEMORY:
            continue
        space = next((word for word in load.modifiers if word in ("global", "shared")), None)
        is_constant = reads_constant(load, steps.function) or "nc" in load.modifiers
        if is_constant or (space and not lifetimes.ranges.live_steps(value) & changes(space)):
            yield value


def _may_change(instruction: Instruction, space: str) -> bool:
    """An ordered access counts, since it may be how the thread learns of another's write."""
    effect = effects(instruction)
    if instruction.opcode == "st" and effect == Effect.WRITES_MEMORY:
        spaces = (modifier.partition("::")[0] for modifier in instruction.modifiers)
        return (_SPACES - {space}).isdisjoint(spaces)
    return bool(effect & (Effect.WRITES_MEMORY | Effect.ORDERED))
