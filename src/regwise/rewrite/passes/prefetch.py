"""Ask the cache early for what a kernel loads late.

A kernel with many registers has few warps to hide a miss behind, and ptxas moves no load above a
store, a barrier or a branch, not even the one inside a division. A prefetch may stand anywhere,
and holds no register. Outside loops it goes to the earliest block from which the load is sure to
follow. In a loop it asks for the next iteration's address:

    loop:                               loop:
                                            add.s64 next, p, 2048
                                            prefetch.global.L2 [next]
        bar.sync 0                          bar.sync 0
        ld.global.f64 x, [p]                ld.global.f64 x, [p]
        add.s64 p, p, 2048                  add.s64 p, p, 2048

Needs: dominators, post-dominators, the loop forest.
"""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from regwise.flow.dominators import immediate_dominators, immediate_post_dominators
from regwise.flow.loops import find_loops
from regwise.model.errors import PlanError
from regwise.model.passes import Move, Prefetch
from regwise.ptx.effects import Effect, effects
from regwise.ptx.liveness import Liveness
from regwise.ptx.pressure import invariant_registers
from regwise.ptx.syntax import Address, Function, Instruction, Register, Special
from regwise.ptx.types import has_floats
from regwise.rewrite.editing.editor import Editor, make, renamed
from regwise.rewrite.editing.opaque import DISGUISED_TYPES, OpaqueZero
from regwise.rewrite.subject import Rewritten, Subject, source_of

_SECTOR_BYTES = 32
_LONGEST_CHAIN = 24


