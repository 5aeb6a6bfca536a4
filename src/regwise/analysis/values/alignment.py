"""A function's machine code beside its PTX, line by line."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from regwise.analysis.values.ptx_graph import Definition, Node, PtxGraph
from regwise.ptx.syntax import Register
from regwise.sass.words import Source, Word, Words

Role = Literal["result", "address", "part"]

READERS_ASKED = 24


class Link(NamedTuple):
    node: Node
    register: Register | None
    """Of the result; for an address, the base that it was computed from."""
    role: Role
    certain: bool

    @property
    def definition(self) -> Definition | None:
        is_result = self.role == "result" and self.register
        return Definition(self.node, self.register) if is_result and self.register else None


class Alignment:
    def __init__(self, words: Words, graph: PtxGraph) -> None:
        self.words, self.graph = words, graph
        self.lines = [instruction.ptx_line or 0 for instruction in words.instructions]
        """The PTX line that each machine instruction is credited to."""
        self.nodes: list[Sequence[Node]] = [graph.at_line.get(line, ()) for line in self.lines]
        """The PTX instructions on that line."""
        self._line_of = self.lines.__getitem__

    def readers(self, word: Word) -> Iterable[int]:
        """Its own first, then those of the joins that it goes into."""
        if not word.joins:
            return word.readers[:READERS_ASKED]
        family = islice(word.family(), READERS_ASKED)
        return (reader for each in family for reader in each.readers[:READERS_ASKED])

    def leaves_its_line(self, word: Word) -> bool:
        return any(map(self.lines[word.index].__ne__, map(self._line_of, self.readers(word))))

    def inputs_on_line(self, index: int) -> list[Word]:
        """A slow path is given the fast path's result to correct, which is no less a result."""
        if self.words.instructions[index].opcode == "CALL":
            return []
        lines, read = self.lines, self.words.read[index].values()
        return [w for w in read if lines[w.index] == lines[index] and w.source is Source.COMPUTED]

    def is_read_as(self, word: Word, definition: Definition, *, on_its_line: bool) -> bool:
        for reader in self.readers(word):
            for node in self.nodes[reader]:
                if definition in node.cone and (on_its_line or node is not definition.node):
                    return True
        return False
