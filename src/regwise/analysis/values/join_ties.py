"""Which PTX register a word is where paths meet, given the ties of the words that reach it."""

from collections.abc import Callable

from regwise.analysis.values.alignment import Alignment, Link
from regwise.analysis.values.ptx_graph import Definition
from regwise.sass.words import Source, Word, are_all_followed


def tie_join(both: Alignment, word: Word, link_of: Callable[[Word], Link | None]) -> Link | None:
    origins = [origin for origin in word.origins() if origin.source is not Source.ENTRY]
    computed = [origin for origin in origins if origin.source is Source.COMPUTED]
    links = list(filter(None, map(link_of, computed)))
    is_known = len(links) == len(computed) and all(link.certain for link in links)
    is_known &= are_all_followed(origins)
    for node in both.nodes[word.index] if _is_guarded_write(both, word) else ():
        if node.instruction.opcode == "selp":
            definition = Definition(node, node.results[0])
            return Link(*definition, "result", both.is_read_as(word, definition, on_its_line=False))
    if links and len(links) == len(origins) and len({link[:3] for link in links}) == 1:
        return links[0]._replace(certain=is_known)
    if carriers := _carriers(both, word, links):
        return Link(*carriers[0], "result", certain=is_known and bool(links))
    if not links:
        return None
    return max(links, key=lambda link: link.node.instruction.line)._replace(certain=False)


def _is_guarded_write(both: Alignment, word: Word) -> bool:
    return word in both.words.written[word.index].values()


def _carriers(both: Alignment, word: Word, links: list[Link]) -> list[Definition]:
    """PTX joins by writing a register several times. These hold all the origins, best first."""
    wanted = {link.definition for link in links if link.definition}
    sizes: dict[Definition, int] = {}
    for reader in both.readers(word):
        for last in (d for node in both.nodes[reader] for d in both.graph.rejoined_in(node)):
            roots = both.graph.roots_of_all(last)
            if wanted and wanted <= roots.keys():
                sizes[last] = len(roots)
        if sizes:
            break
    return sorted(sizes, key=sizes.__getitem__)
