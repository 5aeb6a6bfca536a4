"""What registers hold, numbered so that the PTX and the machine code point at the same things."""

from collections.abc import Iterable, Mapping, Sequence

from regwise.analysis.grouping import Group
from regwise.analysis.study import Study
from regwise.analysis.values import Value
from regwise.listing.entries import Ptx
from regwise.listing.records import held, result_held_by, written_in_ptx
from regwise.model.atlas import Content
from regwise.model.names import Name
from regwise.ptx.effects import accesses


class Contents:
    """`groups` are those of the owners, and `functions` numbers the PTX functions."""

    def __init__(self, study: Study, groups: Sequence[Group], functions: Mapping[str, int]) -> None:
        self.all: list[Content] = []
        self._study, self._functions = study, functions
        self._numbers: dict[object, int] = {}
        self._owner_of = {value: n for n, group in enumerate(groups) for value in group.values}
        self._of_value: dict[Value, int] = {}
        self._owner_of_result: dict[tuple[int, str], int] = {}
        self._owner_of_variable: dict[tuple[str, str | None], int] = {}
        for value, owner in self._owner_of.items():
            if result := result_held_by(value):
                self._owner_of_result[result] = owner
            if (name := value.name) and name.kind == "variable" and name.relation == "is":
                self._owner_of_variable[name.text, name.function] = owner

    def of_values(self, by_register: Mapping[str, Value]) -> dict[str, int]:
        for value in by_register.values():
            if value not in self._of_value:
                self._of_value[value] = self._add_value(value)
        return {register: self._of_value[value] for register, value in by_register.items()}

    def of_ptx(self, code: Sequence[Ptx]) -> Iterable[tuple[tuple[int, ...], tuple[int, ...]]]:
        """What each writes and reads. An operand has a name only if all its definitions agree."""
        writes = [self._results(ptx) for ptx in code]
        meanings: dict[tuple[str, str], set[int]] = {}
        for ptx, results in zip(code, writes, strict=True):
            for register, content in results.items():
                meanings.setdefault((ptx.function, register), set()).add(content)

        def operand(function: str, register: str) -> int:
            if len(found := meanings.get((function, register), set())) == 1:
                return next(iter(found))
            owners = {self.all[content].owner for content in found}
            owner = owners.pop() if len(owners) == 1 else None
            return self._add(Content(owner, None, self._functions[function], register))

        reads = (
            tuple(operand(function, read.name) for read in accesses(instruction).reads)
            for function, instruction in code
        )
        return zip((tuple(results.values()) for results in writes), reads, strict=True)

    def _results(self, ptx: Ptx) -> dict[str, int]:
        results = {}
        for register, name in written_in_ptx(self._study, ptx).items():
            owner = self._owner_of_result.get((ptx.instruction.line, register))
            if owner is None and name and name.kind == "variable" and name.relation == "is":
                owner = self._owner_of_variable.get((name.text, name.function))
            content = Content(owner, _words(name), self._functions[ptx.function], register)
            results[register] = self._add(content)
        return results

    def _add_value(self, value: Value) -> int:
        owner, name, tie = self._owner_of.get(value), _words(value.name), value.tie
        if tie and tie.role == "result" and tie.register:
            return self._add(Content(owner, name, self._functions[tie.function], tie.register.name))
        return self._add(Content(owner, name, None, None), key=value)

    def _add(self, content: Content, key: object = None) -> int:
        number = self._numbers.setdefault(key or content, len(self.all))
        if number == len(self.all):
            self.all.append(content)
        return number


def _words(name: Name | None) -> str | None:
    return str(held(name)) if name else None
