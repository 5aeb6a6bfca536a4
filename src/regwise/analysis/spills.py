"""Spills by name, and an estimate of whether they cost time.

How often a loop runs is not known without running it, so each level counts for eight passes, as in
most register allocators. Library routines are left out of the estimate, since their loops are slow
paths, and so are functions that the kernel never calls.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter

from msgspec.structs import replace

from regwise.analysis.grouping import Group, group_values
from regwise.analysis.holders import first_made
from regwise.analysis.local_memory import Access
from regwise.analysis.places import Places
from regwise.analysis.values import Spill, Values
from regwise.model.report import DepthTraffic, Impact, Place, Spilled
from regwise.sass.program import Step

_PASSES = 8
_LIKELY_SHARE = 0.05
_POSSIBLE_SHARE = 0.01


class SpillWeights:
    def __init__(self, values: Values, accesses: Sequence[Access], places: Places) -> None:
        self._values, self._places = values, places
        self._unreached = values.program.unreached
        self._accesses = [access for access in accesses if access.kind != "other"]
        self._spills = self._by_depth(access.step for access in self._accesses)
        self._code = self._by_depth(values.steps())

    @property
    def impact(self) -> Impact | None:
        if not self._accesses:
            return None
        share = _weight(self._spills) / _weight(self._code)
        if share >= _LIKELY_SHARE:
            return "likely"
        return "possible" if share >= _POSSIBLE_SHARE else "unlikely"

    @property
    def why(self) -> str | None:
        if not self._spills:
            if any(
                access.step.body.function.symbol in self._unreached for access in self._accesses
            ):
                return "they are in code that this kernel never calls, or in library routines"
            return "all are in library routines, mostly on slow paths" if self._accesses else None
        depth = max(self._spills, key=lambda depth: self._spills[depth] * _PASSES**depth)
        counts = f"{self._spills[depth]:,} of the {self._code[depth]:,} instructions"
        if depth:
            return f"they are {counts} at loop depth {depth}"
        if max(self._code) == 0:
            return f"they are {counts}, and there is no loop"
        rest = "few are" if max(self._spills) else "none is"
        return f"they are {counts} outside loops, and {rest} in a loop"

    def by_name(self) -> tuple[Spilled, ...]:
        total = sum(_cost(Spill(access, access.transfer.size)) for access in self._accesses)
        spilled = group_values(self._values.spilled)
        rows = [self._row(g, [s for v in g.values for s in v.spills], total) for g in spilled]
        saves = [Spill(a, a.transfer.size) for a in self._accesses if a.is_save]
        if saves:
            group = Group("a caller's registers, saved by its callee", (), [], True, "unnamed")
            rows.append(self._row(group, saves, total))
        return tuple(sorted(rows, key=lambda row: (-row.share, row.label)))

    def _row(self, group: Group, spills: list[Spill], total: int) -> Spilled:
        stores = [spill for spill in spills if spill.access.transfer.is_store]
        loads = [spill for spill in spills if not spill.access.transfer.is_store]
        stored, loaded = _instructions_by_depth(stores), _instructions_by_depth(loads)
        return Spilled(
            label=group.label,
            names=group.names,
            kind=group.kind,
            certain=group.certain,
            guesses=group.guesses,
            ptx=group.ptx,
            count=group.distinct or len(stores),
            made=first_made(group.values, self._places),
            store_bytes=sum(spill.size_bytes for spill in stores),
            load_bytes=sum(spill.size_bytes for spill in loads),
            by_depth=tuple(
                DepthTraffic(loop_depth=depth, stores=stored[depth], loads=loaded[depth])
                for depth in sorted(stored + loaded, reverse=True)
            ),
            share=round(sum(map(_cost, spills)) / total, 6),
            reloaded=self._reloaded(group, loads),
        )

    def _reloaded(self, group: Group, loads: list[Spill]) -> Place | None:
        """A refill has the line of its neighbour, so the line that then reads it says more."""
        hottest = max(
            loads, key=lambda s: (s.access.step.loop_depth, -s.access.step.number), default=None
        )
        if hottest is None:
            return None
        refill = hottest.access.step
        carried = (value for value in group.values if any(s is hottest for s in value.spills))
        uses = (self._values.next_use(value, refill) for value in carried)
        place = self._places.of_step(next(filter(None, uses), refill))
        return replace(place, loop_depth=refill.loop_depth)

    def _by_depth(self, steps: Iterable[Step]) -> Counter[int]:
        depths: Counter[int] = Counter()
        for function, own in groupby(steps, attrgetter("body.function")):
            if not function.is_library_routine and function.symbol not in self._unreached:
                depths.update(step.loop_depth for step in own)
        return depths


def _instructions_by_depth(spills: Iterable[Spill]) -> Counter[int]:
    steps = (spill.access.step for spill in spills)
    distinct = {(step.body.function.symbol, step.number): step.loop_depth for step in steps}
    return Counter(distinct.values())


def _weight(counts: Counter[int]) -> int:
    return sum(count * int(_PASSES**depth) for depth, count in counts.items())


def _cost(spill: Spill) -> int:
    return spill.size_bytes * int(_PASSES**spill.access.step.loop_depth)