def prefetch(subject: Subject, settings: Prefetch) -> Rewritten:
    kernel = subject.kernel
    layout = _Layout(kernel)
    editor = Editor(kernel)
    zero = OpaqueZero(editor)
    sites: dict[int, _Site] = {}
    asked = set()
    moves = []
    for place, load, address in layout.global_loads():
        block = layout.anchor(place)
        sector = (block, address.base, address.offset // _SECTOR_BYTES)
        if block is None or sector in asked or not isinstance(address.base, Register):
            continue
        site = sites.setdefault(block, _Site(layout, block, editor, zero))
        if not site.is_worth_asking(address.base):
            continue
        asked.add(sector)
        early = Address(site.copy(address.base), address.offset)
        editor.before(site.start, make(f"prefetch.global.L{settings.level}", early))
        source = source_of(load.location)
        moves.append(Move(action="prefetched", function=kernel.name, source=source, text="a load"))
    if not moves:
        raise PlanError("no load has an address that is known much before it")
    return Rewritten(subject.module.with_function(editor.finish()), tuple(moves))


class _Layout:
    """Where a kernel's instructions stand, and which define each register."""

    def __init__(self, kernel: Function) -> None:
        liveness = Liveness(kernel)
        self.flow, self.accesses = liveness.flow, liveness.accesses
        self.uniform = invariant_registers(kernel, liveness)
        self.block_of = self.flow.block_of
        self.definitions: dict[Register, list[int]] = defaultdict(list)
        for place, access in enumerate(self.accesses):
            for register in access.writes:
                self.definitions[register].append(place)
        self._dominators = immediate_dominators(self.flow.successors)
        self._followers = immediate_post_dominators(self.flow.successors)
        loops = find_loops(self.flow.successors)
        self.loop_of = {block: loop.header for loop in loops for block in loop.blocks}
        self._outer = {loop.header: loop.parent for loop in loops}
        self._first: dict[int, int] = {}
        # ptxas hoists the loads before a block's first obstacle by itself.
        self._obstacle = [
            next((p for p in block if _is_obstacle(self.flow.instructions[p])), block.stop)
            for block in self.flow.blocks
        ]

    def global_loads(self) -> Iterator[tuple[int, Instruction, Address]]:
        for place, load in enumerate(self.flow.instructions):
            is_plain = effects(load) is Effect.READS_MEMORY and load.guard is None
            is_global = load.opcode == "ld" and "global" in load.modifiers
            if is_plain and is_global and isinstance(address := load.operands[1], Address):
                yield place, load, address

    def anchor(self, place: int) -> int | None:
        """The block at whose start to ask for this load, if any is far enough from it."""
        block = self.block_of[place]
        first = self._first_of_its_run(block)
        if block in self.loop_of:
            return first if first == self.loop_of[block] else None
        return first if first != block or place > self._obstacle[block] else None

    def is_inside(self, place: int, header: int) -> bool:
        loop = self.loop_of.get(self.block_of[place])
        while loop is not None and loop != header:
            loop = self._outer[loop]
        return loop is not None

    def precedes(self, place: int, block: int) -> bool:
        """Whether the instruction has always run when the block starts."""
        above = self._dominators[block]
        while above is not None and above != self.block_of[place]:
            above = self._dominators[above]
        return above is not None

    def _first_of_its_run(self, block: int) -> int:
        """The earliest block of the same loop that runs exactly when this one does."""
        chain = [block]
        while chain[-1] not in self._first:
            above = self._dominators[chain[-1]]
            while above is not None and self.flow.loop_depths[above] > self.flow.loop_depths[block]:
                above = self._dominators[above]
            is_beside = above is not None and self.loop_of.get(above) == self.loop_of.get(block)
            if above is not None and is_beside and self._leads_to(above, chain[-1]):
                chain.append(above)
            else:
                self._first[chain[-1]] = chain[-1]
        self._first.update(dict.fromkeys(chain, self._first[chain[-1]]))
        return self._first[block]

    def _leads_to(self, above: int, block: int) -> bool:
        below = self._followers[above]
        while below is not None and below != block:
            below = self._followers[below]
        return below is not None


class _Site:
    """The start of a block, and the addresses that can be worked out there."""

    def __init__(self, layout: _Layout, block: int, editor: Editor, zero: OpaqueZero) -> None:
        self.start = layout.flow.blocks[block].start
        self._layout, self._block, self._editor, self._zero = layout, block, editor, zero
        self._in_loop = block in layout.loop_of
        self._copies: dict[Register, Register] = {}
        self._steps: dict[Register, bool | None] = {}

    def is_worth_asking(self, base: Register) -> bool:
        steps = self._changes(base, _LONGEST_CHAIN)
        return bool(steps) if self._in_loop else steps is not None

    def copy(self, register: Register) -> Register:
        if register not in self._copies:
            self._copies[register] = self._compute(register)
        return self._copies[register]

    def _compute(self, register: Register) -> Register:
        if self._is_ready(register):
            return register if self._in_loop else self._disguised(register, register)
        step = self._step(register)
        recipe = step or self._layout.flow.instructions[self._layout.definitions[register][0]]
        inputs = recipe.operands[1:] if step else renamed(recipe.operands[1:], self.copy)
        result = self._editor.register(register.type)
        self._editor.before(self.start, replace(recipe, operands=(result, *inputs), line=0))
        is_index = isinstance(recipe.operands[1], Special) and not self._in_loop
        return self._disguised(result, register) if is_index else result

    def _disguised(self, value: Register, original: Register) -> Register:
        """Or ptxas would keep every address in registers, from here to its load."""
        if original in self._layout.uniform or value.type not in DISGUISED_TYPES:
            return value
        result = self._editor.register(value.type)
        self._editor.before(self.start, self._zero.disguise(result, value))
        return result

    def _changes(self, register: Register, depth: int) -> bool | None:
        """Whether it steps with the loop; None if it cannot be worked out here."""
        if register not in self._steps:
            self._steps[register] = self._trace(register, depth) if depth else None
        return self._steps[register]

    def _trace(self, register: Register, depth: int) -> bool | None:
        if self._is_ready(register):
            return False
        if self._step(register):
            return True
        places = self._layout.definitions[register]
        if len(places) != 1 or not _is_arithmetic(self._layout.flow.instructions[places[0]]):
            return None
        inputs = [self._changes(r, depth - 1) for r in self._layout.accesses[places[0]].reads]
        return None if None in inputs else any(inputs)

    def _is_ready(self, register: Register) -> bool:
        places = self._layout.definitions[register]
        if register.scope or not places:
            return False
        if self._in_loop:
            return not any(self._layout.is_inside(place, self._block) for place in places)
        return len(places) == 1 and self._layout.precedes(places[0], self._block)

    def _step(self, register: Register) -> Instruction | None:
        """The `add i, i, stride` that is the only write to a counter in the loop."""
        layout = self._layout
        places = layout.definitions[register]
        inside = [place for place in places if layout.is_inside(place, self._block)]
        if not self._in_loop or len(inside) != 1 or len(places) == 1:
            return None
        step = layout.flow.instructions[inside[0]]
        others = set(layout.accesses[inside[0]].reads) - {register}
        is_step = step.opcode in ("add", "sub") and register in step.operands[1:]
        return (
            step if is_step and _is_arithmetic(step) and all(map(self._is_ready, others)) else None
        )


def _is_arithmetic(instruction: Instruction) -> bool:
    result = instruction.operands[0]
    if instruction.guard or not isinstance(result, Register) or result.scope:
        return False
    if instruction.opcode == "ld":
        address = instruction.operands[1]
        is_own = isinstance(address, Address) and getattr(address.base, "scope", 1) == 0
        return "param" in instruction.modifiers and is_own
    return effects(instruction) is Effect.NONE and not has_floats(instruction.modifiers)


def _is_obstacle(instruction: Instruction) -> bool:
    branches = instruction.opcode in ("div", "rcp", "sqrt") and "rn" in instruction.modifiers
    return branches or Effect.WRITES_MEMORY in effects(instruction)
