"""A function's basic blocks, and the edges between them.

`successors` is a graph as `regwise.flow` takes it, for dominators and the loop forest.
"""

from functools import cached_property
from itertools import pairwise

from regwise.flow.loops import loop_depths
from regwise.ptx.syntax import Function, Instruction, Label, Operand, Targets

_BRANCHES = frozenset({"bra", "brx"})
_ENDS_BLOCK = _BRANCHES | {"ret", "exit", "trap"}


class ControlFlow:
    """Each block is a range of indices into `instructions`. Block 0 is the entry.

    A branch to a label that the text lacks, as in an excerpt, leaves the function.
    """

    def __init__(self, function: Function) -> None:
        self.instructions: list[Instruction] = []
        self.labels: dict[Operand, int] = {}
        """The index of the instruction that follows each."""
        self.tables: dict[Operand, tuple[Operand, ...]] = {}
        """The labels in each table of branches."""
        starts = {0}
        for statement in function.statements:
            if isinstance(statement, Instruction):
                self.instructions.append(statement)
                if statement.opcode in _ENDS_BLOCK:
                    starts.add(len(self.instructions))
            elif isinstance(statement, Label):
                self.labels[statement.symbol] = len(self.instructions)
            elif isinstance(statement, Targets):
                self.tables[statement.symbol] = statement.targets
        # Labels that only debug information names do not split a block.
        starts.update(start for branch in self.instructions for start in self._targets(branch))
        bounds = sorted(starts | {len(self.instructions)})
        self.blocks = [range(start, stop) for start, stop in pairwise(bounds)]
        numbers = {block.start: number for number, block in enumerate(self.blocks)}
        self.successors = [
            [numbers[start] for start in dict.fromkeys(self._next(block)) if start in numbers]
            for block in self.blocks
        ]

    @cached_property
    def block_of(self) -> list[int]:
        """By instruction."""
        return [number for number, block in enumerate(self.blocks) for _ in block]

    @cached_property
    def loop_depths(self) -> list[int]:
        """By block."""
        return loop_depths(self.successors)

    def _next(self, block: range) -> list[int]:
        last = self.instructions[block[-1]]
        falls_through = last.guard is not None or last.opcode not in _ENDS_BLOCK
        return [*self._targets(last), block.stop] if falls_through else self._targets(last)

    def _targets(self, instruction: Instruction) -> list[int]:
        if instruction.opcode not in _BRANCHES or not instruction.operands:
            return []
        last = instruction.operands[-1]
        labels = self.tables.get(last, (last,))
        return [self.labels[label] for label in labels if label in self.labels]
