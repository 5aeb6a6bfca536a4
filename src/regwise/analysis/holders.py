"""What holds the registers at the peak."""

from collections.abc import Sequence

from regwise.analysis.grouping import Group, group_values
from regwise.analysis.places import Places
from regwise.analysis.values import Value, Values
from regwise.model.report import Holder, Place
from regwise.sass.program import Step


def holders_at_peak(values: Values, places: Places) -> tuple[Holder, ...]:
    held = {
        value: general
        for value, registers in values.live_at(values.peak)
        if (general := [name for name in registers if name.startswith("R")])
    }
    groups = [(group, _soonest_use(group, values)) for group in group_values(held)]
    # Of equal rows, the one that waits longest is the best to get rid of.
    groups.sort(key=lambda pair: _distance(pair[1], values.peak), reverse=True)
    rows = [
        _holder(group, [name for value in group.values for name in held[value]], use, places)
        for group, use in groups
    ]
    rows.sort(key=lambda row: (-row.registers, row.kind != "variable"))
    rest = values.count_at(values.peak) - sum(row.registers for row in rows)
    stack_pointer = Holder(
        label="the stack pointer" + (", and registers kept for callers" if rest > 1 else ""),
        names=(),
        kind="unnamed",
        certain=True,
        count=1,
        made=None,
        registers=rest,
        machine=("R1",),
        type=None,
        next_read=None,
    )
    return (*rows, stack_pointer)


def first_made(members: Sequence[Value], places: Places) -> Place | None:
    """A value that a loop carries round is made in the loop, rather than where it starts out."""
    steps = [made[-1] for value in members if (made := value.definitions)]
    return places.of_step(min(steps, key=lambda step: step.number)) if steps else None


def _soonest_use(group: Group, values: Values) -> Step | None:
    uses = filter(None, (values.next_use(value, values.peak) for value in group.values))
    return min(uses, key=lambda use: _distance(use, values.peak), default=None)


def _distance(use: Step | None, peak: Step) -> tuple[bool, bool, int]:
    """A use before the peak is in a loop's next pass, and one in a caller comes later still."""
    if use is None:
        return False, False, -1
    return use.body is not peak.body, use.number < peak.number, use.number


def _holder(group: Group, machine: list[str], soonest: Step | None, places: Places) -> Holder:
    results = (value.link.definition if value.link else None for value in group.values)
    types = {result and result.register.type for result in results}
    return Holder(
        label=group.label,
        names=group.names,
        kind=group.kind,
        certain=group.certain,
        count=group.distinct,
        guesses=group.guesses,
        ptx=group.ptx,
        made=first_made(group.values, places),
        registers=len(machine),
        machine=tuple(sorted(machine, key=lambda name: int(name[1:]))),
        type=types.pop() if len(types) == 1 else None,
        next_read=places.of_step(soonest) if soonest else None,
    )
