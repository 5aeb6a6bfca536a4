"""Removing code, and the labels, variables, line records and scopes that it leaves behind."""

from collections.abc import Callable, Sequence

from regwise.ptx.syntax import (
    Brace,
    Directive,
    Function,
    Instruction,
    Label,
    Location,
    Operand,
    Statement,
    Symbol,
    Targets,
    Variable,
    leaves,
)
from regwise.rewrite.editing.editor import Editor

_NO_UNROLLING = Directive("pragma", ('"nounroll"',))


def editor_keeping(function: Function, is_kept: Callable[[int], bool]) -> Editor:
    """Without the other instructions. A loop's pragma goes too, or it would pass to another."""
    statements, place = [], 0
    for statement in function.statements:
        if statement != _NO_UNROLLING or not place or is_kept(place):
            statements.append(statement)
        place += isinstance(statement, Instruction)
    editor = Editor(function.with_statements(statements))
    for each in range(place):
        if not is_kept(each):
            editor.replace(each)
    return editor


def without_unused_memory(function: Function) -> Function:
    """ptxas allocates a function's shared variables whether it uses them or not."""
    named = set(leaves(operand for each in function.instructions for operand in each.operands))
    return function.with_statements(
        each
        for each in function.statements
        if not (isinstance(each, Variable) and each.space in ("shared", "local"))
        or Symbol(each.name, each.scope) in named
    )


def pruned(function: Function) -> Function:
    jumps = (i for i in function.instructions if i.opcode in ("bra", "brx"))
    named: set[Operand] = {jump.operands[-1] for jump in jumps}
    for table in function.statements:
        if isinstance(table, Targets) and table.symbol in named:
            named.update(table.targets)
    statements = [each for each in function.statements if not _is_unused(each, named)]
    return function.with_statements(_without_idle_lines(_without_empty_scopes(statements)))


def _is_unused(statement: Statement, named: set[Operand]) -> bool:
    match statement:
        case Label(symbol) | Targets(symbol, "branchtargets"):
            return symbol not in named
    return False


def _without_empty_scopes(statements: Sequence[Statement]) -> list[Statement]:
    kept: list[Statement] = []
    opened: list[int] = []
    for statement in statements:
        kept.append(statement)
        if statement is Brace.OPEN:
            opened.append(len(kept) - 1)
        elif statement is Brace.CLOSE:
            inside = kept[(start := opened.pop()) :]
            if not any(isinstance(each, Instruction | Label) for each in inside):
                kept[start:] = [each for each in inside if isinstance(each, Location)]
    return kept


def _without_idle_lines(statements: Sequence[Statement]) -> list[Statement]:
    """Of a run of records the last counts; but ptxas wants one for each call that was inlined."""
    heading = next((each for each in statements if isinstance(each, Location)), None)
    kept: list[Statement] = []
    sites: set[tuple[int, int, int]] = set()
    awaits_record = False
    for statement in reversed(statements):
        if isinstance(statement, Location):
            if not (awaits_record or _position(statement) in sites or statement is heading):
                continue
            sites.discard(_position(statement))
            sites.update(map(_position, filter(None, [statement.inlined_at])))
        if isinstance(statement, Location | Instruction):
            awaits_record = isinstance(statement, Instruction)
        kept.append(statement)
    return kept[::-1]


def _position(location: Location) -> tuple[int, int, int]:
    return location.file, location.line, location.column
