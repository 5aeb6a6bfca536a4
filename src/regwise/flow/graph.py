"""Predecessors and depth-first orders."""

from collections.abc import Sequence
from typing import NamedTuple

Graph = Sequence[Sequence[int]]


class Search(NamedTuple):
    """The blocks that the entry reaches, as a depth-first search entered and left them."""

    preorder: list[int]
    postorder: list[int]


def predecessors(successors: Graph) -> list[list[int]]:
    result: list[list[int]] = [[] for _ in successors]
    for block, targets in enumerate(successors):
        for target in targets:
            result[target].append(block)
    return result


def depth_first(successors: Graph) -> Search:
    if not successors:
        return Search([], [])
    search = Search([0], [])
    seen = {0}
    path = [(0, iter(successors[0]))]
    while path:
        block, targets = path[-1]
        for target in targets:
            if target not in seen:
                seen.add(target)
                search.preorder.append(target)
                path.append((target, iter(successors[target])))
                break
        else:
            search.postorder.append(block)
            path.pop()
    return search
