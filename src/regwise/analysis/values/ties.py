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
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import islice

from regwise.analysis.values.alignment import READERS_ASKED, Alignment, Link
from regwise.analysis.values.integer_ties import has_the_same_inputs, keeps_offsets
from regwise.analysis.values.join_ties import tie_join
from regwise.analysis.values.load_ties import LOADS, tie_load
from regwise.analysis.values.ptx_graph import Definition, Node, PtxGraph
from regwise.ptx.syntax import Register
from regwise.ptx.types import register_slots
from regwise.sass.moves import bank_address
from regwise.sass.syntax import Instruction
from regwise.sass.words import Source, Word, Words

_ARITHMETIC = {
    precision + operation + packing
    for precision, packing in [("F", ""), ("D", ""), ("H", "2"), ("F", "2")]
    for operation in ("ADD", "MUL", "FMA")
}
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
_INTEGER_TYPE = re.compile(r"[sub]\d+(x\d)?")


class Ties:
    """`parameters` has the kernel's parameter loads by their address in constant bank 0."""

    def __init__(self, words: Words, graph: PtxGraph, parameters: dict[int, Definition]) -> None:
        self._words, self._parameters = words, parameters
        self._both = Alignment(words, graph)
        self._of_made = cache(self._tie_made)
        self._of_join = cache(lambda word: tie_join(self._both, word, self._of_made))
        self._steps_on = cache(self._find_steps)
        self._computing: defaultdict[int, list[int]] = defaultdict(list)
        for index in words.computing:
            self._computing[self._both.lines[index]].append(index)

    def link(self, word: Word) -> Link | None:
        link = self._of_join(word) if word.source is Source.JOIN else self._of_made(word)
        if link is None and word.joins and not word.readers:
            # An accumulator's first zero is nothing but the accumulator.
            joins = islice(word.family(), 1, READERS_ASKED)
            return next(filter(None, map(self._of_join, joins)), None)
        return link

    def _find_steps(self, line: int) -> set[Word]:
        """Words from which another word of the same line is made, one that leaves the line."""
        steps: set[Word] = set()
        made, leaves = self._words.made, self._both.leaves_its_line
        pending = [index for index in self._computing[line] if any(map(leaves, made[index]))]
        for index in pending:
            for word in self._both.inputs_on_line(index):
                if word not in steps:
                    steps.add(word)
                    pending.append(word.index)
        return steps

    def _line_of_result(self, word: Word) -> int:
        """That of its instruction, but for a lane of merged loads and the result of a call."""
        nodes = self._both.nodes[word.index]
        is_call = bool(nodes) and nodes[0].instruction.opcode == "call"
        opcode = self._words.instructions[word.index].opcode
        is_load = opcode in LOADS and all(node.is_load() for node in nodes)
        if (is_call or is_load) and (link := self._of_made(word)):
            return link.node.instruction.line
        return self._both.lines[word.index]

    def _tie_made(self, word: Word) -> Link | None:
        nodes = self._both.nodes[word.index]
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
                if self._both.is_read_as(word, definition, on_its_line=False):
                    return Link(*definition, "result", certain=word.source is Source.BANK)
        return None

    def _by_readers(self, word: Word, space: str) -> Link | None:
        """Arguments, results of calls and constants get the line of whatever is beside them."""
        fitting: dict[Definition, None] | None = None
        for reader in word.readers[:READERS_ASKED]:
            cones = (d for node in self._both.nodes[reader] for d in node.cone)
            if loads := {d: None for d in cones if d.node.is_load(space)}:
                fitting = loads if fitting is None else {d: None for d in loads if d in fitting}
        if fitting is None or len(fitting) != 1:
            return None
        return Link(*next(iter(fitting)), "result", certain=False)

    def _of_computed(self, word: Word, node: Node) -> Link:
        opcode = self._words.instructions[word.index].opcode
        if node.is_load() and opcode in LOADS:
            return tie_load(self._both, word, node)
        is_whole = opcode in _IN_ONE_STEP.get(node.instruction.opcode, ())
        if node.address and not is_whole and self._is_address(word):
            base = node.address.base
            return Link(node, base if isinstance(base, Register) else None, "address", False)
        register, exact = self._result_in_lane(word, node)
        if register is None or _is_only_an_operand(self._words.instructions[word.index], node):
            return Link(node, next(iter(node.results), None), "part", certain=False)
        definition = Definition(node, register)
        if not is_whole and (self._is_step(word) or not self._both.leaves_its_line(word)):
            # Where ptxas unrolls a loop, one line's result is the next copy's operand.
            repeats = node.instruction.opcode in _REARRANGED and definition in node.cone
            return Link(node, register, "result" if repeats else "part", certain=False)
        certain = exact and self._both.is_read_as(word, definition, on_its_line=is_whole)
        if certain and not is_whole and node.instruction.opcode in _REARRANGED:
            certain = has_the_same_inputs(self._both, word, node, self._line_of_result)
            certain = certain and keeps_offsets(self._both, word, register)
        return Link(node, register, "result", certain)

    def _is_step(self, word: Word) -> bool:
        return word in self._steps_on(self._both.lines[word.index])

    def _is_address(self, word: Word) -> bool:
        """On the line of a load, anything that is not made from what was loaded."""
        words = word, *self._both.inputs_on_line(word.index)
        makers = (self._words.instructions[each.index] for each in words)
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
        read = (
            r for r in lanes if self._both.is_read_as(word, Definition(node, r), on_its_line=False)
        )
        return next(read, lanes[word.lane % len(lanes)]), False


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
