"""Each algorithm against its definition, on random graphs."""

import random

from regwise.flow.dominators import immediate_dominators, immediate_post_dominators
from regwise.flow.graph import depth_first
from regwise.flow.liveness import live_out, reaching
from regwise.flow.loops import Loop, find_loops, has_side_entry, loop_depths


def random_graphs():
    rng = random.Random(1)
    for _ in range(500):
        size = rng.randint(1, 10)
        yield [rng.choices(range(size), k=rng.randint(0, 3)) for _ in range(size)]


def reach(graph, starts, allowed):
    seen, pending = set(), list(starts)
    while pending:
        block = pending.pop()
        if block in allowed and block not in seen:
            seen.add(block)
            pending += graph[block]
    return seen


def test_dominators_are_the_blocks_whose_removal_cuts_a_block_off():
    for graph in random_graphs():
        blocks = reach(graph, [0], range(len(graph)))
        parents = immediate_dominators(graph)
        for block in blocks:
            chain = [block]
            while parents[chain[-1]] is not None:
                chain.append(parents[chain[-1]])
            assert set(chain) == {d for d in blocks if block not in reach(graph, [0], blocks - {d})}


def test_loops_are_the_cycles_left_as_headers_are_removed():
    for graph in random_graphs():
        order = depth_first(graph).preorder
        expected = [0] * len(graph)
        regions = [set(order)]
        for region in regions:
            for header in order:
                after = reach(graph, graph[header], region)
                if header in after:
                    cycle = {b for b in after if header in reach(graph, [b], region)}
                    for block in cycle:
                        expected[block] += 1
                    region -= cycle
                    regions.append(cycle - {header})
        assert loop_depths(graph) == expected


def test_a_nest_gives_each_loop_its_own_blocks():
    assert find_loops([[1], [2], [3], [2, 4], [1, 5], []]) == [
        Loop(header=1, blocks=(1, 4), parent=None, depth=1),
        Loop(header=2, blocks=(2, 3), parent=1, depth=2),
    ]


def test_a_register_is_live_if_a_path_reaches_a_use_before_a_kill():
    rng = random.Random(2)
    for graph in random_graphs():
        uses, kills = ([rng.getrandbits(4) & rng.getrandbits(4) for _ in graph] for _ in range(2))
        found = live_out(graph, uses, kills)
        for bit in (1, 2, 4, 8):
            cut = [[] if kills[block] & bit else targets for block, targets in enumerate(graph)]
            for block, targets in enumerate(graph):
                expected = any(uses[b] & bit for b in reach(cut, targets, range(len(graph))))
                assert bool(found[block] & bit) == expected


def test_a_fact_reaches_a_block_if_a_path_leads_there_that_does_not_end_it():
    diamond_in_a_loop = [[1, 2], [3], [3], [0, 4], []]
    made, ended = [0, 0b010, 0, 0b100, 0], [0, 0b101, 0, 0b001, 0]
    found = reaching(diamond_in_a_loop, made, ended, at_entry=0b001)
    assert found == [0b111, 0b111, 0b111, 0b111, 0b110]
    assert reaching([[1], [2], []], [1, 2, 4]) == [0, 1, 3]
    assert reaching([], []) == []


def test_a_long_chain_needs_no_recursion():
    size = 20_000
    graph = [[block + 1, size - 1] for block in range(size - 1)] + [[0]]
    assert loop_depths(graph) == [1] * size
    assert immediate_dominators(graph)[-2:] == [size - 3, 0]
    assert live_out(graph, [1] + [0] * (size - 1), [0] * size) == [1] * size


def test_a_side_entry_is_a_cycle_that_none_of_its_blocks_dominates():
    found = set()
    for graph in random_graphs():
        blocks = reach(graph, [0], range(len(graph)))
        forward = [
            [t for t in targets if b in reach(graph, [0], blocks - {t})]
            for b, targets in enumerate(graph)
        ]
        has_cycle = any(b in reach(forward, forward[b], blocks) for b in blocks)
        assert has_side_entry(graph) == has_cycle
        found.add(has_cycle)
    assert found == {True, False}


def test_post_dominators_are_the_blocks_whose_removal_cuts_off_every_exit():
    for graph in random_graphs():
        every = set(range(len(graph)))
        exits = {block for block in every if not graph[block]}
        parents = immediate_post_dominators(graph)
        for block in (b for b in every if reach(graph, [b], every) & exits):
            chain = [block]
            while parents[chain[-1]] is not None:
                chain.append(parents[chain[-1]])
            assert set(chain) == {
                d for d in every if not reach(graph, [block], every - {d}) & exits
            }
