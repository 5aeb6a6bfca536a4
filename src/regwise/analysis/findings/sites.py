"""Where in the user's code to point, for an instruction or for a function."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from regwise.analysis.findings.source import Declaration, Source, Span
from regwise.analysis.places import Places
from regwise.model.finding import Excerpt
from regwise.model.kernel import Kernel
from regwise.model.report import Place
from regwise.naming.source.files import is_toolkit_header
from regwise.ptx.syntax import Function, Instruction, Location, Module
from regwise.sass.program import Step
from regwise.storage.memo import until_changed
from regwise.toolchain.demangle import bare_name


class Site(NamedTuple):
    file: str | None = None
    line: int | None = None
    excerpt: Excerpt | None = None

    @classmethod
    def of(cls, span: Span, label: str | None = None) -> "Site":
        return cls(span.source.path, span.line, span.excerpt(label))

    def __str__(self) -> str:
        return f"{Path(self.file).name}:{self.line}" if self.file else "an unknown line"


class Heading(NamedTuple):
    """A function's definition, up to its body."""

    whole: Span
    name: Span

    def parameters(self) -> list[Declaration]:
        """Those that have a name."""
        source = self.name.source
        opening = source.code.find("(", self.name.end, self.whole.end)
        inside = Span(source, opening, source.closing(opening) + 1)
        words = inside.find_all(r"\w+(?=\s*(?:\[[^\]]*\]\s*)*[,)=])")
        return [found for word in words if (found := source.declared_at(word))]


_read_source = until_changed(Source)


class Sites:
    """Source is read only if it was just compiled: what PTX or a cubin names may have changed."""

    def __init__(
        self,
        kernel: Kernel,
        module: Module | None,
        places: Places,
        steps_by_line: Mapping[int, Sequence[Step]],
    ) -> None:
        self._has_source = kernel.has_source and not kernel.is_python
        self._places = places
        self._steps_by_line = steps_by_line
        files = module.paths if module else {}
        self._paths = {n: p for n, p in files.items() if not is_toolkit_header(p)}
        self._sources: dict[str, Source | None] = {}

    def statements(self, instruction: Instruction) -> list[Span]:
        """The user's statement that it comes from, then each call that it was inlined through."""
        spans = map(self._statement, self._own(instruction.location))
        return [span for span in spans if span]

    def of(self, instruction: Instruction, label: str | None = None, word: str = "") -> Site:
        """The caret goes under the pattern `word`, if the statement has it."""
        if statements := self.statements(instruction):
            found = (each for span in statements if word for each in span.find_all(word))
            uses = (each for each in found if not each.source.declared_at(each))
            return Site.of(next(uses, statements[0]), label)
        if location := next(self._own(instruction.location), None):
            return Site(self._paths[location.file], location.line)
        if steps := self._steps_by_line.get(instruction.line):
            return self.of_step(steps[0], label)
        return self.of_place(self._places.in_ptx("", instruction.line, 0), label)

    def of_step(self, step: Step, label: str | None = None) -> Site:
        return self.of_place(self._places.of_step(step), label)

    def statement_of(self, step: Step) -> Span | None:
        return self.statement_at(self._places.of_step(step))

    def statement_at(self, place: Place) -> Span | None:
        return self.statement_in(place.file, place.line or 0) if place.file else None

    def statement_in(self, file: str, line: int, column: int = 0) -> Span | None:
        source = self._source(file)
        return source.statement(line, column) if source else None

    def of_place(self, place: Place, label: str | None = None) -> Site:
        if span := self.statement_at(place):
            return Site.of(span, label)
        if not place.text:
            return Site(place.file, place.line)
        excerpt = Excerpt(text=place.text, start=0, end=len(place.text), label=label)
        return Site(place.file, place.line, excerpt)

    def of_function(self, function: Function | None, label: str | None, word: str = "") -> Site:
        """The caret goes under the pattern `word` of its heading, or else under its name."""
        if function is None:
            return Site()
        if heading := self.heading(function):
            return Site.of((word and heading.whole.find(word)) or heading.name, label)
        if location := next(self._own(function.location), None):
            return Site(self._paths[location.file], location.line)
        return self.of_place(self._places.in_ptx("", function.line, 0), label)

    def heading(self, function: Function) -> Heading | None:
        """A function's first line record is of the line that has its name; clang's, of its `{`."""
        location = next(self._own(function.location), None)
        line = self._statement(location) if location else None
        if line is None:
            return None
        word = rf"\b{re.escape(bare_name(function.name))}(?=\s*[(<])"
        from_its_start = line._replace(start=line.source.head_before(line.start).start)
        name = line.find(word) or from_its_start.find(word)
        if name is None:
            return None
        source = name.source
        body = source.code.find("{", source.closing(source.code.find("(", name.end)))
        return Heading(Span(source, source.head_before(name.start).start, body), name)

    def lines_of(self, functions: Sequence[Function]) -> dict[Source, set[int]]:
        """The lines of the user's that left code in these functions."""
        statements = (s for function in functions for s in function.statements)
        lines: dict[int, set[int]] = {}
        for statement in statements:
            for location in self._own(statement) if isinstance(statement, Location) else ():
                lines.setdefault(location.file, set()).add(location.line)
        sources = ((self._source(self._paths[file]), found) for file, found in lines.items())
        return {source: found for source, found in sources if source}

    def _source(self, path: str) -> Source | None:
        if path not in self._sources:
            is_readable = self._has_source and Path(path).is_file()
            self._sources[path] = _read_source(path) if is_readable else None
        return self._sources[path]

    def _statement(self, location: Location) -> Span | None:
        span = self.statement_in(self._paths[location.file], location.line, location.column)
        # nvcc places an `asm` at its last operand.
        if span and (keyword := _asm_around(span)):
            return span._replace(start=keyword.start)
        return span

    def _own(self, location: Location | None) -> Iterator[Location]:
        while location:
            if location.line and location.file in self._paths:
                yield location
            location = location.inlined_at


def _asm_around(span: Span) -> Span | None:
    start = max(span.source.code.rfind(mark, 0, span.start) for mark in ";{}")
    return Span(span.source, start + 1, span.start).find(r"\b(?:asm|__asm__)\b")
