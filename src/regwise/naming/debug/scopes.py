"""The twin's variables: where each is declared, where it was inlined, and where it is kept."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

from regwise.naming.debug.dwarf import Attribute, Dwarf, Entry, Storage, Tag
from regwise.naming.debug.layouts import Layout, Layouts
from regwise.ptx.syntax import Function, Instruction, Label, Location, Module
from regwise.toolchain.demangle import demangle

Site = tuple[str, int]
"""A file and a line."""


class Scope(NamedTuple):
    function: str | None  # as the source names it
    sites: tuple[Site, ...]  # the calls inlined on the way here, outermost first
    depth: int  # of blocks, within the function
    positions: range  # of its instructions


@dataclass(eq=False, frozen=True, slots=True)
class DebugVariable:
    """One instance: a variable of a function that is inlined twice has two."""

    name: str
    file: str | None
    line: int | None
    layout: Layout
    scope: Scope
    owner: "DebugFunction | None"
    storage: list[Storage]
    is_parameter: bool
    is_constant: bool

    @property
    def lines(self) -> range:
        """From its declaration to the end of its block."""
        return range(self.line or 0, (self.owner.last_line(self) if self.owner else 0) + 1)


@dataclass(eq=False)
class DebugFunction:
    """A function of the twin's PTX."""

    function: Function
    paths: dict[int, str]
    variables: list[DebugVariable] = field(default_factory=list)
    inlined: list[Scope] = field(default_factory=list)  # outer ones first

    @cached_property
    def parameters(self) -> list[DebugVariable]:
        return [v for v in self.variables if v.is_parameter and not v.scope.sites]

    @cached_property
    def in_registers(self) -> dict[str, list[DebugVariable]]:
        found = defaultdict(list)
        for variable in self.variables:
            for storage in variable.storage:
                if storage.is_register:
                    found[storage.name].append(variable)
        return dict(found)

    def in_depot(self, offset: int) -> tuple[int, DebugVariable] | None:
        """The variable at or before an offset, and where it starts."""
        position = bisect_right(self._depot, offset, key=lambda entry: entry[0])
        return self._depot[position - 1] if position else None

    def sites_at(self, position: int) -> tuple[Site, ...]:
        """The inlined calls that lead to an instruction."""
        scope = self._scopes[position]
        return scope.sites if scope else ()

    def scope_at(self, position: int) -> Scope | None:
        """The innermost inlined call that an instruction belongs to."""
        return self._scopes[position]

    def site_of(self, location: Location | None) -> Site:
        return (self.paths.get(location.file, ""), location.line) if location else ("", 0)

    def last_line(self, variable: DebugVariable) -> int:
        """Of the block that declares a variable."""
        scope = variable.scope
        if scope not in self._last_lines:
            own = (n for n in scope.positions if self.sites_at(n) == scope.sites)
            sites = [self.site_of(self.instructions[n].location) for n in own]
            calls = {self.sites_at(n)[len(scope.sites) :][:1] for n in scope.positions}
            sites += [site for call in calls for site in call]
            lines = (line for file, line in sites if file == variable.file)
            self._last_lines[scope] = max(lines, default=variable.line or 0)
        return self._last_lines[scope]

    @cached_property
    def instructions(self) -> list[Instruction]:
        return self.function.instructions

    @cached_property
    def _last_lines(self) -> dict[Scope, int]:
        return {}

    @cached_property
    def _scopes(self) -> list[Scope | None]:
        scopes: list[Scope | None] = [None] * len(self.instructions)
        for scope in self.inlined:
            scopes[scope.positions.start : scope.positions.stop] = [scope] * len(scope.positions)
        return scopes

    @cached_property
    def _depot(self) -> list[tuple[int, DebugVariable]]:
        found = [
            (storage.offset, variable)
            for variable in self.variables
            for storage in variable.storage
            if storage.name.startswith("__local_depot") and variable.layout.size
        ]
        return sorted(found, key=lambda entry: entry[0])


