"""A name for any value of one function; for those that no variable holds, an expression.

The expression is the term of the source that the twin found to give the value, or else the term
of the line with the same operator and operands. Failing both, it is spelled out from the data flow.
"""

import re

from msgspec.structs import replace

from regwise.model.names import Name, Relation
from regwise.naming.dataflow import Dataflow, Write, is_indexing
from regwise.naming.evidence import FunctionEvidence
from regwise.naming.guessing.line_terms import OPERATORS, term_of
from regwise.naming.guessing.places import Places
from regwise.naming.guessing.plain_names import PlainNames
from regwise.naming.guessing.references import References
from regwise.naming.source.files import Sources
from regwise.naming.source.terms import CALL, STEP, Term, identifiers
from regwise.naming.wording import as_operand, make_name, operand_text, without_numbers
from regwise.ptx.syntax import Instruction, Location, Operand, Register
from regwise.toolchain.demangle import short_name

_GAP = re.compile(r"(?<![\w\[,])(?<!, )(?<!\w\()…")  # an operand with no name, not an elided index
_SEARCH_LIMIT = 32


class Guesses:
    def __init__(self, flow: Dataflow, sources: Sources, known: FunctionEvidence) -> None:
        self._flow = flow
        self._sources = sources
        self._known = known
        self._places = Places(sources)
        self.plain = PlainNames(flow, sources, known)
        self.references = References(flow, self._places, self.plain, known)

    def name(self, write: Write) -> Name | None:
        if name := self.plain.packed(write) or self.plain.name(write):
            return name
        original = self.plain.original(write)
        if name := self._address(write) or self.references.loaded(original):
            return name
        name = self._stepped(write) or self._computed(original) or self._derived(original)
        if name and name.kind == "expression" and (whole := self.plain.goes_into(write)):
            # The terms of one long formula are unlike in text, and alike to their author.
            return replace(name, group=f"terms of `{without_numbers(whole)}`")
        return name

    def variable(self, write: Write) -> Name | None:
        name = self.plain.name(write) or self.references.loaded(self.plain.original(write))
        return name if name and name.kind == "variable" else None

    def _address(self, write: Write) -> Name | None:
        """As the address or the index of the reference that it goes into."""
        original = self.plain.original(write)
        instruction = original.instruction
        if self._flow.starts_object(original):
            return self._on_stack(self._flow.pointer_chain(write))
        access = self._flow.access_through(write)
        if not is_indexing(instruction) or (access is None and write.instruction.opcode != "cvta"):
            return None
        chain = self._flow.pointer_chain(write)
        if access is None:
            return self._on_stack(chain)
        if not chain and self._is_more_than_an_index(write):
            return None
        if text := self.references.text(access, write):
            relation: Relation = "address of" if chain else "index of"
            return self._places.name(text, self._places.location(access), relation)
        return self._on_stack(chain)

    def _on_stack(self, chain: list[Write]) -> Name | None:
        start = self._flow.depot_offset(chain)
        return None if start is None else self.references.stack_address(start)

    def _is_more_than_an_index(self, write: Write) -> bool:
        """Whether it may be a variable, or has no source and can be spelled out in full."""
        original = self.plain.original(write)
        if self._places.innermost(original.instruction) is None:
            return "…" not in (self._spelled(original.instruction, 2) or "…")
        term = self._term(original)
        return bool(term and term.target) and not self.plain.is_temporary(write)

    def _stepped(self, write: Write) -> Name | None:
        """The term of the source whose result the twin found to be this value."""
        for number, position in self._known.steps.get(write.key, ()):
            series = self._known.series[number]
            file = self._sources.numbers.get(series.file, -1)
            line = self._sources.line(file, series.lines[position])
            if term := line and term_of(series, position, line):
                return self._places.name(term.text, Location(file, series.lines[position], 0))
        return None

    def _computed(self, write: Write) -> Name | None:
        """As a term of its line, or spelled out, or failing those as a part of something."""
        instruction = write.instruction
        location = self._places.location(instruction)
        if term := self._term(write):
            return self.plain.target(term, write) or self._places.name(term.text, location)
        place = self._places.innermost(instruction)
        # What an inlined library function does is in none of the user's words.
        is_plain = place is None or not any(term.operator == CALL for term in place.line.terms)
        spelled = self._spelled(instruction, 2 if is_plain else 0)
        if self._sources.paths and not location and _has_gap(spelled):
            # Only the maths library's functions lack lines in a module that has them.
            return make_name(short_name(self._flow.function.name), relation="part of")
        if not self._sources.paths and _has_gap(spelled):
            spelled = self._spelled(instruction, 0, by_register=True)
        if place is None:
            return self._places.name(spelled, location) if spelled else None
        if spelled and not _has_gap(spelled):
            return self._places.name(spelled, location)
        targets = {a.target for a in place.line.assignments if a.operator != STEP}
        whole = self.plain.goes_into(write) or (
            targets.pop() if len(targets) == 1 else place.line.text
        )
        return self._places.name(whole, location, "part of")

    def _derived(self, write: Write) -> Name | None:
        """The last resort: the nearest thing with a name that the value was computed from."""
        queue = [write]
        for step in queue:
            name = self.plain.name(step) or self.references.loaded(step)
            if name and identifiers(name.text):
                return make_name(f"{write.instruction.opcode}(… {name.text} …)")
            if len(queue) < _SEARCH_LIMIT:
                queue += self._flow.sources(step.instruction)
        return None

    def _term(self, write: Write) -> Term | None:
        """The one term of the line that the instruction can be."""
        instruction = write.instruction
        place = self._places.innermost(instruction)
        if place is None:
            return None
        operators = OPERATORS.get(instruction.opcode)
        calls = [term for term in place.line.terms if term.operator == CALL]
        if operators is None or place.location is not instruction.location:
            named = [term for term in calls if instruction.opcode in term.operands[0]]
            return named[0] if len(named) == 1 else None
        terms = [term for term in place.line.terms if term.operator in operators]
        pointed = [term for term in terms if place.location.column in term.columns]
        operands = {self._operand_text(o, instruction, 0) for o in instruction.operands[1:]}
        for source in self._flow.sources(instruction):
            operands.update(self.plain.aliases(source))
        shared = {term: len(operands.intersection(term.operands)) for term in pointed or terms}
        most = max(shared.values(), default=0)
        best = [term for term, count in shared.items() if count == most]
        if len({term.text for term in best}) != 1:
            return None
        # An inlined library function, or an index, brings operations that the line does not show.
        is_alone = not calls and len(terms) == 1 and not _is_integer(instruction)
        return best[0] if pointed or shared[best[0]] or is_alone else None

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
        opcode = instruction.opcode + ("hi" if "hi" in instruction.modifiers else "")
        if opcode in ("fma", "mad") and len(parts) == 3:
            return "{} * {} + {}".format(*parts)
        if opcode in OPERATORS and opcode not in ("selp", "setp") and len(parts) == 2:
            return f" {OPERATORS[opcode][0]} ".join(parts).replace(" + -", " - ")
        return f"-{parts[0]}" if opcode == "neg" else f"{opcode}({', '.join(parts)})"

    def _operand_text(self, operand: Operand, reader: Instruction, depth: int) -> str | None:
        write = self._flow.source(operand, reader)
        if write is None:
            return operand_text(operand)
        original = self.plain.original(write)
        if name := self.plain.name(write) or self.references.loaded(original):
            return name.text
        if not depth:
            return None
        stepped = self._stepped(write)
        text = stepped.text if stepped else self._spelled(original.instruction, depth - 1)
        return text and as_operand(text)


def _has_gap(spelled: str | None) -> bool:
    return not spelled or _GAP.search(spelled) is not None


def _is_predicate(operand: Operand) -> bool:
    return isinstance(operand, Register) and operand.type == "pred"


def _is_integer(instruction: Instruction) -> bool:
    return not any(modifier.startswith(("f", "bf")) for modifier in instruction.modifiers)
