"""What each register and spill slot of a function holds: its machine code in SSA form.

A *cell* is a register or four bytes of spill space. A *word* is what one instruction puts in one
cell, or a join of several where paths meet or a write is guarded. Moves, swaps, spills and refills
make no word; they carry one to another cell. So here the `DADD` reads the two words of the `LDG`:

    LDG.E.64 R4, [R2];  STL.64 [R1+0x8], R4;  ...  LDL.64 R20, [R1+0x8];  DADD R6, R20, R20

Blocks are read once, in reverse postorder, with a join for every cell that is live at the head of a
loop. Joins are then assumed needless until two different words are seen to reach one, which also
removes the cycles of joins that spilling and refilling in a loop would leave.

A callee that is private to its kernel shares the kernel's frame and follows no convention: it may
take arguments in spill slots, and borrow a register by spilling it. So callees are read first.
"""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct, field

from regwise.flow.graph import depth_first, predecessors
from regwise.flow.liveness import live_out
from regwise.sass.liveness import Lives
from regwise.sass.moves import Move, address_offset, kind_of_move
from regwise.sass.program import Body, Program
from regwise.sass.registers import GENERAL, PREDICATES, STACK_POINTER, UNIFORM, members, register
from regwise.sass.syntax import Instruction

FIRST_SLOT = PREDICATES.bit_length()
"""Cells below this are registers, numbered as in `sass.registers`."""

_TRACKED = (GENERAL | UNIFORM) & ~STACK_POINTER
_SLOTS = -1 << FIRST_SLOT
_MOST_ORIGINS = 64
"""Without a limit, n guarded updates of a variable would cost the square of n."""
_STORES = frozenset({"STL", "STS"})


class Source(Enum):
    COMPUTED = auto()
    LITERAL = auto()
    BANK = auto()
    JOIN = auto()
    ENTRY = auto()  # it was there when the function began: an argument, or nothing at all


class Word(Struct, eq=False):
    function: str
    """Its symbol."""
    source: Source
    index: int
    """Of the instruction that makes it, or of the first in the block that it enters."""
    lane: int = 0
    """Its place among the words that the instruction makes. At the entry, its cell."""
    joined: Sequence["Word"] = ()
    joins: Sequence["Word"] = ()
    """Those that it is joined into."""
    readers: list[int] = field(default_factory=list)
    """The instructions that compute with it."""
    cells: int = 0
    """All that it is ever in, as bits."""

    def origins(self) -> list["Word"]:
        """The words that this one may be. Joins are among them only if there are too many."""
        if self.source is not Source.JOIN:
            return [self]
        found, seen, origins = [self], {self}, []
        for word in found:
            if word.source is Source.JOIN and len(found) <= _MOST_ORIGINS:
                fresh = [joined for joined in word.joined if joined not in seen]
                seen.update(fresh)
                found += fresh
            else:
                origins.append(word)
        return origins

    def family(self) -> Iterator["Word"]:
        """This word, then the joins that it goes into, nearest first."""
        found, seen = [self], {self}
        for word in found:
            yield word
            fresh = [join for join in word.joins if join not in seen]
            seen.update(fresh)
            found += fresh


Cells = dict[int, Word]


class Summary(NamedTuple):
    """What a call does to its caller's cells, each a set of bits."""

    reads: int
    """It computes with these."""
    changes: int


def are_all_followed(origins: list[Word]) -> bool:
    return all(origin.source is not Source.JOIN for origin in origins)


def read_words(
    program: Program, lives: Mapping[str, Lives], spills: Mapping[str, Mapping[int, int]]
) -> dict[str, "Words"]:
    """`spills` has, by function, the size of each spill and refill by its instruction's offset."""
    words: dict[str, Words] = {}
    summaries: dict[str, Summary] = {}
    shared_frame: dict[tuple[str, int], int] = {}
    for symbol in reversed(program.order):
        body = program.bodies[symbol]
        frame = {} if body.has_frame else shared_frame
        slots = _number_slots(body.function.instructions, spills.get(symbol, {}), frame)
        calls = {
            body.flow.blocks[call.block].start: summaries[call.callee]
            for call in program.calls_in[symbol]
            if call.callee in summaries
        }
        is_private = symbol != program.kernel and not body.has_frame
        words[symbol] = Words(body, lives[symbol], slots, calls)
        if is_private:
            summaries[symbol] = words[symbol].summarise()
    return {symbol: words[symbol] for symbol in program.order}


