"""Which PTX registers may point into which objects, and whether at a fixed offset.

It ignores the order of instructions. A register that is given two offsets into one object, as a
pointer that walks an array is, thus has none that is fixed.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from regwise.ptx.syntax import Address, Instruction, Integer, Offset, Operand, Register, Symbol

_KEEPING_THE_ADDRESS = frozenset({"mov", "cvta", "cvt", "selp"})
_MOVING_THE_ADDRESS = frozenset({"add", "sub", "mad", "or"})
_FRAME_POINTERS = ("%SP", "%SPL")


class Root(NamedTuple):
    """An object. LLVM packs a function's into one depot, and addresses each from `%SP`."""

    symbol: str
    start: int = 0


Targets = dict[Root, int | None]


class Pointers:
    def __init__(self, instructions: Sequence[Instruction], symbols: Collection[str]) -> None:
        self._symbols = symbols
        self._targets: dict[Operand, Targets] = defaultdict(dict)
        self.made_by: dict[Root, Instruction] = {}
        readers: dict[Operand, list[Instruction]] = defaultdict(list)
        pending = []
        for instruction in instructions:
            if instruction.opcode in _KEEPING_THE_ADDRESS | _MOVING_THE_ADDRESS:
                for operand in instruction.operands[1:]:
                    if isinstance(operand, Register):
                        readers[operand].append(instruction)
                    elif self.of(operand):
                        pending.append(instruction)
        for instruction in pending:
            if self._follow(instruction):
                pending += readers[instruction.operands[0]]

    def of(self, operand: Operand) -> Targets:
        match operand:
            case Register():
                return self._targets.get(operand, {})
            case Symbol() if operand.name in self._symbols:
                return {Root(operand.name): 0}
            case Address() | Offset():
                return _shifted(self.of(operand.base), operand.offset)
        return {}

    def _follow(self, instruction: Instruction) -> bool:
        result, *inputs = instruction.operands
        changed = False
        for root, offset in self._result(instruction, inputs).items():
            known = self._targets[result]
            merged = offset if known.get(root, offset) == offset else None
            changed |= root not in known or known[root] != merged
            known[root] = merged
        return changed

    def _result(self, instruction: Instruction, inputs: list[Operand]) -> Targets:
        found = [self.of(operand) for operand in inputs]
        if instruction.opcode in _KEEPING_THE_ADDRESS:
            pairs = [pair for targets in found for pair in targets.items()]
            return {root: offset if len(set(pairs)) == 1 else None for root, offset in pairs}
        base, step = inputs[0], inputs[-1]
        if instruction.opcode == "sub" and found[-1]:
            return {}  # the distance between two pointers
        if not isinstance(step, Integer) or instruction.opcode == "mad":
            return {root: None for targets in found for root in targets}
        if is_frame_pointer(base):
            roots = [Root(root.symbol, step.value) for root in found[0]]
            self.made_by.update((root, instruction) for root in roots if root not in self.made_by)
            return dict.fromkeys(roots, 0)
        return _shifted(found[0], -step.value if instruction.opcode == "sub" else step.value)


def is_frame_pointer(operand: Operand) -> bool:
    return isinstance(operand, Register) and operand.name in _FRAME_POINTERS


def _shifted(targets: Targets, by: int) -> Targets:
    return {root: None if offset is None else offset + by for root, offset in targets.items()}
