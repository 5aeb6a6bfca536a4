"""All the values of a kernel and its callees, and which of them are live where."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import compress, groupby
from operator import attrgetter
from typing import NamedTuple

from regwise.analysis.local_memory import Access
from regwise.analysis.values.gathering import Gathering
from regwise.analysis.values.ptx_graph import PtxGraph
from regwise.analysis.values.value import Spill, Value, name_of
from regwise.naming.names import Names
from regwise.sass.liveness import find_lives
from regwise.sass.program import Program, Step
from regwise.sass.registers import GENERAL, PREDICATES, members, register_name
from regwise.sass.words import FIRST_SLOT, Cells, Source, Word, Words, read_words


class Holding(NamedTuple):
    value: Value
    registers: tuple[str, ...]


class Values:
    """Without the PTX's `graph`, no value has a tie or a name."""

    def __init__(
        self,
        program: Program,
        accesses: Sequence[Access],
        graph: PtxGraph | None,
        parameter_base: int | None,
        names: Names | None,
    ) -> None:
        self.program = program
        self._lives = find_lives(program)
        self.in_use = {symbol: lives.in_use for symbol, lives in self._lives.items()}
        """By function symbol, a set of registers for each instruction."""
        self._steps: dict[str, dict[int, Step]] = {symbol: {} for symbol in program.order}
        for symbol, steps in groupby(program.steps(), attrgetter("body.function.symbol")):
            self._steps[symbol] = {step.number: step for step in steps}
        self.peak = self._find_peak()
        spills = [access for access in accesses if access.kind != "other" and not access.is_save]
        sizes: dict[str, dict[int, int]] = {}
        for step, transfer, _ in spills:
            sizes.setdefault(step.body.function.symbol, {})[transfer.offset] = transfer.size
        self._words = read_words(program, self._lives, sizes)
        self.graph = graph
        if graph:
            graph.credit(self._lines_with_code())
        naming = cache(lambda link: name_of(link, graph, names) if graph and names else None)
        self._of_word = Gathering(self._words, self._steps, graph, parameter_base, naming)
        for access in spills:
            carried = self._words_of(access.step).carried.get(access.step.number, [])
            owners = (self._of_word[self._as_callers(word, access.step)] for word in carried)
            for value, count in Counter(owners).items():
                value.spills += (Spill(access, access.transfer.size * count // len(carried)),)
        self.spilled = [value for value in self._of_word.so_far() if value.spills]

    @cached_property
    def all(self) -> list[Value]:
        return self._of_word.all()

    def steps(self) -> list[Step]:
        return self.program.steps()

    def count_at(self, step: Step) -> int:
        """The general registers in use."""
        return (self.in_use[step.body.function.symbol][step.number] & GENERAL).bit_count()

    def live_at(self, step: Step) -> list[Holding]:
        """What is in general and uniform registers, with what the callers keep in them."""
        in_use = self.in_use[step.body.function.symbol][step.number] & ~PREDICATES
        holding, own = self._kept_by_callers(step), self._own_registers(step)
        cells = self._words_of(step).cells_after(step.number)
        holding |= {cell: _passed(word, holding) for cell, word in cells.items() if own >> cell & 1}
        held: dict[Value, list[str]] = {}
        for cell in filter(holding.__contains__, members(in_use)):
            held.setdefault(self._of_word[holding[cell]], []).append(register_name(cell))
        return [Holding(value, tuple(registers)) for value, registers in held.items()]

    def register_changes(self) -> Iterator[dict[int, Value | None]]:
        """`live_at` for all of `steps`: each time, the general registers that may have changed."""
        in_use = own = 0
        for symbol, steps in self._steps.items():
            words, kept = self._words[symbol], self._kept_by_callers(steps[0])
            starts = {block.start for block in words.body.flow.blocks}
            cells: Cells = {}
            for index, step in steps.items():
                now, mine = self.in_use[symbol][index] & GENERAL, self._own_registers(step)
                stale = (now ^ in_use) | (mine ^ own) | sum(1 << c for c in words.written[index])
                if index in starts:
                    cells, stale = words.cells_before(index), now | in_use
                cells.update(words.written[index])
                changes: dict[int, Value | None] = {}
                for cell in members(stale & GENERAL):
                    word = cells.get(cell) if mine >> cell & 1 else None
                    word = _passed(word, kept) if word else kept.get(cell)
                    changes[cell] = self._of_word[word] if word and now >> cell & 1 else None
                yield changes
                in_use, own = now, mine

    def slots_at(self, step: Step) -> tuple[list[int], dict[int, Value]]:
        """The four-byte spill slots that it reads, and what it puts in those that it writes."""
        words = self._words_of(step)
        written = words.written[step.number].items()
        return [cell for cell in words.read[step.number] if cell >= FIRST_SLOT], {
            c: self._of_word[self._as_callers(word, step)] for c, word in written if c >= FIRST_SLOT
        }

    def read_by(self, step: Step) -> dict[str, Value]:
        """By register. Here moves and spills count."""
        return self._by_register(self._words_of(step).read[step.number])

    def written_by(self, step: Step) -> dict[str, Value]:
        return self._by_register(self._words_of(step).written[step.number])

    def next_use(self, value: Value, step: Step) -> Step | None:
        """The nearest instruction from `step` on that computes with it, or with a join of it."""
        start = next(
            (s for s in self._with_calls(step) if s.body.function.symbol == value.function), None
        )
        if start is None:
            return None
        words, flow = self._words[value.function], start.body.flow
        family = (each for word in value.words for each in word.family())
        by_block: dict[int, list[int]] = {}
        for index in sorted(index for word in family for index in word.readers):
            by_block.setdefault(words.block_of[index], []).append(index)
        pending, seen = deque([(words.block_of[start.number], start.number)]), set()
        while pending and by_block:
            block, first = pending.popleft()
            if later := [index for index in by_block.get(block, ()) if index >= first]:
                return self._steps[value.function][later[0]]
            fresh = [after for after in flow.successors[block] if after not in seen]
            seen.update(fresh)
            pending.extend((after, 0) for after in fresh)
        return None

    def _find_peak(self) -> Step:
        """Of equal peaks, the one deepest in loops is the one worth looking at."""
        counts = list(map(self.count_at, self.steps()))
        peaks = compress(self.steps(), map(max(counts).__eq__, counts))
        return max(peaks, key=attrgetter("loop_depth"))

    def _with_calls(self, step: Step) -> Iterator[Step]:
        """The step, then the calls that lead to it with most registers kept."""
        yield step
        while call := self._lives[step.body.function.symbol].caller:
            block = self.program.bodies[call.caller].flow.blocks[call.block]
            step = self._steps[call.caller][block.start]
            yield step

    def _kept_by_callers(self, step: Step) -> Cells:
        kept: Cells = {}
        for call in reversed(list(self._with_calls(step))[1:]):
            cells = self._words_of(call).cells_before(call.number)
            kept |= {cell: _passed(word, kept) for cell, word in cells.items()}
        return kept

    def _own_registers(self, step: Step) -> int:
        lives, index = self._words_of(step).lives, step.number
        reads, writes = lives.effects[index]
        return lives.before[index] | lives.after[index] | reads | writes

    def _as_callers(self, word: Word, step: Step) -> Word:
        """What a callee was entered with is its caller's word, if every call agrees on which."""
        symbol = step.body.function.symbol
        if word.source is not Source.ENTRY:
            return word
        found = set()
        for call in (call for call in self.program.callers(symbol) if call.callee):
            start = self.program.bodies[call.caller].flow.blocks[call.block].start
            found.add(self._words[call.caller].cells_before(start).get(word.lane))
        return (found.pop() if len(found) == 1 else None) or word

    def _words_of(self, step: Step) -> Words:
        return self._words[step.body.function.symbol]

    def _by_register(self, cells: Cells) -> dict[str, Value]:
        return {register_name(c): self._of_word[w] for c, w in cells.items() if c < FIRST_SLOT}

    def _lines_with_code(self) -> set[int]:
        """Moves and constants do not count: they take the line of whatever is near."""
        return {
            line
            for words in self._words.values()
            for index in words.computing
            if (line := words.instructions[index].ptx_line)
        }


def _passed(word: Word, callers: Cells) -> Word:
    """What a callee was entered with is still its caller's value."""
    return callers.get(word.lane, word) if word.source is Source.ENTRY else word
