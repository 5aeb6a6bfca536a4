"""Which variable each object in the real build's local memory is.

The twin's depot holds every array and struct, and the real one only a few, at other offsets. So an
object is told by what is stored in it: the same values, at the same distances from its start.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from typing import NamedTuple

from regwise.naming.debug.scopes import DebugVariable
from regwise.naming.twin.candidates import is_telling
from regwise.naming.twin.runs import Runs

_TELLING_VOTES = 8  # what a telling value counts for, against one for a small integer
_LARGEST_PADDING = 32


class Occupant(NamedTuple):
    variable: DebugVariable
    certain: bool


def find_occupants(runs: Runs) -> dict[tuple[str, int], Occupant]:
    """By function and the offset of an object."""
    votes: dict[tuple[str, int], Counter[DebugVariable]] = defaultdict(Counter)
    starts = {f.name: list(runs.flow(f.name).depot_objects) for f in runs.functions}
    for (function, offset), samples in runs.real.stored.items():
        if not starts[function]:
            continue
        start = starts[function][bisect_right(starts[function], offset) - 1]
        room = runs.flow(function).depot_objects[start]
        for sample in set(samples):
            weight = _TELLING_VOTES if is_telling(sample.value) else 1
            for number in runs.holders(sample):
                variable, leaf = runs.twin.holders[number]
                fits = room - _LARGEST_PADDING < variable.layout.size <= room
                if fits and leaf.offset == offset - start and _is_in_memory(variable):
                    votes[function, start][variable] += weight
    return {place: _elect(counted) for place, counted in votes.items()}


def _elect(votes: Counter[DebugVariable]) -> Occupant:
    ranked = sorted(votes, key=lambda v: (-votes[v], -v.layout.size, len(v.scope.sites)))
    first = ranked[0]
    rivals = [v for v in ranked if (v.name, v.line) != (first.name, first.line)]
    is_clear = not rivals or 2 * votes[rivals[0]] <= votes[first]
    return Occupant(first, is_clear and votes[first] >= _TELLING_VOTES)


def _is_in_memory(variable: DebugVariable) -> bool:
    return any(not storage.is_register for storage in variable.storage)