class Words:
    """Of one function. `slots` and `calls` are by instruction."""

    def __init__(
        self, body: Body, lives: Lives, slots: dict[int, tuple[int, ...]], calls: dict[int, Summary]
    ) -> None:
        self.body, self.lives = body, lives
        self._symbol = body.function.symbol
        self.instructions = body.function.instructions
        self.all: list[Word] = []
        self.read: dict[int, Cells] = {}
        """By instruction, as are the next three."""
        self.written: dict[int, Cells] = {}
        """What the cell then holds: after a guarded write, a join."""
        self.made: dict[int, list[Word]] = {}
        self.carried: dict[int, list[Word]] = {}
        """By a move, a spill or a refill."""
        self.computing: list[int] = []
        """The instructions that neither carry words nor load constants."""
        self.block_of = {i: b for b in body.flow.reachable for i in body.flow.blocks[b]}
        self._slots, self._calls = slots, calls
        self._halves: dict[Word, tuple[Word, Word]] = {}
        self._entering: dict[int, Cells] = {}
        self._returns = [i for i in self.block_of if self.instructions[i].opcode == "RET"]
        self._changed_slots = 0
        slots_live = self._slots_live_on_entry()
        self._sources = predecessors(body.flow.successors)
        self._leaving: dict[int, Cells] = {}
        self._joins: list[tuple[Word, int]] = []
        for block in depth_first(body.flow.successors).postorder[::-1]:
            self._entering[block] = self._enter(block, slots_live[block])
            self._leaving[block] = self._read_block(block)
        self._replace(self._find_needless_joins())
        self._link()

    def cells_before(self, index: int) -> Cells:
        """Dead words linger until their cell is written again."""
        block = self.block_of[index]
        cells = dict(self._entering[block])
        for earlier in range(self.body.flow.blocks[block].start, index):
            cells.update(self.written[earlier])
        return cells

    def cells_after(self, index: int) -> Cells:
        return self.cells_before(index) | self.written[index]

    def summarise(self) -> Summary:
        changes = 0
        for index in self._returns:
            cells = self.cells_after(index)
            for cell in members((self.lives.after[index] & _TRACKED) | self._changed_slots):
                word = cells.get(cell)
                if word is None or word.source is not Source.ENTRY or word.lane != cell:
                    changes |= 1 << cell
        entering = self._entering[0].items()
        used = (cell for cell, word in entering if any(each.readers for each in word.family()))
        return Summary(sum(1 << cell for cell in used), changes)

    def _slots_live_on_entry(self) -> list[int]:
        flow = self.body.flow
        uses, kills = [0] * len(flow.blocks), [0] * len(flow.blocks)
        for index, slots in self._slots.items():
            if (block := self.block_of.get(index)) is not None:
                bits = sum(1 << slot for slot in slots)
                if self.instructions[index].opcode not in _STORES:
                    uses[block] |= bits & ~kills[block]
                else:
                    self._changed_slots |= bits
                    kills[block] |= 0 if self.instructions[index].guard else bits
        for index, (reads, changes) in self._calls.items():
            uses[self.block_of[index]] |= reads & _SLOTS
            kills[self.block_of[index]] |= 0 if self.instructions[index].guard else changes & _SLOTS
            self._changed_slots |= changes & _SLOTS
        for block in {self.block_of[index] for index in self._returns}:
            uses[block] |= self._changed_slots & ~kills[block]
        at_end = live_out(flow.successors, uses, kills)
        return [use | (end & ~kill) for use, kill, end in zip(uses, kills, at_end, strict=True)]

    def _enter(self, block: int, slots_live: int) -> Cells:
        start = self.body.flow.blocks[block].start
        live = members((self.lives.before[start] & _TRACKED) | slots_live)
        ends = [self._leaving.get(source, {}) for source in self._sources[block]]
        first, *others = ends if block else [{}]
        cells = {cell: first[cell] for cell in live if cell in first}
        for end in others:
            cells = {cell: word for cell, word in cells.items() if end.get(cell) is word}
        for cell in live if len(cells) < len(live) else ():
            if cell not in cells:
                cells[cell] = Word(self._symbol, Source.JOIN, start)
                self._joins.append((cells[cell], cell))
        return cells

    def _read_block(self, number: int) -> Cells:
        cells = dict(self._entering[number])
        under: dict[str | None, Cells] = {}
        for index in self.body.flow.blocks[number]:
            guard = self.instructions[index].guard
            sources, targets = self._operands(index)
            read = self.read[index] = {}
            for cell in sources:
                read[cell] = cells.get(cell) or self._new(Source.ENTRY, index, cell)
            if kept := under.get(guard):
                read.update({cell: kept[cell] for cell in sources if cell in kept})
            results = self._results(index, read, len(targets))
            written = self.written[index] = dict(zip(targets, results, strict=True))
            if guard or under:
                self._follow_guards(index, cells, under)
            cells.update(written)
        return cells

    def _follow_guards(self, index: int, cells: Cells, under: dict[str | None, Cells]) -> None:
        """A guarded write leaves a join. `under` keeps its word for readers with the same guard."""
        guard, written = self.instructions[index].guard, self.written[index]
        for cell, word in written.items():
            for kept in under.values():
                kept.pop(cell, None)
            old = cells.get(cell)
            if guard and old and (cell >= FIRST_SLOT or self.lives.before[index] >> cell & 1):
                under.setdefault(guard, {})[cell] = word
                word.cells |= 1 << cell
                written[cell] = self._new(Source.JOIN, index)
                written[cell].joined = [old, word]
        flags = self.lives.effects[index].writes & PREDICATES
        for other, kept in list(under.items()):
            if not kept or (other and register(other.lstrip("!")) & flags):
                del under[other]

    def _operands(self, index: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The cells that an instruction reads, and those that it writes."""
        instruction = self.instructions[index]
        reads, writes = self.lives.effects[index]
        if instruction.opcode == "CALL":
            writes &= self.lives.after[index]
            if callee := self._calls.get(index):
                changes = callee.changes & ((writes & _TRACKED) | _SLOTS)
                return members(callee.reads), members(changes)
        if slots := self._slots.get(index):
            if instruction.opcode not in _STORES:
                return slots, members(writes & _TRACKED)[: len(slots)]
            first = register(instruction.operands[-1].removesuffix(".reuse"))
            return members(first * ((1 << len(slots)) - 1)), slots
        return members(reads & _TRACKED), members(writes & _TRACKED)

    def _results(self, index: int, read: Cells, count: int) -> list[Word]:
        move = kind_of_move(self.instructions[index])
        if move is None and index not in self._slots:
            return self._make(Source.COMPUTED, index, count)
        words = list(read.values())
        if index in self._slots:
            move = Move.COPY if words else Move.LITERAL
        if move is Move.COPY and len(words) == count:
            self.carried[index] = words
            return words
        if move is Move.EXCLUSIVE_OR and len(words) == 2 and count == 1:
            for mixed, key in (words, words[::-1]):
                if (halves := self._halves.get(mixed)) and key in halves:
                    self.carried[index] = [halves[halves[0] is key]]
                    return self.carried[index]
        source = Source.COMPUTED
        if move in (Move.LITERAL, Move.BANK):
            source = Source.LITERAL if move is Move.LITERAL else Source.BANK
        made = self._make(source, index, count)
        if index in self._slots:
            self.carried[index] = made
        if move is Move.EXCLUSIVE_OR and len(words) == 2 and count == 1:
            self._halves[made[0]] = words[0], words[1]
        return made

    def _make(self, source: Source, index: int, count: int) -> list[Word]:
        made = self.made[index] = [Word(self._symbol, source, index, lane) for lane in range(count)]
        self.all += made
        if source is Source.COMPUTED and index not in self._slots:
            self.computing.append(index)
        return made

    def _new(self, source: Source, index: int, lane: int = 0) -> Word:
        self.all.append(Word(self._symbol, source, index, lane))
        return self.all[-1]

    def _find_needless_joins(self) -> dict[Word, Word]:
        """Each with the one word that reaches it. The others are added to `all`."""
        for join, cell in self._joins:
            block = self.block_of[join.index]
            ends = (self._leaving.get(source, {}) for source in self._sources[block])
            join.joined = [end[cell] for end in ends if cell in end]
            if block == 0 or not join.joined:
                join.joined = [self._new(Source.ENTRY, join.index, cell), *join.joined]
        pending = [join for join, _ in self._joins]
        while True:
            # The first word to reach a join is from a block earlier in reverse postorder.
            unsettled = set(pending)
            same: dict[Word, Word] = {}
            for join in pending:
                first = next((word for word in join.joined if word not in unsettled), join)
                same[join] = same.get(first, first)
                unsettled.remove(join)
            needed = [j for j in pending if any(same.get(w, w) is not same[j] for w in j.joined)]
            if not needed:
                return same
            self.all += needed
            same.update(zip(needed, needed, strict=True))
            pending = [join for join in pending if same[join] is not join]

    def _replace(self, same: dict[Word, Word]) -> None:
        for join, cell in self._joins:
            same.get(join, join).cells |= 1 << cell
        for word in self.all:
            if word.joined:
                others = dict.fromkeys(same.get(each, each) for each in word.joined)
                word.joined = [each for each in others if each is not word]
        if not same:
            return
        for table in (self._entering, self.read, self.written):
            for cells in table.values():
                if not same.keys().isdisjoint(cells.values()):
                    cells.update({cell: same[word] for cell, word in cells.items() if word in same})
        for words in self.carried.values():
            words[:] = [same.get(word, word) for word in words]

    def _link(self) -> None:
        for cells in self.written.values():
            for cell, word in cells.items():
                word.cells |= 1 << cell
        joins: dict[Word, list[Word]] = {}
        for word in self.all:
            for joined in word.joined:
                joins.setdefault(joined, []).append(word)
        for word, own in joins.items():
            word.joins = own
        for index, cells in self.read.items():
            if index not in self.carried:
                for word in set(cells.values()):
                    word.readers.append(index)
        self.all.sort(key=attrgetter("index"))


def _number_slots(
    instructions: list[Instruction], spills: Mapping[int, int], numbers: dict[tuple[str, int], int]
) -> dict[int, tuple[int, ...]]:
    """By instruction. A thread's spills in one space all have the same base address."""
    slots = {}
    for index, instruction in enumerate(instructions):
        if size := spills.get(instruction.offset):
            space, start = instruction.opcode[-1], address_offset(instruction)
            slots[index] = tuple(
                numbers.setdefault((space, offset), FIRST_SLOT + len(numbers))
                for offset in range(start, start + size, 4)
            )
    return slots
