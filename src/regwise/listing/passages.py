"""Entries gathered under their source lines.

ptxas interleaves the code of many lines, so a listing by address would have to name a new line at
almost every instruction. Instead the lines come in the order of the source, each inlined call
followed by the lines of what it calls, and only the code of one line is in order of address.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile

from regwise.listing.entries import Chain, Entry, Ptx, users_part
from regwise.listing.records import Records
from regwise.listing.sources import Sources
from regwise.model.listing import Passage, Row
from regwise.sass.syntax import Position

_LONGEST_GAP = 8
"""So many lines without code are shown between two that have some: a loop's head, say."""


class Arranger:
    """The methods take the entries of one function."""

    def __init__(self, records: Records, sources: Sources) -> None:
        self._records, self._sources = records, sources

    def by_source(self, entries: Iterable[Entry]) -> Iterator[Passage]:
        groups: dict[Chain, list[Entry]] = {}
        for entry in entries:
            groups.setdefault(users_part(entry.chain), []).append(entry)
        # nvcc cuts some chains short, and those would otherwise come before the function's head.
        home = next((chain[0].file for chain in groups if chain), None)
        order = sorted(groups, key=lambda chain: (bool(chain) and chain[0].file != home, chain))
        return self._passages([(chain, _merged(groups[chain])) for chain in order], fills_gaps=True)

    def by_address(self, entries: Sequence[Entry]) -> Iterator[Passage]:
        """For a few instructions whose order is the point."""
        runs = groupby(_merged(entries), key=lambda entry: users_part(entry.chain))
        return self._passages([(chain, list(run)) for chain, run in runs], fills_gaps=False)

    def _passages(
        self, groups: Sequence[tuple[Chain, list[Entry]]], *, fills_gaps: bool
    ) -> Iterator[Passage]:
        """Before each group come the calls around it that were not around the one before."""
        outline: list[tuple[Chain, tuple[Row, ...]]] = []
        live: dict[int, int] = {}
        around: list[int] = []
        previous: Chain = ()
        for chain, entries in groups:
            if fills_gaps:
                outline += [(gap, ()) for gap in _between(previous, chain) if self._has_words(gap)]
            shared = min(_common_length(previous, chain), max(len(chain) - 1, 0))
            del around[shared:]
            for length in range(shared + 1, len(chain)):
                around.append(len(outline))
                outline.append((chain[:length], ()))
            around.append(len(outline))
            rows = tuple(self._rows(entries))
            outline.append((chain, rows))
            most = max((code.live for row in rows for code in row.machine), default=0)
            live.update({index: max(live.get(index, 0), most) for index in around})
            previous = chain
        for index, (chain, rows) in enumerate(outline):
            source = tuple(map(self._sources.line, chain))
            yield Passage(source=source, live=live.get(index) or None, rows=rows)

    def _has_words(self, chain: Chain) -> bool:
        return any(map(str.isalnum, self._sources.line(chain[-1]).text or ""))

    def _rows(self, entries: Sequence[Entry]) -> Iterator[Row]:
        for _, group in groupby(entries, key=lambda entry: entry.ptx and id(entry.ptx.instruction)):
            run = list(group)
            machine = tuple(self._records.of_step(entry.step) for entry in run if entry.step)
            yield Row(self._records.of_ptx(run[0].ptx) if run[0].ptx else None, machine)


def _merged(entries: Sequence[Entry]) -> list[Entry]:
    """PTX that left no code goes before the next that did, which has mostly absorbed it."""
    machine = [entry for entry in entries if entry.step]
    first_at: dict[int, int] = {}
    for index, entry in enumerate(machine):
        if entry.ptx:
            first_at.setdefault(_line(entry.ptx), index)
    lines = sorted(first_at)
    keyed = [((index, 1, 0), entry) for index, entry in enumerate(machine)]
    for entry in entries:
        if entry.ptx and not entry.step:
            following = bisect_left(lines, _line(entry.ptx))
            index = first_at[lines[following]] if following < len(lines) else len(machine)
            keyed.append(((index, 0, _line(entry.ptx)), entry))
    return [entry for _, entry in sorted(keyed, key=lambda pair: pair[0])]


def _line(ptx: Ptx) -> int:
    return ptx.instruction.line


def _common_length(first: Chain, second: Chain) -> int:
    pairs = zip(first, second, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _between(earlier: Chain, later: Chain) -> Iterator[Chain]:
    """The few lines that lie between two chains, at the depth where those part."""
    depth = _common_length(earlier, later)
    if depth < min(len(earlier), len(later)):
        first, second = earlier[depth], later[depth]
        if first.file == second.file and second.line - first.line <= _LONGEST_GAP + 1:
            for line in range(first.line + 1, second.line):
                yield (*later[:depth], Position(first.file, line))
