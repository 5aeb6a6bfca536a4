"""What each register and spill slot of a function holds: its machine code in SSA form.

A *cell* is a register or four bytes of spill space. A *word* is what one instruction puts in one
cell, or a join of several where paths meet or a write is guarded. Moves, swaps, spills and refills
make no word; they carry one to another cell. So here the `DADD` reads the two words of the `LDG`:

    LDG.E.64 R4, [R2];  STL.64 [R1+0x8], R4;  ...  LDL.64 R20, [R1+0x8];  DADD R6, R20, R20

Each block is first read alone, with a join standing for every cell that is live on entry. Joins
are then assumed needless until two different words are seen to reach one, which also removes the
cycles of joins that spilling and refilling in a loop would leave.
"""

from collections.abc import Iterator, Mapping
from enum import Enum, auto

from regwise.flow.graph import depth_first, predecessors
from regwise.flow.liveness import live_out
from regwise.sass.liveness import Lives
from regwise.sass.moves import Move, address_offset, kind_of_move
from regwise.sass.program import Body
from regwise.sass.registers import GENERAL, PREDICATES, STACK_POINTER, UNIFORM, members, register
from regwise.sass.syntax import Instruction

FIRST_SLOT = PREDICATES.bit_length()
"""Cells below this are registers, numbered as in `sass.registers`."""

_TRACKED = (GENERAL | UNIFORM) & ~STACK_POINTER
_STORES = frozenset({"STL", "STS"})


class Source(Enum):
    COMPUTED = auto()
    LITERAL = auto()
    BANK = auto()
    JOIN = auto()
    ENTRY = auto()  # it was there when the function began: an argument, or nothing at all


class Word:
    __slots__ = ("cells", "index", "joined", "joins", "lane", "readers", "same", "source")

    def __init__(self, source: Source, index: int, lane: int = 0) -> None:
        self.source = source
        self.index = index
        """Of the instruction that makes it, or of the first in the block that it enters."""
        self.lane = lane
        """Its place among the words that the instruction makes."""
        self.joined: list[Word] = []
        self.joins: list[Word] = []
        """Those that it is joined into."""
        self.readers: list[int] = []
        """The instructions that compute with it."""
        self.cells: dict[int, None] = {}
        self.same: Word = self

    def origins(self) -> list["Word"]:
        """The words, joins apart, that this one may be."""
        found, seen = [self], {self}
        for word in found:
            fresh = [joined for joined in word.joined if joined not in seen]
            seen.update(fresh)
            found += fresh
        return [word for word in found if word.source is not Source.JOIN]


Cells = dict[int, Word]


