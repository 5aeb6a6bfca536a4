"""Which element a loaded word is, when ptxas has merged loads or cut one down."""

from regwise.analysis.values.alignment import Alignment, Link
from regwise.analysis.values.ptx_graph import Definition, Node
from regwise.sass.moves import address_offset
from regwise.sass.words import Word

LOADS = frozenset({"LD", "LDG", "LDS", "LDL", "LDC", "ULDC", "LDCU"})

_NARROW = frozenset({"U8", "S8", "U16", "S16"})


def tie_load(both: Alignment, word: Word, node: Node) -> Link:
    own = _lanes_of(node)
    if not own:
        return _of_narrow_load(both, word, node)
    size, first = 4 * len(both.words.made[word.index]), min(own)
    lanes, starts = own, [first]
    if list(own) != list(range(first, first + size, 4)):
        # Merged with its neighbours, or cut down to the elements that are used.
        merged = (other for other in both.graph.neighbours(node) if not other.has_code)
        lanes = {at: d for other in merged for at, d in _lanes_of(other).items()} | own
        starts = _windows(both, word.index, lanes, range(first - size + 4, max(own) + 4, 4))
    found = lanes.get(starts[0] + 4 * word.lane)
    if found is None:
        return Link(node, own[first].register, "part", certain=False)
    certain = len(starts) == 1 and both.is_read_as(word, found, on_its_line=True)
    return Link(*found, "result", certain)


def _of_narrow_load(both: Alignment, word: Word, node: Node) -> Link:
    """One word may hold several elements of 8 or 16 bits."""
    if not node.results:
        return Link(node, None, "part", certain=False)
    definition = Definition(node, node.results[0])
    modifiers = both.words.instructions[word.index].modifiers
    is_alone = len(node.results) == 1 and not _NARROW.isdisjoint(modifiers)
    certain = is_alone and both.is_read_as(word, definition, on_its_line=True)
    return Link(*definition, "result", certain)


def _windows(both: Alignment, index: int, lanes: dict[int, Definition], starts: range) -> list[int]:
    """The offsets at which the machine's load may start: those its readers best bear out."""
    stated = address_offset(both.words.instructions[index])

    def support(start: int) -> tuple[int, bool]:
        pairs = ((word, lanes.get(start + 4 * word.lane)) for word in both.words.made[index])
        count = sum(both.is_read_as(word, d, on_its_line=True) for word, d in pairs if d)
        return count, start == stated

    scores = {start: support(start) for start in starts}
    best = max(scores.values())
    return [start for start, score in scores.items() if score == best]


def _lanes_of(load: Node) -> dict[int, Definition]:
    """By the offset of each word that it loads. Empty for elements of less than a word."""
    words = range(0, load.element_bytes - 3, 4)
    return {offset + byte: result for offset, result in load.loaded() for byte in words}
