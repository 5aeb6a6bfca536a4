"""The two kernels that a cut gives.

A value is stored after its last use in the first half, and loaded or made again before its first
use in the second. Were it moved at the cut itself, both halves would hold it as long as before.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce

from msgspec import Struct
from msgspec.structs import replace

from regwise.flow.dominators import immediate_dominators
from regwise.model.passes import Move
from regwise.ptx.syntax import Function, Instruction, Module, Negated, Operand, Register
from regwise.rewrite.editing.editor import make
from regwise.rewrite.editing.pruning import editor_keeping, pruned, without_unused_memory
from regwise.rewrite.split.cuts import Cut, Cuts, slot_bytes
from regwise.rewrite.split.scratch import PARAMETER, Scratch
from regwise.rewrite.subject import source_of

# Stands for whether a thread reached the cut, where the second half cannot work that out.
_ARRIVED = Register("%arrived", "pred")


class Halves(Struct, frozen=True, kw_only=True):
    module: Module
    """With these two in the kernel's place."""
    first: str
    second: str
    scratch_bytes: int
    """For each thread of the grid, rounded up to 32 threads."""
    moves: tuple[Move, ...]
    made_at: tuple[int, ...]
    """For each move, the PTX line of the value's last write before the cut."""


def split(cuts: Cuts, cut: Cut) -> Halves:
    splitter = _Splitter(cuts, cut.place)
    kernel = cuts.code.kernel
    (first, scratch_bytes), second = splitter.first(), splitter.second()
    halves = [
        replace(
            without_unused_memory(pruned(half)),
            name=f"{kernel.name}_{word}",
            params=(*kernel.params, PARAMETER),
        )
        for word, half in (("first", first), ("second", second))
    ]
    items = (new for item in cuts.module.items for new in (halves if item is kernel else [item]))
    moves = list(splitter.moves())
    return Halves(
        module=replace(cuts.module, items=tuple(items)),
        first=halves[0].name,
        second=halves[1].name,
        scratch_bytes=scratch_bytes,
        moves=tuple(move for move, _ in moves),
        made_at=tuple(line for _, line in moves),
    )


