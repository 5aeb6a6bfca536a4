"""Write whole sectors, where each thread fills a record of its own word by word.

L1 passes every store on to L2, which pays for each 32-byte sector that an instruction touches.
A thread that writes 64 bytes as eight doubles touches eight; two neighbours that swap halves and
write 16 bytes each touch two apiece. A stretch of stores moves to its last one, and becomes:

        if the whole warp is here, and in every lane the records are aligned and apart:
            even lanes send bytes 16..31 of each sector, and odd lanes bytes 0..15
            both write the even lane's sector, then both the odd lane's
        else:
            the stores as they were

Needs: a guess at which addresses are aligned.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from msgspec.structs import replace

from regwise.model.errors import PlanError
from regwise.model.passes import Coalesce, Move
from regwise.ptx.effects import Effect, accesses, effects
from regwise.ptx.syntax import (
    Address,
    Instruction,
    Operand,
    Register,
    Special,
    Statement,
    Vector,
)
from regwise.ptx.types import type_bits
from regwise.rewrite.analyses.alignment import WIDEST_BYTES, Access, Addresses
from regwise.rewrite.editing.editor import Editor, make
from regwise.rewrite.hazards import frozen_lifetimes, frozen_registers
from regwise.rewrite.subject import Rewritten, Subject, source_of

_WORD_BYTES = 4
_WHOLE_WARP = -1
# Every two records are compared at run time.
_MOST_RECORDS = 8


class _Record(NamedTuple):
    """The stores of a stretch through one base, and the 16-byte pieces that they fill."""

    base: Register
    stores: list[Access]
    pieces: list[int]

    @property
    def span(self) -> range:
        return range(
            min(a.offset for a in self.stores), max(a.offset + a.size for a in self.stores)
        )

    @property
    def sectors(self) -> list[int]:
        return [at for at in self.pieces if at % 32 == 0 and at + WIDEST_BYTES in self.pieces]

    @property
    def gains(self) -> bool:
        narrow = (a for a in self.stores if a.size < WIDEST_BYTES)
        return bool(self.sectors) or any(self.covers(a) for a in narrow)

    def covers(self, store: Access) -> bool:
        return store.offset - store.offset % WIDEST_BYTES in self.pieces


def coalesce(subject: Subject, settings: Coalesce) -> Rewritten:
    kernel = subject.kernel
    addresses = Addresses(kernel)
    instructions = addresses.flow.instructions
    editor = Editor(kernel)
    fixed = frozen_registers(kernel)
    frozen = frozen_lifetimes(kernel, fixed)
    moves = []
    for block in addresses.flow.blocks:
        for stretch in _stretches(addresses, block, fixed):
            records = _records(addresses, stretch)
            is_free = not any(stretch[-1].place in lifetime for lifetime in frozen)
            if not (is_free and any(record.gains for record in records)):
                continue
            for store in stretch:
                editor.replace(store.place)
            editor.after(
                stretch[-1].place, *_Writer(editor, instructions).both_ways(stretch, records)
            )
            for record in filter(lambda record: record.gains, records):
                at = instructions[record.stores[0].place].location
                source = source_of(at)
                size = WIDEST_BYTES * len(record.pieces)
                moves.append(
                    Move(
                        action="coalesced",
                        function=kernel.name,
                        source=source,
                        size_bytes=size,
                        text="stores",
                    )
                )
    if not moves:
        raise PlanError("no thread writes 16 aligned bytes in several stores")
    return Rewritten(subject.module.with_function(editor.finish()), tuple(moves))


def _stretches(addresses: Addresses, block: range, fixed: set[Register]) -> Iterator[list[Access]]:
    """Stores with nothing between them that could tell if they all came last."""
    stretch: list[Access] = []
    held: set[Register] = set()
    for place in block:
        instruction = addresses.flow.instructions[place]
        reads, writes, _ = accesses(instruction)
        is_free = fixed.isdisjoint(reads + writes)
        store = addresses.access(place) if is_free and _stores_words(instruction) else None
        if store:
            ends = len({store.base, *(a.base for a in stretch)}) > _MOST_RECORDS or any(
                a.base == store.base and -store.size < store.offset - a.offset < a.size
                for a in stretch
            )
        else:
            ends = not _is_blind_to_stores(instruction) or not held.isdisjoint(writes)
            ends = ends or not is_free
        if ends and stretch:
            yield stretch
            stretch, held = [], set()
        if store:
            stretch.append(store)
            held.update(reads)
    if stretch:
        yield stretch


def _stores_words(instruction: Instruction) -> bool:
    if instruction.opcode != "st" or not set(instruction.modifiers[:-1]) <= {"global", "v2", "v4"}:
        return False
    bits = type_bits(instruction.modifiers[-1])
    registers = accesses(instruction).reads
    values = [value for value in _elements(instruction) if isinstance(value, Register)]
    is_exact = all(type_bits(value.type) == bits for value in values)
    return bits in (32, 64) and is_exact and not any(register.scope for register in registers)


def _elements(store: Instruction) -> tuple[Operand, ...]:
    value = store.operands[1]
    return value.elements if isinstance(value, Vector) else (value,)


def _is_blind_to_stores(instruction: Instruction) -> bool:
    effect = effects(instruction)
    is_read_only = not {"nc", "const", "param"}.isdisjoint(instruction.modifiers)
    return effect is Effect.NONE or (effect is Effect.READS_MEMORY and is_read_only)


def _records(addresses: Addresses, stretch: list[Access]) -> list[_Record]:
    by_base: dict[Register, list[Access]] = defaultdict(list)
    for store in stretch:
        by_base[store.base].append(store)
    records = []
    for base, stores in by_base.items():
        filled: dict[int, int] = defaultdict(int)
        for store in stores:
            if store.offset % store.size == 0:
                filled[store.offset - store.offset % WIDEST_BYTES] += store.size
        whole = sorted(at for at, size in filled.items() if size == WIDEST_BYTES)
        records.append(
            _Record(base, stores, whole if addresses.is_aligned(base, WIDEST_BYTES) else [])
        )
    return records


class _Writer:
    def __init__(self, editor: Editor, instructions: Sequence[Instruction]) -> None:
        self._editor = editor
        self._instructions = instructions
        self._code: list[Statement] = []

    def both_ways(self, stretch: list[Access], records: list[_Record]) -> list[Statement]:
        plain, done = self._editor.label(), self._editor.label()
        self._code.append(make("bra", plain.symbol, guard=self._is_unsafe(records)))
        # One lane writes for another, so it must come between that lane's other accesses.
        self._code.append(make("bar.warp.sync", _WHOLE_WARP))
        lane = self._emit("mov.u32", "b32", Special("%laneid"))
        is_odd = self._emit("setp.ne.u32", "pred", self._emit("and.b32", "b32", lane, 1), 0)
        for record in records:
            self._write(record, is_odd)
        self._code += [make("bar.warp.sync", _WHOLE_WARP), make("bra.uni", done.symbol)]
        return [*self._code, plain, *(self._instructions[a.place] for a in stretch), done]

    def _is_unsafe(self, records: list[_Record]) -> Register:
        present = self._emit("activemask.b32", "b32")
        faults = [self._emit("setp.ne.b32", "pred", present, _WHOLE_WARP)]
        for record in records:
            if record.pieces:
                rest = self._emit("and.b64", "b64", record.base, WIDEST_BYTES - 1)
                faults.append(self._emit("setp.ne.b64", "pred", rest, 0))
        for one, other in combinations(records, 2):
            # They overlap if `one` starts less than its own length before `other`, or inside it.
            distance = self._emit("sub.s64", "b64", one.base, other.base)
            shift = one.span.stop - other.span.start - 1
            shifted = self._emit("add.s64", "b64", distance, shift)
            width = len(one.span) + len(other.span) - 1
            faults.append(self._emit("setp.lt.u64", "pred", shifted, width))
        fault = faults[0]
        for another in faults[1:]:
            fault = self._emit("or.pred", "pred", fault, another)
        return self._emit("vote.sync.any.pred", "pred", fault, present)

    def _write(self, record: _Record, is_odd: Register) -> None:
        words: dict[int, Register] = {}
        for store in record.stores:
            if record.covers(store):
                offsets = range(store.offset, store.offset + store.size, _WORD_BYTES)
                words.update(
                    zip(offsets, self._words(self._instructions[store.place]), strict=True)
                )
            else:
                self._code.append(replace(self._instructions[store.place], line=0))
        pieces = {
            at: [words[at + n] for n in range(0, WIDEST_BYTES, _WORD_BYTES)] for at in record.pieces
        }
        if record.sectors:
            theirs = self._emit(
                "mov.b64", "b64", Vector(tuple(map(self._swap, self._halves(record.base))))
            )
            upper = [
                self._emit("add.s64", "b64", base, WIDEST_BYTES) for base in (theirs, record.base)
            ]
            even_sector = self._emit("selp.b64", "b64", upper[0], record.base, is_odd)
            odd_sector = self._emit("selp.b64", "b64", upper[1], theirs, is_odd)
            for at in record.sectors:
                low, high = pieces.pop(at), pieces.pop(at + WIDEST_BYTES)
                received = list(map(self._swap, self._choose(is_odd, low, high)))
                self._store(even_sector, at, self._choose(is_odd, received, low))
                self._store(odd_sector, at, self._choose(is_odd, high, received))
        for at, piece in pieces.items():
            self._store(record.base, at, piece)

    def _words(self, store: Instruction) -> Iterator[Register]:
        type = store.modifiers[-1]
        for element in _elements(store):
            value = self._emit(f"mov.{type}", f"b{type_bits(type)}", element)
            yield from self._halves(value) if type_bits(type) == 64 else [value]

    def _halves(self, value: Register) -> list[Register]:
        halves = [self._editor.register("b32") for _ in range(2)]
        self._code.append(make("mov.b64", Vector(tuple(halves)), value))
        return halves

    def _swap(self, word: Register) -> Register:
        return self._emit("shfl.sync.bfly.b32", "b32", word, 1, 31, _WHOLE_WARP)

    def _choose(
        self, is_odd: Register, odd: list[Register], even: list[Register]
    ) -> list[Register]:
        return [
            self._emit("selp.b32", "b32", *pair, is_odd) for pair in zip(odd, even, strict=True)
        ]

    def _store(self, base: Register, offset: int, words: list[Register]) -> None:
        self._code.append(make("st.global.v4.b32", Address(base, offset), Vector(tuple(words))))

    def _emit(self, name: str, type: str, *inputs: Operand | int) -> Register:
        result = self._editor.register(type)
        self._code.append(make(name, result, *inputs))
        return result
