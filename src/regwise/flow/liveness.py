"""Backward liveness over sets of registers held as the bits of an integer."""

from collections import deque
from collections.abc import Sequence

from regwise.flow.graph import Graph, depth_first, predecessors


def live_out(successors: Graph, uses: Sequence[int], kills: Sequence[int]) -> list[int]:
    """What is live as each block ends.

    `uses` is what a block reads before it writes it; `kills` is what it surely overwrites.
    """
    sources = predecessors(successors)
    order = depth_first(successors).postorder
    queued = set(range(len(successors)))
    pending = deque([*order, *sorted(queued.difference(order), reverse=True)])
    at_start = list(uses)
    at_end = [0] * len(successors)
    while pending:
        block = pending.popleft()
        queued.remove(block)
        live = 0
        for target in successors[block]:
            live |= at_start[target]
        at_end[block] = live
        live = uses[block] | (live & ~kills[block])
        if live != at_start[block]:
            at_start[block] = live
            stale = [source for source in dict.fromkeys(sources[block]) if source not in queued]
            queued.update(stale)
            pending.extend(stale)
    return at_end


def reaching(
    successors: Graph, made: Sequence[int], ended: Sequence[int] = (), at_entry: int = 0
) -> list[int]:
    """What some path has `made`, and not `ended` since, as each block starts.

    This is liveness on the graph turned round, numbers and all, with one block before the entry.
    """
    last = len(successors) - 1
    turned = [[last - source for source in block] for block in predecessors(successors)]
    for entry in turned[:1]:
        entry.append(last + 1)
    kills = [*reversed(ended or [0] * len(made)), 0]
    return live_out([*reversed(turned), []], [*reversed(made), at_entry], kills)[:-1][::-1]
