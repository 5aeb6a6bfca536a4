"""`.nv.callgraph`: which functions of relocatable or linked code call which, by symbol number."""

import struct
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

from regwise.binary.elf import Elf, unpack_table

_ENTRY = struct.Struct("<ii")
# The table's parts, each opened by an entry (0, -N). The second and third pair a function with a
# prototype. A fourth lists mere references.
_DIRECT_CALLS, _ADDRESSES_TAKEN, _CALLS_THROUGH_POINTERS = 1, 2, 3


class CallGraph:
    """A call through a pointer may reach any function of its prototype."""

    def __init__(self, elf: Elf) -> None:
        parts = _read_parts(elf.content(elf.section(".nv.callgraph")))
        by_prototype, calls = defaultdict(list), defaultdict(set)
        for function, prototype in parts[_ADDRESSES_TAKEN]:
            by_prototype[prototype].append(function)
        for caller, callee in parts[_DIRECT_CALLS]:
            calls[caller].add(callee)
        for caller, prototype in parts[_CALLS_THROUGH_POINTERS]:
            calls[caller].update(by_prototype[prototype])
        self._callees: dict[int, list[int]] = {
            caller: sorted(callees, key=lambda number: elf.symbol_at(number).name)
            for caller, callees in calls.items()
        }

    def reach(self, function: int) -> list[int]:
        """Itself, then all that it may call, in an order that other functions do not change."""
        order, seen = [function], {function}
        for caller in order:
            fresh = [callee for callee in self._callees.get(caller, ()) if callee not in seen]
            seen.update(fresh)
            order.extend(fresh)
        return order

    def deepest_stack(self, function: int, frames: dict[int, int]) -> int | None:
        """The greatest sum of frames along a chain of calls. None if there is recursion."""
        if function not in self._callees:
            return frames.get(function, 0)
        calls = {each: self._callees.get(each, []) for each in self.reach(function)}
        try:
            callees_first = list(TopologicalSorter(calls).static_order())
        except CycleError:
            return None
        deepest: dict[int, int] = {}
        for each in callees_first:
            below = max((deepest[callee] for callee in calls[each]), default=0)
            deepest[each] = frames.get(each, 0) + below
        return deepest[function]


def _read_parts(table: bytes) -> dict[int, list[tuple[int, int]]]:
    parts, part = defaultdict(list), 0
    for first, second in unpack_table(_ENTRY, table, "the call graph"):
        if first == 0 and second < 0:
            part = -second
        else:
            parts[part].append((first, second))
    return parts
