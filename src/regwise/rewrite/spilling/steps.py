"""A function as numbered steps and numbered registers, with room for code on its edges.

Code is only ever put before a step. A block that does not end in a branch ends in an empty step,
and the edge that falls through from a branch to a join is a block of one empty step. The edge that
a branch takes to a join has no room of its own, so its code stands before the branch and runs on
the other path too. That is harmless for a copy to or from a slot, and it leaves control flow alone.
"""

from collections import defaultdict
from functools import cached_property

from regwise.flow.graph import depth_first, predecessors
from regwise.flow.loops import find_loops
from regwise.ptx.control_flow import ControlFlow
from regwise.ptx.effects import Effect, accesses, effects
from regwise.ptx.syntax import Function, Instruction, Register
from regwise.rewrite.editing.editor import Editor

_TRIPS = 8
_DEEPEST_WEIGHED = 5


class Steps:
    """Block 0 is empty, and no edge leads to it. Code that cannot run is left out."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.instructions: list[Instruction | None] = []
        self.blocks: list[range] = []
        self.block_of: list[int] = []
        self.successors: list[list[int]] = []
        self._places: list[int] = []
        self._lay_out(ControlFlow(function))
        self.predecessors = predecessors(self.successors)
        self.order = depth_first(self.successors).postorder[::-1]

        self.loops: list[tuple[int, ...]] = [()] * len(self.blocks)
        """By block, the headers of the loops around it, outermost first."""
        for loop in find_loops(self.successors):
            around = () if loop.parent is None else self.loops[loop.parent]
            for block in loop.blocks:
                self.loops[block] = (*around, loop.header)

        self.reads: list[tuple[int, ...]] = []
        """A write that may leave the old value counts as a read too."""
        self.writes: list[tuple[int, ...]] = []
        self.registers = self._number_registers()

    def frequency(self, step: int) -> int:
        """A guess at how often it runs."""
        return int(_TRIPS ** min(len(self.loops[self.block_of[step]]), _DEEPEST_WEIGHED))

    def on_edge(self, source: int, target: int) -> int:
        """The step before which an edge's code goes."""
        is_only_way_in = len(self.predecessors[target]) == 1
        return self.blocks[target][0] if is_only_way_in else self.blocks[source][-1]

    @cached_property
    def loop_entries(self) -> dict[int, list[int]]:
        """By header, the steps for code on every edge into the loop, side entries too."""
        entries = defaultdict(list)
        for source, targets in enumerate(self.successors):
            for target in targets:
                for header in set(self.loops[target]).difference(self.loops[source]):
                    entries[header].append(self.on_edge(source, target))
        return entries

    def insert(self, editor: Editor, step: int, *instructions: Instruction) -> None:
        put = editor.before if self.instructions[step] else editor.after
        put(self._places[step], *instructions)

    def _lay_out(self, flow: ControlFlow) -> None:
        reached = sorted(depth_first(flow.successors).preorder)
        sources = predecessors(flow.successors)
        self._add_block([None], [0], [0] if reached else [])
        numbers, joins = {}, []
        for old in reached:
            numbers[old] = len(self.blocks)
            places, targets = list(flow.blocks[old]), flow.successors[old]
            code: list[Instruction | None] = [flow.instructions[place] for place in places]
            last = flow.instructions[places[-1]]
            if Effect.CONTROL not in effects(last) or last.opcode == "call":
                self._add_block([*code, None], [*places, places[-1]], targets)
            elif len(targets) == 2 and last.opcode == "bra" and len(sources[old + 1]) > 1:
                self._add_block(code, places, targets[:1])
                joins.append(len(self.blocks))
                self._add_block([None], places[-1:], targets[1:])
            else:
                self._add_block(code, places, targets)
        self.successors = [[numbers[old] for old in targets] for targets in self.successors]
        for edge in joins:
            self.successors[edge - 1].append(edge)

    def _add_block(
        self, code: list[Instruction | None], places: list[int], targets: list[int]
    ) -> None:
        self.block_of += [len(self.blocks)] * len(code)
        self.blocks.append(range(len(self.instructions), len(self.block_of)))
        self.instructions += code
        self._places += places
        self.successors.append(targets)

    def _number_registers(self) -> list[Register]:
        numbers: dict[Register, int] = {}
        for instruction in self.instructions:
            reads, writes, kills = accesses(instruction) if instruction else ((), (), ())
            for registers, lists in (
                (reads if kills else reads + writes, self.reads),
                (writes, self.writes),
            ):
                numbered = [numbers.setdefault(register, len(numbers)) for register in registers]
                lists.append(tuple(dict.fromkeys(numbered)))
        return list(numbers)
