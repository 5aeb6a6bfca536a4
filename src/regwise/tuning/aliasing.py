"""The pointer arguments whose memory is written through no other pointer in any snapshot.

A store that is traced to another argument must lie in another allocation, or be shown by the
launch's own numbers to miss every load. One that cannot be traced, as in a callee or through a
stored pointer, is ruled out only if the launch left the whole allocation as it was.
"""

from functools import cached_property
from typing import NamedTuple

from regwise.model.recording import ArgumentUse, Region, Sample
from regwise.ptx.arguments import Slot
from regwise.ptx.linear import Algebra
from regwise.ptx.syntax import Function, Module
from regwise.rewrite.analyses.integers import Integers
from regwise.rewrite.analyses.launches import SIZES, integer_slots
from regwise.rewrite.analyses.overlap import Stores
from regwise.rewrite.analyses.pointers import (
    Origin,
    Other,
    Pointers,
    is_plain_load,
    may_write_global,
)
from regwise.tuning.steady import value_of


class Unaliased(NamedTuple):
    """Only pointers that have a plain load are listed."""

    read: list[Slot]
    written: list[Slot]


def find_unaliased(module: Module, name: str, samples: tuple[Sample, ...]) -> Unaliased:
    kernel = module.function(name)
    slots = integer_slots(kernel)
    launches = [_Launch(kernel, slots, sample) for sample in samples]
    known = [slot for slot in slots if any(slot in launch.regions for launch in launches)]
    pointers = Pointers(kernel, known)
    loads: dict[Origin, list[int]] = {}
    stores: dict[Origin, list[int]] = {}
    for place, instruction in enumerate(kernel.instructions):
        if is_plain_load(instruction) or may_write_global(instruction):
            for origin in pointers.of(instruction):
                (loads if instruction.opcode == "ld" else stores).setdefault(origin, []).append(
                    place
                )
    callees = (function for function in module.functions if function is not kernel)
    if any(may_write_global(i) for callee in callees for i in callee.instructions):
        stores.setdefault(Other.NUMBER, [])
    stores.pop(Other.PRIVATE, None)
    unaliased = [
        slot
        for slot in known
        if slot in loads and all(each.is_apart(slot, loads[slot], stores) for each in launches)
    ]
    return Unaliased(
        [slot for slot in unaliased if slot not in stores],
        [slot for slot in unaliased if slot in stores],
    )


class _Launch:
    def __init__(self, kernel: Function, slots: list[Slot], sample: Sample) -> None:
        self._kernel = kernel
        use = ArgumentUse(shape=sample.shape, first=sample.snapshot.arguments, varied=())
        values = {name: value_of(name, use) for name in (*map(str, slots), *SIZES)}
        self._values = {name: value for name, value in values.items() if value is not None}
        self.regions: dict[Origin, Region] = {
            slot: region
            for slot in slots
            for region in sample.snapshot.regions
            if slot.size == 8
            and 0 <= self._values.get(str(slot), -1) - region.address < region.size
        }

    def is_apart(self, slot: Slot, loads: list[int], stores: dict[Origin, list[int]]) -> bool:
        if slot not in self.regions:
            return self._is_null(slot)
        own = self.regions[slot]
        for origin, places in stores.items():
            if origin == slot or self._is_null(origin):
                continue
            if origin == Other.VARIABLE and own.kind != "global":
                continue
            if origin not in self.regions:
                if own.before != own.after:
                    return False
            elif self.regions[origin] == own:
                written = Stores(self._integers, places)
                if any(written.meeting(load, in_step=False) for load in loads):
                    return False
        return True

    def _is_null(self, origin: Origin) -> bool:
        return self._values.get(str(origin)) == 0

    @cached_property
    def _integers(self) -> Integers:
        return Integers(self._kernel, Algebra(self._kernel, self._values))
