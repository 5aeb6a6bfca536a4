"""Free the loads that no store reaches, though they read an array that the kernel writes.

In `a[i + n] = f(a[i]); use(a[i + 2 * n])` the second load waits for the store, since for all the
compiler knows `n` is 0. With the sizes of the real launches, the addresses are known to differ:

- a load of bytes that nothing writes becomes read-only;
- one whose bytes the thread has just stored or loaded takes them from the register;
- the others start early, as far up their block as `ahead` and the stores that do reach them allow.

Another thread's store can reach a load only across a barrier, or else the two race.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate

from msgspec.structs import replace

from regwise.model.errors import PlanError
from regwise.model.passes import Move, Unreached
from regwise.ptx.arguments import ArgumentReads, Slot
from regwise.ptx.effects import Effect, accesses, effects
from regwise.ptx.linear import LARGEST_GRID, Algebra, Sum, is_on_integers
from regwise.ptx.syntax import Instruction, Module, Register
from regwise.ptx.types import access_bytes, register_slots, type_bits
from regwise.rewrite.analyses.integers import Integers
from regwise.rewrite.analyses.launches import cases_of, require_pointers
from regwise.rewrite.analyses.overlap import Stores
from regwise.rewrite.analyses.pointers import Other, Pointers, is_plain_load, may_write_global
from regwise.rewrite.editing.editor import Editor, make
from regwise.rewrite.hazards import frozen_registers
from regwise.rewrite.passes.restrict import awaits_others, read_only
from regwise.rewrite.subject import Rewritten, Subject


def unreached(subject: Subject, settings: Unreached) -> Rewritten:
    if awaits_others(subject.module):
        raise PlanError("it may wait for what another kernel or the host writes while it runs")
    kernel = subject.kernel
    loads = _Loads(subject, settings)
    instructions = kernel.instructions
    freed = _forward(loads, instructions)
    for place in sorted(loads.never_written - freed):
        instructions[place] = read_only(instructions[place])
        freed.add(place)
    editor, schedule = Editor(kernel), _Schedule(loads, instructions)
    for block in loads.symbolic.flow.blocks:
        schedule.hoist(block, settings.ahead)
    for place, instruction in enumerate(instructions):
        if place in schedule.targets:
            editor.before(schedule.targets[place], instruction)
        editor.replace(place, *([] if place in schedule.targets else [instruction]))
    freed |= schedule.targets.keys() & loads.pointers.keys()
    if not freed:
        raise PlanError("every load through those pointers may be reached by the store before it")
    used = sorted({loads.pointers[place] for place in freed})
    moves = (Move(action="freed", function=kernel.name, text=str(slot)) for slot in used)
    return Rewritten(subject.module.with_function(editor.finish()), tuple(moves))


class _Loads:
    """The plain loads through the pointers, and the stores that may meet each."""

    def __init__(self, subject: Subject, settings: Unreached) -> None:
        self.kernel = kernel = subject.kernel
        self.symbolic = Integers(kernel, Algebra(kernel, {}))
        slots = require_pointers(kernel, settings.pointers)
        pointers, instructions = Pointers(kernel, slots), kernel.instructions
        # Where each array lies makes no difference, and a number keeps its sums simple.
        starts = {str(slot): 0 for slot in slots}
        cases = [
            Integers(kernel, Algebra(kernel, fixed | starts, settings.grid or LARGEST_GRID))
            for fixed in cases_of(kernel, settings)
        ]
        origins = {place: pointers.of(instructions[place]) for place in self.symbolic.order}
        writes = [place for place in origins if may_write_global(instructions[place])]
        depths, block_of = self.symbolic.flow.loop_depths, self.symbolic.block_of
        looped = sum(1 << place for place in writes if depths[block_of[place]])
        has_barriers = _has_barriers(subject.module)
        self.meeting: dict[int, int] = {}
        """For each load, as bits: the stores that may meet it if its thread is in step."""
        self.pointers: dict[int, Slot] = {}
        self.never_written: set[int] = set()
        for slot in slots:
            own = [place for place in writes if origins[place] == {slot}]
            unsure = (p for p in writes if origins[p] > {slot} or Other.MIXED in origins[p])
            shared = sum(1 << place for place in unsure)
            stores = [Stores(case, own) for case in cases]
            for place, origin in origins.items():
                if origin != {slot} or not is_plain_load(instructions[place]):
                    continue
                in_step = ever = shared
                for each in stores:
                    in_step |= each.meeting(place, in_step=True)
                    ever |= each.meeting(place, in_step=False)
                self.pointers[place], self.meeting[place] = slot, in_step
                if not (has_barriers or depths[block_of[place]]):
                    ever = in_step & ~looped | ever & looped
                if not ever:
                    self.never_written.add(place)


def _has_barriers(module: Module) -> bool:
    opcodes = {i.opcode for function in module.functions for i in function.instructions}
    return not opcodes.isdisjoint(("bar", "barrier", "mbarrier"))


def _is_wall(instruction: Instruction, arguments: ArgumentReads) -> bool:
    """No load passes it. A call's parameters must stay beside the call."""
    passes_parameter = "param" in instruction.modifiers and not arguments.of(instruction)
    return passes_parameter or bool(effects(instruction) & (Effect.ORDERED | Effect.ASYNCHRONOUS))


