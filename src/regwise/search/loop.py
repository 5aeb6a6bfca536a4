"""The search: build, drop duplicates, rank statically, race, and refine around the leaders."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from itertools import zip_longest
from typing import Protocol

from regwise.build.variants import Builder, Variant
from regwise.model.plan import Plan
from regwise.model.verdict import Trial
from regwise.rewrite.settings import source_can_express
from regwise.search.builds import Builds, Wanted

_SURVIVORS = 4
_LEADERS_REFINED = 2
_WAVES_A_ROUND = 2
_SHORTEST_ROUND_SECONDS = 2.5
_SECONDS_A_RACE = 0.2
# A plan that is harder to deliver must be this much faster to be preferred.
_PRICE_OF_CARVE_OUT = 0.02
_PRICE_OF_USAGE_LEVEL = 0.01
_PRICE_OF_SHARED_SPILLING = 0.005
_PRICE_OF_REWRITING = 0.01
_PRICE_OF_A_PASS = 0.003


class Space(Protocol):
    """Plans are given best guess first: when time runs out, the last are not built."""

    def opening(self) -> Iterable[Plan]: ...

    def around(self, variant: Variant) -> Iterable[Plan]:
        """What to try next, given that this did well."""

    def objection(self, variant: Variant) -> str | None:
        """Why its cubin alone rules it out."""


class Scorer(Protocol):
    def objection(self, variant: Variant) -> str | None:
        """Why the variant must not be used, such as a wrong result."""

    def score(self, variants: Sequence[Variant], seconds: float) -> list[float | str]:
        """For each, its speed-up over the original, or the reason why it has none."""


def in_turn(*sources: Iterable[Plan]) -> Iterator[Plan]:
    """The best guess of each, then the second of each, and so on."""
    return (plan for turn in zip_longest(*sources) for plan in turn if plan is not None)


def _any_plan(plan: Plan) -> bool:
    return True


class Search:
    """`original` is the machine code to beat. Variants of low `estimate` are scored first.

    `horizon` is the time after which no result is of use.
    """

    def __init__(
        self,
        builder: Builder,
        space: Space,
        scorer: Scorer,
        executor: Executor,
        original: Variant,
        progress: Callable[[str], None],
        estimate: Callable[[Variant], float] = lambda variant: 0,
        horizon: float = math.inf,
    ) -> None:
        self._builder = builder
        self._space = space
        self._scorer = scorer
        self._original = original
        self._progress = progress
        self._estimate = estimate
        self._builds = Builds(builder, executor, horizon)
        self._seen: set[tuple[str, int | None]] = {(original.code, None)}
        self._scores: dict[Variant, float] = {}
        self._rejected: list[Trial] = []
        self._opening: list[Plan] = []
        self.declined = self._builds.declined

    def run(self, seconds: float) -> None:
        """Open, then refine until the leaders stay or time is up.

        The opening's stock settings are all tried, however long that takes.
        """
        deadline = time.monotonic() + seconds
        self.explore(self._noting(self._space.opening()), seconds / 2, lambda plan: not plan.passes)
        self.refine(deadline)

    def refine(self, deadline: float, wanted: Wanted | None = None) -> None:
        """Rounds around the leaders, or around the best of the `wanted` ones."""
        while (left := deadline - time.monotonic()) > 2 * _SECONDS_A_RACE:
            plans = self._next_plans(wanted) if self._builds.has_time else []
            if not plans and not self._builds.is_busy:
                return
            a_round = max(_WAVES_A_ROUND * self._builds.usual_seconds, _SHORTEST_ROUND_SECONDS)
            self.explore(plans, min(left, a_round))

    def explore(
        self, plans: Iterable[Plan], seconds: float, surely: Wanted = lambda plan: False
    ) -> None:
        """One round. The leaders so far race again beside the newcomers."""
        deadline = time.monotonic() + seconds
        self._progress(f"building variants, {len(self._builds.tried)} so far")
        built = self._builds.round(plans, deadline - min(seconds / 4, 2 * _SECONDS_A_RACE), surely)
        admitted: list[Variant] = []
        for variant in sorted(self._distinct(built), key=self._estimate):
            is_late = len(admitted) >= _SURVIVORS and time.monotonic() > deadline + seconds / 4
            if is_late and not surely(variant.plan):
                continue
            self._progress(f"checking variant {len(self._scores) + len(admitted) + 1}")
            if objection := self._scorer.objection(variant):
                self.reject(variant, objection)
            else:
                admitted.append(variant)
        if admitted:
            self._race([*self._contenders(), *admitted])

    @property
    def build_seconds(self) -> float:
        """What a rewritten variant has taken, as a rule."""
        return self._builds.usual_seconds

    @property
    def was_hurried(self) -> bool:
        """Whether time ran out before all of the opening was built."""
        return not self._builds.have_ended(self._opening)

    def ranked(self, wanted: Wanted = _any_plan) -> list[Variant]:
        return sorted((v for v in self._scores if wanted(v.plan)), key=self._merit, reverse=True)

    def finalists(self, wanted: Wanted = _any_plan) -> list[Variant]:
        """The best that a build can take, and the best that source can express if that differs."""
        ranked = [variant for variant in self.ranked(wanted) if self.can_deliver(variant.plan)]
        in_source = [v for v in ranked if source_can_express(self._builder.function, v.plan)]
        return list(dict.fromkeys(ranked[:1] + in_source[:1]))

    def speedup(self, variant: Variant) -> float:
        return self._scores[variant]

    def can_deliver(self, plan: Plan) -> bool:
        """The usage level holds for a whole file, and would change kernels that were not timed."""
        return plan.usage_level is None or not self._builder.has_neighbours

    def _noting(self, opening: Iterable[Plan]) -> Iterator[Plan]:
        for plan in opening:
            self._opening.append(plan)
            yield plan

    def reject(self, variant: Variant, reason: str) -> None:
        self._scores.pop(variant, None)
        registers = variant.resources.registers
        self._rejected.append(Trial(plan=variant.plan, registers=registers, rejected=reason))

    def trials(self) -> list[Trial]:
        """Every distinct variant, the fastest first."""
        timed = [
            Trial(plan=variant.plan, registers=variant.resources.registers, speedup=speedup)
            for variant, speedup in sorted(self._scores.items(), key=lambda item: -item[1])
        ]
        return timed + self._rejected + self._builds.refused

    def _next_plans(self, wanted: Wanted | None) -> list[Plan]:
        """What is left of the opening, and around the leaders and the best setting, in turn."""
        ranked = self.ranked(self.can_deliver)
        centres = [v for v in ranked if not wanted or wanted(v.plan)][:_LEADERS_REFINED]
        if not wanted:
            stock = [v for v in ranked if not v.plan.passes and self._scores[v] > 1]
            centres = list(
                dict.fromkeys([*centres[:1], *(stock[:1] or [self._original]), *centres[1:]])
            )

        def is_new(plan: Plan) -> bool:
            # A usage level that cannot be delivered is tried only to tell what it would give.
            return plan not in self._builds.tried and (self.can_deliver(plan) or not plan.passes)

        left_over = (plan for plan in self._space.opening() if not wanted or wanted(plan))
        sources = [left_over, *map(self._space.around, centres)]
        turns = [
            (place * max(rank, 1), plan)
            for rank, source in enumerate(sources)
            for place, plan in enumerate(filter(is_new, dict.fromkeys(source)), start=1)
        ]
        return [plan for _, plan in sorted(turns, key=lambda turn: turn[0])]

    def _distinct(self, variants: Iterable[Variant]) -> list[Variant]:
        """Of plans with the same machine code, the first that may be used."""
        distinct = []
        for variant in variants:
            identity = (variant.code, variant.plan.carve_out)
            if identity in self._seen:
                continue
            if objection := self._space.objection(variant):
                self.reject(variant, objection)
            else:
                self._seen.add(identity)
                distinct.append(variant)
        return distinct

    def _race(self, variants: list[Variant]) -> None:
        """Time all briefly, then the leaders for as long again."""
        for _ in range(2):
            if not variants:
                return
            self._progress(f"timing {len(variants)} variants")
            scores = self._scorer.score(variants, _SECONDS_A_RACE)
            for variant, score in zip(variants, scores, strict=True):
                if isinstance(score, str):
                    self.reject(variant, score)
                else:
                    self._scores[variant] = score
            variants = self._contenders()

    def _contenders(self) -> list[Variant]:
        return list(dict.fromkeys(self.ranked()[:_SURVIVORS] + self.finalists()))

    def _merit(self, variant: Variant) -> float:
        plan = variant.plan
        price = (
            _PRICE_OF_CARVE_OUT * (plan.carve_out is not None)
            + _PRICE_OF_USAGE_LEVEL * (plan.usage_level is not None)
            + _PRICE_OF_SHARED_SPILLING * plan.shared_spilling
            + _PRICE_OF_REWRITING * bool(plan.passes)
            + _PRICE_OF_A_PASS * len(plan.passes)
        )
        return self._scores[variant] / (1 + price)
