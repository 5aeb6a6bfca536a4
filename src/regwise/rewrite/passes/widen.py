"""Sixteen-byte loads and stores, where a thread reaches for neighbours through a pointer argument.

A compiler may not take a `double *` to be aligned to more than 8 bytes, though every allocation
is. So the kernel gets a second body, for launches whose pointers are aligned to 16, and in that
one ptxas joins the accesses.

Needs: a guess at which addresses are aligned.
"""

from regwise.model.errors import PlanError
from regwise.model.passes import Move, Specialise, Widen
from regwise.rewrite.analyses.alignment import worth_aligning
from regwise.rewrite.passes.specialise import specialise
from regwise.rewrite.subject import Rewritten, Subject


def widen(subject: Subject, settings: Widen) -> Rewritten:
    slots = worth_aligning(subject.kernel)
    if not slots:
        raise PlanError("no two accesses through a pointer argument make an aligned wider one")
    done = specialise(subject, Specialise(aligned=tuple(map(str, slots))))
    moves = (
        Move(
            action="widened", function=subject.name, text=f"accesses through argument {number + 1}"
        )
        for number in sorted({slot.argument for slot in slots})
    )
    return Rewritten(done.module, tuple(moves))
