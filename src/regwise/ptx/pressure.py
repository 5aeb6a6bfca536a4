"""The most values that a function's PTX holds at once.

This is an estimate of what ptxas will need, and no bound: ptxas reorders instructions to hide
latency, which takes more registers, and recomputes values, which takes fewer.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from msgspec import Struct

from regwise.ptx.effects import Effect, effects
from regwise.ptx.liveness import Liveness
from regwise.ptx.syntax import Function, Instruction, Register, Special, Symbol, leaves
from regwise.ptx.types import register_slots

_LAUNCH_CONSTANTS = ("%ntid", "%nctaid")


class Pressure(Struct, frozen=True):
    registers: int
    """In 32-bit registers. Predicates and invariant values are left out."""
    instruction: Instruction | None = None
    """The first one before which the peak is reached."""
    loop_depth: int = 0
    live: tuple[Register, ...] = ()
    """What `registers` counts, by name."""


def peak_pressure(function: Function) -> Pressure:
    liveness = Liveness(function)
    free = invariant_registers(function, liveness)
    peak, where, peak_block = 0, 0, 0
    at_end = liveness.weigh_live_out(lambda register: _slots([register], free))
    for block, slots in reversed(list(enumerate(at_end))):
        for index, born, read_last in liveness.changes(block):
            slots += _slots(read_last, free) - _slots(born, free)
            if slots >= peak:
                peak, where, peak_block = slots, index, block
    if not peak:
        return Pressure(0)
    live = (r for r in liveness.live_before(where) - free if register_slots(r.type))
    return Pressure(
        registers=peak,
        instruction=liveness.flow.instructions[where],
        loop_depth=liveness.flow.loop_depths[peak_block],
        live=tuple(sorted(live, key=lambda r: (r.type, len(r.name), r.name, r.scope))),
    )


def invariant_registers(function: Function, liveness: Liveness) -> set[Register]:
    """Those derived only from a kernel's parameters and from constants.

    ptxas reads such values from constant memory or uniform registers where they are needed.
    """
    write_counts = Counter(register for access in liveness.accesses for register in access.writes)
    waiting_for: dict[int, set[Register]] = {}
    readers: dict[Register, list[int]] = defaultdict(list)
    for index, (reads, writes, kills) in enumerate(liveness.accesses):
        is_only_write = kills and all(write_counts[register] == 1 for register in writes)
        if is_only_write and _keeps_invariance(liveness.flow.instructions[index], function):
            waiting_for[index] = set(reads)
            for register in waiting_for[index]:
                readers[register].append(index)
    invariant = set()
    ready = [index for index, registers in waiting_for.items() if not registers]
    for index in ready:
        for register in set(liveness.accesses[index].writes):
            invariant.add(register)
            for reader in readers[register]:
                waiting_for[reader].remove(register)
                if not waiting_for[reader]:
                    ready.append(reader)
    return invariant


def reads_constant(instruction: Instruction, function: Function) -> bool:
    """Whether it loads from constant memory, where a kernel's parameters are too."""
    if instruction.opcode != "ld":
        return False
    spaces = {modifier.partition("::")[0] for modifier in instruction.modifiers}
    # A parameter of an inner scope is the result of a call.
    is_result = any(isinstance(o, Symbol) and o.scope for o in leaves(instruction.operands))
    return "const" in spaces or ("param" in spaces and function.is_kernel and not is_result)


def _keeps_invariance(instruction: Instruction, function: Function) -> bool:
    if instruction.opcode == "ld":
        return reads_constant(instruction, function)
    specials = (operand for operand in instruction.operands if isinstance(operand, Special))
    is_pure = effects(instruction) is Effect.NONE
    return is_pure and all(special.name.startswith(_LAUNCH_CONSTANTS) for special in specials)


def _slots(registers: Iterable[Register], free: Collection[Register]) -> int:
    return sum([register_slots(register.type) for register in registers if register not in free])
