"""The user's source as text: enough to point at a word, and to edit a copy.

This is no parser. A wrong caret costs little, and every edit is compiled before it is advised.
"""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from regwise.model.finding import Excerpt
from regwise.storage.text import printable, read_text

_NOT_CODE = re.compile(r"""//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n]){1,4}'""")
_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.MULTILINE)
_BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|<[^<>]*>")
_TYPE = r"(?!(?:return|else|do|case|goto|if|for|while|switch)\b)(?:[\w:]+[\s*&]+)+"
_BEFORE_A_DECLARED_NAME = re.compile(rf"\s*{_TYPE}(?:\w+\s*(?:=[^,]*)?,[^;]*?(?<=,)[\s*&]*)?")
_AFTER_A_DECLARED_NAME = re.compile(r"\s*(?:[=;,\[({)]|:(?!:)|__attribute__)")
_OPERATORS = tuple("+-/%|^=?")
_NO_FUNCTION = re.compile(r"\b(?:struct|class|union|namespace|enum|extern)\b[^()]*$")
_OUTLIVING = re.compile(
    r"\b(?:__shared__|__constant__|__device__|static|extern|typedef|__local|__constant)\b"
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_LONGEST_STATEMENT = 2000


class Span(NamedTuple):
    source: Source
    start: int
    end: int

    @property
    def code(self) -> str:
        """With comments, strings and directives blanked."""
        return self.source.code[self.start : self.end]

    @property
    def words(self) -> str:
        """On one line, to quote in a sentence."""
        return " ".join(printable(self.code).split())

    @property
    def line(self) -> int:
        return bisect.bisect_right(self.source.line_starts, self.start)

    @property
    def position(self) -> int:
        """Among the arguments or the parameters that it is one of."""
        return _flattened(self.source.head_before(self.start).code).count(",")

    def find_all(self, pattern: str | re.Pattern[str]) -> Iterator[Span]:
        for found in re.compile(pattern).finditer(self.source.code, self.start, self.end):
            yield Span(self.source, *found.span())

    def find(self, pattern: str | re.Pattern[str]) -> Span | None:
        return next(self.find_all(pattern), None)

    def word(self, name: str) -> Span | None:
        return self.find(rf"\b{re.escape(name)}\b")

    def identifiers(self) -> Iterator[Span]:
        """Without the names of members."""
        return self.find_all(r"(?<![\w.])(?<!->)[A-Za-z_]\w*")

    def subscripts(self) -> Iterator[tuple[Span, Span]]:
        """For each `s.a[i][j]`: its `s`, and the whole of it."""
        for root in self.identifiers():
            end = last = root.end
            while step := re.match(
                r"\s*(?:(\[)|(?:\.|->)\s*\w+)", self.source.code[end : end + 80]
            ):
                end += step.end()
                if step[1]:
                    end = last = self.source.closing(end - 1) + 1
            if last > root.end:
                yield root, Span(self.source, root.start, last)

    def excerpt(self, label: str | None) -> Excerpt:
        """Its first line, with blanks closed up."""
        text, starts = self.source.text, self.source.line_starts
        first, last = starts[self.line - 1], starts[self.line]
        before, inside, after = (
            re.sub(r"\s+", " ", printable(text[start:end]))
            for start, end in (
                (first, self.start),
                (self.start, min(self.end, last)),
                (self.end, last),
            )
        )
        before = before.lstrip()
        end = len(before) + len(inside.rstrip())
        return Excerpt(
            text=(before + inside + after).rstrip(), start=len(before), end=end, label=label
        )


class Declaration(NamedTuple):
    name: Span
    head: Span
    """What stands before the name: its type, and any names that share it."""
    is_parameter: bool

    @property
    def tail(self) -> Span:
        """What follows the name, to the end of the statement."""
        source = self.name.source
        return Span(source, self.name.end, max(source.code.find(";", self.name.end), self.name.end))

    @property
    def loop(self) -> Span | None:
        """The `for` whose counter it is."""
        before = Span(self.head.source, max(self.head.start - 80, 0), self.head.start)
        return before.find(r"\bfor(?=\s*\(\s*$)")

    @property
    def is_array(self) -> bool:
        return self.tail.code.lstrip().startswith("[")

    @property
    def is_indirect(self) -> bool:
        """A pointer or a reference. An array parameter is one too."""
        own = re.sub(r"\b(?:const|__restrict(?:__)?)\b", "", self.head.code).rstrip()
        return own.endswith(("*", "&")) or (self.is_parameter and self.is_array)

    @property
    def is_automatic(self) -> bool:
        """It has storage of its own, for one call of a function."""
        within = self.is_parameter or self.name.source.is_in_function(self.name.start)
        return within and not _OUTLIVING.search(self.head.code)


class Source:
    def __init__(self, path: str) -> None:
        self.path = path
        # An edited copy must have the same bytes in its strings.
        self.text = read_text(Path(path), "surrogateescape")
        self.code = _DIRECTIVE.sub(_blank, _NOT_CODE.sub(_blank, self.text))
        self._declarations: dict[str, list[tuple[Declaration, int]]] = {}
        ends = (found.end() for found in re.finditer("\n", self.text))
        self.line_starts = [0, *ends, len(self.text) + 1]

    def statement(self, line: int, column: int = 0) -> Span | None:
        """From that place to the end of its line, or of a statement that runs on.

        Compilers count `column` in bytes.
        """
        if not 0 < line < len(self.line_starts):
            return None
        first, stop = self.line_starts[line - 1], self.line_starts[line] - 1
        written = self.text[first:stop].encode(errors="surrogateescape")
        skipped = written[: column - 1] if 0 < column <= len(written) else b""
        start = first + len(skipped.decode(errors="surrogateescape"))
        # What an inlined function returns is credited to its closing brace.
        if self.code.startswith("}", start):
            start = max(first, self.head_before(len(self.code[:start].rstrip()) - 1).start)
        text = self.code[start:stop]
        start, end = stop - len(text.lstrip()), start + len(text.rstrip())
        if start >= end:
            return None
        if self.code[end - 1] not in ";{}":
            rest = re.compile("[;{}]").search(self.code, end, end + _LONGEST_STATEMENT)
            end = rest.end() if rest else end
        return Span(self, start, end)

    def closing(self, opening: int) -> int:
        """The bracket that matches, or the end of the file."""
        return self._brackets.get(opening, len(self.code) - 1)

    def block_around(self, offset: int) -> Span | None:
        """The innermost pair of braces."""
        for opening in reversed(self._braces[: bisect.bisect_left(self._braces, offset)]):
            if self.closing(opening) >= offset:
                return Span(self, opening, self.closing(opening) + 1)
        return None

    def is_in_function(self, offset: int) -> bool:
        block = self.block_around(offset)
        return block is not None and not _NO_FUNCTION.search(self.head_before(block.start).code)

    def head_before(self, offset: int) -> Span:
        """Back to the start of the statement, or of the parentheses that are still open."""
        start, depth = offset, 0
        while start > max(offset - _LONGEST_STATEMENT, 0):
            character = self.code[start - 1]
            depth += (character in ")]") - (character in "([")
            if depth < 0 or (character in ";{}" and not depth):
                break
            start -= 1
        return Span(self, offset - len(self.code[start:offset].lstrip()), offset)

    def declaration(self, name: str, use: int) -> Declaration | None:
        """Of what `name` means at the offset `use`."""
        if name not in self._declarations:
            mentions = Span(self, 0, len(self.code)).find_all(rf"(?<![\w.]){re.escape(name)}\b")
            found = filter(None, map(self.declared_at, mentions))
            self._declarations[name] = [(each, self.scope_end(each)) for each in found][::-1]
        return next((d for d, end in self._declarations[name] if d.name.start <= use <= end), None)

    def scope_end(self, declaration: Declaration) -> int:
        if declaration.is_parameter:
            body = re.compile("[;{]").search(self.code, declaration.name.end)
            return self.closing(body.start()) if body and body[0] == "{" else 0
        if loop := declaration.loop:
            heading_end = self.closing(self.code.index("(", loop.end))
            body = re.compile("[;{]").search(self.code, heading_end)
            if body and body[0] == "{":
                return self.closing(body.start())
        block = self.block_around(declaration.name.start)
        return block.end if block else len(self.code)

    def declared_at(self, name: Span) -> Declaration | None:
        """None if this mention of the name is a use."""
        if not _AFTER_A_DECLARED_NAME.match(self.code, name.end):
            return None
        head = self.head_before(name.start)
        opener = self.code[max(head.start - 400, 0) : head.start].rstrip()
        is_parameter = opener.endswith("(") and not re.search(r"\bfor\s*\($", opener)
        if opener.endswith("[") or head.code.rstrip().endswith(_OPERATORS):
            return None
        flat = _flattened(head.code)
        if is_parameter:
            if self.is_in_function(name.start) and not re.search(r"\][\w\s]*\($", opener):
                return None  # an argument of a call, unless of a lambda's heading
            flat = flat.rpartition(",")[2].lstrip()
            head = Span(self, name.start - len(flat), name.start)
        if not _BEFORE_A_DECLARED_NAME.fullmatch(flat):
            return None
        return Declaration(name, head, is_parameter)

    @cached_property
    def _brackets(self) -> dict[int, int]:
        pairs = {}
        pending: dict[str, list[int]] = {closer: [] for closer in _CLOSERS.values()}
        for found in re.finditer(r"[][(){}]", self.code):
            if found[0] in _CLOSERS:
                pending[_CLOSERS[found[0]]].append(found.start())
            elif pending[found[0]]:
                pairs[pending[found[0]].pop()] = found.start()
        return pairs

    @cached_property
    def _braces(self) -> list[int]:
        return sorted(opening for opening in self._brackets if self.code[opening] == "{")


class Edit(NamedTuple):
    span: Span
    text: str

    @classmethod
    def before(cls, span: Span, text: str) -> Edit:
        return cls(span._replace(end=span.start), text)


def apply_edits(edits: list[Edit]) -> dict[Path, bytes]:
    """The new contents, by resolved path."""
    texts: dict[Source, str] = {}
    for span, new in sorted(set(edits), key=lambda edit: -edit.span.start):
        text = texts.get(span.source, span.source.text)
        texts[span.source] = text[: span.start] + new + text[span.end :]
    return {Path(s.path).resolve(): t.encode(errors="surrogateescape") for s, t in texts.items()}


def _flattened(code: str) -> str:
    """With what stands in brackets blanked."""
    while (flatter := _BRACKETED.sub(_blank, code)) != code:
        code = flatter
    return code


def _blank(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", found[0])
