"""Every variable of the source, and what became of it.

"Optimised away" is claimed only on evidence: both builds ran to the same result, the twin assigned
the variable, the real build ran every line of its block, and never had the variable's value.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from regwise.model.names import Definition, SourceVariable, Space
from regwise.naming.debug.layouts import Leaf
from regwise.naming.debug.scopes import DebugVariable, Site
from regwise.naming.source.files import is_toolkit_header
from regwise.naming.twin.depots import Occupant
from regwise.naming.twin.matching import Matcher
from regwise.naming.twin.runs import Runs
from regwise.naming.twin.traces import Holder
from regwise.ptx.syntax import Function, Module, Variable
from regwise.toolchain.demangle import demangle

MOST_LEAVES = 1024
"""Of a larger array, only the elements found in registers are listed."""

_SPACES: dict[str, Space] = {"shared": "shared", "const": "constant", "global": "global"}


class Census:
    def __init__(
        self, runs: Runs, matcher: Matcher, occupants: dict[tuple[str, int], Occupant]
    ) -> None:
        self._runs = runs
        self._matcher = matcher
        self._local = {occupant.variable: (at, occupant) for at, occupant in occupants.items()}
        self._definitions: dict[Holder, list[Definition]] = defaultdict(list)
        self._proven: set[Holder] = set()
        self._chosen: dict[DebugVariable, set[Leaf]] = defaultdict(set)
        for definition, match in matcher.matches.items():
            for first in match.holders[:1]:
                self._chosen[first.variable].add(first.leaf)
            self._proven.update(match.holders if match.certain else ())
            for holder in (*match.holders[:1], *match.aliases):
                self._definitions[holder].append(definition)
        self._numbers = {holder: number for number, holder in enumerate(runs.twin.holders)}
        self._unreached = self._unreached_lines()
        self._real_values = self._values_by_run()
        objects = sum(len(runs.flow(f.name).depot_objects) for f in runs.functions)
        self._has_unnamed_object = objects > len(occupants)

    def variables(self, real: Module, twin: Module) -> list[SourceVariable]:
        runs, symbols = self._runs, set(self._runs.twin_symbols)
        functions = [function for function in twin.functions if function.name in symbols]
        declared = _in_memory(twin, functions, runs.twin_symbols)
        instances: dict[tuple[object, ...], list[DebugVariable]] = defaultdict(list)
        for described in filter(None, (runs.info.function(f.name) for f in functions)):
            for each in described.variables:
                is_static = any(storage.name in declared for storage in each.storage)
                if self._is_worth_listing(each) and not is_static:
                    instances[each.scope.function, each.file, each.line, each.name].append(each)
        found = [row for alike in instances.values() for row in self._rows(alike)]
        found += self._static_rows(real, declared)
        return sorted(found, key=lambda variable: (variable.file or "", variable.line or 0))

    def _is_worth_listing(self, variable: DebugVariable) -> bool:
        """`this` and the toolkit's variables are not, unless something is named after them."""
        if not variable.name or variable.layout.is_closure:
            return False
        if variable in self._chosen:
            return True
        is_users = not is_toolkit_header(variable.file or "")
        return variable.name != "this" and (is_users or variable in self._local)

    def _static_rows(self, real: Module, declared: dict[str, Space]) -> Iterator[SourceVariable]:
        """For the twin's variables in shared, constant and global memory."""
        runs = self._runs
        kept = set(map(demangle, _in_memory(real, runs.functions, runs.symbols)))
        for variable in runs.info.statics(set(declared)):
            symbol = variable.storage[0].name
            space = declared[symbol] if demangle(symbol) in kept else "none"
            yield _row(variable, "", variable.layout.size, space, certain=space != "none")

    def _rows(self, instances: list[DebugVariable]) -> Iterator[SourceVariable]:
        """One declaration, which may have been inlined many times."""
        for at, occupant in (self._local[v] for v in instances if v in self._local):
            variable = occupant.variable
            yield _row(variable, "", variable.layout.size, "local", occupant.certain, depot=at)
        instances = [variable for variable in instances if variable not in self._local]
        if not instances:
            return
        first = instances[0]
        leaves = list(islice(first.layout.leaves(), MOST_LEAVES + 1))
        if len(leaves) > MOST_LEAVES:
            chosen = {leaf for variable in instances for leaf in self._chosen.get(variable, ())}
            leaves = sorted(chosen, key=lambda leaf: leaf.offset) or [
                Leaf("", 0, first.layout.size)
            ]
        rows = [self._leaf_row(instances, leaf) for leaf in leaves]
        if len({row.space for row in rows}) == 1 and rows[0].space != "register":
            yield _row(first, "", first.layout.size, rows[0].space, rows[0].certain)
        else:
            yield from rows

    def _leaf_row(self, instances: list[DebugVariable], leaf: Leaf) -> SourceVariable:
        holders = [Holder(variable, leaf) for variable in instances]
        definitions = tuple(sorted({d for h in holders for d in self._definitions.get(h, ())}))
        if definitions:
            certain = not self._proven.isdisjoint(holders)
            return _row(instances[0], leaf.path, leaf.size, "register", certain, definitions)
        spaces = {self._space_without_register(holder) for holder in holders}
        space = spaces.pop() if len(spaces) == 1 else None
        return _row(instances[0], leaf.path, leaf.size, space, certain=space is not None)

    def _space_without_register(self, holder: Holder) -> Space | None:
        """None wherever a register might hold it unseen."""
        variable, number, runs = holder.variable, self._numbers.get(holder), self._runs
        if variable.is_constant:
            return "none"
        if variable.owner is None:
            return None
        if variable.owner.function.is_kernel and variable in variable.owner.parameters:
            return "parameter"
        # A `bool` may live in a predicate, and those are not watched.
        if number is None or number in self._matcher.suspected or holder.leaf.size == 1:
            return None
        if holder.leaf.path and self._has_unnamed_object:
            return None
        if self._has_unreached_line(variable):
            return None
        values = {
            run: set(runs.values_of(run)[number])
            for run, agreed in enumerate(runs.agreed)
            if agreed and number in runs.twin.reached[run]
        }
        # What is the same on all inputs is a constant, or counts a loop that has been unrolled.
        is_fixed = len(values) > 1 and len(set(map(frozenset, values.values()))) == 1
        is_missed = any(held.isdisjoint(self._real_values[run]) for run, held in values.items())
        return "none" if is_fixed or is_missed else None

    def _has_unreached_line(self, variable: DebugVariable) -> bool:
        file, lines = variable.file or "", variable.lines
        first, end = (bisect_left(self._unreached, (file, n)) for n in (lines.start, lines.stop))
        return variable.file is not None and first < end

    def _unreached_lines(self) -> list[Site]:
        """Those with instructions, of which none was run, in order."""
        runs, reached, missed = self._runs, set[Site](), set[Site]()
        for definition, samples in runs.real.samples.items():
            (reached if samples else missed).update(runs.sites(runs.write(definition).instruction))
        return sorted(missed - reached)

    def _values_by_run(self) -> list[set[int]]:
        real = self._runs.real
        values: list[set[int]] = [set() for _ in self._runs.agreed]
        for samples in (*real.samples.values(), *real.stored.values()):
            for run, value, _ in samples:
                # A register may hold two members.
                values[run].update((value, value >> 32, value & 0xFFFF_FFFF))
        return values


def _in_memory(module: Module, functions: list[Function], used: list[str]) -> dict[str, Space]:
    """The variables in shared, constant and global memory that these functions have or use."""
    needed = set(used)
    found = [variable for variable in module.variables if variable.name in needed]
    found += (s for function in functions for s in function.statements if isinstance(s, Variable))
    return {v.name: _SPACES[v.space] for v in found if v.space in _SPACES}


def _row(
    variable: DebugVariable,
    path: str,
    size: int,
    space: Space | None,
    certain: bool,
    definitions: tuple[Definition, ...] = (),
    depot: tuple[str, int] | None = None,
) -> SourceVariable:
    return SourceVariable(
        name=variable.name + path,
        function=variable.scope.function,
        file=variable.file,
        line=variable.line,
        size_bytes=size or None,
        space=space,
        certain=certain,
        definitions=definitions,
        depot=depot,
    )
