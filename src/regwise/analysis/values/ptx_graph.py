"""PTX as a graph of definitions and uses, and which parts of it left machine code behind."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from math import prod
from operator import attrgetter
from typing import NamedTuple

from regwise.ptx.control_flow import ControlFlow
from regwise.ptx.effects import Accesses
from regwise.ptx.registers import accesses_in
from regwise.ptx.syntax import Address, Function, Instruction, Register, Symbol, Vector
from regwise.ptx.types import type_bits

_CONE_LIMIT = 96
"""ptxas folds a handful of instructions into one. Only a long chain of moves goes further."""


class Definition(NamedTuple):
    node: "Node"
    register: Register


class Node:
    """One PTX instruction."""

    __slots__ = (
        "_cone", "address", "block", "function", "has_code", "inputs", "instruction", "is_copy",
        "reads", "results",
    )  # fmt: skip

    def __init__(
        self, function: Function, instruction: Instruction, accesses: Accesses, block: int
    ) -> None:
        self.function = function
        self.instruction = instruction
        self.block = block
        self.reads, self.results, _ = accesses
        self.inputs: list[list[Definition]] = []
        """For each register that it reads, the definitions that may reach it."""
        self.has_code = False
        """Some machine instruction that computes is credited to its line."""
        opcode = instruction.opcode
        moves = opcode == "mov" or (opcode == "cvta" and "global" in instruction.modifiers)
        self.is_copy = moves and bool(self.reads)
        """It passes on the bits of one register, or a part of them."""
        addresses = [operand for operand in instruction.operands if type(operand) is Address]
        self.address = addresses[0] if addresses else None
        self._cone: dict[Definition, None] | None = None

    @property
    def cone(self) -> dict[Definition, None]:
        """What its machine code may read: its inputs, and theirs if they have no code."""
        if self._cone is None:
            found = self._cone = dict.fromkeys(chain.from_iterable(self.inputs))
            pending = list(found)
            for node, _ in pending:
                if len(found) > _CONE_LIMIT:
                    break
                if node.is_copy or not node.has_code:
                    fresh = [d for reaching in node.inputs for d in reaching if d not in found]
                    found.update(dict.fromkeys(fresh))
                    pending += fresh
        return self._cone

    @property
    def element_bytes(self) -> int:
        """Of the type that it loads."""
        bits = next(filter(None, map(type_bits, reversed(self.instruction.modifiers))), 32)
        return bits // 8

    def loaded(self) -> Iterator[tuple[int, Definition]]:
        """Of a load, each result with its offset from the base of the address."""
        target, address = self.instruction.operands[0], self.address
        elements = target.elements if isinstance(target, Vector) else (target,)
        for number, element in enumerate(elements if address else ()):
            if address and isinstance(element, Register):
                yield address.offset + number * self.element_bytes, Definition(self, element)

    def is_load(self, space: str | None = None) -> bool:
        instruction = self.instruction
        if instruction.opcode not in ("ld", "ldu"):
            return False
        return space is None or any(m.partition(":")[0] == space for m in instruction.modifiers)


class PtxGraph:
    """Of a kernel and its callees. ptxas inlines too, so a line may be in any of them."""

    def __init__(self, functions: Sequence[Function]) -> None:
        self.kernel = functions[0]
        self.function_names = {function.name for function in functions}
        self.at_line: dict[int, list[Node]] = {}
        self.definitions: dict[tuple[str, Register], list[Definition]] = {}
        self._loads: dict[tuple[object, ...], list[Node]] = {}
        self._roots: dict[Definition, dict[Definition, None]] = {}
        for function in functions:
            self._add(function)

    def credit(self, lines_with_code: Collection[int]) -> None:
        """Say which lines left machine code behind, before any `cone` is asked for."""
        for line in lines_with_code:
            for node in self.at_line.get(line, ()):
                node.has_code = not node.is_load("param")

    def all_of(self, definition: Definition) -> list[Definition]:
        """Every definition of the same register."""
        return self.definitions[definition.node.function.name, definition.register]

    def roots(self, definitions: Sequence[Definition]) -> dict[Definition, None]:
        """Where the values that these definitions copy were made."""
        return {source: None for source in self.copied(definitions) if not source.node.is_copy}

    def roots_of_all(self, last: Definition) -> dict[Definition, None]:
        """Those of a register's every definition. A sum carried through many loops has hundreds."""
        if last not in self._roots:
            self._roots[last] = self.roots(self.all_of(last))
        return self._roots[last]

    def rejoined_in(self, node: Node) -> list[Definition]:
        """The last definition of each register in a node's cone that has several."""
        registers = dict.fromkeys(map(attrgetter("register"), node.cone))
        every = (self.definitions[node.function.name, register] for register in registers)
        return [definitions[-1] for definitions in every if len(definitions) > 1]

    def copied(self, definitions: Sequence[Definition]) -> dict[Definition, None]:
        """These, and all that they are copies of."""
        seen = dict.fromkeys(definitions)
        pending = list(seen)
        for node, _ in pending:
            if node.is_copy and len(seen) <= len(definitions) + _CONE_LIMIT:
                fresh = [d for reaching in node.inputs for d in reaching if d not in seen]
                seen.update(dict.fromkeys(fresh))
                pending += fresh
        return seen

    def neighbours(self, load: Node) -> list[Node]:
        """The loads that ptxas may merge with this one, itself among them."""
        return self._loads[_base_of(load)]

    def parameter_loads(self) -> Iterator[tuple[int, Definition]]:
        """Each with its offset among the kernel's parameters."""
        starts, end = {}, 0
        for parameter in self.kernel.params:
            size = -(-(type_bits(parameter.type) or 64) // 8)
            align = parameter.align or size
            starts[parameter.name] = -(-end // align) * align
            end = starts[parameter.name] + size * prod(filter(None, parameter.dimensions))
        for loads in self._loads.values():
            for load in loads if loads[0].function is self.kernel else ():
                if load.is_load("param") and (start := starts.get(_symbol_of(load))) is not None:
                    yield from ((start + offset, result) for offset, result in load.loaded())

    def _add(self, function: Function) -> None:
        flow, accesses = ControlFlow(function), accesses_in(function)
        for number, block in enumerate(flow.blocks):
            latest: dict[Register, list[Definition]] = {}
            for index in block:
                node = Node(function, flow.instructions[index], accesses[index], number)
                self.at_line.setdefault(node.instruction.line, []).append(node)
                # From other blocks any definition may reach: compilers make few to a register.
                node.inputs = [
                    latest.get(read) or self.definitions.setdefault((function.name, read), [])
                    for read in node.reads
                ]
                for result in node.results:
                    definition = Definition(node, result)
                    self.definitions.setdefault((function.name, result), []).append(definition)
                    if not node.instruction.guard:
                        latest[result] = [definition]
                    elif result in latest:
                        latest[result] = [*latest[result], definition]
                if node.is_load() and node.address:
                    self._loads.setdefault(_base_of(node), []).append(node)


def _base_of(load: Node) -> tuple[object, ...]:
    base = load.address and load.address.base
    return load.function.name, load.block, base


def _symbol_of(load: Node) -> str:
    """A struct is often read through a register that was given the parameter's address."""
    base = load.address.base if load.address else None
    if isinstance(base, Register) and len(reaching := load.inputs[-1]) == 1:
        maker = reaching[0].node.instruction
        base = maker.operands[-1] if maker.opcode == "mov" else None
    return base.name if isinstance(base, Symbol) else ""
