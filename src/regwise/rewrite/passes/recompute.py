"""Compute addresses and other cheap values again where they are read, instead of holding them.

    mul.wide.u32 %offset, %i, 8;    mul.wide.u32 %offset, %i, 8;
    ...                             ...
                                    mad.lo.s32 %j, %zero, 3, %i;
                                    mul.wide.u32 %offset, %j, 8;
    add.s64 %p, %base, %offset;     add.s64 %p, %base, %offset;

Floating-point arithmetic is not repeated: its operands are as large as its result.
"""

from regwise.model.errors import PlanError
from regwise.model.passes import Recompute
from regwise.rewrite.spilling.lifetimes import Lifetimes
from regwise.rewrite.spilling.recipes import is_cheap
from regwise.rewrite.spilling.repeating import repeat_definitions
from regwise.rewrite.subject import Rewritten, Subject


def recompute(subject: Subject, settings: Recompute) -> Rewritten:
    done = repeat_definitions(
        subject, cheap_values, pressure=settings.pressure, keep=settings.keep, action="recomputed"
    )
    if not done.moves:
        raise PlanError(
            f"where more than {settings.pressure} registers are live, "
            "none holds a value that is cheap to compute again"
        )
    return done


def cheap_values(lifetimes: Lifetimes) -> list[int]:
    return [value for value in lifetimes.movable if is_cheap(lifetimes, value)]
