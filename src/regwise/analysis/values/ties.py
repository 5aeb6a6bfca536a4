"""Which PTX definition each word of machine code is.

The line table credits every machine instruction to a PTX line, but that is only where it came
from. The word may be a step in a long expansion, an address that ptxas split off a load, one lane
of several loads merged under the first one's line, or a counter of ptxas's own. So the line only
proposes. A tie is certain when the data flow of the two programs agrees with it:

- nothing else that leaves the line is computed from the word, so it is not a step on the way;
- a machine instruction reads it whose own PTX reads that definition;
- for integers, which ptxas rearranges freely, the word is made from that definition's operands,
  all of them and nothing else, and no constant has moved between it and a load's offset.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from typing import Literal, NamedTuple

from regwise.analysis.values.ptx_graph import Definition, Node, PtxGraph
from regwise.ptx.syntax import Register
from regwise.ptx.types import register_slots
from regwise.sass.moves import address_offset, bank_address
from regwise.sass.syntax import Instruction
from regwise.sass.words import Source, Word, Words

Role = Literal["result", "address", "part"]

_LOADS = frozenset({"LD", "LDG", "LDS", "LDL", "LDC", "ULDC", "LDCU"})
_MEMORY = _LOADS | {"ST", "STG", "STS", "STL"}
_ARITHMETIC = frozenset(
    {
        "FADD",
        "FMUL",
        "FFMA",
        "DADD",
        "DMUL",
        "DFMA",
        "HADD2",
        "HMUL2",
        "HFMA2",
        "FADD2",
        "FMUL2",
        "FFMA2",
    }
)
_MATRIX = {f"{kind}MMA" for kind in ("H", "D", "I", "B", "Q", "O", "HG", "IG", "QG", "BG")}
_IN_ONE_STEP = {
    **dict.fromkeys(["add", "sub", "mul", "fma", "mad", "neg", "abs"], _ARITHMETIC),
    **dict.fromkeys(["mma", "wgmma"], _MATRIX),
    **dict.fromkeys(["min", "max"], frozenset({"FMNMX", "HMNMX2"})),
    "ldmatrix": {"LDSM"},
    "shfl": {"SHFL"},
    "mov": {"S2R", "S2UR"},
}
"""By PTX opcode, the machine instructions that are the whole of it."""
_REARRANGED = frozenset(
    ["add", "sub", "mul", "mad", "shl", "shr", "and", "or", "xor", "not", "neg", "cvta"]
)
_NARROW = frozenset({"U8", "S8", "U16", "S16"})
_INTEGER_TYPE = re.compile(r"[sub]\d+(x\d)?")
_READERS_ASKED = 24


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


class Ties:
    """`parameters` has the kernel's parameter loads by their address in constant bank 0."""

    def __init__(self, words: Words, graph: PtxGraph, parameters: dict[int, Definition]) -> None:
        self._words, self._graph, self._parameters = words, graph, parameters
        self._lines = [instruction.ptx_line or 0 for instruction in words.instructions]
        self._line_of = self._lines.__getitem__
        self._nodes = [graph.at_line.get(line, ()) for line in self._lines]
        """By machine instruction, as are the lines."""
        computed = (word for word in words.all if word.source is Source.COMPUTED)
        self._leaving_their_line = dict.fromkeys(filter(self._leaves_its_line, computed))
        self._steps = self._find_steps()
        self.links: dict[Word, Link] = {}
        joins = [word for word in words.all if word.source is Source.JOIN]
        for word in words.all:
            if word.source is not Source.JOIN and (link := self._of_made(word)):
                self.links[word] = link
        for word in joins:
            if link := self._of_join(word):
                self.links[word] = link
        for word in words.all:
            # An accumulator's first zero is nothing but the accumulator.
            if word not in self.links and word.joins and not word.readers:
                joined = (self.links.get(join) for join in islice(word.family(), _READERS_ASKED))
                if link := next(filter(None, joined), None):
                    self.links[word] = link

    def _readers(self, word: Word) -> Iterable[int]:
        """Its own first, then those of the joins that it goes into."""
        if not word.joins:
            return word.readers[:_READERS_ASKED]
        family = islice(word.family(), _READERS_ASKED)
        return (reader for each in family for reader in each.readers[:_READERS_ASKED])

    def _leaves_its_line(self, word: Word) -> bool:
        return any(map(self._lines[word.index].__ne__, map(self._line_of, self._readers(word))))

    def _find_steps(self) -> set[Word]:
        """Words from which another word of the same line is made, one that leaves the line."""
        steps: set[Word] = set()
        pending = list(dict.fromkeys(word.index for word in self._leaving_their_line))
        for index in pending:
            for word in self._inputs_on_line(index):
                if word not in steps:
                    steps.add(word)
                    pending.append(word.index)
        return steps

    def _inputs_on_line(self, index: int) -> list[Word]:
        """A slow path is given the fast path's result to correct, which is no less a result."""
        if self._words.instructions[index].opcode == "CALL":
            return []
        lines, read = self._lines, self._words.read[index].values()
        return [w for w in read if lines[w.index] == lines[index] and w.source is Source.COMPUTED]

    def _is_read_as(self, word: Word, definition: Definition, *, on_its_line: bool) -> bool:
        for reader in self._readers(word):
            for node in self._nodes[reader]:
                if definition in node.cone and (on_its_line or node is not definition.node):
                    return True
        return False

    def _of_made(self, word: Word) -> Link | None:
        nodes = self._nodes[word.index]
        instruction = self._words.instructions[word.index]
        if word.source is Source.BANK:
            bank, offset = bank_address(instruction.operands[1]) or (None, 0)
            if bank == 0 and (found := self._parameters.get(offset + 4 * word.lane)):
                return Link(*found, "result", certain=True)
        if word.source is Source.ENTRY or (nodes and nodes[0].instruction.opcode == "call"):
            return self._by_readers(word, "param")
        if word.source is Source.BANK and not any(node.is_load() for node in nodes):
            return self._of_constant(word, nodes) or self._by_readers(word, "const")
        if word.source is Source.LITERAL:
            return self._of_constant(word, nodes)
        links = [self._of_computed(word, n) for n in nodes if _may_come_from(instruction.opcode, n)]
        if len(links) > 1:
            # Inline assembly puts several instructions on a line.
            sure = [link for link in links if link.certain]
            return sure[0] if len(sure) == 1 else (sure or links)[-1]._replace(certain=False)
        return links[0] if links else None

    def _of_constant(self, word: Word, nodes: Sequence[Node]) -> Link | None:
        """Equal constants share a register, whatever variables they were."""
        for node in nodes:
            if node.instruction.opcode == "mov" and not node.reads and node.results:
                definition = Definition(node, node.results[0])
                if self._is_read_as(word, definition, on_its_line=False):
                    return Link(*definition, "result", certain=word.source is Source.BANK)
        return None

    def _by_readers(self, word: Word, space: str) -> Link | None:
        """Arguments, results of calls and constants get the line of whatever is beside them."""
        fitting: dict[Definition, None] | None = None
        for reader in word.readers[:_READERS_ASKED]:
            cones = (d for node in self._nodes[reader] for d in node.cone)
            if loads := {d: None for d in cones if d.node.is_load(space)}:
                fitting = loads if fitting is None else {d: None for d in loads if d in fitting}
        if fitting is None or len(fitting) != 1:
            return None
        return Link(*next(iter(fitting)), "result", certain=False)

    def _of_computed(self, word: Word, node: Node) -> Link:
        opcode = self._words.instructions[word.index].opcode
        if node.is_load() and opcode in _LOADS:
            return self._of_load(word, node)
        is_whole = opcode in _IN_ONE_STEP.get(node.instruction.opcode, ())
        if node.address and not is_whole and self._is_address(word):
            base = node.address.base
            return Link(node, base if isinstance(base, Register) else None, "address", False)
        register, exact = self._result_in_lane(word, node)
        if register is None or _is_only_an_operand(self._words.instructions[word.index], node):
            return Link(node, next(iter(node.results), None), "part", certain=False)
        definition = Definition(node, register)
        if not is_whole and (word in self._steps or not self._leaves_its_line(word)):
            # Where ptxas unrolls a loop, one line's result is the next copy's operand.
            repeats = node.instruction.opcode in _REARRANGED and definition in node.cone
            return Link(node, register, "result" if repeats else "part", certain=False)
        certain = exact and self._is_read_as(word, definition, on_its_line=is_whole)
        if certain and not is_whole and node.instruction.opcode in _REARRANGED:
            certain = self._has_the_same_inputs(word, node) and self._keeps_offsets(word, register)
        return Link(node, register, "result", certain)

    def _is_address(self, word: Word) -> bool:
        """On the line of a load, anything that is not made from what was loaded."""
        makers = (
            self._words.instructions[w.index] for w in (word, *self._inputs_on_line(word.index))
        )
        return not any("[" in o and "c[" not in o[:3] for maker in makers for o in maker.operands)

    def _result_in_lane(self, word: Word, node: Node) -> tuple[Register | None, bool]:
        """Also whether the lanes of the two instructions correspond."""
        if len(node.results) == 1 and node.results[0].type != "pred":
            return node.results[0], True
        lanes = [result for result in node.results for _ in range(register_slots(result.type))]
        if not lanes:
            return None, False
        count = len(self._words.made[word.index])
        if lanes[0] == lanes[-1] or count == len(lanes):
            return lanes[min(word.lane, len(lanes) - 1)], True
        read = (r for r in lanes if self._is_read_as(word, Definition(node, r), on_its_line=False))
        return next(read, lanes[word.lane % len(lanes)]), False

    def _of_load(self, word: Word, node: Node) -> Link:
        own = _lanes_of(node)
        if not own:
            return self._of_narrow_load(word, node)
        size, first = 4 * len(self._words.made[word.index]), min(own)
        lanes, starts = own, [first]
        if list(own) != list(range(first, first + size, 4)):
            # Merged with its neighbours, or cut down to the elements that are used.
            merged = (other for other in self._graph.neighbours(node) if not other.has_code)
            lanes = {at: d for other in merged for at, d in _lanes_of(other).items()} | own
            starts = self._windows(word.index, lanes, range(first - size + 4, max(own) + 4, 4))
        found = lanes.get(starts[0] + 4 * word.lane)
        if found is None:
            return Link(node, own[first].register, "part", certain=False)
        certain = len(starts) == 1 and self._is_read_as(word, found, on_its_line=True)
        return Link(*found, "result", certain)

    def _of_narrow_load(self, word: Word, node: Node) -> Link:
        """One word may hold several elements of 8 or 16 bits."""
        if not node.results:
            return Link(node, None, "part", certain=False)
        definition = Definition(node, node.results[0])
        modifiers = self._words.instructions[word.index].modifiers
        is_alone = len(node.results) == 1 and not _NARROW.isdisjoint(modifiers)
        certain = is_alone and self._is_read_as(word, definition, on_its_line=True)
        return Link(*definition, "result", certain)

    def _windows(self, index: int, lanes: dict[int, Definition], starts: range) -> list[int]:
        """The offsets at which the machine's load may start: those its readers best bear out."""
        stated = address_offset(self._words.instructions[index])

        def support(start: int) -> tuple[int, bool]:
            pairs = ((word, lanes.get(start + 4 * word.lane)) for word in self._words.made[index])
            count = sum(self._is_read_as(word, d, on_its_line=True) for word, d in pairs if d)
            return count, start == stated

        scores = {start: support(start) for start in starts}
        best = max(scores.values())
        return [start for start, score in scores.items() if score == best]

    def _has_the_same_inputs(self, word: Word, node: Node) -> bool:
        line = node.instruction.line
        lines: set[int] = set()
        pending = [word]
        for each in pending:
            for read in self._words.read[each.index].values():
                if read.source is Source.COMPUTED and self._lines[read.index] == line:
                    pending += [read] if read not in pending else []
                else:
                    origins = read.origins()
                    if not _are_all_followed(origins):
                        return False
                    made = (w for w in origins if w.source is Source.COMPUTED)
                    lines.update(self._line_of_origin(w) for w in made)
        in_cone = {definition.node.instruction.line for definition in node.cone}
        # The two halves of a 64-bit sum are linked only by the carry.
        is_half = register_slots(node.results[0].type) > len(self._words.made[word.index])
        return lines <= in_cone and (is_half or _is_covered(node, lines, depth=6))

    def _line_of_origin(self, word: Word) -> int:
        link = self.links.get(word)
        return link.node.instruction.line if link else self._lines[word.index]

    def _keeps_offsets(self, word: Word, register: Register) -> bool:
        """A merged access starts at its lowest element, which may be below the line's own."""
        for reader in word.readers[:_READERS_ASKED]:
            instruction = self._words.instructions[reader]
            size = (
                16 if "128" in instruction.modifiers else 8 if "64" in instruction.modifiers else 4
            )
            for node in self._nodes[reader] if instruction.opcode in _MEMORY else ():
                if node.address and node.address.base == register:
                    below = node.address.offset - address_offset(instruction)
                    if not 0 <= below <= max(size - max(node.element_bytes, 4), 0):
                        return False
        return True

    def _of_join(self, word: Word) -> Link | None:
        origins = [origin for origin in word.origins() if origin.source is not Source.ENTRY]
        computed = [origin for origin in origins if origin.source is Source.COMPUTED]
        links = [self.links[origin] for origin in computed if origin in self.links]
        is_known = len(links) == len(computed) and all(link.certain for link in links)
        is_known &= _are_all_followed(origins)
        for node in self._nodes[word.index] if self._is_guarded_write(word) else ():
            if node.instruction.opcode == "selp":
                definition = Definition(node, node.results[0])
                return Link(
                    *definition, "result", self._is_read_as(word, definition, on_its_line=False)
                )
        if links and len(links) == len(origins) and len({link[:3] for link in links}) == 1:
            return links[0]._replace(certain=is_known)
        if carriers := self._carriers(word, links):
            return Link(*carriers[0], "result", certain=is_known and bool(links))
        if not links:
            return None
        return max(links, key=lambda link: link.node.instruction.line)._replace(certain=False)

    def _is_guarded_write(self, word: Word) -> bool:
        return word in self._words.written[word.index].values()

    def _carriers(self, word: Word, links: list[Link]) -> list[Definition]:
        """PTX joins by writing a register several times. These hold all the origins, best first."""
        wanted = {link.definition for link in links if link.definition}
        sizes: dict[Definition, int] = {}
        for reader in self._readers(word):
            for definition in (d for node in self._nodes[reader] for d in node.cone):
                siblings = self._graph.all_of(definition)
                if len(siblings) > 1 and siblings[-1] not in sizes:
                    roots = self._graph.roots(siblings)
                    if wanted and wanted <= roots.keys():
                        sizes[siblings[-1]] = len(roots)
            if sizes:
                break
        return sorted(sizes, key=sizes.__getitem__)


