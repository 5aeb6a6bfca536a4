"""The DWARF of a debug twin, as far as each variable's members."""

from itertools import groupby, islice
from pathlib import Path
from random import Random

from msgspec.structs import replace

from benchmarks.fuzz.mutations import EDGES, times
from regwise.naming.debug.scopes import DebugInfo
from regwise.ptx.parser import parse
from regwise.ptx.syntax import Block, Data, Integer, Label, Module, Section, Statement
from regwise.toolchain.nvcc import compile_to_ptx

_SOURCE = Path(__file__).with_name("described.cu")


class DebugSections:
    share = 3
    sequels = ()

    def __init__(self, _: Path) -> None:
        module = parse(compile_to_ptx(_SOURCE, ["-G"], "sm_90").ptx)
        self._module = replace(module, items=tuple(map(_in_brief, module.items)))
        self._symbols = {variable.name for variable in module.variables}

    def mutant(self, chance: Random) -> Module:
        items = list(self._module.items)
        for _ in times(chance):
            name = chance.choice(
                (*[".debug_info"] * 6, ".debug_abbrev", ".debug_abbrev", ".debug_loc")
            )
            at = next(n for n, i in enumerate(items) if isinstance(i, Section) and i.name == name)
            items[at] = Section(name, Block(_mutated(chance, list(items[at].contents))))
        return replace(self._module, items=tuple(items))

    def read(self, module: Module) -> list[object]:
        info = DebugInfo(module)
        described = list(filter(None, (info.function(each.name) for each in module.functions)))
        found: list[object] = [(f.in_registers, f.in_depot(8), f.parameters) for f in described]
        for variable in *info.statics(self._symbols), *(v for f in described for v in f.variables):
            found += (variable.name + leaf.path for leaf in islice(variable.layout.leaves(), 8))
            found.append((variable.line or 0) + variable.layout.size)
            if variable.owner:
                found.append(variable.owner.last_line(variable))
        return found


def _mutated(chance: Random, statements: list[Statement]) -> list[Statement]:
    places = [n for n, each in enumerate(statements) if isinstance(each, Data) and each.values]
    at = chance.choice(places)
    data, roll = statements[at], chance.random()
    values, index = list(data.values), chance.randrange(len(data.values))
    if roll < 0.5:  # this turns one reference into another, which may close a cycle
        alike = [statements[n] for n in places if statements[n].type == data.type]
        values[index] = chance.choice(chance.choice(alike).values)
    elif roll < 0.95:
        values[index] = Integer(chance.choice((chance.choice(EDGES), chance.randrange(80))))
    else:
        values[index : index + 1] = [values[index]] * chance.choice((0, 2, 1200))
    statements[at] = Data(data.type, tuple(values))
    return statements


def _in_brief(item: object) -> object:
    """nvcc writes a statement for each byte, which would be most of the time spent."""
    if isinstance(item, Section):
        runs = groupby(item.contents, lambda each: each if isinstance(each, Label) else each.type)
        joined = (
            key if isinstance(key, Label) else Data(key, tuple(v for s in run for v in s.values))
            for key, run in runs
        )
        return Section(item.name, Block(joined))
    return item
