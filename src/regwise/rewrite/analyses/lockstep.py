"""Whether code may count on the threads of a warp running in step, without saying so."""

from functools import lru_cache

from regwise.ptx.linear import Algebra, Sum
from regwise.ptx.syntax import (
    Address,
    Function,
    Instruction,
    Module,
    Register,
    Special,
    Symbol,
    leaves,
)
from regwise.ptx.types import type_bits
from regwise.rewrite.analyses.integers import Integers
from regwise.rewrite.editing.editor import make

_OTHER_AXES = frozenset({Special("%tid.y"), Special("%tid.z"), Special("%tid")})


def may_rely_on_lockstep(module: Module) -> bool:
    """The old idiom for a warp's reduction is volatile shared memory, and no __syncwarp."""
    instructions = [i for function in module.functions for i in function.instructions]
    if any(map(_sees_who_is_present, instructions)):
        return True
    stores = [i for i in instructions if i.opcode == "st" and "volatile" in i.modifiers]
    if not stores or any(i.opcode == "bar" and "warp" in i.modifiers for i in instructions):
        return False
    has_generic_shared = any(i.opcode == "cvta" and _is_shared(i) for i in instructions)
    if has_generic_shared and any(map(_is_generic, stores)):
        return True
    if not any(map(_is_shared, stores)):
        return False
    if not _OTHER_AXES.isdisjoint(leaves(o for i in instructions for o in i.operands)):
        return True
    users = [f for f in module.functions if any(map(_is_shared, f.instructions))]
    return len(users) > 1 or not _keeps_to_its_column(users[0])


def _sees_who_is_present(instruction: Instruction) -> bool:
    """Without `.sync`, a shuffle or a vote is among whichever lanes happen to be together."""
    is_unmasked = instruction.opcode in ("shfl", "vote") and "sync" not in instruction.modifiers
    return is_unmasked or instruction.opcode == "activemask"


@lru_cache(maxsize=4)
def _keeps_to_its_column(function: Function) -> bool:
    """Whether every access is to `array[threadIdx.x + k * blockDim.x]`, as in parking by hand."""
    algebra = Algebra(function, {})
    integers = Integers(function, algebra)
    thread, block = (_special(algebra, name) for name in ("%tid.x", "%ntid.x"))
    arrays, columns = set(), set()
    for place in integers.order:
        instruction = integers.flow.instructions[place]
        match instruction.opcode, instruction.operands:
            case "mov", (Register() as result, Symbol()):
                arrays.add(integers.after(place, result))
            case _ if not _is_shared(instruction):
                pass
            case ("ld", (Register(), Address(Register() as base, offset))) | (
                "st",
                (Address(Register() as base, offset), _),
            ) if not any(word in ("v2", "v4") for word in instruction.modifiers):
                size = (type_bits(instruction.modifiers[-1]) or 8) // 8
                address = integers.before(place, base)
                rows = dict(address.terms).get(block.terms[0][0], 0) // size
                start = address.plus(thread, -size).plus(block, -rows * size)
                columns.add((start, offset, size))
            case _:
                return False
    return len(columns) == 1 and all(start in arrays for start, _, _ in columns)


def _special(algebra: Algebra, name: str) -> Sum:
    register = Register("%probe", "b32")
    return algebra.results(make("mov.u32", register, Special(name)), lambda _: Sum(0))[register]


def _is_generic(access: Instruction) -> bool:
    return not _is_shared(access) and {"global", "local"}.isdisjoint(access.modifiers)


def _is_shared(instruction: Instruction) -> bool:
    return any(modifier.partition("::")[0] == "shared" for modifier in instruction.modifiers)
