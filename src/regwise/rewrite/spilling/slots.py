"""Which slot each guest gets, when there may not be enough for all."""

from collections.abc import Callable, Iterable, Sequence, Set

from msgspec import Struct

from regwise.rewrite.spilling.lifetimes import Lifetimes
from regwise.rewrite.spilling.packing import paired, width_bytes
from regwise.rewrite.spilling.ranges import Ranges, as_bits
from regwise.rewrite.spilling.steps import Steps
from regwise.rewrite.spilling.transfers import Guest, by_step

# Each width of slot takes a register for its address, which so many accesses saved must repay.
_ACCESSES_WORTH_A_WIDTH = 6


class Slot(Struct):
    width_bytes: int
    guests: list[Guest]
    busy: int
    """The steps before which it holds something, as bits."""


class _Stay(Struct, frozen=True):
    guest: Guest
    width_bytes: int
    steps: int
    traffic: int
    """How many accesses it makes, by the guess at how often each runs."""


def assign_slots(
    lifetimes: Lifetimes, guests: list[Guest], room_bytes: int, target: int, first: Set[int]
) -> list[Slot]:
    """Guests that get none are left to ptxas. The values in `first` are served first."""
    slots = slots_for_all(lifetimes.steps, guests)
    if _size_bytes(slots) <= room_bytes:
        return slots
    return _most_saving(lifetimes, _stays(lifetimes.steps, guests), room_bytes, target, first)


def slots_for_all(steps: Steps, guests: Sequence[Guest]) -> list[Slot]:
    """In straight-line code, first fit in the order of arrival needs the fewest."""
    stays = _stays(steps, guests)
    stays.sort(key=lambda stay: ((stay.steps & -stay.steps).bit_length(), stay.guest))
    return _first_fit(stays, None)


def widened(steps: Steps, slots: list[Slot], room_bytes: int, spare: list[int]) -> list[Slot]:
    """The same guests packed for wider accesses, if they still fit and that saves anything."""
    guests = [guest for slot in slots for guest in slot.guests]
    for width in (4, 8):
        guests = paired(steps, guests, width, spare)
        packed = slots_for_all(steps, guests)
        if _size_bytes(packed) <= room_bytes and _price(steps, packed) < _price(steps, slots):
            slots = packed
    return slots


def _most_saving(
    lifetimes: Lifetimes, stays: Sequence[_Stay], room_bytes: int, target: int, first: Set[int]
) -> list[Slot]:
    """A slot saves accesses to local memory, and a register wherever there are too few.

    No one order of service was best on every kernel, so three are tried.
    """
    crowded = as_bits(step for step, needed in enumerate(lifetimes.pressure) if needed > target)

    def filled(worth: Callable[[_Stay], float]) -> list[Slot]:
        order = sorted(stays, key=lambda stay: (first.isdisjoint(stay.guest.values), -worth(stay)))
        return _first_fit(order, room_bytes)

    def saving(slots: list[Slot]) -> int:
        relief = sum(slot.width_bytes * (slot.busy & crowded).bit_count() for slot in slots)
        return relief * _traffic(lifetimes.steps, (g for slot in slots for g in slot.guests))

    return max(
        filled(lambda stay: stay.traffic * (stay.steps & crowded).bit_count()),
        filled(lambda stay: stay.traffic),
        filled(lambda stay: stay.traffic / stay.steps.bit_count()),
        key=saving,
    )


def _size_bytes(slots: Iterable[Slot]) -> int:
    return sum(slot.width_bytes for slot in slots)


def _stays(steps: Steps, guests: Sequence[Guest]) -> list[_Stay]:
    loads, stores = (
        {n: [t.step for t in g.transfers if t.is_load == kind] for n, g in enumerate(guests)}
        for kind in (True, False)
    )
    storing = by_step(steps, stores)
    loading = [
        [guest for guest in arriving if guest not in leaving]
        for arriving, leaving in zip(by_step(steps, loads), storing, strict=True)
    ]
    ranges = Ranges(steps, loading, storing)
    return [
        _Stay(
            guest,
            width_bytes(steps, guest),
            ranges.live_steps(n) | as_bits(stores[n]),
            _traffic(steps, [guest]),
        )
        for n, guest in enumerate(guests)
    ]


def _first_fit(stays: Iterable[_Stay], room_bytes: int | None) -> list[Slot]:
    slots: list[Slot] = []
    # By width, steps at which every slot is busy. Values that are all live at once need no search.
    crowded: dict[int, int] = {}
    size_bytes = 0
    for stay in stays:
        width = stay.width_bytes
        searched = () if stay.steps & crowded.get(width, 0) else slots
        free = (s for s in searched if s.width_bytes == width and not s.busy & stay.steps)
        if slot := next(free, None):
            slot.guests.append(stay.guest)
            slot.busy |= stay.steps
        elif room_bytes is None or size_bytes + width <= room_bytes:
            slots.append(Slot(width, [stay.guest], stay.steps))
            crowded[width] = crowded.get(width, stay.steps) & stay.steps
            size_bytes += width
    return slots


def _traffic(steps: Steps, guests: Iterable[Guest]) -> int:
    return sum(steps.frequency(transfer.step) for guest in guests for transfer in guest.transfers)


def _price(steps: Steps, slots: Sequence[Slot]) -> int:
    traffic = _traffic(steps, (guest for slot in slots for guest in slot.guests))
    return traffic + _ACCESSES_WORTH_A_WIDTH * len({slot.width_bytes for slot in slots})