def _are_all_followed(origins: list[Word]) -> bool:
    return all(origin.source is not Source.JOIN for origin in origins)


def _lanes_of(load: Node) -> dict[int, Definition]:
    """By the offset of each word that it loads. Empty for elements of less than a word."""
    words = range(0, load.element_bytes - 3, 4)
    return {offset + byte: result for offset, result in load.loaded() for byte in words}


def _may_come_from(opcode: str, node: Node) -> bool:
    """What ptxas makes up itself takes the line of its neighbour, whatever that is."""
    if node.instruction.opcode in ("add", "sub", "mul", "fma", "mad"):
        return opcode != "P2R" and (opcode in _ARITHMETIC) != _is_integer(node)
    return opcode != "P2R"


def _is_only_an_operand(instruction: Instruction, node: Node) -> bool:
    """A product that is folded into its readers may leave a factor, or a negated one, behind."""
    if node.instruction.opcode not in ("mul", "shl") or not _is_integer(node):
        return False
    is_sum = instruction.opcode.removeprefix("U") in ("IADD3", "VIADD", "IADD")
    is_negation = "MOV" in instruction.modifiers
    return is_negation or (is_sum and "wide" in node.instruction.modifiers)


def _is_integer(node: Node) -> bool:
    return _has_integer_type(node.instruction.modifiers)


@cache
def _has_integer_type(modifiers: tuple[str, ...]) -> bool:
    return any(map(_INTEGER_TYPE.fullmatch, modifiers))


def _is_covered(node: Node, lines: set[int], depth: int) -> bool:
    """Whether every operand comes from one of these lines, or from constants."""
    return depth > 0 and all(
        any(
            maker.instruction.line in lines
            or not maker.reads
            or maker.is_load("param")
            or ((maker.is_copy or not maker.has_code) and _is_covered(maker, lines, depth - 1))
            for maker, _ in reaching[:4]
        )
        for reaching in node.inputs
    )
