"""Registers of which more matters than the value: where they are written, and who reads them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from regwise.ptx.effects import Effect, accesses, effects, is_known
from regwise.ptx.foldable import folded_constants
from regwise.ptx.syntax import Instruction, Register
from regwise.ptx.types import has_floats

APPROXIMATE = frozenset({"approx", "full"})
_ROUNDINGS = frozenset({"rn", "rz", "rm", "rp"})
_SEEN_THROUGH = frozenset({"mov", "neg", "abs"})

_Edge = tuple[Register, Register]


def may_be_fused(instruction: Instruction) -> bool:
    """Whether ptxas decides, by its block and its uses, if this product is rounded at all."""
    return instruction.opcode == "mul" and _is_unrounded(instruction)


def fragile_registers(instructions: Sequence[Instruction]) -> set[Register]:
    """Unrounded products, and the operands of asynchronous and of unknown instructions.

    ptxas expands `div.approx` and its kin into code that ends in a product, so those count too
    where an unrounded sum reads them. Of constants it works them out itself, with other bits than
    the hardware gives, so the constants must stay in its sight.
    """
    by_name = defaultdict(list)
    for instruction in instructions:
        by_name[instruction.opcode, instruction.modifiers].append(instruction)
    held = folded_constants(instructions)
    products: set[Register] = set()
    approximate: set[Register] = set()
    sums: list[Instruction] = []
    copies: list[Instruction] = []
    identities: list[Instruction] = []
    for (opcode, modifiers), alike in by_name.items():
        if _holds_its_registers(alike[0]):
            held.update(r for i in alike for r in accesses(i).reads + accesses(i).writes)
        elif may_be_fused(alike[0]):
            products.update(r for i in alike for r in accesses(i).writes)
        elif not APPROXIMATE.isdisjoint(modifiers):
            approximate.update(r for i in alike for r in accesses(i).writes)
        elif opcode in ("add", "sub") and _is_unrounded(alike[0]):
            sums += alike
        elif opcode in _SEEN_THROUGH:
            copies += alike
        elif _may_be_an_identity(alike[0]):
            identities += alike
    if not products and not (approximate and sums):
        return held
    backwards = [(copy, source) for source, copy in _flows(copies + identities)]
    summed = _reached((r for i in sums for r in accesses(i).reads), backwards)
    forwards = _flows(copies) + [flow for flow in _flows(identities) if flow[1] in summed]
    return held | _reached(products | (approximate & summed), forwards)


def _may_be_an_identity(instruction: Instruction) -> bool:
    """Such as `cvt.f32.f32`, `or` with a zero, or `selp` on a predicate that ptxas knows."""
    opcode, modifiers = instruction.opcode, instruction.modifiers
    if opcode == "selp" or (opcode == "cvt" and len(set(modifiers)) == 1):
        return True
    return opcode != "setp" and not has_floats(modifiers) and not effects(instruction)


def _flows(instructions: Iterable[Instruction]) -> list[_Edge]:
    return [
        (r, w) for reads, writes, _ in map(accesses, instructions) for r in reads for w in writes
    ]


def _is_unrounded(instruction: Instruction) -> bool:
    modifiers = instruction.modifiers
    # ptxas 13.0 fuses pairs of floats whatever rounding they name.
    return has_floats(modifiers) and (_ROUNDINGS.isdisjoint(modifiers) or "f32x2" in modifiers)


def _holds_its_registers(instruction: Instruction) -> bool:
    if not is_known(instruction):
        return True
    # These two take their registers' values at once, whatever they do later.
    return Effect.ASYNCHRONOUS in effects(instruction) and instruction.opcode not in ("call", "cp")


def _reached(start: Iterable[Register], edges: Iterable[_Edge]) -> set[Register]:
    targets = defaultdict(list)
    for source, target in edges:
        targets[source].append(target)
    found, pending = set(), list(start)
    while pending:
        register = pending.pop()
        if register not in found:
            found.add(register)
            pending += targets.get(register, ())
    return found
