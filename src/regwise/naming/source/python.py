"""Lines of kernels written in Python, as for Triton and Numba."""

import ast
from collections import defaultdict

from regwise.naming.source.terms import CALL, MEMORY, Assignment, Line, Signature, Term

_OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "/", ast.Mod: "%",
    ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^",
}  # fmt: skip
_ACCESSES = ("load", "store", "atomic_")


class PythonSource:
    """Raises what `ast.parse` does, for text that is not Python or is nested too deeply."""

    def __init__(self, content: bytes) -> None:
        self._statements: dict[int, list[ast.AST]] = defaultdict(list)
        self._functions: list[ast.FunctionDef] = []
        for node in ast.walk(ast.parse(content)):
            if isinstance(node, ast.FunctionDef):
                self._functions.append(node)
            elif isinstance(node, ast.For):
                self._add(ast.copy_location(ast.Assign([node.target], node.iter), node.iter))
            elif isinstance(node, ast.If | ast.While):
                self._add(node.test)
            elif isinstance(node, ast.stmt) and not hasattr(node, "body"):
                self._add(node)

    def line(self, number: int) -> Line:
        try:
            return self._line(number)
        except RecursionError:
            # Generated code can have a sum of hundreds of terms, which `ast` cannot spell out.
            return Line("", [], [])

    def _line(self, number: int) -> Line:
        statements = self._statements.get(number, [])
        line = Line("; ".join(map(ast.unparse, statements)), [], [])
        for statement in statements:
            target, value = _assigned(statement)
            if target and value:
                operator = _operation(value)[0]
                line.assignments.append(Assignment(target, ast.unparse(value), operator))
            # The `a + b` that stands for `a += b` is no part of the statement's tree.
            root = value if value and isinstance(statement, ast.AugAssign) else statement
            for node in (node for node in ast.walk(root) if isinstance(node, ast.expr)):
                operator, operands = _operation(node)
                if operator:
                    columns = (node.col_offset + 1,) if node.lineno == number else ()
                    assigned = target if node is value else None
                    is_stored = _is_stored(node)
                    term = Term(operator, _text(node), operands, columns, assigned, is_stored)
                    line.terms.append(term)
        return line

    def signature(self, line: int) -> Signature | None:
        for function in reversed(self._functions):
            first = min([function.lineno, *(node.lineno for node in function.decorator_list)])
            if first <= line <= (function.end_lineno or 0):
                # Triton passes no argument that is known when it compiles.
                passed = [
                    argument.arg
                    for argument in function.args.args
                    if not (argument.annotation and "constexpr" in ast.unparse(argument.annotation))
                ]
                return Signature(function.name, passed)
        return None

    def _add(self, node: ast.stmt | ast.expr) -> None:
        for number in range(node.lineno, (node.end_lineno or node.lineno) + 1):
            self._statements[number].append(node)


def _assigned(statement: ast.AST) -> tuple[str | None, ast.expr | None]:
    match statement:
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
            return ast.unparse(target), statement.value
        case ast.AugAssign(target=target, op=operator, value=value):
            return ast.unparse(target), ast.copy_location(
                ast.BinOp(target, operator, value), statement
            )
    return None, None


def _operation(node: ast.AST) -> tuple[str, tuple[str, ...]]:
    match node:
        case ast.BinOp(left, operator, right):
            return _OPERATORS.get(type(operator), ""), (ast.unparse(left), ast.unparse(right))
        case ast.Compare(left, _, [right]):
            return "<", (ast.unparse(left), ast.unparse(right))
        case ast.Subscript(value, index) if not any(
            isinstance(part, ast.Slice) for part in ast.walk(index)
        ):
            return MEMORY, (ast.unparse(value),)
        case ast.Call(ast.Attribute(attr=name), [address, *_]) if name.startswith(_ACCESSES):
            return MEMORY, (ast.unparse(address),)
        case ast.Call(function):
            return CALL, (ast.unparse(function),)
    return "", ()


def _text(node: ast.expr) -> str:
    """A load's mask and other options would hide its address."""
    if isinstance(node, ast.Call) and _operation(node)[0] == MEMORY:
        return f"{ast.unparse(node.func)}({ast.unparse(node.args[0])})"
    return ast.unparse(node)


def _is_stored(node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Attribute) and node.func.attr == "store"
    return isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
