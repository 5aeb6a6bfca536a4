"""Which stores may touch the bytes that a load reads, in launches of known sizes."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate

from regwise.ptx.linear import Sum, Terms
from regwise.ptx.types import access_bytes
from regwise.rewrite.analyses.integers import Integers

# Past this, comparing every kind of address with every other would take too long.
_MOST_KINDS = 64
_FAR = 2**62


class _Kind:
    """Stores of one size whose addresses differ only by constants."""

    def __init__(self, constants_and_places: list[tuple[int, int]]) -> None:
        self._constants = [constant for constant, _ in sorted(constants_and_places)]
        bits = (1 << place for _, place in sorted(constants_and_places))
        self._below = list(accumulate(bits, initial=0))

    def between(self, low: int, high: int) -> int:
        ends = bisect_left(self._constants, low), bisect_right(self._constants, high)
        return self._below[ends[1]] - self._below[ends[0]]


class Stores:
    """Answers are sets of places, held as bits."""

    def __init__(self, integers: Integers, places: Iterable[int]) -> None:
        self._integers = integers
        self._anywhere = 0
        kinds: dict[tuple[Terms, int], list[tuple[int, int]]] = defaultdict(list)
        for place in places:
            address = integers.address(place)
            size = access_bytes(integers.flow.instructions[place].modifiers)
            if address and ((address.terms, size) in kinds or len(kinds) < _MOST_KINDS):
                kinds[address.terms, size].append((address.constant, place))
            else:
                self._anywhere |= 1 << place
        self._kinds = {key: _Kind(members) for key, members in kinds.items()}

    def meeting(self, load: int, *, in_step: bool) -> int:
        """Those that may overlap a load.

        `in_step` is for stores that see the same unknowns as the load: those of its own thread,
        with no turn of a loop between.
        """
        address, bounds = self._integers.address(load), self._integers.algebra.bounds
        size = access_bytes(self._integers.flow.instructions[load].modifiers)
        found = self._anywhere
        for (terms, store_size), kind in self._kinds.items():
            if address is None:
                low, high = -_FAR, _FAR
            elif in_step:
                low, high = bounds(address.plus(Sum(0, terms), -1))
            else:
                read, written = bounds(address), bounds(Sum(0, terms))
                low, high = read[0] - written[1], read[1] - written[0]
            if high - low >= _FAR:  # an address may wrap
                low, high = -4 * _FAR, 4 * _FAR
            found |= kind.between(low - store_size + 1, high + size - 1)
        return found
