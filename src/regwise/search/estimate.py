"""What a variant costs to run, guessed from its cubin without the disassembler.

Every instruction costs one, and every word moved to or from memory costs more. How often a loop
runs is not known, so each level counts for eight passes; a callee counts as often as its calls.
The result orders the variants of one kernel. It is not a time: it knows nothing of latency or
occupancy.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from regwise.binary.cubin import Cubin, Routine
from regwise.binary.encoding import INSTRUCTION_BYTES, Jump, float_arithmetic, jumps, memory_traffic
from regwise.build.variants import Variant
from regwise.flow.graph import depth_first
from regwise.flow.loops import loop_depths
from regwise.model.passes import Reload

_PASSES = 8
# A multiprocessor issues four instructions in the time that shared memory takes to move one word
# for a warp. Local and global memory have the same path when they hit L1, and often do not.
_PRICE_OF_SHARED_WORD = 4
_PRICE_OF_CACHED_WORD = 10
_LEAST_UNROLLING = 1.5
_SLOW_PATHS = ("__cuda_", "__internal_trig_reduction")
_SHARE_OF_SLOW_PATH = 1 / 64


class Estimate(Struct, frozen=True, kw_only=True):
    """For one thread, with loops weighted."""

    instructions: float
    local_words: float
    shared_words: float
    global_words: float
    float_operations: float

    @property
    def cost(self) -> float:
        cached = _PRICE_OF_CACHED_WORD * (self.local_words + self.global_words)
        return self.instructions + _PRICE_OF_SHARED_WORD * self.shared_words + cached


def relative_cost(variant: Variant, original: Variant) -> float:
    """Its cost as a multiple of the original's, for the same work.

    A loop that ptxas unrolls further has more instructions, and runs as many times less often.
    Arithmetic and global traffic show by how much, since rewrites change them little.
    """
    own, other = estimate(variant), estimate(original)
    has_own_loads = any(isinstance(settings, Reload) for settings in variant.plan.passes)
    work = [e.float_operations + (0 if has_own_loads else e.global_words) + 1 for e in (own, other)]
    unrolling = work[0] / work[1] if max(work) > _LEAST_UNROLLING * min(work) else 1
    return own.cost / unrolling / other.cost


@lru_cache(maxsize=2)
def estimate(variant: Variant) -> Estimate:
    cubin = Cubin(variant.cubin)
    generation = int(cubin.arch.removeprefix("sm_").rstrip("af"))
    instructions = arithmetic = 0.0
    words = dict.fromkeys(("local", "shared", "global"), 0.0)
    for routine in cubin.routines(variant.name):
        weights = instruction_weights(routine, generation)
        instructions += sum(weights)
        arithmetic += sum(weights[at // INSTRUCTION_BYTES] for at in float_arithmetic(routine.code))
        for offset, space, size in memory_traffic(routine.code):
            words[space] += weights[offset // INSTRUCTION_BYTES] * max(size // 4, 1)
    return Estimate(
        instructions=instructions,
        local_words=words["local"],
        shared_words=words["shared"],
        global_words=words["global"],
        float_operations=arithmetic,
    )


def instruction_weights(routine: Routine, generation: int) -> list[float]:
    """How often each instruction is taken to run, for one run of the routine."""
    starts = sorted({0, *routine.private_callees.values()})
    spans = [range(*span) for span in pairwise([*starts, len(routine.code)])]
    numbers = {start: number for number, start in enumerate(starts)}
    by_function: list[list[Jump]] = [[] for _ in starts]
    for jump in jumps(routine.code, generation):
        by_function[bisect_right(starts, jump.offset) - 1].append(jump)
    weights: list[float] = []
    calls: list[Counter[int]] = []
    for span, own in zip(spans, by_function, strict=True):
        weights += _within_function(span, own)
        calls.append(Counter())
        for call in (jump for jump in own if jump.kind == "call" and jump.target in numbers):
            calls[-1][numbers[call.target]] += int(weights[call.offset // INSTRUCTION_BYTES])
    shares = [
        _SHARE_OF_SLOW_PATH if routine.function_at(start).startswith(_SLOW_PATHS) else 1
        for start in starts
    ]
    runs = _runs(calls, shares)
    return [
        weight * runs[bisect_right(starts, index * INSTRUCTION_BYTES) - 1]
        for index, weight in enumerate(weights)
    ]


def _runs(calls: Sequence[Counter[int]], shares: Sequence[float]) -> list[float]:
    """By function. Recursion counts once, and so does a function that only a pointer leads to."""
    order = list(reversed(depth_first([list(callees) for callees in calls]).postorder))
    places = {function: place for place, function in enumerate(order)}
    runs = [0.0 if number and number in places else share for number, share in enumerate(shares)]
    for caller in order:
        for callee, count in calls[caller].items():
            if places[callee] > places[caller]:
                runs[callee] += runs[caller] * count * shares[callee]
    return runs


def _within_function(span: range, own: Sequence[Jump]) -> list[float]:
    # Before sm_90, ptxas also uses a call to a place in the same function as a plain branch.
    ends = {
        jump.offset + INSTRUCTION_BYTES: jump
        for jump in own
        if jump.kind != "call" or jump.target in span[1:]
    }
    targets = {j.target for j in ends.values() if j.kind in ("branch", "call") and j.target in span}
    bounds = sorted({span.start, span.stop, *ends, *targets})
    numbers = {start: number for number, start in enumerate(bounds[:-1])}
    # A table's targets are not in the code. They are the blocks after it that nothing leads to.
    tables: dict[int, list[int]] = {}
    cases: list[int] = []
    for end, ending in ends.items():
        if ending.kind == "indirect":
            cases = tables[end] = []
        if not ending.is_conditional and end not in targets:
            cases.append(end)
    successors = []
    for end in bounds[1:]:
        jump = ends.get(end)
        following = [end] if jump is None or jump.is_conditional else []
        if jump and jump.kind == "indirect":
            following += tables[end]
        elif jump and jump.kind != "leave":
            following.append(jump.target)
        successors.append([numbers[start] for start in following if start in numbers])
    reachable, depths = set(depth_first(successors).preorder), loop_depths(successors)
    return [
        _PASSES ** depths[block] if block in reachable else 0
        for block, (start, end) in enumerate(pairwise(bounds))
        for _ in range(start, end, INSTRUCTION_BYTES)
    ]
