"""Ways to spend spare registers on constants."""

from regwise.build.variants import Builder
from regwise.model.errors import PlanError
from regwise.model.passes import Move, Pin
from regwise.rewrite.passes.pin import pin
from regwise.rewrite.subject import Subject

_BUDGETS = (4, 16, 64)


def pins(builder: Builder, spare_registers: int, keep: tuple[str, ...] = ()) -> list[Pin]:
    """Up to three that pin different values, the most frugal first.

    `spare_registers` is the most to spend: as a rule, what the occupancy step leaves unused.
    """
    subject = Subject(builder.prepared, builder.name)
    found: dict[tuple[Move, ...], Pin] = {}
    for registers in sorted({min(budget, max(spare_registers, 0)) for budget in _BUDGETS}):
        settings = Pin(registers=registers, keep=keep)
        try:
            moves = pin(subject, settings).moves
        except PlanError:
            continue
        found.setdefault(moves, settings)
    return list(found.values())
