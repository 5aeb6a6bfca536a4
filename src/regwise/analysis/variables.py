"""Where each variable of the source ended up: its PTX definitions, followed into machine code."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from regwise.analysis.values import Value, Values
from regwise.analysis.values.ptx_graph import Definition, PtxGraph
from regwise.model.names import SourceVariable
from regwise.model.report import Home, Variable
from regwise.sass.program import Step
from regwise.storage.text import printable

_HOMES: dict[str, tuple[Home, ...]] = {
    "local": ("local",),
    "shared": ("shared",),
    "constant": ("constant",),
    "parameter": ("constant",),
    "none": (),
}
_ORDER: tuple[Home, ...] = ("register", "uniform", "spilled", "local", "shared", "constant")
_FOLDING = frozenset({
    "add", "sub", "mul", "mad", "fma", "neg", "abs", "not", "and", "or", "xor", "shl", "shr",
    "cvt", "cvta", "mov",
})  # fmt: skip
"""PTX instructions that ptxas may fold into the one that reads their result."""


def locate_variables(
    source: Sequence[SourceVariable], values: Values, stack_bytes: int | None
) -> tuple[Variable, ...] | None:
    """`stack_bytes` is what the stack has room for besides spills, if that is known."""
    if values.graph is None or not source:
        return None
    locator = _Locator(values, values.graph)
    variables = [locator.locate(v) for v in source if v.space != "global"]
    local = sum(v.size_bytes or 0 for v in variables if v.places == ("local",))
    if stack_bytes is None or local <= stack_bytes:
        return tuple(variables)
    return tuple(_in_a_smaller_stack(variable, stack_bytes) for variable in variables)


def _in_a_smaller_stack(variable: Variable, stack_bytes: int) -> Variable:
    """ptxas moves small arrays of the PTX's stack into registers, and does not say which."""
    if variable.places != ("local",):
        return variable
    fits = (variable.size_bytes or 1) <= stack_bytes
    return replace(variable, places=("local",) if fits else ("register",), certain=False)


class _Locator:
    def __init__(self, values: Values, graph: PtxGraph) -> None:
        self._graph = graph
        self._holding: dict[Definition, list[Value]] = {}
        for value in values.all:
            if value.link and value.link.definition:
                self._holding.setdefault(value.link.definition, []).append(value)
        self._has_lines = any(step.instruction.ptx_line for step in values.steps())

    def locate(self, variable: SourceVariable) -> Variable:
        own = [
            Definition(node, register)
            for definition in variable.definitions
            for node in self._graph.at_line.get(definition.ptx_line, ())
            for register in node.results
            if register.name == definition.register
        ]
        sources = self._graph.copied(own)
        values = [value for source in sources for value in self._holding.get(source, ())]
        roots = [source for source in sources if not source.node.is_copy]
        places, certain = self._places(variable, roots, values)
        spills = (spill.access.step for value in values for spill in value.spills)
        steps = (step for value in values for step in (*value.definitions, *value.uses))
        machine = {name: None for value in values for name in value.registers}
        return Variable(
            name=variable.name,
            function=variable.function,
            file=variable.file and printable(variable.file),
            line=variable.line,
            size_bytes=variable.size_bytes,
            places=places,
            certain=variable.certain and certain,
            lines=_span(variable, steps),
            spilled_lines=_span(variable, spills),
            ptx=tuple(dict.fromkeys(definition.register for definition in variable.definitions)),
            machine=tuple(sorted(machine, key=lambda name: (name[0], len(name), name))),
        )

    def _places(
        self, variable: SourceVariable, roots: list[Definition], values: list[Value]
    ) -> tuple[tuple[Home, ...] | None, bool]:
        """Also whether they are certain."""
        homes = {*_HOMES.get(variable.space or "", ()), *_homes_of(values)}
        if roots and all(map(self._is_in_constant_memory, roots)):
            homes.add("constant")
        if homes or variable.space == "none":
            sure = [value for value in values if value.link and value.link.certain]
            certain = set(_homes_of(sure)) == set(_homes_of(values))
            return tuple(home for home in _ORDER if home in homes), certain
        if roots and self._has_lines and all(map(_is_folded, roots)):
            return (), False
        return None, False

    def _is_in_constant_memory(self, root: Definition) -> bool:
        is_parameter = root.node.is_load("param") and root.node.function is self._graph.kernel
        return is_parameter or root.node.is_load("const")


def _homes_of(values: Iterable[Value]) -> Iterator[Home]:
    for value in values:
        yield from ("uniform" if name[0] == "U" else "register" for name in value.registers)
        if value.spills:
            yield "spilled"


def _is_folded(root: Definition) -> bool:
    """A predicate has a register of another kind, which is not followed."""
    is_pure = root.node.instruction.opcode in _FOLDING and root.register.type != "pred"
    return is_pure and not root.node.has_code


def _span(variable: SourceVariable, steps: Iterable[Step]) -> tuple[int, int] | None:
    """Of each instruction's chain of inlined calls, the line nearest below the declaration."""
    start = variable.line or 0
    lines = []
    for step in steps:
        chain = step.instruction.positions
        if below := [p.line for p in chain if p.file == variable.file and p.line >= start]:
            lines.append(min(below))
    return (min(lines), max(lines)) if lines else None
