"""Names that need no other name: variables, parameters and constants, through any copies.

Where the twin is silent, a value that nothing else on its line reads is guessed to be what the
line assigns.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from regwise.model.names import Name
from regwise.naming.dataflow import (
    Dataflow,
    Write,
    addresses,
    heading,
    inline_chain,
    is_depot,
    symbol_of,
)
from regwise.naming.evidence import FunctionEvidence
from regwise.naming.guessing.line_terms import OPERATORS
from regwise.naming.guessing.places import Place, Places
from regwise.naming.source.files import Sources
from regwise.naming.source.terms import CALL, MEMORY, STEP, Term
from regwise.naming.wording import make_name, operand_text
from regwise.ptx.syntax import Instruction, Register, Symbol, Vector
from regwise.ptx.types import type_bits

_COPY_LIMIT = 16
_SEARCH_LIMIT = 32
_ADDED_BY_TRITON = 2


class PlainNames:
    def __init__(self, flow: Dataflow, sources: Sources, known: FunctionEvidence) -> None:
        self._flow = flow
        self._sources = sources
        self._places = Places(sources)
        self._known = known
        self._heading = heading(flow.function)
        self._parameters = {p.name: index for index, p in enumerate(flow.function.params)}
        self._plain_names: dict[tuple[Register, int], Name | None] = {}

    def parameter(self, index: int, offset: int | None = None) -> Name:
        """The whole of it, or what is at `offset` in it."""
        if self._known.parameters and self._known.parameters[index].name.text:
            known = self._known.parameters[index]
            return known.name if offset is None else known.at(offset)
        function, names = self._flow.function, self._parameter_names
        own = names[index] if index < len(names) else ""
        text = own or f"param_{index}"
        if offset is not None and function.params[index].dimensions:
            return make_name(f"{text}+{offset}")
        return self._places.name(text, self._heading, is_variable=bool(own))

    @cached_property
    def _parameter_names(self) -> Sequence[str]:
        """From the compiler or the source, if they can be those of the PTX's parameters."""
        function = self._flow.function
        if self._known.has_other_parameters:
            return ()
        if stated := self._sources.parameters.get(function.name):
            return stated if len(stated) <= len(function.params) else ()
        start = self._heading
        signature = start and self._sources.signature(start.file, start.line)
        if not (start and signature):
            return ()
        # Triton adds parameters of its own at the end. In C++, `this` would come first.
        is_python = self._sources.paths.get(start.file, "").endswith(".py")
        added = len(function.params) - len(signature.parameters)
        return signature.parameters if 0 <= added <= (_ADDED_BY_TRITON if is_python else 0) else ()

    def name(self, write: Write) -> Name | None:
        """By the surest rule that names the write, or a value that it is a copy of."""
        key = write.register, write.instruction.line
        if key not in self._plain_names:
            copies = list(self._copies(write))
            rules: Sequence[Callable[[Write], Name | None]] = (
                self.matched,
                self._passed,
                self._assigned,
                self._merged,
                self._literal,
            )
            names = (_as_guess(rule(c), c is write) for rule in rules for c in copies)
            self._plain_names[key] = next(filter(None, names), None)
        return self._plain_names[key]

    def _copies(self, write: Write) -> Iterator[Write]:
        copy: Write | None = write
        for _ in range(_COPY_LIMIT):
            if copy:
                yield copy
                copy = self._flow.copied(copy)

    def original(self, write: Write) -> Write:
        """The write that computed the value, before any copies."""
        return list(self._copies(write))[-1]

    def matched(self, write: Write) -> Name | None:
        return self._known.names.get(write.key)

    def aliases(self, write: Write) -> list[str]:
        return self._known.aliases.get(write.key, [])

    def is_temporary(self, write: Write) -> bool:
        """Whether the twin has shown that no variable holds the value."""
        return write.key in self._known.temporaries

    def packed(self, write: Write) -> Name | None:
        """Half of a double that was loaded as integers goes by the name of the whole."""
        match self._flow.readers.get(write.register):
            case [Instruction("mov", _, (Register() as whole, Vector())) as packing]:
                return _as_guess(self.matched(Write(packing, whole)), False)
        return None

    def _passed(self, write: Write) -> Name | None:
        """The parameter that it loads."""
        instruction = write.instruction
        for address in addresses(instruction) if instruction.opcode == "ld" else ():
            if isinstance(address.base, Symbol) and address.base.name in self._parameters:
                result = instruction.operands[0]
                element = result.elements.index(write.register) if isinstance(result, Vector) else 0
                size = (type_bits(instruction.modifiers[-1]) or 0) // 8
                index = self._parameters[address.base.name]
                return self.parameter(index, address.offset + element * size)
        return None

    def _assigned(self, write: Write) -> Name | None:
        """What the line assigns, if this is the last step in it."""
        instruction = write.instruction
        # A constant or a copy takes whatever line came before it.
        is_move = instruction.opcode in ("mov", "cvta") or self._flow.copied(write)
        if is_move or self.is_temporary(write):
            return None
        readers = self._flow.readers.get(write.register, [])
        first = bisect_right(readers, instruction.line, key=lambda reader: reader.line)
        later = readers[first : first + _COPY_LIMIT]
        for place in self._places.all(instruction):
            if any(_is_at(reader, place) and not _is_plain_move(reader) for reader in later):
                return None
            if place.line.assignments:
                return self._assigned_on(write, place)
        return None

    def _assigned_on(self, write: Write, place: Place) -> Name | None:
        """The target of the line's one assignment that ends in such an instruction."""
        instruction, assignments = write.instruction, place.line.assignments
        operators = OPERATORS.get(instruction.opcode, ())
        is_increment = instruction.opcode == "add" and instruction.operands[1] == write.register
        if is_increment and type_bits(write.register.type) == 32:
            operators += (STEP,)
        targets = {each.target for each in assignments if each.operator in operators}
        targets = targets or {each.target for each in assignments if each.operator in (CALL, "")}
        if len(targets) != 1 or self._is_address_on(write, place):
            return None
        (target,) = targets
        if self.goes_into(write) == target:
            return None  # the twin has shown it to be only a step towards the target
        return self._places.name(target, place.location, is_variable=True)

    def _is_address_on(self, write: Write, place: Place) -> bool:
        """`x = a[i]` ends with a load, so an address made on that line is not `x`."""
        if write.instruction.opcode in ("ld", "ldu"):
            return False
        loads = any(term.operator == MEMORY for term in place.line.terms)
        # The twin would have named a variable that holds an address.
        return (loads or bool(self._known.names)) and self._flow.access_through(write) is not None

    def _merged(self, write: Write) -> Name | None:
        """A register with several writes is one variable, on different paths."""
        writes = self._flow.writes[write.register]
        if len(writes) == 1:
            return None
        others = [other for other in writes[-_COPY_LIMIT:] if other is not write]
        copies = [copy for other in others for copy in self._copies(other)]
        names = (rule(copy) for rule in (self.matched, self._assigned) for copy in copies)
        found = None if self.is_temporary(write) else next(filter(None, names), None)
        return _as_guess(found, False)

    def _literal(self, write: Write) -> Name | None:
        """A constant, a predefined register, or the address of a symbol."""
        instruction = write.instruction
        if symbol := symbol_of(instruction):
            text = None if is_depot(symbol) else operand_text(symbol)
            return make_name(text, relation="address of") if text else None
        is_whole = instruction.opcode == "mov" and len(self._flow.writes[write.register]) == 1
        text = operand_text(instruction.operands[-1]) if is_whole else None
        return make_name(text, certain=True) if text else None

    def goes_into(self, write: Write) -> str | None:
        """The first variable that the twin has shown to be computed from a value."""
        queue = [write.register] if self._known.names else []
        for register in queue:
            for reader in self._flow.readers.get(register, [])[:_COPY_LIMIT]:
                result = reader.operands[0] if reader.operands else None
                if isinstance(result, Register) and result not in queue:
                    if name := self.matched(Write(reader, result)):
                        return name.text
                    if len(queue) < _SEARCH_LIMIT:
                        queue.append(result)
        return None

    def target(self, term: Term, write: Write) -> Name | None:
        """The variable that a term is assigned to, unless that is memory which it is stored in."""
        readers = self._flow.readers.get(write.register, [])
        is_stored = any(reader.opcode == "st" for reader in readers) and "[" in (term.target or "")
        if term.target is None or is_stored or self.is_temporary(write):
            return None
        return self._places.name(
            term.target, self._places.location(write.instruction), is_variable=True
        )


def _is_at(instruction: Instruction, place: Place) -> bool:
    chain = inline_chain(instruction.location)[: len(place.sites)]
    return tuple((location.file, location.line) for location in chain) == place.sites


def _is_plain_move(instruction: Instruction) -> bool:
    """Not one that packs, unpacks or reinterprets."""
    match instruction:
        case Instruction("mov", _, (Register(type=result), Register(type=source))):
            return result == source
    return False


def _as_guess(name: Name | None, is_direct: bool) -> Name | None:
    """A name that was only passed on from another register is not certain."""
    return replace(name, certain=False) if name and name.certain and not is_direct else name
