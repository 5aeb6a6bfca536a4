"""From the two builds of a kernel to `Evidence`."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import islice

from regwise.model.names import Definition, Name
from regwise.naming.dataflow import Dataflow, WriteKey
from regwise.naming.debug.scopes import DebugInfo, DebugVariable
from regwise.naming.evidence import Aggregate, Evidence, FunctionEvidence, Series
from regwise.naming.twin.candidates import is_telling
from regwise.naming.twin.census import MOST_LEAVES, Census
from regwise.naming.twin.choice import Match
from regwise.naming.twin.depots import find_occupants
from regwise.naming.twin.matching import Matcher
from regwise.naming.twin.runs import Runs
from regwise.naming.twin.signatures import has_same_parameters
from regwise.naming.twin.source_steps import SourceStep
from regwise.naming.twin.traces import Sample
from regwise.naming.wording import make_name
from regwise.ptx.parser import parse
from regwise.ptx.syntax import Function, Module

_MOST_CANDIDATES = 8


def compare(
    kernel: str, module: Module, twin_ptx: str, flow: Callable[[str], Dataflow]
) -> Evidence:
    twin, info = _read_twin(twin_ptx)
    runs = Runs(kernel, module, twin, info, flow)
    occupants = find_occupants(runs)
    matcher = Matcher(runs, {occupant.variable for occupant in occupants.values()})
    functions = {function.name: FunctionEvidence() for function in runs.functions}
    for function in runs.functions:
        _note_parameters(runs, function, functions[function.name])
    _note_matches(matcher, functions)
    _note_steps(runs, functions)
    for (symbol, offset), occupant in occupants.items():
        functions[symbol].depot[offset] = _aggregate(*occupant)
    return Evidence(functions, Census(runs, matcher, occupants).variables(module, twin))


@lru_cache(maxsize=1)
def _read_twin(ptx: str) -> tuple[Module, DebugInfo]:
    """Once for all the kernels of a file."""
    module = parse(ptx, "the debug twin")
    return module, DebugInfo(module)


def _note_parameters(runs: Runs, function: Function, known: FunctionEvidence) -> None:
    described = runs.described(function.name)
    if described is None:
        return
    if not has_same_parameters(runs, function, described.function):
        known.has_other_parameters = True
    elif len(described.parameters) == len(function.params):  # DWARF may omit a nameless one
        known.parameters = [_aggregate(each, certain=True) for each in described.parameters]


def _note_matches(matcher: Matcher, functions: dict[str, FunctionEvidence]) -> None:
    for definition, match in matcher.matches.items():
        known, key = functions[definition.function], _key(definition)
        if match.holders:
            known.names[key] = _matched(match)
        else:
            known.temporaries.add(key)
        if aliases := list(dict.fromkeys(holder.text for holder in match.aliases)):
            known.aliases[key] = aliases[:_MOST_CANDIDATES]
    for definition in matcher.temporaries:
        functions[definition.function].temporaries.add(_key(definition))


def _key(definition: Definition) -> WriteKey:
    return definition.register, definition.ptx_line


def _note_steps(runs: Runs, functions: dict[str, FunctionEvidence]) -> None:
    """For each value that has no name, the operations of the source that gave it."""
    numbers: dict[str, dict[Series, int]] = {symbol: {} for symbol in functions}
    for definition, samples in runs.real.samples.items():
        known, key = functions[definition.function], _key(definition)
        used = numbers[definition.function]
        if key not in known.names and (steps := _steps_giving(runs, samples)):
            known.steps[key] = [(used.setdefault(s.series, len(used)), s.position) for s in steps]
    for symbol, used in numbers.items():
        functions[symbol].series = list(used)


def _steps_giving(runs: Runs, samples: list[Sample]) -> list[SourceStep]:
    telling = [sample for sample in samples if is_telling(sample.value)]
    needed = [sample for sample in telling if runs.binds(sample)] or telling[:1]
    found = [runs.twin.computed[sample.run].get(sample.value, set()) for sample in needed]
    steps = set.intersection(*found) if found else set()
    return sorted(steps, key=_calls_first)[:_MOST_CANDIDATES]


def _calls_first(step: SourceStep) -> tuple[bool, int, int, str]:
    """A call names a value better than the operation in the callee that gives its result."""
    series, position = step
    return not series.operator.isidentifier(), series.lines[position], position, series.operator


def _matched(match: Match) -> Name:
    texts = [holder.text for holder in match.holders[:_MOST_CANDIDATES]]
    return _name(match.holders[0].variable, texts, match.certain)


def _aggregate(variable: DebugVariable, certain: bool) -> Aggregate:
    leaves = islice(variable.layout.leaves(), MOST_LEAVES)
    name = _name(variable, [variable.name], certain)
    return Aggregate(
        name, variable.layout.size, [(leaf.path, leaf.offset, leaf.size) for leaf in leaves]
    )


def _name(variable: DebugVariable, texts: Sequence[str], certain: bool) -> Name:
    return make_name(
        texts[0],
        "variable",
        certain=certain,
        candidates=texts,
        function=variable.scope.function,
        file=variable.file,
        line=variable.line,
    )
