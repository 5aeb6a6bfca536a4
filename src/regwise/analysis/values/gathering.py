"""Which words make up one value. A report asks about few, so a block is done when first needed."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from operator import attrgetter

from regwise.analysis.values.alignment import Link
from regwise.analysis.values.ptx_graph import Definition, PtxGraph
from regwise.analysis.values.ties import Ties
from regwise.analysis.values.value import Value
from regwise.model.names import Name
from regwise.ptx.types import register_slots
from regwise.sass.program import Step
from regwise.sass.words import Source, Word, Words


class Gathering(dict[Word, Value]):
    """The value of any word. `words` and `steps` are by function, in the program's order."""

    def __init__(
        self,
        words: Mapping[str, Words],
        steps: Mapping[str, dict[int, Step]],
        graph: PtxGraph | None,
        parameter_base: int | None,
        naming: Callable[[Link], Name | None],
    ) -> None:
        self._words, self._steps, self._graph, self._naming = words, steps, graph, naming
        self._parameters = _parameters(graph, parameter_base)
        self._ties = cache(self._make_ties)
        self._by_block: dict[str, dict[int, list[Value]]] = {symbol: {} for symbol in words}

    def __missing__(self, word: Word) -> Value:
        self._gather(word.function, self._words[word.function].block_of[word.index])
        value = self.get(word)
        assert value is not None
        return value

    def so_far(self) -> Iterator[Value]:
        """In the order of the code."""
        for blocks in self._by_block.values():
            for block in sorted(blocks):
                yield from blocks[block]

    def all(self) -> list[Value]:
        for symbol, words in self._words.items():
            for block in set(words.body.flow.reachable) - self._by_block[symbol].keys():
                self._gather(symbol, block)
        return list(self.so_far())

    def _make_ties(self, symbol: str) -> Ties | None:
        """A callee that was linked in from another file has lines of other PTX, and gets none."""
        words, graph = self._words[symbol], self._graph
        if graph is None or words.body.function.name not in graph.function_names:
            return None
        return Ties(words, graph, self._parameters)

    def _gather(self, symbol: str, block: int) -> None:
        """Words make one value if they are parts of one PTX result, or of one unknown result."""
        words, ties = self._words[symbol], self._ties(symbol)
        span, index = words.body.flow.blocks[block], attrgetter("index")
        first, end = (bisect_left(words.all, at, key=index) for at in (span.start, span.stop))
        values = self._by_block[symbol][block] = []
        open_values: dict[tuple[object, ...], Value] = {}
        for word in words.all[first:end]:
            link = ties.link(word) if ties else None
            is_join = word.source is Source.JOIN
            if link and link.role != "part":
                key: tuple[object, ...] = (link[:3], is_join)
                room = register_slots(link.register.type) if link.register else 2
            else:
                key, room = (word.index, word.source), 1 if is_join else 2
            value = open_values.get(key)
            if value is None or len(value.words) >= room:
                value = open_values[key] = Value(symbol, self._steps[symbol], link, self._naming)
                values.append(value)
            elif link and not link.certain:
                value.link = link
            value.words.append(word)
            self[word] = value


def _parameters(graph: PtxGraph | None, base: int | None) -> dict[int, Definition]:
    if graph is None or base is None:
        return {}
    return {
        base + offset + byte: definition
        for offset, definition in graph.parameter_loads()
        if definition.node.element_bytes >= 4
        for byte in range(0, definition.node.element_bytes, 4)
    }
