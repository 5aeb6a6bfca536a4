"""What no pass may touch: some kernels, and some registers of the others."""

from regwise.flow.loops import has_side_entry
from regwise.ptx.control_flow import ControlFlow
from regwise.ptx.effects import Effect, accesses, effects
from regwise.ptx.foldable import folded_constants
from regwise.ptx.syntax import Function, Instruction, Module, Register, Symbol, Variable, leaves
from regwise.ptx.types import has_floats
from regwise.rewrite.analyses.lockstep import may_rely_on_lockstep

_ROUNDINGS = frozenset({"rn", "rz", "rm", "rp"})
_COPIES = ("mov", "neg", "abs")
# ptxas expands `div.approx` and its kin, ending with a product that it may fuse like any other.
_APPROXIMATE = frozenset({"approx", "full"})


def why_limits_stay(module: Module) -> str | None:
    """Even a cap is unsafe then: `setmaxnreg.inc` waits for registers that the block may lack."""
    if any(i.opcode == "setmaxnreg" for f in module.functions for i in f.instructions):
        return "it divides its registers among its warps with setmaxnreg"
    return None


def why_left_alone(module: Module) -> str | None:
    if "debug" in module.target:
        return "it was compiled with -G, and a rewrite would spoil its debug information"
    if reason := why_limits_stay(module):
        return reason
    if name := _unknown_special(module):
        return f"it reads {name}, which regwise does not know"
    declared = (s for kernel in module.kernels for s in kernel.statements)
    if any(isinstance(each, Variable) and each.space == "global" for each in declared):
        return "it declares a global variable in its body, which a copy of the body would not share"
    if may_rely_on_lockstep(module):
        return "it may rely on the threads of a warp running in step, which a rewrite can upset"
    # ptxas 13.0 gave wrong code for 7 of 37 random kernels with such a loop, and which
    # of two equal programs it spoilt was chance.
    if any(has_side_entry(ControlFlow(function).successors) for function in module.functions):
        return "it jumps into the middle of a loop, which ptxas does not always compile rightly"
    return None


def frozen_registers(function: Function) -> set[Register]:
    """Those that must keep every definition and use, each in its basic block."""
    instructions = function.instructions
    frozen = folded_constants(instructions) | _fusable_products(instructions)
    for reads, writes, _ in map(accesses, filter(_holds_its_registers, instructions)):
        frozen.update(reads, writes)
    return frozen


def frozen_lifetimes(function: Function, frozen: set[Register]) -> list[range]:
    """The places after which a new branch would part a frozen register from a use."""
    first: dict[Register, int] = {}
    last: dict[Register, int] = {}
    for place, (reads, writes, _) in enumerate(map(accesses, function.instructions)):
        for register in frozen.intersection(reads + writes):
            first.setdefault(register, place)
            last[register] = place
    return [range(first[register], last[register]) for register in first]


def is_unrounded_product(instruction: Instruction) -> bool:
    """Whether ptxas is free to fuse it with an addition, which rounds once instead of twice."""
    return instruction.opcode == "mul" and _is_unrounded(instruction)


def is_rounded(instruction: Instruction) -> bool:
    """ptxas 13.0 fuses `f32x2` arithmetic even if it names a rounding."""
    return not _ROUNDINGS.isdisjoint(instruction.modifiers) and "f32x2" not in instruction.modifiers


def is_unrounded_sum(instruction: Instruction) -> bool:
    return instruction.opcode in ("add", "sub") and _is_unrounded(instruction)


def _holds_its_registers(instruction: Instruction) -> bool:
    """An unknown one may. A call and a copy take their values at once, whatever they do later."""
    is_asynchronous = Effect.ASYNCHRONOUS in effects(instruction)
    return is_asynchronous and instruction.opcode not in ("call", "cp")


def _fusable_products(instructions: list[Instruction]) -> set[Register]:
    """The results of unrounded products, and whatever ptxas may find to be copies of them."""
    if not any(is_unrounded_product(i) or is_unrounded_sum(i) for i in instructions):
        return set()
    summed = _summed(instructions)
    products: set[Register] = set()
    for instruction in instructions:
        reads, writes, _ = accesses(instruction)
        is_summed = not summed.isdisjoint(writes)
        is_copy = instruction.opcode in _COPIES or (is_summed and _may_copy(instruction))
        passes_one_on = is_copy and not products.isdisjoint(reads)
        ends_in_one = is_summed and not _APPROXIMATE.isdisjoint(instruction.modifiers)
        if passes_one_on or ends_in_one or is_unrounded_product(instruction):
            products.update(writes)
    return products


def _summed(instructions: list[Instruction]) -> set[Register]:
    """What unrounded sums read, directly or through copies."""
    summed: set[Register] = set()
    for instruction in reversed(instructions):
        reads, writes, _ = accesses(instruction)
        is_on_the_way = not summed.isdisjoint(writes) and _may_copy(instruction)
        if is_on_the_way or is_unrounded_sum(instruction):
            summed.update(reads)
    return summed


def _is_unrounded(instruction: Instruction) -> bool:
    return has_floats(instruction.modifiers) and not is_rounded(instruction)


def _may_copy(instruction: Instruction) -> bool:
    """ptxas also sees through `cvt.f32.f32`, `or` with a zero, and `selp` on a known predicate."""
    opcode, modifiers = instruction.opcode, instruction.modifiers
    if opcode in (*_COPIES, "selp") or (opcode == "cvt" and len(set(modifiers)) == 1):
        return True
    return not has_floats(modifiers) and not effects(instruction) and opcode != "setp"


def _unknown_special(module: Module) -> str | None:
    """One that is newer than the parser looks like a variable that nothing declares."""
    sources = (o for f in module.functions for i in f.instructions for o in i.operands[1:])
    names = (o.name for o in leaves(sources) if isinstance(o, Symbol) and o.scope is None)
    return next(
        (name for name in names if name[0] == "%" and name not in module.declarations), None
    )
