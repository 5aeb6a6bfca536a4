"""Finding the file names and line numbers that `assert` puts into a kernel.

They are followed backwards from the call that reports a failure, through copies. A value that
reaches anything else as well is the program's own, and is left alone.
"""

from collections import defaultdict
from collections.abc import Sequence

from regwise.ptx.calls import call_target
from regwise.ptx.effects import accesses
from regwise.ptx.syntax import Address, Arguments, Instruction, Register, Symbol

REPORTER = "__assertfail"  # (message, file, line, function, character size)
_COPIES = frozenset({"mov", "cvta"})


def place_carriers(instructions: Sequence[Instruction]) -> set[int]:
    """Indices of the instructions whose last operand serves only to say where an assert is."""
    slots = {
        slot
        for call in instructions
        if call.opcode == "call" and call_target(call) == Symbol(REPORTER)
        if isinstance(arguments := call.operands[-1], Arguments)
        for slot in arguments.elements[1:3]
    }
    if not slots:
        return set()
    readers: dict[Register, set[int]] = defaultdict(set)
    writers: dict[Register, list[int]] = defaultdict(list)
    pending = []
    for index, instruction in enumerate(instructions):
        touched = accesses(instruction)
        for register in touched.reads:
            readers[register].add(index)
        for register in touched.writes:
            writers[register].append(index)
        match instruction:
            case Instruction("st", _, (Address(base), _)) if base in slots:
                pending.append(index)
    carriers = set()
    while pending:
        index = pending.pop()
        carriers.add(index)
        source = instructions[index].operands[-1]
        if isinstance(source, Register) and index in readers[source]:
            readers[source].remove(index)
            if not readers[source]:
                pending += (i for i in writers[source] if _is_copy(instructions[i]))
    return carriers


def _is_copy(instruction: Instruction) -> bool:
    return instruction.opcode in _COPIES and isinstance(instruction.operands[0], Register)
