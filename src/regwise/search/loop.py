"""The search: build, drop duplicates, race, and refine around the leaders."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from typing import Protocol

from regwise.build.variants import Builder, Variant
from regwise.model.plan import Plan
from regwise.model.verdict import Trial
from regwise.rewrite.settings import source_can_express
from regwise.search.space import Space
from regwise.toolchain.ptxas import AssemblyError

_SURVIVORS = 4
_LEADERS_REFINED = 2
# A plan that is harder to deliver must be this much faster to be preferred.
_PRICE_OF_CARVE_OUT = 0.02
_PRICE_OF_USAGE_LEVEL = 0.01
_PRICE_OF_SHARED_SPILLING = 0.005


class Scorer(Protocol):
    def objection(self, variant: Variant) -> str | None:
        """Why the variant must not be used, such as a wrong result."""

    def score(self, variants: Sequence[Variant], seconds: float) -> list[float | str]:
        """For each, its speed-up over the original, or the reason why it has none."""


class Search:
    """`original` is the machine code to beat."""

    def __init__(
        self,
        builder: Builder,
        space: Space,
        scorer: Scorer,
        executor: Executor,
        original: Variant,
        progress: Callable[[str], None],
    ) -> None:
        self._builder = builder
        self._space = space
        self._scorer = scorer
        self._executor = executor
        self._original = original
        self._progress = progress
        self._tried: set[Plan] = set()
        self._seen: set[tuple[str, int | None]] = {(original.code, None)}
        self._scores: dict[Variant, float] = {}
        self._rejected: list[Trial] = []

    def run(self, seconds: float) -> None:
        """The opening round is always finished. Refining needs as long again to be left."""
        started = time.monotonic()
        self._race(self._admit(self._space.opening()), seconds / 8)
        if time.monotonic() - started < seconds * 0.55:
            leaders = [v for v in self.ranked()[:_LEADERS_REFINED] if self._scores[v] > 1]
            centres = [*leaders, self._original][:_LEADERS_REFINED]
            nearby = self._admit(plan for centre in centres for plan in self._space.around(centre))
            self._race([*self._contenders(), *nearby], seconds / 8)

    def ranked(self) -> list[Variant]:
        return sorted(self._scores, key=self._merit, reverse=True)

    def finalists(self) -> list[Variant]:
        """The best that a build can take, and the best that source can express if that differs."""
        ranked = [variant for variant in self.ranked() if self.can_deliver(variant.plan)]
        in_source = [v for v in ranked if source_can_express(self._builder.function, v.plan)]
        return list(dict.fromkeys(ranked[:1] + in_source[:1]))

    def speedup(self, variant: Variant) -> float:
        return self._scores[variant]

    def can_deliver(self, plan: Plan) -> bool:
        """The usage level holds for a whole file, and would change kernels that were not timed."""
        return plan.usage_level is None or not self._builder.has_neighbours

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
        return timed + self._rejected

    def _admit(self, plans: Iterable[Plan]) -> list[Variant]:
        fresh = [plan for plan in dict.fromkeys(plans) if plan not in self._tried]
        self._tried.update(fresh)
        builds = [self._executor.submit(self._builder.build, plan) for plan in fresh]
        admitted = []
        for done, (plan, build) in enumerate(zip(fresh, builds, strict=True)):
            self._progress(f"building and checking variant {done + 1} of {len(fresh)}")
            try:
                variant = build.result()
            except AssemblyError as refusal:
                self._rejected.append(Trial(plan=plan, rejected=refusal.detail))
                continue
            if (variant.code, plan.carve_out) in self._seen:
                continue
            if not (objection := self._space.objection(variant)):
                self._seen.add((variant.code, plan.carve_out))
                objection = self._scorer.objection(variant)
            if objection:
                self.reject(variant, objection)
            else:
                admitted.append(variant)
        return admitted

    def _race(self, variants: list[Variant], seconds: float) -> None:
        """Time all briefly, then the leaders for as long again."""
        for _ in range(2):
            if not variants:
                return
            self._progress(f"timing {len(variants)} variants")
            for variant, score in zip(variants, self._scorer.score(variants, seconds), strict=True):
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
        )
        return self._scores[variant] / (1 + price)
