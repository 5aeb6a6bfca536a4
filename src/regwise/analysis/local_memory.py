"""Spills, and the other uses of local memory that are so often taken for them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from regwise.analysis.places import Places
from regwise.binary.cubin import Routine
from regwise.binary.encoding import Transfer, local_transfers
from regwise.model.report import Place, Spills, Traffic, TrafficKind
from regwise.sass.program import Program, Step

_STACK_POINTER = 1
_BUILTIN_PREFIX = "__cuda_"
_STACK_SLOT = re.compile(r"\[R1(?:\+(-?0x[0-9a-f]+))?\]")


class Access(NamedTuple):
    step: Step
    transfer: Transfer
    kind: TrafficKind

    @property
    def is_save(self) -> bool:
        """It moves whatever the caller had in a register. Division's routines make saves too."""
        return self.transfer.offset in self.step.body.saves.offsets


def spills_without_listing(routines: Sequence[Routine]) -> Spills:
    """From the cubin's marks alone. Local spills are unknown if a callee may save registers."""
    if any(routine.spills is None for routine in routines):
        # This ptxas is too old to mark spills, and so also to make shared ones.
        if any(next(local_transfers(routine.code), None) for routine in routines):
            return Spills(shared_store_bytes=0, shared_load_bytes=0)
        return _totals([])
    totals = _totals(
        (_kind_of_spill(transfer, routine.function_at(transfer.offset)), transfer)
        for routine in routines
        for transfer in routine.spills or ()
    )
    if any(_may_save(routine, is_kernel=routine is routines[0]) for routine in routines):
        return replace(totals, store_bytes=None, load_bytes=None)
    return totals


def may_hide_recursion(kernel: Routine) -> bool:
    """ptxas 13.0 states a fixed stack for a whole program that recurses. Recursion needs saves."""
    return _may_save(kernel, is_kernel=True)


def find_accesses(program: Program, routines: Sequence[Routine]) -> list[Access] | None:
    """None if there are some, but the cubin is too old to tell which are spills."""
    marked = {(r.name, t.offset): t for r in routines for t in r.spills or ()}
    local = {(r.name, t.offset): t for r in routines for t in local_transfers(r.code)}
    if local and any(routine.spills is None for routine in routines):
        return None
    accesses = []
    for step in program.steps() if marked or local else ():
        function = step.body.function
        key = function.section, step.instruction.offset
        if transfer := marked.get(key):
            accesses.append(Access(step, transfer, _kind_of_spill(transfer, function.name)))
        elif transfer := local.get(key):
            kind: TrafficKind = "other"
            if transfer.offset in step.body.saves.offsets:
                kind = "builtin-spill" if function.name.startswith(_BUILTIN_PREFIX) else "save"
            accesses.append(Access(step, transfer, kind))
    return accesses


def spills_of(accesses: Sequence[Access], program: Program) -> Spills:
    totals = _totals((access.kind, access.transfer) for access in accesses)
    if any(body.has_frame for body in program.bodies.values()):
        return totals
    spills = [access for access in accesses if access.kind in ("spill", "builtin-spill")]
    slots = [_STACK_SLOT.search(",".join(a.step.instruction.operands)) for a in spills]
    if not all(slots):
        return totals
    occupied = {
        int(slot[1] or "0", 16) + byte
        for access, slot in zip(spills, filter(None, slots), strict=True)
        for byte in range(access.transfer.size)
    }
    return replace(totals, slot_bytes=len(occupied))


def traffic_by_place(accesses: Sequence[Access], places: Places) -> tuple[Traffic, ...]:
    stores: Counter[tuple[TrafficKind, Place]] = Counter()
    loads: Counter[tuple[TrafficKind, Place]] = Counter()
    for step, transfer, kind in accesses:
        (stores if transfer.is_store else loads)[kind, places.of_step(step)] += transfer.size
    sizes = stores + loads
    ranked = sorted(sizes, key=lambda key: (-key[1].loop_depth, -sizes[key]))
    return tuple(
        Traffic(kind=key[0], place=key[1], store_bytes=stores[key], load_bytes=loads[key])
        for key in ranked
    )


def _kind_of_spill(transfer: Transfer, function: str) -> TrafficKind:
    if transfer.is_shared:
        return "shared-spill"
    return "builtin-spill" if function.startswith(_BUILTIN_PREFIX) else "spill"


def _totals(transfers: Iterable[tuple[TrafficKind, Transfer]]) -> Spills:
    stores: Counter[TrafficKind] = Counter()
    loads: Counter[TrafficKind] = Counter()
    for kind, transfer in transfers:
        (stores if transfer.is_store else loads)[kind] += transfer.size
    return Spills(
        store_bytes=stores["spill"] + stores["save"],
        load_bytes=loads["spill"] + loads["save"],
        shared_store_bytes=stores["shared-spill"],
        shared_load_bytes=loads["shared-spill"],
        builtin_store_bytes=stores["builtin-spill"],
        builtin_load_bytes=loads["builtin-spill"],
    )


def _may_save(routine: Routine, *, is_kernel: bool) -> bool:
    """A save has an unmarked store and an unmarked load, in a callee, at the stack pointer."""
    start = min(routine.private_callees.values(), default=len(routine.code)) if is_kernel else 0
    marked = {transfer.offset - start for transfer in routine.spills or ()}
    directions = {
        transfer.is_store
        for transfer in local_transfers(routine.code[start:])
        if transfer.base == _STACK_POINTER and transfer.offset not in marked
    }
    return len(directions) == 2
