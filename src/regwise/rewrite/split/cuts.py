"""Which legal cuts are worth making, by an estimate from the PTX. The cubins have the last word."""

from bisect import bisect_left
from collections import Counter
from functools import cached_property
from itertools import accumulate

from msgspec import Struct

from regwise.model.errors import PlanError
from regwise.ptx.syntax import Location, Module, Register
from regwise.ptx.types import type_bits
from regwise.rewrite.analyses.boundaries import Boundaries
from regwise.rewrite.hazards import frozen_registers
from regwise.rewrite.split.legality import Legality, why_unsplittable

_STRETCHES = 24
_SMALLEST_HALF = 0.2
_LEAST_RELIEF = 0.1
_LOOP_WEIGHT = 8
_LEAST_SHARE_OF_A_LOOP = 0.25
_LAUNCH_BYTES = 64
"""What a second launch costs, as traffic for each thread."""
_SCRATCH_ADDRESS_REGISTERS = 2
_WRAPPED = 0.9


class Cut(Struct, frozen=True, kw_only=True):
    place: int
    """Of the second half's first instruction."""
    source: tuple[int, int] | None
    """Its `.file` number and line."""
    traffic_bytes: int
    """What each thread stores, loads, and reads again because of it."""
    pressures: tuple[int, int]
    relief: float
    """The share of the registers that the average instruction no longer runs with."""

    @property
    def price(self) -> float:
        return (self.traffic_bytes + _LAUNCH_BYTES) / max(self.relief, 0.01) ** 2


