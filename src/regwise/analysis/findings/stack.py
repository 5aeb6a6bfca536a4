"""The objects that a function keeps in local memory, and the one reason that keeps each there.

`.local` in PTX proves nothing, since ptxas moves small arrays and most `volatile` variables back
into registers. An object counts only if a load or store of the machine code comes from it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Literal, NamedTuple

from msgspec.structs import replace

from regwise.analysis.findings.pointers import Pointers, Root, is_frame_pointer
from regwise.ptx.calls import call_target
from regwise.ptx.effects import accesses
from regwise.ptx.syntax import (
    Address,
    Arguments,
    Float,
    Function,
    Instruction,
    Integer,
    Label,
    Operand,
    Register,
    Symbol,
    Variable,
    leaves,
)
from regwise.ptx.types import type_bits
from regwise.sass.program import Step

Reason = Literal["library", "printf", "parameter", "escape", "index", "volatile", "unknown"]

LIBRARY_PREFIXES = ("__internal_", "__cuda_", "__nv_")
_LIBRARY_TABLE = "__cudart_"
_TABLE_TO_STORE = 12
"""An inlined slow path stores to its scratch array within so many instructions of a table read."""
_PADDING = 16


class Use(NamedTuple):
    instruction: Instruction
    is_indexed: bool

    @property
    def is_store(self) -> bool:
        return self.instruction.opcode == "st"

    @property
    def is_users(self) -> bool:
        """The loops that LLVM makes to copy or clear an object are at line 0."""
        return self.instruction.location is None or self.instruction.location.line > 0


class Escape(NamedTuple):
    instruction: Instruction
    """A call, or a store of the address."""
    callee: str | None


@dataclass(eq=False)
class StackObject:
    """Variables whose lifetimes do not overlap may share one."""

    function: Function
    root: Root
    size_bytes: int
    """With any padding after it."""
    made_by: Instruction | None = None
    uses: list[Use] = field(default_factory=list)
    escapes: list[Escape] = field(default_factory=list)
    parameter: int | None = None
    """The number of the parameter that it is a copy of."""
    is_library: bool = False
    is_table: bool = True
    """Only literals are stored to it, and at fixed places."""
    is_changed: bool = False
    """Something other than a parameter is stored to it."""
    steps: list[Step] = field(default_factory=list)
    """Its loads and stores in the function's own machine code."""

    @property
    def reason(self) -> Reason:
        callees = {escape.callee or "" for escape in self.escapes}
        if self.is_library or (callees and all(c.startswith(LIBRARY_PREFIXES) for c in callees)):
            return "library"
        if callees == {"vprintf"} and all(use.is_store and not use.is_indexed for use in self.uses):
            return "printf"
        if self.parameter is not None:
            return "parameter"
        if self.escapes:
            return "escape"
        if self.indexed:
            return "index"
        is_volatile = any("volatile" in use.instruction.modifiers for use in self.uses)
        return "volatile" if is_volatile else "unknown"

    @property
    def indexed(self) -> list[Use]:
        return [use for use in self.uses if use.is_indexed and use.is_users]

    @property
    def loop_depth(self) -> int:
        return max((step.loop_depth for step in self.steps), default=0)


def find_stack_objects(function: Function, transfers: Sequence[Step]) -> list[StackObject]:
    """`transfers` are the kernel's local loads and stores that are no spills."""
    objects = _Scan(function).objects()
    by_line: dict[int | None, list[Step]] = {}
    for step in transfers:
        by_line.setdefault(step.instruction.ptx_line, []).append(step)
    for each in objects:
        lines = dict.fromkeys(use.instruction.line for use in each.uses)
        each.steps = [step for line in lines for step in by_line.get(line, ())]
    lacks_lines = list(by_line) == [None]
    # What a callee is handed must be in memory, whether or not this function touches it.
    return [each for each in objects if each.steps or each.escapes or lacks_lines]


def without_idle_frame(function: Function) -> Function:
    """ptxas sets stack aside for a depot even if an edit has left nothing that uses it."""
    depots = {s.name for s in function.statements if isinstance(s, Variable) and s.space == "local"}
    if not depots or _Scan(function).objects():
        return function

    def detached(operand: Operand) -> Operand:
        return Integer(0) if isinstance(operand, Symbol) and operand.name in depots else operand

    return function.with_statements(
        replace(s, operands=tuple(map(detached, s.operands))) if isinstance(s, Instruction) else s
        for s in function.statements
        if not (isinstance(s, Variable) and s.name in depots)
    )


def _stores_of_literals(function: Function) -> set[int]:
    """By identity. LLVM reuses the 0 that a counter starts from, until the next label."""
    writes = Counter(
        r for instruction in function.instructions for r in accesses(instruction).writes
    )
    lasting: set[Operand] = set()
    passing: set[Operand] = set()
    stores = set()
    for statement in function.statements:
        if isinstance(statement, Label):
            passing.clear()
        elif isinstance(statement, Instruction) and statement.opcode == "st":
            values = (v for v in leaves(statement.operands[1:]) if isinstance(v, Register))
            if all(value in lasting or value in passing for value in values):
                stores.add(id(statement))
        elif isinstance(statement, Instruction):
            results = accesses(statement).writes
            passing.difference_update(results)
            if statement.opcode == "mov" and isinstance(statement.operands[-1], Integer | Float):
                for result in results:
                    (lasting if writes[result] == 1 else passing).add(result)
    return stores


