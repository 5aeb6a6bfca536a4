"""Where each value is at every instruction: in registers, spilled, or parked in shared memory.

The answer is a stream of changes, since an instruction moves few of the hundreds of live values.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from regwise.analysis.local_memory import Access
from regwise.analysis.values.table import Values
from regwise.analysis.values.value import Value
from regwise.flow.graph import depth_first, predecessors
from regwise.flow.liveness import live_out
from regwise.ptx.syntax import Address, Function, Register
from regwise.rewrite.editing.thread_slots import BASE_STEM
from regwise.sass.program import Step
from regwise.sass.registers import members

Place = Literal["held", "spilled", "parked"]
_Slot = int | tuple[str, int]
"""A spill slot's cell, or a parking slot's base register and offset."""


class Change(NamedTuple):
    """From the instruction at `position` on, a place has one more or one less word of a value."""

    position: int
    place: Place
    value: Value
    words: int


class _Word(NamedTuple):
    place: Place
    value: Value


class _Traffic(NamedTuple):
    loads: int
    """Slots of four bytes, as bits."""
    stores: dict[int, _Word]


_NO_TRAFFIC = _Traffic(0, {})


def find_changes(
    values: Values, accesses: Sequence[Access], functions: Sequence[Function]
) -> Iterator[Change]:
    """Positions count `values.steps()`. A caller's spills are not followed into its callees."""
    steps = list(values.steps())
    registers: dict[int, _Word] = {}
    for position, changed in enumerate(values.register_changes()):
        words = {cell: _Word("held", value) if value else None for cell, value in changed.items()}
        yield from _apply(position, registers, words)
    yield from _apply(len(steps), registers, dict.fromkeys(registers))

    traffic_of, position = _traffic_reader(values, accesses, functions), 0
    for _, group in groupby(steps, key=lambda step: step.body.function.symbol):
        own = list(group)
        yield from _in_memory(own, position, {step.number: traffic_of(step) for step in own})
        position += len(own)


def parked_slots(functions: Sequence[Function]) -> dict[int, tuple[str, int]]:
    """By line of the PTX, the base register and offset of each access to a parked value."""
    return {
        instruction.line: (operand.base.name, operand.offset)
        for function in functions
        for instruction in function.instructions
        if "shared" in instruction.modifiers and "volatile" in instruction.modifiers
        for operand in instruction.operands
        if isinstance(operand, Address)
        and isinstance(operand.base, Register)
        and operand.base.name.startswith(BASE_STEM)
    }


def _apply(
    position: int, cells: dict[int, _Word], changed: Mapping[int, _Word | None]
) -> Iterator[Change]:
    for cell, new in changed.items():
        old = cells.pop(cell, None)
        if new:
            cells[cell] = new
        if old != new:
            yield from (Change(position, *w, sign) for w, sign in ((old, -1), (new, 1)) if w)


def _traffic_reader(
    values: Values, accesses: Sequence[Access], functions: Sequence[Function]
) -> Callable[[Step], _Traffic]:
    in_shared = {id(access.step.instruction) for access in accesses if access.transfer.is_shared}
    parked = parked_slots(functions)
    numbers: dict[_Slot, int] = {}

    def number(slot: _Slot) -> int:
        return numbers.setdefault(slot, len(numbers))

    def traffic_of(step: Step) -> _Traffic:
        instruction = step.instruction
        loads: Sequence[_Slot]
        loads, spills = values.slots_at(step)
        stores: list[tuple[_Slot, Value]] = [*spills.items()]
        place: Place = "parked" if id(instruction) in in_shared else "spilled"
        if not (loads or stores) and (slot := parked.get(instruction.ptx_line or 0)):
            place, (base, offset) = "parked", slot
            if instruction.opcode == "LDS":
                loads = [(base, offset + 4 * lane) for lane in range(len(values.written_by(step)))]
            elif instruction.opcode == "STS":
                address = instruction.operands[0].strip("[]").replace(".", "+").split("+")
                data = (
                    value for name, value in values.read_by(step).items() if name not in address
                )
                stores = [((base, offset + 4 * lane), value) for lane, value in enumerate(data)]
        if not (loads or stores):
            return _NO_TRAFFIC
        return _Traffic(
            sum(1 << number(slot) for slot in loads),
            {number(slot): _Word(place, value) for slot, value in stores},
        )

    return traffic_of


def _in_memory(
    steps: Sequence[Step], first: int, traffic: Mapping[int, _Traffic]
) -> Iterator[Change]:
    """Of one function. A slot is in use from a store to the last load that the store can reach."""
    if all(each is _NO_TRAFFIC for each in traffic.values()):
        return
    live, entering = _live_slots(steps[0], traffic), _contents_on_entry(steps[0], traffic)
    cells: dict[int, _Word] = {}
    contents: dict[int, _Word] = {}
    before = 0
    for position, step in enumerate(steps, first):
        now, stores = live[step.number], traffic[step.number].stores
        stale = [*members(before ^ now), *stores]
        if step.number in entering:
            contents, stale = dict(entering[step.number]), [*members(before | now)]
        contents.update(stores)
        changed = {slot: contents.get(slot) if now >> slot & 1 else None for slot in stale}
        yield from _apply(position, cells, changed)
        before = now
    yield from _apply(first + len(steps), cells, dict.fromkeys(cells))


def _live_slots(entry: Step, traffic: Mapping[int, _Traffic]) -> dict[int, int]:
    """By instruction, with the slots that it stores to or loads from."""
    function, flow = entry.body.function, entry.body.flow
    live: dict[int, int] = {}

    def walk_back(block: int, slots: int) -> int:
        for index in reversed(flow.blocks[block]):
            loads, stores = traffic.get(index, _NO_TRAFFIC)
            live[index] = slots | loads
            if stores and not function.instructions[index].guard:
                slots &= ~sum(1 << slot for slot in stores)
            slots |= loads
        return slots

    blocks = range(len(flow.blocks))
    uses, kills = [walk_back(b, 0) for b in blocks], [~walk_back(b, -1) for b in blocks]
    for block, at_end in enumerate(live_out(flow.successors, uses, kills)):
        walk_back(block, at_end)
    return live


def _contents_on_entry(entry: Step, traffic: Mapping[int, _Traffic]) -> dict[int, dict[int, _Word]]:
    """By each block's first instruction. Where paths differ, one of them stands for all."""
    flow = entry.body.flow
    sources = predecessors(flow.successors)
    entering: dict[int, dict[int, _Word]] = {}
    leaving: dict[int, dict[int, _Word]] = {}
    for block in depth_first(flow.successors).postorder[::-1]:
        contents: dict[int, _Word] = {}
        for source in sources[block]:
            contents |= leaving.get(source, {})
        entering[flow.blocks[block].start] = contents
        leaving[block] = dict(contents)
        for index in flow.blocks[block]:
            leaving[block] |= traffic[index].stores
    return entering
