"""Text to tokens.

A token is a plain string. An opcode with its modifiers is one token, as is `%tid.x`.
"""

import re
import sys
from collections.abc import Callable
from itertools import repeat
from typing import NamedTuple, Self, TypeVar

from regwise.model.errors import RegwiseError

MAX_CHARACTERS = 256 * 2**20
MAX_NESTING = 64  # of scopes, and of brackets and operators within an operand
END = ""

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|//.*|/\*(?s:.*?)(?:\*/|\Z)|@@DWARF.*|#[ \t]*+(?:line\b|\d).*")
_FOREIGN_TEXT = re.compile(r"\.source_begin(?<=\s.{13})\s.*?(?:\.source_end\b|\Z)", re.DOTALL)
"""Another compiler's intermediate code, which PTX 9.4 may hold as it stands."""
_TOKEN = re.compile(
    rf"""[,;]
    | (?:[A-Za-z_$]|%(?=[\w$])) [\w$]*+ (?:\.\w++(?:::\w++(?::\d++)?)*+)*+
    | (?:\d++\.\d*+|\.\d++(?![a-df-zA-DF-Z])) (?:[eE][-+]?\d++)? | \d++[eE][-+]?\d++ | \d\w*+
    | \.\w++(?:::\w++)*+
    | {_STRING} | << | >> | [<>=!]= | && | \|\| | \S""",
    re.VERBOSE | re.ASCII,
)
_NAME = re.compile(r"[A-Za-z_$%][\w$]*", re.ASCII)
_UP_TO_BRACE = re.compile(rf'(?:[^{{}}"]++|{_STRING})*+')
# Steps over vectors whole, which are most of the braces in a body.
_UP_TO_SCOPE = re.compile(rf'(?:[^{{}}"]++|{_STRING}|\{{[^{{}}"]*+\}})*+')

Item = TypeVar("Item")


class Span(NamedTuple):
    """Comment-free text, and where it came from."""

    text: str
    line: int
    origin: str

    def error(self, line: int, cause: str, help: str | None = None) -> RegwiseError:
        offset = line - self.line
        words = self.text.split("\n", offset + 1)[offset][:200].split()
        excerpt = "".join(c if c.isprintable() else "?" for c in " ".join(words))
        detail = f"{line} | {excerpt}" if excerpt else None
        return RegwiseError(f"{self.origin}, line {line}: {cause}", help=help, detail=detail)


def without_comments(text: str, origin: str) -> Span:
    """The text with every line still in its place."""
    if len(text) > MAX_CHARACTERS:
        raise RegwiseError(
            f"{origin} is larger than the limit of {MAX_CHARACTERS // 2**20} MiB",
            help="compile fewer kernels into one file",
        )
    # Editors add the byte order mark, and fatbins pad with zeros.
    text = text.removeprefix("\ufeff").rstrip("\0")
    text = _FOREIGN_TEXT.sub(lambda found: "\n" * found[0].count("\n"), text)

    def blank(match: re.Match[str]) -> str:
        found = match[0]
        if found.startswith("/*") and not found.endswith("*/", 2):
            line = text.count("\n", 0, match.start()) + 1
            raise Span(text, 1, origin).error(line, "this comment is never closed")
        return found if found[0] == '"' else " " + "\n" * found.count("\n")

    return Span(_COMMENT.sub(blank, text), 1, origin)


def is_name(token: str) -> bool:
    return _NAME.fullmatch(token) is not None


class Tokens:
    """A cursor over the tokens of a span."""

    def __init__(self, span: Span) -> None:
        self.span = span
        self.items: list[str] = []
        self.lines: list[int] = []
        self.position = 0
        self._depth = 0
        self._groups: dict[int, Span] = {}

    @classmethod
    def of(cls, span: Span) -> Self:
        tokens = cls(span)
        tokens._add(span.text, span.line)
        return tokens._finish()

    @classmethod
    def outline(cls, span: Span, *, may_be_cut: bool) -> Self:
        """Tokens outside braces. A group in braces is the one token `{`; see `take_group`."""
        tokens = cls(span)
        text, start, line = span.text, 0, span.line
        while start < len(text):
            brace = _skip(_UP_TO_BRACE, text, start)
            line = tokens._add(text[start : brace + 1], line)
            start = brace + 1
            if text.startswith("{", brace):
                end = _closing_brace(text, start)
                if end == len(text) and not may_be_cut:
                    help = "the file may be truncated; make it again"
                    raise span.error(line, "this `{` is never closed", help)
                tokens._groups[len(tokens.items) - 1] = Span(text[start:end], line, span.origin)
                line += text.count("\n", start, end)
                start = end + 1
        return tokens._finish()

    def _add(self, text: str, first_line: int) -> int:
        for line, content in enumerate(text.split("\n"), first_line):
            found = _TOKEN.findall(content)
            self.items += map(sys.intern, found)
            self.lines += repeat(line, len(found))
        return line

    def _finish(self) -> Self:
        # Spare ends let a parser look ahead with no bounds check.
        self.items += [END] * 3
        self.lines += [self.lines[-1] if self.lines else self.span.line] * 3
        return self

    @property
    def line(self) -> int:
        return self.lines[self.position]

    def peek(self, ahead: int = 0) -> str:
        return self.items[self.position + ahead]

    def take(self) -> str:
        token = self.items[self.position]
        if token == END:
            raise self.error("the text ends in the middle of a statement")
        self.position += 1
        return token

    def accept(self, token: str) -> bool:
        found = self.items[self.position] == token
        self.position += found
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"`{token}`")

    def take_name(self) -> str:
        if not is_name(self.peek()):
            raise self.unexpected("a name")
        return self.take()

    def take_string(self) -> str:
        token = self.peek()
        if len(token) < 2 or token[0] != '"' or token[-1] != '"':
            raise self.unexpected("a string in quotes")
        return self.take()

    def take_group(self) -> Span | None:
        """The text inside the next braces, if `outline` set it aside."""
        group = self._groups.get(self.position)
        self.position += group is not None
        return group

    def separated(self, parse_one: Callable[[], Item]) -> tuple[Item, ...]:
        """One or more items with commas between them."""
        items = [parse_one()]
        while self.accept(","):
            items.append(parse_one())
        return tuple(items)

    def enclosed(self, start: str, parse_one: Callable[[], Item], end: str) -> tuple[Item, ...]:
        self.expect(start)
        items = () if self.peek() == end else self.separated(parse_one)
        self.expect(end)
        return items

    def nested(self) -> Self:
        """A context for each level of an operand, which keeps the parser's recursion bounded."""
        if self._depth == MAX_NESTING:
            raise self.error(f"an operand is nested deeper than the limit of {MAX_NESTING}")
        return self

    def __enter__(self) -> None:
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1

    def error(self, cause: str, help: str | None = None) -> RegwiseError:
        return self.span.error(self.line, cause, help)

    def unexpected(self, wanted: str, help: str | None = None) -> RegwiseError:
        token = self.peek()[:40]
        shown = f"`{token}`" if token.isprintable() else "bytes that are not text"
        return self.error(f"expected {wanted}, found {shown if token else 'nothing more'}", help)


def _skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _closing_brace(text: str, position: int) -> int:
    """Where the group that is open at `position` closes, or the text's length."""
    depth = 1
    while (position := _skip(_UP_TO_SCOPE, text, position)) < len(text):
        depth += 1 if text[position] == "{" else -1
        if depth == 0:
            break
        position += 1
    return position
