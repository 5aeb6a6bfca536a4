"""The further proof that a tie to an integer needs, since ptxas rearranges those freely."""

from collections.abc import Callable

from regwise.analysis.values.alignment import READERS_ASKED, Alignment
from regwise.analysis.values.load_ties import LOADS
from regwise.analysis.values.ptx_graph import Node
from regwise.ptx.syntax import Register
from regwise.ptx.types import register_slots
from regwise.sass.moves import address_offset
from regwise.sass.words import Source, Word, are_all_followed

_MEMORY = LOADS | {"ST", "STG", "STS", "STL"}


def has_the_same_inputs(
    both: Alignment, word: Word, node: Node, line_of: Callable[[Word], int]
) -> bool:
    """`line_of` gives the PTX line whose result a word is."""
    line = node.instruction.line
    lines: set[int] = set()
    pending = [word]
    for each in pending:
        for read in both.words.read[each.index].values():
            if read.source is Source.COMPUTED and both.lines[read.index] == line:
                pending += [read] if read not in pending else []
            else:
                origins = read.origins()
                if not are_all_followed(origins):
                    return False
                made = (w for w in origins if w.source is Source.COMPUTED)
                lines.update(
                    line_of(w) if w.index < word.index else both.lines[w.index] for w in made
                )
    in_cone = {definition.node.instruction.line for definition in node.cone}
    # The two halves of a 64-bit sum are linked only by the carry.
    is_half = register_slots(node.results[0].type) > len(both.words.made[word.index])
    return lines <= in_cone and (is_half or _is_covered(node, lines, depth=6))


def keeps_offsets(both: Alignment, word: Word, register: Register) -> bool:
    """A merged access starts at its lowest element, which may be below the line's own."""
    for reader in word.readers[:READERS_ASKED]:
        instruction = both.words.instructions[reader]
        size = 16 if "128" in instruction.modifiers else 8 if "64" in instruction.modifiers else 4
        for node in both.nodes[reader] if instruction.opcode in _MEMORY else ():
            if node.address and node.address.base == register:
                below = node.address.offset - address_offset(instruction)
                if not 0 <= below <= max(size - max(node.element_bytes, 4), 0):
                    return False
    return True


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