class _Splitter:
    def __init__(self, cuts: Cuts, cut: int) -> None:
        self._code = code = cuts.code
        self._cut = cut
        self._block = block = code.block_of[cut]
        self._live = code.live_before(cut)
        self._passed = [register for register in self._live if register not in code.recipes]
        self._later = {
            place
            for place in code.order[code.rank[cut] :]
            if code.block_of[place] == block or code.reached[block] >> code.block_of[place] & 1
        }
        exits = any(map(self._leads_to_cut, cuts.legality.exiting_calls))
        self._tests = None if exits else self._find_tests()
        self._carried = self._passed + [_ARRIVED] * (self._tests is None)
        # Node 0 is the second half's entry.
        graph = [[block + 1], *([each + 1 for each in targets] for targets in code.flow.successors)]
        self._parents = [(parent or 0) - 1 for parent in immediate_dominators(graph)[1:]]

    def first(self) -> tuple[Function, int]:
        code, cut = self._code, self._cut
        editor = editor_keeping(
            code.kernel, lambda p: p != cut and p in code.rank and not code.dominates(cut, p)
        )
        scratch = Scratch(editor, self._carried)
        on_every_path = [
            place
            for place in code.order[: code.rank[cut]]
            if code.is_open[place] and not code.in_loop(place) and code.dominates(place, cut)
        ] + [cut]
        for register in self._passed:
            last = max((code.rank[place] for place in self._earlier_uses(register)), default=-1)
            place = on_every_path[bisect_right(on_every_path, last, key=code.rank.__getitem__)]
            editor.before(place, *scratch.store(register))
        if self._tests is None:
            editor.at_entry(make("st.global.b32", scratch.address(_ARRIVED), 0))
            editor.before(cut, make("st.global.b32", scratch.address(_ARRIVED), 1))
        editor.before(cut, make("ret"))
        return editor.finish(), scratch.thread_bytes

    def second(self) -> Function:
        code = self._code
        editor = editor_keeping(code.kernel, self._later.__contains__)
        arrived = editor.register("pred", _ARRIVED.name) if self._tests is None else _ARRIVED
        scratch = Scratch(editor, [arrived if r is _ARRIVED else r for r in self._carried])
        tested = self._recipe(_register_of(test) for test in self._tests or ())
        editor.at_entry(*(self._again(place) for place in tested))
        if self._tests is None:
            editor.at_entry(*scratch.load(arrived), make("ret", guard=Negated(arrived)))
        editor.at_entry(*(make("ret", guard=test) for test in self._tests or ()))
        if min(self._later) != self._cut:
            editor.at_entry(make("bra.uni", (start := editor.label()).symbol))
            editor.before(self._cut, start)
        for register in self._passed:
            editor.before(self._ahead_of(self._later_uses(register)), *scratch.load(register))
        for definition, place in self._repeats(set(tested)):
            editor.before(place, self._again(definition))
        return editor.finish()

    def moves(self) -> Iterator[tuple[Move, int]]:
        code = self._code
        for register in self._live:
            writes = [
                p for p in self._earlier_uses(register) if register in code.accesses[p].writes
            ]
            made = code.instructions[writes[-1]] if writes else make("mov")
            action = ("recomputed", "reloaded", "passed")[code.price(register)]
            move = Move(
                action=action,
                function=code.kernel.name,
                register=register.name,
                size_bytes=slot_bytes(register),
                source=source_of(made.location),
            )
            yield move, made.line

    def _earlier_uses(self, register: Register) -> list[int]:
        uses, rank = self._code.uses[register], self._code.rank
        return uses[: bisect_left(uses, rank[self._cut], key=rank.__getitem__)]

    def _later_uses(self, register: Register) -> list[int]:
        return [place for place in self._code.uses[register] if place in self._later]

    def _leads_to_cut(self, place: int) -> bool:
        block = self._code.block_of[place]
        if block == self._block:
            return place < self._cut
        return bool(self._code.reached[block] >> self._block & 1)

    def _find_tests(self) -> list[Operand] | None:
        """The guards under which a thread misses the cut; None if one cannot be computed again."""
        code, tests = self._code, []
        for block in code.blocks:
            last = code.flow.blocks[block][-1]
            if block == self._block or not self._leads_to_cut(last):
                continue
            branch, targets = code.instructions[last], code.flow.successors[block]
            onward = [t for t in targets if t == self._block or code.reaching[self._block] >> t & 1]
            ways = 1 + (
                branch.guard is not None and branch.opcode in ("bra", "ret", "exit", "trap")
            )
            if branch.opcode != "brx" and len(onward) >= ways:
                continue
            if branch.opcode == "brx" or not branch.guard or not code.dominates(last, self._cut):
                return None
            recipe = code.recipes.get(_register_of(branch.guard))
            # A thread that missed the cut may have no right to read what the others did.
            if recipe is None or any(self._reads_through_pointer(place) for place in recipe):
                return None
            falls_onward = code.flow.blocks[onward[0]].start == last + 1
            tests.append(branch.guard if falls_onward else _opposite(branch.guard))
        return tests

    def _reads_through_pointer(self, place: int) -> bool:
        code = self._code
        return code.instructions[place].opcode == "ld" and bool(code.accesses[place].reads)

    def _recipe(self, registers: Iterable[Register]) -> list[int]:
        places = set[int]().union(*(self._code.recipes[register] for register in registers))
        return sorted(places, key=self._code.rank.__getitem__)

    def _repeats(self, done: set[int]) -> list[tuple[int, int]]:
        """Each definition that the second half repeats, and the place before which it does."""
        code = self._code
        wanted: dict[Register, list[int]] = defaultdict(list)
        placed = []
        for definition in reversed(self._recipe(r for r in self._live if r in code.recipes)):
            if definition not in done:
                reads, writes, _ = code.accesses[definition]
                place = self._ahead_of([p for r in writes for p in wanted[r] + self._later_uses(r)])
                placed.append((definition, place))
                for register in reads:
                    wanted[register].append(place)
        return placed[::-1]

    def _again(self, place: int) -> Instruction:
        return replace(self._code.instructions[place], line=0)

    def _ahead_of(self, places: list[int]) -> int:
        """The last place outside loops that the second half passes before any of these."""
        code = self._code
        block = reduce(self._common_dominator, {code.block_of[place] for place in places})
        while True:
            own = code.flow.blocks[block]
            start = self._cut if block == self._block else own.start
            last = min((place for place in places if place in own), default=own[-1])
            if block not in code.outer_loop:
                for place in range(last, start - 1, -1):
                    if code.is_open[place]:
                        return place
            block = self._parents[block]

    def _common_dominator(self, left: int, right: int) -> int:
        rank, blocks = self._code.rank, self._code.flow.blocks
        while left != right:
            if rank[blocks[left].start] > rank[blocks[right].start]:
                left = self._parents[left]
            else:
                right = self._parents[right]
        return left


def _register_of(guard: Operand) -> Register:
    register = guard.base if isinstance(guard, Negated) else guard
    assert isinstance(register, Register)
    return register


def _opposite(guard: Operand) -> Operand:
    return guard.base if isinstance(guard, Negated) else Negated(guard)
