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
    rows = [
        _holder(group, [name for value in group.values for name in held[value]], values, places)
        for group in group_values(held)
    ]
    rows.sort(key=lambda row: (-row.registers, row.kind != "variable", row.label))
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


def _holder(group: Group, machine: list[str], values: Values, places: Places) -> Holder:
    def distance(use: Step) -> tuple[bool, int]:
        return use.number < values.peak.number, use.number

    uses = filter(None, (values.next_use(value, values.peak) for value in group.values))
    soonest = min(uses, key=distance, default=None)
    results = (value.link.definition if value.link else None for value in group.values)
    types = {result and result.register.type for result in results}
    return Holder(
        label=group.label,
        names=group.names,
        kind=group.kind,
        certain=group.certain,
        count=group.distinct,
        made=first_made(group.values, places),
        registers=len(machine),
        machine=tuple(sorted(machine, key=lambda name: int(name[1:]))),
        type=types.pop() if len(types) == 1 else None,
        next_read=places.of_step(soonest) if soonest else None,
    )