class Words:
    """`spills` gives the size of each spill and refill by the offset of its instruction."""

    def __init__(self, body: Body, lives: Lives, spills: Mapping[int, int]) -> None:
        self.body, self.lives = body, lives
        self.instructions = body.function.instructions
        self.all: list[Word] = []
        self.read: dict[int, Cells] = {}
        """By instruction, as are the next three."""
        self.written: dict[int, Cells] = {}
        """What the cell then holds: after a guarded write, a join."""
        self.made: dict[int, list[Word]] = {}
        self.carried: dict[int, list[Word]] = {}
        """By a move, a spill or a refill."""
        self.block_of = {i: b for b in body.flow.reachable for i in body.flow.blocks[b]}
        self._slots = _number_slots(self.instructions, spills)
        self._halves: dict[Word, tuple[Word, Word]] = {}
        self._entering: dict[int, Cells] = {}
        slots_live = self._slots_live_on_entry()
        leaving = {block: self._read_block(block, slots_live[block]) for block in self._order()}
        self._settle(leaving)
        self._link()

    def cells_after(self, index: int) -> Cells:
        """Dead words linger until their cell is written again."""
        block = self.block_of[index]
        cells = dict(self._entering[block])
        for earlier in range(self.body.flow.blocks[block].start, index + 1):
            cells.update(self.written[earlier])
        return cells

    def stays(self) -> Iterator[tuple[Word, range]]:
        """Each stretch of instructions over which a word waits in a cell to be read."""
        for number, entering in self._entering.items():
            block = self.body.flow.blocks[number]
            wanted = {
                cell
                for after in self.body.flow.successors[number]
                for cell in self._entering[after]
            }
            held = {cell: (word, block.start) for cell, word in entering.items()}
            last_read: dict[int, int] = {}
            for index in block:
                last_read.update(dict.fromkeys(self.read[index], index))
                for cell, word in self.written[index].items():
                    if cell in held:
                        old, start = held[cell]
                        end = index if old in word.joined else last_read.get(cell, start)
                        yield old, range(start, end + 1)
                    held[cell], last_read[cell] = (word, index), index
            for cell, (word, start) in held.items():
                end = block[-1] if cell in wanted else last_read.get(cell, start)
                yield word, range(start, end + 1)

    def _order(self) -> list[int]:
        return depth_first(self.body.flow.successors).postorder[::-1]

    def _slots_live_on_entry(self) -> list[int]:
        flow = self.body.flow
        uses, kills = [0] * len(flow.blocks), [0] * len(flow.blocks)
        for index, slots in self._slots.items():
            if (block := self.block_of.get(index)) is not None:
                bits = sum(1 << slot for slot in slots)
                if self.instructions[index].opcode not in _STORES:
                    uses[block] |= bits & ~kills[block]
                elif not self.instructions[index].guard:
                    kills[block] |= bits
        at_end = live_out(flow.successors, uses, kills)
        return [use | (end & ~kill) for use, kill, end in zip(uses, kills, at_end, strict=True)]

    def _read_block(self, number: int, slots_live: int) -> Cells:
        block = self.body.flow.blocks[number]
        live = (self.lives.before[block.start] & _TRACKED) | slots_live
        cells = {cell: Word(Source.JOIN, block.start) for cell in members(live)}
        self._entering[number] = dict(cells)
        # What a guarded write left, for those who read it under the same guard.
        under: dict[tuple[str, int], Word] = {}
        for index in block:
            guard = self.instructions[index].guard
            sources, targets = self._operands(index)
            read = self.read[index] = {}
            for cell in sources:
                word = (guard and under.get((guard, cell))) or cells.get(cell)
                read[cell] = word or self._new(Source.ENTRY, index)
            written = self.written[index] = {}
            for cell, word in zip(targets, self._results(index, read, len(targets)), strict=True):
                old = cells.get(cell)
                if under:
                    under = {key: kept for key, kept in under.items() if key[1] != cell}
                if guard and old and (cell >= FIRST_SLOT or self.lives.before[index] >> cell & 1):
                    under[guard, cell], word.cells[cell] = word, None
                    word = self._new(Source.JOIN, index)
                    word.joined = [old, under[guard, cell]]
                cells[cell] = written[cell] = word
            if under and (flags := self.lives.effects[index].writes & PREDICATES):
                under = {k: w for k, w in under.items() if not register(k[0].lstrip("!")) & flags}
        return cells

    def _operands(self, index: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The cells that an instruction reads, and those that it writes."""
        instruction = self.instructions[index]
        reads, writes = self.lives.effects[index]
        if instruction.opcode == "CALL":
            writes &= self.lives.after[index]
        if slots := self._slots.get(index):
            if instruction.opcode not in _STORES:
                return slots, members(writes & _TRACKED)[: len(slots)]
            first = register(instruction.operands[-1].removesuffix(".reuse"))
            return members(first * ((1 << len(slots)) - 1)), slots
        return members(reads & _TRACKED), members(writes & _TRACKED)

    def _results(self, index: int, read: Cells, count: int) -> list[Word]:
        move = kind_of_move(self.instructions[index])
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
        made = self.made[index] = [self._new(source, index, lane) for lane in range(count)]
        if index in self._slots:
            self.carried[index] = made
        if move is Move.EXCLUSIVE_OR and len(words) == 2 and count == 1:
            self._halves[made[0]] = words[0], words[1]
        return made

    def _new(self, source: Source, index: int, lane: int = 0) -> Word:
        self.all.append(Word(source, index, lane))
        return self.all[-1]

    def _settle(self, leaving: dict[int, Cells]) -> None:
        sources = predecessors(self.body.flow.successors)
        pending: list[Word] = []
        for block, entering in self._entering.items():
            ends = [leaving[source] for source in sources[block] if source in leaving]
            for cell, join in entering.items():
                join.joined = [end[cell] for end in ends if cell in end]
                if block == 0 or not join.joined:
                    join.joined.insert(0, self._new(Source.ENTRY, join.index))
            pending += entering.values()
        while True:
            # The first word to reach a join is from a block earlier in reverse postorder.
            unsettled = set(pending)
            for join in pending:
                known = (word for word in join.joined if word not in unsettled)
                join.same = next(known, join).same
                unsettled.remove(join)
            needed = [j for j in pending if any(word.same is not j.same for word in j.joined)]
            if not needed:
                return
            for join in needed:
                join.same = join
            self.all += needed
            pending = [join for join in pending if join.same is not join]

    def _link(self) -> None:
        for table in (self._entering, self.read, self.written):
            for cells in table.values():
                for cell, word in cells.items():
                    cells[cell] = word.same
                    word.same.cells[cell] = None
        for words in self.carried.values():
            words[:] = [word.same for word in words]
        for word in self.all:
            word.joined = [w for w in dict.fromkeys(w.same for w in word.joined) if w is not word]
            for joined in word.joined:
                joined.joins.append(word)
        for index, cells in self.read.items():
            if index not in self.carried:
                for word in dict.fromkeys(cells.values()):
                    word.readers.append(index)
        self.all.sort(key=lambda word: word.index)


def _number_slots(
    instructions: list[Instruction], spills: Mapping[int, int]
) -> dict[int, tuple[int, ...]]:
    """By instruction. A thread's spills in one space all have the same base address."""
    numbers: dict[tuple[str, int], int] = {}
    slots = {}
    for index, instruction in enumerate(instructions):
        if size := spills.get(instruction.offset):
            space, start = instruction.opcode[-1], address_offset(instruction)
            slots[index] = tuple(
                numbers.setdefault((space, offset), FIRST_SLOT + len(numbers))
                for offset in range(start, start + size, 4)
            )
    return slots
