"""Ways to bring a kernel under a register cap: recomputing, reloading and parking.

A pass counts the values that are live in the PTX, and ptxas reorders them, so no target is sure to
meet a cap. The first plans are guesses, and `nearby` corrects one from its cubin.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from regwise.binary.cubin import Cubin, Resources
from regwise.build.variants import Builder, Variant
from regwise.hardware.architectures import DEFAULT_BLOCK_SHARED_BYTES
from regwise.hardware.occupancy import occupancy, register_steps
from regwise.model.errors import PlanError
from regwise.model.passes import Park, Pass, Recompute, Relief, Reload
from regwise.model.plan import Plan
from regwise.rewrite.hazards import why_left_alone
from regwise.rewrite.passes.recompute import cheap_values
from regwise.rewrite.passes.reload import stable_loads
from regwise.rewrite.spilling.frames import Frames
from regwise.rewrite.spilling.repeating import most_relief
from regwise.rewrite.subject import Subject

# What ptxas needs beside the values: the stack pointer, slot addresses, and loads in flight.
_MARGIN = 12
# A change of target that is sure to change what a pass does.
_STRIDE = 4
_MOST_PLANS = 6
_LEAST_PRESSURE = 8
_SHARED_STEP_BYTES = 256


_ByStep = NDArray[np.int_]


class _Survey(NamedTuple):
    resources: Resources
    pressure: _ByStep
    recomputable: _ByStep
    reloadable: _ByStep


class _Guess(NamedTuple):
    passes: tuple[Pass, ...]
    pressure: _ByStep
    """What they may leave."""

    def then(self, settings: Relief, most_relief: _ByStep | int) -> "_Guess":
        """A pass that would find little to do is left out: with nothing, it would decline."""
        relief = np.minimum(most_relief, np.maximum(self.pressure - settings.pressure, 0))
        if relief.max() < _STRIDE:
            return self
        return _Guess((*self.passes, settings), self.pressure - relief)


def plans_for(
    builder: Builder,
    *,
    registers: int,
    threads: int,
    blocks: int,
    dynamic_shared_bytes: int,
    keep: tuple[str, ...] = (),
    park: tuple[str, ...] = (),
    after: tuple[Pass, ...] = (),
) -> list[Plan]:
    """Best guess first, for `blocks` resident blocks of at most `threads` threads.

    Every plan starts with the passes in `after`.
    """
    if why_left_alone(builder.module):
        return []
    try:
        survey = _survey(builder, threads if after else None, after)
    except PlanError:
        return []
    arch, own = builder.recipe.arch, survey.resources
    shared_bytes = _spare_shared_bytes(arch, own, registers, threads, blocks, dynamic_shared_bytes)
    parking = Park(
        pressure=registers, shared_bytes=shared_bytes, keep=keep, park=park, overflow=bool(keep)
    )
    guesses: list[tuple[Pass, ...]] = [(parking,)] if park else []
    if own.registers > registers or own.stack_bytes:
        guesses += _ranked(survey, registers, parking, slots=shared_bytes // threads // 4)
    bounds = _bounds(arch, registers, threads, blocks)
    return list(dict.fromkeys(replace(bounds, passes=(*after, *passes)) for passes in guesses))


def _ranked(survey: _Survey, registers: int, parking: Park, slots: int) -> list[tuple[Pass, ...]]:
    """`slots` is how many registers' worth of shared memory a thread has.

    Shared memory is taken from the L1 cache, so of the plans that may be enough, those that need
    none come first. Recomputing, which needs no memory at all, comes before reloading.
    """
    target = _bounded(min(registers - _MARGIN, int(survey.pressure.max()) - _STRIDE))
    parkable = survey.pressure if parking.overflow else slots
    spared = parking.keep + parking.park

    def guess(recompute: int | None, reload: int | None, park: int | None) -> _Guess:
        """Each is how far above the target that pass aims, if it runs."""
        result = _Guess((), survey.pressure)
        if recompute is not None:
            recomputing = Recompute(pressure=target + recompute, keep=spared)
            result = result.then(recomputing, survey.recomputable)
        if reload is not None:
            result = result.then(Reload(pressure=target + reload, keep=spared), survey.reloadable)
        if park is not None:
            result = result.then(replace(parking, pressure=_bounded(target + park)), parkable)
        return result

    little, most = 2 * _STRIDE, slots * 3 // 4
    guesses = [
        guess(0, None, None),
        guess(2 * little, _STRIDE, None),
        guess(None, None, 0),
        guess(None, _STRIDE, None),
        guess(most + little, most, 0),
        guess(2 * little, little, 0),
        guess(None, most, 0),
        guess(None, None, -2 * little),
        guess(None, None, _MARGIN),
    ]
    excess = {each.passes: max(each.pressure.max() - registers, 0) for each in guesses}
    useful = [p for p in excess if p and (isinstance(p[-1], Park) or not parking.park)]
    return sorted(useful, key=excess.__getitem__)[:_MOST_PLANS]


def nearby(variant: Variant) -> Iterator[Plan]:
    """Move more if ptxas still spilled, and less if it did not."""
    plan = variant.plan
    if not any(isinstance(each, Relief) for each in plan.passes):
        return
    if any(routine.spills for routine in Cubin(variant.cubin).routines(variant.name)):
        step = min(max(variant.resources.stack_bytes // 8, _STRIDE), 4 * _STRIDE)
        shifts = [(-step, -step), (-2 * step, -2 * step), (-2 * step, 0), (_STRIDE, _STRIDE)]
    else:
        shifts = [(_STRIDE, _STRIDE), (2 * _STRIDE, 2 * _STRIDE), (-2 * _STRIDE, -2 * _STRIDE)]
    plans = (replace(plan, passes=tuple(_shifted(p, *by) for p in plan.passes)) for by in shifts)
    yield from (other for other in dict.fromkeys(plans) if other != plan)


def _shifted(settings: Pass, repeating: int, parking: int) -> Pass:
    if not isinstance(settings, Relief):
        return settings
    shift = parking if isinstance(settings, Park) else repeating
    return replace(settings, pressure=_bounded(settings.pressure + shift))


def _bounded(pressure: int) -> int:
    return min(max(pressure, _LEAST_PRESSURE), 1024)


@lru_cache(maxsize=4)
def _survey(builder: Builder, threads: int | None, after: tuple[Pass, ...]) -> _Survey:
    plan = Plan(max_threads=threads, passes=after)
    module = builder.rewritten(plan).module if after else builder.prepared
    frames = Frames(Subject(module, builder.name), _LEAST_PRESSURE)
    return _Survey(
        builder.build(plan).resources,
        np.array(frames.kernel.pressure),
        np.array(most_relief(frames, cheap_values)),
        np.array(most_relief(frames, stable_loads)),
    )


def _spare_shared_bytes(
    arch: str, own: Resources, registers: int, threads: int, blocks: int, dynamic_bytes: int
) -> int:
    """The most that costs no resident block, and needs no opting in by the program."""
    used = own.shared_bytes + dynamic_bytes
    sizes = range(_SHARED_STEP_BYTES, DEFAULT_BLOCK_SHARED_BYTES - used + 1, _SHARED_STEP_BYTES)
    fitting = (
        size
        for size in reversed(sizes)
        if occupancy(arch, registers, threads, used + size, barriers=own.barriers).blocks >= blocks
    )
    return next(fitting, 0)


def _bounds(arch: str, registers: int, threads: int, blocks: int) -> Plan:
    """Given only a cap, ptxas may stay well below it. Told the blocks, it uses what they leave."""
    steps = register_steps(arch, threads)
    if any((step.registers, step.blocks) == (registers, blocks) for step in steps):
        return Plan(max_threads=threads, min_blocks=blocks)
    return Plan(max_threads=threads, max_registers=registers)
