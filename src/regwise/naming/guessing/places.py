"""The lines of source that an instruction came from."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from regwise.model.names import Name, Relation
from regwise.naming.dataflow import inline_chain
from regwise.naming.source.files import Sources, is_toolkit_header
from regwise.naming.source.terms import Line
from regwise.naming.wording import make_name
from regwise.ptx.syntax import Instruction, Location

_LVALUE = re.compile(r"[A-Za-z_][\w.]*(\[.*\][\w.]*)?")


class Place(NamedTuple):
    sites: tuple[tuple[int, int], ...]  # file and line: the call sites, and then the place
    location: Location
    line: Line


class Places:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    def all(self, instruction: Instruction) -> Iterator[Place]:
        """Innermost first. The toolkit's headers are passed over unless there is nothing else."""
        chain = inline_chain(instruction.location)
        sites = tuple((location.file, location.line) for location in chain)
        paths = self._sources.paths
        own = [n for n, at in enumerate(chain) if not is_toolkit_header(paths.get(at.file, ""))]
        for depth in reversed(own or range(len(chain))):
            if line := self._sources.line(*sites[depth]):
                yield Place(sites[: depth + 1], chain[depth], line)

    def innermost(self, instruction: Instruction) -> Place | None:
        return next(self.all(instruction), None)

    def location(self, instruction: Instruction) -> Location | None:
        place = self.innermost(instruction)
        return place.location if place else instruction.location

    def name(
        self,
        text: str,
        location: Location | None,
        relation: Relation = "is",
        *,
        is_variable: bool = False,
    ) -> Name:
        is_variable = is_variable and bool(_LVALUE.fullmatch(text))
        if not (location and location.line):
            return make_name(text, "variable" if is_variable else "expression", relation)
        signature = self._sources.signature(location.file, location.line)
        return make_name(
            text,
            "variable" if is_variable else "expression",
            relation,
            function=signature.name if signature else None,
            file=self._sources.paths.get(location.file),
            line=location.line,
        )
