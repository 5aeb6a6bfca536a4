"""Move arrays with run-time indices out of local memory: to shared memory, or to registers.

The depot's address becomes 0, so the kernel's own pointer arithmetic yields offsets, and only the
loads and stores change. In shared memory, word w of every thread lies in row w, so a warp has no
bank conflicts whatever its indices are. In registers, an access selects among all the elements.

    ld.local.f32 x, [p]         min.u32 o, p, 60                  mov.b32 t, w0
                                mad.lo.u32 a, o, THREADS, mine    setp.eq.u32 q, p, 4
                                ld.shared.f32 x, [a]              selp.b32 t, w1, t, q  ...

An index beyond the depot has no defined result, and here it can reach nothing of another thread's:
in shared memory it means the last element; in registers it reads the first and writes nothing.

Needs: the depot's pointers and accesses.
"""

import math
from itertools import pairwise

from msgspec.structs import replace

from regwise.hardware.architectures import WARP_THREADS
from regwise.model.errors import PlanError
from regwise.model.passes import Move, Promote
from regwise.ptx.syntax import (
    Address,
    Instruction,
    Integer,
    Operand,
    Register,
    Variable,
    Vector,
)
from regwise.ptx.types import type_bits
from regwise.rewrite.analyses.depots import Access, Depot
from regwise.rewrite.editing.editor import Editor, make
from regwise.rewrite.editing.thread_slots import ThreadSlots, granule_bytes, largest_block, round_up
from regwise.rewrite.hazards import frozen_registers
from regwise.rewrite.subject import Rewritten, Subject


