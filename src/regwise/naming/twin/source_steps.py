"""The twin's arithmetic and calls, numbered so that each can be found in its line of source.

Unoptimised code does a statement's operations one by one, in order. So the third multiplication
that the twin has for a statement is the third in its text, provided that both have as many.
"""

from typing import NamedTuple

from regwise.naming.debug.scopes import DebugFunction
from regwise.naming.evidence import Series
from regwise.naming.source.files import is_toolkit_header
from regwise.naming.source.terms import function_name
from regwise.ptx.calls import call_target
from regwise.ptx.syntax import Address, Symbol
from regwise.toolchain.demangle import short_name

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}


class SourceStep(NamedTuple):
    series: Series
    position: int


def source_steps(described: DebugFunction) -> dict[int, SourceStep]:
    """By the position of the instruction that gives the result. Indices are left out."""
    alike: dict[tuple[object, str, str], Series] = {}
    steps = {}
    callee = None
    for position, instruction in enumerate(described.instructions):
        operator, last = None, instruction.operands[-1] if instruction.operands else None
        if instruction.opcode == "call":
            target = call_target(instruction)
            callee = short_name(target.name) if isinstance(target, Symbol) else None
        elif callee and instruction.opcode == "ld" and isinstance(last, Address):
            if instruction.modifiers[0] == "param":
                operator = function_name(callee)
            callee = None
        elif instruction.opcode in _OPERATORS and instruction.modifiers[-1] in ("f32", "f64"):
            operator = _OPERATORS[instruction.opcode]
        file, line = described.site_of(instruction.location)
        if operator and line and not is_toolkit_header(file):
            key = described.scope_at(position), file, operator
            series = alike.setdefault(key, Series(file, operator, []))
            steps[position] = SourceStep(series, len(series.lines))
            series.lines.append(line)
    return steps