class DebugInfo:
    def __init__(self, module: Module) -> None:
        self._dwarf = Dwarf(module)
        self._layouts = Layouts(self._dwarf)
        self._paths = module.paths
        self._functions = module.definitions
        self._subprograms = {
            entry.attributes[Attribute.LOW_PC]: entry
            for entry in self._dwarf.entries.values()
            if entry.tag == Tag.SUBPROGRAM and Attribute.LOW_PC in entry.attributes
        }
        self.function = cache(self._function)

    def symbol_for(self, function: str) -> str | None:
        """The twin's symbol for a function of the real build."""
        return self._symbols.get(demangle(function))

    @cached_property
    def _symbols(self) -> dict[str, str]:
        """By readable name: those of static and anonymous things hold a hash, which may differ."""
        return {demangle(symbol): symbol for symbol in self._functions}

    def statics(self, symbols: set[str]) -> list[DebugVariable]:
        """The variables in shared, constant and global memory that have these symbols."""
        found = (each for symbol in symbols for each in self._by_symbol.get(symbol, ()))
        return [
            self._variable(entry, Scope(owner, (), 0, range(0)), None)
            for entry, owner in sorted(found, key=lambda each: each[0].offset)
        ]

    @cached_property
    def _by_symbol(self) -> dict[str, list[tuple[Entry, str | None]]]:
        """Variables by where they are first kept, each with the function that declares it."""
        owners: dict[int, str] = {}
        for entry in self._dwarf.entries.values():
            inherited = owners.get(entry.offset)
            own = (
                self._dwarf.get(entry, Attribute.NAME) if entry.tag == Tag.SUBPROGRAM else inherited
            )
            if own:
                owners.update((child.offset, own) for child in entry.children)
        found = defaultdict(list)
        for entry in self._dwarf.entries.values():
            for storage in self._dwarf.storage(entry)[:1] if entry.tag == Tag.VARIABLE else ():
                found[storage.name].append((entry, owners.get(entry.offset)))
        return found

    def _function(self, symbol: str) -> DebugFunction | None:
        """None for one that DWARF does not describe, such as the maths library's."""
        function = self._functions[symbol]
        labels, count = {}, 0
        for statement in function.statements:
            count += isinstance(statement, Instruction)
            if isinstance(statement, Label):
                labels[statement.symbol.name] = count
        entry = next(filter(None, map(self._subprograms.get, labels)), None)
        if entry is None:
            return None
        described = DebugFunction(function, self._paths)
        scope = Scope(self._dwarf.get(entry, Attribute.NAME), (), 0, range(count))
        self._visit(entry, scope, described, labels)
        return described

    def _visit(
        self, entry: Entry, scope: Scope, owner: DebugFunction, labels: dict[str, int]
    ) -> None:
        for child in entry.children:
            if child.tag in (Tag.VARIABLE, Tag.PARAMETER):
                owner.variables.append(self._variable(child, scope, owner))
            elif child.tag in (Tag.BLOCK, Tag.INLINED):
                attributes = child.attributes
                start = labels.get(attributes.get(Attribute.LOW_PC, ""), scope.positions.start)
                stop = labels.get(attributes.get(Attribute.HIGH_PC, ""), scope.positions.stop)
                inner = Scope(scope.function, scope.sites, scope.depth + 1, range(start, stop))
                if child.tag == Tag.INLINED:
                    file = self._paths.get(attributes.get(Attribute.CALL_FILE, 0), "")
                    sites = (*scope.sites, (file, attributes.get(Attribute.CALL_LINE, 0)))
                    inner = Scope(self._dwarf.get(child, Attribute.NAME), sites, 0, inner.positions)
                    owner.inlined.append(inner)
                self._visit(child, inner, owner, labels)

    def _variable(self, entry: Entry, scope: Scope, owner: DebugFunction | None) -> DebugVariable:
        get = self._dwarf.get
        return DebugVariable(
            name=get(entry, Attribute.NAME) or "",
            file=self._paths.get(get(entry, Attribute.FILE)),
            line=get(entry, Attribute.LINE),
            layout=self._layouts.of(get(entry, Attribute.TYPE)),
            scope=scope,
            owner=owner,
            storage=self._dwarf.storage(entry),
            is_parameter=entry.tag == Tag.PARAMETER,
            is_constant=Attribute.CONST_VALUE in entry.attributes,
        )