def size_of(variable: Variable) -> int:
    return (type_bits(variable.type) or 8) // 8 * prod(filter(None, variable.dimensions))


class _Scan:
    def __init__(self, function: Function) -> None:
        self._function = function
        declared = (s for s in function.statements if isinstance(s, Variable))
        self._sizes = {v.name: size_of(v) for v in declared if v.space == "local"}
        self._parameters = {p.name: number for number, p in enumerate(function.params)}
        if not function.is_kernel:
            # A callee that takes the address of its parameter gets a copy in its frame.
            self._sizes |= {p.name: size_of(p) for p in function.params if p.dimensions}
        self._objects: dict[Root, StackObject] = {}
        self._read_from: dict[Operand, int] = {}
        self._copied: dict[tuple[StackObject, int], float] = {}
        self._passed: dict[Operand, list[StackObject]] = {}

    def objects(self) -> list[StackObject]:
        if not self._sizes:
            return []
        instructions = self._function.instructions
        named = (o for i in instructions if i.opcode == "mov" for o in i.operands)
        tables = {o.name for o in named if isinstance(o, Symbol) and _LIBRARY_TABLE in o.name}
        self._pointers = Pointers(instructions, {*self._sizes, *self._parameters, *tables})
        self._lay_out()
        self._storing_literals = _stores_of_literals(self._function)
        table_read = -_TABLE_TO_STORE
        for index, instruction in enumerate(instructions):
            if instruction.opcode == "call":
                self._call(instruction)
            elif instruction.opcode in ("ld", "st", "atom", "red"):
                address = next((o for o in instruction.operands if isinstance(o, Address)), None)
                if address and any(root.symbol in tables for root in self._pointers.of(address)):
                    table_read = index
                elif address:
                    self._access(instruction, address, index - table_read < _TABLE_TO_STORE)
        for (each, number), copied in self._copied.items():
            size = size_of(self._function.params[number])
            if size <= each.size_bytes < size + _PADDING and 2 * copied >= size:
                each.parameter = number
        return [each for each in self._objects.values() if each.uses or each.escapes]

    def _lay_out(self) -> None:
        for symbol, size in self._sizes.items():
            inside = (root.start for root in self._pointers.made_by if root.symbol == symbol)
            starts = sorted({0, *(start for start in inside if 0 < start < size)})
            for start, end in zip(starts, [*starts[1:], size], strict=True):
                root = Root(symbol, start)
                self._objects[root] = StackObject(
                    self._function,
                    root,
                    end - start,
                    self._pointers.made_by.get(root),
                    parameter=self._parameters.get(symbol),
                    is_library=self._function.name.startswith(LIBRARY_PREFIXES),
                )

    def _access(self, instruction: Instruction, address: Address, follows_table: bool) -> None:
        is_store = instruction.opcode == "st"
        values = list(leaves(instruction.operands[1:] if is_store else instruction.operands[:1]))
        targets = self._pointers.of(address)
        held = [each for value in values if is_store for each in self._pointed_to(value)]
        if any(modifier.startswith("param") for modifier in instruction.modifiers):
            self._passed.setdefault(address.base, []).extend(held)
            for root in targets.keys() if instruction.opcode == "ld" else ():
                self._read_from.update(dict.fromkeys(values, self._parameters[root.symbol]))
            return
        for each in held:
            each.escapes.append(Escape(instruction, None))
        for each in self._pointed_to(address):
            is_indexed = len(targets) > 1 or None in targets.values()
            each.uses.append(Use(instruction, is_indexed))
            if is_store:
                each.is_table &= not is_indexed and id(instruction) in self._storing_literals
            each.is_library |= follows_table and is_store and is_indexed
            for value in values if is_store else ():
                each.is_changed |= value not in self._read_from
                if isinstance(value, Register) and value in self._read_from:
                    key = each, self._read_from[value]
                    size = float("inf") if is_indexed else (type_bits(value.type) or 0) / 8
                    self._copied[key] = self._copied.get(key, 0) + size

    def _call(self, call: Instruction) -> None:
        target = call_target(call)
        callee = target.name if isinstance(target, Symbol) else None
        for argument in leaves(o for o in call.operands if isinstance(o, Arguments)):
            for each in (*self._passed.pop(argument, ()), *self._pointed_to(argument)):
                each.escapes.append(Escape(call, callee))

    def _pointed_to(self, operand: Operand) -> list[StackObject]:
        roots = list(self._pointers.of(operand))
        if isinstance(operand, Address) and is_frame_pointer(operand.base):
            inside = [r for r in self._objects if r.symbol == roots[0].symbol] if roots else []
            roots = [root for root in inside if root.start <= operand.offset][-1:]
        return [self._objects[root] for root in roots if root in self._objects]