def promote(subject: Subject, settings: Promote) -> Rewritten:
    kernel, module = subject.kernel, subject.module
    editor, frozen = Editor(kernel), frozen_registers(kernel)
    variables = [s for s in kernel.statements if isinstance(s, Variable) and s.space == "local"]
    left, arrays, gone = settings, list[Variable](), list[Variable]()
    moves: list[Move] = []
    refusal = PlanError("it has no local arrays, apart from any in the functions that it calls")
    for variable in sorted(variables, key=_size_bytes):
        try:
            depot = _indexed_depot(subject, variable, frozen)
            home = _home(subject, depot, editor, left, len(module.items) + len(arrays))
        except PlanError as error:
            refusal = error
            continue
        if isinstance(home, _Rows):
            arrays.append(home.slots.variable())
            left = replace(left, shared_bytes=left.shared_bytes - home.slots.size_bytes)
        else:
            left = replace(left, registers=left.registers - _size_bytes(variable) // 4)
        _rehouse(depot, home, editor)
        gone.append(variable)
        moves += _moves(subject, depot, home.description)
    if not gone:
        raise refusal
    promoted = editor.finish()
    promoted = promoted.with_statements(s for s in promoted.statements if s not in gone)
    module = module.with_function(promoted)
    return Rewritten(replace(module, items=(*arrays, *module.items)), tuple(moves))


class _Rows:
    description = "shared memory"

    def __init__(self, depot: Depot, editor: Editor, slots: ThreadSlots, threads: int) -> None:
        self.slots = slots
        self._editor, self._threads = editor, threads
        self._size, self._unit = _size_bytes(depot.variable), _unit_bytes(depot)
        rows = [slots.add_row(self._unit) for _ in range(0, self._size, self._unit)]
        self._mine = rows[0].base

    def reach(self, access: Access, offset: Register) -> list[Instruction]:
        code = _Code(self._editor, access)
        size, unit = access.size_bytes, self._unit
        inside = code.compute("b32", "min.u32", offset, (self._size - size) // size * size)
        word = inside if size >= unit else code.compute("b32", "and.b32", inside, -unit)
        start = code.compute("b32", "mad.lo.u32", word, self._threads, self._mine)
        if size < unit:
            byte = code.compute("b32", "and.b32", inside, unit - 1)
            start = code.compute("b32", "add.s32", start, byte)
        rows = (Address(start, row * self._threads) for row in range(0, size, unit))
        if access.element_bytes <= unit:
            step = unit // access.element_bytes
            for first, row in zip(range(0, len(access.elements), step), rows, strict=True):
                code.transfer(row, access.elements[first : first + step], access.type)
            return code.instructions
        for element in access.elements:
            halves = code.split(element) if access.is_store else code.fresh("b32", 2)
            for half in halves:
                code.transfer(next(rows), (half,), "b32")
            if not access.is_store:
                code.guarded("mov.b64", element, Vector(halves))
        return code.instructions


class _Registers:
    description = "registers"

    def __init__(self, depot: Depot, editor: Editor) -> None:
        self._editor, self._unit = editor, _unit_bytes(depot)
        self._type = f"b{8 * self._unit}"
        count = _size_bytes(depot.variable) // self._unit
        self._words = [editor.register(self._type, "%element") for _ in range(count)]
        editor.at_entry(*(make(f"mov.{self._type}", word, 0) for word in self._words))

    def reach(self, access: Access, offset: Register) -> list[Instruction]:
        code, type = _Code(self._editor, access), self._type
        width = access.size_bytes // self._unit
        guard = access.instruction.guard if access.is_store else None
        name, rest = ("setp.eq.and.u32", (guard,)) if guard else ("setp.eq.u32", ())
        places = [
            (code.compute("pred", name, offset, at * self._unit, *rest), self._words[at:][:width])
            for at in range(0, len(self._words) - width + 1, width)
        ]
        is_split = access.element_bytes > self._unit
        if access.is_store:
            values = [
                part
                for element in access.elements
                for part in (code.split(element) if is_split else (code.held(element),))
            ]
            for is_here, words in places:
                for word, value in zip(words, values, strict=True):
                    code.instructions.append(make(f"selp.{type}", word, value, word, is_here))
            return code.instructions
        values = [code.compute(type, f"mov.{type}", word) for word in places[0][1]]
        for is_here, words in places[1:]:
            for word, value in zip(words, values, strict=True):
                code.instructions.append(make(f"selp.{type}", value, word, value, is_here))
        for n, element in enumerate(access.elements):
            source = Vector(tuple(values[2 * n : 2 * n + 2])) if is_split else values[n]
            code.guarded(f"mov.b{8 * access.element_bytes}", element, source)
        return code.instructions


class _Code:
    """What stands for one access."""

    def __init__(self, editor: Editor, access: Access) -> None:
        self.instructions: list[Instruction] = []
        self._editor, self._access = editor, access

    def fresh(self, type: str, count: int) -> tuple[Register, ...]:
        return tuple(self._editor.register(type) for _ in range(count))

    def compute(self, type: str, name: str, *sources: Operand | int) -> Register:
        result = self._editor.register(type)
        self.instructions.append(make(name, result, *sources))
        return result

    def guarded(self, name: str, *operands: Operand) -> None:
        self.instructions.append(make(name, *operands, guard=self._access.instruction.guard))

    def held(self, element: Operand) -> Register:
        access = self._access
        return self.compute(f"b{8 * access.element_bytes}", f"mov.{access.type}", element)

    def split(self, element: Operand) -> tuple[Register, ...]:
        whole = element if isinstance(element, Register) else self.held(element)
        halves = self.fresh("b32", 2)
        self.instructions.append(make("mov.b64", Vector(halves), whole))
        return halves

    def transfer(self, row: Address, elements: tuple[Operand, ...], type: str) -> None:
        data, shape = (
            (Vector(elements), f".v{len(elements)}") if elements[1:] else (elements[0], "")
        )
        operands = (row, data) if self._access.is_store else (data, row)
        self.guarded(f"{self._access.instruction.opcode}.shared{shape}.{type}", *operands)


def _indexed_depot(subject: Subject, variable: Variable, frozen: set[Register]) -> Depot:
    depot = Depot(subject.kernel, variable)
    if not depot.accesses or not depot.is_indexed:
        raise PlanError("its local arrays have no run-time index, so ptxas needs no help with them")
    if any(access.size_bytes > _size_bytes(variable) for access in depot.accesses):
        raise PlanError("an access is wider than the local array that it reaches")
    # Without the memory between them, ptxas could fuse a stored product with a later sum.
    if any(not frozen.isdisjoint(access.elements) for access in depot.accesses):
        raise PlanError("a local array holds values whose rounding ptxas is free to choose")
    return depot


def _home(
    subject: Subject, depot: Depot, editor: Editor, left: Promote, number: int
) -> _Rows | _Registers:
    size = _size_bytes(depot.variable)
    if size <= 4 * left.registers and all(map(_has_whole_registers, depot.accesses)):
        return _Registers(depot, editor)
    if not left.shared_bytes:
        raise PlanError(
            f"its {size} B of local arrays cannot be held in {left.registers} registers"
        )
    # With rows of whole warps, a thread's bank is the same in each.
    threads = round_up(largest_block(subject.kernel), WARP_THREADS)
    granule = granule_bytes(subject.module)
    needed = round_up(round_up(size, _unit_bytes(depot)) * threads, granule)
    if needed > left.shared_bytes:
        raise PlanError(
            f"its local arrays need {needed:,} B of shared memory for {threads} threads, "
            f"and {left.shared_bytes:,} B are allowed"
        )
    slots = ThreadSlots(editor, f"{subject.name}$promoted{number}", threads, granule)
    return _Rows(depot, editor, slots, threads)


def _rehouse(depot: Depot, home: _Rows | _Registers, editor: Editor) -> None:
    for place, step in depot.derivations.items():
        result, source = step.operands[:2]
        if step.opcode == "cvta" or source == depot.symbol:
            operands = (result, Integer(0) if source == depot.symbol else source)
            editor.replace(
                place, replace(step, opcode="mov", modifiers=("u64",), operands=operands)
            )
    for access in depot.accesses:
        code, base = _Code(editor, access), access.address.base
        if base == depot.symbol:
            start = code.compute("b32", "mov.u32", 0)
        else:
            start = code.compute("b32", "cvt.u32.u64", base)
        offset = code.compute("b32", "add.s32", start, access.address.offset)
        *rest, last = home.reach(access, offset)
        last = replace(last, line=access.instruction.line)
        editor.replace(access.place, *code.instructions, *rest, last)


def _has_whole_registers(access: Access) -> bool:
    bits = 8 * access.element_bytes
    registers = (element for element in access.elements if isinstance(element, Register))
    return bits >= 32 and all(type_bits(register.type) == bits for register in registers)


def _unit_bytes(depot: Depot) -> int:
    return 8 if all(access.element_bytes == 8 for access in depot.accesses) else 4


def _size_bytes(variable: Variable) -> int:
    return (type_bits(variable.type) or 0) // 8 * math.prod(n or 0 for n in variable.dimensions)


def _moves(subject: Subject, depot: Depot, description: str) -> list[Move]:
    size = _size_bytes(depot.variable)
    bounds = [*(start for start in depot.array_starts if 0 <= start < size), size]
    return [
        Move(
            action="promoted",
            function=subject.name,
            depot_offset=start,
            size_bytes=stop - start,
            text=description,
        )
        for start, stop in pairwise(bounds)
    ]
