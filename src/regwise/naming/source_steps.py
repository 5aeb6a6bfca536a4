"""The twin's arithmetic and calls, numbered so that each can be found in its line of source.

Unoptimised code does a statement's operations one by one, in order. So the third multiplication
that the twin has for a line is the third one in the line, provided that both have as many.
"""

from collections import defaultdict

from regwise.naming.evidence import SourceStep
from regwise.naming.scopes import DebugFunction
from regwise.naming.sources import is_toolkit_header
from regwise.naming.terms import function_name
from regwise.ptx.calls import call_target
from regwise.ptx.syntax import Address, Symbol
from regwise.toolchain.demangle import short_name

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}


def source_steps(described: DebugFunction) -> dict[int, SourceStep]:
    """By the position of the instruction that gives the result. Indices are left out."""
    alike: dict[tuple[object, tuple[str, int], str], list[int]] = defaultdict(list)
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
        site = described.site_of(instruction.location)
        if operator and site[1] and not is_toolkit_header(site[0]):
            alike[described.scope_at(position), site, operator].append(position)
    return {
        position: SourceStep(*site, operator, ordinal, len(positions))
        for (_, site, operator), positions in alike.items()
        for ordinal, position in enumerate(positions)
    }
