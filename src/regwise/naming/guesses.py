"""Names from the source line alone, and expressions for values that no variable holds.

A line record says only which line an instruction came from. Which part of the line is decided by
data flow: a value that nothing else on its line reads is what the line assigns; an address belongs
to the reference with the same pointer and the same index variables; an operation to the term with
the same operator and operands. With no source, the same flow is spelled out from the parameters.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from regwise.model.names import Name, Relation
from regwise.naming.dataflow import Dataflow, Write, addresses, inline_chain, is_depot, symbol_of
from regwise.naming.evidence import FunctionEvidence
from regwise.naming.line_terms import any_element, references, term_of
from regwise.naming.sources import Sources, is_toolkit_header
from regwise.naming.terms import CALL, MEMORY, STEP, Line, Term, identifiers
from regwise.naming.wording import as_operand, make_name, operand_text, without_numbers
from regwise.ptx.syntax import Instruction, Location, Operand, Register, Symbol, Vector
from regwise.ptx.types import type_bits
from regwise.toolchain.demangle import short_name

# The operators that an instruction may stand for, likeliest first.
_OPERATORS = {
    "add": ("+", "-"), "sub": ("-",), "neg": ("-",), "mul": ("*", "/"), "fma": ("+", "-"),
    "mad": ("+", "-"), "div": ("/",), "rcp": ("/",), "rem": ("%",), "shl": ("<<", "*"),
    "shr": (">>", "/"), "and": ("&", "%"), "or": ("|", "+"), "xor": ("^",), "not": ("~",),
    "selp": ("?",), "setp": ("<", ">", "<=", ">=", "==", "!="), "ld": (MEMORY,), "ldu": (MEMORY,),
}  # fmt: skip
_LVALUE = re.compile(r"[A-Za-z_][\w.]*(\[.*\][\w.]*)?")
_HAS_OWN_ARRAY = re.compile(r"\b(sin|cos|tan|sincos|[jy][01n]|printf)f?$")
_GAP = re.compile(r"(?<![\w\[,])(?<!, )(?<!\w\()…")  # an operand with no name, not an elided index
_COPY_LIMIT = 16
_INDEX_LIMIT = 32


class _Place(NamedTuple):
    sites: tuple[tuple[int, int], ...]  # file and line: the call sites, and then the place
    location: Location
    line: Line


class Guesses:
    def __init__(self, flow: Dataflow, sources: Sources, known: FunctionEvidence) -> None:
        self._flow = flow
        self._sources = sources
        self._known = known
        self._parameters = {p.name: index for index, p in enumerate(flow.function.params)}
        self._plain_names: dict[tuple[Register, int], Name | None] = {}

    def name(self, write: Write) -> Name | None:
        if name := self._packed(write) or self._plain(write):
            return name
        original = self._original(write)
        if name := self._address(write) or self._loaded(original):
            return name
        name = self._stepped(write) or self._computed(original) or self._derived(original)
        if name and name.kind == "expression" and (whole := self._goes_into(write)):
            # The terms of one long formula are unlike in text, and alike to their author.
            return replace(name, group=f"terms of `{without_numbers(whole)}`")
        return name

    def variable(self, write: Write) -> Name | None:
        name = self._plain(write) or self._loaded(self._original(write))
        return name if name and name.kind == "variable" else None

    def parameter(self, index: int, offset: int | None = None) -> Name:
        if self._known.parameters and self._known.parameters[index].name.text:
            known = self._known.parameters[index]
            return known.name if offset is None else known.at(offset)
        function = self._flow.function
        start = next((s for s in function.statements if isinstance(s, Location) and s.line), None)
        outermost = inline_chain(start)[0] if start else None
        signature = outermost and self._sources.signature(outermost.file, outermost.line)
        # Triton adds parameters of its own at the end. In C++, `this` would come first.
        is_python = outermost and self._sources.paths.get(outermost.file, "").endswith(".py")
        names = signature.parameters if signature else []
        fits = len(names) == len(function.params) or (
            is_python and len(names) < len(function.params)
        )
        is_named = fits and index < len(names) and names[index]
        text = names[index] if is_named else f"param_{index}"
        if offset is not None and function.params[index].dimensions:
            return make_name(f"{text}+{offset}")
        return self._located(text, outermost, is_variable=bool(is_named))

    def depot_object(self, offset: int) -> Name | None:
        """The array or struct at an offset, from the lines that load and store it."""
        return self._depot_objects.get(offset)

    @cached_property
    def _depot_objects(self) -> dict[int, Name]:
        found: dict[int | None, dict[str, list[Location]]] = defaultdict(dict)
        for instruction in self._flow.function.instructions:
            if "local" not in instruction.modifiers or not addresses(instruction):
                continue
            place = self._place(instruction)
            if place:
                votes = found[self._flow.depot_offset(self._address_chain(instruction))]
                terms = references(place.line, instruction)
                # The maths library has no lines of its own, and arrays that are not the user's.
                calls = (t.operands[0] for t in place.line.terms if t.operator == CALL)
                if (
                    any(map(_HAS_OWN_ARRAY.search, calls))
                    or place.location is not instruction.location
                ):
                    continue
                for base in dict.fromkeys(b for t in terms for b in identifiers(t.operands[0])[:1]):
                    votes.setdefault(base, []).append(place.location)
        pointers = {self.parameter(index).text for index in self._parameters.values()}
        names = {}
        for offset, votes in found.items():
            ranked = sorted(votes.keys() - pointers, key=lambda base: (-len(votes[base]), base))
            if ranked and offset is not None:
                names[offset] = self._located(ranked[0], votes[ranked[0]][0], is_variable=True)
        return names

    # Names that need no other name: variables, parameters and constants, through any copies.

    def _plain(self, write: Write) -> Name | None:
        key = write.register, write.instruction.line
        if key not in self._plain_names:
            copies = list(self._copies(write))
            rules: Sequence[Callable[[Write], Name | None]] = (
                self._matched,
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

    def _original(self, write: Write) -> Write:
        return list(self._copies(write))[-1]

    def _matched(self, write: Write) -> Name | None:
        return self._known.names.get((write.register.name, write.instruction.line))

    def _aliases(self, write: Write) -> list[str]:
        return self._known.aliases.get((write.register.name, write.instruction.line), [])

    def _is_temporary(self, write: Write) -> bool:
        """Whether the twin has shown that no variable holds the value."""
        return (write.register.name, write.instruction.line) in self._known.temporaries

    def _packed(self, write: Write) -> Name | None:
        """Half of a double that was loaded as integers goes by the name of the whole."""
        match self._flow.readers.get(write.register):
            case [Instruction("mov", _, (Register() as whole, Vector())) as packing]:
                return _as_guess(self._matched(Write(packing, whole)), False)
        return None

    def _passed(self, write: Write) -> Name | None:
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
        readers = self._flow.readers.get(write.register, [])
        # A constant or a copy takes whatever line came before it.
        is_move = instruction.opcode in ("mov", "cvta") or self._flow.copied(write)
        if is_move or self._is_temporary(write):
            return None
        for place in self._places(instruction):
            nearby = [r for r in readers if _is_at(r, place) and r.line > instruction.line]
            if not all(map(_is_plain_move, nearby)):
                return None
            if assignments := place.line.assignments:
                operators = _OPERATORS.get(instruction.opcode, ())
                if instruction.opcode == "add" and instruction.operands[1] == write.register:
                    operators += (STEP,) if type_bits(write.register.type) == 32 else ()
                alike = [a for a in assignments if a.operator in operators]
                alike = alike or [a for a in assignments if a.operator in (CALL, "")]
                targets = list(dict.fromkeys(a.target for a in alike))
                if len(targets) != 1 or self._is_address_on(write, place):
                    return None
                is_step = self._known.names and self._goes_into(write) == targets[0]
                return (
                    None if is_step else self._located(targets[0], place.location, is_variable=True)
                )
        return None

    def _is_address_on(self, write: Write, place: _Place) -> bool:
        """`x = a[i]` ends with a load, so an address made on that line is not `x`."""
        if write.instruction.opcode in ("ld", "ldu"):
            return False
        loads = any(term.operator == MEMORY for term in place.line.terms)
        # The twin would have named a variable that holds an address.
        return (loads or bool(self._known.names)) and self._flow.access_through(write) is not None

    def _merged(self, write: Write) -> Name | None:
        """A register with several writes is one variable, on different paths."""
        writes = self._flow.writes[write.register]
        others = [other for other in writes[-_COPY_LIMIT:] if other is not write]
        copies = [copy for other in others for copy in self._copies(other)]
        names = (rule(copy) for rule in (self._matched, self._assigned) for copy in copies)
        found = None if self._is_temporary(write) else next(filter(None, names), None)
        return _as_guess(found, False)

    def _literal(self, write: Write) -> Name | None:
        instruction = write.instruction
        if symbol := symbol_of(instruction):
            text = None if is_depot(symbol) else operand_text(symbol)
            return make_name(text, relation="address of") if text else None
        is_whole = instruction.opcode == "mov" and len(self._flow.writes[write.register]) == 1
        text = operand_text(instruction.operands[-1]) if is_whole else None
        return make_name(text, certain=True) if text else None

    # Expressions

    def _address(self, write: Write) -> Name | None:
        original = self._original(write).instruction
        if original.opcode in ("ld", "ldu") or original.opcode not in (*_OPERATORS, "mov", "cvta"):
            return None
        if not _is_integer(original):
            return None
        is_pointer = bool(self._flow.pointer_chain(write))
        access = self._flow.access_through(write)
        start = self._flow.depot_offset(self._flow.pointer_chain(write))
        if start is not None and (
            access is None or self._flow.starts_object(self._original(write))
        ):
            return self._stack_address(start)
        if access is None:
            return None
        term = None if is_pointer else self._term(self._original(write))
        if term and term.target and not self._is_temporary(write):
            return None
        if not (is_pointer or self._place(original)) and "…" not in (
            self._spelled(original, 2) or "…"
        ):
            return None
        text = self._reference(access, write)
        relation: Relation = "address of" if is_pointer else "index of"
        if text is None and start is not None:
            return self._stack_address(start)
        return self._located(text, self._location(access), relation) if text else None

    def _stack_address(self, start: int) -> Name:
        known = self._known.depot.get(start)
        name = known.name if known else self.depot_object(start)
        return make_name(name.text if name else f"stack+{start}", relation="address of")

    def _loaded(self, write: Write) -> Name | None:
        instruction = write.instruction
        if not addresses(instruction) or "param" in instruction.modifiers:
            return None
        text = self._reference(instruction, None)
        if text is None:
            return None
        place = self._place(instruction)
        terms = [t for t in place.line.terms if t.text == text] if place else []
        if len(terms) == 1 and (name := self._target(terms[0], write)):
            return name
        return self._located(text, self._location(instruction))

    def _stepped(self, write: Write) -> Name | None:
        """The term of the source whose result the twin found to be this value."""
        key = write.register.name, write.instruction.line
        for number, position in self._known.steps.get(key, ()):
            series = self._known.series[number]
            file = self._sources.numbers.get(series.file, -1)
            line = self._sources.line(file, series.lines[position])
            if term := line and term_of(series, position, line):
                return self._located(term.text, Location(file, series.lines[position], 0))
        return None

    def _computed(self, write: Write) -> Name | None:
        instruction = write.instruction
        location = self._location(instruction)
        if term := self._term(write):
            return self._target(term, write) or self._located(term.text, location)
        place = self._place(instruction)
        # What an inlined library function does is in none of the user's words.
        is_plain = place is None or not any(term.operator == CALL for term in place.line.terms)
        spelled = self._spelled(instruction, 2 if is_plain else 0)
        if self._sources.paths and not location and _GAP.search(spelled or "…"):
            # Only the maths library's functions lack lines in a module that has them.
            return make_name(short_name(self._flow.function.name), relation="part of")
        if not self._sources.paths and _GAP.search(spelled or "…"):
            spelled = self._spelled(instruction, 0, by_register=True)
        if place is None:
            return self._located(spelled, location) if spelled else None
        if spelled and not _GAP.search(spelled):
            return self._located(spelled, location)
        targets = {a.target for a in place.line.assignments if a.operator != STEP}
        whole = self._goes_into(write) or (targets.pop() if len(targets) == 1 else place.line.text)
        return self._located(whole, location, "part of")

    def _goes_into(self, write: Write) -> str | None:
        """The first variable that the twin has shown to be computed from a value."""
        queue = [write.register]
        for register in queue:
            for reader in self._flow.readers.get(register, [])[:_COPY_LIMIT]:
                result = reader.operands[0] if reader.operands else None
                if isinstance(result, Register) and result not in queue:
                    if name := self._matched(Write(reader, result)):
                        return name.text
                    queue += [result] * (len(queue) < _INDEX_LIMIT)
        return None

    def _derived(self, write: Write) -> Name | None:
        """The last resort: the nearest thing with a name that the value was computed from."""
        queue = [write]
        for step in queue:
            name = self._plain(step) or self._loaded(step)
            if name and identifiers(name.text):
                return make_name(f"{write.instruction.opcode}(… {name.text} …)")
            if len(queue) < _INDEX_LIMIT:
                queue += self._flow.sources(step.instruction)
        return None

    def _target(self, term: Term, write: Write) -> Name | None:
        readers = self._flow.readers.get(write.register, [])
        is_stored = any(reader.opcode == "st" for reader in readers) and "[" in (term.target or "")
        if term.target is None or is_stored or self._is_temporary(write):
            return None
        return self._located(term.target, self._location(write.instruction), is_variable=True)

    def _term(self, write: Write) -> Term | None:
        """The one term of the line that the instruction can be."""
        instruction = write.instruction
        place = self._place(instruction)
        if place is None:
            return None
        operators = _OPERATORS.get(instruction.opcode)
        calls = [term for term in place.line.terms if term.operator == CALL]
        if operators is None or place.location is not instruction.location:
            named = [term for term in calls if instruction.opcode in term.operands[0]]
            return named[0] if len(named) == 1 else None
        terms = [term for term in place.line.terms if term.operator in operators]
        pointed = [term for term in terms if place.location.column in term.columns]
        operands = {self._operand_text(o, instruction, 0) for o in instruction.operands[1:]}
        for source in self._flow.sources(instruction):
            operands.update(self._aliases(source))
        shared = {term: len(operands.intersection(term.operands)) for term in pointed or terms}
        best = [term for term, count in shared.items() if count == max(shared.values())]
        if len({term.text for term in best}) != 1:
            return None
        # An inlined library function, or an index, brings operations that the line does not show.
        is_alone = not calls and len(terms) == 1 and not _is_integer(instruction)
        return best[0] if pointed or shared[best[0]] or is_alone else None

    def _reference(self, access: Instruction, through: Write | None) -> str | None:
        """The source's words for the memory that an instruction reads or writes."""
        chain = self._address_chain(access)
        bases = self._bases(chain)
        direct = addresses(access)[0].base
        if isinstance(direct, Symbol) and not is_depot(direct):
            bases = [operand_text(direct) or ""]
        places = list(self._places(access))
        if through and any(step is through for step in chain):
            places += self._places(through.instruction)
        words = {word for base in bases for word in identifiers(base)}
        words.update(
            identifiers(" ".join(alias for step in chain for alias in self._aliases(step)))
        )
        for place in places:
            terms = references(place.line, access)
            if based := [t for t in terms if words.intersection(identifiers(t.operands[0]))]:
                return self._closest(based, chain, access)
            # A library function's tables and stack are none of the line's references.
            has_calls = any(term.operator == CALL for term in place.line.terms)
            may_be_library = has_calls and chain and symbol_of(chain[-1].instruction)
            if len({term.text for term in terms}) == 1 and not may_be_library:
                return terms[0].text
            if terms:
                break
        if not bases:
            return None
        offset = addresses(access)[0].offset
        is_fixed = len(chain) <= 1 or self._original(chain[0]) is chain[-1]
        return f"[{bases[0]}+{offset}]" if is_fixed and not through else f"{bases[0]}[…]"

    def _closest(self, terms: list[Term], chain: list[Write], access: Instruction) -> str:
        """Of references through one pointer, that whose index has the address's variables."""
        size = (type_bits(access.modifiers[-1]) or 8) // 8
        if not chain or self._plain(chain[0]):
            literal = f"[{addresses(access)[0].offset // size}]"
            terms = [term for term in terms if term.text == term.operands[0] + literal] or terms
        if len({term.text for term in terms}) > 1:
            used = self._index_variables(chain)
            apart = {term: len(used ^ set(identifiers(term.text))) for term in terms}
            terms = [term for term in terms if apart[term] == min(apart.values())]
        texts = {term.text for term in terms}
        if len(texts) > 1:
            texts = set(map(without_numbers, texts))
        return texts.pop() if len(texts) == 1 else any_element(terms[0])

    def _index_variables(self, chain: list[Write]) -> set[str]:
        found: set[str] = set()
        queue = chain[:1]
        for write in queue:
            if name := self._plain(write):
                found.update(identifiers(name.text))
            elif len(queue) < _INDEX_LIMIT:
                queue += self._flow.sources(write.instruction)
        return found

    def _address_chain(self, access: Instruction) -> list[Write]:
        address = self._flow.source(addresses(access)[0].base, access)
        return self._flow.pointer_chain(address) if address else []

    def _bases(self, chain: list[Write]) -> list[str]:
        """The names of the pointers that an address is made from, nearest first."""
        offset = self._flow.depot_offset(chain)
        if offset is not None:
            return [self._known.depot[offset].name.text] if offset in self._known.depot else []
        names = [name for name in map(self._plain, chain) if name]
        if chain and not names and (place := self._place(chain[-1].instruction)):
            loads = {t.text for t in references(place.line, chain[-1].instruction)}
            return list(loads) if len(loads) == 1 else []
        return [text for name in names for text in name.candidates or (name.text,)]

    def _spelled(
        self, instruction: Instruction, depth: int, *, by_register: bool = False
    ) -> str | None:
        """An instruction as an expression, `depth` operations deep; None if nothing has a name."""
        inputs = [o for o in instruction.operands[1:4] if not _is_predicate(o)]
        texts = [self._operand_text(operand, instruction, depth) for operand in inputs]
        if by_register:  # for someone who has only PTX
            texts = [
                text or (o.name if isinstance(o, Register) else None)
                for text, o in zip(texts, inputs, strict=True)
            ]
        if instruction.opcode == "mov" or not any(identifiers(text or "") for text in texts):
            return None
        parts = [text or "…" for text in texts]
        opcode = instruction.opcode
        if opcode in ("fma", "mad") and len(parts) == 3:
            return "{} * {} + {}".format(*parts)
        if opcode in _OPERATORS and opcode not in ("selp", "setp") and len(parts) == 2:
            return f" {_OPERATORS[opcode][0]} ".join(parts).replace(" + -", " - ")
        return f"-{parts[0]}" if opcode == "neg" else f"{opcode}({', '.join(parts)})"

    def _operand_text(self, operand: Operand, reader: Instruction, depth: int) -> str | None:
        write = self._flow.source(operand, reader)
        if write is None:
            return operand_text(operand)
        original = self._original(write)
        if name := self._plain(write) or self._loaded(original):
            return name.text
        stepped = self._stepped(write) if depth else None
        text = (
            stepped.text
            if stepped
            else self._spelled(original.instruction, depth - 1)
            if depth
            else None
        )
        return text and as_operand(text)

    # Places

    def _places(self, instruction: Instruction) -> Iterator[_Place]:
        """Innermost first. The toolkit's headers are passed over unless there is nothing else."""
        chain = inline_chain(instruction.location)
        sites = tuple((location.file, location.line) for location in chain)
        paths = self._sources.paths
        own = [n for n, at in enumerate(chain) if not is_toolkit_header(paths.get(at.file, ""))]
        for depth in reversed(own or range(len(chain))):
            if line := self._sources.line(*sites[depth]):
                yield _Place(sites[: depth + 1], chain[depth], line)

    def _place(self, instruction: Instruction) -> _Place | None:
        return next(self._places(instruction), None)

    def _location(self, instruction: Instruction) -> Location | None:
        place = self._place(instruction)
        return place.location if place else instruction.location

    def _located(
        self,
        text: str,
        location: Location | None,
        relation: Relation = "is",
        *,
        is_variable: bool = False,
    ) -> Name:
        is_variable = is_variable and bool(_LVALUE.fullmatch(text))
        if not (location and location.line):
            return make_name(text, "variable" if is_variable else "expression", relation)
        signature = self._sources.signature(location.file, location.line)
        return make_name(
            text,
            "variable" if is_variable else "expression",
            relation,
            function=signature.name if signature else None,
            file=self._sources.paths.get(location.file),
            line=location.line,
        )


def _is_at(instruction: Instruction, place: _Place) -> bool:
    chain = inline_chain(instruction.location)[: len(place.sites)]
    return tuple((location.file, location.line) for location in chain) == place.sites


def _is_plain_move(instruction: Instruction) -> bool:
    """Not one that packs, unpacks or reinterprets."""
    match instruction:
        case Instruction("mov", _, (Register(type=result), Register(type=source))):
            return result == source
    return False


def _is_predicate(operand: Operand) -> bool:
    return isinstance(operand, Register) and operand.type == "pred"


def _is_integer(instruction: Instruction) -> bool:
    return not any(modifier.startswith(("f", "bf")) for modifier in instruction.modifiers)


def _as_guess(name: Name | None, is_direct: bool) -> Name | None:
    """A name that was only passed on from another register is not certain."""
    return replace(name, certain=False) if name and name.certain and not is_direct else name
