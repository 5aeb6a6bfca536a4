"""Which source variable each definition of the real build is, by the values that both took.

1. A definition's `candidates` are the variables that held its values.
2. The writes of one register narrow each other, which names an accumulator's initial zero.
3. Among copies of a value, the `choice` is by scope.
"""

from collections import defaultdict

from regwise.model.names import Definition
from regwise.naming.debug.scopes import DebugVariable
from regwise.naming.twin.candidates import Candidates, CandidateSearch
from regwise.naming.twin.choice import Match, choose
from regwise.naming.twin.runs import Runs
from regwise.ptx.syntax import Register


class Matcher:
    """`in_memory` are the variables that the real build keeps in its depot."""

    def __init__(self, runs: Runs, in_memory: set[DebugVariable]) -> None:
        self._runs = runs
        search = CandidateSearch(runs, in_memory)
        self.suspected = search.suspected
        self.matches: dict[Definition, Match] = {}
        by_register: dict[tuple[str, Register], list[Definition]] = defaultdict(list)
        for definition in runs.real.samples:
            by_register[definition.function, runs.write(definition).register].append(definition)
        for definitions in by_register.values():
            self._match_register(definitions, search.found)
        self.temporaries = list(filter(self._is_temporary, runs.real.samples))
        """The definitions that no variable holds."""

    def _is_temporary(self, definition: Definition) -> bool:
        """Where the builds ended differently, a value may lack a match only because they parted."""
        samples, agreed = self._runs.real.samples[definition], self._runs.agreed
        values = {sample.value for sample in samples if sample.faithful and agreed[sample.run]}
        return definition not in self.matches and len(values) > 1

    def _match_register(
        self, definitions: list[Definition], found: dict[Definition, Candidates]
    ) -> None:
        """A write with no candidates takes those of the others, if its values bear them out."""
        runs = self._runs
        named = [found[definition] for definition in definitions if found.get(definition)]
        if not named:
            return
        binding = {each: runs.binding_holders(runs.real.samples[each]) for each in definitions}
        shared = [holder for holder in named[0] if all(holder in other for other in named[1:])]
        for holders in binding.values():
            shared = [h for h in shared if all(h in held for held in holders)] or shared
        pooled = {
            holder: max((other[holder] for other in named), key=lambda c: (c.proven, c.anchored))
            for holder in shared
        }
        for definition in definitions:
            own = found.get(definition)
            is_borne_out = all(not held.keys().isdisjoint(pooled) for held in binding[definition])
            candidates = (pooled or own) if own or is_borne_out else None
            if candidates and (match := choose(runs, definition, candidates)):
                self.matches[definition] = match
