"""The names given to `fit` and the comments in the source, as each kernel's priorities."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from regwise.analysis.study import Study
from regwise.analysis.values.ptx_graph import PtxGraph
from regwise.fitting.marks import read_marks, unheeded, wanted_by
from regwise.fitting.priorities import Priorities, Wanted, plan_name, resolve, variables_named
from regwise.listing.variables import unknown_variable
from regwise.model.errors import RegwiseError
from regwise.model.fit import Wish
from regwise.model.names import Definition, SourceVariable
from regwise.ptx.calls import extract
from regwise.toolchain.abridging import abridge


def gather_priorities(
    studies: Sequence[Study], keep: Sequence[str], park: Sequence[str], file: str
) -> list[Priorities]:
    """By kernel. A name must be known to one of them at least, and overrides a comment."""
    if both := [name for name in keep if name in park]:
        raise RegwiseError(f"`{both[0]}` cannot be both kept and parked", help="choose one")
    wishes: dict[str, Wish] = {**dict.fromkeys(keep, "keep"), **dict.fromkeys(park, "park")}
    unknown = dict(wishes)
    gathered = []
    for study in studies:
        assert study.module is not None
        marks = read_marks(study.kernel.dependencies or study.module.paths.values())
        if not (wishes or marks):
            gathered.append(Priorities())
            continue
        graph, variables = PtxGraph(study.ptx_functions), _variables(study)
        given = [
            Wanted(name, wish, found)
            for name, wish in wishes.items()
            if (found := variables_named(name, variables) or list(_register(name, graph)))
        ]
        for each in given:
            unknown.pop(each.name, None)
        taken = {variable for each in given for variable in each.variables}
        marked = [
            each._replace(variables=[v for v in each.variables if v not in taken])
            for each in wanted_by(marks, variables)
        ]
        notes = unheeded(marks, variables, extract(study.module, study.kernel.name))
        gathered.append(replace(resolve([*given, *marked], graph), notes=tuple(notes)))
    if unknown:
        where = file if studies[1:] else abridge(studies[0].outline.short_name)
        known = (variable.name for study in studies for variable in _variables(study))
        raise unknown_variable(next(iter(unknown)), known, where)
    return gathered


def _variables(study: Study) -> tuple[SourceVariable, ...]:
    return study.names.variables if study.names else ()


def _register(name: str, graph: PtxGraph) -> Iterator[SourceVariable]:
    """Someone who has only PTX names its registers, as plans do."""
    for (function, register), definitions in graph.definitions.items():
        if definitions and plan_name(graph.kernel.name, function, register.name) == name:
            lines = (definition.node.instruction.line for definition in definitions)
            yield SourceVariable(
                name=name,
                function=function,
                file=None,
                line=None,
                size_bytes=None,
                space="register",
                certain=True,
                definitions=tuple(Definition(function, register.name, line) for line in lines),
            )