def _forward(loads: _Loads, instructions: list[Instruction]) -> set[int]:
    """Make a move of each load whose bytes a register holds. Addresses are equal in any launch."""
    frozen, arguments = frozen_registers(loads.kernel), ArgumentReads(loads.kernel)
    forwarded = set()
    for block in loads.symbolic.flow.blocks:
        holders: dict[tuple[Sum, str], tuple[int, Register]] = {}
        written: dict[Register, int] = {}
        for place in block:
            instruction = instructions[place]
            if _is_wall(instruction, arguments):
                holders.clear()
            address, data = loads.symbolic.address(place), _whole_register(instruction)
            if address and data and data not in frozen:
                key = address, f"b{type_bits(data.type)}"
                since, holder = holders.get(key, (place, data))
                between = (1 << place) - (2 << since)
                is_held = since < place and written.get(holder, since) <= since
                if is_held and place in loads.meeting and not loads.meeting[place] & between:
                    move = make(f"mov.{key[1]}", data, holder)
                    instructions[place] = replace(move, line=instruction.line)
                    forwarded.add(place)
                else:
                    holders[key] = place, data
            written.update(dict.fromkeys(accesses(instruction).writes, place))
    return forwarded


def _whole_register(access: Instruction) -> Register | None:
    """The one that a plain load or store moves every bit of."""
    is_plain = is_plain_load(replace(access, opcode="ld")) and access.opcode in ("ld", "st")
    data = access.operands[access.opcode == "st"] if is_plain and not access.guard else None
    if isinstance(data, Register) and data.scope == 0 and "." not in data.type:
        bits = 8 * access_bytes(access.modifiers)
        return data if bits == type_bits(data.type) and bits in (16, 32, 64) else None
    return None


class _Schedule:
    """Loads are issued a fixed weight of loads early, each with what computes its address."""

    def __init__(self, loads: _Loads, instructions: list[Instruction]) -> None:
        self.targets: dict[int, int] = {}
        """By the place of an instruction that moves: the place before which it goes."""
        self._loads = loads
        self._instructions = instructions
        self._arguments = ArgumentReads(loads.kernel)
        self._accesses = list(map(accesses, instructions))
        self._writes: dict[Register, int] = defaultdict(int)
        for each in self._accesses:
            for register in each.writes:
                self._writes[register] += 1

    def hoist(self, block: range, ahead: int) -> None:
        floors, inputs = self._floors(block)
        loads = [place for place in floors if self._is_load(place)]
        weights = (self._weight(self._accesses[place].writes) for place in loads)
        totals = list(accumulate(weights, initial=0))
        stores = [place for place in block if may_write_global(self._instructions[place])]
        for number, place in enumerate(loads):
            earlier = bisect_left(totals, totals[number] - ahead)
            target = max(loads[earlier] if earlier else block.start, floors[place])
            # With no store in the way, ptxas chooses better.
            if bisect_left(stores, target) < bisect_left(stores, place):
                self.targets[place] = target
        for place in reversed(block):
            for source in inputs[place] if place in self.targets else ():
                if self.targets[place] < self.targets.get(source, source + 1):
                    self.targets[source] = self.targets[place]

    def _floors(self, block: range) -> tuple[dict[int, int], dict[int, list[int]]]:
        """For what may move: how far, and which instructions of the block it reads from."""
        floors: dict[int, int] = {}
        inputs: dict[int, list[int]] = {}
        last_write: dict[Register, int] = {}
        wall = block.start
        for place in block:
            reads, writes, _ = self._accesses[place]
            if self._may_move(place):
                inputs[place] = [last_write[r] for r in reads if r in last_write]
                limits = [
                    floors[source] if source in floors and not self._is_load(source) else source + 1
                    for source in inputs[place]
                ]
                stores = self._loads.meeting.get(place, 0) & (1 << place) - 1
                floors[place] = max(wall, stores.bit_length(), *limits)
            elif _is_wall(self._instructions[place], self._arguments):
                wall = place + 1
            last_write.update(dict.fromkeys(writes, place))
        return floors, inputs

    def _may_move(self, place: int) -> bool:
        instruction, (reads, writes, _) = self._instructions[place], self._accesses[place]
        if instruction.guard or any(register.scope for register in (*reads, *writes)):
            return False
        is_arithmetic = is_on_integers(instruction) and (
            not effects(instruction) or bool(self._arguments.of(instruction))
        )
        is_sole = all(self._writes[register] == 1 for register in writes)
        return is_sole and (is_arithmetic or self._is_load(place))

    def _is_load(self, place: int) -> bool:
        load = self._instructions[place]
        return load.opcode == "ld" and (place in self._loads.meeting or "nc" in load.modifiers)

    @staticmethod
    def _weight(registers: Iterable[Register]) -> int:
        return sum(register_slots(register.type) for register in registers)
