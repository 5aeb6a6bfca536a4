"""Basic blocks, the branches between them, and how deep in loops each one lies."""

from itertools import pairwise
from typing import NamedTuple

from regwise.flow.graph import depth_first
from regwise.flow.loops import loop_depths
from regwise.sass.syntax import Function, Instruction

_JUMPS = frozenset({"BRA", "BRX", "BRXU", "JMP", "JMX", "JMXU"})
_LEAVING = frozenset({"EXIT", "RET", "KILL"})
_ENDING_A_BLOCK = _JUMPS | _LEAVING | {"CALL", "BPT"}


class ControlFlow(NamedTuple):
    blocks: list[range]
    """Indices of instructions. A call is a block of its own."""
    successors: list[list[int]]
    reachable: list[int]
    """In order of address. The padding after a function's end is not among them."""
    loop_depths: list[int]


def control_flow(function: Function) -> ControlFlow:
    instructions = function.instructions
    starts = {0, len(instructions)}
    for index, instruction in enumerate(instructions):
        if instruction.opcode in _ENDING_A_BLOCK or instruction.targets:
            starts.add(index + 1)
            starts.update(_destinations(function, instruction))
            if is_call(function, instruction):
                starts.add(index)
    blocks = [range(start, end) for start, end in pairwise(sorted(starts))]
    numbers = {block.start: number for number, block in enumerate(blocks)}
    successors = []
    for block in blocks:
        last = instructions[block[-1]]
        following = _destinations(function, last)
        if _may_fall_through(function, last):
            following.append(block.stop)
        successors.append([numbers[at] for at in dict.fromkeys(following) if at in numbers])
    reachable = sorted(depth_first(successors).preorder)
    return ControlFlow(blocks, successors, reachable, loop_depths(successors))


def is_call(function: Function, instruction: Instruction) -> bool:
    """Before sm_90, ptxas also uses `CALL` to a label as a plain branch out of a long loop."""
    return instruction.opcode == "CALL" and not _destinations(function, instruction)


def _destinations(function: Function, instruction: Instruction) -> list[int]:
    return [function.labels[label] for label in instruction.targets if label in function.labels]


def _may_fall_through(function: Function, instruction: Instruction) -> bool:
    if instruction.guard:
        return True
    if instruction.opcode == "CALL":
        return is_call(function, instruction)
    if instruction.opcode in _JUMPS or instruction.opcode in _LEAVING:
        # A second condition comes as the first operand, or is the warp's divergence.
        tested = instruction.operands and instruction.operands[0].lstrip("!U").startswith("P")
        return bool(tested) or "DIV" in instruction.modifiers or "CONV" in instruction.modifiers
    return "TRAP" not in instruction.modifiers or instruction.opcode != "BPT"
