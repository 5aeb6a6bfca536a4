"""Where a kernel's code can be parted, and which values need not be handed across.

Outlining and splitting both ask. A boundary is named by the place of the instruction after it.
"""

from collections import defaultdict
from functools import cached_property

from regwise.flow.dominators import immediate_dominators
from regwise.flow.graph import depth_first
from regwise.flow.liveness import live_out, reaching
from regwise.flow.loops import find_loops
from regwise.ptx.effects import Effect, effects, reads_carry
from regwise.ptx.liveness import Liveness
from regwise.ptx.pressure import invariant_registers
from regwise.ptx.syntax import Brace, Function, Instruction, Register, Symbol, leaves
from regwise.ptx.types import has_floats, register_slots

_LONGEST_RECIPE = 64


class Boundaries:
    """A set of blocks is held as the bits of an integer."""

    def __init__(self, kernel: Function, frozen: set[Register]) -> None:
        self.kernel = kernel
        self.liveness = Liveness(kernel)
        self.flow = flow = self.liveness.flow
        self.instructions = flow.instructions
        self.accesses = self.liveness.accesses
        self.frozen = frozen
        self.block_of = flow.block_of
        self.outer_loop: dict[int, int] = {}
        """For each block in a loop, the header of the outermost."""
        for loop in find_loops(flow.successors):
            outer = loop.header if loop.parent is None else self.outer_loop[loop.parent]
            self.outer_loop.update(dict.fromkeys(loop.blocks, outer))
        turn = {b: n for n, b in enumerate(reversed(depth_first(flow.successors).postorder))}
        keys = {block: (turn[self.outer_loop.get(block, block)], turn[block]) for block in turn}
        self.blocks = sorted(keys, key=keys.__getitem__)
        """Those that can run. Each loop's are together, and every other edge leads forward."""
        self.order = [place for block in self.blocks for place in flow.blocks[block]]
        self.rank = {place: rank for rank, place in enumerate(self.order)}
        self.uses: dict[Register, list[int]] = defaultdict(list)
        """The places that read or write each register, in that order."""
        for place in self.order:
            reads, writes, _ = self.accesses[place]
            for register in dict.fromkeys(reads + writes):
                self.uses[register].append(place)

    @cached_property
    def dominated(self) -> list[int]:
        """By block: itself, and those that cannot be reached without it."""
        parents = immediate_dominators(self.flow.successors)
        below = [1 << block for block in range(len(parents))]
        for block in reversed(self.blocks):
            if (parent := parents[block]) is not None:
                below[parent] |= below[block]
        return below

    @cached_property
    def reached(self) -> list[int]:
        """By block: those that can run after it."""
        count = len(self.flow.blocks)
        return live_out(self.flow.successors, [1 << block for block in range(count)], [0] * count)

    @cached_property
    def reaching(self) -> list[int]:
        """By block: those that can run before it."""
        return reaching(self.flow.successors, [1 << n for n in range(len(self.flow.blocks))])

    def size(self, blocks: int) -> int:
        """In instructions."""
        return sum((blocks & mask).bit_count() << digit for digit, mask in enumerate(self._sizes))

    def dominates(self, first: int, second: int) -> bool:
        block, other = self.block_of[first], self.block_of[second]
        return first < second if block == other else bool(self.dominated[block] >> other & 1)

    def in_loop(self, place: int) -> bool:
        return self.block_of[place] in self.outer_loop

    @cached_property
    def is_open(self) -> list[bool]:
        """By place: it is not inside braces, as a call's arguments are, or a chain of carries."""
        found, depth = [], 0
        for statement in self.kernel.statements:
            if isinstance(statement, Instruction):
                found.append(depth == 0)
            elif isinstance(statement, Brace):
                depth += 1 if statement is Brace.OPEN else -1
        reads = list(map(reads_carry, self.instructions))
        if any(reads):
            self._close_carries(found, reads)
        return found

    @cached_property
    def recipes(self) -> dict[Register, frozenset[int]]:
        """The places that make each value which is cheap to make again, and the same every time.

        Those are parameters, indices, addresses, and what is loaded from read-only memory.
        """
        found: dict[Register, frozenset[int]] = {}
        for place in self.order:
            reads, writes, kills = self.accesses[place]
            if (
                kills
                and all(register in found for register in reads)
                and _is_cheap(self.instructions[place])
                and all(self._is_only_write(register, place) for register in writes)
            ):
                recipe = frozenset({place}).union(*(found[register] for register in reads))
                if len(recipe) <= _LONGEST_RECIPE:
                    found.update(dict.fromkeys(writes, recipe))
        return found

    @cached_property
    def weights(self) -> dict[Register, int]:
        """The machine registers that each value takes. ptxas keeps invariants elsewhere."""
        free = invariant_registers(self.kernel, self.liveness)
        return {r: 0 if r in free else register_slots(r.type) for r in self.uses}

    def live_totals(self, weights: dict[Register, int]) -> list[int]:
        """By place: the sum over the registers that are live before it."""
        totals = [0] * len(self.instructions)
        at_end = self.liveness.weigh_live_out(lambda register: weights.get(register, 0))
        for block in self.blocks:
            total = at_end[block]
            for place, born, read_last in self._changes[block]:
                for register in born:
                    total -= weights.get(register, 0)
                for register in read_last:
                    total += weights.get(register, 0)
                totals[place] = total
        return totals

    def live_before(self, place: int) -> list[Register]:
        """In the order in which they first appear."""
        block = self.block_of[place]
        live = self.liveness.live_out(block)
        for position, born, read_last in self._changes[block]:
            live.difference_update(born)
            live.update(read_last)
            if position == place:
                break
        return sorted(live, key=lambda r: (self.rank[self.uses[r][0]], r.name, r.scope))

    def price(self, register: Register) -> int:
        """Of its crossing a boundary: 0 to compute it again, 1 to load it again, 2 to pass it."""
        if register not in self.recipes:
            return 2
        return int("nc" in self.instructions[self.uses[register][0]].modifiers)

    @cached_property
    def _sizes(self) -> list[int]:
        """For each binary digit, the blocks whose length has it."""
        return [
            sum(1 << block for block in self.blocks if len(self.flow.blocks[block]) >> digit & 1)
            for digit in range(len(self.instructions).bit_length())
        ]

    @cached_property
    def _changes(self) -> dict[int, list[tuple[int, list[Register], list[Register]]]]:
        return {block: list(self.liveness.changes(block)) for block in self.blocks}

    def _is_only_write(self, register: Register, place: int) -> bool:
        first, *others = self.uses[register]
        return (
            first == place
            and register.scope == 0
            and "." not in register.type
            and register not in self.frozen
            and all(
                register not in self.accesses[other].writes and self.dominates(place, other)
                for other in others
            )
        )

    def _close_carries(self, is_open: list[bool], reads: list[bool]) -> None:
        def before(place: int, is_live: bool) -> bool:
            instruction = self.instructions[place]
            is_set = "cc" in instruction.modifiers and instruction.guard is None
            return reads[place] or (is_live and not is_set)

        def through(block: range, is_live: bool) -> bool:
            for place in reversed(block):
                is_live = before(place, is_live)
                is_open[place] &= not is_live
            return is_live

        blocks = self.flow.blocks
        exposed = [int(through(block, False)) for block in blocks]
        stops = [int(not all(before(place, True) for place in block)) for block in blocks]
        for block, live in zip(blocks, live_out(self.flow.successors, exposed, stops), strict=True):
            through(block, bool(live))


def _is_cheap(instruction: Instruction) -> bool:
    effect, modifiers = effects(instruction), instruction.modifiers
    if any(isinstance(leaf, Symbol) and leaf.scope for leaf in leaves(instruction.operands)):
        return False
    if instruction.opcode == "ld" and effect is Effect.READS_MEMORY:
        # The checker can show that a constant is safe to read again only if it is read by name.
        is_named = any(isinstance(leaf, Symbol) for leaf in leaves(instruction.operands))
        spaces = ("param", "nc", "const") if is_named else ("param", "nc")
        return any(word.partition("::")[0] in spaces for word in modifiers)
    is_arithmetic = instruction.opcode != "mov" and has_floats(modifiers)
    return effect is Effect.NONE and not is_arithmetic
