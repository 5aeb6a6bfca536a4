"""The plans that could meet a budget. None rests on an option of ptxas, or on the host."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from functools import cached_property, partial
from itertools import accumulate

from msgspec.structs import replace

from regwise.build.variants import Builder, Variant
from regwise.fitting.goal import Goal
from regwise.fitting.placement import has_spills
from regwise.fitting.priorities import Part, Priorities
from regwise.fitting.scorer import StaticScorer
from regwise.hardware.architectures import DEFAULT_BLOCK_SHARED_BYTES
from regwise.model.passes import Park, Pass, Promote, Relief
from regwise.model.plan import Plan
from regwise.search.jobs import Jobs
from regwise.search.loop import in_turn
from regwise.search.proposals.outline import outlines
from regwise.search.proposals.pressure import nearby, plans_for

_LOWER_PRESSURES = (0.25, 0.55)
"""As shares of the registers."""
_LARGEST_ARRAY_REGISTERS = 64


class BudgetSpace:
    """Only the opening is waited for past `deadline`."""

    def __init__(
        self,
        builder: Builder,
        original: Variant,
        goal: Goal,
        priorities: Priorities,
        scorer: StaticScorer,
        executor: Executor,
        deadline: float,
    ) -> None:
        self._builder, self._goal, self._scorer = builder, goal, scorer
        self._priorities, self._executor, self._deadline = priorities, executor, deadline
        self.jobs = Jobs()
        self._relief_jobs: dict[tuple[Pass, ...], Future[list[Plan]]] = {}
        self._original = original.resources
        self._registers, self._blocks = goal.step(original.resources)
        self._kept = priorities.parts("keep")
        self._bounds = Plan(max_threads=goal.threads, min_blocks=self._blocks)
        if goal.registers:
            self._bounds = Plan(max_threads=goal.threads, max_registers=self._registers)

    def stock(self) -> list[Plan]:
        """Of plans with equal code the first is kept, and source cannot add a cap to bounds."""
        cap, bounds = Plan(max_registers=self._registers), self._bounds
        plans = [bounds, cap] if self._original.max_threads else [cap, bounds]
        return [*([cap] if self._goal.registers else plans), replace(bounds, shared_spilling=True)]

    @cached_property
    def rewrites(self) -> list[Plan]:
        """The best guess first. A budget of registers may pay for priorities with blocks."""
        choices = [list(self._rewrites(self._blocks))]
        if self._goal.registers and self._blocks > 1 and self._priorities:
            choices.append(list(self._rewrites(blocks=1)))
        if self._original.registers > self._registers or self._original.stack_bytes:
            outlined = (replace(self._bounds, passes=(each,)) for each in outlines(self._builder))
            choices.append([] if self._priorities.park else list(outlined))
        return list(dict.fromkeys(in_turn(*choices)))

    def opening(self) -> Iterator[Plan]:
        """The stock plans can be built while the rewrites are being worked out."""
        yield from self.stock()
        yield from self.rewrites

    def is_essential(self, plan: Plan) -> bool:
        """However slow the machine, one rewrite is tried: without it nothing can be parked."""
        return not plan.passes or plan in self.rewrites[:1]

    def around(self, variant: Variant) -> Iterator[Plan]:
        choices = [list(nearby(variant)), self.rewrites]
        if variant.plan.passes and not _reliefs(variant.plan) and has_spills(variant):
            choices.append(self._relieved_in_time(variant.plan.passes))
        plan = next(filter(_reliefs, (variant.plan, *self.rewrites)), None)
        if plan and (missed := self._missed(self._scorer.best_known() or variant)):
            choices[:0] = self._remedies(self._with_all_room(plan), missed)
        return in_turn(*choices)

    def objection(self, variant: Variant) -> str | None:
        """A program that needed no more than the default has not asked for more."""
        before, after = (
            needs.shared_bytes + self._goal.dynamic_shared_bytes
            for needs in (self._original, variant.resources)
        )
        if before <= DEFAULT_BLOCK_SHARED_BYTES < after:
            return "it needs more shared memory than a block gets by default"
        return None

    def _rewrites(self, blocks: int) -> Iterator[Plan]:
        for first in self._first_passes():
            yield from [replace(self._bounds, passes=first)] if first else []
            yield from self._relief(first, blocks)()

    def _relieved_in_time(self, first: tuple[Pass, ...]) -> list[Plan]:
        if first not in self._relief_jobs:
            self._relief_jobs[first] = self._executor.submit(self._relief(first, self._blocks))
        return self.jobs.result(self._relief_jobs[first], self._deadline) or []

    def _relief(self, first: tuple[Pass, ...], blocks: int) -> Callable[[], list[Plan]]:
        """The analysis that finds plans to lower the pressure after the passes `first`."""
        return partial(
            plans_for,
            self._builder,
            registers=self._registers,
            threads=self._goal.threads,
            blocks=blocks,
            dynamic_shared_bytes=self._goal.dynamic_shared_bytes,
            keep=self._priorities.keep,
            park=self._priorities.park,
            after=first,
        )

    def _first_passes(self) -> Iterator[tuple[Pass, ...]]:
        """An array in local memory is left there, unless it was named."""
        if any(part.depot for part in self._priorities.parts("park")):
            used = self._original.shared_bytes + self._goal.dynamic_shared_bytes
            yield (Promote(shared_bytes=max(DEFAULT_BLOCK_SHARED_BYTES - used, 0)),)
        if any(part.depot for part in self._kept):
            yield (Promote(registers=_LARGEST_ARRAY_REGISTERS),)
        yield ()

    def _with_all_room(self, plan: Plan) -> Plan:
        *first, last = plan.passes
        if not (self._goal.registers and isinstance(last, Park)) or Promote in map(type, first):
            return plan
        room = self._goal.spare_shared_bytes(self._original)
        return replace(self._bounds, passes=(*first, replace(last, shared_bytes=room)))

    def _missed(self, variant: Variant) -> set[Part]:
        placement = self._scorer.placement(variant)
        return {part for each in self._priorities.ranked for part in placement.missed(each)}

    def _remedies(self, plan: Plan, missed: set[Part]) -> list[list[Plan]]:
        """Move far more of the rest out; or insist on fewer parts, but no fewer than are had."""
        total = len(self._kept)
        secured = next((n for n, part in enumerate(self._kept) if part in missed), total)
        sizes = (len(each.parts) for each in self._priorities.ranked if each.wish == "keep")
        ends = [0, *accumulate(sizes)]
        following = next((end for end in ends if end > secured), total)
        pressed = [
            _pressed(self._keeping(plan, length), max(int(self._registers * share), 1))
            for length in (total, following)
            for share in _LOWER_PRESSURES
        ]
        lengths = (following, total - len(missed), (secured + following) // 2, secured + 1, secured)
        return [pressed, [self._keeping(plan, n) for n in lengths if secured <= n <= total]]

    def _keeping(self, plan: Plan, length: int) -> Plan:
        given_up = {name for part in self._kept[length:] for name in part.registers}
        given_up -= {name for part in self._kept[:length] for name in part.registers}
        keep = tuple(name for name in self._priorities.keep if name not in given_up)

        def changed(settings: Relief) -> Relief:
            others = () if isinstance(settings, Park) else self._priorities.park
            return replace(settings, keep=keep + others)

        passes = (changed(each) if isinstance(each, Relief) else each for each in plan.passes)
        return replace(plan, passes=tuple(passes))


def _reliefs(plan: Plan) -> list[Relief]:
    return [settings for settings in plan.passes if isinstance(settings, Relief)]


def _pressed(plan: Plan, pressure: int) -> Plan:
    """The last pass aims at `pressure`, and those before it as far above as they did."""
    lower = _reliefs(plan)[-1].pressure - pressure
    passes = (
        replace(each, pressure=max(each.pressure - lower, 1)) if isinstance(each, Relief) else each
        for each in plan.passes
    )
    return replace(plan, passes=tuple(passes))
