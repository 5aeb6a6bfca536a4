"""The grammar of declarations and directives, which is the same in a module and in a body."""

from functools import partial

from msgspec.structs import replace

from regwise.ptx.lexer import END, Span, Tokens, is_name
from regwise.ptx.operands import parse_element, parse_integer, parse_operand
from regwise.ptx.scopes import Scope
from regwise.ptx.syntax import (
    Block,
    Directive,
    Function,
    Operand,
    Pointee,
    SourceFile,
    Variable,
)

LINKAGES = frozenset({".extern", ".visible", ".weak", ".common"})
SPACES = frozenset({".reg", ".param", ".local", ".shared", ".const", ".global", ".tex", ".surf"})
FUNCTION_KINDS = frozenset({".entry", ".func"})
_QUALIFIERS = frozenset({".align", ".attribute"})
DECLARATION_STARTS = LINKAGES | SPACES | FUNCTION_KINDS | _QUALIFIERS
_NOT_IN_HEADERS = DECLARATION_STARTS | {".alias", ".file", ".section"}


def parse_declaration(tokens: Tokens, scope: Scope) -> tuple[Function] | tuple[Variable, ...]:
    """Variables up to their `;`, or a function up to its body."""
    linkage = tokens.take()[1:] if tokens.peek() in LINKAGES else None
    if tokens.peek() in FUNCTION_KINDS:
        return (_function_header(tokens, linkage),)
    kind = replace(_variable_kind(tokens, scope.number), linkage=linkage)
    variables = tokens.separated(lambda: _initialised(tokens, _declarator(tokens, kind), scope))
    tokens.expect(";")
    return variables


def parse_parameters(tokens: Tokens) -> tuple[Variable, ...]:
    """A list in parentheses, if one comes next."""
    if tokens.peek() != "(":
        return ()
    return tokens.enclosed("(", lambda: _declarator(tokens, _variable_kind(tokens, 0)), ")")


def parse_header_directives(tokens: Tokens) -> tuple[Directive, ...]:
    """Any name is taken, since each release of PTX adds some."""
    directives = []
    while tokens.peek().startswith(".") and tokens.peek() not in _NOT_IN_HEADERS:
        if tokens.peek() == ".pragma":
            directives.append(parse_pragma(tokens))
            continue
        name = tokens.take()[1:]
        has_arguments = tokens.peek()[:1].isdigit() or tokens.peek().startswith('"')
        arguments = tokens.separated(lambda: _number_or_string(tokens)) if has_arguments else ()
        directives.append(Directive(name, arguments))
    return tuple(directives)


def parse_pragma(tokens: Tokens) -> Directive:
    tokens.expect(".pragma")
    strings = tokens.separated(tokens.take_string)
    tokens.expect(";")
    return Directive("pragma", strings)


def parse_source_file(tokens: Tokens) -> SourceFile:
    tokens.expect(".file")
    number = parse_integer(tokens)
    path = tokens.take_string()[1:-1]
    if tokens.peek().startswith('"'):  # clang may give the folder apart, which ptxas refuses
        name = tokens.take_string()[1:-1]
        path = name if name.startswith("/") else f"{path}/{name}"
    stamp = tokens.separated(lambda: parse_integer(tokens)) if tokens.accept(",") else ()
    return SourceFile(number, path, stamp)


def _number_or_string(tokens: Tokens) -> int | str:
    return tokens.take_string() if tokens.peek().startswith('"') else parse_integer(tokens)


def _function_header(tokens: Tokens, linkage: str | None) -> Function:
    line = tokens.line
    kind = tokens.take()[1:]
    attributes = _attributes(tokens) if tokens.accept(".attribute") else ()
    returns = parse_parameters(tokens)
    name = tokens.take_name()
    params = parse_parameters(tokens)
    directives = parse_header_directives(tokens)
    return Function(kind, name, params, returns, directives, None, linkage, attributes, line)


def _variable_kind(tokens: Tokens, scope: int | None) -> Variable:
    """All that comes before the name."""
    kind = Variable("", "", "", scope, line=tokens.line)
    while tokens.peek() in _QUALIFIERS:
        kind = _qualified(tokens, kind)
    if tokens.peek().partition("::")[0] not in SPACES:
        raise tokens.unexpected("a state space such as `.reg` or `.global`")
    space = tokens.take()[1:]
    if tokens.peek() == "[":  # a constant bank, before PTX 2.2
        space += f"[{_dimension(tokens)}]"
    types = []
    while tokens.peek().startswith("."):
        if tokens.peek() in _QUALIFIERS:
            kind = _qualified(tokens, kind)
        elif tokens.accept(".ptr"):
            target = tokens.take()[1:] if tokens.peek() in SPACES else None
            align = parse_integer(tokens) if tokens.accept(".align") else None
            kind = replace(kind, pointee=Pointee(target, align))
        else:
            types.append(tokens.take()[1:])
    if not types:
        raise tokens.unexpected("a type such as `.b32`")
    return replace(kind, space=space, type=".".join(types))


def _qualified(tokens: Tokens, kind: Variable) -> Variable:
    if tokens.take() == ".align":
        return replace(kind, align=parse_integer(tokens))
    return replace(kind, attributes=_attributes(tokens))


def _attributes(tokens: Tokens) -> tuple[str, ...]:
    def attribute() -> str:
        if not is_name(tokens.peek()[1:]):
            raise tokens.unexpected("an attribute such as `.managed`")
        name = tokens.take()[1:]
        if tokens.peek() != "(":
            return name
        numbers = tokens.enclosed("(", lambda: str(parse_integer(tokens)), ")")
        return f"{name}({','.join(numbers)})"

    return tokens.enclosed("(", attribute, ")")


def _declarator(tokens: Tokens, kind: Variable) -> Variable:
    name = tokens.take_name()
    count = None
    if tokens.accept("<"):
        count = parse_integer(tokens)
        tokens.expect(">")
    dimensions = []
    while tokens.peek() == "[":
        dimensions.append(_dimension(tokens))
    return replace(kind, name=name, count=count, dimensions=tuple(dimensions))


def _dimension(tokens: Tokens) -> int | None:
    tokens.expect("[")
    if tokens.accept("]"):
        return None
    size = parse_integer(tokens)
    tokens.expect("]")
    return size


def _initialised(tokens: Tokens, variable: Variable, scope: Scope) -> Variable:
    if not tokens.accept("="):
        return variable
    if group := tokens.take_group():
        return replace(variable, initializer=Block(partial(_elements, group)))
    return replace(variable, initializer=parse_operand(tokens, scope))


def _elements(span: Span) -> tuple[Operand, ...]:
    tokens, scope = Tokens.of(span), Scope()
    elements = (
        () if tokens.peek() == END else tokens.separated(lambda: parse_element(tokens, scope))
    )
    if tokens.peek() != END:
        raise tokens.unexpected("`,` or `}`")
    return elements
