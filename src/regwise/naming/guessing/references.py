"""The source's words for a load or a store.

They are those of the reference on its line that has the same pointer and index variables.
"""

import re
from collections import defaultdict
from functools import cached_property

from regwise.model.names import Name
from regwise.naming.dataflow import Dataflow, Write, addresses, is_depot, symbol_of
from regwise.naming.evidence import FunctionEvidence
from regwise.naming.guessing.line_terms import any_element, references
from regwise.naming.guessing.places import Places
from regwise.naming.guessing.plain_names import PlainNames
from regwise.naming.source.terms import CALL, Term, identifiers
from regwise.naming.wording import as_operand, make_name, operand_text, without_numbers
from regwise.ptx.syntax import Instruction, Location, Symbol
from regwise.ptx.types import type_bits

_HAS_OWN_ARRAY = re.compile(r"\b(sin|cos|tan|sincos|[jy][01n]|printf)f?$")
_INDEX_LIMIT = 32


class References:
    def __init__(
        self, flow: Dataflow, places: Places, plain: PlainNames, known: FunctionEvidence
    ) -> None:
        self._flow = flow
        self._places = places
        self._plain = plain
        self._known = known

    def depot_object(self, offset: int) -> Name | None:
        """The array or struct at an offset, from the lines that load and store it."""
        return self._depot_objects.get(offset)

    @cached_property
    def _depot_objects(self) -> dict[int, Name]:
        """Each is named after the array that most of its accesses' lines mention."""
        mentions: dict[int | None, dict[str, list[Location]]] = defaultdict(dict)
        for access in self._flow.function.instructions:
            if "local" in access.modifiers and addresses(access):
                for base, location in self._arrays_beside(access):
                    offset = self._flow.depot_offset(self._address_chain(access))
                    mentions[offset].setdefault(base, []).append(location)
        count = len(self._flow.function.params)
        pointers = {self._plain.parameter(index).text for index in range(count)}
        names = {}
        for offset, votes in mentions.items():
            ranked = sorted(votes.keys() - pointers, key=lambda base: (-len(votes[base]), base))
            if ranked and offset is not None:
                names[offset] = self._places.name(ranked[0], votes[ranked[0]][0], is_variable=True)
        return names

    def _arrays_beside(self, access: Instruction) -> list[tuple[str, Location]]:
        """What the references on its line are made through."""
        place = self._places.innermost(access)
        if place is None or place.location is not access.location:
            return []
        # The maths library has no lines of its own, and arrays that are not the user's.
        calls = (term.operands[0] for term in place.line.terms if term.operator == CALL)
        if any(map(_HAS_OWN_ARRAY.search, calls)):
            return []
        pointers = (term.operands[0] for term in references(place.line, access))
        bases = dict.fromkeys(base for each in pointers for base in identifiers(each)[:1])
        return [(base, place.location) for base in bases]

    def stack_address(self, start: int) -> Name:
        known = self._known.depot.get(start)
        name = known.name if known else self.depot_object(start)
        return make_name(name.text if name else f"stack+{start}", relation="address of")

    def loaded(self, write: Write) -> Name | None:
        """The variable that a load is assigned to, or else the reference itself."""
        instruction = write.instruction
        if not addresses(instruction) or "param" in instruction.modifiers:
            return None
        text = self.text(instruction, None)
        if text is None:
            return None
        place = self._places.innermost(instruction)
        terms = [t for t in place.line.terms if t.text == text] if place else []
        if len(terms) == 1 and (name := self._plain.target(terms[0], write)):
            return name
        return self._places.name(text, self._places.location(instruction))

    def text(self, access: Instruction, through: Write | None) -> str | None:
        """The source's words for the memory that an instruction reads or writes."""
        chain = self._address_chain(access)
        bases = self._bases(chain)
        direct = addresses(access)[0].base
        if isinstance(direct, Symbol) and not is_depot(direct):
            bases = [operand_text(direct) or ""]
        places = list(self._places.all(access))
        if through and any(step is through for step in chain):
            places += self._places.all(through.instruction)
        words = {word for base in bases for word in identifiers(base)}
        aliases = (alias for step in chain for alias in self._plain.aliases(step))
        words.update(identifiers(" ".join(aliases)))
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
        is_fixed = len(chain) <= 1 or self._plain.original(chain[0]) is chain[-1]
        return (
            f"[{bases[0]}+{offset}]" if is_fixed and not through else f"{as_operand(bases[0])}[…]"
        )

    def _closest(self, terms: list[Term], chain: list[Write], access: Instruction) -> str:
        """Of references through one pointer, that whose index has the address's variables."""
        size = (type_bits(access.modifiers[-1]) or 8) // 8
        if not chain or self._plain.name(chain[0]):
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
            if name := self._plain.name(write):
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
        names = [name for name in map(self._plain.name, chain) if name]
        if chain and not names and (place := self._places.innermost(chain[-1].instruction)):
            loads = {t.text for t in references(place.line, chain[-1].instruction)}
            return list(loads) if len(loads) == 1 else []
        return [text for name in names for text in name.candidates or (name.text,)]
