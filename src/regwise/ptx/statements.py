"""The grammar of bodies and sections."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from regwise.ptx.declarations import (
    DECLARATION_STARTS,
    parse_declaration,
    parse_header_directives,
    parse_parameters,
    parse_pragma,
    parse_source_file,
)
from regwise.ptx.lexer import END, MAX_NESTING, Span, Tokens
from regwise.ptx.operands import DATA_TYPES, parse_integer, parse_operand
from regwise.ptx.scopes import Scope
from regwise.ptx.syntax import (
    Arguments,
    Brace,
    Data,
    Directive,
    Function,
    Instruction,
    Label,
    Location,
    Operand,
    Prototype,
    Statement,
    Symbol,
    Targets,
    Variable,
)

MAX_INLINE_DEPTH = 256  # a longer chain of call sites loses its outer ones

_OPCODE = re.compile(r"[a-z_][\w.:]*")
_NAMES_LABELS = frozenset({"bra", "brx", "call"})


def parse_statements(span: Span, declared: Iterable[Variable] = ()) -> list[Statement]:
    """The statements of a span in which `declared` are already known."""
    return _BodyParser(span, declared).parse()


class _BodyParser:
    def __init__(self, span: Span, declared: Iterable[Variable]) -> None:
        self.tokens = Tokens.of(span)
        self.statements: list[Statement] = []
        self.module_scope = Scope()
        self.scope = Scope(0)
        self.scope_count = 1
        self.location: Location | None = None
        self.latest_at: dict[tuple[int, int, int], tuple[Location, int]] = {}  # with its depth
        self.targets_left = len(self.tokens.items)  # that `.branchtargets L<n>` may still name
        self.label_users: list[tuple[int, Scope]] = []
        self.opcodes: dict[str, tuple[str, tuple[str, ...]]] = {}
        for variable in declared:
            self.scope.declare(variable)

    def parse(self) -> list[Statement]:
        tokens = self.tokens
        while (token := tokens.peek()) != END:
            if tokens.peek(1) == ":":
                self._labelled()
            elif token[0] == ".":
                self._directive(token)
            elif token in ("{", "}"):
                self._brace(token)
            elif not tokens.accept(";"):
                self._instruction()
        for index, scope in self.label_users:
            self.statements[index] = _with_labels(self.statements[index], scope)
        return self.statements

    def _instruction(self) -> None:
        tokens = self.tokens
        line = tokens.line
        guard = parse_operand(tokens, self.scope) if tokens.accept("@") else None
        opcode, modifiers = self.opcodes.get(tokens.peek()) or self._new_opcode()
        tokens.position += 1
        if tokens.peek().startswith("."):
            modifiers += tuple(self._spaced_modifiers())
        operands = tokens.separated(self._call_operand) if opcode == "call" else self._operands()
        if not tokens.accept(";"):
            raise tokens.unexpected(f"`,` or `;` in the `{opcode}` of line {line}")
        if opcode in _NAMES_LABELS:
            self.label_users.append((len(self.statements), self.scope))
        self.statements.append(Instruction(opcode, modifiers, operands, guard, self.location, line))

    def _new_opcode(self) -> tuple[str, tuple[str, ...]]:
        token = self.tokens.peek()
        if not _OPCODE.fullmatch(token):
            raise self.tokens.unexpected("an instruction, a label or a directive")
        opcode, *modifiers = token.split(".")
        self.opcodes[token] = opcode, tuple(modifiers)
        return self.opcodes[token]

    def _spaced_modifiers(self) -> Iterator[str]:
        while self.tokens.peek().startswith("."):
            yield self.tokens.take()[1:]

    def _operands(self) -> tuple[Operand, ...]:
        tokens, scope = self.tokens, self.scope
        items, position = tokens.items, tokens.position
        if items[position] == ";":
            return ()
        operands = []
        while True:
            # Most operands are one register.
            token = items[position]
            if items[position + 1] in (",", ";") and token[0] == "%" and token != "%":
                operand = scope.resolve(token)
                position += 1
            else:
                tokens.position = position
                operand = parse_operand(tokens, scope)
                position = tokens.position
            operands.append(operand)
            if items[position] != ",":
                tokens.position = position
                return tuple(operands)
            position += 1

    def _call_operand(self) -> Operand:
        self._hoist_line_marks()
        operand: Operand
        if self.tokens.accept("("):
            self._hoist_line_marks()
            is_empty = self.tokens.peek() == ")"
            operand = Arguments(() if is_empty else self.tokens.separated(self._call_argument))
            self.tokens.expect(")")
        else:
            operand = self.scope.resolve(self.tokens.take_name())
        self._hoist_line_marks()
        return operand

    def _call_argument(self) -> Operand:
        self._hoist_line_marks()
        operand = parse_operand(self.tokens, self.scope)
        self._hoist_line_marks()
        return operand

    def _hoist_line_marks(self) -> None:
        """Put before a call the labels and `.loc`s that clang leaves inside it."""
        while True:
            if self.tokens.peek() == ".loc":
                self._location()
            elif self.tokens.peek(1) == ":":
                self._labelled()
            else:
                return

    def _brace(self, token: str) -> None:
        if token == "{":
            if self.scope.depth == MAX_NESTING:
                raise self.tokens.error(f"scopes are nested deeper than the limit of {MAX_NESTING}")
            self.scope = Scope(self.scope_count, self.scope)
            self.scope_count += 1
            self.statements.append(Brace.OPEN)
        elif self.scope.parent:  # a fragment may close a scope that it never opened
            self.scope = self.scope.parent
            self.statements.append(Brace.CLOSE)
        self.tokens.take()

    def _labelled(self) -> None:
        tokens = self.tokens
        line = tokens.line
        if tokens.peek() in self.scope.labels:
            raise tokens.error(f"the label `{tokens.peek()}` is defined twice")
        symbol = Symbol(tokens.take_name(), self.scope.number)
        tokens.expect(":")
        self.scope.labels.add(symbol.name)
        if tokens.accept(".callprototype"):
            returns = parse_parameters(tokens)
            tokens.expect("_")
            params, directives = parse_parameters(tokens), parse_header_directives(tokens)
            tokens.expect(";")
            self.statements.append(Prototype(symbol, returns, params, directives, line))
        elif tokens.peek() in (".branchtargets", ".calltargets"):
            kind = tokens.take()[1:]
            targets = tuple(target for run in tokens.separated(self._targets) for target in run)
            tokens.expect(";")
            self.label_users.append((len(self.statements), self.scope))
            self.statements.append(Targets(symbol, kind, targets, line))
        else:
            self.statements.append(Label(symbol, line))

    def _targets(self) -> list[Symbol]:
        name = self.tokens.take_name()
        if not self.tokens.accept("<"):
            return [Symbol(name)]
        count = parse_integer(self.tokens)
        self.targets_left -= count
        if self.targets_left < 0:
            raise self.tokens.error(f"`{name}<{count}>` names more labels than the function has")
        self.tokens.expect(">")
        return [Symbol(f"{name}{number}") for number in range(count)]

    def _directive(self, token: str) -> None:
        tokens = self.tokens
        if token == ".loc":
            self._location()
        elif tokens.accept(".loc_intermediate"):  # a place in a section that is not kept
            self._place()
        elif token in DATA_TYPES:
            tokens.take()
            if tokens.peek() == ";":
                raise tokens.unexpected("a value")
            self.statements.append(Data(token[1:], self._operands()))
        elif token.partition("::")[0] in DECLARATION_STARTS:
            self._declaration()
        elif token == ".pragma":
            self.statements.append(parse_pragma(tokens))
        elif token == ".file":
            self.statements.append(parse_source_file(tokens))
        elif tokens.accept(".target"):
            self.statements.append(Directive("target", tokens.separated(tokens.take_name)))
        else:
            raise tokens.error(f"`{token[:40]}` is not a directive that a function may hold")

    def _declaration(self) -> None:
        for declared in parse_declaration(self.tokens, self.scope):
            if isinstance(declared, Function):
                self.tokens.expect(";")
            else:
                self.scope.declare(declared)
            self.statements.append(declared)

    def _location(self) -> None:
        tokens = self.tokens
        tokens.expect(".loc")
        place = self._place()
        function, caller, depth = None, None, 0
        while tokens.peek() == "," and tokens.peek(1) in ("function_name", "inlined_at"):
            tokens.take()
            if tokens.take() == "function_name":
                function = parse_operand(tokens, self.module_scope)
            else:
                # The call site is the latest `.loc` at that place, which may be inlined too.
                site = self._place()
                caller, depth = self.latest_at.get(site, (None, 0))
                if caller is None or depth == MAX_INLINE_DEPTH:
                    caller, depth = Location(*site), 0
        self.location = Location(*place, function, caller)
        self.latest_at[place] = self.location, depth + 1
        self.statements.append(self.location)

    def _place(self) -> tuple[int, int, int]:
        return parse_integer(self.tokens), parse_integer(self.tokens), parse_integer(self.tokens)


def _with_labels(statement: Statement, scope: Scope) -> Statement:
    if isinstance(statement, Targets):
        return replace(statement, targets=tuple(map(scope.resolve_label, statement.targets)))
    assert isinstance(statement, Instruction)
    operands = (scope.resolve_label(o) if isinstance(o, Symbol) else o for o in statement.operands)
    return replace(statement, operands=tuple(operands))
