"""Variants in order of merit, without a GPU: the budget, then each priority, then the estimate."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import Executor, Future, wait
from functools import cache
from itertools import chain, takewhile
from typing import NamedTuple

from regwise.build.variants import Builder, Variant
from regwise.fitting.goal import Goal
from regwise.fitting.placement import Placement, Spill, has_spills, read_spills
from regwise.fitting.priorities import Priorities
from regwise.search.estimate import relative_cost

# Of near equals, the plan that changes least is the one to take.
_PRICE_OF_A_PASS = 0.003
_PRICE_OF_A_BOUND = 0.001
_PRICE_OF_DOUBT = 0.25
# For the search, which wants one number: no estimate makes up for a level that is missed.
_LEVEL, _MOST_LEVELS = 1e4, 64


class Standing(NamedTuple):
    """The lower, the better."""

    distance: tuple[int, int]
    missed: tuple[int, ...]
    """For each priority in order of rank, how many of its parts."""
    cost: float


class StaticScorer:
    """Reading spills takes seconds, so a variant is read only while it could be the best.

    No read is waited for past `deadline`, but for the one that the result needs.
    """

    def __init__(
        self,
        builder: Builder,
        original: Variant,
        goal: Goal,
        priorities: Priorities,
        executor: Executor,
        deadline: float,
    ) -> None:
        self._builder, self._goal, self._executor = builder, goal, executor
        self._priorities, self._deadline = priorities, deadline
        self._blocks = goal.step(original.resources)[1]
        self._original = original
        self._spills: dict[Variant, list[Spill]] = {}
        self._reads: dict[Variant, Future[list[Spill]]] = {}
        self._standings: dict[Variant, Standing] = {}
        self.cost = cache(lambda variant: relative_cost(variant, original))
        self._stand(original)

    def objection(self, variant: Variant) -> str | None:
        return None

    def score(self, variants: Sequence[Variant], seconds: float) -> list[float | str]:
        if fresh := [variant for variant in variants if variant not in self._standings]:
            for variant in fresh:
                self._stand(variant)
            self._read_leaders()
        return [self._as_number(variant) for variant in variants]

    def best(self) -> Variant:
        """Until the deadline, those that might beat it are read."""
        while self._read_leaders():
            pass
        known, hopeful = self.best_known(), self._hopeful()
        if known is None or (hopeful and self._misses(hopeful[0]) < self._misses(known)):
            self.spills(hopeful[0])
            self._stand(hopeful[0])
        return self.best_known() or self._original

    def best_known(self) -> Variant | None:
        known = (variant for variant in self._standings if not self._is_unread(variant))
        return min(known, key=self._standings.__getitem__, default=None)

    def spills(self, variant: Variant) -> list[Spill]:
        if variant not in self._spills:
            read = self._reads.get(variant)
            # One that still waits for a worker is sooner done here.
            if read is None or read.cancel():
                self._spills[variant] = read_spills(self._builder, variant)
            else:
                self._spills[variant] = read.result()
        return self._spills[variant]

    def placement(self, variant: Variant) -> Placement:
        """As far as is known yet."""
        return Placement(variant, self._spills.get(variant, ()))

    def _is_unread(self, variant: Variant) -> bool:
        matters = any(priority.wish == "keep" for priority in self._priorities.ranked)
        return matters and variant not in self._spills and has_spills(variant)

    def _misses(self, variant: Variant) -> tuple[int, ...]:
        distance, missed, _ = self._standings[variant]
        return (*distance, *missed)

    def _hopeful(self) -> list[Variant]:
        """The unread that stand first: in turn the one that spills least, and the cheapest.

        Until it is read, a variant stands as if ptxas had spilled nothing that matters.
        """
        ranked = sorted(self._standings, key=self._standings.__getitem__)
        hopeful = list(takewhile(self._is_unread, ranked))
        safest = sorted(hopeful, key=lambda v: (self._misses(v), v.resources.stack_bytes))
        return list(dict.fromkeys(chain.from_iterable(zip(safest, hopeful, strict=True))))

    def _read_leaders(self) -> bool:
        """One for each core. False if there is none, or no time."""
        chosen = self._hopeful()[: len(os.sched_getaffinity(0))]
        if not chosen or time.monotonic() >= self._deadline:
            return False
        self._reads = {v: self._executor.submit(read_spills, self._builder, v) for v in chosen}
        done = wait(self._reads.values(), self._deadline - time.monotonic()).done
        for variant, read in self._reads.items():
            if read in done:
                self._spills[variant] = read.result()
                self._stand(variant)
        return len(done) == len(chosen)

    def _stand(self, variant: Variant) -> None:
        plan, placement = variant.plan, self.placement(variant)
        price = (
            _PRICE_OF_A_PASS * (len(plan.passes) + plan.shared_spilling)
            + _PRICE_OF_A_BOUND
            * (variant.resources.max_threads != self._original.resources.max_threads)
            + _PRICE_OF_DOUBT * (placement.has_doubt and bool(self._priorities.keep))
        )
        # Shared memory can take away the blocks for which the registers were given up.
        crowding = max(self._blocks / max(self._goal.occupancy(variant.resources).blocks, 1), 1)
        self._standings[variant] = Standing(
            self._goal.distance(variant.resources),
            tuple(len(placement.missed(priority)) for priority in self._priorities.ranked),
            self.cost(variant) * (1 + price) * crowding,
        )

    def _as_number(self, variant: Variant) -> float:
        """One that is unread counts as a miss, and the more so the more it spills."""
        distance, missed, cost = self._standings[variant]
        if self._is_unread(variant):
            missed = (1 + sum(missed) + variant.resources.stack_bytes // 4, *missed[1:])
        first = next((rank for rank, count in enumerate(missed) if count), len(missed))
        levels = len(missed) + 1 if any(distance) else len(missed) - first
        parts = sum(distance) or sum(missed[first : first + 1])
        return 1 / cost / _LEVEL ** min(levels, _MOST_LEVELS) / (1 + parts)
