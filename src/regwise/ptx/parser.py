"""PTX text to a `Module`.

Only the outline is read at once. A body, a section or a table is parsed when first used, so one
kernel of a large module costs little more than its own text. `lexer` and `limits` state the limits.
"""

import re
from functools import partial

from msgspec.structs import replace

from regwise.model.errors import RegwiseError
from regwise.ptx.declarations import (
    DECLARATION_STARTS,
    parse_declaration,
    parse_pragma,
    parse_source_file,
)
from regwise.ptx.fragments import parse_fragment, parse_with_undeclared_registers
from regwise.ptx.lexer import END, Span, Tokens, without_comments
from regwise.ptx.limits import refuse_huge_declarations
from regwise.ptx.operands import parse_integer
from regwise.ptx.scopes import Scope
from regwise.ptx.statements import parse_statements
from regwise.ptx.syntax import Alias, Block, Directive, Function, Module, ModuleItem, Section

_FUNCTION_HEADER = re.compile(r"\.(?:entry|func)\b[^;{]*+(\{?)")
_ELLIPSIS = re.compile(r"^[ \t]*+(?:\.{3,}+|…)[ \t\r]*+$", re.MULTILINE)
_REMARKS = (".metadata_section", ".nv_intermediate_source_section")
"""OpenCL's attributes as text, and the code that the PTX was made from. Neither changes code."""
_VERSION = re.compile(r"(\d{1,3})\.(\d{1,3})")


def parse(text: str, origin: str = "the PTX") -> Module:
    """Read a module or a pasted fragment. `origin` names the text in errors.

    Bare instructions become one kernel named `fragment`.
    """
    span = without_comments(text, origin)
    refuse_huge_declarations(span.text, origin)
    if not span.text or span.text.isspace():
        raise RegwiseError(f"{origin} is empty", help="`nvcc -ptx FILE.cu` writes PTX")
    has_header = ".version" in span.text
    if not has_header:
        span = span._replace(text=_ELLIPSIS.sub("", span.text))
        if not any(match[1] for match in _FUNCTION_HEADER.finditer(span.text)):
            return Module(None, (), None, (parse_fragment(span),))
    return _ModuleParser(span, has_header).parse()


class _ModuleParser:
    def __init__(self, span: Span, has_header: bool) -> None:
        self.tokens = Tokens.outline(span, may_be_cut=not has_header)
        self.parse_body = parse_statements if has_header else parse_with_undeclared_registers
        self.header = Module(None, (), None, ())

    def parse(self) -> Module:
        items: list[ModuleItem] = []
        while (token := self.tokens.peek()) != END:
            if token in DECLARATION_STARTS:
                declared = parse_declaration(self.tokens, Scope())
                items += (self._with_body(d) if isinstance(d, Function) else d for d in declared)
            elif token in _REMARKS:
                self.tokens.take()
                self.tokens.take_group()
            elif not self._header_directive() and not self.tokens.accept(";"):
                items.append(self._directive(token))
        return replace(self.header, items=tuple(items))

    def _header_directive(self) -> bool:
        tokens = self.tokens
        if tokens.peek() == ".version" and self.header.version:
            raise tokens.error("a second module starts here", "put each in a file of its own")
        if tokens.accept(".version"):
            match = _VERSION.fullmatch(tokens.peek())
            if not match:
                raise tokens.unexpected("a version such as 8.0")
            tokens.take()
            self.header = replace(self.header, version=(int(match[1]), int(match[2])))
        elif not self.header.target and tokens.accept(".target"):
            self.header = replace(self.header, target=tokens.separated(tokens.take_name))
        elif tokens.accept(".address_size"):
            self.header = replace(self.header, address_size=parse_integer(tokens))
        else:
            return False
        return True

    def _directive(self, token: str) -> ModuleItem:
        tokens = self.tokens
        if token == ".file":
            return parse_source_file(tokens)
        if token == ".pragma":
            return parse_pragma(tokens)
        if tokens.accept(".target"):
            return Directive("target", tokens.separated(tokens.take_name))
        if tokens.accept(".loc"):
            return Directive("loc", tuple(parse_integer(tokens) for _ in range(3)))
        if tokens.accept(".alias"):
            name = tokens.take_name()
            tokens.expect(",")
            return Alias(name, tokens.take_name())
        if tokens.accept(".section"):
            name = tokens.take()
            contents = tokens.take_group()
            if contents is None:
                raise tokens.unexpected("`{`")
            return Section(name, Block(partial(parse_statements, contents)))
        raise tokens.unexpected(
            "a function, a variable or a directive",
            help="give a whole PTX file, whole functions, or bare instructions alone",
        )

    def _with_body(self, function: Function) -> Function:
        if span := self.tokens.take_group():
            declared = function.returns + function.params
            return replace(function, body=Block(partial(self.parse_body, span, declared)))
        # A declaration needs no `;` if another follows it.
        if not self.tokens.accept(";") and not self.tokens.peek().startswith("."):
            raise self.tokens.unexpected(f"the body of {function.name} or `;`")
        return function
