"""Lines of CUDA C++ and OpenCL C. The parser recovers from macros that it cannot expand."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser, Tree

from regwise.naming.source.terms import (
    CALL,
    MEMORY,
    STEP,
    Assignment,
    Line,
    Signature,
    Term,
    identifiers,
    one_line,
)

_STATEMENTS = frozenset(
    {
        "declaration", "expression_statement", "return_statement", "condition_clause",
        "field_initializer", "assignment_expression", "update_expression", "binary_expression",
        "comma_expression", "call_expression",
    }
)  # fmt: skip
_TRANSPARENT = frozenset({"parenthesized_expression", "cast_expression"})
_NOT_COMPUTED = frozenset({"number_literal", "true", "false", "null", "lambda_expression"})
_FUNCTIONS = frozenset({"function_definition", "lambda_expression"})


class CSource:
    """`accessors` are macros that stand for an element of an array, and that array."""

    def __init__(self, content: bytes, accessors: dict[str, str]) -> None:
        self._accessors = accessors
        self._tree, self._children = _parsed(content)

    def line(self, number: int) -> Line:
        row = number - 1
        statements: list[Node] = []
        for node in self._touching(row):
            if node.type == "compound_statement" and statements and node.start_point.row < row:
                # A lambda's body starts afresh.
                statements = [s for s in statements if not _holds(s, node)]
            elif node.type in _STATEMENTS and not (statements and _holds(statements[-1], node)):
                statements.append(node)
        line = Line("; ".join(_text(node).rstrip(";") for node in statements), [], [])
        for statement in statements:
            _collect(statement, row, line)
        rows = [
            point.row + 1 for node in statements for point in (node.start_point, node.end_point)
        ]
        span = range(min(rows, default=0), max(rows, default=0) + 1)
        return line._replace(terms=list(map(self._through_accessors, line.terms)), span=span)

    def _through_accessors(self, term: Term) -> Term:
        within = tuple(MEMORY if name in self._accessors else name for name in term.within)
        if term.operator == CALL and term.operands[0] in self._accessors:
            term = term._replace(operator=MEMORY, operands=(self._accessors[term.operands[0]],))
        return term._replace(within=within)

    def signature(self, line: int) -> Signature | None:
        functions = [node for node in self._touching(line - 1) if node.type in _FUNCTIONS]
        declarator = functions[-1].child_by_field_name("declarator") if functions else None
        while declarator and not declarator.child_by_field_name("parameters"):
            declarator = _inner_declarator(declarator)
        listed = declarator and declarator.child_by_field_name("parameters")
        if not (declarator and listed):
            return self._misread_signature(line)
        name = _text(listed.prev_named_sibling).rpartition(" ")[2] or "lambda"
        return Signature(name, _parameter_names(listed))

    def _misread_signature(self, line: int) -> Signature | None:
        """After a macro such as `BOUNDS(256)`, a heading is read as a call, and then a block."""
        for node in self._touching(line - 1):
            heading = node.prev_named_sibling if node.type == "compound_statement" else node
            body = heading and heading.next_named_sibling
            is_heading = heading and heading.type == "expression_statement"
            if heading and is_heading and body and body.type == "compound_statement":
                name, _, listed = _text(heading).partition("(")
                if name.strip().isidentifier() and not re.search("[(<=]|/[/*]", listed):
                    pieces = listed.split(",")
                    names = ["".join(identifiers(p.partition("[")[0])[1:][-1:]) for p in pieces]
                    return Signature(name.strip(), names) if all(names) else None
        return None

    def _touching(self, row: int) -> Iterator[Node]:
        """Outermost first, then left to right."""
        pending = [self._tree.root_node]
        while pending:
            node = pending.pop()
            yield node
            if node.id not in self._children:
                self._children[node.id] = node.named_children
            children = self._children[node.id]
            first = bisect_left(children, row, key=lambda child: child.end_point.row)
            last = bisect_left(children, row + 1, key=lambda child: child.start_point.row)
            pending += reversed(children[first:last])


@lru_cache(maxsize=64)
def _parsed(content: bytes) -> tuple[Tree, dict[int, list[Node]]]:
    """The tree, and by id the children of the nodes visited so far. A file's kernels share both."""
    return Parser(Language(tree_sitter_cuda.language())).parse(content), {}