def slot_bytes(register: Register) -> int:
    return max((type_bits(register.type) or 0) // 8, 4)


class Cuts:
    """Raises PlanError if the kernel cannot be split at all.

    `as_if_fused` is for advice: it finds the cuts that are legal once the kernel's fused
    multiply-adds are written out, without the cost of that. Their halves may round differently.
    """

    def __init__(self, module: Module, name: str, *, as_if_fused: bool = False) -> None:
        kernel = module.function(name)
        if reason := why_unsplittable(module, kernel) or (
            not kernel.instructions and "it is empty"
        ):
            raise PlanError(f"no cut is legal: {reason}")
        self.module = module
        self.code = code = Boundaries(kernel, set() if as_if_fused else frozen_registers(kernel))
        self.legality = Legality(module, code)
        pressures = code.live_totals(code.weights)
        self._pressures = [pressures[place] for place in code.order]
        self.peak = max(self._pressures)
        # What the second half can make again may turn out to be no part of the first.
        repeatable = set[int]().union(*code.recipes.values())
        depths = [code.flow.loop_depths[code.block_of[place]] for place in code.order]
        weights = (
            (place not in repeatable) * _LOOP_WEIGHT**depth
            for place, depth in zip(code.order, depths, strict=True)
        )
        self._work = [0, *accumulate(weights)]
        self._looped = [0, *accumulate(depths)]
        self.work = self._work[-1]
        """The instructions that a thread runs, if each loop goes round eight times."""
        self._traffic = code.live_totals({r: code.price(r) * slot_bytes(r) for r in code.uses})
        self._loops: dict[int, tuple[int, int]] = {}
        for block in code.blocks:
            if (header := code.outer_loop.get(block)) is not None:
                ranks = [code.rank[code.flow.blocks[block][end]] for end in (0, -1)]
                self._loops[header] = self._loops.get(header, ranks)[0], ranks[1]

    def best(self) -> list[Cut]:
        """The cheapest for what it gains is first. Raises PlanError rather than give none."""
        places = [
            place
            for rank, place in enumerate(self.code.order)
            if _SMALLEST_HALF <= self._share_before(rank) <= 1 - _SMALLEST_HALF
        ]
        cuts = self._among(places)
        if helpful := [cut for cut in cuts if cut.relief >= _LEAST_RELIEF]:
            return helpful
        raise PlanError(self._why_none(places, any_is_legal=bool(cuts)))

    def at_line(self, line: int) -> Cut:
        """The best of the places that a line of the source left code at."""
        lines = {place: source[1] for place, source in self._sources.items()}
        if not lines:
            raise PlanError("it has no line information", help="compile it with -lineinfo")
        places = [place for place in self.code.order[1:] if lines.get(place) == line]
        if not places:
            nearest = min(sorted(set(lines.values()) - {line}) or [0], key=lambda n: abs(n - line))
            advice = f"the nearest line that did is {nearest}" if nearest else None
            raise PlanError(f"line {line} left no code to cut the kernel at", help=advice)
        if cuts := self._among(places):
            return cuts[0]
        raise PlanError(f"no cut is legal at line {line}: {self._commonest_objection(places)}")

    def _among(self, places: list[int]) -> list[Cut]:
        """Estimates are costly, so each stretch of the code puts up only its narrowest place."""
        legal = [place for place in places if not self.legality.objection(place)]
        step = -(-len(places) // _STRETCHES) or 1
        turn = {place: number // step for number, place in enumerate(places)}
        narrowest: dict[int, int] = {}
        for place in sorted(legal, key=self._traffic.__getitem__):
            narrowest.setdefault(turn[place], place)
        return sorted(map(self._estimate, narrowest.values()), key=lambda cut: cut.price)

    def _estimate(self, place: int) -> Cut:
        """A value that crosses is in no register between its last use and its next."""
        code, cut = self.code, self.code.rank[place]
        changes = [0] * (len(code.order) + 1)
        for register in code.live_before(place):
            uses = code.uses[register]
            split = bisect_left(uses, cut, key=code.rank.__getitem__)
            changes[self._span(uses[split - 1])[1] + 1 if split else 0] -= code.weights[register]
            changes[self._span(uses[split])[0] if uses[split:] else -1] += code.weights[register]
        left = [a + b for a, b in zip(self._pressures, accumulate(changes), strict=False)]
        first, second = (
            max(half) + _SCRATCH_ADDRESS_REGISTERS for half in (left[:cut], left[cut:])
        )
        share = self._share_before(cut)
        return Cut(
            place=place,
            source=self._sources.get(place),
            traffic_bytes=self._traffic[place],
            pressures=(first, second),
            relief=1 - (share * first + (1 - share) * second) / max(self.peak, 1),
        )

    def _share_before(self, rank: int) -> float:
        """Of the time. However short a loop is, it may be where much of that goes."""
        least = _LEAST_SHARE_OF_A_LOOP * (self._looped[rank] > 0)
        most = 1 - _LEAST_SHARE_OF_A_LOOP * (self._looped[rank] < self._looped[-1])
        return min(max(self._work[rank] / max(self.work, 1), least), most)

    def _span(self, place: int) -> tuple[int, int]:
        """The ranks that a use here holds its value for: a loop holds it throughout."""
        header, rank = self.code.outer_loop.get(self.code.block_of[place]), self.code.rank[place]
        return (rank, rank) if header is None else self._loops[header]

    @cached_property
    def _sources(self) -> dict[int, tuple[int, int]]:
        """Lines of the kernel itself, or of the one function that it does nothing but call."""
        stacks = {
            place: stack
            for place in self.code.order
            if (stack := _inlined_through(self.code.instructions[place].location))
        }
        depth = 0
        while stacks:
            deeper = Counter(stack[depth] for stack in stacks.values() if len(stack) > depth + 1)
            if not deeper or deeper.most_common(1)[0][1] < _WRAPPED * len(stacks):
                break
            wrapper = deeper.most_common(1)[0][0]
            stacks = {p: s for p, s in stacks.items() if s[depth] == wrapper and s[depth + 1 :]}
            depth += 1
        return {place: stack[depth] for place, stack in stacks.items()}

    def _why_none(self, places: list[int], *, any_is_legal: bool) -> str:
        if not any_is_legal:
            where = "where it would leave each half a fifth of the work"
            return f"no cut is legal {where}: {self._commonest_objection(places)}"
        peak = self.code.order[self._pressures.index(self.peak)]
        reason = "no legal cut would free a tenth of its registers"
        if objection := self.legality.objection(peak):
            line = f" (line {self._sources[peak][1]})" if peak in self._sources else ""
            return f"{reason}, and none is legal where most are live{line}: {objection}"
        return reason

    def _commonest_objection(self, places: list[int]) -> str:
        counts = Counter(filter(None, map(self.legality.objection, places)))
        reasons = [reason for reason, count in counts.most_common(2) if 10 * count >= len(places)]
        return "; elsewhere ".join(reasons) or "it is too short"


def _inlined_through(location: Location | None) -> list[tuple[int, int]]:
    """The outermost first."""
    stack = []
    while location:
        stack.append((location.file, location.line))
        location = location.inlined_at
    return [frame for frame in reversed(stack) if frame[1]]
