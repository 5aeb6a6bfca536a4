"""A digest of a kernel's PTX that survives a rebuild elsewhere, to key a tuning plan.

It covers the module's header and the kernel with all it can reach. It leaves out line
information, the numbers in names that a compiler makes up, the parts of names that depend on the
build folder, and where each `assert` stands. Register names count, since plans refer to them.
"""

import hashlib
import re

from msgspec.structs import replace

from regwise.ptx.assertions import REPORTER, place_carriers
from regwise.ptx.calls import CallGraph
from regwise.ptx.printer import Printer
from regwise.ptx.syntax import (
    Block,
    Declaration,
    Directive,
    Function,
    Instruction,
    Integer,
    Label,
    Location,
    Module,
    Sink,
    SourceFile,
    Statement,
    Symbol,
    Targets,
    Variable,
    leaves,
)

# nvcc's identifier for a translation unit is _HASH_LENGTH_FILE_TAIL.
_STATIC_PREFIX = re.compile(r"__nv_static_(\d{1,4})_")
_UNIT_NAMESPACE = re.compile(r"(\d{1,4})(_INTERNAL|_GLOBAL__N_)_[0-9a-f]{8}_(\d{1,4})_")
_PLAIN_NAMESPACES = {"_INTERNAL": "9_INTERNAL", "_GLOBAL__N_": "12_GLOBAL__N_1"}
_CLANG_UNIT_SUFFIX = re.compile(r"__(?:intern|static)__[0-9a-f]+")
_MADE_UP_NUMBER = re.compile(r"^(__unnamed|__T\d|__constant)_?\d+$|(?:_?\$_?\d+)+$")


def fingerprint(module: Module, kernel_name: str) -> str:
    module.function(kernel_name)
    graph = CallGraph(module)
    names = graph.needed_by(kernel_name)
    if REPORTER in names:
        items = (
            _without_assert_places(item, graph)
            if isinstance(item, Function) and item.name in names
            else item
            for item in module.items
        )
        graph = CallGraph(replace(module, items=tuple(items)))
        names = graph.needed_by(kernel_name)
    printer = _NormalisingPrinter(names)
    settings = (item for item in module.items if isinstance(item, Directive) and item.name != "loc")
    parts = [*printer.header(module), *map(printer.item, settings)]
    parts += (printer.item(item) for name in names for item in _defining(graph.declarations[name]))
    return hashlib.sha256("\n".join(parts).encode(errors="backslashreplace")).hexdigest()


def stable_name(mangled: str) -> str:
    """The name without the parts that change with the build folder. It still demangles."""
    name = _CLANG_UNIT_SUFFIX.sub("", mangled)
    while match := _STATIC_PREFIX.search(name):
        name = name[: match.start()] + name[match.end() + int(match[1]) + 1 :]
    start = 0
    while match := _UNIT_NAMESPACE.search(name, start):
        start = match.end()
        digits, least = match[1], match.end() - match.start(2) + int(match[3])
        # The name before may end in a digit, so take the fewest that give a possible length.
        for first in reversed(range(len(digits))):
            if (length := int(digits[first:])) >= least:
                head = name[: match.start() + first] + _PLAIN_NAMESPACES[match[2]]
                name, start = head + name[match.start(2) + length :], len(head)
                break
    return name


class _NormalisingPrinter(Printer):
    def __init__(self, module_names: list[str]) -> None:
        self.module_names = {
            name: f"{number}:{_MADE_UP_NUMBER.sub('', stable_name(name))}"
            for number, name in enumerate(module_names)
        }
        self.local_numbers: dict[tuple[str, int], int] = {}

    def symbol(self, name: str, scope: int | None) -> str:
        if scope is None:
            return self.module_names.get(name, name)
        return f"#{self.local_numbers.setdefault((name, scope), len(self.local_numbers))}"

    def function(self, function: Function) -> str:
        if function.body:
            self.local_numbers.clear()
        return super().function(function)

    def body(self, body: Block[Statement]) -> str:
        operands = [o for s in body if isinstance(s, Instruction) for o in s.operands]
        operands += [o for s in body if isinstance(s, Targets) for o in s.targets]
        used = {leaf for leaf in leaves(operands) if isinstance(leaf, Symbol)}
        return "\n".join(
            self.statement(statement)
            for statement in body
            if not isinstance(statement, Location | SourceFile)
            if not isinstance(statement, Label) or statement.symbol in used
        )


def _defining(declarations: list[Declaration]) -> list[Declaration]:
    """Without forward declarations, which come and go with the order of functions."""
    defining = [item for item in declarations if not isinstance(item, Function) or item.body]
    return defining or declarations[:1]


def _without_assert_places(function: Function, graph: CallGraph) -> Function:
    instructions = function.instructions
    carriers = place_carriers(instructions)
    if not carriers:
        return function
    for index in carriers:
        *others, value = instructions[index].operands
        is_text = isinstance(value, Symbol) and any(
            isinstance(item, Variable) and item.initializer
            for item in graph.declarations.get(value.name, ())
        )
        if is_text or isinstance(value, Integer):
            instructions[index] = replace(instructions[index], operands=(*others, Sink()))
    masked = iter(instructions)
    return function.with_statements(
        next(masked) if isinstance(s, Instruction) else s for s in function.statements
    )
