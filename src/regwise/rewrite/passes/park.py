"""Park values in shared memory while they are not needed.

    mul.rn.f64 %a, %x, %y;          mul.rn.f64 %a, %x, %y;
                                    st.volatile.shared.b64 [%slots+2048], %a;
    ...                             ...
                                    ld.volatile.shared.b64 %a, [%slots+2048];
    add.rn.f64 %b, %a, %z;          add.rn.f64 %b, %a, %z;

The accesses are volatile because ptxas otherwise forwards the store to the load, or hoists the load
out of its loop, and holds the value in a register after all.

What finds no room is left for ptxas to spill. That may be a value which the plan is to keep, so
with `overflow` the pass sends the rest to local memory itself.
"""

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from msgspec import Struct

from regwise.model.errors import PlanError
from regwise.model.passes import Move, Park
from regwise.ptx.syntax import Address, Function, Instruction, Operand, Symbol, Variable, Vector
from regwise.rewrite.editing.callees import with_rewritten
from regwise.rewrite.editing.editor import Editor, make
from regwise.rewrite.editing.opaque import OpaqueZero
from regwise.rewrite.editing.thread_slots import ThreadSlots, granule_bytes, largest_block
from regwise.rewrite.spilling.eviction import evict
from regwise.rewrite.spilling.frames import Frames
from regwise.rewrite.spilling.latency import with_leeway
from regwise.rewrite.spilling.lifetimes import Lifetimes
from regwise.rewrite.spilling.packing import lane_bits
from regwise.rewrite.spilling.slots import Slot, assign_slots, slots_for_all, widened
from regwise.rewrite.spilling.steps import Steps
from regwise.rewrite.spilling.transfers import Absences, Guest, Transfer, guests_for
from regwise.rewrite.subject import Rewritten, Subject


class _SharedMemory(Struct, frozen=True):
    values: Set[int]

    def price(self, value: int, *, again: bool) -> float:
        return 1 if again else 2


class _Access(NamedTuple):
    transfer: Transfer
    guest: Guest
    space: str
    address: Address


class _Choice(NamedTuple):
    slots: list[Slot]
    left_out: list[Guest]
    """Those for which shared memory has no room."""


def park(subject: Subject, settings: Park) -> Rewritten:
    threads, granule = largest_block(subject.kernel), granule_bytes(subject.module)
    frames = Frames(subject, settings.pressure)
    changed: dict[str, Function] = {}
    arrays: list[Variable] = []
    moves: list[Move] = []
    left_bytes, is_short = settings.shared_bytes, False
    for lifetimes, target in frames:
        steps, editor = lifetimes.steps, Editor(lifetimes.steps.function)
        room_bytes = left_bytes // granule * granule // threads
        slots, left_out = _choose(frames, lifetimes, target, settings, room_bytes)
        is_short |= bool(left_out)
        name = f"{subject.name}$slots{len(subject.module.items) + len(arrays)}"
        accesses: list[_Access] = []
        if slots:
            array = ThreadSlots(editor, name, threads, granule)
            accesses += _in_shared_memory(slots, array)
            arrays.append(array.variable())
            left_bytes -= array.size_bytes
            moves += [frames.move("parked", lifetimes, value) for value in _values(slots)]
        if left_out and settings.overflow and steps.function.is_kernel:
            slots = slots_for_all(steps, left_out)
            accesses += _in_local_memory(slots, editor, f"{name}$overflow")
            moves += [frames.move("evicted", lifetimes, value) for value in _values(slots)]
        for access in sorted(accesses, key=lambda access: (access.transfer, access.guest)):
            steps.insert(editor, access.transfer.step, _instruction(steps, access))
        if accesses:
            changed[steps.function.name] = editor.finish()
    if not moves:
        raise PlanError(
            _no_room(settings, "one value")
            if is_short
            else f"where more than {settings.pressure} registers are live, "
            "none holds a value that can be parked"
        )
    return Rewritten(with_rewritten(subject, changed, arrays), tuple(moves))


def _choose(
    frames: Frames, lifetimes: Lifetimes, target: int, settings: Park, room_bytes: int
) -> _Choice:
    movable = lifetimes.movable - frames.named(lifetimes, settings.keep)
    always = frames.named(lifetimes, settings.park) & movable
    home = _SharedMemory(always | {value for value in movable if lifetimes.sizes[value]})
    absences = Absences(lifetimes, evict(lifetimes, home, lifetimes.pressure, target, always))
    pressure = absences.pressure(lifetimes.pressure)
    frames.settle(lifetimes, pressure)
    spare = [target - needed for needed in pressure]
    guests = with_leeway(lifetimes, guests_for(lifetimes, absences), spare)
    slots = assign_slots(lifetimes, guests, room_bytes, target, always)
    parked = set(_values(slots))
    left_out = [guest for guest in guests if parked.isdisjoint(guest.values)]
    if any(always.intersection(guest.values) for guest in left_out):
        raise PlanError(_no_room(settings, "all that is to be parked"))
    return _Choice(widened(lifetimes.steps, slots, room_bytes, spare), left_out)


def _no_room(settings: Park, what: str) -> str:
    return f"{settings.shared_bytes:,} bytes of shared memory cannot hold {what} for each thread"


def _values(slots: Sequence[Slot]) -> list[int]:
    return sorted(value for slot in slots for guest in slot.guests for value in guest.values)


def _widest_first(slots: Sequence[Slot]) -> list[Slot]:
    """In that order none needs padding."""
    return sorted(slots, key=lambda slot: -slot.width_bytes)


def _in_shared_memory(slots: Sequence[Slot], array: ThreadSlots) -> Iterator[_Access]:
    for slot in _widest_first(slots):
        address = array.add_row(slot.width_bytes)
        for guest in slot.guests:
            yield from (
                _Access(each, guest, "volatile.shared", address) for each in guest.transfers
            )


def _in_local_memory(slots: Sequence[Slot], editor: Editor, name: str) -> Iterator[_Access]:
    """Local memory cannot be volatile, so the loads reach it through a disguised address."""
    size_bytes = sum(slot.width_bytes for slot in slots)
    editor.declare(Variable("local", "b8", name, scope=0, dimensions=(size_bytes,), align=8))
    plain, disguised = editor.register("b64", "%slots"), editor.register("b64", "%slots")
    disguise = OpaqueZero(editor).disguise(disguised, plain)
    editor.at_entry(make("mov.u64", plain, Symbol(name, 0)), disguise)
    offset = 0
    for slot in _widest_first(slots):
        for guest in slot.guests:
            for each in guest.transfers:
                address = Address(disguised if each.is_load else plain, offset)
                yield _Access(each, guest, "local", address)
        offset += slot.width_bytes


def _instruction(steps: Steps, access: _Access) -> Instruction:
    registers = tuple(steps.registers[value] for value in access.guest.values)
    data: Operand = Vector(registers) if len(registers) > 1 else registers[0]
    shape = f"v{len(registers)}." * (len(registers) > 1) + f"b{lane_bits(steps, access.guest)}"
    if access.transfer.is_load:
        return make(f"ld.{access.space}.{shape}", data, access.address)
    return make(f"st.{access.space}.{shape}", access.address, data)
