"""What moved and what stayed, in the names of the source."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import asdict, replace

from regwise.analysis.grouping import in_natural_order, label_names
from regwise.analysis.study import Study
from regwise.analysis.values.alignment import Link
from regwise.analysis.values.ptx_graph import PtxGraph
from regwise.analysis.values.value import name_of
from regwise.fitting.placement import TO_SHARED_MEMORY, Spill
from regwise.fitting.priorities import part_of, plan_name
from regwise.model.fit import Moved
from regwise.model.names import Name, SourceVariable
from regwise.model.passes import Move
from regwise.model.report import Place, Row
from regwise.naming.wording import make_name
from regwise.ptx.types import type_bits
from regwise.storage.text import printable

_Destination = Literal["shared", "local", "register", "scratch", "function"] | None
_DESTINATIONS: dict[str, _Destination] = {
    "parked": "shared",
    "evicted": "local",
    "pinned": "register",
    "passed": "scratch",
    "outlined": "function",
}


class _Item(NamedTuple):
    name: Name | None
    register: str | None
    size_bytes: int
    description: str = "values with no name"


class Namer:
    def __init__(self, study: Study) -> None:
        assert study.names is not None
        self._kernel, self._names = study.outline, study.names
        self.graph = PtxGraph(study.ptx_functions)
        self._definitions = {
            (function, register.name): definitions
            for (function, register), definitions in self.graph.definitions.items()
        }

    def rows(self, moves: Iterable[Move], spills: Iterable[Spill] = ()) -> tuple[Moved, ...]:
        """By action, and within one the largest first."""
        items: dict[tuple[str, _Destination], list[_Item]] = {}
        for move in moves:
            to = _DESTINATIONS.get(move.action)
            if move.action == "promoted":
                to = "shared" if move.text == TO_SHARED_MEMORY else "register"
            items.setdefault((move.action, to), []).append(self._moved(move))
        for spill in spills:
            to = "shared" if spill.is_shared else "local"
            items.setdefault(("spilled", to), []).append(self._spilled(spill))
        return tuple(
            Moved(**asdict(row), action=action, to=to, size_bytes=size)
            for (action, to), own in items.items()
            for size, row in self._grouped(own)
        )

    def stayed(self, moves: Iterable[Move], spills: Iterable[Spill]) -> tuple[Row, ...]:
        places = [(move.function, move.register) for move in moves]
        places += ((spill.function, spill.register) for spill in spills if not spill.is_address)
        gone = {plan_name(self._kernel.name, function, name) for function, name in places if name}
        items = [
            _Item(_name(variable), None, variable.size_bytes or 0)
            for variable in self._names.variables
            if variable.space == "register"
            if gone.isdisjoint(part_of(variable, self.graph).sources)
        ]
        return tuple(row for _, row in self._grouped(items))

    def _moved(self, move: Move) -> _Item:
        if move.depot_offset is not None:
            objects = self._names.depot_variables(move.function)
            found = next(
                (v for v in objects if v.depot == (move.function, move.depot_offset)), None
            )
            return _Item(_name(found) if found else None, None, move.size_bytes, "a local array")
        item = self._register(move.function, move.register)
        return item._replace(
            size_bytes=move.size_bytes or item.size_bytes,
            description=move.text or item.description,
        )

    def _spilled(self, spill: Spill) -> _Item:
        item = self._register(spill.function, spill.register)
        name = item.name
        if name and spill.is_address and name.relation != "address of":
            name = None
        if name and not spill.certain:
            name = replace(name, certain=False)
        size = item.size_bytes if name else spill.size_bytes
        return _Item(name, item.register, size, spill.description)

    def _register(self, function: str, register: str | None) -> _Item:
        """Of the names that its definitions have, the surest."""
        definitions = self._definitions.get((function, register or ""))
        if not definitions:
            return _Item(None, None, 0)
        links = (Link(*definition, "result", certain=True) for definition in definitions)
        names = filter(None, (name_of(link, self.graph, self._names) for link in links))
        name = max(names, key=lambda name: (name.kind == "variable", name.certain), default=None)
        size = max((type_bits(definitions[0].register.type) or 0) // 8, 1)
        return _Item(name, plan_name(self._kernel.name, function, register or ""), size)

    def _grouped(self, items: Iterable[_Item]) -> list[tuple[int, Row]]:
        alike: dict[tuple[str | None, ...], list[_Item]] = {}
        for item in items:
            name = item.name
            key = (name.kind, name.group, name.function) if name else (item.description,)
            alike.setdefault(key, []).append(item)
        return sorted(map(self._row, alike.values()), key=lambda pair: (-pair[0], pair[1].label))

    def _row(self, items: Sequence[_Item]) -> tuple[int, Row]:
        """A variable counts once, however many registers it takes in turn."""
        first = items[0].name
        is_variable = bool(first and first.kind == "variable")
        distinct = {
            item.name.text if item.name and is_variable else item.register or number: item
            for number, item in enumerate(items)
        }.values()
        texts = sorted({item.name.text for item in items if item.name}, key=in_natural_order)
        guesses = sum(not item.name.certain for item in distinct if item.name)
        function = (first and first.function) or self._kernel.short_name
        return sum(item.size_bytes for item in distinct), Row(
            label=label_names(first, texts) if first else items[0].description,
            names=tuple(texts),
            kind=first.kind if first else "unnamed",
            certain=bool(first) and not guesses,
            count=len(distinct),
            guesses=guesses,
            ptx=tuple(dict.fromkeys(item.register for item in items if item.register)),
            made=Place(
                function=function, file=first.file and printable(first.file), line=first.line
            )
            if first
            else None,
        )


def _name(variable: SourceVariable) -> Name:
    return make_name(
        variable.name,
        "variable",
        certain=variable.certain,
        function=variable.function,
        file=variable.file and printable(variable.file),
        line=variable.line,
    )