def _parameter_names(listed: Node) -> list[str]:
    """A parameter that has no name gets an empty one."""
    names = [""] if listed.named_children else []
    for node in listed.children:
        if node.type == ",":
            names.append("")
        elif node.is_named and node.type != "comment":
            # A macro before the type leaves the tree in pieces, of which the last has the name.
            declarator = node.child_by_field_name("declarator") or (node if node.is_error else None)
            names[-1] = "".join(identifiers(_declared(declarator).partition("[")[0])[-1:])
    return names


class _Part(NamedTuple):
    """A node still to be read, and what its `Term` takes from around it."""

    node: Node
    target: str | None = None
    is_stored: bool = False
    within: tuple[str, ...] = ()


def _collect(statement: Node, row: int, line: Line) -> None:
    """Add a statement's terms and assignments to `line`. Generated code is too deep to recurse."""
    pending = [_Part(statement)]
    while pending:
        node, target, is_stored, within = pending.pop()
        node = _bare(node)
        if node.type in ("init_declarator", "assignment_expression"):
            pending += _assignment(node, row, line)
            continue
        operator, operands = _operation(node)
        if node.type == "update_expression":
            target = operands[0]
            line.assignments.append(Assignment(target, _text(node), STEP))
        if operator:
            columns = _columns(node, row)
            term = Term(
                operator, _text(node), operands, columns, target, is_stored, _order(node), within
            )
            line.terms.append(term)
        if operator in (MEMORY, CALL):
            within = (*within, operands[0] if operator == CALL else MEMORY)
        pending += (_Part(child, within=within) for child in reversed(_evaluated_children(node)))


def _evaluated_children(node: Node) -> list[Node]:
    if node.type == "compound_statement":
        return []  # a lambda's body has statements of its own
    children = node.named_children
    if node.type == "call_expression" and children[0].type == "field_expression":
        # In `p->push(x)`, `p->push` is no reference to memory, but `p` may hold one.
        return [*children[0].named_children[:1], *children[1:]]
    return children


def _assignment(node: Node, row: int, line: Line) -> list[_Part]:
    """Note an assignment, and return its parts that are still to be read."""
    left = node.child_by_field_name("left")
    value = node.child_by_field_name("value") or node.child_by_field_name("right")
    if value is None:
        return []
    target = _text(left) if left else _declared(node.child_by_field_name("declarator"))
    operator = _text(node.child_by_field_name("operator")).removesuffix("=")
    if operator:
        text = f"{target} {operator} {_text(value)}"
        operands = (target, _text(_bare(value)))
        line.terms.append(
            Term(operator, text, operands, _columns(node, row), target, order=_order(node))
        )
        line.assignments.append(Assignment(target, text, operator))
    elif _bare(value).type not in _NOT_COMPUTED:
        line.assignments.append(Assignment(target, _text(value), _operation(_bare(value))[0]))
    parts = [_Part(value, None if operator else target)]
    return [*parts, _Part(left, is_stored=not operator)] if left else parts


def _order(node: Node) -> tuple[int, int]:
    return node.end_byte, -node.start_byte


def _operation(node: Node) -> tuple[str, tuple[str, ...]]:
    def field(name: str) -> str:
        child = node.child_by_field_name(name)
        return _text(child and _bare(child))

    match node.type, field("operator"):
        case "binary_expression", operator:
            return operator, (field("left"), field("right"))
        case ("subscript_expression", _) | ("field_expression", "->") | ("pointer_expression", "*"):
            return MEMORY, (field("argument"),)
        case "unary_expression" | "update_expression", operator:
            return operator[:1], (field("argument"),)
        case "conditional_expression", _:
            return "?", (field("consequence"), field("alternative"))
        case "call_expression", _:
            return CALL, (field("function"),)
    return "", ()


def _columns(node: Node, row: int) -> tuple[int, ...]:
    """clang points at an operator, and at the start of anything else."""
    point = (node.child_by_field_name("operator") or node).start_point
    return (point.column + 1,) if point.row == row and node.type == "binary_expression" else ()


def _bare(node: Node) -> Node:
    while node.type in _TRANSPARENT and node.named_children:
        node = node.named_children[-1]
    return node


def _inner_declarator(node: Node) -> Node | None:
    inner = node.child_by_field_name("declarator")
    if inner is None and node.type.endswith("_declarator") and node.named_children:
        return node.named_children[-1]
    return inner


def _declared(declarator: Node | None) -> str:
    while declarator and (inner := _inner_declarator(declarator)):
        declarator = inner
    return _text(declarator)


def _holds(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def _text(node: Node | None) -> str:
    return one_line((node.text or b"").decode(errors="replace")) if node else ""
