"""Entries gathered under their source lines.

ptxas interleaves the code of many lines, so a listing by address would have to name a new line at
almost every instruction. Instead the lines come in the order of the source, each inlined call
followed by the lines of what it calls, and only the code of one line is in order of address.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from regwise.listing.entries import Chain, Entry, Ptx, users_part
from regwise.listing.records import Records
from regwise.listing.sources import Sources
from regwise.model.listing import Passage, Row
from regwise.sass.syntax import Position

_LONGEST_GAP = 4
"""So many lines without code are shown between two that have some: the rest of a statement."""


class Arranger:
    """The methods take the entries of one function."""

    def __init__(self, records: Records, sources: Sources) -> None:
        self._records, self._sources = records, sources

    def by_source(self, entries: Iterable[Entry]) -> Iterator[Passage]:
        groups: dict[Chain, list[Entry]] = {}
        for entry in entries:
            groups.setdefault(users_part(entry.chain), []).append(entry)
        previous: Chain = ()
        for chain in sorted(groups):
            for skipped in _between(previous, chain):
                if self._sources.line(skipped[-1]).text:
                    yield self._passage(skipped, [])
            yield self._passage(chain, _merged(groups[chain]))
            previous = chain

    def by_address(self, entries: Sequence[Entry]) -> Iterator[Passage]:
        """For a few instructions whose order is the point."""
        for chain, run in groupby(_merged(entries), key=lambda entry: users_part(entry.chain)):
            yield self._passage(chain, list(run))

    def _passage(self, chain: Chain, entries: Sequence[Entry]) -> Passage:
        rows = []
        for _, group in groupby(entries, key=lambda entry: entry.ptx and id(entry.ptx.instruction)):
            run = list(group)
            machine = tuple(self._records.of_step(entry.step) for entry in run if entry.step)
            rows.append(Row(run[0].ptx and self._records.of_ptx(run[0].ptx), machine))
        return Passage(
            source=tuple(map(self._sources.line, chain)),
            live=max(
                (instruction.live for row in rows for instruction in row.machine), default=None
            ),
            rows=tuple(rows),
        )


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


def _between(earlier: Chain, later: Chain) -> Iterator[Chain]:
    """The few lines that lie between two chains, at the depth where those part."""
    for depth, (first, second) in enumerate(zip(earlier, later, strict=False)):
        if first != second:
            if first.file == second.file and second.line - first.line <= _LONGEST_GAP + 1:
                for line in range(first.line + 1, second.line):
                    yield (*later[:depth], Position(first.file, line))
            return
