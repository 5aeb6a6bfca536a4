"""The regions that are worth a function."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, pairwise
from operator import xor

from regwise.ptx.types import register_slots
from regwise.rewrite.analyses.boundaries import Boundaries
from regwise.rewrite.outlining.region import Region, is_passable, must_stay

_SHORTEST = 32
_LOOP_WEIGHT = 8
_LEAST_RELIEF = 8
"""In registers: one step of their allocation."""
_MOST_BRANCHES = 16


def parts(code: Boundaries, count: int) -> list[Region]:
    """The longest stretches, each parted where least is live. The first part stays where it is."""
    prices = code.live_totals({r: code.price(r) * register_slots(r.type) for r in code.uses})
    stretches = [places for places in _stretches(code) if len(places) >= _SHORTEST * count]

    def work(places: list[int]) -> int:
        return int(len(places) * _LOOP_WEIGHT ** code.flow.loop_depths[code.block_of[places[0]]])

    most = max(map(work, stretches), default=0)
    regions: list[Region] = []
    for places in sorted(stretches, key=work, reverse=True):
        spans = (region.places for region in regions)
        if 2 * work(places) < most or any(
            places[0] < s.stop and s.start < places[-1] for s in spans
        ):
            continue
        share = len(places) // count
        windows = (places[n * share - share // 3 : n * share + share // 3] for n in range(1, count))
        edges = [*(min(window, key=prices.__getitem__) for window in windows), places[-1]]
        regions += filter(None, (_region(code, start, stop) for start, stop in pairwise(edges)))
    return sorted(regions, key=lambda region: region.places.start)


def costly_branches(code: Boundaries) -> list[Region]:
    """The fewest and shortest that hold every place where pressure is well above the rest's."""
    pressures = code.live_totals(code.weights)
    high = max(pressures, default=0) - _LEAST_RELIEF
    highs = [0, *accumulate(pressure > high for pressure in pressures)]
    stays = [0, *accumulate(must_stay(code, place) for place in range(len(pressures)))]
    spans = [
        span
        for span in _branches(code)
        if _SHORTEST <= len(span) <= 0.9 * len(pressures)
        if highs[span.start] < highs[span.stop] and stays[span.start] == stays[span.stop]
    ]
    regions: list[Region] = []
    for span in sorted(spans, key=len)[: 4 * _MOST_BRANCHES]:
        others = (region.places for region in regions)
        is_free = all(span.stop <= other.start or other.stop <= span.start for other in others)
        if is_free and _is_closed(code, span) and (region := _region(code, span.start, span.stop)):
            regions.append(region)
    held = sum(highs[region.places.stop] - highs[region.places.start] for region in regions)
    is_enough = held == highs[-1] and len(regions) <= _MOST_BRANCHES
    return sorted(regions, key=lambda region: region.places.start) if is_enough else []


def _region(code: Boundaries, start: int, stop: int) -> Region | None:
    if not (code.is_open[start] and code.is_open[stop] and code.rank.keys() >= {start, stop}):
        return None
    if not code.frozen.isdisjoint(code.live_before(start) + code.live_before(stop)):
        return None
    region = Region(code, start, stop)
    crossing = (*region.inputs, *region.results)
    return region if all(is_passable(code, register) for register in crossing) else None


def _jumps(code: Boundaries) -> Iterator[tuple[int, int]]:
    blocks = code.flow.blocks
    for block, targets in zip(blocks, code.flow.successors, strict=True):
        yield from ((block[-1], blocks[n].start) for n in targets if blocks[n].start != block.stop)


def _stretches(code: Boundaries) -> list[list[int]]:
    """Between two places that the same jumps pass over, code has one way in and one way out."""
    toggles = [0] * (len(code.instructions) + 1)
    for number, (source, target) in enumerate(_jumps(code)):
        toggles[source + 1] ^= 1 << number
        toggles[target] ^= 1 << number
    stuck = {r: 1 for r in code.uses if r not in code.recipes and not is_passable(code, r)}
    blocked = code.live_totals(stuck)
    stretches: dict[tuple[int, int], list[int]] = defaultdict(list)
    stays = 0
    for place, jumps in enumerate(accumulate(toggles[:-1], xor)):
        if place in code.rank and code.is_open[place] and not blocked[place]:
            stretches[jumps, stays].append(place)
        stays += must_stay(code, place)
    return list(stretches.values())


def _branches(code: Boundaries) -> Iterator[range]:
    """What a guarded branch jumps over, or to; without the jump that ends it."""
    instructions, jumps = code.instructions, list(_jumps(code))
    targets = dict(jumps)
    ends = [p for p, i in enumerate(instructions) if i.opcode in ("bra", "ret") and not i.guard]
    for source, target in jumps:
        if instructions[source].guard and source < target:
            turn = bisect_left(ends, target)
            has_other_arm = turn > 0 and ends[turn - 1] == target - 1
            yield range(source + 1, target - has_other_arm)
            if has_other_arm:
                stops = (targets.get(target - 1, 0), *ends[turn : turn + 1])
                yield from (range(target, stop) for stop in stops if stop > target)


def _is_closed(code: Boundaries, span: range) -> bool:
    """No jump enters it but at its start, or leaves it but for its end."""
    return all(
        span.start < target <= span.stop if source in span else target not in span[1:]
        for source, target in _jumps(code)
    )
