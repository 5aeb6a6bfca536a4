"""The integer arguments and launch sizes that never change, or change only with the shape."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from regwise.model.recording import ArgumentUse, RecordedKernel, Shape
from regwise.ptx.arguments import ArgumentReads, Slot
from regwise.ptx.effects import accesses, effects
from regwise.ptx.linear import is_on_integers
from regwise.ptx.syntax import Address, Function, Instruction, Operand, Register, Special, leaves
from regwise.rewrite.analyses.launches import SIZES, integer_slots
from regwise.rewrite.passes.specialise import ALIGNMENT

_MOST_CASES = 3
_MOST_INSTRUCTIONS_COPIED = 20_000
# Anything larger may be an address, which the next run would not repeat.
_LARGEST_COUNT = 2**32


class Steady(Struct, frozen=True, kw_only=True):
    """Every recorded launch is one of the cases. The one that took most time is first."""

    inputs: tuple[str, ...]
    cases: tuple[tuple[int, ...], ...]
    grid: tuple[int, int, int]
    aligned: tuple[Slot, ...]
    """The pointers that are always multiples of 16."""
    is_complete: bool
    """False if arguments are known only from the snapshots."""


def find_steady(kernel: Function, recorded: RecordedKernel) -> Steady:
    logged = {use.shape for use in recorded.arguments}
    shapes = [use.shape for use in recorded.uses]
    uses = [*recorded.arguments, *_sampled(recorded, [s for s in shapes if s not in logged])]
    ranks = {shape: rank for rank, shape in enumerate(shapes)}
    uses.sort(key=lambda use: ranks[use.shape])
    every = {name: [value_of(name, use) for use in uses] for name in _inputs_that_steer(kernel)}
    columns = {
        name: known
        for name, values in every.items()
        if len(known := [v for v in values if v is not None and abs(v) < _LARGEST_COUNT])
        == len(uses)
    }
    most = max(1, min(_MOST_CASES, _MOST_INSTRUCTIONS_COPIED // max(len(kernel.instructions), 1)))
    chosen: list[str] = []
    for name in sorted(columns, key=lambda name: len(set(columns[name]))):
        if len(set(zip(*(columns[each] for each in (*chosen, name)), strict=True))) <= most:
            chosen.append(name)
    inputs = tuple(name for name in columns if name in chosen)
    x, y, z = (max(1, *(shape.grid[axis] for shape in shapes)) for axis in range(3))
    others = (slot for slot in integer_slots(kernel) if str(slot) not in columns)
    return Steady(
        inputs=inputs,
        cases=tuple(dict.fromkeys(zip(*(columns[name] for name in inputs), strict=True))),
        grid=(x, y, z),
        aligned=tuple(slot for slot in others if all(_is_aligned(slot, use) for use in uses)),
        is_complete=logged.issuperset(shapes),
    )


def value_of(name: str, use: ArgumentUse) -> int | None:
    """Of a slot or a launch size; None if it varied."""
    if name in SIZES:
        return (*use.shape.block, *use.shape.grid)[SIZES.index(name)]
    slot = Slot.named(name)
    value, varied = (_bytes_of(slot, arguments) for arguments in (use.first, use.varied))
    is_known = len(value) == slot.size and not any(varied)
    return int.from_bytes(value, "little", signed=True) if is_known else None


def _is_aligned(slot: Slot, use: ArgumentUse) -> bool:
    lowest = [_bytes_of(slot, arguments)[:1] for arguments in (use.first, use.varied)]
    return slot.size == 8 and all(byte and byte[0] % ALIGNMENT == 0 for byte in lowest)


def _bytes_of(slot: Slot, arguments: Sequence[str]) -> bytes:
    whole = bytes.fromhex(arguments[slot.argument]) if slot.argument < len(arguments) else b""
    return whole[slot.offset : slot.offset + slot.size]


def _sampled(recorded: RecordedKernel, shapes: list[Shape]) -> Iterator[ArgumentUse]:
    """For shapes whose arguments were not logged. One launch of many shows nothing to be steady."""
    samples = [sample.snapshot.arguments for sample in recorded.samples]
    first = samples[0] if len(samples) >= min(2, max(recorded.launches, 1)) else ()
    varied = tuple(
        "".join("0" if len(set(digits)) == 1 else "f" for digits in zip(*values, strict=False))
        for values in zip(*samples, strict=False)
    )
    return (ArgumentUse(shape=shape, first=first, varied=varied) for shape in shapes)


def _inputs_that_steer(kernel: Function) -> list[str]:
    """Those from which an address or a comparison of integers is computed."""
    arguments = ArgumentReads(kernel)
    writers: dict[Operand, list[Instruction]] = defaultdict(list)
    pending: list[Operand] = []
    for instruction in kernel.instructions:
        pending += leaves(o for o in instruction.operands if isinstance(o, Address))
        if is_on_integers(instruction):
            pending += leaves(instruction.operands[1:] if instruction.opcode == "setp" else ())
            for register in accesses(instruction).writes:
                writers[register].append(instruction)
    found: set[str] = set()
    while pending:
        operand = pending.pop()
        if isinstance(operand, Special):
            found.add(operand.name)
        for writer in writers.pop(operand, ()):
            if isinstance(operand, Register) and (slot := arguments.of(writer).get(operand)):
                found.add(str(slot))
            elif not effects(writer):
                pending += leaves(writer.operands[1:])
    slots = (s for s in integer_slots(kernel) if not kernel.params[s.argument].type.startswith("f"))
    return [name for name in (*map(str, slots), *SIZES) if name in found]
